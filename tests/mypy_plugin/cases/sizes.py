import math
from typing import Any, Final, NewType, assert_type
from typing import Literal as L

from common import B, D, F, H, K, Mask, N, T, Ts

import typedtensor as tt
from typedtensor import Add, Div, Mul, Shape, Sub, Tensor, float32

WIDTH: Final = 64
HEAD: Final = WIDTH // 4
IMAGE: Final = (3, 32, 32)
Batch = NewType("Batch", int)
Time = NewType("Time", int)
Padded = Tensor[float32, Shape[Add[N, Mul[L[2], K]]]]


def constants() -> None:
    assert_type(tt.zeros((WIDTH, HEAD, 2**3, 7 % 4)), F[L[64], L[16], L[8], L[3]])
    assert_type(tt.zeros(IMAGE), F[L[3], L[32], L[32]])
    assert_type(tt.zeros((2, *IMAGE[1:])), F[L[2], L[32], L[32]])
    assert_type(tt.zeros((1,) * 2 + (5,)), F[L[1], L[1], L[5]])


def from_shapes(x: F[B, T, D], h: H) -> None:
    b, t, d = x.shape
    head = d // h
    assert_type(x.reshape(b, t, h, head), F[B, T, H, Div[D, H]])
    assert_type(x.reshape(b, t, h, head).reshape(b, t, -1), F[B, T, D])
    assert_type(x.reshape(-1, x.shape[-1]), F[Mul[T, B], D])
    assert_type(x.reshape(*x.shape[:-1], h, -1), F[B, T, H, Div[D, H]])
    assert_type(x.reshape(x.shape[:2] + (h, d // h)), F[B, T, H, Div[D, H]])  # noqa: RUF005
    assert_type(x.reshape(len(x), math.prod(x.shape[1:])), F[B, Mul[D, T]])
    assert_type(x.reshape(x.size), F[Mul[Mul[B, T], D]])
    assert_type(x.sum(axis=x.ndim - 1), F[B, T])
    assert_type(x.sum(axis=tuple(range(1, x.ndim))), F[B])
    assert_type(tt.dim(d // h), Div[D, H])
    *lead, last = x.shape
    assert_type(tt.zeros((*lead, 2 * last)), F[B, T, Add[D, D]])
    rows, columns = t + 1, d - 1
    shape = (rows, columns)
    assert_type(tt.zeros(shape), F[Add[T, L[1]], Sub[D, L[1]]])
    x.reshape(b, h, t, head)  # error: tensor-reshape
    x.reshape(b, t, d + 1)  # error: tensor-shape


def a_local_keeps_the_size_it_was_given(x: F[B, T]) -> F[Mul[L[2], B]]:
    twice = 2 * x.shape[0]
    x = x.T
    return tt.zeros(twice)


def a_local_assigned_twice_is_untracked(n: N) -> F[Div[N, L[2]]]:
    size = n + 0
    size = size // 2
    return tt.zeros(size)


def a_rebound_parameter_is_untracked(n: N) -> F[Add[N, L[1]]]:
    n = n + 1
    return tt.zeros(n)


def batched(x: F[*Ts, D]) -> F[*Ts, L[2], Div[D, L[2]]]:
    return x.reshape(*x.shape[:-1], 2, x.shape[-1] // 2)


def strided_paths_agree(x: F[N]) -> None:
    x[::2][::2] + x[::4]
    x[::2] + x[::4]  # error: tensor-shape


def named_axes(count: int) -> None:
    x = tt.zeros((Batch(count), Time(5)))
    assert_type(x.T, F[Time, Batch])
    x + x.T  # error: tensor-shape


def aliases_are_worked_out(x: F[L[7]]) -> Padded[L[3], L[2]]:
    return x


def some_size(x: F[int, D], y: F[B, D]) -> None:
    assert_type(tt.concat([x, y]), F[int, D])
    x + y


def untracked_sizes_are_integers(x: F[B, D], keep: Mask[B], loose: Tensor) -> int:
    kept = x[keep]
    assert_type((kept / kept.shape[0]).sum(axis=0), F[D])
    return kept.shape[0] + loose.shape[0]


def rebinding(x: F[B, T, D], keep: Mask[T], loose: Tensor) -> F[K, D]:
    x = x.sum(axis=0)
    assert_type(x, F[T, D])
    x = x[keep]
    x = x @ loose
    return x  # noqa: RET504


def rebinding_to_an_untracked_size(x: F[B, D], keep: Mask[B]) -> list[F[K, D]]:
    x = x[keep]
    rows = [x]
    rows.append(tt.zeros((3, x.shape[1])))
    return rows


def growing(first: F[L[1], D], steps: int) -> F[int, D]:
    y = first
    for _ in range(steps):
        y = tt.concat([y, first])
        y + y
        y @ y.T
    y + y.T.T
    y @ tt.zeros((3, 3))  # error: tensor-shape
    return y


def branches(x: F[B, D], y: F[B, K], flag: bool) -> F[B]:
    z = x if flag else y
    return (z * z).sum(axis=1)


def unknown_arguments(x: F[B, D], axis: int, flag: bool, anything: Any, sizes: list[int]) -> None:
    x.sum(axis=axis) + x
    x.sum(axis=1, keepdims=flag) + x
    x.reshape(*sizes) @ x
    x.sum(**anything) @ x
    x[anything] @ x
    tt.zeros(min(len(x), 4))[0, 0]  # error: tensor-shape
    x[tuple(sizes)] @ x
    tt.zeros(anything) @ x


def saying_so(loose: Tensor, x: F[B, D], n: N) -> None:
    assert_type(tt.expect(loose, Tensor[float32, Shape[N, L[3]]]), F[N, L[3]])
    assert_type(tt.expect(loose, F[Add[N, N]]), F[Mul[L[2], N]])
    assert_type(tt.expect_shape(x, (n, 2 * n)), F[N, Mul[L[2], N]])
    assert_type(tt.expect_shape(x[x > 0], x.shape), F[B, D])
    thing: object = loose
    if tt.matches(thing, Tensor[float32, Shape[B]]):
        assert_type(thing, F[B])


def in_halves(x: F[N]) -> F[L[2], Div[N, L[2]]]:
    return x.reshape(-1, len(x) // 2)


def beside_a_rounded_axis(x: F[B, Div[N, L[2]]]) -> None:
    assert_type(x.reshape(2, -1, x.shape[1]), F[L[2], Div[B, L[2]], Div[N, L[2]]])
