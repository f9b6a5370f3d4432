import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import typedtensor as tt
from tests.ops.laws import FLOATS, INTEGERS, assert_is, assert_same, broadcasting, law

COMPARISONS = {
    "eq": (operator.eq, tt.equal, [0, 1, 0]),
    "ne": (operator.ne, tt.not_equal, [1, 0, 1]),
    "lt": (operator.lt, tt.less, [1, 0, 0]),
    "lte": (operator.le, tt.less_equal, [1, 1, 0]),
    "gt": (operator.gt, tt.greater, [0, 0, 1]),
    "gte": (operator.ge, tt.greater_equal, [0, 1, 1]),
}


@pytest.mark.parametrize("method", COMPARISONS)
@pytest.mark.parametrize("two", [2, 2.0, np.float64(2), np.array([2]), tt.tensor(2)], ids=repr)
def test_every_spelling_on_either_side(method, two):
    symbol, function, expected = COMPARISONS[method]
    x = tt.tensor([1, 2, 3])
    for result in (getattr(x, method)(two), symbol(x, two), function(x, two)):
        assert_is(result, expected, tt.bool)
    for result in (symbol(two, x), function(two, x)):
        assert_is(result, expected[::-1], tt.bool)


@pytest.mark.parametrize("method", COMPARISONS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_only_ne_holds_for_nan(method, dtype):
    a, b = tt.tensor([tt.nan, 1, tt.nan], dtype), tt.tensor([1, tt.nan, tt.nan], dtype)
    assert_is(getattr(a, method)(b), [method == "ne"] * 3, tt.bool)
    assert_is(getattr(tt.arange(3), method)(tt.nan), [method == "ne"] * 3, tt.bool)


def test_a_scalar_beyond_the_dtype_compares_by_its_value():
    byte = tt.tensor([5], dtype=tt.uint8)
    assert byte < 256
    assert byte > -1
    assert byte != 261
    assert tt.tensor([2**64 - 1], dtype=tt.uint64) < 2**64
    assert tt.tensor([True]) < 2
    assert tt.tensor([1.0], dtype=tt.float16) < 1e10
    assert -(10**400) < tt.tensor([1.0]) < 10**400


def test_integers_lose_no_digits():
    assert tt.tensor(2**63, dtype=tt.uint64) != tt.tensor(2**63 - 1)
    assert tt.tensor(2**24 + 1) != tt.tensor(2.0**24)
    assert tt.tensor(2**24 + 1) > 2.0**24
    assert tt.tensor(2**24 + 1) != complex(2**24)


def test_a_scalar_takes_a_floating_tensors_dtype():
    assert all(tt.tensor([0.1], dtype) == 0.1 for dtype in FLOATS)


def test_complex_numbers_have_no_order():
    assert tt.tensor([1j]) == 1j
    for a, b in [(tt.tensor([1j]), 0), (tt.ones(1), 1j)]:
        with pytest.raises(tt.DTypeError, match=r"less.*not complex"):
            tt.less(a, b)


def test_logic_takes_any_dtype_and_a_scalar():
    x = tt.tensor([0.0, 0.5, tt.nan], dtype=tt.bfloat16)
    assert_is(x.logical_and(2**70), [0, 1, 1], tt.bool)
    assert_is(tt.logical_xor(True, x), [1, 0, 0], tt.bool)


@law
@given(broadcasting(2))
def test_swapping_the_sides_mirrors_the_comparison(operands):
    a, b = operands
    assert_same(a.lt(b), b.gt(a))
    assert_same(a.lte(b), b.gte(a))
    assert_same(a.eq(b), b.eq(a))


@law
@given(broadcasting(2))
def test_exactly_one_of_less_equal_and_greater_holds(operands):
    a, b = operands
    assert (tt.stack([a.lt(b), a.eq(b), a.gt(b)]).sum(axis=0) == 1).all()
    assert_same(a.lte(b), ~a.gt(b))
    assert_same(a.ne(b), ~a.eq(b))


@law
@given(st.sampled_from(INTEGERS), st.sampled_from(INTEGERS), st.data())
def test_integers_compare_as_pythons_do(left, right, data):
    a, b = (data.draw(st.integers(tt.iinfo(d).min, tt.iinfo(d).max)) for d in (left, right))
    for symbol, _, _ in COMPARISONS.values():
        assert symbol(tt.tensor(a, left), tt.tensor(b, right)).item() == symbol(a, b)
        assert symbol(tt.tensor(a, left), b).item() == symbol(a, b)
