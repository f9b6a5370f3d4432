import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import typedtensor as tt
from tests.ops.laws import FLOATS, INTEGERS, assert_is, assert_same, law


@pytest.mark.parametrize("dtype", FLOATS)
def test_directions(dtype):
    x = tt.tensor([-2.5, -1.5, -0.25, 0.5, 1.5, 2.5], dtype=dtype)
    assert_is(x.floor(), [-3, -2, -1, 0, 1, 2], dtype)
    assert_is(x.ceil(), [-2, -1, 0, 1, 2, 3], dtype)
    assert_is(x.fix(), [-2, -1, 0, 0, 1, 2], dtype)
    assert_is(x.rint(), [-2, -2, 0, 0, 2, 2], dtype)
    assert_same(x.around(), x.rint())


@pytest.mark.parametrize(
    ("value", "dtype", "decimals", "expected"),
    [
        (0.125, tt.float64, 2, 0.12),
        (0.375, tt.float32, 2, 0.38),
        (1250.0, tt.float32, -2, 1200.0),
        (300.0, tt.float16, 3, 300.0),
        (3e38, tt.float32, 5, 3e38),
        (1.26e-39, tt.float32, 40, 1.3e-39),
        (1e308, tt.float64, 10, 1e308),
        (1.5, tt.float64, 400, 1.5),
        (1.5, tt.float64, -400, 0.0),
        (math.inf, tt.float64, -400, math.inf),
        (math.nan, tt.float32, 2, math.nan),
        (0.125 + 2.718j, tt.complex128, 2, 0.12 + 2.72j),
        (2**60 + 1, tt.int64, -1, 1152921504606846980),
        (True, tt.bool, 1, True),
    ],
)
def test_around(value, dtype, decimals, expected):
    assert_same(tt.around(tt.tensor(value, dtype=dtype), decimals), tt.tensor(expected, dtype))


@law
@given(st.sampled_from(INTEGERS), st.integers(-21, 2), st.data())
def test_integers_round_as_pythons_do_or_overflow(dtype, decimals, data):
    limits = tt.iinfo(dtype)
    value = data.draw(st.integers(limits.min, limits.max) | st.just(limits.max))
    x, expected = tt.tensor([value], dtype=dtype), round(value, decimals)
    if limits.min <= expected <= limits.max:
        assert_is(x.around(decimals), [expected], dtype)
    else:
        with pytest.raises(OverflowError, match="around"):
            x.around(decimals)


def test_out_is_also_positional():
    out = tt.zeros(1)
    assert tt.around(tt.tensor([1.26]), 1, out) is out
    assert out.item() == pytest.approx(1.3)


def test_decimals_is_an_integer():
    with pytest.raises(TypeError, match=r"around needs an integer as decimals"):
        tt.around(tt.ones(2), 1.5)
