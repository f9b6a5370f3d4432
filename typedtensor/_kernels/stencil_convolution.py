"""Convolution for groups of few filters, such as a depthwise one or a blur, by compiled loops.

Neighbouring outputs of a row fill the lanes of the vectors. See `compiled/stencils.py`.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, Final

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.correlation import Axes, Tile, cut_tiles, length, overlap, tile_runs
from typedtensor._kernels.dispatch import READ_COST, divide_products
from typedtensor._kernels.layouts import flat_strided
from typedtensor._kernels.tiled_products import bias_row
from typedtensor._runtime.threads import parallel

# The inputs of a tile stay in the second-level cache.
_TILE_ELEMENTS: Final = 1 << 16
# A row of a tile should fill the registers.
_FEWEST_COLUMNS: Final = 128


class Stencil:
    def __init__(self, groups: int, apply: Callable[..., None], fit: Callable[..., None]) -> None:
        self.groups, self.apply, self.fit = groups, apply, fit

    def correlate(
        self, x: Array, weight: Array, bias: Array | None, axes: Axes, out: Array
    ) -> None:
        weights = np.array(weight, order="C").reshape(self.groups, len(weight) // self.groups, -1)
        base = bias_row(bias, len(weight))
        self._share(x, axes, out, lambda calls: [self.apply(*c, weights, base) for c in calls])

    def weight_gradient(self, grad: Array, x: Array, axes: Axes) -> Array:
        taps = len(axes[0].taps) * len(axes[1].taps)
        shape = self.groups, grad.shape[1] // self.groups, x.shape[1] // self.groups * taps

        def run(calls: list[Any]) -> Array:
            sums = np.zeros(shape, x.dtype)
            for arguments in calls:
                self.fit(*arguments, sums)
            return sums

        sums: Array = reduce(operator.iadd, self._share(x, axes, grad, run))
        return sums

    def _share(
        self, x: Array, axes: Axes, outputs: Array, run: Callable[[list[Any]], Any]
    ) -> list[Any]:
        """On each thread, `run` the leading arguments of its calls of a loop: one for each tile."""
        (down, across), channels = axes, x.shape[1] // self.groups
        rows, columns = overlap(axes)
        _, tiles = cut_tiles(
            axes,
            lambda rows, columns: channels * down.span(rows) * across.span(columns),
            _TILE_ELEMENTS,
            (rows, max(columns, _FEWEST_COLUMNS)),
        )
        images = flat_strided(x)[0], len(x), channels, *x.shape[2:]
        flat, *strides = flat_strided(outputs)

        def arguments(stacks: slice, tile: Tile) -> tuple[Any, ...]:
            sides = [
                (axis.start(span.start), length(span), axis.stride, len(axis.taps), axis.taps.step)
                for axis, span in zip(axes, tile, strict=True)
            ]
            corner = tile[0].start * strides[2] + tile[1].start * strides[3]
            return images, (stacks.start, stacks.stop), *sides, (flat, corner, *strides)

        stacks = len(x) * self.groups
        work = outputs.size * channels * len(down.taps) * len(across.taps)
        return parallel(
            lambda part: run([arguments(*each) for each in tile_runs(part, stacks, tiles)]),
            divide_products(stacks * len(tiles), work + READ_COST * (x.size + outputs.size)),
        )
