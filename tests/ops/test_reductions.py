import numpy as np
import pytest

import typedtensor as tt

ACCUMULATING = [tt.sum, tt.prod, tt.cumulative_sum, tt.cumulative_prod]
HALVES = [tt.float16, tt.bfloat16]


def gradient(function, values):
    return tt.grad(lambda x: function(x).sum())(tt.tensor(values)).tolist()


@pytest.mark.parametrize("function", ACCUMULATING)
@pytest.mark.parametrize(
    ("dtype", "wide"), [(tt.bool, tt.int64), (tt.int8, tt.int64), (tt.uint8, tt.uint64)]
)
def test_integers_accumulate_in_64_bits(function, dtype, wide):
    x = tt.tensor([100, 100], dtype)
    assert function(x).dtype is wide
    assert function(x).tolist() == function(x.astype(tt.float64)).tolist()
    assert function(x, dtype=tt.float16).dtype is tt.float16


@pytest.mark.parametrize("function", [tt.mean, tt.var, tt.std])
def test_statistics_of_integers_are_float32_and_do_not_overflow(function):
    x = tt.tensor([2**62, 2**62, 2**62, -(2**62)])
    assert function(x).dtype is tt.float32
    assert function(x).item() == pytest.approx(function(x.astype(tt.float64)).item())


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("axis", [0, 1])
def test_half_precision_accumulates_in_float32(dtype, axis):
    ones = tt.ones(4096, 2, dtype=dtype).moveaxis(0, axis).copy()
    signs = tt.tensor([[300, 300], [-300, -300]] * 2048, dtype).moveaxis(0, axis) / 150
    results = ones.sum(axis), ones.mean(axis), signs.var(axis), signs.std(axis)
    assert [y.tolist() for y in results] == [[4096] * 2, [1] * 2, [4] * 2, [2] * 2]
    assert {y.dtype for y in results} == {dtype}


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x[:, :1], lambda x: x[::-1]])
def test_the_mean_of_a_million_rows_keeps_its_digits(layout):
    assert tt.allclose(layout(tt.full((1_000_000, 2), 0.1)).mean(0), 0.1, rtol=0, atol=1e-6)


def test_so_does_a_gradient_that_is_summed_over_them():
    bias = tt.zeros(2, requires_grad=True)
    ((tt.zeros(1_000_000, 2) + bias) * 0.1).sum().backward()
    assert tt.allclose(bias.grad, 100_000, rtol=1e-6)


def test_the_variance_survives_a_large_offset():
    assert (tt.tensor([1.0, 2.0, 3.0]) + 1e6).var(correction=1).item() == 1


def test_the_variance_needs_more_values_than_its_correction():
    assert tt.ones(1).var(correction=1).isnan()


def test_empty_axes_give_the_neutral_value():
    x = tt.zeros(0, 2)
    neutral = {tt.sum: 0, tt.prod: 1, tt.all: True, tt.any: False, tt.count_nonzero: 0}
    assert all(function(x, 0).tolist() == [value] * 2 for function, value in neutral.items())
    assert x.max(axis=1).shape == x.argmin(1).shape == (0,)
    with np.errstate(invalid="ignore"):
        assert x.mean().isnan() & x.std().isnan()


def test_a_result_with_no_axes_is_a_tensor_that_can_be_written():
    total = tt.ones(3).sum()
    assert tt.add(total, 1, out=total) is total
    assert total.item() == 4


@pytest.mark.parametrize("extreme", [tt.max, tt.min])
def test_equal_extremes_share_the_gradient(extreme):
    sign = 1 if extreme is tt.max else -1
    rows = [[2.0, 2.0, 2.0, 2.0], [1.0, 3.0, 3.0, 0.0]]
    assert gradient(lambda x: sign * extreme(sign * x, axis=1), rows) == [
        [0.25] * 4,
        [0, 0.5, 0.5, 0],
    ]


@pytest.mark.parametrize("extreme", [tt.max, tt.min])
def test_a_nan_is_the_extreme(extreme):
    assert extreme(tt.tensor([1, tt.nan, 2])).isnan()
    assert gradient(extreme, [1, tt.nan, 2]) == [0, 1, 0]


@pytest.mark.parametrize("extreme", [tt.max, tt.min])
def test_a_second_argument_must_be_a_tensor_and_comes_alone(extreme):
    with pytest.raises(TypeError, match="axis="):
        extreme(tt.ones(2, 2), 1)
    with pytest.raises(TypeError, match="axis"):
        extreme(tt.ones(2), tt.ones(2), axis=0)


def test_prod_has_exact_derivatives_at_zeros():
    assert gradient(tt.prod, [3.0, 0.0, 5.0]) == [0, 15, 0]
    assert gradient(tt.prod, [3.0, 0.0, 0.0]) == [0, 0, 0]
    assert tt.hessian(tt.prod)(tt.tensor([3.0, 0.0, 0.0]))[1].tolist() == [0, 0, 3]


def test_std_has_gradient_zero_where_all_values_are_equal():
    assert gradient(lambda x: x.std(1), [[0.1] * 7, [0.0] * 7]) == [[0] * 7] * 2
