"""Convolution as a matrix product with unfolded patches, a few images at a time."""

import math
import operator
from functools import reduce
from typing import Final

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.blas import share_products
from typedtensor._kernels.dispatch import Loop
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.memory import empty
from typedtensor._kernels.products import multiply_stacks
from typedtensor._kernels.threads import blocks
from typedtensor._kernels.windows import Sweep, regions

# Images are unfolded together until their patches outgrow the cache, or the weights if larger.
_PATCH_ELEMENTS: Final = 1 << 18


class Unfolded:
    """A convolution of images that have this shape."""

    def __init__(
        self, shape: tuple[int, ...], weight: Array, down: Sweep, across: Sweep, groups: int
    ) -> None:
        self.shape, self.sweeps = shape, (down, across)
        filters, depth = len(weight), math.prod(weight.shape[1:])
        self.matrices = packed(weight).reshape(groups, filters // groups, depth)
        self.pixels = down.size * across.size
        self.step = max(_PATCH_ELEMENTS, weight.size) // max(groups * depth * self.pixels, 1)
        self.work = shape[0] * self.pixels * weight.size

    def forward(self, x: Array, bias: Array | None) -> Array:
        (groups, filters, _), (down, across) = self.matrices.shape, self.sweeps
        out = empty((len(x), groups * filters, down.size, across.size), x.dtype)

        def run(part: slice) -> None:
            for block in blocks(part, self.step):
                target = out[block].swapaxes(0, 1)
                result = target if target.flags.c_contiguous else empty(target.shape, x.dtype)
                patches = self._unfolded(x[block])
                multiply_stacks(self.matrices, patches, result.reshape(groups, filters, -1))
                if bias is not None:
                    np.add(result, bias[:, None, None, None], out=target)
                elif result is not target:
                    target[...] = result

        if out.size:
            share_products(run, len(x), self.work)
        return out

    def input_gradient(self, grad: Array) -> Array:
        x_grad = empty(self.shape, grad.dtype)

        def run(part: slice) -> None:
            for block in blocks(part, self.step):
                patches, matrices = self._new_patches(block.stop - block.start)
                multiply_stacks(self.matrices.mT, self._by_group(grad[block]), matrices)
                fold.uncut((patches, x_grad[block]), *self.sweeps)

        share_products(run, len(grad), self.work)
        return x_grad

    def weight_gradient(self, grad: Array, x: Array) -> Array:
        def run(part: slice) -> Array:
            sums, share = np.zeros_like(self.matrices), empty(self.matrices.shape, x.dtype)
            for block in blocks(part, self.step):
                multiply_stacks(self._by_group(grad[block]), self._unfolded(x[block]).mT, share)
                sums += share
            return sums

        sums: Array = reduce(operator.iadd, share_products(run, len(x), self.work))
        return sums

    def _new_patches(self, count: int) -> tuple[Array, Array]:
        """Room for the patches of so many images, and the same as a matrix for each group."""
        (groups, _, depth), (down, across) = self.matrices.shape, self.sweeps
        taps = len(down.taps) * len(across.taps)
        patches = empty((self.shape[1], taps, count, down.size, across.size), self.matrices.dtype)
        return patches, patches.reshape(groups, depth, count * self.pixels)

    def _unfolded(self, images: Array) -> Array:
        patches, matrices = self._new_patches(len(images))
        unfold.uncut((patches, images), *self.sweeps)
        return matrices

    def _by_group(self, grad: Array) -> Array:
        return packed(grad.swapaxes(0, 1)).reshape(
            *self.matrices.shape[:2], len(grad) * self.pixels
        )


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
