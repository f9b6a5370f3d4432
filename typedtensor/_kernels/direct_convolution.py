"""Convolution without unfolding: a tiled product reads the windows where they lie.

A pixel's offset plus a tap's offset is a place in the padded images. With pixels as rows that
matrix gives the output, and with taps as rows the gradient of the weights. Filters fill the lanes
of the vectors, so this suits one group of many filters.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.correlation import (
    WORKSPACE,
    Axes,
    cut_planes,
    cut_tiles,
    length,
    overlap,
    tile_runs,
)
from typedtensor._kernels.dispatch import VECTOR, Loop, divide_products
from typedtensor._kernels.layouts import flat_strided, packed
from typedtensor._kernels.memory import empty
from typedtensor._kernels.tiled_products import bias_row, multiply_gathered
from typedtensor._runtime.threads import blocks, parallel

# Images go together until their results outgrow the cache, or the weights if those are larger.
_CHUNK_ELEMENTS: Final = 1 << 17


class Direct:
    def __init__(self, tiled: Callable[..., None]) -> None:
        self.tiled = tiled

    def correlate(
        self, x: Array, weight: Array, bias: Array | None, axes: Axes, out: Array
    ) -> None:
        filters, windows = len(weight), _Windows(x, axes, len(weight))
        matrix, filter_stride, tap_stride = flat_strided(weight.reshape(filters, -1))
        base = bias_row(bias, filters)
        # Every thread reads the whole of the operand that is not cut, so cut the larger.
        by_pixels = windows.count > 1 and x.size >= weight.size

        def run(part: slice) -> None:
            pieces, own = (
                (part, slice(0, filters)) if by_pixels else (slice(0, windows.count), part)
            )
            width = length(own)
            right = (matrix, own.start * filter_stride, tap_stride, filter_stride)
            for (images, *tile), flat, pixels, taps in windows.of(pieces, width, weight.size):
                target = out[images, own, *tile]
                result = empty((len(target), len(pixels) // len(target), width), x.dtype)
                left = (flat, 0, pixels, taps)
                multiply_gathered(self.tiled, left, right, (base, own.start, 0), result)
                staged = target if target.flags.c_contiguous else empty(target.shape, x.dtype)
                transpose_matrices.uncut((result, staged.reshape(len(target), width, -1)))
                if staged is not target:
                    target[...] = staged

        count, unit = (windows.count, 1) if by_pixels else (filters, VECTOR)
        parallel(run, divide_products(count, out.size * weight[0].size, unit))

    def weight_gradient(self, grad: Array, x: Array, axes: Axes) -> Array:
        filters, depth = grad.shape[1], x.shape[1] * len(axes[0].taps) * len(axes[1].taps)
        windows = _Windows(x, axes, filters)

        def run(pieces: slice) -> Array:
            sums = empty((1, depth, filters), x.dtype)
            base = (bias_row(None, filters), 0, 0)
            for (images, *tile), flat, pixels, taps in windows.of(pieces, filters, sums.size):
                planes = packed(grad[images, :, *tile]).reshape(length(images), filters, -1)
                upstream = empty(planes.mT.shape, x.dtype)
                transpose_matrices.uncut((planes, upstream))
                right = (upstream.reshape(-1), 0, filters, 1)
                multiply_gathered(self.tiled, (flat, 0, taps, pixels), right, base, sums)
                base = (sums.reshape(-1), 0, filters)
            return sums

        parts = divide_products(windows.count, grad.size * depth)
        sums = reduce(operator.iadd, parallel(run, parts))
        out = empty((1, filters, depth), x.dtype)
        transpose_matrices.uncut((sums, out))
        return out


class _Windows:
    """Images as `count` pieces, each one tile of one image."""

    def __init__(self, x: Array, axes: Axes, filters: int) -> None:
        down, across = axes

        def cost(rows: int, columns: int) -> int:
            inputs = x.shape[1] * down.span(rows) * across.span(columns)
            return int(inputs + filters * rows * columns)

        self.x, self.axes = x, axes
        self.size, self.tiles = cut_tiles(axes, cost, WORKSPACE, overlap(axes))
        self.count, self.cost = len(x) * len(self.tiles), cost(*self.size)

    def of(
        self, pieces: slice, filters: int, weights: int
    ) -> Iterator[tuple[tuple[slice, slice, slice], Array, Array, Array]]:
        """Some images and a tile; its inputs as a vector; the offsets there of pixels and taps."""
        x, (down, across), (rows, columns) = self.x, self.axes, self.size
        cached = max(_CHUNK_ELEMENTS, weights) // (rows * columns * filters)
        step = min(cached, max(WORKSPACE, weights) // self.cost)
        chunks = [
            (images, *tile)
            for run, tile in tile_runs(pieces, len(x), self.tiles)
            for images in blocks(run, step)
        ]
        most, channels = max(length(chunk[0]) for chunk in chunks), x.shape[1]
        has_margins = any(
            axis.start(0) < 0 or axis.start(0) + axis.span(axis.outputs) > size
            for axis, size in zip(self.axes, x.shape[2:], strict=True)
        )
        height, width = (down.span(rows), across.span(columns)) if has_margins else x.shape[2:]

        def grid(planes: Array, rows: Array, columns: Array) -> Array:
            return np.asarray((planes[:, None, None] * height + rows[:, None]) * width + columns)

        steps = np.arange(rows) * down.stride, np.arange(columns) * across.stride
        pixels = grid(np.arange(most) * channels, *steps)
        taps = grid(np.arange(channels), *[np.arange(0, a.span(1), a.taps.step) for a in self.axes])
        padded = empty((most * has_margins, channels, height, width), x.dtype)
        for chunk in chunks:
            images, top, left = (
                x[chunk[0]],
                down.start(chunk[1].start),
                across.start(chunk[2].start),
            )
            if has_margins:
                cut_planes.uncut((padded[: len(images)], images), top, left)
                flat = padded.reshape(-1)
            else:
                flat = flat_strided(images)[0][top * width + left :]
            own = pixels[: len(images), : length(chunk[1]), : length(chunk[2])]
            yield chunk, flat, own.ravel(), taps.reshape(-1)


@Loop
def transpose_matrices(x: Array, out: Array) -> None:
    out[...] = x.mT
