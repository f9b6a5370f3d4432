import numpy as np
import pytest

import typedtensor as tt
from typedtensor.autograd import grad


def leaf(*values):
    return tt.tensor(values, dtype=tt.float64, requires_grad=True)


def test_gradients_are_returned_and_not_stored():
    x, y, unused = leaf(1, 2), leaf(3, 4), leaf(5)
    found = grad((x * y).sum(), iter([x, y, unused, x]))
    assert [g.tolist() for g in found] == [[3, 4], [1, 2], [0], [3, 4]]
    assert not any(g.requires_grad for g in found)
    assert not np.shares_memory(found[0].numpy(), found[3].numpy())
    assert x.grad is None


def test_outputs_are_weighted_and_summed():
    x = leaf(1, 2)
    (g,) = grad([x * x, x.sum(), x], x, [tt.tensor([1.0, 10.0]), None, tt.ones(2)])
    assert g.tolist() == [4, 42]


def test_inputs_may_depend_on_each_other():
    x = leaf(2)
    y = x * x
    assert [g.item() for g in grad(y * x, (x, y))] == [12, 2]


def test_the_graph_below_the_inputs_is_left_whole():
    x = leaf(2)
    y = x * x
    grad(y * y, y)
    y.backward()
    assert x.grad.item() == 4


def test_derivatives_of_any_order_end_in_zeros():
    y = (x := leaf(2)) * x * x
    derivatives = []
    for _ in range(5):
        (y,) = grad(y, x, create_graph=True)
        derivatives.append(y.item())
    assert derivatives == [12, 12, 6, 0, 0]


def test_a_penalty_on_a_constant_gradient_runs_backward():
    x = leaf(1, 2)
    (g,) = grad((3 * x).sum(), x, create_graph=True)
    (g * g).sum().backward()
    assert x.grad.tolist() == [0, 0]


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32])
def test_recorded_gradients_have_the_inputs_dtype(dtype):
    x = tt.tensor([2.0], dtype=dtype, requires_grad=True)
    (slope,) = grad(x * x * x, x, create_graph=True)
    (curvature,) = grad(slope, x)
    assert (slope.dtype, curvature.dtype, curvature.item()) == (dtype, dtype, 12)


def test_bad_arguments():
    x = leaf(1, 2)
    with pytest.raises(tt.GradientError, match="input 1"):
        grad(x.sum(), [x, tt.ones(2)])
    with pytest.raises(tt.GradientError, match="requires_grad"):
        grad(x.sum().detach(), x)
    with pytest.raises(tt.ShapeError, match="one element"):
        grad(x, x)
    with pytest.raises(tt.ShapeError, match="2 grad_outputs for 1"):
        grad(x, x, [x, x])
    with pytest.raises(TypeError, match="ndarray"):
        grad(x.sum(), np.ones(2))
