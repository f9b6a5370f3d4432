"""Resizing one axis, where each output blends a few inputs."""

import math

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.dispatch import Loop
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.memory import empty


def resample(x: Array, axis: int, sources: Array, weights: Array) -> Array:
    """Output `i` along the axis is the sum of `weights[:, i]` times the inputs at `sources[:, i]`.

    An input with a weight of 0 is left out, so that NaN reaches only what depends on it.
    """
    before, after, length = x.shape[:axis], x.shape[axis + 1 :], sources.shape[1]
    outer, inner = math.prod(before), math.prod(after)
    out = empty((outer, length, inner), x.dtype)
    source = packed(x).reshape(outer, x.shape[axis], inner)
    blend_rows((out, source), packed(sources), weights.astype(x.dtype, order="C"))
    return out.reshape(*before, length, *after)


@Loop
def blend_rows(out: Array, x: Array, sources: Array, weights: Array) -> None:
    for tap, (rows, shares) in enumerate(zip(sources, weights, strict=True)):
        part = x.take(rows, 1, None if tap else out, "clip")  # the default mode copies `out`
        part[:, shares == 0] = 0
        if (shares != 1).any():
            part *= shares[:, None]
        if tap:
            out += part
