# mypy: enable-error-code="tensor-coincidence"
from typing import Generic

from common import B, D, F, T

import typedtensor as tt
from typedtensor import nn


class Net(nn.Module):
    def __init__(self, width: int, hidden: int, heads: int) -> None:
        self.heads = heads
        self.is_square = width == hidden
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)

    def __call__(self, x: F[B, D]) -> F[B, D]:
        return x + self.down(self.up(x))

    def twice(self, x: F[B, int]) -> None:
        self.up(self.up(x))  # error: tensor-coincidence

    def through_a_name(self, x: F[B, D]) -> None:
        self.up(x)
        self.down(x)  # error: tensor-coincidence

    def gated(self, x: F[B, int]) -> None:
        self.up(x) * self.down(self.up(x))  # error: tensor-coincidence

    def tested(self, x: F[B, D]) -> F[B, D]:
        return x + self.up(x) if self.is_square else x

    def heads_for_tokens(self, scores: F[B, T, T]) -> None:
        b, t, _ = scores.shape
        scores[:, None] @ tt.zeros((b, t, self.heads, 8))  # error: tensor-coincidence


class Head(nn.Module, Generic[D]):
    def __init__(self, hidden: int, classes: D) -> None:
        self.swapped = nn.Linear(classes, hidden)

    def __call__(self, x: F[B, D]) -> F[B, D]:
        return self.swapped(x)  # error: tensor-coincidence


def only_for_some_settings(width: int, heads: int, head: int) -> None:
    tt.zeros(heads * head) @ tt.zeros(width)  # error: tensor-coincidence


def only_for_one_setting(side: int) -> None:
    tt.zeros(side * side) @ tt.zeros(2 * side)  # error: tensor-coincidence


def axes_of_an_earlier_tensor(x: F[B, T], width: int) -> None:
    tokens = x[..., None] * tt.ones(width // 2)
    nn.LayerNorm(width // 2)(tokens.mean(axis=1))
    nn.LayerNorm(width // 2)(tokens.mean(axis=2))  # error: tensor-coincidence


def asserted(a: int, b: int) -> None:
    assert a == b
    tt.zeros(a) @ tt.zeros(b)


def only_if_one(a: int, b: int) -> None:
    tt.zeros(a * b) @ tt.zeros(a)  # error: tensor-coincidence


def one_output(x: F[B, D], width: int, outputs: int) -> F[B]:
    return nn.Linear(width, outputs)(x).squeeze(1)


def a_square_matrix(a: F[int, int], b: F[int]) -> None:
    tt.linalg.solve(a, b)
