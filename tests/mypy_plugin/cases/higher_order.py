"""Layers, functions and lambdas that are given to `checkpoint` and `map`."""

from typing import assert_type

from common import B, D, F, K, T

import typedtensor as tt
from typedtensor import nn
from typedtensor.autograd import checkpoint


def project(x: F[B, D], weight: F[D, K]) -> F[B, K]:
    return x @ weight


def checkpoints(x: F[B, D], w: F[D, K], layer: nn.Linear[D, K]) -> None:
    assert_type(checkpoint(layer, x), F[B, K])
    assert_type(checkpoint(project, x, weight=w), F[B, K])
    assert_type(checkpoint(lambda h: layer(h).T, x), F[K, B])
    checkpoint(layer, x.T)  # error: tensor-shape
    checkpoint(lambda h: h @ w.T, x)  # error: tensor-shape
    checkpoint(project, x)  # error: call-arg


def maps(q: F[B, D], k: F[T, D], rows: list[F[D]], layer: nn.Linear[D, K]) -> None:
    a, b = map(lambda z: z.T, (q, k))  # noqa: C417
    assert_type(a @ q, F[D, D])
    assert_type(b, F[D, T])
    c, d = map(layer, [q, k])
    assert_type(c @ d.T, F[B, T])
    assert_type(list(map(layer, rows)), list[F[K]])
    assert_type(next(map(layer, q)), F[K])
    assert_type(next(map(tt.matrix_transpose, [q])), F[D, B])
    map(layer, [q, k.T])  # error: tensor-shape
    assert_type(list(map(len, rows)), list[int])
