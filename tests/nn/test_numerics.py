"""Extreme values, and what fused ops must get right beyond their kernels."""

import math

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.nn import functional as F
from typedtensor.testing import assert_close, gradcheck

either_pass = pytest.mark.parametrize("create_graph", [False, True])


def value_and_gradient(function, values, create_graph=False, dtype=tt.float32):
    x = tt.tensor(values, dtype=dtype, requires_grad=True)
    result = function(x)
    (grad,) = tt.autograd.grad(result, x, tt.ones_like(result), create_graph=create_graph)
    return result.tolist(), grad.tolist()


@either_pass
@pytest.mark.parametrize(
    ("function", "expected"),
    [(tt.softmax, [0, 0]), (tt.log_softmax, [-math.inf] * 2), (tt.logsumexp, -math.inf)],
)
def test_a_row_of_minus_infinity(function, expected, create_graph):
    assert value_and_gradient(function, [-math.inf] * 2, create_graph) == (expected, [0, 0])


@either_pass
@pytest.mark.parametrize("size", [1e8, 3e38, -3e38])
def test_huge_logits(size, create_graph):
    loss, grad = value_and_gradient(
        lambda x: F.cross_entropy(x, tt.tensor(0)), [size] * 2, create_graph
    )
    assert (loss, *grad) == pytest.approx((math.log(2), -0.5, 0.5))
    assert value_and_gradient(tt.logsumexp, [size] * 2, create_graph)[1] == pytest.approx([0.5] * 2)


@either_pass
@pytest.mark.parametrize(
    "function",
    [
        tt.sigmoid,
        tt.erf,
        tt.softmax,
        F.gelu,
        F.silu,
        F.elu,
        F.softplus,
        F.logsigmoid,
        lambda x: F.gelu(x, "tanh"),
        lambda x: F.softplus(x, 5),
    ],
)
def test_activations_stay_finite(function, create_graph):
    assert np.isfinite(
        value_and_gradient(function, [-3e38, -100, 0, 100, 3e38], create_graph)
    ).all()


@either_pass
def test_kinks(create_graph):
    assert value_and_gradient(F.relu, 0.0, create_graph) == (0, 0)
    assert value_and_gradient(F.relu6, [0.0, 6.0], create_graph) == ([0, 6], [0, 0])
    tie = value_and_gradient(lambda x: F.max_pool1d(x, 2), [[1.0, 1.0]], create_graph)
    assert tie == ([[1]], [[1, 0]])


@either_pass
@pytest.mark.parametrize("function", [F.gelu, F.silu, F.elu, F.softplus, F.logsigmoid])
def test_an_unused_branch_adds_no_nan(function, create_graph):
    def guarded(x):
        return tt.where(tt.isfinite(x), function(x), 0)

    with np.errstate(invalid="ignore"):
        assert value_and_gradient(guarded, [math.nan, math.inf], create_graph)[1] == [0, 0]


@either_pass
@pytest.mark.parametrize("target", [[0], [[1.0, 0.0]]])
def test_a_masked_class_adds_nothing(target, create_graph):
    found = value_and_gradient(
        lambda x: F.cross_entropy(x, tt.tensor(target)), [[5, -math.inf]], create_graph
    )
    assert found == (0, [[0, 0]])


@either_pass
@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_the_mean_of_no_example_is_nan_but_its_gradient_zero(loss, create_graph):
    value, grad = value_and_gradient(lambda x: loss(x, tt.tensor([-100])), [[1, 2]], create_graph)
    assert math.isnan(value)
    assert grad == [[0, 0]]


def test_binary_losses_at_their_limits():
    ones = tt.ones(2)
    loss, grad = value_and_gradient(
        lambda x: F.binary_cross_entropy(x, ones, reduction="none"), [0, 1]
    )
    assert (*loss, *grad) == pytest.approx((100, 0, -1e12, 0))
    loss, grad = value_and_gradient(
        lambda x: F.binary_cross_entropy_with_logits(x, ones, reduction="none"), [-1e4, 30]
    )
    assert (*loss, *grad) == pytest.approx(
        (1e4, math.exp(-30), -1, -math.exp(-30)), rel=1e-5, abs=0
    )


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_half_precision_accumulates_in_single(dtype):
    ones = tt.ones((1, 4096), dtype=dtype)
    assert F.linear(ones, ones).item() == 4096
    assert tt.softmax(ones)[0, 0].item() == 1 / 4096
    assert F.rms_norm(ones * 512, 4096)[0, 0].item() == 1
    assert F.mse_loss(tt.one_hot(tt.tensor([0]), 4096, dtype) * 512, ones * 0).item() == 64


@pytest.mark.parametrize("dropout_p", [0, 1e-9])
def test_a_query_that_sees_no_key_gives_zeros(dropout_p):
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, tt.tensor([False]), dropout_p)

    assert value_and_gradient(attend, [[1.0, 2.0]]) == ([[0, 0]], [[0, 0]])


@pytest.mark.parametrize(
    "function", [lambda x: F.linear(x, x), lambda x: F.scaled_dot_product_attention(x, x * 2, x)]
)
def test_operands_may_depend_on_each_other(function):
    gradcheck(function, tt.randn((2, 3), dtype=tt.float64, rng=np.random.default_rng(0)), order=2)


def test_an_array_that_changes_later_does_not_change_the_gradient():
    array, weight = np.ones((1, 2), np.float32), tt.ones((1, 2), requires_grad=True)
    result = F.linear(tt.asarray(array), weight)
    array[...] = 7
    result.backward()
    assert_close(weight.grad, tt.ones((1, 2)))


def test_an_overwritten_maximum_is_refused():
    result = F.max_pool1d(tt.tensor([[1.0, 2.0]], requires_grad=True), 2)
    result -= 1
    with pytest.raises(tt.GradientError, match="changed in place"):
        result.backward()
