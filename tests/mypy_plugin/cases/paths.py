"""Values that differ by branch, and what tests of ranks and sizes say within their reach."""

import sys
from typing import Generic, assert_type
from typing import Literal as L

from common import F64, B, D, F, K, N, T

import typedtensor as tt
from typedtensor import Add, Mul, nn


def total(x: F[B, D]) -> F[D]:
    return x.sum(0)


def wrong_on_both_arms(x: F[N, D], intercept: bool) -> None:
    if intercept:
        x = tt.concat([x, x[:, :1]], axis=1)
    assert_type(x.T @ x, F[D, D] | F[Add[D, L[1]], Add[D, L[1]]])
    x + x
    x.T @ x + tt.eye(x.shape[1])
    x.T @ x + tt.eye(len(x))  # error: tensor-shape


def wrong_on_one_arm(x: F[N, D], v: F[D], flip: bool) -> None:
    if flip:
        y, z = x.T, x[0]
    else:
        y, z = x.copy(), x[:2]
    y @ v  # error: tensor-shape
    total(z)  # error: tensor-shape
    tt.concat([x, z * 2])  # error: tensor-shape
    nn.Sequential(nn.ReLU(), nn.Flatten())(z)  # error: tensor-shape
    (x.T if flip else x.copy()) @ v  # error: tensor-shape


def arms_that_one_test_chose(x: F[N, D], u: F[N], v: F[D], flip: bool, other: bool) -> None:
    y = x.T if flip else x.copy()
    w = v * 2 if not flip else u * 2
    assert_type(y @ w, F[N] | F[D])
    y @ (u * 2 if other else v * 2)
    y @ (v * 2 if flip else u * 2)  # error: tensor-shape
    if flip:
        assert_type(y * 2, F[D, N])
    if other:
        y @ u


def in_a_loop(out: F[B, T], logits: F[B, D], greedy: bool) -> None:
    for _ in range(3):
        step = logits.max(axis=1) if greedy else logits[:, :1]
        out = tt.concat([out, step], axis=1)  # error: tensor-shape


def a_rank_narrows(r: F[N, N] | F[N], u: F[N, D]) -> F[N, D]:
    scaled = r * 2
    if r.ndim == 2:
        assert_type(r, F[N, N])
        return scaled @ u
    u / r  # error: tensor-shape
    return u / r[:, None]


def other_tests_of_a_rank(r: F[N, N] | F[N], u: F[N, D]) -> F[N, D]:
    r.sum(axis=1)  # error: tensor-shape
    if len(r.shape) < 2:
        r = tt.diag(r)
    return r @ u


def a_branch_that_cannot_be_taken(x: F[B, D]) -> F[B, D]:
    if x.ndim == 3:
        x = x.permute(0, 2, 1)[0]
    if x.ndim == 1:
        x = x[None]
    return x + 1


def facts(a: F[N, D], b: F[K, D], c: F[T, D]) -> F[K, D]:
    a + b  # error: tensor-shape
    assert a.shape[0] == b.shape[0]
    a + b
    a @ b  # error: tensor-shape
    if a.shape == c.shape:
        b + c
        return c
    a + c  # error: tensor-shape
    return a


def exits(a: F[N], b: F[K], c: F[T], d: F[D]) -> None:
    is_alike = len(a) == len(b)
    if not is_alike or len(c) != len(a):
        sys.exit("lengths differ")
    tt.stack([a, b, c])
    a + d if len(d) == len(a) else a
    a + d  # error: tensor-shape


def a_size_of_one(x: F[K, D], times: T, y: F[T], z: F[N]) -> F[Mul[K, T], D]:
    if times == 1:
        y + z
        y.squeeze(0)
        return x
    y + z  # error: tensor-shape
    return x.repeat(times, axis=0)


def a_fact_goes_with_its_arm(x: F[B, D], y: F[B, K], w: F[D, K]) -> F[B, K]:
    shortcut = x * 1 if x.shape[1] == y.shape[1] else x @ w
    return y + shortcut


def padded_if_odd(x: F[N], n: D) -> F[D]:
    y = tt.zeros(2 * (n // 2))
    if n % 2:
        y = tt.concat([y, tt.zeros(1)])
    return y


def in_place(a: F64[N], wide: bool) -> F64[N]:
    p = a.copy() if wide else tt.zeros(len(a))
    p += a
    return p  # error: return-value


class Block(Generic[D, K]):
    def __init__(self, width: D, out: K, pools: bool) -> None:
        self.project = nn.Linear(width, out)
        self.norm = nn.LayerNorm(width)
        self.pools = pools
        self.last = tt.zeros((1, out))

    def a_setting_may_imply_equal_sizes(self, x: F[B, D]) -> F[B, K]:
        y = self.project(x) if self.pools else self.norm(x)
        self.last = y[:1]
        return y * 2

    def but_no_other_rank(self, x: F[B, T, D]) -> F[B, D]:
        return x.mean(axis=(1, 2)) if self.pools else x[:, 0]  # error: return-value
