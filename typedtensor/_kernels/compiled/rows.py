"""Loops that reduce rows and use the result while the row is still in cache."""

import math

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import (
    Scalar,
    from_bits,
    inline,
    loop,
    summation,
    to_bits,
)
from typedtensor._kernels.compiled.scalars import ONE, ZERO, at_least, exp

_LOWEST = np.finfo(f32).min
# Sums run in float32 vector lanes for this many terms at a time, and in float64 between them.
_RUN = 1024


@summation
def _add(a: Scalar, b: Scalar) -> Scalar:
    return a + b


@inline
def _sum(x: Array) -> Scalar:
    total = 0.0
    for start in range(0, len(x), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(x)))):
            run = _add(run, x[i])
        total += run
    return f32(total)


@inline
def _dot(a: Array, b: Array, a_center: Scalar, b_center: Scalar) -> Scalar:
    total = 0.0
    for start in range(0, len(a), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(a)))):
            run = _add(run, (a[i] - a_center) * (b[i] - b_center))
        total += run
    return f32(total)


@inline
def _sum_exp(x: Array, peak: Scalar) -> Scalar:
    total = 0.0
    for start in range(0, len(x), _RUN):
        run = ZERO
        for i in range(np.uintp(start), np.uintp(min(start + _RUN, len(x)))):
            run = _add(run, exp(x[i] - peak))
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
def _divide_by_sum(x: Array) -> None:
    scale = ONE / at_least(_sum(x), ONE)
    for i in range(len(x)):
        x[i] *= scale


@loop
def softmax_rows(x: Array, out: Array) -> None:
    for row in range(len(x)):
        peak = _peak(x[row])
        for i in range(x.shape[1]):
            out[row, i] = exp(x[row, i] - peak)
        _divide_by_sum(out[row])


@loop
def softmax_backward_rows(grad: Array, output: Array, out: Array) -> None:
    for row in range(len(grad)):
        expected = _dot(grad[row], output[row], ZERO, ZERO)
        for i in range(grad.shape[1]):
            out[row, i] = (grad[row, i] - expected) * output[row, i]


@loop
def log_softmax_rows(x: Array, out: Array) -> None:
    for row in range(len(x)):
        peak = _peak(x[row])
        log_sum = math.log(at_least(_sum_exp(x[row], peak), ONE))
        for i in range(x.shape[1]):
            out[row, i] = x[row, i] - peak - log_sum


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
        sums[row] = _sum_exp(x[row], peaks[row])


@loop
def scaled_exp(x: Array, peaks: Array, scales: Array, out: Array) -> None:
    for row in range(len(x)):
        peak, scale = peaks[row], scales[row]
        for i in range(x.shape[1]):
            out[row, i] = exp(x[row, i] - peak) * scale


@loop
def attention_weights(scores: Array, gain: float, first_reach: int) -> None:
    for head in range(len(scores)):
        for query in range(scores.shape[1]):
            row = scores[head, query]
            reach = np.int32(min(first_reach + query, len(row)))
            # Whole rows, hidden keys and all, are quicker than ragged ends.
            for i in range(len(row)):
                score = row[i] * f32(gain)
                row[i] = score if np.int32(i) < reach else f32(-np.inf)
            peak = _peak(row)
            for i in range(len(row)):
                row[i] = exp(row[i] - peak)
            _divide_by_sum(row)


@loop
def attention_scores_backward(grad: Array, weights: Array, gain: float) -> None:
    for row in range(len(grad)):
        expected = _dot(grad[row], weights[row], ZERO, ZERO)
        for i in range(grad.shape[1]):
            grad[row, i] = (grad[row, i] - expected) * weights[row, i] * f32(gain)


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
    width = x.shape[1]
    for row in range(len(x)):
        mean = means[row] = _sum(x[row]) / f32(width) if centered else ZERO
        variance = _dot(x[row], x[row], mean, mean) / f32(width)
        scale = scales[row] = ONE / math.sqrt(variance + f32(eps))
        for i in range(width):
            out[row, i] = (x[row, i] - mean) * scale * weight[i] + bias[i]


@loop
def normalize_backward_rows(
    grad: Array, x: Array, means: Array, scales: Array, out: Array, weight: Array, centered: bool
) -> tuple[Array, Array]:
    width = x.shape[1]
    weight_grad, bias_grad = np.zeros(width), np.zeros(width)
    for row in range(len(x)):
        mean, scale = means[row], scales[row]
        for i in range(width):
            weight_grad[i] += grad[row, i] * (x[row, i] - mean) * scale
            bias_grad[i] += grad[row, i]
        for i in range(width):
            out[row, i] = grad[row, i] * weight[i]
        slope = _dot(out[row], x[row], ZERO, mean) * scale / f32(width)
        offset = _sum(out[row]) / f32(width) if centered else ZERO
        for i in range(width):
            out[row, i] = (out[row, i] - offset - (x[row, i] - mean) * scale * slope) * scale
    return weight_grad, bias_grad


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
    for sample in range(len(x)):
        for channel in range(x.shape[1]):
            center, scale, shift = mean[channel], gain[channel], bias[channel]
            for i in range(x.shape[2]):
                out[sample, channel, i] = (x[sample, channel, i] - center) * scale + shift


@loop
def batch_norm_backward_channels(
    grad: Array, x: Array, out: Array, mean: Array, slope: Array, offset: Array, gain: Array
) -> None:
    for sample in range(len(x)):
        for channel in range(x.shape[1]):
            center, tilt, shift = mean[channel], slope[channel], offset[channel]
            scale = gain[channel]
            for i in range(x.shape[2]):
                trend = (x[sample, channel, i] - center) * tilt + shift
                out[sample, channel, i] = (grad[sample, channel, i] - trend) * scale


@loop
def add_rows(values: Array, target: Array, indices: Array) -> None:
    for row in range(len(values)):
        chosen = target[indices[row]]
        for i in range(len(chosen)):
            chosen[i] += values[row, i]
