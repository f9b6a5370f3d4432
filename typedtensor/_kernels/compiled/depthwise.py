"""Depthwise convolution of planes whose rows are too short to fill a vector.

Here a vector holds one pixel of `LANES` channels, which make up a bundle. The loops take the
arguments of those in `stencils`, and need a bundle's worth of channels.
"""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import inline, loop, routine
from typedtensor._kernels.compiled.copies import START, copy_matrix
from typedtensor._kernels.compiled.instructions import LANES, copy_vector
from typedtensor._kernels.compiled.stencils import (
    TAPS,
    VECTORS,
    Images,
    Outputs,
    Side,
    add_tap_products,
    lanewise_sums,
    span,
    zeroed,
)
from typedtensor._kernels.compiled.streams import scratch

_LANES = START + LANES


@inline
def _tables(down: Side, across: Side) -> tuple[Array, Array]:
    """The offsets of the taps in a patch, and a table of vectors, both as in `stencils`."""
    pitch, pixels = span(across) * LANES, down[1] * across[1]
    taps = np.zeros(down[3] * across[3] + TAPS, np.int64)
    for tap in range(down[3] * across[3]):
        i, j = divmod(tap, across[3])
        taps[tap] = i * down[4] * pitch + j * across[4] * LANES
    vectors = np.empty(3 * (pixels + VECTORS), np.int64)
    for entry in range(pixels + VECTORS):
        pixel = min(entry, pixels - 1)
        row, column = divmod(pixel, across[1])
        vectors[3 * entry] = row * down[2] * pitch + column * across[2] * LANES
        vectors[3 * entry + 1], vectors[3 * entry + 2] = pixel * LANES, LANES
    return taps, vectors


@routine
def _load_bundle(
    images: Images, plane: int, down: Side, across: Side, staged: Array, patch: Array
) -> None:
    """Overwrite the part of the patch that is not padding, from `LANES` planes."""
    x, _, _, height, width = images
    top, left, pitch, area = down[0], across[0], span(across), height * width
    copy_matrix((x, plane * area, START + 1, area), (staged, START, _LANES), area, _LANES)
    for row in range(max(top, 0), min(top + span(down), height)):
        for column in range(max(left, 0), min(left + pitch, width)):
            target = ((row - top) * pitch + column - left) * LANES
            copy_vector(staged, (row * width + column) * LANES, patch, target, LANES)


@inline
def _share(stacks: tuple[int, int], groups: int) -> tuple[int, int]:
    """The same fraction of all pairs of a bundle and an image, which go bundle by bundle."""
    bundles = -(-groups // LANES)
    return stacks[0] * bundles // groups, stacks[1] * bundles // groups


@loop
def apply_depthwise(
    images: Images,
    stacks: tuple[int, int],
    down: Side,
    across: Side,
    outputs: Outputs,
    weights: Array,
    bias: Array,
) -> None:
    (groups, _, depth), (out, corner, per_image, per_plane, per_row, step) = weights.shape, outputs
    batch, rows, columns, pixels = images[1], down[1], across[1], down[1] * across[1]
    taps, vectors = _tables(down, across)
    staged, patch = (
        scratch(images[3] * images[4] * LANES),
        zeroed(span(down) * span(across) * LANES),
    )
    own, tile = scratch(depth * LANES), scratch(pixels * LANES)
    first, last = _share(stacks, groups)
    for pair in range(first, last):
        bundle, image = divmod(pair, batch)
        group = min(bundle * LANES, groups - LANES)  # the last overlaps the one before
        if pair == first or image == 0:
            source = (weights.reshape(-1), group * depth, START + 1, depth)
            copy_matrix(source, (own, START, _LANES), depth, _LANES)
        _load_bundle(images, image * groups + group, down, across, staged, patch)
        for entry in range(0, 3 * pixels, 3 * VECTORS):
            lanewise_sums(patch, vectors, entry, (taps, own, START, depth), (bias, group), tile)
        start = corner + image * per_image + group * per_plane
        if step == 1 and per_row == columns:
            copy_matrix((tile, START, START + 1, _LANES), (out, start, per_plane), _LANES, pixels)
            continue
        for lane in range(LANES):
            for row in range(rows):
                target = start + lane * per_plane + row * per_row
                for column in range(columns):
                    value = tile[np.uintp((row * columns + column) * LANES + lane)]
                    out[np.uintp(target + column * step)] = value


@loop
def depthwise_gradient(
    images: Images, stacks: tuple[int, int], down: Side, across: Side, grad: Outputs, out: Array
) -> None:
    """The planes of `grad` are contiguous, and each is one tile."""
    (groups, _, depth), batch, pixels = out.shape, images[1], down[1] * across[1]
    taps, vectors = _tables(down, across)
    staged, patch = (
        scratch(images[3] * images[4] * LANES),
        zeroed(span(down) * span(across) * LANES),
    )
    upstream, sums = scratch(pixels * LANES), zeroed((depth + TAPS) * LANES)
    first, last = _share(stacks, groups)
    for pair in range(first, last):
        bundle, image = divmod(pair, batch)
        group = min(bundle * LANES, groups - LANES)
        _load_bundle(images, image * groups + group, down, across, staged, patch)
        source = (grad[0], image * grad[2] + group * grad[3], START + 1, grad[3])
        copy_matrix(source, (upstream, START, _LANES), pixels, _LANES)
        for tap in range(0, depth, TAPS):
            place = (sums, tap * LANES)
            add_tap_products(patch, vectors, pixels, (taps, tap), (upstream, START), place)
        if pair == last - 1 or image == batch - 1:
            for lane in range(bundle * LANES - group, LANES):
                for tap in range(depth):
                    out[group + lane, 0, tap] += sums[tap * LANES + lane]
            for index in range(len(sums)):
                sums[index] = 0
