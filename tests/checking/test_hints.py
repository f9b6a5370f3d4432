"""`Tensor[...]` on its own: isinstance, bare beartype, aliases, and `expect` and its kin."""

import copy
import pickle
from typing import Any, NewType, Optional, TypeVar, TypeVarTuple, get_type_hints
from typing import Literal as L

import numpy as np
import pytest
from beartype import beartype
from beartype.roar import BeartypeCallHintParamViolation

import typedtensor as tt
from typedtensor import Add, Div, MaskedTensor, Mul, Shape, Tensor, float32, nn

N, M = TypeVar("N", bound=int), TypeVar("M", bound=int)
F = TypeVar("F", bound=tt.Floating)
Pair = TypeVar("Pair", bound=tuple[int, L[2]])
Colours = TypeVar("Colours", L[1], L[3])
Ts = TypeVarTuple("Ts")
Batch = NewType("Batch", int)
Matrix = Tensor[float32, Shape[N, M]]


@pytest.mark.parametrize(
    ("declared", "fits", "does_not"),
    [
        (Shape[()], (), (1,)),
        (Shape[L[2], L[3]], (2, 3), (3, 2)),
        (Shape[L[1, 3]], (3,), (2,)),
        (Shape[N, N], (0, 0), (2, 3)),
        (Shape[Batch, Batch], (2, 2), (2, 1)),
        (Shape[int, Any], (2, 3), (2,)),
        (Shape[*Ts, L[3]], (4, 5, 3), ()),
        (Shape[N, *Shape[int, ...], N], (2, 7, 2), (2,)),
        (Shape[Mul[L[2], N], N], (6, 3), (6, 2)),
        (Shape[Mul[L[2], N]], (6,), (5,)),
        (Shape[Add[N, L[2]]], (2,), (1,)),
        (Shape[Div[N, L[2]], N], (3, 7), (4, 7)),
        (Shape[N] | Shape[N, N], (2, 2), (2, 3)),
        (Shape[Colours], (3,), (2,)),
        (Pair, (5, 2), (5, 3)),
    ],
    ids=str,
)
def test_each_kind_of_size(declared, fits, does_not):
    assert isinstance(tt.zeros(fits), Tensor[float32, declared])
    assert not isinstance(tt.zeros(does_not), Tensor[float32, declared])


@pytest.mark.parametrize(
    ("declared", "fits", "does_not"),
    [
        (float32, float32, tt.float64),
        (tt.Floating, tt.bfloat16, tt.complex64),
        (tt.Number, tt.uint8, tt.bool),
        (F, tt.float16, tt.int32),
        (tt.int8 | tt.Complex, tt.complex128, tt.int16),
    ],
    ids=str,
)
def test_each_kind_of_dtype(declared, fits, does_not):
    assert isinstance(tt.zeros((2,), dtype=fits), Tensor[declared])
    assert not isinstance(tt.zeros((2,), dtype=does_not), Tensor[declared])


def test_classes_are_told_apart():
    x = tt.zeros((2, 3))
    assert isinstance(nn.Parameter(x), Matrix)
    assert isinstance(x.nullable(), MaskedTensor[float32, Shape[N, M]])
    assert not isinstance(x, nn.Parameter[float32, Shape[N, M]])
    assert not isinstance(x.nullable(), Matrix)
    assert not isinstance(x.numpy(), Matrix)


def test_hints_are_cached_substituted_pickled_and_printed():
    assert Matrix is Tensor[float32, Shape[N, M]]
    assert Matrix[L[3], N] is Tensor[float32, Shape[L[3], N]]
    assert list[Matrix][M, M] == list[Tensor[float32, Shape[M, M]]]
    assert Optional[Matrix][M, M] == Optional[Matrix[M, M]]  # noqa: UP045
    assert pickle.loads(pickle.dumps(Matrix)) is copy.deepcopy(Matrix) is Matrix
    assert repr(Matrix[L[3], N]) == "Tensor[float32, Shape[Literal[3], N]]"

    def function(x: "Matrix"): ...

    assert get_type_hints(function) == {"x": Matrix}


def test_bare_beartype_checks_one_value_at_a_time():
    @beartype
    def function(x: Matrix[N, N], y: list[Matrix[N, L[3]]] | None = None):
        return "ran"

    assert function(tt.zeros((2, 2)), [tt.zeros((5, 3))]) == "ran"
    with pytest.raises(BeartypeCallHintParamViolation, match=r"shape \(2, 3\), but \(N, N\)"):
        function(tt.zeros((2, 3)))
    with pytest.raises(BeartypeCallHintParamViolation):
        function(tt.zeros((2, 2)), [tt.zeros((5, 4))])


def test_bare_beartype_tells_variables_of_one_name_apart():
    def taking(kind):
        @beartype
        def function(xs: list[Tensor[TypeVar("K", bound=kind)]]):
            return len(xs)

        return function

    assert taking(tt.Floating)([tt.tensor(1.0)]) == taking(tt.Integer)([tt.tensor(1)]) == 1


def test_expect_and_matches():
    x = tt.zeros((2, 3))
    assert tt.expect(x, Matrix[N, L[3]]) is x
    assert tt.matches((x, x), tuple[Matrix, Matrix])
    assert not tt.matches((x, x.T), tuple[Matrix, Matrix])
    assert not tt.matches("text", Matrix)
    with pytest.raises(tt.ShapeError, match=r"\(2, 3\), but \(N, N\)"):
        tt.expect(x, Matrix[N, N])
    with pytest.raises(tt.DTypeError, match="float32, but int64"):
        tt.expect(x, Tensor[tt.int64])
    with pytest.raises(TypeError, match="array"):
        tt.expect(np.zeros(1), Matrix)
    with pytest.raises(TypeError, match="str is not a size"):
        tt.matches(x, Tensor[float32, Shape[str]])


def test_expect_shape():
    x = tt.zeros((2, 3))
    assert tt.expect_shape(x, (2, 3)) is x
    assert tt.expect_shape(x.nullable(), x.shape).shape == (2, 3)
    with pytest.raises(tt.ShapeError, match=r"\(2, 3\), but \(2,\)"):
        tt.expect_shape(x, (2,))
    with pytest.raises(TypeError, match="needs a tensor"):
        tt.expect_shape(x.numpy(), (2, 3))
