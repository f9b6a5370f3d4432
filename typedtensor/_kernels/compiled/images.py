"""Loops that slide a window over images.

They index flat arrays with unsigned offsets, which spares the test for a negative index that would
stop them from vectorising.
"""

from collections.abc import Callable

import numpy as np
from numpy import uintp

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop, routine, template
from typedtensor._kernels.compiled.copies import START, copy_matrix
from typedtensor._kernels.compiled.scalars import ZERO, at_least
from typedtensor._kernels.compiled.streams import scratch
from typedtensor._kernels.windows import Sweep

_NOTHING = np.float32(-np.inf)


@template
def _visit_tap(
    visit: Callable[..., None],
    arrays: tuple[Array, ...],
    output_start: int,
    input_start: int,
    width: int,
    down: Sweep,
    across: Sweep,
    tap: int,
) -> None:
    """Call `visit(arrays, output, input)` with each pair of offsets that a tap joins in a plane."""
    i, j = divmod(tap, len(across.taps))
    columns = across.taps[j, 1]
    for row in range(down.taps[i, 1]):
        target = output_start + (down.taps[i, 0] + row) * across.size + across.taps[j, 0]
        source = input_start + (down.taps[i, 2] + row * down.stride) * width + across.taps[j, 2]
        # Only a constant stride vectorises.
        if across.stride == 1:
            for column in range(columns):
                visit(arrays, uintp(target + column), uintp(source + column))
        elif across.stride == 2:
            for column in range(columns):
                visit(arrays, uintp(target + column), uintp(source + 2 * column))
        else:
            for column in range(columns):
                visit(arrays, uintp(target + column), uintp(source + across.stride * column))


@inline
def _fill(flat: Array, start: int, count: int, value: Scalar) -> None:
    for i in range(count):
        flat[uintp(start + i)] = value


@inline
def _copy(arrays: tuple[Array, ...], output: int, source: int) -> None:
    images, patches = arrays
    patches[output] = images[source]


@inline
def _copy_shifted(
    images: Array, patches: Array, target: int, source: int, down: Sweep, across: Sweep, tap: int
) -> None:
    """Where rows keep their width, a tap's plane is one run of the image, less the wrapped ends."""
    i, j = divmod(tap, len(across.taps))
    width, rows, columns = across.size, down.taps[i, 1], across.taps[j, 1]
    before = down.taps[i, 0] * width + across.taps[j, 0]
    count = (rows - 1) * width + columns if rows and columns else 0
    before = before if count else 0
    source += down.taps[i, 2] * width + across.taps[j, 2]
    _fill(patches, target, before, ZERO)
    target += before
    for offset in range(count):
        patches[uintp(target + offset)] = images[uintp(source + offset)]
    _fill(patches, target + count, down.size * width - before - count, ZERO)
    for column in range(columns, width):
        for offset in range(column, count, width):
            patches[uintp(target + offset)] = ZERO


@loop
def unfold(patches: Array, images: Array, down: Sweep, across: Sweep) -> None:
    count, channels, height, width = images.shape
    taps, pixels = patches.shape[1], down.size * across.size
    keeps_rows = down.stride == across.stride == 1 and across.size == width
    arrays = images.reshape(-1), patches.reshape(-1)
    for channel in range(channels):
        for tap in range(taps):
            for image in range(count):
                target = ((channel * taps + tap) * count + image) * pixels
                source = (image * channels + channel) * height * width
                if keeps_rows:
                    _copy_shifted(arrays[0], arrays[1], target, source, down, across, tap)
                else:
                    _fill(arrays[1], target, pixels, ZERO)
                    _visit_tap(_copy, arrays, target, source, width, down, across, tap)


@inline
def _add_back(arrays: tuple[Array, ...], output: int, source: int) -> None:
    images, patches = arrays
    images[source] += patches[output]


@loop
def fold(patches: Array, images: Array, down: Sweep, across: Sweep) -> None:
    count, channels, height, width = images.shape
    taps, pixels = patches.shape[1], down.size * across.size
    arrays = images.reshape(-1), patches.reshape(-1)
    for channel in range(channels):
        for image in range(count):
            source = (image * channels + channel) * height * width
            for tap in range(taps):
                target = ((channel * taps + tap) * count + image) * pixels
                _visit_tap(_add_back, arrays, target, source, width, down, across, tap)


@inline
def _padded_plane(height: int, width: int, down: Sweep, across: Sweep) -> tuple[Array, int]:
    """A flat plane of -inf that has room for every window, and the stride between its rows."""
    rows = max(down.padding + height, (down.size - 1) * down.stride + down.reach)
    stride = max(across.padding + width, (across.size - 1) * across.stride + across.reach)
    plane = scratch(rows * stride)
    _fill(plane, 0, len(plane), _NOTHING)
    return plane, stride


@inline
def _load_plane(
    x: Array, index: int, plane: Array, stride: int, down: Sweep, across: Sweep
) -> None:
    height, width = x.shape[1:]
    source = (x.reshape(-1), index * height * width, width, START + 1)
    copy_matrix(source, (plane, down.padding * stride + across.padding, stride), height, width)


@inline
def _slide_maximum(x: Array, out: Array, count: int, taps: int, gap: int) -> None:
    for i in range(count):
        out[i] = x[i]
    for tap in range(1, taps):
        for i in range(count):
            value = x[np.uintp(i + tap * gap)]
            out[i] = value if value != value else at_least(out[i], value)


@loop
def window_maxima(x: Array, out: Array, down: Sweep, across: Sweep) -> None:
    # Pooled rows are short. Taking the maximum at every position makes a plane one long loop.
    plane, stride = _padded_plane(x.shape[1], x.shape[2], down, across)
    tall, whole = scratch(len(plane)), scratch(len(plane))
    count = len(plane) - (down.reach - 1) * stride
    for index in range(len(x)):
        _load_plane(x, index, plane, stride, down, across)
        _slide_maximum(plane, tall, count, len(down.taps), down.dilation * stride)
        _slide_maximum(tall, whole, count - across.reach + 1, len(across.taps), across.dilation)
        for row in range(down.size):
            start = row * down.stride * stride
            for column in range(across.size):
                out[index, row, column] = whole[np.uintp(start + column * across.stride)]


@inline
def _note(arrays: tuple[Array, ...], output: int, source: int) -> None:
    arrays[0][output] = source


@loop
def window_maxima_backward(
    x: Array, maxima: Array, grad: Array, out: Array, down: Sweep, across: Sweep
) -> None:
    # Per tap and output, the offset that it reads in a plane. Padding is one place past the end.
    area = x.shape[1] * x.shape[2]
    table = np.empty((len(down.taps) * len(across.taps), down.size * across.size), np.uint32)
    _fill(table.reshape(-1), 0, table.size, area)
    for tap in range(len(table)):
        _visit_tap(_note, (table[tap],), 0, 0, x.shape[2], down, across, tap)
    values, winners = scratch(table.shape[1]), np.empty(table.shape[1], np.uint32)
    for index in range(len(x)):
        plane, best = x[index].reshape(-1), maxima[index].reshape(-1)
        _fill(winners, 0, len(winners), area)
        for offsets in table:
            _gather(plane, offsets, values)
            for i in range(len(best)):
                wins = (values[i] == best[i]) | np.isnan(values[i])
                winners[i] = min(winners[i], offsets[i] if wins else np.uint32(area))
        target, upstream = out[index].reshape(-1), grad[index].reshape(-1)
        _fill(target, 0, area, ZERO)
        for i in range(len(best)):
            if winners[i] < area:
                target[winners[i]] += upstream[i]


@routine
def _gather(plane: Array, offsets: Array, values: Array) -> None:
    last = np.uint32(len(plane) - 1)
    for i in range(len(offsets)):
        values[i] = plane[min(offsets[i], last)]
