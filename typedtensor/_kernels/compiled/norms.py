"""Layer, RMS and batch normalisation. A row is used again while it is still in cache."""

import math
from typing import Any

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop
from typedtensor._kernels.compiled.scalars import ONE, ZERO, add
from typedtensor._kernels.compiled.streams import (
    PIECE,
    affine,
    is_uncached,
    scratch,
    write,
)
from typedtensor._kernels.compiled.sums import RUN_ROWS, carry, centered_dot, row_sum
from typedtensor._kernels.constants import OFF_CENTER


@inline
def _normalize(x: Scalar, _: Scalar, i: int, settings: tuple[Any, ...]) -> Scalar:
    mean, scale, weight, bias = settings
    return (x - mean) * scale * weight[i] + bias[i]


@loop
def normalize_rows(
    x: Array,
    out: Array,
    means: Array,
    variances: Array,
    scales: Array,
    weight: Array,
    bias: Array,
    eps: float,
    centered: bool,
) -> bool:
    width, piece, uncached = x.shape[1], scratch(PIECE), is_uncached(out)
    is_far = False
    for row in range(len(x)):
        mean = means[row] = row_sum(x[row]) / f32(width) if centered else ZERO
        variance = variances[row] = centered_dot(x[row], x[row], mean, mean) / f32(width)
        scale = scales[row] = ONE / math.sqrt(variance + f32(eps))
        write(_normalize, x[row], x[row], (mean, scale, weight, bias), out[row], piece, uncached)
        is_far |= not mean * mean - f32(OFF_CENTER**2) * variance <= 0
    return centered and is_far


@inline
def _normalize_gradient(grad: Scalar, x: Scalar, i: int, settings: tuple[Any, ...]) -> Scalar:
    mean, scale, slope, offset, weight = settings
    return (grad * weight[i] - offset - (x - mean) * scale * slope) * scale


@loop
def normalize_backward_rows(
    grad: Array, x: Array, means: Array, scales: Array, out: Array, weight: Array, centered: bool
) -> Array:
    width, piece, uncached = x.shape[1], scratch(PIECE), is_uncached(out)
    sums = np.zeros((2, width))
    weight_run, bias_run = np.zeros(width, f32), np.zeros(width, f32)
    for row in range(len(x)):
        mean, scale, slope, offset = means[row], scales[row], ZERO, ZERO
        for i in range(width):
            moment = grad[row, i] * ((x[row, i] - mean) * scale)
            slope, offset = add(slope, moment * weight[i]), add(offset, grad[row, i] * weight[i])
            weight_run[i] += moment
            bias_run[i] += grad[row, i]
        if row % RUN_ROWS == RUN_ROWS - 1 or row == len(x) - 1:
            carry(weight_run, sums[0])
            carry(bias_run, sums[1])
        settings = (
            mean,
            scale,
            slope / f32(width),
            offset / f32(width) if centered else ZERO,
            weight,
        )
        write(_normalize_gradient, grad[row], x[row], settings, out[row], piece, uncached)
    return sums


@loop
def channel_sums(a: Array, b: Array, a_center: Array, b_center: Array) -> Array:
    sums = np.zeros((2, a.shape[1]))
    for sample in range(len(a)):
        for channel in range(a.shape[1]):
            first, second = a[sample, channel], b[sample, channel]
            sums[0, channel] += row_sum(first)
            sums[1, channel] += centered_dot(first, second, a_center[channel], b_center[channel])
    return sums


@loop
def scale_channels(x: Array, out: Array, mean: Array, gain: Array, bias: Array) -> None:
    piece, uncached = scratch(PIECE), is_uncached(out)
    for sample in range(len(x)):
        for channel in range(x.shape[1]):
            plane, settings = x[sample, channel], (mean[channel], gain[channel], bias[channel])
            write(affine, plane, plane, settings, out[sample, channel], piece, uncached)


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
