import math

import numpy as np
import pytest

import typedtensor as tt
from tests.ops.laws import INTEGERS, assert_is, gradients


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_give_float32(dtype):
    assert_is(tt.reciprocal(tt.tensor([1, 2, 4], dtype=dtype)), [1, 0.5, 0.25], tt.float32)
    assert_is(tt.sqrt(tt.tensor([0, 9], dtype=dtype)), [0, 3], tt.float32)
    assert_is(tt.exp(tt.tensor([0], dtype=dtype)), [1], tt.float32)


@pytest.mark.parametrize("name", ["tanh", "expm1", "log1p", "sin", "sinh", "arcsinh", "arctanh"])
def test_tiny_arguments_keep_their_digits(name):
    assert getattr(tt, name)(tt.tensor(1e-8)).item() == pytest.approx(1e-8, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (tt.expm1, complex(math.inf, 0), complex(math.inf, 0)),
        (tt.expm1, complex(-math.inf, math.inf), complex(-1, 0)),
        (tt.expm1, complex(math.nan, 0), complex(math.nan, 0)),
        (tt.tanh, complex(math.inf, 2), complex(1, 0)),
        (tt.tanh, complex(math.inf, -2), complex(1, -0.0)),
    ],
)
def test_the_standards_complex_special_cases(function, value, expected):
    with np.errstate(invalid="ignore"):
        result = function(tt.tensor(value)).item()
    np.testing.assert_equal(result.real, expected.real)
    assert result.imag == 0
    if function is tt.tanh:
        assert math.copysign(1, result.imag) == math.copysign(1, expected.imag)


def test_forward_warnings_are_numpys_and_backward_has_none():
    x = tt.tensor([0.0], requires_grad=True)
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        y = x.log()
    with np.errstate(all="raise"):
        with pytest.raises(FloatingPointError):
            x.log()
        y.sum().backward()
    assert x.grad.item() == math.inf


def test_the_unused_branch_of_where_gives_no_nan():
    assert gradients(lambda x: tt.where(x > 0, x.sqrt(), 0), [-1, 0, 4]) == [[0, 0, 0.25]]
    assert gradients(lambda x: tt.where(x < 50, x.exp(), 0), [0, 1000]) == [[1, 0]]
    assert gradients(lambda x: tt.where(x != 0, 1 / x, 0), [0, 1]) == [[0, -1]]


def test_a_used_nan_is_not_hidden():
    assert math.isnan(gradients(tt.sqrt, -1)[0])


def test_a_finite_slope_is_never_masked():
    assert tt.grad(tt.grad(lambda x: x.log() ** 2))(tt.tensor(1.0)).item() == 2


def test_the_unused_branch_has_a_second_derivative_of_zero():
    def root(x):
        with np.errstate(invalid="ignore"):
            return tt.where(x > 0, x.sqrt(), 0)

    assert tt.grad(tt.grad(root))(tt.tensor(-1.0)).item() == 0
