"""NaN or an infinity that no gradient depends on spoils none, wherever in a fused op it lies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import typedtensor as tt
from typedtensor.nn import functional as F

pytestmark = pytest.mark.usefixtures("path", "any_size")

HEADS = [(2, 3, 6, 4)] * 3
# Each op's function, and the shapes of its operands.
OPS = {
    "linear": (F.linear, [(2, 5, 3), (4, 3), (4,)]),
    "convolution": (lambda *xs: F.conv2d(*xs, padding=1), [(2, 2, 5, 5), (8, 2, 3, 3), (8,)]),
    "grouped convolution": (lambda x, w: F.conv1d(x, w, groups=2), [(2, 4, 9), (6, 2, 3)]),
    "transposed convolution": (F.conv_transpose1d, [(2, 8, 5), (8, 8, 3), (8,)]),
    "layer norm": (lambda x, *xs: F.layer_norm(x, 5, *xs), [(2, 3, 5), (5,), (5,)]),
    "bare layer norm": (lambda x: F.layer_norm(x, (3, 5)), [(2, 3, 5)]),
    "rms norm": (lambda x, w: F.rms_norm(x, 5, w), [(2, 3, 5), (5,)]),
    "group norm": (lambda x, *xs: F.group_norm(x, 2, *xs), [(2, 4, 5), (4,), (4,)]),
    "batch norm": (lambda x, w: F.batch_norm(x, None, None, w, training=True), [(4, 3, 2), (3,)]),
    "running batch norm": (lambda x, w: F.batch_norm(x, tt.ones(3), tt.ones(3), w), [(4, 3), (3,)]),
    "attention": (F.scaled_dot_product_attention, [*HEADS, (2, 1, 6, 6)]),
    "causal attention": (lambda *xs: F.scaled_dot_product_attention(*xs, is_causal=True), HEADS),
    "cross-entropy": (lambda x: F.cross_entropy(x, tt.arange(4), reduction="none"), [(4, 5)]),
}


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("wild", [np.nan, np.inf])
def test_the_results_that_are_left_have_their_usual_gradients(name, wild, rng):
    function, shapes = OPS[name]
    tame = [
        tt.tensor(rng.standard_normal(shape, np.float32), requires_grad=True) for shape in shapes
    ]
    for position, operand in enumerate(tame):
        for place in 0, operand.size // 2, operand.size - 1:
            # With NaN, the finite results are those that do not depend on the place.
            probe, spoilt = (with_value(tame, position, place, value) for value in (np.nan, wild))
            with np.errstate(all="ignore"):
                kept, result = tt.isfinite(function(*probe)), function(*spoilt)
            upstream = tt.where(kept, tt.asarray(rng.standard_normal(result.shape, np.float32)), 0)
            expected = tt.autograd.grad(function(*tame), tame, upstream)
            for index, x in enumerate(spoilt):
                (grad,) = tt.autograd.grad(result, x, upstream, retain_graph=True)
                assert_allclose(
                    grad, expected[index], atol=2e-5, err_msg=f"{position, place, index}"
                )


def with_value(operands, position, place, value):
    arrays = [x.numpy(copy=True) for x in operands]
    arrays[position].flat[place] = value
    return [tt.tensor(array, requires_grad=True) for array in arrays]


def test_a_nan_that_a_gradient_does_depend_on_stays():
    x, weight = tt.tensor([[np.nan, 1], [2, np.nan]]), tt.ones((1, 2), requires_grad=True)
    F.linear(x, weight)[0].sum().backward()
    assert_allclose(weight.grad, [[np.nan, 1]])


def test_an_unused_probability_may_be_nan():
    x, target = (tt.tensor([np.nan, 0.5], requires_grad=True) for _ in range(2))
    F.binary_cross_entropy(x, target, reduction="none")[1].backward()
    assert x.grad.tolist() == target.grad.tolist() == [0, 0]
