"""The strategies, `from_type` and `from_annotations`."""

import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NewType, TypedDict, TypeVar, TypeVarTuple
from typing import Literal as L

import numpy as np
import pytest
from beartype.roar import BeartypeCallHintReturnViolation as BadResult
from hypothesis import given, settings
from hypothesis import strategies as st
from jaxtyping import Float32

import typedtensor as tt
from typedtensor import Broadcast, MaskedTensor, Mul, Shape, Sub, Tensor, float32, nn
from typedtensor._dtypes import ALL
from typedtensor.testing import from_annotations, strategies

N, M, K = TypeVar("N", bound=int), TypeVar("M", bound=int), TypeVar("K", bound=int)
F = TypeVar("F", bound=tt.Floating)
S, S2 = TypeVar("S", bound=tuple[int, ...]), TypeVar("S2", bound=tuple[int, ...])
Ts = TypeVarTuple("Ts")
Length = NewType("Length", int)
Vector, Matrix = Tensor[float32, Shape[N]], Tensor[float32, Shape[N, M]]

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def examples(strategy, count=25):
    found = []

    @settings(quick, max_examples=count)
    @given(strategy)
    def collect(value):
        found.append(value)

    collect()
    return found


def test_dtypes_and_shapes():
    assert set(examples(strategies.dtypes())) == set(ALL)
    assert set(examples(strategies.dtypes(tt.Complex, tt.bool))) == {
        *(tt.bool, tt.complex64, tt.complex128)
    }
    assert set(examples(strategies.shapes(max_rank=1, max_size=1))) == {(), (0,), (1,)}
    for shapes, result in examples(strategies.broadcastable_shapes(3)):
        assert np.broadcast_shapes(*shapes) == result


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_tensors_of_each_dtype_have_moderate_values(dtype):
    found = examples(strategies.tensors(dtype, (3,)), 8)
    assert {(x.dtype, x.shape) for x in found} == {(dtype, (3,))}
    assert 0 < max(abs(value) for x in found for value in x.tolist()) <= 10.001


def test_options_of_tensors():
    drawn = strategies.tensors(
        tt.Floating, (3,), elements=st.integers(1, 3), unique=True, requires_grad=True
    )
    assert all(x.requires_grad and sorted(x.tolist()) == [1, 2, 3] for x in examples(drawn))
    masked = examples(strategies.masked_tensors(shape=(1,)))
    assert {x.valid.item() for x in masked} == {True, False}


@pytest.mark.parametrize(
    "hint",
    [
        Tensor,
        Matrix[N, L[3]],
        Tensor[tt.Integer, Shape[*Ts, N, Mul[N, L[2]]]],
        MaskedTensor[F, Shape[N, N]],
    ],
    ids=str,
)
def test_from_type(hint):
    found = examples(st.from_type(hint))
    assert all(isinstance(x, hint) for x in found)
    assert len({x.shape for x in found}) > 3


def test_from_type_keeps_tensors_out_of_other_types():
    assert not any(isinstance(x, Tensor) for x in examples(st.from_type(Iterator[int])))


@dataclass
class Sample(Generic[N]):
    x: Vector
    weight: float


class Keyed(TypedDict):
    x: Vector


@from_annotations(max_size=3)
@quick
def test_arguments_of_every_kind_agree(
    request,
    x: Tensor[F, Shape[*Ts, N]],
    /,
    shorter: Vector[Sub[N, L[1]]],
    n: N,
    dtype: type[F],
    records: tuple[Sample[N], Keyed, dict[bool, Vector | None]],
    *ragged: Matrix[Length, N],
    mode: L["a", "b"],
) -> Tensor[F, Shape[*Ts]]:
    assert request.node.name == "test_arguments_of_every_kind_agree"
    assert x.shape[-1] == n == len(shorter) + 1 == len(records[0].x) == len(records[1]["x"])
    assert x.dtype is dtype
    assert all(item.shape[1] == n for item in ragged)
    return x.sum(axis=-1)


@quick
@from_annotations
def test_broadcast_operands_are_drawn_to_fit(
    x: Tensor[F, S], y: Tensor[F, S2]
) -> Tensor[F, Broadcast[S, S2]]:
    return x + y


class Heads(nn.Module, Generic[N, M]):
    def __init__(self, width: N, heads: M, depth: int) -> None:
        self.attend = nn.MultiheadAttention(width, heads)
        self.blocks = [nn.Linear(width, width) for _ in range(depth)]

    def __call__(self, x: Matrix[K, N]) -> Matrix[K, N]:
        return self.blocks[0](self.attend(x, x, x)[0])


@quick
@from_annotations(max_size=3)
def test_modules_are_built_by_their_constructors(
    x: Matrix[K, N], own: Heads[N, M], chain: nn.Sequential[nn.Linear[N, M], nn.ReLU]
) -> Matrix[K, M]:
    return chain(own(x))


@quick
@from_annotations
def test_layers_get_their_dtype(
    x: Tensor[F, Shape[N]], norm: nn.LayerNorm[N, F], counts: list[int], plain: nn.Tanh
) -> Tensor[F, Shape[N]]:
    return plain(norm(x))


def test_a_module_is_tested_by_its_call():
    with pytest.raises(tt.ShapeError, match="MultiheadAttention needs query"):
        quick(from_annotations(Heads(2, 1, 1)))()
    quick(from_annotations(Heads(2, 1, 1), sizes={N: 2}))()


class TestMethods:
    @quick
    @from_annotations
    def test_layers_are_built_to_fit(self, layer: nn.Linear[M, K], x: Matrix) -> Matrix[N, K]:
        return layer(x)

    @quick
    @from_annotations(sizes={"d": 2})
    def test_jaxtyping(self, x: Float32[Tensor, "*b d"], y: Float32[Tensor, "*#b #d"]):  # noqa: F722
        assert x.shape[-1] == 2
        assert (x + y).shape == x.shape


@quick
@from_annotations(
    sizes={M: st.just(9)},
    elements={"labels": st.integers(0, 8)},
    arguments={"weights": strategies.tensors(float32, (7,))},
)
def test_overrides(x: Matrix, labels: Tensor[tt.int64, Shape[N]], weights: Vector):
    assert x.shape == (7, 9)
    assert 0 <= labels.min() <= labels.max() <= 8


def test_zero_one_and_all_different_are_favoured():
    seen = []

    @settings(quick, max_examples=150)
    @from_annotations
    def record(a: N, b: M, c: K, d: TypeVar("J", bound=int), salt: bytes):
        seen.append({a, b, c, d})

    record()
    # Uniform sizes would give 1% and 5%.
    assert sum(sizes <= {0, 1} for sizes in seen) > 0.15 * len(seen)
    assert sum(len(sizes - {0, 1}) == 4 for sizes in seen) > 0.15 * len(seen)


@pytest.mark.parametrize(("min_size", "smallest"), [(0, {0, 1}), (1, {1, 2})])
def test_a_failure_shrinks_to_the_smallest_shapes(min_size, smallest):
    tried = []

    def transpose(x: Matrix) -> Iterator[Matrix[M, N]]:
        tried.append(x.shape)
        yield x

    with pytest.raises(BadResult):
        quick(from_annotations(transpose, min_size=min_size))()
    assert set(tried[-1]) == smallest


def test_bad_options_are_refused():
    with pytest.raises(TypeError, match="no parameter y"):
        from_annotations(lambda x: x, elements={"y": st.none()})
    with pytest.raises(ValueError, match="min_size"):
        from_annotations(min_size=3, max_size=2)


def test_the_example_finds_its_planted_bug():
    example = Path(__file__).parents[2] / "examples" / "test_from_annotations.py"
    tests = runpy.run_path(str(example))
    tests["test_residuals"]()
    tests["test_the_bug_is_found_and_shrunk"]()
