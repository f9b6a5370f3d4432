from tests.mypy_plugin.harness import check, found, marked

SOURCE = """
from typing import Literal as L, TypeVar, assert_type
import typedtensor as tt
from typedtensor import Shape, Tensor, float32, float64

N = TypeVar("N", bound=int)
Scalar = Tensor[float32, Shape[()]]
Vector = Tensor[float32, Shape[N]]
Matrix = Tensor[float32, Shape[L[2], L[3]]]
Tree = dict[str, tuple[Matrix, Scalar]]

def norm(x: Vector[N]) -> Scalar: return (x * x).sum()
def total(x: Matrix, scale: float = 1) -> Scalar: return x.sum() * scale
def rows(x: Matrix) -> Vector[L[2]]: return x.sum(axis=1)
def of_tree(tree: Tree) -> Scalar: return tree["a"][1]
def double(x: Vector[N]) -> Vector[N]: return x * 2
def double_gradient(g: Vector[N], result: Vector[N], x: Vector[N]) -> Vector[N]: return g * 2
def misfit(g: Scalar, result: Scalar, x: Matrix) -> str: return ""
def spread(g: Scalar, result: Scalar, x: Matrix, scale: float) -> Matrix: return x * 0 + g * scale

def use(v: Vector[L[4]], m: Matrix, tree: Tree, wide: Tensor[float64, Shape[L[4]]]) -> None:
    assert_type(tt.grad(norm)(v), Vector[L[4]])
    assert_type(tt.grad(total)(m, scale=2), Matrix)
    assert_type(tt.grad(of_tree)(tree), Tree)
    assert_type(tt.value_and_grad(norm)(v), tuple[Scalar, Vector[L[4]]])
    assert_type(tt.vjp(rows, m)[1](rows(m)), Matrix)
    assert_type(tt.jvp(rows, m, m), tuple[Vector[L[2]], Vector[L[2]]])
    assert_type(tt.jacobian(rows)(m), Tensor[float32, Shape[L[2], L[2], L[3]]])
    assert_type(tt.jacobian(double)(v), Tensor[float32, Shape[L[4], L[4]]])
    assert_type(tt.jacobian(tt.grad(norm))(v), Tensor[float32, Shape[L[4], L[4]]])
    assert_type(tt.hessian(norm)(v), Tensor[float32, Shape[L[4], L[4]]])
    assert_type(tt.hessian(total)(m), Tensor[float32, Shape[L[2], L[3], L[2], L[3]]])
    assert_type(tt.autograd.grad(norm(v), v), tuple[Vector[L[4]]])
    assert_type(tt.autograd.grad(norm(v), (v, m)), tuple[Vector[L[4]], Matrix])
    assert_type(tt.autograd.grad(norm(v), [v]), tuple[Vector[L[4]], ...])
    assert_type(tt.autograd.checkpoint(double, v), Vector[L[4]])
    assert_type(tt.autograd.custom_op(double, double_gradient)(v), Vector[L[4]])
    op = tt.autograd.custom_op(total, spread)
    assert_type(op(m), Scalar)
    op(v)  # error: tensor-shape
    tt.grad(rows)  # error: arg-type
    tt.grad(total)(v)  # error: tensor-shape
    tt.autograd.grad(rows(m), m)  # error: tensor-shape
    tt.jvp(rows, m, v)  # error: arg-type
    tt.autograd.checkpoint(rows, v)  # error: tensor-shape
    tt.autograd.custom_op(total, misfit)  # error: arg-type
"""


def test_derivatives_have_the_types_of_their_values():
    errors = check({"derivatives": SOURCE})["derivatives"]
    assert found(errors) == marked(SOURCE), errors
