"""The geometry of a window that slides over images, for convolution and pooling."""

from collections.abc import Iterator
from functools import lru_cache
from types import EllipsisType
from typing import NamedTuple, TypeAlias

import numpy as np

from typedtensor._kernels.arrays import Array, Pair

Region: TypeAlias = tuple[EllipsisType, slice, slice]
# A kernel's size, stride, padding and dilation.
Window: TypeAlias = tuple[Pair, Pair, Pair, Pair]


class Sweep(NamedTuple):
    """Where each tap of a window reads along one axis. Padding is never stored, only skipped."""

    size: int  # of the output
    stride: int
    padding: int
    dilation: int
    reach: int  # from the first tap to just past the last
    # A row per tap: the first output that it reaches, how many, and the first input that it reads.
    taps: Array


@lru_cache(maxsize=256)
def sweep(
    length: int, kernel: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> Sweep:
    room = length + 2 * padding - dilation * (kernel - 1) - 1
    size = (room + (stride - 1 if ceil_mode else 0)) // stride + 1
    if ceil_mode and (size - 1) * stride >= length + padding:
        size -= 1  # a window may hang over the far edge, but not start beyond it
    taps = []
    for tap in range(kernel):
        offset = tap * dilation - padding
        first = min(size, max(0, -(offset // stride)))
        count = max(0, min(size, (length - 1 - offset) // stride + 1) - first)
        taps.append((first, count, offset + first * stride if count else 0))
    return Sweep(
        size, stride, padding, dilation, dilation * (kernel - 1) + 1, np.array(taps, np.intp)
    )


def sweeps(
    shape: tuple[int, ...],
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    ceil_mode: bool = False,
) -> tuple[Sweep, Sweep]:
    """The sweeps down and across images, which are in the last two axes."""
    down, across = (
        sweep(*map(int, settings), ceil_mode)
        for settings in zip(shape[-2:], kernel, stride, padding, dilation, strict=True)
    )
    return down, across


def narrowed(along: Sweep, outputs: slice) -> Sweep:
    """The sweep that gives only those outputs."""
    size = outputs.stop - outputs.start
    if size == along.size:
        return along
    first, count, source = along.taps.T
    start, stop = (np.clip(edge - outputs.start, 0, size) for edge in (first, first + count))
    source = np.where(stop > start, source + (start + outputs.start - first) * along.stride, 0)
    padding = along.padding - outputs.start * along.stride
    return along._replace(
        size=size, padding=padding, taps=np.stack([start, stop - start, source], 1)
    )


def regions(down: Sweep, across: Sweep) -> Iterator[tuple[Region, Region]]:
    """For each tap in reading order, the outputs that it reaches and the inputs that it reads."""
    columns = _spans(across)
    for output_rows, input_rows in _spans(down):
        for output_columns, input_columns in columns:
            yield (..., output_rows, output_columns), (..., input_rows, input_columns)


def _spans(along: Sweep) -> list[tuple[slice, slice]]:
    return [
        (slice(first, first + count), slice(source, source + count * along.stride, along.stride))
        for first, count, source in along.taps.tolist()
    ]
