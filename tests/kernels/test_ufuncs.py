import numpy as np
import pytest
from numpy.testing import assert_array_equal

from typedtensor import _kernels
from typedtensor._kernels import dispatch

pytestmark = pytest.mark.usefixtures("path")

HUGE = np.finfo(np.float32).max
# The interval that each compiled loop should cover by itself.
INTERVALS = {
    np.exp: (-HUGE, 66),
    np.expm1: (-HUGE, 88),
    np.sinh: (-88, 88),
    np.cosh: (-88, 88),
    np.log1p: (-0.9999999, HUGE),
    np.arcsinh: (-1e18, 1e18),
    np.arccosh: (1, 1e18),
    np.arctanh: (-0.9999999, 0.9999999),
    **dict.fromkeys([np.log, np.log2, np.log10], (1.2e-38, HUGE)),
    **dict.fromkeys([np.sin, np.cos, np.tan], (-1e5, 1e5)),
    **dict.fromkeys([np.arcsin, np.arccos], (-1, 1)),
    **dict.fromkeys([np.tanh, np.arctan, np.sign], (-HUGE, HUGE)),
}
LAYOUTS = [lambda x: x, lambda x: x.T, lambda x: x[::-2], lambda x: x[None, :, 1:]]


@pytest.mark.parametrize("ufunc", INTERVALS, ids=lambda ufunc: ufunc.__name__)
def test_every_magnitude_is_within_four_ulp(ufunc, rng, path):
    patterns = rng.integers(2**32, size=300_000, dtype=np.uint32).view(np.float32)
    ordinary = np.float32([*rng.normal(0, 2, 2000), *np.arange(2000) * np.pi / 2, 0.0, -0.0])
    x = np.concatenate([patterns[np.isfinite(patterns)], ordinary])
    low, high = INTERVALS[ufunc]
    x = x[(low <= x) & (x <= high)]
    result, exact = _kernels.elementwise(ufunc, x), ufunc(x.astype(np.float64))
    assert np.max(np.abs(result - exact) / np.spacing(np.abs(exact).astype(np.float32))) <= 4
    assert_array_equal(np.signbit(result), np.signbit(exact))
    if path == "numba":
        assert dispatch.choose_compiled(ufunc.__name__, [x])(x, result) == len(x)


@pytest.mark.parametrize("ufunc", INTERVALS, ids=lambda ufunc: ufunc.__name__)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 1e-42, -1, 0, 1, 88.5, 3e38])
def test_special_values_in_place(ufunc, special):
    x = np.full(40_000, 1.5 if ufunc is np.arccosh else 0.5, np.float32)
    x[20_000] = special
    with np.errstate(all="ignore"):
        expected = ufunc(x)
        assert _kernels.elementwise(ufunc, x, out=x) is x
    np.testing.assert_allclose(x, expected, rtol=5e-7, atol=3e-45)


def test_the_callers_errstate_reaches_every_thread():
    x = np.ones(1 << 19, np.float32)
    x[-1] = 0
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        _kernels.elementwise(np.log, x)
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        _kernels.elementwise(np.log, x)
    with np.errstate(divide="ignore"):
        assert _kernels.elementwise(np.log, x)[-1] == -np.inf


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int16])
def test_broadcasting_dtypes_and_strides_are_numpys(layout, dtype, rng):
    x = layout(rng.integers(-9, 9, (900, 700)).astype(dtype))
    for other in x, x[..., :1], x[..., 0, :], 2, dtype(2), np.array(2, dtype):
        for ufunc in np.subtract, np.less:
            assert_array_equal(_kernels.elementwise(ufunc, other, x), ufunc(other, x), strict=True)


def test_out_may_overlap_an_input():
    x = np.arange(600_000.0)
    _kernels.elementwise(np.add, x[:-1], x[1:], out=x[1:])
    assert_array_equal(x[1:], 2 * np.arange(1, 600_000) - 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "bounds", [(-1, 1), (1, -1), (None, 0), (0, None), (np.nan, 1), (0, np.nan)]
)
def test_clamp(layout, bounds, rng):
    x = layout(rng.standard_normal((500, 400), np.float32))
    x[..., 1, :3] = np.nan, np.inf, -np.inf
    low, high = (None if bound is None else np.array(bound, np.float32) for bound in bounds)
    expected = np.minimum(
        x if low is None else np.maximum(x, low), np.inf if high is None else high
    )
    assert_array_equal(_kernels.clamp(x, low, high), expected, strict=True)
    assert_array_equal(_kernels.clamp(x, low, high, out=x), expected)


def test_clamp_into_its_own_upper_bound(rng):
    x, low, high = rng.standard_normal((3, 300_000), np.float32)
    expected = np.minimum(np.maximum(x, low), high)
    assert_array_equal(_kernels.clamp(x, low, high, out=high), expected)
