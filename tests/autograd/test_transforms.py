from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize

import typedtensor as tt
from typedtensor.testing import gradcheck


class Pair(NamedTuple):
    left: tt.Tensor
    right: list


def double(values):
    return tt.tensor(values, dtype=tt.float64)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


POINT = np.array([1.3, 0.7, 0.8, 1.9])
TRANSFORMS = {
    "grad": lambda f, x: tt.grad(f)(x),
    "value": lambda f, x: tt.value_and_grad(f)(x)[0],
    "vjp": lambda f, x: tt.vjp(f, x)[1](double(2.0)),
    "jvp": lambda f, x: tt.jvp(f, x, tt.ones_like(x))[1],
    "jacobian": lambda f, x: tt.jacobian(f)(x),
    "hessian": lambda f, x: tt.hessian(f)(x),
}
each_transform = pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=list(TRANSFORMS))


def test_derivatives_agree_with_scipys():
    value, gradient = tt.value_and_grad(rosenbrock)(double(POINT))
    np.testing.assert_allclose(value, optimize.rosen(POINT))
    np.testing.assert_allclose(gradient, optimize.rosen_der(POINT))
    np.testing.assert_allclose(tt.hessian(rosenbrock)(double(POINT)), optimize.rosen_hess(POINT))
    product = tt.jvp(tt.grad(rosenbrock), double(POINT), double(POINT[::-1]))[1]
    np.testing.assert_allclose(product, optimize.rosen_hess_prod(POINT, POINT[::-1]))


@pytest.mark.parametrize("method", ["trust-exact", "Newton-CG"])
def test_scipy_minimizes_with_our_gradient_and_hessian(method):
    both, curvature = tt.value_and_grad(rosenbrock), tt.hessian(rosenbrock)
    result = optimize.minimize(
        both, POINT, jac=True, hess=lambda x: curvature(x).numpy(copy=True), method=method
    )
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


def test_a_gradient_has_its_inputs_structure():
    def function(tree, scale, *, offset):
        return scale * tree["pair"].left * tree["pair"].right[0].sum() + offset

    tree = {"pair": Pair(tt.tensor(2.0), [double([1, 2])]), "unused": (tt.ones(1),)}
    found = tt.grad(function)(tree, 10, offset=1)
    assert (found["pair"].left.item(), found["pair"].left.dtype) == (30, tt.float32)
    assert found["pair"].right[0].tolist() == [20, 20]
    assert found["unused"][0].tolist() == [0]


def test_one_tensor_in_two_places_is_two_variables():
    x = double(3.0).requires_grad_()
    assert [g.item() for g in tt.grad(lambda p: p[0] * p[1] ** 2)((x, x))] == [9, 18]
    assert tt.grad(lambda y: y * x)(x).item() == 3


def test_nested_transforms_do_not_confuse_their_variables():
    one = double(1.0)
    assert tt.grad(lambda x: x * tt.grad(lambda y: x + y)(x))(one).item() == 1
    assert tt.grad(lambda x: x * tt.grad(lambda y: x * y)(one))(one).item() == 2
    assert tt.jvp(lambda x: x * tt.jvp(lambda y: x + y, x, one)[1], one, one)[1].item() == 1


@each_transform
def test_results_are_untracked_and_the_same_under_no_grad(transform):
    def function(x):
        return tt.grad(lambda y: rosenbrock(x) * y * y)(double(1.0))

    x = double(POINT)
    result = transform(function, x)
    assert not result.requires_grad
    assert not x.requires_grad
    with tt.no_grad():
        again = transform(function, x.requires_grad_())
    assert not again.requires_grad
    assert again.tolist() == result.tolist()


@each_transform
def test_gradients_pass_through_to_arguments_and_closures(transform):
    def outer(x, w):
        return transform(lambda x: tt.sin(x * w).prod(), x)

    gradcheck(outer, double([0.3, 0.5]), double([1.1, 0.7]), order=2)
    gradcheck(lambda w: outer(double([0.3, 0.5]), w), double([1.1, 0.7]))


def test_gradients_pass_through_to_tangents_and_cotangents():
    x = double([0.3, 0.5])
    gradcheck(lambda v: tt.jvp(tt.sin, x, v)[1], x)
    gradcheck(tt.vjp(tt.sin, x)[1], x)


@pytest.mark.parametrize("name", ["grad", "vjp", "jvp", "jacobian", "hessian"])
def test_a_constant_has_zero_derivatives(name):
    assert not TRANSFORMS[name](lambda x: double(4.0), double([1, 2])).numpy().any()


def test_the_second_derivative_of_a_linear_function_is_zero():
    assert tt.hessian(lambda x: (2 * x).sum())(tt.ones(2)).tolist() == [[0, 0], [0, 0]]


def test_a_function_may_write_to_its_argument():
    def function(x):
        x *= x
        return x.sum()

    x = double([1, 2])
    assert (tt.grad(function)(x).tolist(), x.tolist()) == ([2, 4], [1, 2])


def test_a_jacobian_has_the_outputs_axes_and_then_the_inputs():
    matrix, x = np.arange(8.0).reshape(4, 2), tt.ones((2, 3), dtype=tt.float64)
    found = tt.jacobian(lambda x: matrix @ x)(x)
    np.testing.assert_array_equal(found, np.einsum("ik,jl->ijkl", matrix, np.eye(3)))
    assert tt.jacobian(lambda x: x[:0])(x).shape == (0, 3, 2, 3)


def test_jacobians_of_containers_are_nested_blocks():
    found = tt.jacobian(lambda p: {"y": p[0] * p[1]})([double([1, 2]), double(3)])
    assert [block.tolist() for block in found["y"]] == [[[3, 0], [0, 3]], [1, 2]]


def test_vjp_and_jvp_are_adjoint_and_match_dicts_by_key():
    def function(p):
        return {"u": p["a"] * p["b"], "v": tt.exp(p["a"]), "sign": p["a"] > 0}

    point = {"a": double(0.5), "b": double(2.0)}
    _, slopes = tt.jvp(function, point, {"b": double(3.0), "a": double(1.0)})
    _, pullback = tt.vjp(function, point)
    for _ in range(2):
        found = pullback({"sign": tt.tensor(False), "v": double(5.0), "u": double(7.0)})
        assert float(found["a"] + 3 * found["b"]) == pytest.approx(
            float(7 * slopes["u"] + 5 * slopes["v"])
        )


def test_jvp_ignores_a_branch_that_is_not_taken():
    with np.errstate(invalid="ignore"):
        _, slope = tt.jvp(lambda x: tt.where(x > 0, tt.sqrt(x), 0), double([-1, 4]), double([1, 1]))
    assert slope.tolist() == [0, 0.25]


def test_bad_arguments():
    x = tt.ones(2)
    with pytest.raises(tt.ShapeError, match=r"grad.*\(2,\).*jacobian"):
        tt.grad(tt.sin)(x)
    with pytest.raises(tt.DTypeError, match=r"hessian.*int64"):
        tt.hessian(tt.sum)(tt.arange(2))
    with pytest.raises(TypeError, match=r"grad.*inputs.*float"):
        tt.grad(tt.sin)(1.0)
    with pytest.raises(TypeError, match=r"grad.*results.*float"):
        tt.grad(lambda x: x.sum().item())(x)
    with pytest.raises(tt.ShapeError, match=r"jvp.*\(2,\).*\(3,\)"):
        tt.jvp(tt.sin, x, tt.ones(3))
    with pytest.raises(tt.ShapeError, match=r"vjp needs a tensor.*sequence of 1"):
        tt.vjp(tt.sin, x)[1]([x])


def test_tangents_need_the_structure_of_the_argument():
    point = [double(2.0), {"a": double(3.0)}]

    def product(p):
        return p[0] * p[1]["a"]

    assert tt.jvp(product, point, [double(1.0), {"a": double(10.0)}])[1].item() == 23
    with pytest.raises(tt.ShapeError, match=r"jvp.*\['a'\].*\['b'\]"):
        tt.jvp(product, point, [double(1.0), {"b": double(10.0)}])
