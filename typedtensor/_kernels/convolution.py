"""Convolution and its two gradients, each by the quickest of four methods."""

import math
from itertools import product
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import LARGE, Array
from typedtensor._kernels.banded_convolution import Banded
from typedtensor._kernels.correlation import WORKSPACE, Axes, Axis, window_area
from typedtensor._kernels.direct_convolution import Direct
from typedtensor._kernels.dispatch import VECTOR, choose_tiled, falls_back
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.memory import empty
from typedtensor._kernels.stencil_convolution import Stencil
from typedtensor._kernels.unfolded_convolution import Unfolded
from typedtensor._kernels.windows import Window, sweeps
from typedtensor._runtime.scopes import ignoring

# With this many channels in a group's result, they fill the lanes of a matrix product's vectors.
_MANY_CHANNELS: Final = 8
# Up to this many, a stencil still beats unfolding.
_STENCIL_CHANNELS: Final = 16
# From this height a kernel's band of rows saves more copying than its narrower products cost.
_TALL_KERNEL: Final = 5
# Each of those products reads all the weights, so they suit only this many channels in a result.
_BANDED_CHANNELS: Final = 64
# The most pixels in a padded plane for which a vector is better filled with channels.
_SMALL_PLANE: Final = 1024


class Convolution:
    """The cross-correlation of (N, C, H, W) images with (O, C / groups, KH, KW) weights.

    Each method takes two of the images, the weights and the outputs, and gives the third.
    """

    def __init__(self, images: tuple[int, ...], filters: int, window: Window, groups: int) -> None:
        self.groups, self.sweeps = groups, sweeps(images, *window)
        down, across = (
            Axis(size, stride, range(-padding, reach - padding, dilation))
            for size, stride, padding, dilation, reach, _ in self.sweeps
        )
        self.axes: Axes = down, across
        self.images = images
        self.weights = filters, images[1] // groups, *window[0]
        self.outputs = images[0], filters, down.outputs, across.outputs
        self.work = math.prod(self.outputs) * math.prod(self.weights[1:])

    @falls_back
    @ignoring("all")
    def forward(self, x: Array, weight: Array, bias: Array | None = None) -> Array:
        x, out = packed(x), empty(self.outputs, x.dtype)
        if method := self._method(x, self.weights[1], len(weight) // self.groups):
            method.correlate(x, weight, bias, self.axes, out)
        else:
            self._unfolded(weight).forward(x, bias, out)
        return out

    @falls_back
    @ignoring("all")
    def input_gradient(self, grad: Array, weight: Array) -> Array:
        """Inputs a whole stride apart meet the same taps, so each such set is a correlation."""
        grad, x_grad = packed(grad), empty(self.images, grad.dtype)
        (down, across), filters, channels = self.axes, len(weight) // self.groups, self.weights[1]
        # With a stride, a few channels make each of those correlations small.
        is_thin = down.stride * across.stride > 1 and channels < _MANY_CHANNELS <= filters
        if is_thin or not (method := self._method(grad, filters, channels)):
            self._unfolded(weight).input_gradient(grad, x_grad)
            return x_grad
        swapped = weight.reshape(self.groups, filters, *weight.shape[1:]).swapaxes(1, 2)
        swapped = swapped.reshape(-1, filters, *weight.shape[2:])
        height, width = self.images[2:]
        for top, left in product(range(min(down.stride, height)), range(min(across.stride, width))):
            target = x_grad[..., top :: down.stride, left :: across.stride]
            (rows, upward), (columns, back) = (
                down.reversed(height, top),
                across.reversed(width, left),
            )
            if upward.taps and back.taps:
                method.correlate(grad, swapped[..., rows, columns], None, (upward, back), target)
            else:
                target[...] = 0
        return x_grad

    @falls_back
    @ignoring("all")
    def weight_gradient(self, grad: Array, x: Array) -> Array:
        grad, x = packed(grad), packed(x)
        if method := self._method(x, self.weights[1], self.weights[0] // self.groups):
            return method.weight_gradient(grad, x, self.axes).reshape(self.weights)
        unfolded = self._unfolded(np.empty(self.weights, x.dtype))
        return unfolded.weight_gradient(grad, x).reshape(self.weights)

    def _unfolded(self, weight: Array) -> Unfolded:
        return Unfolded(self.images, weight, self.sweeps, self.axes, self.groups)

    def _method(self, like: Array, reads: int, writes: int) -> Direct | Stencil | Banded | None:
        """What beats unfolding, for groups that read and write so many channels."""
        # These copy all that lies under a window, which a wide dilation can make vast.
        if self.work < LARGE or reads * window_area(self.axes) > WORKSPACE:
            return None
        if self.groups == 1 and writes >= _MANY_CHANNELS:
            tiled = choose_tiled("tiled_product", like, self.work)
            if tiled is not None:
                return Direct(tiled)
        elif writes <= _STENCIL_CHANNELS:
            names = "apply_stencil", "stencil_gradient"
            if reads == writes == 1 and self.groups >= VECTOR and self._has_small_planes():
                names = "apply_depthwise", "depthwise_gradient"
            apply, fit = (choose_tiled(name, like, self.work, LARGE) for name in names)
            if apply and fit:
                return Stencil(self.groups, apply, fit)
        taps = len(self.axes[0].taps)
        is_tall = taps >= _TALL_KERNEL and writes <= min(_BANDED_CHANNELS, 8 * self.outputs[3])
        if (writes < _MANY_CHANNELS or is_tall) and self.axes[0].span(1) == taps:
            return Banded(self.groups)
        return None

    def _has_small_planes(self) -> bool:
        padded = math.prod(axis.span(axis.outputs) for axis in self.axes)
        return max(padded, math.prod(self.images[2:])) <= _SMALL_PLANE
