"""Sizes that reach a call inside containers, records and unions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, assert_type
from typing import Literal as L

from common import F64, B, D, F, K, N, R, S, Ts

import typedtensor as tt
from typedtensor import Add, Shape, Tensor, float32, float64, nn


class Transition(NamedTuple, Generic[B]):
    state: F[B, L[3]]
    reward: F[B]


@dataclass
class Recipe(Generic[S, R, N]):
    shape: S
    dtype: type[R]
    count: N | None


def learn(step: Transition[B]) -> F[B]:
    return step.reward


def total(items: Sequence[F[N]]) -> F[N]:
    return tt.stack(items).sum(axis=0)


def spread(pair: tuple[F[N] | None, F[N]]) -> F[N]:
    return pair[1]


def made(plan: tuple[S, type[R], N]) -> Tensor[R, S]:
    return tt.zeros(plan[0], dtype=plan[1])


def through(layer: nn.Linear[D, K, R] | None, x: Tensor[R, Shape[*Ts, D]]) -> F[K]:
    raise NotImplementedError


def held_in_variables(
    pair: tuple[F[L[3]], F[L[3]]],
    uneven: tuple[F[L[3]], F[L[4]]],
    plan: tuple[tuple[L[2], L[5]], type[float64], L[7]],
    layer: nn.Linear[L[3], L[2]] | None,
) -> None:
    assert_type(total(pair), F[L[3]])
    assert_type(total([*pair]), F[L[3]])
    assert_type(spread(pair), F[L[3]])
    assert_type(made(plan), F64[L[2], L[5]])
    assert_type(through(layer, pair[0]), F[L[2]])
    assert_type(Recipe((2, 3), float32, 4), Recipe[tuple[L[2], L[3]], float32, L[4]])
    total(uneven)  # error: tensor-shape
    spread(uneven)  # error: tensor-shape
    spread((pair[0],))  # error: arg-type
    through(layer, uneven[1])  # error: tensor-shape


def named_fields(step: Transition[L[8]], wrong: tuple[F[L[8], L[2]], F[L[8]]]) -> None:
    assert_type(learn(step), F[L[8]])
    learn(Transition(*wrong))  # error: tensor-shape


def pairwise(step: Transition[B], other: Transition[B]) -> None: ...


def two_records(small: Transition[L[2]], large: Transition[L[8]]) -> None:
    pairwise(small, large)  # error: tensor-shape


def lengths(x: F[B, D], sizes: tuple[B, D], n: N) -> None:
    assert_type(tt.zeros(len(sizes)), F[L[2]])
    assert_type(tt.zeros(int(n + 1)), F[Add[N, L[1]]])
    assert_type(tt.zeros(min(3, 5)), F[L[3]])
    assert_type(tt.stack([x for _ in sizes]), F[L[2], B, D])
    assert_type(tt.stack([row for _, row in enumerate(x)]), F[B, D])
    assert_type(x[slice(None, 2)], F[L[2], D])


def gradients(w: F[D], x: F[B, D]) -> None:
    tt.autograd.grad((x @ w).sum(), [w])
    tt.autograd.grad(tt.ones(3), [w])  # error: tensor-shape


too_few: Add[L[1]]  # error: misc


def same_names(step: Transition[B], other: Transition[N]) -> None:
    pairwise(step, other)  # error: tensor-shape
