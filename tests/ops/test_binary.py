import math

import pytest
from hypothesis import given

import typedtensor as tt
from tests.ops.laws import FLOATS, assert_is, assert_same, broadcasting, gradients, law

INF = math.inf


def test_bools_add_as_or_and_do_not_subtract():
    a, b = tt.tensor([True, True, False]), tt.tensor([True, False, False])
    assert_is(a + b, [1, 1, 0], tt.bool)
    assert_is(a * b, [1, 0, 0], tt.bool)
    with pytest.raises(tt.DTypeError, match=r"subtract.*not bool"):
        a - b


def test_integers_divide_to_float32():
    assert_is(tt.tensor([1, 3]) / tt.tensor([2, 4], dtype=tt.int8), [0.5, 0.75], tt.float32)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floor_divide_with_infinities(dtype):
    a = tt.tensor([INF, -INF, 1, -1, 7], dtype=dtype)
    b = tt.tensor([2, 2, -INF, INF, -2], dtype=dtype)
    assert_is(a // b, [INF, -INF, 0, 0, -4], dtype)
    assert (a // b)[2:4].signbit().all()


@pytest.mark.parametrize("half", [0.5, tt.tensor([0.5])])
def test_a_power_of_one_half_is_no_square_root(half):
    result = tt.tensor([-INF, -0.0, 4]) ** half
    assert_is(result, [INF, 0, 2], tt.float32)
    assert not result.signbit().any()


def test_integers_refuse_negative_powers():
    with pytest.raises(ValueError, match=r"pow.*negative"):
        tt.tensor([2]) ** -1


def test_gradients_of_powers_at_zero():
    assert gradients(lambda x: x**0, [0, 2]) == [[0, 0]]
    assert gradients(lambda x: x**1, [0, 2]) == [[1, 1]]
    assert gradients(tt.pow, [0, 0], [0, 2]) == [[0, 0], [0, 0]]


def test_gradients_at_awkward_points():
    assert gradients(tt.hypot, 0, 0) == [0, 0]
    assert gradients(tt.logaddexp, [-INF, -INF], [0, -INF]) == [[0, 0], [1, 0]]


@pytest.mark.parametrize("function", [tt.minimum, tt.maximum, tt.min, tt.max])
def test_a_tie_shares_the_gradient_and_nan_wins(function):
    assert gradients(function, [1], [1]) == [[0.5], [0.5]]
    assert function(tt.tensor([tt.nan, 1]), tt.tensor([1, tt.nan])).isnan().all()


def test_equal_maxima_along_an_axis_share_the_gradient():
    assert gradients(lambda x: x.max(axis=1), [[3, 1, 3, 3, 3]]) == [[[0.25, 0, 0.25, 0.25, 0.25]]]


@pytest.mark.parametrize("function", [tt.min, tt.max])
def test_a_number_after_the_tensor_is_neither_an_axis_nor_an_operand(function):
    with pytest.raises(TypeError, match="axis="):
        function(tt.ones((2, 2)), 1)


@law
@given(broadcasting(2, same_dtype=True))
def test_minimum_and_maximum_sort_each_pair(operands):
    a, b = operands
    assert (tt.minimum(a, b) == tt.where(a < b, a, b)).all()
    assert (tt.maximum(a, b) == tt.where(a < b, b, a)).all()
    assert_same(tt.min(a, b), a.minimum(b))
    assert_same(tt.max(a, b), a.maximum(b))


def test_arithmetic_takes_more_than_32_axes():
    x = tt.ones((2,) * 16 + (1,) * 17)
    x += x * 2
    assert (x + x).sum().item() == 6 * 2**16
