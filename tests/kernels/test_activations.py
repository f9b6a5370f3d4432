import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from typedtensor import _kernels

pytestmark = pytest.mark.usefixtures("path")


def logistic(x):
    return 1 / (1 + math.exp(-x))


def tanh_gelu(x):
    return x * logistic(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


# Forward, backward if it has a kernel, the definition, and the limits at -inf and inf.
ACTIVATIONS = {
    "erf": (_kernels.erf, None, math.erf, (-1, 1)),
    "sigmoid": (_kernels.sigmoid, None, logistic, (0, 1)),
    "silu": (_kernels.silu, _kernels.silu_backward, lambda x: x * logistic(x), (0, np.inf)),
    "gelu": (
        lambda x: _kernels.gelu(x, False),
        lambda grad, x: _kernels.gelu_backward(grad, x, False),
        lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
        (0, np.inf),
    ),
    "tanh_gelu": (
        lambda x: _kernels.gelu(x, True),
        lambda grad, x: _kernels.gelu_backward(grad, x, True),
        tanh_gelu,
        (0, np.inf),
    ),
}


def large(values, dtype):
    """Enough copies for the compiled loops, in strided memory."""
    return np.tile(np.array(values, dtype), (80_000 // len(values), 1))[::2]


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_and_slopes_match_the_definition(name, dtype):
    forward, backward, definition, _ = ACTIVATIONS[name]
    x = large([*np.linspace(-9, 9, 1001), 1e-20, -1e-5], dtype)
    points = x[0].astype(np.float64)
    exact = np.vectorize(definition)
    # In the left tail, rounding the exponent costs digits in proportion to it.
    ulps = 6 + 2 * np.minimum(points, 0) ** 2
    error = np.abs(forward(x) - exact(points))
    assert (error <= ulps * np.finfo(dtype).eps * np.abs(exact(points))).all()
    if backward is None:
        return
    slopes = (exact(points + 1e-5) - exact(points - 1e-5)) / 2e-5
    tolerance = 5e-6 if dtype is np.float32 else 1e-9
    assert np.abs(backward(np.full_like(x, 2), x) - 2 * slopes).max() < tolerance


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_extremes_give_the_limits_without_a_warning(name):
    forward, backward, definition, (left, right) = ACTIVATIONS[name]
    x = large([-np.inf, -3e38, np.inf, np.nan, 1e-40], np.float32)
    assert_allclose(forward(x)[-1], [left, left, right, np.nan, definition(1e-40)], rtol=1e-4)
    if backward is not None:
        assert_array_equal(backward(np.ones_like(x), x)[-1, :4], [0, 0, 1, np.nan])
        assert_array_equal(backward(np.zeros_like(x), x), 0)


def test_relu_stops_any_gradient_where_it_is_off():
    x = large([-1, 0, 2, np.nan], np.float32)
    out = _kernels.relu(x)
    assert_array_equal(out[-1], [0, 0, 2, np.nan])
    grad = large([np.nan, np.inf, 3, 0], np.float32)
    assert_array_equal(_kernels.relu_backward(grad, out)[-1], [0, 0, 3, 0])
