from typing import Literal as L
from typing import assert_type

import numpy as np
from common import F64, S2, B, D, F, Ints, K, Mask, N, R, S, T, Ts

import typedtensor as tt
from typedtensor import Add, Broadcast, Mul, Shape, Sub, Tensor, float32, float64, nn


def arithmetic(x: F[B, D], row: F[D], ids: Ints[B], wide: F64[D]) -> None:
    assert_type(x + row, F[B, D])
    assert_type(2 * x - 1.5, F[B, D])
    assert_type(1 / ids, F[B])
    assert_type(ids // 2, Ints[B])
    assert_type(ids * 0.5, F[B])
    assert_type(-(x**2), F[B, D])
    assert_type(abs(x * 1j), F[B, D])
    assert_type((x * 1j).imag, F[B, D])
    assert_type(x * wide, F64[B, D])
    assert_type(x * np.float64(2), F[B, D])
    assert_type(x @ row, F[B])
    assert_type(tt.asin(ids), F[B])
    assert_type(x.round(), F[B, D])
    assert_type(x / x.shape[0], F[B, D])
    x + ids  # error: tensor-shape
    row @ x  # error: tensor-shape
    x & x  # error: tensor-dtype
    tt.add(x, "a")  # error: call-overload


def scalars_that_the_stubs_leave_open(x: F[B, D], scale: float, depth: int) -> None:
    assert_type(x * x.shape[-1] ** -0.5, F[B, D])
    assert_type(scale**0.5 * x, F[B, D])
    assert_type(x / 2**depth, F[B, D])
    assert_type(x / np.sqrt(scale), F[B, D])


def tensor_or_scalar(x: F[B, D], bias: F[D] | float) -> None:
    assert_type(x + bias, F[B, D])
    assert_type(Tensor.sum(x, axis=0), F[D])
    x + "a"  # error: operator
    x.sum(dim=0)  # error: call-arg


def comparisons(x: F[B, L[1]], y: F[K]) -> None:
    assert_type(x < y, Mask[B, K])
    assert_type(x == y, Mask[B, K])
    assert_type(0 < x, Mask[B, L[1]])  # noqa: SIM300
    assert_type(x.gte(y), Mask[B, K])
    assert_type(tt.less(1, y), Mask[K])
    assert_type(~(x > 0) | (y != 1), Mask[B, K])


def arrays(x: F[B, D], array: np.ndarray[tuple[D], np.dtype[np.float64]]) -> None:
    assert_type(x + array, F64[B, D])
    assert_type(tt.tensor(array), F64[D])
    assert_type(x.numpy(), np.ndarray[tuple[B, D], np.dtype[np.float32]])
    assert_type(x.astype(np.float64), F64[B, D])
    assert_type(x.astype(np.float32), F[B, D])
    assert_type(x.astype(np.int32), Tensor[tt.int32, tuple[B, D]])
    assert_type(x.astype(np.uint16), Tensor[tt.uint16, tuple[B, D]])
    assert_type(array - x, F64[B, D])
    assert_type(np.int8(1) >= x, Mask[B, D])
    assert_type(tt.tensor([np.float64(2), 1]), F64[L[2]])
    array + x.T  # error: tensor-shape
    x.T + array  # error: tensor-shape


def in_place(x: F[B, D], row: F[D], ids: Ints[D], p: nn.Parameter[float32, Shape[D]]) -> None:
    x += row
    p -= 0.1 * row
    assert_type(p, nn.Parameter[float32, Shape[D]])
    assert_type(p.sum(), F[()])
    assert_type(p @ row, F[()])
    assert_type(x.clamp_(0, row), F[B, D])
    assert_type(tt.exp(ids, out=row), F[D])
    x[0] = row
    row += x  # error: tensor-shape
    ids *= 0.5  # error: tensor-dtype
    ids.clamp_(0.5, 2.5)  # error: tensor-dtype
    row.clamp_min_(x)  # error: tensor-shape
    tt.exp(x, out=row)  # error: tensor-shape
    tt.sqrt(row, out=ids)  # error: tensor-dtype
    x[:, 0] = row  # error: tensor-shape


def elementwise_refusals(x: F[B, D], column: F[B]) -> None:
    tt.bitwise_not(x)  # error: tensor-dtype
    x.bitwise_not()  # error: tensor-dtype
    tt.clamp(x, min=column)  # error: tensor-shape
    x.clip(max=column)  # error: tensor-shape


def indexing(x: F[B, T, D], ids: Ints[K], keep: Mask[B], i: int, n: N) -> None:
    assert_type(x[0], F[T, D])
    assert_type(x[:, i], F[B, D])
    assert_type(x[..., None], F[B, T, D, L[1]])
    assert_type(x[:, 1:-1], F[B, Sub[T, L[2]], D])
    assert_type(x[:, :n], F[B, N, D])
    assert_type(x[ids], F[K, T, D])
    assert_type(x[[0, 1], :, 0], F[L[2], T])
    assert_type(x[keep].sum(axis=0), F[T, D])
    for step in range(3):
        assert_type(x[:, step], F[B, D])
        assert_type(x * step, F[B, T, D])
    for item in x:
        assert_type(item, F[T, D])
    for item, flag in zip(x, keep, strict=True):
        assert_type(item, F[T, D])
        assert_type(flag, Mask[()])
    for _, item in enumerate(x):
        assert_type(item, F[T, D])
    x[0, 0, 0, 0]  # error: tensor-shape


def creation(n: N, count: int) -> None:
    assert_type(tt.zeros((n, 3)), F[N, L[3]])
    assert_type(tt.randn(n, 2 * n, dtype=float64), F64[N, Mul[L[2], N]])
    assert_type(tt.ones(count), F[int])
    assert_type(tt.arange(n + 1), Ints[Add[N, L[1]]])
    assert_type(tt.tensor([[1, 2, 3], [4, 5, -6]]), Ints[L[2], L[3]])
    assert_type(tt.tensor([1.0, -2.0]), F[L[2]])
    assert_type(tt.tensor(True), Mask[()])
    tt.tensor([[1, 2], [3]])  # error: tensor-shape


def sequences(a: F[B, D], b: F[B, K], many: list[F[B, D]], t: T) -> None:
    assert_type(tt.concat([a, b], axis=1), F[B, Add[K, D]])
    assert_type(tt.stack((a, a, a)), F[L[3], B, D])
    assert_type(tt.stack(many).mean(axis=0), F[B, D])
    assert_type(tt.stack([a * step for step in range(t)], axis=1), F[B, T, D])
    assert_type(tt.stack([row.sum() for row in a]), F[B])
    parts = [a, b]
    assert_type(tt.concat(parts, axis=1), F[B, Add[D, K]])
    left, right = tt.split(tt.concat([a, a], axis=1), 2, axis=1)
    assert_type(left + right, F[B, D])
    values, indices = tt.topk(a, 3)
    assert_type(values, F[B, L[3]])
    assert_type(indices, Ints[B, L[3]])
    assert_type(tt.linalg.eigh(a.T @ a).eigenvalues, F[D])
    tt.stack([a, b])  # error: tensor-shape


def changed_list_is_not_followed(a: F[B, D]) -> F[Mul[L[3], B], D]:
    parts = [a, a]
    parts.append(a)
    return tt.concat(parts)


def open_shapes(x: Tensor[R, S], y: Tensor[R, S2], z: Tensor[R, Shape[*Ts, D]]) -> None:
    assert_type(tt.exp(x) * 2, Tensor[R, S])
    assert_type(x + y, Tensor[R, Broadcast[S, S2]])
    assert_type(z.sum(axis=-1), Tensor[R, Shape[*Ts]])
    assert_type(x[..., None].squeeze(-1), Tensor[R, S])


def untracked_rank_passes_for_a_variable(x: Tensor[R, S]) -> Tensor[R, S]:
    e = tt.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def one_element(x: F[B], one: F[L[1], L[1]]) -> float:
    x.backward()  # error: tensor-shape
    x.backward(x)
    x.item()  # error: tensor-shape
    float(x)  # error: tensor-shape
    assert x == x  # error: tensor-shape
    while not x > 0:  # error: tensor-shape
        pass
    negative = x < 0  # error: tensor-shape
    if negative or (x > 0).any():
        return 0.0
    return float(one) if one > 0 else float(x.sum())


def crossing(column: F[N, L[1]], y: F[N]) -> None:
    column - y  # error: tensor-broadcast
    y * column  # error: tensor-broadcast
    tt.maximum(y, column)  # error: tensor-broadcast
    assert_type(y[:, None] - y, F[N, N])
    assert_type(y - y.unsqueeze(1), F[N, N])
    assert_type(y[:, None] ** 2 + y**2, F[N, N])
    assert_type(y < tt.expand_dims(y, axis=1), Mask[N, N])
    assert_type(y.reshape(-1, 1) - y, F[N, N])
    assert_type(column - y[None, :], F[N, N])


def one_error_and_no_any(x: F[B, D], y: F[K]) -> F[()]:
    return ((x - y) ** 2).mean()  # error: tensor-shape


def ignored(x: F[B, D], y: F[K]) -> None:
    x + y  # type: ignore[tensor-shape]
