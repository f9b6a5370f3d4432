"""Values that differ by branch, and what tests of ranks and sizes say within their reach."""

import sys
from typing import Generic, assert_type
from typing import Literal as L

from common import F64, B, D, F, K, Mask, N, T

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


def rank_tested_again(x: F[B, D] | F[D]) -> None:
    if x.ndim == 2:
        return
    assert x.ndim != 2
    assert_type(x, F[D])


def name_known_to_be_one(scale: F[B], x: F[T, int], keep: Mask[N], v: F[N]) -> None:
    if scale.shape[0] == 1:
        (x * scale) @ x.T
        (x * scale) @ tt.ones((3, 2))
        (v[keep] * scale) @ tt.ones((3, 2))


def equal_shapes_unpacked(x: F[B, D], y: F[int, K]) -> None:
    assert y.shape == x.shape
    rows, columns = y.shape
    tt.ones((rows, columns)) + x


def rank_chose_the_arm(x: F[L[3], B] | F[L[3]], scale: F[D]) -> None:
    if len(x.shape) == 1:
        y = -x
        y.sum(0)
    else:
        y = x.abs()
    assert len(scale) == x.shape[-1]
    scale * y


def arms_that_overlap(x: F[int, D], flag: bool, other: bool, width: int) -> None:
    if other:
        x = x[None]
    if flag:
        y = x[..., None]
    else:
        y = x @ tt.ones((x.shape[-1], width))
        assert_type(y, F[L[1], int, int] | F[int, int])


def rank_test_rules_out_an_arm(x: F[N, int] | F[N]) -> None:
    if len(x.shape) == 1:
        assert_type(x[1:].sum(0), F[()])


def equal_to_a_lost_axis(x: F[N, D], y: F[K], z: F[T], keep: Mask[D]) -> None:
    kept = x[:, keep]
    assert kept.shape[1] == len(y)
    x + y
    x + z  # error: tensor-shape


def either_test_says_so(x: F[N], flag: bool) -> None:
    if (len(x) == 1 and flag) or len(x) == 1:
        x @ tt.ones((1, 3))
    if len(x) == 1 or flag:
        x @ tt.ones((1, 3))  # error: tensor-shape


def plain_sizes_swapped(x: F[L[4], int, int], flag: bool) -> None:
    if flag:
        y = x.swapaxes(0, 2)
        y.sum(0)
    else:
        y = tt.concat([x, x], axis=1)
    assert_type(y, F[int, int, L[4]] | F[L[4], int, int])


def length_of_a_shape(x: F[Add[N, L[1]], D] | F[K]) -> None:
    if len(x.shape) != 1:
        assert_type(-x, F[Add[N, L[1]], D])


def length_tested_twice(x: F[N], y: F[K]) -> None:
    z = x[1:] if len(x) == len(y) else x[2:]
    if len(y) == len(x):
        z + x[1:]


def name_in_place_of_a_one(x: F[int, L[1]], y: F[N], flag: bool) -> None:
    if flag:
        z = -x
        z.sum(0)
    else:
        z = tt.maximum(x, y)
    assert_type(z, F[int, L[1]] | F[int, N])


def part_of_a_test_again(x: F[N, D], wide: bool, tall: bool) -> None:
    y = x.T if wide or tall else x.copy()
    if wide:
        y + x.T


def rows_of_either_dtype(x: F[N, D] | F64[N]) -> None:
    for _, row in enumerate(x):
        row.sum()


def parameter_rebound_to_plain_sizes(x: F[N, L[3]], width: int, flag: bool) -> None:
    if flag:
        x = tt.zeros((width + 2, width))
        assert_type(x, F[int, int])
    else:
        assert_type(x, F[N, L[3]])


def carried_from_one_arm(x: F[N, D], flag: bool) -> None:
    if flag:
        x = tt.concat([x, x], axis=1)
    last = x
    for i in range(len(x)):
        last = x[: i + 1]
    if flag:
        x * last


def plain_sizes_beside_numbers(x: F[L[3], int, int], n: int, flag: bool) -> None:
    if flag:
        y = tt.ones((1, n, n))
        y.sum(0)
    else:
        y = x.swapaxes(0, 1)
    assert_type(y, F[L[1], int, int] | F[int, L[3], int])


def an_arm_names_its_int_axis(x: F[B, D, int] | F[B, D]) -> None:
    if len(x.shape) == 3:
        row = x[0, 0]
        tt.concat([row, row]) @ row  # error: tensor-shape


def a_fact_from_a_loop(a: F[N], b: F[K], c: F[T], turns: int) -> None:
    total = a[None]
    for _ in range(turns):
        assert len(a) == len(b)
        total = total + tt.maximum(a, b)
    total + a
    total + c  # error: tensor-shape


def a_fact_behind_a_rank(x: F[N, D], v: F[K], other: F[T]) -> None:
    y = v if len(v) == x.shape[1] else x
    if y.ndim == 1:
        x + v
        x + other  # error: tensor-shape


def a_fact_about_a_lost_size(x: F[N, D], keep: F[N], weights: F[K]) -> None:
    kept = x[keep > 0]
    rows, _ = kept.shape
    assert rows == len(weights)
    weights @ x
