"""Loops that slide a window over images.

They index flat arrays with unsigned offsets, which spares the test for a negative index that would
stop them from vectorising.
"""

from collections.abc import Callable

import numpy as np
from numpy import uintp

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop, template
from typedtensor._kernels.compiled.scalars import ZERO, at_least
from typedtensor._kernels.windows import Sweep

_NOWHERE = np.uint32(2**32 - 1)  # -1, unsigned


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
            _fill(arrays[0], source, height * width, ZERO)
            for tap in range(taps):
                target = ((channel * taps + tap) * count + image) * pixels
                _visit_tap(_add_back, arrays, target, source, width, down, across, tap)


@inline
def _note(arrays: tuple[Array, ...], output: int, source: int) -> None:
    arrays[0][output] = source


@inline
def _offsets(width: int, down: Sweep, across: Sweep) -> Array:
    """Per tap and output, the offset that it reads in a plane, or -1 in the padding.

    Pooled rows are short. With this table a whole plane is one loop, long enough to vectorise.
    """
    offsets = np.full((len(down.taps) * len(across.taps), down.size * across.size), -1, np.int32)
    for tap in range(len(offsets)):
        _visit_tap(_note, (offsets[tap],), 0, 0, width, down, across, tap)
    return offsets


@inline
def _gather(plane: Array, offsets: Array, values: Array) -> None:
    for i in range(len(offsets)):
        values[i] = plane[np.uint32(max(offsets[i], 0))]


@loop
def window_maxima(x: Array, out: Array, down: Sweep, across: Sweep) -> None:
    table = _offsets(x.shape[2], down, across)
    values = np.empty(table.shape[1], np.float32)
    for plane in range(len(x)):
        best = out[plane].reshape(-1)
        _fill(best, 0, len(best), np.float32(-np.inf))
        for offsets in table:
            _gather(x[plane].reshape(-1), offsets, values)
            for i in range(len(best)):
                value = values[i] if offsets[i] >= 0 else np.float32(-np.inf)
                best[i] = value if value != value else at_least(best[i], value)


@loop
def window_maxima_backward(
    x: Array, maxima: Array, grad: Array, out: Array, down: Sweep, across: Sweep
) -> None:
    table = _offsets(x.shape[2], down, across)
    values, winners = np.empty(table.shape[1], np.float32), np.empty(table.shape[1], np.uint32)
    for plane in range(len(x)):
        best, upstream = maxima[plane].reshape(-1), grad[plane].reshape(-1)
        winners[:] = _NOWHERE
        for offsets in table:
            _gather(x[plane].reshape(-1), offsets, values)
            for i in range(len(best)):
                offset, wins = np.uint32(offsets[i]), (values[i] == best[i]) | np.isnan(values[i])
                winners[i] = min(winners[i], offset if wins else _NOWHERE)
        target = out[plane].reshape(-1)
        _fill(target, 0, len(target), ZERO)
        for i in range(len(best)):
            if winners[i] != _NOWHERE:
                target[winners[i]] += upstream[i]
