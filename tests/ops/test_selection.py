import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import typedtensor as tt
from tests.ops.laws import (
    FLOATS,
    INTEGERS,
    REALS,
    assert_is,
    assert_same,
    broadcasting,
    gradients,
    law,
)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
@pytest.mark.parametrize("as_tensors", [False, True])
@pytest.mark.parametrize(
    ("name", "bounds", "expected"),
    [
        ("clamp_min", [2], [[2, 2, 2], [3, 4, 5]]),
        ("clamp_max", [4], [[0, 1, 2], [3, 4, 4]]),
        ("clamp", [1, 4], [[1, 1, 2], [3, 4, 4]]),
    ],
)
def test_function_method_and_in_place(name, bounds, expected, as_tensors, dtype):
    x = tt.tensor([[0, 1, 2], [3, 4, 5]], dtype=dtype)
    bounds = [tt.full(3, bound, dtype=dtype) if as_tensors else bound for bound in bounds]
    assert_is(getattr(tt, name)(x, *bounds), expected, dtype)
    assert_is(getattr(x, name)(*bounds), expected, dtype)
    assert getattr(x, f"{name}_")(*bounds) is x
    assert_is(x, expected, dtype)


def test_no_bounds_give_a_copy():
    x = tt.tensor([1, 2])
    assert not np.shares_memory(x.clamp().numpy(), x.numpy())
    assert x.clamp_() is x
    assert_is(x, [1, 2], tt.int64)


@pytest.mark.parametrize("dtype", REALS)
def test_an_absent_bound_changes_nothing(dtype):
    if dtype in INTEGERS:
        low, high = tt.iinfo(dtype).min, tt.iinfo(dtype).max
    else:
        low, high = (False, True) if dtype is tt.bool else (-math.inf, math.inf)
    x = tt.tensor([low, high], dtype=dtype)
    for result in (x.clamp(), x.clamp_min(low), x.clamp_max(high), x.clip(), x.clip(low)):
        assert_same(result, x)


def test_the_upper_bound_wins():
    assert_is(tt.clamp(tt.tensor([0, 3, 9]), 4, 2), [2, 2, 2], tt.int64)


def test_a_bound_never_wraps():
    x = tt.tensor([3, 250], dtype=tt.uint8)
    for result in (x.clamp(min=-1), x.clamp(max=300), x.clamp(-(2**80), 2**80)):
        assert_same(result, x)
    assert_same(x.clip(tt.tensor(-1), tt.tensor([300, 300])), x)
    for bounds in ({"min": 300}, {"max": -1}):
        with pytest.raises(OverflowError, match=r"clamp.*out of bounds for uint8"):
            x.clamp(**bounds)
    with pytest.raises(OverflowError, match=r"clip.*out of bounds for uint8"):
        x.clip(tt.tensor([0, 300]))
    assert_is(tt.tensor([1.0], tt.float16).clamp(-1e10, 1e10), [1], tt.float16)


@pytest.mark.parametrize("wrapped", [tt.copy, tt.Tensor.nullable])
def test_a_wider_tensor_bound_never_wraps_in_place(wrapped):
    x = wrapped(tt.tensor([3, 250], dtype=tt.uint8))
    assert x.clamp_(tt.tensor([5, -1]), tt.tensor(300)).tolist() == [5, 250]
    with pytest.raises(OverflowError, match=r"clamp.*out of bounds for uint8"):
        x.clamp_min_(tt.tensor([0, 300]))
    assert x.tolist() == [5, 250]


def test_float_bounds_on_integers():
    x = tt.tensor([0, 2, 9], dtype=tt.int32)
    assert_is(x.clamp(0.5, 2.5), [0.5, 2, 2.5], tt.float32)
    for refusing in (x.clamp_, x.clip):
        with pytest.raises(tt.DTypeError, match="int32"):
            refusing(0.5, 2.5)
    assert_is(x, [0, 2, 9], tt.int32)


def test_complex_bounds_are_refused():
    with pytest.raises(tt.DTypeError, match="clamp"):
        tt.ones(2).clamp(1j)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("repeats", [1, 200_000])
def test_nan_in_the_input_or_a_bound(dtype, repeats):
    x, low, high = (
        tt.tile(tt.tensor(row, dtype), (repeats,))
        for row in ([tt.nan, 1, 1, 1], [0, tt.nan, 0, 0], [2, 2, tt.nan, 2])
    )
    assert_is(x.clamp(low, high)[-4:], [tt.nan, tt.nan, tt.nan, 1], dtype)
    assert_is(x.clamp(0, 0.5)[-4:], [tt.nan, 0.5, 0.5, 0.5], dtype)
    assert x.clamp(tt.nan, 2).isnan().all()
    assert x.clamp_max(tt.nan).isnan().all()


def test_clip_keeps_the_dtype_and_refuses_crossed_bounds():
    x = tt.tensor([0.0, 3.0])
    assert_is(x.clip(tt.tensor(1, tt.float64)), [1, 3], tt.float32)
    with pytest.raises(ValueError, match="min=2 above max=1"):
        x.clip(2, 1)
    # In float32 these two are equal.
    assert_is(x.clip(1 + 1e-12, 1), [1, 1], tt.float32)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((2, 1, 3), [1, 0, 0]),
        ((1, 1, 3), [1, 0, 0]),
        ((3, 1, 3), [1, 0, 0]),
        ((0, 1, 3), [0, 1, 0]),
        ((4, 1, 3), [0, 0, 1]),
        ((0, 3, 1), [0, 0, 1]),
        ((2, 2, 2), [0, 0, 1]),
    ],
)
def test_the_gradient_goes_to_one_operand(values, expected):
    assert gradients(tt.clamp, *values) == expected


def test_a_broadcast_bound_sums_its_gradient():
    assert gradients(tt.clamp_min, [[0, 5], [0, 0]], [1, 2]) == [[[0, 1], [0, 0]], [2, 1]]


def test_a_scalar_bound_is_not_expanded():
    x = tt.ones(100_000, dtype=tt.int32)
    tracemalloc.start()
    try:
        x.clamp_(0, 5)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.size


@law
@given(broadcasting(3, same_dtype=True), st.booleans(), st.booleans())
def test_clamp_is_maximum_then_minimum_and_is_idempotent(operands, has_low, has_high):
    x, low, high = operands
    expected = x.maximum(low) if has_low else x
    expected = expected.minimum(high) if has_high else expected
    bounds = (low if has_low else None, high if has_high else None)
    once = x.clamp(*bounds)
    assert (once.dtype, once.shape) == (x.dtype, expected.shape)
    assert (once == expected).all()
    assert (once.clamp(*bounds) == once).all()
    assert_same(tt.broadcast_to(x, once.shape).copy().clamp_(*bounds), once)


def test_where_needs_a_bool_condition():
    with pytest.raises(tt.DTypeError, match=r"where.*bool"):
        tt.where(tt.ones(2), 1, 2)


def test_where_keeps_the_condition_that_it_saw():
    def choose(a, b):
        condition = tt.tensor([True, False])
        chosen = tt.where(condition, a, b)
        condition[...] = False
        return chosen

    assert gradients(choose, [1, 2], 3) == [[1, 0], 1]


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32, tt.float64])
def test_nan_to_num_defaults_to_the_dtypes_limits(dtype):
    x, largest = tt.tensor([tt.nan, tt.inf, -tt.inf, 2], dtype=dtype), tt.finfo(dtype).max
    assert x.nan_to_num().tolist() == [0, largest, -largest, 2]
    assert x.nan_to_num(nan=1, posinf=3, neginf=-4).tolist() == [1, 3, -4, 2]


def test_a_replaced_value_gets_no_gradient():
    assert gradients(tt.nan_to_num, [tt.nan, tt.inf, 2]) == [[0, 0, 1]]
