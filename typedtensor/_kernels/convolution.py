"""Convolution and its transpose, each by the quicker of two methods."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import Array, Pair, Pullback
from typedtensor._kernels.direct_convolution import Direct
from typedtensor._kernels.dispatch import choose_tiled
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.sums import total
from typedtensor._kernels.ufuncs import elementwise
from typedtensor._kernels.unfolded_convolution import Unfolded
from typedtensor._kernels.windows import Sweep, Window, sweeps

# The channels of a result fill the lanes of a tile, so the direct method needs enough of them.
_FEWEST_CHANNELS: Final = 8


def conv2d(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    groups: int,
) -> tuple[Array, Pullback]:
    """Cross-correlate (N, C, H, W) images with (O, C / groups, KH, KW) weights."""
    x = packed(x)
    geometry = sweeps(x.shape, weight.shape[2:], stride, padding, dilation)
    method = _choose(x.shape, weight, geometry, groups, len(weight))

    @np.errstate(all="ignore")
    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        grad = packed(grad)
        return (
            method.input_gradient(grad) if needs[0] else None,
            method.weight_gradient(grad, x).reshape(weight.shape) if needs[1] else None,
            total(grad, (0, 2, 3), False) if bias is not None and needs[2] else None,
        )

    return method.forward(x, bias), pullback


def conv_transpose2d(
    x: Array, weight: Array, bias: Array | None, size: Pair, window: Window, groups: int
) -> tuple[Array, Pullback]:
    """The transpose of the `conv2d` that maps images of that `size` to the shape of `x`."""
    x, shape = packed(x), (len(x), groups * weight.shape[1], *size)
    method = _choose(shape, weight, sweeps(shape, *window), groups, min(weight.shape[:2]))
    out = method.input_gradient(x)
    if bias is not None:
        elementwise(np.add, out, bias[:, None, None], out=out)

    @np.errstate(all="ignore")
    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        grad = packed(grad)
        return (
            method.forward(grad, None) if needs[0] else None,
            method.weight_gradient(x, grad).reshape(weight.shape) if needs[1] else None,
            total(grad, (0, 2, 3), False) if bias is not None and needs[2] else None,
        )

    return out, pullback


def _choose(
    shape: tuple[int, ...], weight: Array, geometry: tuple[Sweep, Sweep], groups: int, channels: int
) -> Direct | Unfolded:
    down, across = geometry
    work = shape[0] * down.size * across.size * weight.size
    suits_tiles = groups == 1 and channels >= _FEWEST_CHANNELS
    if suits_tiles and (tiled := choose_tiled("tiled_product", weight, work)):
        return Direct(shape, weight, down, across, tiled)
    return Unfolded(shape, weight, down, across, groups)
