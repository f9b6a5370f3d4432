"""New arrays, in recycled memory if they are large."""

import math

import numpy as np
from numpy.typing import DTypeLike

from typedtensor._kernels.arrays import LARGE, Array
from typedtensor._runtime.buffers import recycled
from typedtensor._runtime.threads import divide, parallel


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`."""
    count = math.prod(shape)
    if count < LARGE:
        return np.empty(shape, dtype)
    dtype = np.dtype(dtype)
    return recycled(shape, dtype, int(count) * dtype.itemsize)


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.zeros`."""
    if math.prod(shape) < LARGE:
        return np.zeros(shape, dtype)
    out = empty(shape, dtype)
    raw = out.reshape(-1).view(np.uint8)  # bytes are filled by `memset`
    parallel(lambda part: raw[part].fill(0), divide(len(raw), out.size // (8 * LARGE)))
    return out
