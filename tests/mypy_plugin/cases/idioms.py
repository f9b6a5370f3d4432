"""Correct numerical code, on which the plugin must stay silent."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Generic
from typing import Literal as L

import numpy as np
import numpy.typing as npt
from common import B, D, F, H, K, N, R, S, T, Ts

import typedtensor as tt
from typedtensor import Add, Mul, Shape, Sub, Tensor, nn


def folded(items: list[F[B, D]]) -> F[B, D]:
    return functools.reduce(lambda a, b: a + b, items) + sum(items[1:], start=items[0])


def accumulator_that_starts_as_a_scalar(x: F[B, T]) -> F[B]:
    total = tt.tensor(0.0)
    for t in range(x.shape[1]):
        total = total + x[:, t]
    return tt.expect_shape(total, (len(x),))


def recurrent(x: F[B, T, D], state: F[B, H] | None, w: F[D, H], u: F[H, H]) -> F[B, T, H]:
    if state is None:
        state = tt.zeros((x.shape[0], w.shape[1]))
    states = []
    for step in tt.unstack(x, axis=1):
        state = tt.tanh(step @ w + state @ u)
        states.append(state)
    return tt.stack(states, axis=1)


def correlate(x: F[N], taps: F[K]) -> F[Add[Sub[N, K], L[1]]]:
    count = len(x) - len(taps) + 1
    result = x[tt.arange(count)[:, None] + tt.arange(len(taps))] @ taps
    for i in range(len(taps)):
        result += taps[i] * x[i : i + count]
    return result


def batches(x: F[B, D], order: npt.NDArray[np.int64], size: int) -> Iterator[F[int, D]]:
    for start in range(0, len(x), size):
        yield x[order[start : start + size]]


def descend(weights: dict[str, F[D]], slopes: Mapping[str, F[D]]) -> dict[str, F[D]]:
    return {name: weight - 0.1 * slopes[name] for name, weight in weights.items()}


def pairwise_sum(x: F[L[16]]) -> F[int]:
    while len(x) > 1:
        x = x[::2] + x[1::2]
    return x


def same_dtype(x: Tensor[R, Shape[B, D]]) -> Tensor[R, Shape[B, D]]:
    return x * tt.ones(x.shape[1], dtype=x.dtype) + tt.zeros_like(x)


def lorenz(points: F[N, L[3]]) -> F[N, L[3]]:
    x, y, z = points.T
    return tt.stack([y - x, x * (28 - z) - y, x * y - z], axis=1)


def vandermonde(x: F[N]) -> F[N, L[3]]:
    return tt.stack([x**k for k in range(1, 4)], axis=1)


def conjugate_gradients(a: F[N, N], b: F[N]) -> F[N]:
    x = tt.zeros_like(b)
    residual = direction = b - a @ x
    size = residual @ residual
    while size > 1e-6:
        rate = size / (direction @ a @ direction)
        x, residual = x + rate * direction, residual - rate * (a @ direction)
        size, before = residual @ residual, size
        direction = residual + size / before * direction
    return x


def eliminate(a: F[N, N]) -> F[N, N]:
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a


def interleaved(x: F[B, D]) -> F[B, D]:
    return tt.stack([x[:, 0::2], -x[:, 1::2]], axis=-1).flatten(1)


def centred(x: Tensor[R, S]) -> Tensor[R, S]:
    flat = x.reshape(-1)
    return (flat - flat.mean()).reshape(x.shape)


def through_a_matrix(x: F[*Ts, D], w: F[D, K]) -> F[*Ts, K]:
    *lead, width = x.shape
    return (x.reshape(-1, width) @ w).reshape((*lead, w.shape[1]))


def from_a_list_of_widths(x: F[B, D], widths: list[int]) -> F[B, int]:
    layers: list[nn.Module] = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers)(x)


@dataclass
class Particles(Generic[N]):
    position: F[N, L[3]]
    velocity: F[N, L[3]]

    @classmethod
    def at_rest(cls, count: N) -> "Particles[N]":
        return cls(tt.zeros((count, 3)), tt.zeros((count, 3)))

    @property
    def flat(self) -> F[Mul[N, L[6]]]:
        return tt.concat([self.position, self.velocity], axis=1).flatten()

    def __add__(self, other: "Particles[K]") -> "Particles[Add[N, K]]":
        position = tt.concat([self.position, other.position])
        return Particles(position, tt.zeros_like(position))


def merged() -> F[L[60]]:
    return (Particles.at_rest(4) + Particles.at_rest(6)).flat
