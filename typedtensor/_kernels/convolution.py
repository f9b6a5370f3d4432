"""Convolution as a matrix product with unfolded patches, a few images at a time."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import Array, Pair, Pullback
from typedtensor._kernels.blas import share_products
from typedtensor._kernels.direct_convolution import direct_conv2d
from typedtensor._kernels.dispatch import Loop, choose_tiled
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.memory import empty
from typedtensor._kernels.products import multiply_stacks
from typedtensor._kernels.sums import total
from typedtensor._kernels.threads import blocks
from typedtensor._kernels.windows import Sweep, regions, sweeps

# Images are unfolded together until their patches outgrow the cache, or the weights if larger.
_PATCH_ELEMENTS: Final = 1 << 18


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
    down, across = sweeps(x, weight.shape[2:], stride, padding, dilation)
    work = len(x) * down.size * across.size * weight.size
    # Filters fill the lanes of a tile, so there must be enough that read the same channels.
    if groups == 1 and len(weight) >= 8 and (tiled := choose_tiled("tiled_product", x, work)):
        return direct_conv2d(tiled, x, weight, bias, stride, padding, dilation)
    batch, channels = x.shape[:2]
    filters, depth, kernel_height, kernel_width = weight.shape
    taps = kernel_height * kernel_width
    pixels = down.size * across.size
    matrices = packed(weight).reshape(groups, filters // groups, depth * taps)
    out = empty((batch, filters, down.size, across.size), x.dtype)
    step = max(_PATCH_ELEMENTS, weight.size) // max(channels * taps * pixels, 1)

    def new_patches(count: int) -> Array:
        return empty((channels, taps, count, down.size, across.size), x.dtype)

    def as_matrices(patches: Array) -> Array:
        return patches.reshape(groups, depth * taps, patches.shape[2] * pixels)

    def patches_of(images: Array) -> Array:
        patches = new_patches(len(images))
        unfold.uncut((patches, images), down, across)
        return as_matrices(patches)

    def forward(part: slice) -> None:
        for block in blocks(part, step):
            target = out[block].swapaxes(0, 1)
            result = target if target.flags.c_contiguous else empty(target.shape, x.dtype)
            patches = patches_of(x[block])
            multiply_stacks(matrices, patches, result.reshape(groups, -1, patches.shape[2]))
            if bias is not None:
                np.add(result, bias[:, None, None, None], out=target)
            elif result is not target:
                target[...] = result

    @np.errstate(all="ignore")
    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        grad = packed(grad)
        x_grad = empty(x.shape, x.dtype) if needs[0] else None

        def backward(part: slice) -> Array:
            weight_grad = np.zeros_like(matrices)
            for block in blocks(part, step):
                upstream = packed(grad[block].swapaxes(0, 1))
                count = upstream.shape[1]
                upstream = upstream.reshape(groups, filters // groups, count * pixels)
                if needs[1]:
                    share = empty(matrices.shape, x.dtype)
                    multiply_stacks(upstream, patches_of(x[block]).mT, share)
                    weight_grad += share
                if x_grad is not None:
                    patches = new_patches(count)
                    multiply_stacks(matrices.mT, upstream, as_matrices(patches))
                    fold.uncut((patches, x_grad[block]), down, across)
            return weight_grad

        weight_grad, *others = share_products(backward, batch, work)
        for other in others:
            weight_grad += other
        return (
            x_grad,
            weight_grad.reshape(weight.shape) if needs[1] else None,
            total(grad, (0, 2, 3), False) if bias is not None and needs[2] else None,
        )

    if out.size:
        share_products(forward, batch, work)
    return out, pullback


@Loop
def unfold(patches: Array, images: Array, down: Sweep, across: Sweep) -> None:
    """Fill (C, taps, N, OH, OW) patches with what each tap reads, and zeros for padding."""
    for tap, (outputs, inputs) in enumerate(regions(down, across)):
        plane = patches[:, tap]
        _, rows, columns = outputs
        plane[..., : rows.start, :] = plane[..., rows.stop :, :] = 0
        plane[..., : columns.start] = plane[..., columns.stop :] = 0
        plane[outputs] = images[inputs].swapaxes(0, 1)


@Loop
def fold(patches: Array, images: Array, down: Sweep, across: Sweep) -> None:
    """The transpose of `unfold`: each pixel becomes the sum of its copies."""
    images.fill(0)
    for tap, (outputs, inputs) in enumerate(regions(down, across)):
        images[inputs] += patches[:, tap][outputs].swapaxes(0, 1)
