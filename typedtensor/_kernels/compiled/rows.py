"""Loops that reduce rows and use the result while the row is still in cache."""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop
from typedtensor._kernels.compiled.instructions import from_bits, interleave, to_bits
from typedtensor._kernels.compiled.scalars import ONE, ZERO, add, at_least, exp
from typedtensor._kernels.compiled.streams import PIECE, is_uncached, read_ahead, scratch, write

_LOWEST = np.finfo(f32).min
# Sums run in float32 vector lanes for this many terms at a time, and in float64 between them.
_RUN = 1024
# Down columns, where each lane is a sum of its own, the runs are shorter.
_ROWS = 16


@inline
def _sum(x: Array) -> Scalar:
    total = 0.0
    for start in range(0, len(x), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(x)))):
            run = add(run, x[i])
        total += run
    return f32(total)


@inline
def _dot(a: Array, b: Array, a_center: Scalar, b_center: Scalar) -> Scalar:
    total = 0.0
    for start in range(0, len(a), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(a)))):
            run = add(run, (a[i] - a_center) * (b[i] - b_center))
        total += run
    return f32(total)


@inline
def _sum_exp(x: Array, peak: Scalar, terms: Array | None) -> Scalar:
    """The arithmetic is slow enough to fetch what follows `x` meanwhile."""
    total = 0.0
    for start in range(0, len(x), 2 * PIECE):
        read_ahead(x, start)
        read_ahead(x, start + PIECE)
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + 2 * PIECE, len(x)))):
            term = exp(x[i] - peak)
            if terms is not None:
                terms[i] = term
            run = add(run, term)
            interleave()
        total += run
    return f32(total)


@inline
def _flip(bits: Scalar) -> Scalar:
    """Map a float's bits to an integer of the same order, or back. Integer maxima vectorise."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def _peak(x: Array) -> Scalar:
    """The maximum, finite for a row of -inf. It may miss a NaN, which the row's sum will not."""
    best = _flip(to_bits(_LOWEST))
    for i in range(len(x)):
        best = max(best, _flip(to_bits(x[i])))
    return from_bits(_flip(best))


@inline
def _scaled_exp(x: Scalar, _: Scalar, i: int, settings: tuple[Scalar, Scalar]) -> Scalar:
    peak, scale = settings
    return exp(x - peak) * scale


@inline
def _affine(x: Scalar, _: Scalar, i: int, settings: tuple[Scalar, ...]) -> Scalar:
    center, scale, shift = settings
    return (x - center) * scale + shift


@loop
def softmax_rows(x: Array, out: Array) -> None:
    piece, grown = scratch(PIECE), scratch(x.shape[1])
    for row in range(len(x)):
        scale = ONE / at_least(_sum_exp(x[row], _peak(x[row]), grown), ONE)
        write(_affine, grown, grown, (ZERO, scale, ZERO), out[row], piece, is_uncached(out))


@inline
def _softmax_gradient(grad: Scalar, output: Scalar, i: int, expected: Scalar) -> Scalar:
    return (grad - expected) * output


@loop
def softmax_backward_rows(grad: Array, output: Array, out: Array) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for row in range(len(grad)):
        expected = _dot(grad[row], output[row], ZERO, ZERO)
        write(_softmax_gradient, grad[row], output[row], expected, out[row], piece, uncached)


@loop
def log_softmax_rows(x: Array, out: Array) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for row in range(len(x)):
        peak = _peak(x[row])
        log_sum = math.log(at_least(_sum_exp(x[row], peak, None), ONE))
        write(_affine, x[row], x[row], (peak, ONE, -log_sum), out[row], piece, uncached)


@loop
def log_softmax_backward_rows(grad: Array, output: Array, out: Array) -> None:
    for row in range(len(grad)):
        total = _sum(grad[row])
        is_void = True
        for i in range(grad.shape[1]):
            out[row, i] = grad[row, i] - exp(output[row, i]) * total
            is_void &= output[row, i] < _LOWEST
        if is_void:
            out[row] = ZERO


@loop
def exp_sums(x: Array, peaks: Array, sums: Array) -> None:
    for row in range(len(x)):
        peaks[row] = _peak(x[row])
        sums[row] = _sum_exp(x[row], peaks[row], None)


@loop
def scaled_exp(x: Array, peaks: Array, scales: Array, out: Array) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for row in range(len(x)):
        write(_scaled_exp, x[row], x[row], (peaks[row], scales[row]), out[row], piece, uncached)


@inline
def _normalize(x: Scalar, _: Scalar, i: int, settings: tuple[Any, ...]) -> Scalar:
    mean, scale, weight, bias = settings
    return (x - mean) * scale * weight[i] + bias[i]


@loop
def normalize_rows(
    x: Array,
    out: Array,
    means: Array,
    scales: Array,
    weight: Array,
    bias: Array,
    eps: float,
    centered: bool,
) -> None:
    width, piece, uncached = x.shape[1], scratch(PIECE), is_uncached(out)
    for row in range(len(x)):
        mean = means[row] = _sum(x[row]) / f32(width) if centered else ZERO
        variance = _dot(x[row], x[row], mean, mean) / f32(width)
        scale = scales[row] = ONE / math.sqrt(variance + f32(eps))
        write(_normalize, x[row], x[row], (mean, scale, weight, bias), out[row], piece, uncached)


@inline
def _normalize_gradient(grad: Scalar, x: Scalar, i: int, settings: tuple[Any, ...]) -> Scalar:
    mean, scale, slope, offset, weight = settings
    return (grad * weight[i] - offset - (x - mean) * scale * slope) * scale


@inline
def _carry(run: Array, total: Array) -> None:
    """Move float32 sums into float64 ones, before their error can grow."""
    for i in range(len(run)):
        total[i] += run[i]
        run[i] = ZERO


@loop
def normalize_backward_rows(
    grad: Array, x: Array, means: Array, scales: Array, out: Array, weight: Array, centered: bool
) -> tuple[Array, Array]:
    width, piece, uncached = x.shape[1], scratch(PIECE), is_uncached(out)
    weight_grad, bias_grad = np.zeros(width), np.zeros(width)
    weight_run, bias_run = np.zeros(width, f32), np.zeros(width, f32)
    for row in range(len(x)):
        mean, scale, slope, offset = means[row], scales[row], ZERO, ZERO
        for i in range(width):
            moment = grad[row, i] * ((x[row, i] - mean) * scale)
            slope, offset = add(slope, moment * weight[i]), add(offset, grad[row, i] * weight[i])
            weight_run[i] += moment
            bias_run[i] += grad[row, i]
        if row % _ROWS == _ROWS - 1 or row == len(x) - 1:
            _carry(weight_run, weight_grad)
            _carry(bias_run, bias_grad)
        settings = (
            mean,
            scale,
            slope / f32(width),
            offset / f32(width) if centered else ZERO,
            weight,
        )
        write(_normalize_gradient, grad[row], x[row], settings, out[row], piece, uncached)
    return weight_grad, bias_grad


@loop
def column_sums(x: Array) -> Array:
    sums, run = np.zeros(x.shape[1]), np.zeros(x.shape[1], f32)
    for row in range(len(x)):
        for i in range(len(run)):
            run[i] += x[row, i]
        if row % _ROWS == _ROWS - 1 or row == len(x) - 1:
            _carry(run, sums)
    return sums


@loop
def row_sums(x: Array, out: Array) -> None:
    for row in range(len(x)):
        out[row] = _sum(x[row])


@loop
def channel_sums(a: Array, b: Array, a_center: Array, b_center: Array) -> tuple[Array, Array]:
    sums, products = np.zeros(a.shape[1]), np.zeros(a.shape[1])
    for sample in range(len(a)):
        for channel in range(a.shape[1]):
            first, second = a[sample, channel], b[sample, channel]
            sums[channel] += _sum(first)
            products[channel] += _dot(first, second, a_center[channel], b_center[channel])
    return sums, products


@loop
def scale_channels(x: Array, out: Array, mean: Array, gain: Array, bias: Array) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for sample in range(len(x)):
        for channel in range(x.shape[1]):
            plane, settings = x[sample, channel], (mean[channel], gain[channel], bias[channel])
            write(_affine, plane, plane, settings, out[sample, channel], piece, uncached)


@inline
def _batch_norm_gradient(grad: Scalar, x: Scalar, i: int, settings: tuple[Scalar, ...]) -> Scalar:
    mean, slope, offset, gain = settings
    return (grad - ((x - mean) * slope + offset)) * gain


@loop
def batch_norm_backward_channels(
    grad: Array, x: Array, out: Array, mean: Array, slope: Array, offset: Array, gain: Array
) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for sample in range(len(x)):
        for channel in range(x.shape[1]):
            at = sample, channel
            settings = mean[channel], slope[channel], offset[channel], gain[channel]
            write(_batch_norm_gradient, grad[at], x[at], settings, out[at], piece, uncached)


@loop
def add_rows(values: Array, target: Array, indices: Array) -> None:
    for row in range(len(values)):
        chosen = target[indices[row]]
        for i in range(len(chosen)):
            chosen[i] += values[row, i]
