"""Matrix products from register tiles, for what BLAS cannot read or is slow at.

The left operand is read where it lies, through tables of offsets, so it may be the windows of an
image. The right one is copied, a cache-sized block at a time, into panels one tile wide.
"""

import numpy as np

from typedtensor._kernels.arrays import STRIP, Array
from typedtensor._kernels.compiled.compiler import LOOPS, Scalar, inline, loop, routine
from typedtensor._kernels.compiled.instructions import (
    HAS_AVX512,
    LANES,
    TILE_COLUMNS,
    TILE_ROWS,
    Rows,
    copy_vector,
    count_up,
    multiply_tile,
    transpose_square,
    watch,
)
from typedtensor._kernels.compiled.scalars import add
from typedtensor._kernels.compiled.streams import scratch

# A flat array, the offset of a matrix in it, and the strides between its rows and its columns.
Strided = tuple[Array, int, int, int]
# A flat array, an offset, and further offsets for each row and for each column.
Gathered = tuple[Array, int, Array, Array]

# A block of panels fills about half of the second-level cache, which grows with the vectors.
_BLOCK = 8192 * LANES
_DEPTH = 64 * LANES
# The odd number of cache lines into which each column of a column-major strip is copied. In place,
# they would compete for a few sets of the cache.
_STRIP_STRIDE = STRIP + 16
# To Numba a Python int is a type of its own, for which it would compile each routine again.
PANEL: Scalar = np.int64(TILE_COLUMNS)
START: Scalar = np.int64(0)


@inline
def steps(count: int, stride: int) -> Array:
    offsets = np.empty(count, np.int64)
    for index in range(count):
        offsets[index] = index * stride
    return offsets


@inline
def _even_step(length: int, most: int, unit: int) -> int:
    """The step, in whole units and at most `most`, that cuts `length` most evenly."""
    count = -(-length // (most // unit * unit))
    return -(-length // (count * unit)) * unit


@routine
def copy_matrix(source: Strided, target: Rows, height: int, width: int) -> None:
    """Copy to rows that are contiguous."""
    (data, start, down, across), (out, to, stride) = source, target
    if across == 1:
        for row in range(height):
            first, place = start + row * down, to + row * stride
            for column in range(0, width, LANES):
                copy_vector(data, first + column, out, place + column, width - column)
    elif down == 1 and min(height, width) >= LANES:
        # Memory serves few streams at once, so follow the side whose rows lie further apart.
        outer, inner = (width, height) if across > stride else (height, width)
        for i in range(0, outer, LANES):
            for j in range(0, inner, LANES):
                # A ragged end is covered by a square that overlaps the one before.
                slow, quick = min(i, outer - LANES), min(j, inner - LANES)
                column, row = (slow, quick) if across > stride else (quick, slow)
                transpose_square(
                    (data, start + column * across + row, across),
                    (out, to + row * stride + column, stride),
                )
    else:
        for row in range(height):
            for column in range(width):
                value = data[np.uintp(start + row * down + column * across)]
                out[np.uintp(to + row * stride + column)] = value


@routine
def _pack(source: Strided, panels: Array, depth: int, width: int) -> None:
    """Lay a matrix out as panels of `depth` by `TILE_COLUMNS`."""
    data, start, down, across = source
    # Rows that are contiguous are read a few at a time, from end to end.
    band = 8 if across == 1 else depth
    for row in range(0, depth, band):
        for column in range(0, width, TILE_COLUMNS):
            copy_matrix(
                (data, start + row * down + column * across, down, across),
                (panels, column * depth + row * PANEL, PANEL),
                min(band, depth - row),
                min(TILE_COLUMNS, width - column),
            )
    # Spare lanes are multiplied too, and leftover subnormals there would be slow.
    last = (width - 1) // TILE_COLUMNS * TILE_COLUMNS
    for column in range(width, width + -width % LANES):
        for row in range(depth):
            panels[np.uintp(last * depth + row * TILE_COLUMNS + column - last)] = 0


@routine
def multiply_panels(a: Gathered, b: Strided, base: Rows, out: Rows, width: int) -> None:
    """`out = base + a @ b`. The last stride of `b` is that between its panels."""
    data, start, rows, columns = a
    for row in range(0, len(rows), TILE_ROWS):
        for column in range(0, width, TILE_COLUMNS):
            multiply_tile(
                (data, start, rows, row, columns),
                (b[0], b[1] + column // TILE_COLUMNS * b[3], b[2]),
                (base[0], base[1] + row * base[2] + column, base[2]),
                (out[0], out[1] + row * out[2] + column, out[2]),
                (min(TILE_ROWS, len(rows) - row), len(columns), min(TILE_COLUMNS, width - column)),
            )


@loop
def tiled_product(
    a: Gathered, b: Strided, base: Rows, out: Rows, width: int, gap: int, tally: Array
) -> None:
    """`out = base + a @ b`. If `a` is column-major, `gap` is the stride between its columns.

    Threads that pass the same `tally` share the work, a strip of rows at a time. It starts as
    zeros, and counts the turns taken and then, for each strip, the blocks of `b` that it has met.
    """
    data, start, rows, columns = a
    depth_step = _even_step(len(columns), _DEPTH // 2 if gap else _DEPTH, 1)
    width_step = _even_step(width, _BLOCK // depth_step, PANEL)
    layers, strips = -(-len(columns) // depth_step), -(-len(rows) // STRIP)
    panels = scratch(depth_step * width_step)
    copy = scratch(depth_step * _STRIP_STRIDE if gap else 0)
    copy_rows, copy_columns = steps(STRIP, 1), steps(depth_step, _STRIP_STRIDE)
    packed = -1
    while True:
        block, strip = divmod(count_up(tally), strips)
        band, layer = divmod(block, layers)
        row, column, inner = strip * STRIP, band * width_step, layer * depth_step
        if column >= width:
            return
        height, span = min(STRIP, len(rows) - row), min(width_step, width - column)
        depth = min(depth_step, len(columns) - inner)
        if block != packed:
            _pack((b[0], b[1] + inner * b[2] + column * b[3], b[2], b[3]), panels, depth, span)
            packed = block
        left = (data, start, rows[row : row + height], columns[inner : inner + depth])
        if gap:
            source = (data, start + row + inner * gap, gap, START + 1)
            copy_matrix(source, (copy, START, START + _STRIP_STRIDE), depth, height)
            left = (copy, START, copy_rows[:height], copy_columns[:depth])
        target = (out[0], out[1] + row * out[2] + column, out[2])
        first = target if inner else (base[0], base[1] + row * base[2] + column, base[2])
        met = tally[1 + strip :]
        while watch(met) < block:
            pass  # another thread is still adding the block before
        multiply_panels(left, (panels, START, PANEL, depth * PANEL), first, target, span)
        count_up(met)


# BLAS is as quick on plain matrices with narrower vectors, and quicker with a matrix unit.
if HAS_AVX512:
    LOOPS["tiled_matmul"] = LOOPS["tiled_product"]


@loop
def flip_rows(x: Array, bias: Array, out: Rows) -> None:
    """Add a bias to each row of a flat matrix, and write those rows as the columns of `out`."""
    width = len(x) // len(bias)
    for row in range(len(bias)):
        shift = bias[row]
        for index in range(np.uintp(row * width), np.uintp((row + 1) * width)):
            x[index] += shift
    copy_matrix((x, START, START + 1, width), out, width, len(bias))


@loop
def transpose_matrices(x: Array, out: Array) -> None:
    count, height, width = out.shape
    for index in range(count):
        start = index * height * width
        source = (x.reshape(-1), start, START + 1, height)
        copy_matrix(source, (out.reshape(-1), start, width), height, width)


@inline
def _eight_dots(matrix: Array, first: int, gap: int, x: Array) -> tuple[Scalar, ...]:
    a = b = c = d = e = f = g = h = np.float32(0)
    for k in range(len(x)):
        value, at, step = x[k], np.uintp(first + k), np.uintp(gap)
        a, b = add(a, matrix[at] * value), add(b, matrix[at + step] * value)
        at += step + step
        c, d = add(c, matrix[at] * value), add(d, matrix[at + step] * value)
        at += step + step
        e, f = add(e, matrix[at] * value), add(f, matrix[at + step] * value)
        at += step + step
        g, h = add(g, matrix[at] * value), add(h, matrix[at + step] * value)
    return a, b, c, d, e, f, g, h


@loop
def row_dots(matrix: Rows, x: Array, base: Array, out: Array) -> None:
    """`out = base + matrix @ x`.

    Memory is the limit, and it delivers more to eight distant streams than to one.
    """
    data, start, stride = matrix
    gap = len(out) // 8
    for row in range(len(out) - 7 * gap):
        for index, dot in enumerate(_eight_dots(data, start + row * stride, gap * stride, x)):
            out[row + index * gap] = base[row + index * gap] + dot


@loop
def pad_planes(out: Array, x: Array, top: int, left: int) -> None:
    (height, width), stride = x.shape[2:], out.shape[3]
    source, target, area = x.reshape(-1), out.reshape(-1), out.shape[2] * stride
    for plane in range(len(x) * x.shape[1]):
        for index in range(np.uintp(plane * area), np.uintp((plane + 1) * area)):
            target[index] = 0
        inside = (target, plane * area + top * stride + left, stride)
        copy_matrix((source, plane * height * width, width, START + 1), inside, height, width)
