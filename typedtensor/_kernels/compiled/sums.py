"""Sums that stay accurate however long they are, and sums into indexed rows."""

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop
from typedtensor._kernels.compiled.scalars import ZERO, add

# Sums run in float32 vector lanes for this many terms at a time, and in float64 between them.
_RUN = 1024
# Down columns, where each lane is a sum of its own, the runs are shorter.
RUN_ROWS = 16


@inline
def row_sum(x: Array) -> Scalar:
    total = 0.0
    for start in range(0, len(x), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(x)))):
            run = add(run, x[i])
        total += run
    return f32(total)


@inline
def centered_dot(a: Array, b: Array, a_center: Scalar, b_center: Scalar) -> Scalar:
    total = 0.0
    for start in range(0, len(a), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(a)))):
            run = add(run, (a[i] - a_center) * (b[i] - b_center))
        total += run
    return f32(total)


@inline
def carry(run: Array, total: Array) -> None:
    """Move float32 sums into float64 ones, before their error can grow."""
    for i in range(len(run)):
        total[i] += run[i]
        run[i] = ZERO


@loop
def column_sums(x: Array) -> Array:
    sums, run = np.zeros(x.shape[1]), np.zeros(x.shape[1], f32)
    for row in range(len(x)):
        for i in range(len(run)):
            run[i] += x[row, i]
        if row % RUN_ROWS == RUN_ROWS - 1 or row == len(x) - 1:
            carry(run, sums)
    return sums


@loop
def row_sums(x: Array, out: Array) -> None:
    for row in range(len(x)):
        out[row] = row_sum(x[row])


@loop
def add_rows(values: Array, target: Array, indices: Array) -> None:
    for row in range(len(values)):
        chosen = target[indices[row]]
        for i in range(len(chosen)):
            chosen[i] += values[row, i]
