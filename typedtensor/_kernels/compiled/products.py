"""Matrix products from register tiles, for what BLAS cannot read or is slow at.

The left operand is read where it lies, through tables of offsets, so it may be the windows of an
image. The right one is copied, a cache-sized block at a time, into panels one tile wide.
"""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.atomics import fetch_add
from typedtensor._kernels.compiled.compiler import LOOPS, Scalar, inline, loop, routine
from typedtensor._kernels.compiled.copies import START, Strided, copy_matrix
from typedtensor._kernels.compiled.instructions import (
    HAS_AVX512,
    LANES,
    Rows,
)
from typedtensor._kernels.compiled.streams import scratch
from typedtensor._kernels.compiled.teams import fork, wait_for
from typedtensor._kernels.compiled.tiles import TILE_COLUMNS, TILE_ROWS, multiply_tile
from typedtensor._kernels.constants import STRIP
from typedtensor._runtime.counters import ALL_PARTS, Team

# A flat array, an offset, and further offsets for each row and for each column.
Gathered = tuple[Array, int, Array, Array]
# The columns of a product and of each piece; the stride between those of the left operand, if that
# is column-major, or else 0; and whether the result is stored flipped.
Form = tuple[int, int, int, bool]

# A block of panels fills about half of the second-level cache, which grows with the vectors.
_BLOCK = 8192 * LANES
_DEPTH = 64 * LANES
# The odd number of cache lines into which each column of a column-major strip is copied. In place,
# they would compete for a few sets of the cache.
_STRIP_STRIDE = STRIP + 16
PANEL: Scalar = np.int64(TILE_COLUMNS)  # typed as `START` is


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


@inline
def _multiply_flipped(
    a: Gathered, b: Strided, bias: Array, out: Rows, width: int, stage: Array
) -> None:
    """Write `a @ b` transposed, added to a bias for each row, or to `out` if there is none."""
    height, stride = len(a[2]), width + -width % LANES
    staged = (stage, START, stride)
    if len(bias):
        for row in range(height):
            shift = bias[row]
            for index in range(np.uintp(row * stride), np.uintp((row + 1) * stride)):
                stage[index] = shift
    else:
        copy_matrix((out[0], out[1], START + 1, out[2]), staged, height, width)
    multiply_panels(a, b, staged, staged, width)
    copy_matrix((stage, START, START + 1, stride), out, width, height)


@loop
def tiled_product(
    team: Team, a: Gathered, b: Strided, base: Rows, out: Rows, form: Form, tallies: Array
) -> None:
    """`out = base + a @ b`. If flipped, `out = base + (a @ b).T`, and `base` is one row.

    Threads take a piece of the columns each, or share the only piece, a strip of rows at a time.
    A piece's tally starts as zeros. It counts the turns taken and then, for each strip, the blocks
    of `b` that it has met.
    """
    (data, start, rows, columns), (width, piece, gap, flipped) = a, form
    part = fork(team, len(tallies) if piece < width else team[1] + 1)
    if part == ALL_PARTS:
        return
    tally, first_column = tallies[part % len(tallies)], part % len(tallies) * piece
    last_column = min(first_column + piece, width)
    depth_step = _even_step(len(columns), _DEPTH // 2 if gap else _DEPTH, 1)
    width_step = _even_step(piece, _BLOCK // depth_step, PANEL)
    layers = -(-len(columns) // depth_step)
    panels = scratch(depth_step * width_step)
    copy = scratch(depth_step * _STRIP_STRIDE if gap else 0)
    stage = scratch(STRIP * width_step if flipped else 0)
    down, across = steps(STRIP, 1), steps(depth_step, _STRIP_STRIDE)
    packed = -1
    while True:
        block, strip = divmod(fetch_add(tally, 0, 1), len(tally) - 1)
        band, layer = divmod(block, layers)
        row, column, inner = strip * STRIP, first_column + band * width_step, layer * depth_step
        if column >= last_column:
            return
        height, span = min(STRIP, len(rows) - row), min(width_step, last_column - column)
        depth = min(depth_step, len(columns) - inner)
        if block != packed:
            _pack((b[0], b[1] + inner * b[2] + column * b[3], b[2], b[3]), panels, depth, span)
            packed = block
        left = (data, start, rows[row : row + height], columns[inner : inner + depth])
        right = (panels, START, PANEL, depth * PANEL)
        if gap:
            source = (data, start + row + inner * gap, gap, START + 1)
            copy_matrix(source, (copy, START, START + _STRIP_STRIDE), depth, height)
            left = (copy, START, down[:height], across[:depth])
        wait_for(tally, 1 + strip, block)  # another thread may still be adding the block before
        if flipped:
            target = (out[0], out[1] + column * out[2] + row, out[2])
            bias = base[0][row : row if inner else row + height]
            _multiply_flipped(left, right, bias, target, span, stage)
        else:
            target = (out[0], out[1] + row * out[2] + column, out[2])
            first = target if inner else (base[0], base[1] + row * base[2] + column, base[2])
            multiply_panels(left, right, first, target, span)
        fetch_add(tally, 1 + strip, 1)


# BLAS is as quick on plain matrices with narrower vectors, and quicker with a matrix unit.
if HAS_AVX512:
    LOOPS["tiled_matmul"] = LOOPS["tiled_product"]
