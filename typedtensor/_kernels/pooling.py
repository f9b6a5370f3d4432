"""Maximum and average pooling of (N, C, H, W) images."""

from collections.abc import Sequence

import numpy as np

from typedtensor._kernels.arrays import Array, Pair, Pullback
from typedtensor._kernels.dispatch import Loop
from typedtensor._kernels.layouts import packed
from typedtensor._kernels.memory import empty, zeros
from typedtensor._kernels.sums import SHORT_SUM, total
from typedtensor._kernels.windows import Sweep, regions, sweeps


def _planes(x: Array) -> Array:
    return packed(x).reshape(x.shape[0] * x.shape[1], *x.shape[2:])


def max_pool2d(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool
) -> tuple[Array, Pullback]:
    """Each window's maximum. Its gradient goes to the first element that equals it."""
    down, across = sweeps(x.shape, kernel, stride, padding, dilation, ceil_mode)
    out = empty((*x.shape[:2], down.size, across.size), x.dtype)
    window_maxima((_planes(x), _planes(out)), down, across)

    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        x_grad = empty(x.shape, x.dtype)
        planes = (_planes(x), _planes(out), _planes(grad), _planes(x_grad))
        window_maxima_backward(planes, down, across)
        return (x_grad,)

    return out, pullback


@Loop
def window_maxima(x: Array, out: Array, down: Sweep, across: Sweep) -> None:
    out.fill(-np.inf)
    for outputs, inputs in regions(down, across):
        np.maximum(out[outputs], x[inputs], out=out[outputs])


@Loop
def window_maxima_backward(
    x: Array, maxima: Array, grad: Array, out: Array, down: Sweep, across: Sweep
) -> None:
    out.fill(0)
    unclaimed = np.ones(maxima.shape, np.bool_)
    is_nan = np.isnan(x)
    for outputs, inputs in regions(down, across):
        wins = ((x[inputs] == maxima[outputs]) | is_nan[inputs]) & unclaimed[outputs]
        unclaimed[outputs] ^= wins
        out[inputs] += np.where(wins, grad[outputs], 0)


def avg_pool2d(
    x: Array, kernel: Pair, stride: Pair, padding: Pair, ceil_mode: bool, count_include_pad: bool
) -> tuple[Array, Pullback]:
    """Each window's mean. What hangs over the padding under `ceil_mode` is never counted."""
    down, across = sweeps(x.shape, kernel, stride, padding, (1, 1), ceil_mode)
    counts = []
    for length, along, width, pad in zip(x.shape[2:], (down, across), kernel, padding, strict=True):
        starts = np.arange(along.size) * along.stride - pad
        margin = pad if count_include_pad else 0
        counts.append(np.minimum(starts + width, length + margin) - np.maximum(starts, -margin))
    divisors = np.outer(*counts).astype(x.dtype)
    out = empty((*x.shape[:2], down.size, across.size), x.dtype)
    window_means((_planes(x), _planes(out)), divisors, down, across)

    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        x_grad = empty(x.shape, x.dtype)
        window_means_backward((_planes(x_grad), _planes(grad)), divisors, down, across)
        return (x_grad,)

    return out, pullback


@Loop
def window_means(x: Array, out: Array, divisors: Array, down: Sweep, across: Sweep) -> None:
    sums = _zeroed_sums(out, down, across)
    for outputs, inputs in regions(down, across):
        sums[outputs] += x[inputs]
    np.divide(sums, divisors, out=out)


@Loop
def window_means_backward(
    out: Array, grad: Array, divisors: Array, down: Sweep, across: Sweep
) -> None:
    sums, shares = _zeroed_sums(out, down, across), grad / divisors
    for outputs, inputs in regions(down, across):
        sums[inputs] += shares[outputs]
    if sums is not out:
        out[...] = sums


def _zeroed_sums(out: Array, down: Sweep, across: Sweep) -> Array:
    """Where to add up a window: in `out`, or in double precision if it has many taps."""
    if len(down.taps) * len(across.taps) > SHORT_SUM:
        return np.zeros(out.shape, np.float64)
    out.fill(0)
    return out


def adaptive_avg_pool2d(x: Array, size: Pair) -> tuple[Array, Pullback]:
    """The means of `size` windows that cover the image, overlapping where they must."""
    rows, columns = (
        [slice(cell * length // cells, -(-(cell + 1) * length // cells)) for cell in range(cells)]
        for length, cells in zip(x.shape[2:], size, strict=True)
    )
    windows = [
        ((..., i, j), (..., row, column), (row.stop - row.start) * (column.stop - column.start))
        for i, row in enumerate(rows)
        for j, column in enumerate(columns)
    ]
    shape = x.shape
    out = np.empty((*shape[:2], *size), x.dtype)
    for cell, window, area in windows:
        out[cell] = total(x[window], (2, 3), False) / area

    def pullback(grad: Array, needs: Sequence[bool]) -> tuple[Array | None, ...]:
        x_grad = zeros(shape, grad.dtype)
        for cell, window, area in windows:
            x_grad[window] += (grad[cell] / area)[..., None, None]
        return (x_grad,)

    return out, pullback
