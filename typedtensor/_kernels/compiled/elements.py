"""Loops over flat arrays: activations, their gradients, clamping and optimizer steps."""

import math

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.activations import GAUSSIAN_REACH, GELU_CUBIC, GELU_LINEAR
from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop
from typedtensor._kernels.compiled.scalars import (
    HALF,
    ONE,
    ZERO,
    at_least,
    at_most,
    erf,
    exp,
    scaled_erfc,
    sigmoid,
)

_HUGE = np.finfo(f32).max
_REACH, _LINEAR, _CUBIC = f32(GAUSSIAN_REACH), f32(GELU_LINEAR), f32(GELU_CUBIC)


@inline
def _within(x: Scalar, limit: Scalar) -> Scalar:
    return at_most(at_least(x, -limit), limit)


@loop
def clamp_between(x: Array, out: Array, low: Scalar, high: Scalar) -> None:
    has_nan = np.isnan(low) or np.isnan(high)
    for i in range(len(out)):
        out[i] = f32(np.nan) if has_nan else at_most(at_least(x[i], low), high)


@loop
def relu_gradients(grad: Array, output: Array, out: Array) -> None:
    for i in range(len(out)):
        upstream = grad[i]
        out[i] = upstream if output[i] > ZERO else ZERO


@loop
def sigmoid_values(x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = sigmoid(x[i])


@loop
def sigmoid_gradients(grad: Array, output: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = (ONE - output[i]) * output[i] * grad[i]


@loop
def silu_values(x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = sigmoid(x[i]) * at_least(x[i], -_HUGE)


@loop
def silu_gradients(grad: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        gate = sigmoid(x[i])
        out[i] = ((ONE - gate) * _within(x[i], _HUGE) + ONE) * gate * grad[i]


@loop
def erf_values(x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = erf(x[i])


@loop
def erf_gradients(grad: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = exp(-x[i] * x[i]) * f32(2 / math.sqrt(math.pi)) * grad[i]


@loop
def gelu_values(x: Array, out: Array) -> None:
    for i in range(len(out)):
        distance = at_most(abs(x[i]), _REACH)
        half = -HALF * distance
        tail = scaled_erfc(distance * f32(math.sqrt(0.5))) * half
        out[i] = at_least(x[i], ZERO) + tail * exp(half * distance)


@loop
def gelu_gradients(grad: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        distance = at_most(abs(x[i]), _REACH)
        left_slope = HALF * scaled_erfc(distance * f32(math.sqrt(0.5)))
        left_slope -= distance * f32(1 / math.sqrt(2 * math.pi))
        left_slope *= exp(-HALF * distance * distance)
        out[i] = (ONE - left_slope if x[i] > ZERO else left_slope) * grad[i]


@loop
def tanh_gelu_values(x: Array, out: Array) -> None:
    for i in range(len(out)):
        value = at_least(x[i], -_REACH)
        out[i] = value * sigmoid((value * value * _CUBIC + _LINEAR) * value)


@loop
def tanh_gelu_gradients(grad: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        value = _within(x[i], _REACH)
        cubic = value * value * _CUBIC
        gate = sigmoid((cubic + _LINEAR) * value)
        out[i] = ((f32(3) * cubic + _LINEAR) * value * (ONE - gate) + ONE) * gate * grad[i]


@loop
def sgd_update(
    parameter: Array,
    grad: Array,
    velocity: Array | None,
    lr: float,
    momentum: float,
    intake: float,
    penalty: float,
    nesterov: bool,
) -> None:
    for i in range(len(parameter)):
        slope = grad[i] + f32(penalty) * parameter[i] if penalty else grad[i]
        if velocity is not None:
            speed = velocity[i] = f32(momentum) * velocity[i] + f32(intake) * slope
            slope = slope + f32(momentum) * speed if nesterov else speed
        parameter[i] -= f32(lr) * slope


@loop
def adam_update(
    parameter: Array,
    grad: Array,
    mean: Array,
    square: Array,
    peak: Array | None,
    rate: float,
    beta1: float,
    beta2: float,
    eps: float,
    shrink: float,
    penalty: float,
) -> None:
    for i in range(len(parameter)):
        slope = grad[i] + f32(penalty) * parameter[i] if penalty else grad[i]
        first = mean[i] = f32(beta1) * mean[i] + f32(1 - beta1) * slope
        second = square[i] = f32(beta2) * square[i] + f32(1 - beta2) * slope * slope
        if peak is not None:
            second = peak[i] = at_least(second, peak[i])
        change = first / (math.sqrt(second) + f32(eps)) * f32(rate)
        parameter[i] = parameter[i] * f32(shrink) - change
