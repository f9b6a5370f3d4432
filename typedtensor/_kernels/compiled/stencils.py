"""Convolution whose vectors hold neighbouring outputs, for groups of few filters.

A stack is the channels of one group in one image. The part of it that a tile of outputs reads is
copied, with its padding, into a patch. Each row there is dealt into as many lines as the stride
across, so that what one tap reads for neighbouring outputs is contiguous.
"""

from typing import Any, Final

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop, routine
from typedtensor._kernels.compiled.copies import START, copy_matrix
from typedtensor._kernels.compiled.emitting import INDEX, at, cgutils, emitted_by, ir
from typedtensor._kernels.compiled.instructions import (
    LANE_NUMBERS,
    LANES,
    VECTOR_TYPE,
    broadcast,
    emit_prefetch,
    first_lanes,
    load_lanes,
    store_lanes,
)
from typedtensor._kernels.compiled.streams import scratch
from typedtensor._kernels.compiled.tiles import add_product

# Packed images as a flat array; their number; the channels of a group; their height and width.
Images = tuple[Array, int, int, int, int]
# One side of a tile: the first input that it reads, its outputs, the stride, taps and dilation.
Side = tuple[int, int, int, int, int]
# A flat array, the offset of a tile in it, and the strides of images, channels, rows and columns.
Outputs = tuple[Array, int, int, int, int, int]

# The sums that stay in registers: vectors of outputs, or taps. Nine taps suit a 3 x 3 kernel.
VECTORS: Final = 8
TAPS: Final = 9
# The CPU's own prefetching stops at the end of each page.
_AHEAD: Final = 1024


def _emit_weighted_sums(
    builder: Any, patch: Any, vectors: Any, first: Any, stencil: Any, bias: Any, out: Any
) -> None:
    taps, weights, start, depth = stencil
    is_lanewise = isinstance(bias, list)
    base = load_lanes(builder, at(builder, *bias)) if is_lanewise else broadcast(builder, bias)
    entries = [at(builder, vectors, builder.add(first, INDEX(3 * i))) for i in range(VECTORS)]
    sources = [at(builder, patch, builder.load(entry)) for entry in entries]
    sums = [cgutils.alloca_once_value(builder, base) for _ in entries]
    with cgutils.for_range(builder, depth) as tap:
        offset = builder.load(at(builder, taps, tap.index))
        place = builder.add(start, tap.index)
        if is_lanewise:
            weight = load_lanes(builder, at(builder, weights, builder.mul(place, INDEX(LANES))))
        else:
            weight = broadcast(builder, builder.load(at(builder, weights, place)))
        for source, total in zip(sources, sums, strict=True):
            values = load_lanes(builder, at(builder, source, offset))
            add_product(builder, total, weight, values)
    for entry, total in zip(entries, sums, strict=True):
        target = at(builder, out, builder.load(at(builder, entry, 1)))
        store_lanes(builder, builder.load(total), target)


@emitted_by(_emit_weighted_sums)
def weighted_sums(
    patch: Array,
    vectors: Array,
    first: int,
    stencil: tuple[Array, Array, int, int],
    bias: Scalar,
    out: Array,
) -> None:
    """Write `VECTORS` whole vectors of outputs, in order, from that place in a `_vector_table`.

    A stencil is the offsets of its taps, a flat array, the place of its weights, and their number.
    """
    taps, weights, start, depth = stencil
    lanes, own = np.arange(LANES), weights[start + np.arange(depth)]
    for entry in range(first, first + 3 * VECTORS, 3):
        values = patch[vectors[entry] + taps[:depth, None] + lanes]
        out[vectors[entry + 1] + lanes] = bias + own @ values


@emitted_by(_emit_weighted_sums)
def lanewise_sums(
    patch: Array,
    vectors: Array,
    first: int,
    stencil: tuple[Array, Array, int, int],
    bias: tuple[Array, int],
    out: Array,
) -> None:
    """`weighted_sums`, with a vector for each weight and for the bias."""
    taps, weights, start, depth = stencil
    lanes = np.arange(LANES)
    own = weights[(start + np.arange(depth))[:, None] * LANES + lanes]
    for entry in range(first, first + 3 * VECTORS, 3):
        values = patch[vectors[entry] + taps[:depth, None] + lanes]
        out[vectors[entry + 1] + lanes] = bias[0][bias[1] + lanes] + (own * values).sum(0)


def _emit_tap_products(
    builder: Any, patch: Any, vectors: Any, count: Any, taps: Any, grad: Any, out: Any
) -> None:
    offsets, upstream, out = (at(builder, *pair) for pair in (taps, grad, out))
    sources = [at(builder, patch, builder.load(at(builder, offsets, i))) for i in range(TAPS)]
    sums = [cgutils.alloca_once_value(builder, VECTOR_TYPE(None)) for _ in sources]
    with cgutils.for_range(builder, count) as vector:
        entry = at(builder, vectors, builder.mul(vector.index, INDEX(3)))
        read, written, lanes = (builder.load(at(builder, entry, i)) for i in range(3))
        # Both factors are masked, since 0 times an infinite neighbour would be NaN.
        mask = first_lanes(builder, lanes)
        factor = load_lanes(builder, at(builder, upstream, written), mask)
        for source, total in zip(sources, sums, strict=True):
            add_product(
                builder, total, factor, load_lanes(builder, at(builder, source, read), mask)
            )
    for tap, total in enumerate(sums):
        place = at(builder, out, tap * LANES)
        store_lanes(builder, builder.fadd(load_lanes(builder, place), builder.load(total)), place)


@emitted_by(_emit_tap_products)
def add_tap_products(
    patch: Array,
    vectors: Array,
    count: int,
    taps: tuple[Array, int],
    grad: tuple[Array, int],
    out: tuple[Array, int],
) -> None:
    """For each of `TAPS` taps, add what it read times `grad` to a vector of sums in `out`."""
    numbers = np.arange(TAPS)[:, None]
    for read, written, width in vectors[: 3 * count].reshape(-1, 3):
        lanes = np.arange(width)
        values = patch[taps[0][taps[1] + numbers] + read + lanes]
        out[0][out[1] + numbers * LANES + lanes] += values * grad[0][grad[1] + written + lanes]


def _emit_padded_copy(builder: Any, x: Any, start: Any, out: Any, to: Any, count: Any) -> None:
    emit_prefetch(builder, at(builder, x, start), _AHEAD)
    values = load_lanes(builder, at(builder, x, start), first_lanes(builder, count))
    store_lanes(builder, values, at(builder, out, to))


@emitted_by(_emit_padded_copy)
def copy_then_zeros(x: Array, start: int, out: Array, to: int, count: int) -> None:
    """Write a whole vector: `count` elements, and then zeros. A masked store is slow on AMD."""
    lanes = np.arange(min(count, LANES))
    out[to + np.arange(LANES)] = 0
    out[to + lanes] = x[start + lanes]


def _emit_even_copy(builder: Any, x: Any, start: Any, out: Any, to: Any, count: Any) -> None:
    source = at(builder, x, start)
    for skip in 0, LANES:
        emit_prefetch(builder, source, _AHEAD + skip)
    halves = [
        load_lanes(
            builder,
            at(builder, source, skip),
            first_lanes(builder, builder.sub(count, INDEX(skip))),
        )
        for skip in (0, LANES)
    ]
    evens = builder.shuffle_vector(*halves, LANE_NUMBERS(list(range(0, 2 * LANES, 2))))
    store_lanes(builder, evens, at(builder, out, to))


@emitted_by(_emit_even_copy)
def copy_evens_then_zeros(x: Array, start: int, out: Array, to: int, count: int) -> None:
    """`copy_then_zeros`, for every other one of `count` elements."""
    evens = np.arange(0, min(count, 2 * LANES), 2)
    out[to + np.arange(LANES)] = 0
    out[to + evens // 2] = x[start + evens]


def _emit_spread(builder: Any, x: Any, start: Any, out: Any, to: Any, count: Any) -> None:
    values, target = load_lanes(builder, at(builder, x, start)), at(builder, out, to)
    is_even = ir.VectorType(ir.IntType(1), LANES)([1 - lane % 2 for lane in range(LANES)])
    for skip in 0, LANES:
        lanes = LANE_NUMBERS([(skip + lane) // 2 for lane in range(LANES)])
        inside = first_lanes(builder, builder.sub(builder.add(count, count), INDEX(skip)))
        place, mask = at(builder, target, skip), builder.and_(inside, is_even)
        emit_prefetch(builder, place, _AHEAD)
        store_lanes(builder, builder.shuffle_vector(values, values, lanes), place, mask)


@emitted_by(_emit_spread)
def spread_to_evens(x: Array, start: int, out: Array, to: int, count: int) -> None:
    """Copy the first `count` elements of a vector to every other place."""
    lanes = np.arange(min(count, LANES))
    out[to + 2 * lanes] = x[start + np.arange(LANES)][lanes]


@inline
def span(side: Side) -> int:
    _, outputs, stride, taps, dilation = side
    return (outputs - 1) * stride + (taps - 1) * dilation + 1


@inline
def _pitch(across: Side) -> int:
    """The length of a line of the patch."""
    return -(-span(across) // across[2])


@inline
def zeroed(size: int) -> Array:
    room = scratch(size)
    for index in range(size):
        room[index] = 0
    return room


@inline
def _new_patch(channels: int, down: Side, across: Side) -> tuple[Array, Array]:
    """A patch of zeros, and the offset there of each tap. Spare taps fill the last `TAPS`."""
    stride, pitch, height = across[2], _pitch(across), span(down)
    taps, tap = np.zeros(channels * down[3] * across[3] + TAPS, np.int64), 0
    for channel in range(channels):
        for i in range(down[3]):
            for j in range(across[3]):
                shift, line = divmod(j * across[4], stride)
                taps[tap] = ((channel * height + i * down[4]) * stride + line) * pitch + shift
                tap += 1
    return zeroed(channels * height * stride * pitch + LANES), taps


@inline
def _vector_table(down: Side, across: Side, row_stride: int) -> tuple[Array, int]:
    """For each vector of outputs, its place in the patch and in the outputs, and its lanes in use.

    Also their number. Copies of the last fill the last `VECTORS`.
    """
    rows, columns, step = down[1], across[1], down[2] * across[2] * _pitch(across)
    per_row = -(-columns // LANES)
    table, entry = np.empty(3 * (rows * per_row + VECTORS), np.int64), 0
    for row in range(rows):
        for column in range(0, columns, LANES):
            table[entry], table[entry + 1] = row * step + column, row * row_stride + column
            table[entry + 2] = min(LANES, columns - column)
            entry += 3
    for spare in range(entry, len(table)):
        table[spare] = table[spare - 3]
    return table, rows * per_row


@routine
def _load_patch(images: Images, stack: int, down: Side, across: Side, patch: Array) -> None:
    """Overwrite the part of the patch that is not padding."""
    x, _, channels, height, width = images
    top, left, stride, rows = down[0], across[0], across[2], span(down)
    first, last = max(left, 0), min(left + span(across), width)
    pitch = span(across) if stride == 1 else _pitch(across)
    for channel in range(channels):
        for row in range(max(top, 0), min(top + rows, height)):
            source = ((stack * channels + channel) * height + row) * width
            target = (channel * rows + row - top) * stride * pitch
            if stride == 1:
                # Zeros spill onto padding, or onto a row that is yet to be written.
                for column in range(first, last, LANES):
                    copy_then_zeros(
                        x, source + column, patch, target + column - left, last - column
                    )
            else:
                _deal_row(
                    x, source + first, last - first, patch, target, first - left, stride, pitch
                )


@inline
def _deal_row(
    x: Array, source: int, count: int, patch: Array, target: int, skip: int, stride: int, pitch: int
) -> None:
    """Deal `count` elements into the lines of a row, as if `skip` had been dealt before them."""
    if stride == 2:
        for line in range(2):  # in order, since zeros spill onto the next
            lead = (line ^ skip) & 1
            to = target + line * pitch + ((skip + lead) >> 1)
            for i in range(lead, count, 2 * LANES):
                copy_evens_then_zeros(x, source + i, patch, to + (i >> 1), count - i)
        return
    for lead in range(min(stride, count)):
        shift, line = divmod(skip + lead, stride)
        start, to = source + lead, target + line * pitch + shift
        for i in range(-((lead - count) // stride)):
            patch[np.uintp(to + i)] = x[np.uintp(start + stride * i)]


@routine
def _store_tile(tile: Array, rows: int, columns: int, outputs: Outputs, start: int) -> None:
    out, _, _, _, down, across = outputs
    if across == 2:
        for row in range(rows):
            source, target = row * columns, start + row * down
            for column in range(0, columns, LANES):
                spread_to_evens(tile, source + column, out, target + 2 * column, columns - column)
    elif across != 1:
        for row in range(rows):
            for column in range(columns):
                value = tile[np.uintp(row * columns + column)]
                out[np.uintp(start + row * down + column * across)] = value
    elif down == columns:
        copy_matrix((tile, START, START, across), (out, start, START), START + 1, rows * columns)
    else:
        copy_matrix((tile, START, columns, across), (out, start, down), rows, columns)


@loop
def apply_stencil(
    images: Images,
    stacks: tuple[int, int],
    down: Side,
    across: Side,
    outputs: Outputs,
    weights: Array,
    bias: Array,
) -> None:
    """Write one tile for a range of stacks, numbered image by image.

    The weights are (groups, filters, taps).
    """
    (groups, filters, depth), flat = weights.shape, weights.reshape(-1)
    rows, columns = down[1], across[1]
    patch, taps = _new_patch(images[2], down, across)
    vectors, count = _vector_table(down, across, columns)
    tile = scratch(rows * columns + LANES)
    image, group = divmod(stacks[0], groups)
    for stack in range(stacks[0], stacks[1]):
        _load_patch(images, stack, down, across, patch)
        for channel in range(group * filters, (group + 1) * filters):
            stencil = (taps, flat, channel * depth, depth)
            for first in range(0, 3 * count, 3 * VECTORS):
                weighted_sums(patch, vectors, first, stencil, bias[channel], tile)
            start = outputs[1] + image * outputs[2] + channel * outputs[3]
            _store_tile(tile, rows, columns, outputs, start)
        image, group = (image, group + 1) if group + 1 < groups else (image + 1, 0)


@loop
def stencil_gradient(
    images: Images, stacks: tuple[int, int], down: Side, across: Side, grad: Outputs, out: Array
) -> None:
    """Add one tile's share of the weights' gradient, for a range of stacks numbered group by group.

    The rows of `grad` are contiguous.
    """
    (groups, filters, depth), batch = out.shape, images[1]
    patch, taps = _new_patch(images[2], down, across)
    vectors, count = _vector_table(down, across, grad[4])
    room = (depth + TAPS) * LANES
    sums = zeroed(filters * room)
    for group in range(stacks[0] // batch, -(-stacks[1] // batch)):
        for image in range(
            max(stacks[0] - group * batch, 0), min(stacks[1] - group * batch, batch)
        ):
            _load_patch(images, image * groups + group, down, across, patch)
            for own in range(filters):
                upstream = (grad[0], grad[1] + image * grad[2] + (group * filters + own) * grad[3])
                for tap in range(0, depth, TAPS):
                    place = (sums, own * room + tap * LANES)
                    add_tap_products(patch, vectors, count, (taps, tap), upstream, place)
        for own in range(filters):
            for tap in range(depth):
                total = np.float32(0)
                for lane in range(own * room + tap * LANES, own * room + (tap + 1) * LANES):
                    total += sums[np.uintp(lane)]
                    sums[np.uintp(lane)] = 0
                out[group, own, tap] += total
