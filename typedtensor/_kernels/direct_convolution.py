"""Convolution without unfolding: a tiled product reads the windows where they lie.

A pixel's offset plus a tap's offset is a place in the padded images. With pixels as rows that
matrix gives the output, and with taps as rows the gradient of the weights.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import product
from typing import Final, NamedTuple

import numpy as np

from typedtensor._kernels.arrays import Array, Pair
from typedtensor._kernels.dispatch import VECTOR, Loop, divide_products
from typedtensor._kernels.layouts import flat_strided
from typedtensor._kernels.memory import empty
from typedtensor._kernels.threads import blocks, parallel
from typedtensor._kernels.tiled_products import bias_row, multiply_gathered
from typedtensor._kernels.windows import Sweep

# Images go together until their results outgrow the cache, or the weights if those are larger.
_CHUNK_ELEMENTS: Final = 1 << 17


class _Axis(NamedTuple):
    """Along one axis, output `i` reads the inputs at `i * stride + tap`, or zeros beyond them."""

    outputs: int
    stride: int
    taps: range

    def margins(self, length: int) -> Pair:
        last = (self.outputs - 1) * self.stride + max(self.taps)
        return max(0, -min(self.taps)), max(0, last + 1 - length)


class Direct:
    """A convolution in one group, of images that have this shape."""

    def __init__(
        self,
        shape: tuple[int, ...],
        weight: Array,
        down: Sweep,
        across: Sweep,
        tiled: Callable[..., None],
    ) -> None:
        self.shape, self.weight, self.tiled = shape, weight, tiled
        self.axes = tuple(
            _Axis(size, stride, range(-padding, reach - padding, dilation))
            for size, stride, padding, dilation, reach, _ in (down, across)
        )

    def forward(self, x: Array, bias: Array | None) -> Array:
        return _correlate(self.tiled, x, self.weight, bias, self.axes)

    def input_gradient(self, grad: Array) -> Array:
        """Inputs a whole stride apart meet the same taps, so each such set is a correlation."""
        tiled, shape, axes, weight = self.tiled, self.shape, self.axes, self.weight.swapaxes(0, 1)
        if axes[0].stride == axes[1].stride == 1:
            reverse = tuple([_reverse(*each, 0)[1] for each in zip(axes, shape[2:], strict=True)])
            return _correlate(tiled, grad, weight, None, reverse)
        x_grad = empty(shape, grad.dtype)
        for phases in product(*[range(axis.stride) for axis in axes]):
            target = x_grad[..., phases[0] :: axes[0].stride, phases[1] :: axes[1].stride]
            (rows, down), (columns, across) = map(_reverse, axes, shape[2:], phases)
            taps = weight[..., rows, columns]
            if taps.size and target.size:
                target[...] = _correlate(tiled, grad, taps, None, (down, across))
            else:
                target[...] = 0
        return x_grad

    def weight_gradient(self, grad: Array, x: Array) -> Array:
        tiled, axes = self.tiled, self.axes
        batch, filters, pixels = len(grad), grad.shape[1], axes[0].outputs * axes[1].outputs
        depth = x.shape[1] * len(axes[0].taps) * len(axes[1].taps)

        def run(images: slice) -> Array:
            sums = empty((1, depth, filters), x.dtype)
            base = (bias_row(None, filters), 0, 0)
            chunks = blocks(images, max(_CHUNK_ELEMENTS, sums.size) // (pixels * filters))
            for chunk, flat, rows, taps in _windows(x, axes, chunks):
                upstream = empty((chunk.stop - chunk.start, pixels, filters), x.dtype)
                transpose_matrices.uncut((grad[chunk].reshape(-1, filters, pixels), upstream))
                right = (upstream.reshape(-1), 0, filters, 1)
                multiply_gathered(tiled, (flat, 0, taps, rows), right, base, sums)
                base = (sums.reshape(-1), 0, filters)
            return sums

        sums = reduce(operator.iadd, parallel(run, divide_products(batch, grad.size * depth)))
        out = empty((1, filters, depth), x.dtype)
        transpose_matrices.uncut((sums, out))
        return out


def _correlate(
    tiled: Callable[..., None], x: Array, weight: Array, bias: Array | None, axes: tuple[_Axis, ...]
) -> Array:
    filters, pixels = len(weight), axes[0].outputs * axes[1].outputs
    matrix, filter_stride, tap_stride = flat_strided(weight.reshape(filters, -1))
    out = empty((len(x), filters, pixels), x.dtype)
    base = bias_row(bias, filters)
    # Every thread reads the whole of the operand that is not cut, so cut the larger.
    by_images = len(x) > 1 and x.size >= weight.size

    def run(part: slice) -> None:
        images, own = (part, slice(0, filters)) if by_images else (slice(0, len(x)), part)
        width = own.stop - own.start
        right = (matrix, own.start * filter_stride, tap_stride, filter_stride)
        chunks = blocks(images, max(_CHUNK_ELEMENTS, weight.size) // (pixels * width))
        for chunk, flat, rows, taps in _windows(x, axes, chunks):
            result = empty((chunk.stop - chunk.start, pixels, width), x.dtype)
            multiply_gathered(tiled, (flat, 0, rows, taps), right, (base, own.start, 0), result)
            if width == filters:
                transpose_matrices.uncut((result, out[chunk]))
            else:
                for image in range(len(result)):
                    transpose_matrices.uncut((result[image, None], out[chunk][image, None, own]))

    length, unit = (len(x), 1) if by_images else (filters, VECTOR)
    parallel(run, divide_products(length, len(x) * pixels * weight.size, unit))
    return out.reshape(len(x), filters, axes[0].outputs, axes[1].outputs)


def _reverse(axis: _Axis, length: int, phase: int) -> tuple[slice, _Axis]:
    """The taps that read the inputs `phase::stride`, and how those inputs read the outputs."""
    period = axis.stride // math.gcd(axis.stride, axis.taps.step)
    hits = [index for index, tap in enumerate(axis.taps) if (phase - tap) % axis.stride == 0]
    chosen = slice(hits[0] if hits else len(axis.taps), None, period)
    taps = axis.taps[chosen]
    first, step = (phase - taps.start) // axis.stride, -taps.step // axis.stride
    inputs = len(range(phase, length, axis.stride))
    return chosen, _Axis(inputs, 1, range(first, first + step * len(taps), step))


def _windows(
    x: Array, axes: tuple[_Axis, ...], chunks: list[slice]
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """Each chunk, its padded images as a vector, and the offsets there of pixels and of taps."""
    (top, bottom), (left, right) = map(_Axis.margins, axes, x.shape[2:])
    most, channels = max(chunk.stop - chunk.start for chunk in chunks), x.shape[1]
    height, width = top + x.shape[2] + bottom, left + x.shape[3] + right

    def grid(planes: Array, rows: Array, columns: Array) -> Array:
        return np.asarray((planes[:, None, None] * height + rows[:, None]) * width + columns)

    pixels = grid(np.arange(most) * channels, *[np.arange(a.outputs) * a.stride for a in axes])
    taps = grid(np.arange(channels), np.add(axes[0].taps, top), np.add(axes[1].taps, left))
    has_margins = (height, width) != x.shape[2:]
    padded = empty((most * has_margins, channels, height, width), x.dtype)
    for chunk in chunks:
        images = x[chunk]
        if has_margins:
            pad_planes.uncut((padded[: len(images)], images), top, left)
        flat = flat_strided(padded if has_margins else images)[0]
        yield chunk, flat, pixels[: len(images)].reshape(-1), taps.reshape(-1)


@Loop
def pad_planes(out: Array, x: Array, top: int, left: int) -> None:
    out.fill(0)
    out[..., top : top + x.shape[2], left : left + x.shape[3]] = x


@Loop
def transpose_matrices(x: Array, out: Array) -> None:
    out[...] = x.mT
