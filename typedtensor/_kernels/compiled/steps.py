"""Optimizer steps, each in one pass over a parameter and its state."""

import math

from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import loop
from typedtensor._kernels.compiled.scalars import at_least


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
