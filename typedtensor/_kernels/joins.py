"""Concatenation, on threads and into recycled memory."""

import math
from collections.abc import Sequence

import numpy as np

from typedtensor._kernels.arrays import LARGE, Array
from typedtensor._kernels.dispatch import READ_COST, choose_compiled, falls_back, team_for
from typedtensor._kernels.memory import empty


@falls_back
def concatenate(arrays: Sequence[Array], axis: int) -> Array:
    """`np.concatenate`, for arrays of one dtype and an axis that is not negative."""
    first = arrays[0]
    if first.size * len(arrays) < LARGE:
        return np.concatenate(arrays, axis)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    lengths = [x.shape[axis] for x in arrays if x.ndim == first.ndim]
    out = empty((*before, sum(lengths), *after), first.dtype)
    copy = choose_compiled("copy_columns", (first,))
    if copy is None or [x.shape for x in arrays] != [(*before, n, *after) for n in lengths]:
        return np.concatenate(arrays, axis, out)  # which refuses shapes that do not fit
    rows, column = out.reshape(math.prod(before), -1), 0
    for x in arrays:
        source = x.reshape(len(rows), x.size // len(rows))
        if choose_compiled("copy_columns", (source,)):
            copy(team_for(2 * READ_COST * x.size), source, rows, column)
        else:
            rows[:, column : column + source.shape[1]] = source
        column += source.shape[1]
    return out
