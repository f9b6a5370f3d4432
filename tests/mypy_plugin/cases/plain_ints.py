"""A plain `int` that is used as a size may equal any one other size."""

from dataclasses import dataclass
from typing import Generic, assert_type
from typing import Literal as L

from common import B, D, F, Ints, K, T

import typedtensor as tt
from typedtensor import nn


@dataclass
class Config:
    width: int
    heads: int
    context: int


def arithmetic(x: F[B, T, D], t: T, start: int, width: int) -> None:
    assert_type(tt.arange(start, start + t), Ints[T])
    assert_type(x[start : start + t], F[T, T, D])
    tt.zeros(2 * width) + tt.zeros(width + width)
    tt.zeros(2 * width) + tt.zeros(width)  # error: tensor-shape
    tt.zeros(width + 1) @ tt.zeros(width)  # error: tensor-shape
    for i in range(t):
        assert_type(x[:, i : i + 1], F[B, L[1], D])
        assert_type(tt.arange(i, i + t), Ints[T])


def one_value_under_two_names(area: int) -> None:
    h = w = round(area**0.5)
    tt.zeros(2 * h) @ tt.zeros(w)  # error: tensor-shape


def one_size_only(x: F[B, D], y: F[B, K], width: int, other: int) -> None:
    x @ tt.zeros((width, 3))
    x @ tt.zeros((width, 5))
    y @ tt.zeros((other, 3))
    y @ tt.zeros((width, 3))  # error: tensor-shape
    x + tt.zeros(4 * width)  # error: tensor-shape


def no_integer_fits(width: int) -> None:
    tt.zeros(2 * width) @ tt.zeros(5)  # error: tensor-shape


def may_be_the_one_that_broadcasts(x: F[B, D], y: F[B, K], gates: int) -> None:
    gate = tt.ones((len(x), gates))
    x * gate + (y * gate).sum()
    gate.squeeze(1)


def another_size_on_each_branch(x: F[B, D], y: F[B, K], first: bool, width: int) -> None:
    weight = tt.zeros(width)
    if first:
        x @ weight
    else:
        y @ weight


def assigned_again(x: F[B, D], y: F[B, K], width: int, other: int) -> None:
    x @ tt.zeros(width)
    width = other
    y @ tt.zeros(width)
    for _ in range(3):
        before = tt.zeros(width)
        width += 1
        tt.concat([before, tt.zeros(1)]) @ tt.zeros(width)


def axes_that_are_declared_int(x: F[B, int], mask: F[int, int], y: F[B, D]) -> None:
    width = x.shape[1]
    tt.concat([x, x], axis=1) + tt.zeros(2 * width)
    tt.concat([x, x], axis=1) @ tt.zeros(width)  # error: tensor-shape
    y + mask
    y.T + mask


def a_fixed_size_is_not_kept(width: int) -> None:
    x = tt.zeros((2, 3))
    x = x @ tt.zeros((3, width))
    assert_type(x, F[L[2], int])
    x @ tt.zeros(7)


def nor_in_a_loops_variable(rows: F[L[4], L[3]], width: int) -> None:
    for row in rows:
        row = row @ tt.zeros((3, width))
        row @ tt.zeros(7)


class Attention(nn.Module):
    def __init__(self, config: Config) -> None:
        self.config = config
        self.head = config.width // config.heads
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)

    def __call__(self, x: F[B, T, D]) -> F[B, T, D]:
        b, t, _ = x.shape
        q = self.qkv(x).split(3, axis=-1)[0].reshape(b, t, self.config.heads, self.head)
        return self.out(q.reshape(b, t, -1))

    def unsplit(self, x: F[B, T, int]) -> None:
        self.out(self.qkv(x))  # error: tensor-shape

    def too_wide(self, x: F[B, T, D]) -> F[B, T, D]:
        return self.qkv(x)  # error: return-value

    def scrambled(self, x: F[B, T, D]) -> None:
        b, t, _ = x.shape
        q = tt.zeros((b, self.config.heads, t, self.head))
        q.reshape(b, t, -1)  # error: tensor-reshape


def each_object_has_its_own_sizes(a: Attention, b: Attention, x: F[B, D], y: F[B, K]) -> None:
    a.out(x)
    b.out(y)


def settings_in_a_dict(settings: dict[str, int]) -> None:
    up = nn.Linear(settings["width"], 4 * settings["width"])
    up(up(tt.zeros(settings["width"])))  # error: tensor-shape


class Growing(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        self.length = 0
        self.width = width
        self.head = nn.Linear(width, classes)
        self.layers = [nn.Linear(width, 2 * width)]
        self.layers.append(nn.Linear(2 * width, width))

    def step(self) -> None:
        self.length += 1

    def positions(self, t: T) -> Ints[T]:
        start = self.length
        self.step()
        tt.arange(start, self.length) @ tt.arange(1)
        return tt.arange(self.length, self.length + t)

    def reset(self) -> None:
        self.head = nn.Linear(self.width, 2 * self.width)

    def __call__(self, x: F[B, D]) -> F[B, K]:
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


class History(Generic[D]):
    rows: F[int, D]

    def __init__(self, width: D) -> None:
        self.rows = tt.zeros((0, width))
        self.count = 0

    def forget(self) -> None:
        self.rows, self.count = self.rows[:0], 0

    def add(self, new: F[T, D]) -> None:
        self.rows = tt.concat([self.rows, new])
        (new @ self.rows.T) @ self.rows
        (new @ self.rows.T) @ new  # error: tensor-shape

    def between_changes(self, x: F[B], y: F[K]) -> None:
        x @ tt.zeros(self.count)
        y @ tt.zeros(self.count)  # error: tensor-shape
        self.forget()
        y @ tt.zeros(self.count)
        self.count = len(x)
        x @ tt.zeros(self.count)


class Named(Generic[D]):
    def __init__(self, width: D) -> None:
        self.weight = tt.zeros(width)


def passes_for_any_size(width: int, x: F[D]) -> tuple[Named[D], Named[int], list[F[D]]]:
    rows = [tt.zeros(width), x]
    rows.append(tt.zeros(width))
    return Named(width), Named(width), [tt.zeros(width)]


def unlike_items(a: int, b: int, x: F[D], y: F[K], loose: F[B, D], keep: Ints[B]) -> None:
    for item in [tt.zeros(a), tt.zeros(b)]:
        item @ tt.zeros(2 * a) + item @ tt.zeros(2 * b)
    for row in [loose[keep > 0, 0], tt.zeros(a)]:
        row @ tt.zeros(2 * a)
    for last in [tt.zeros(a), loose[keep > 0, 0]]:
        last @ tt.zeros(2 * a)
