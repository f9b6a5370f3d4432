"""Matrix products by the compiled register tiles, cut into pieces for threads."""

from collections.abc import Callable
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import STRIP, Array
from typedtensor._kernels.dispatch import VECTOR, choose_tiled, divide_products
from typedtensor._kernels.memory import empty, flat_strided, packed
from typedtensor._kernels.threads import parallel

_FEW_ROWS: Final = 192
# A piece has a multiple of these columns, and at least these multiply-adds.
_COLUMNS: Final = 256
_PIECE: Final = 1 << 24


def multiply_tiled(a: Array, b: Array, bias: Array | None, out: Array, work: int) -> bool:
    """Write `a @ b + bias` into a packed `out`, or return False if BLAS should."""
    height, width = out.shape
    if height == 1 or (width == 1 and bias is None):
        matrix, x = (b.T, a[0]) if height == 1 else (a, b[:, 0])
        dots = choose_tiled("row_dots", out, work)
        if dots is None or matrix.strides[1] != matrix.itemsize:
            return False
        _multiply_vector(dots, matrix, x, bias_row(bias, out.size), out.reshape(-1), work)
        return True
    tiled = choose_tiled("tiled_matmul", out, work)
    if tiled is None:
        return False
    is_flipped = height <= min(_FEW_ROWS, width // 2) and b.strides[0] == b.itemsize
    finish = choose_tiled("flip_rows", out, work) if is_flipped else None
    if finish is None:
        _multiply_upright(tiled, a, b, bias_row(bias, width), out, work)
    else:
        _multiply_flipped(tiled, finish, a, b, bias_row(bias, width), out, work)
    return True


def bias_row(bias: Array | None, width: int) -> Array:
    """What a tiled product starts each row from."""
    return np.zeros(width, np.float32) if bias is None else flat_strided(packed(bias))[0]


def new_tally(rows: int) -> Array:
    """Where the threads of one tiled product count their progress."""
    return np.zeros(2 + rows // STRIP, np.int64)


def _multiply_vector(
    dots: Callable[..., None], matrix: Array, x: Array, base: Array, out: Array, work: int
) -> None:
    (data, stride, _), x = flat_strided(matrix), x.astype(np.float32)
    parallel(
        lambda part: dots((data, part.start * stride, stride), x, base[part], out[part]),
        divide_products(len(out), work, VECTOR),
    )


def _multiply_upright(
    tiled: Callable[..., None], a: Array, b: Array, base: Array, out: Array, work: int
) -> None:
    (height, depth), width = a.shape, b.shape[1]
    (left, a_down, a_across), (right, b_down, b_across) = flat_strided(a), flat_strided(b)
    rows, inner = np.arange(height) * a_down, np.arange(depth) * a_across
    target, gap = out.reshape(-1), a_across if a_down == 1 else 0

    def multiply(piece: tuple[slice, Array]) -> None:
        across, tally = piece
        column = across.start
        tiled(
            (left, 0, rows, inner),
            (right, column * b_across, b_down, b_across),
            (base, column, 0),
            (target, column, width),
            across.stop - column,
            gap,
            tally,
        )

    # Threads that share rows each copy all of `b`, and those that share columns each read all of
    # `a`. So the larger is shared, if there are strips enough.
    takers = len(divide_products(height, work, 2 * STRIP))
    shares = divide_products(width, work, VECTOR)
    if takers >= len(shares) and (height >= width or takers > len(shares)):
        pieces = [(slice(0, width), new_tally(height))] * takers
    else:
        pieces = [(across, new_tally(height)) for across in _pieces(shares, _COLUMNS, a.size)]
    parallel(multiply, pieces)


def _multiply_flipped(
    tiled: Callable[..., None],
    finish: Callable[..., None],
    a: Array,
    b: Array,
    base: Array,
    out: Array,
    work: int,
) -> None:
    """Compute `b.T @ a.T`. Tiles copy only the right operand, so the small one goes there."""
    (height, depth), width = a.shape, b.shape[1]
    (left, _, stride), (right, a_down, a_across) = flat_strided(b), flat_strided(a)
    inner, zeros = np.arange(depth), bias_row(None, height)

    def multiply(across: slice) -> None:
        rows = np.arange(across.start, across.stop) * stride
        flipped = empty((len(rows) * height,), out.dtype)
        small = (right, 0, a_across, a_down)
        target, tally = (flipped, 0, height), new_tally(len(rows))
        tiled((left, 0, rows, inner), small, (zeros, 0, 0), target, height, 0, tally)
        finish(flipped, base[across], (out.reshape(-1), across.start, width))

    parallel(multiply, _pieces(divide_products(width, work, VECTOR), 2 * _COLUMNS, a.size))


def _pieces(shares: list[slice], unit: int, column_work: int) -> list[slice]:
    """Cut each thread's columns further, so that a quicker thread can take more."""
    step = unit * -(-_PIECE // (column_work * unit))
    return [
        slice(column, min(column + step, share.stop))
        for share in shares
        for column in range(share.start, share.stop, step)
    ]
