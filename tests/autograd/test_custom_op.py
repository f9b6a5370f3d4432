import numpy as np
import pytest

import typedtensor as tt
from typedtensor.autograd import custom_op
from typedtensor.testing import gradcheck


def forward(x, y, scale=2.0, *, shift=0.0):
    """Computed where the engine cannot see."""
    return tt.tensor(np.exp(scale * np.asarray(x) * np.asarray(y) + shift))


def gradient(g, result, x, y, scale, *, shift):
    return g * result * scale * y, g * result * scale * x


exponential = custom_op(forward, gradient)


def leaf(*shape):
    return tt.full(shape, 0.5, requires_grad=True)


def test_derivatives_with_broadcasting_keywords_and_defaults():
    rng = np.random.default_rng(0)
    x, y = tt.rand(2, 3, rng=rng), tt.rand(3, rng=rng)
    gradcheck(exponential, x, y, order=2)
    gradcheck(lambda x, y: exponential(y=y, x=x, scale=0.5, shift=1.0), x, y, order=2)
    assert exponential.__doc__ == forward.__doc__


def test_the_given_gradient_is_used_in_place_of_the_forwards():
    straight_through = custom_op(lambda x: tt.around(x), lambda g, result, x: g)
    assert tt.grad(lambda x: 3 * straight_through(x))(tt.tensor(0.2)).item() == 3


def test_none_is_a_zero_gradient():
    first = custom_op(lambda x, y: x + y, lambda g, result, x, y: (g, None))
    assert [g.item() for g in tt.grad(lambda p: first(*p))([leaf(), leaf()])] == [1, 0]


def test_arguments_are_protected_as_any_ops_are():
    x, y, array = leaf(1), tt.ones(1), np.ones(1)
    watched, copied = exponential(x, y), exponential(x, array)
    y += 1
    array += 1
    with pytest.raises(tt.GradientError, match="changed in place"):
        watched.backward()
    copied.backward()
    assert x.grad.item() == pytest.approx(2 * np.e)


def test_a_gradient_function_cannot_spoil_its_arguments():
    doubling = custom_op(lambda x: x * 2, lambda g, result, x: tt.add(g, g, out=g))
    with pytest.raises(ValueError, match="read-only"):
        doubling(leaf()).backward()


def test_a_numpy_gradient_has_no_second_derivative():
    square = custom_op(lambda x: x * x, lambda g, _, x: tt.tensor(2 * g.numpy() * x.numpy()))
    assert tt.grad(square)(leaf()).item() == 1
    with pytest.raises(tt.GradientError, match="second derivative"):
        tt.hessian(square)(leaf())


def test_a_tracked_tensor_out_of_reach_is_refused():
    captured = leaf()
    with pytest.raises(tt.GradientError, match="positional"):
        custom_op(lambda x: x * captured, lambda g, _, x: g)(leaf())
    with pytest.raises(tt.GradientError, match="positional"):
        custom_op(lambda xs: xs[0].detach(), lambda g, _, xs: g)([leaf()])


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (tt.ones(3), tt.GradientError, "1 values for 2"),
        ((tt.ones(3), tt.ones(2)), tt.ShapeError, r"\(2,\) for argument 1"),
        ((tt.ones(3), 1.0), TypeError, "float"),
    ],
)
def test_a_malformed_gradient_is_named(answer, error, message):
    with pytest.raises(error, match=message):
        custom_op(lambda x, y: x + y, lambda *_: answer)(leaf(3), leaf(3)).sum().backward()


def test_a_forward_function_cannot_move_the_point_of_its_gradient():
    square = tt.autograd.custom_op(lambda x: x.__imul__(x), lambda g, _, x: 2 * g * x)
    with pytest.raises(ValueError, match="read-only"):
        square(tt.tensor([3.0], requires_grad=True))
