"""Convolution for groups of few filters, or for tall kernels, on NumPy alone.

Images are unfolded across but not down. The patches of one row of outputs are then a band of
consecutive rows, which BLAS reads in place. So the taps of a column must be next to each other.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Final, TypeAlias, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.correlation import WORKSPACE, Axes, cut_planes, cut_tiles, length, overlap
from typedtensor._kernels.dispatch import READ_COST, share_products
from typedtensor._kernels.memory import empty
from typedtensor._runtime.threads import blocks

Result = TypeVar("Result")
# Some images, groups, rows of outputs and columns of outputs.
_Piece: TypeAlias = tuple[slice, slice, slice, slice]

# What is unfolded at a time stays in cache.
_PIECE_ELEMENTS: Final = 1 << 18
# With many channels it does not, so that a product can have this many columns.
_WIDE: Final = 64


class Banded:
    def __init__(self, groups: int) -> None:
        self.groups = groups

    def correlate(
        self, x: Array, weight: Array, bias: Array | None, axes: Axes, out: Array
    ) -> None:
        groups, filters = self.groups, len(weight) // self.groups
        matrices = np.array(weight.swapaxes(1, 2), order="C").reshape(groups, 1, filters, -1)

        def run(bands: Iterator[tuple[slice, Array, Array]]) -> None:
            for own, patches, target in bands:
                result = (matrices[own] @ patches).reshape(target.shape)
                if bias is not None:
                    result += bias.reshape(groups, 1, filters, 1, 1)[own]
                target[...] = result

        self._share(x, axes, out, run)

    def weight_gradient(self, grad: Array, x: Array, axes: Axes) -> Array:
        groups, filters = self.groups, grad.shape[1] // self.groups
        shape = len(axes[0].taps), x.shape[1] // groups, len(axes[1].taps)

        def run(bands: Iterator[tuple[slice, Array, Array]]) -> Array:
            sums = np.zeros((groups, filters, *shape), x.dtype)
            for own, patches, upstream in bands:
                rows = np.ascontiguousarray(upstream).reshape(*upstream.shape[:3], -1)
                # Each row has a product of its own, as large as the weights.
                for some in blocks(slice(0, rows.shape[1]), _PIECE_ELEMENTS // sums[own].size):
                    shares = rows[:, some] @ patches[:, some].mT
                    sums[own] += shares.sum(1).reshape(-1, filters, *shape)
            return sums

        sums: Array = reduce(operator.iadd, self._share(x, axes, grad, run))
        return sums.swapaxes(2, 3)

    def _share(
        self,
        x: Array,
        axes: Axes,
        outputs: Array,
        run: Callable[[Iterator[tuple[slice, Array, Array]]], Result],
    ) -> list[Result]:
        """On each thread, `run` its pieces: their groups, their patches and their outputs.

        The outputs are a view, as (groups, rows, filters, images, columns).
        """
        (down, across), groups = axes, self.groups
        channels, filters = x.shape[1] // groups, outputs.shape[1] // groups
        depth = channels * len(down.taps) * len(across.taps)

        def cost(rows: int, columns: int) -> int:
            unfolded = across.span(columns) + len(across.taps) * columns
            return int(channels * down.span(rows) * unfolded + rows * filters * columns)

        fewest_rows = overlap(axes)[0]
        budget = max(_PIECE_ELEMENTS, min(cost(2 * fewest_rows, _WIDE), WORKSPACE))
        size, tiles = cut_tiles(axes, cost, budget, (fewest_rows, 1))
        # Images go side by side, so that each product is wide.
        together = max(1, min(len(x), _PIECE_ELEMENTS // cost(*size)))
        images = blocks(slice(0, len(x)), together)
        own = blocks(slice(0, groups), _PIECE_ELEMENTS // (together * cost(*size)))
        pieces = [(i, g, *tile) for i, g, tile in product(images, own, tiles)]
        by_group = outputs.reshape(len(x), groups, filters, *outputs.shape[2:], copy=False)

        def bands(part: slice) -> Iterator[tuple[slice, Array, Array]]:
            for piece in pieces[part]:
                target = by_group[*piece[:2], :, *piece[2:]].transpose(1, 3, 2, 0, 4)
                yield piece[1], _patches(x, axes, channels, piece), target

        work = READ_COST * outputs.size * depth
        return share_products(lambda part: run(bands(part)), len(pieces), work)


def _patches(x: Array, axes: Axes, channels: int, piece: _Piece) -> Array:
    """(groups, rows, taps down * channels * taps across, images * columns), where rows overlap."""
    (down, across), (images, groups, rows, columns) = axes, map(length, piece)
    height, taps = down.span(rows), len(across.taps)
    padded = empty((images, groups * channels, height, across.span(columns)), x.dtype)
    source = x[piece[0], piece[1].start * channels : piece[1].stop * channels]
    cut_planes.uncut((padded, source), down.start(piece[2].start), across.start(piece[3].start))
    image, plane, row, column = padded.strides
    unfolded = empty((groups, height, channels, taps, images, columns), x.dtype)
    steps = channels * plane, row, plane, across.taps.step * column, image, across.stride * column
    unfolded[...] = as_strided(padded, unfolded.shape, steps)
    line = images * columns * x.itemsize
    band = channels * taps * line
    shape = groups, rows, len(down.taps) * channels * taps, images * columns
    return as_strided(unfolded, shape, (height * band, down.stride * band, line, x.itemsize))
