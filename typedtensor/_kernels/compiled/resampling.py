"""Resizing one axis."""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import loop
from typedtensor._kernels.compiled.scalars import ZERO

# Unlike 0.0, adding this keeps the sign of a zero.
_NOTHING = -ZERO


@loop
def blend_rows(out: Array, x: Array, sources: Array, weights: Array) -> None:
    (taps, length), width = sources.shape, x.shape[2]
    for index in range(len(out)):
        source, target = x[index].reshape(-1), out[index].reshape(-1)
        for i in range(len(target)):
            target[i] = _NOTHING
        for tap in range(taps):
            if width == 1:  # the rows themselves make the vectors
                for row in range(length):
                    weight, value = weights[tap, row], source[np.uintp(sources[tap, row])]
                    target[row] += weight * (ZERO if weight == ZERO else value)
                continue
            for row in range(length):
                weight, start = weights[tap, row], sources[tap, row] * width
                for i in range(0 if weight == ZERO else width):
                    target[np.uintp(row * width + i)] += weight * source[np.uintp(start + i)]
