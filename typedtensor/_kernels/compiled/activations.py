"""Activations, their gradients and clamping, on flat arrays."""

import math

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, loop
from typedtensor._kernels.compiled.scalars import (
    HALF,
    HIGHEST,
    LOWEST,
    ONE,
    ZERO,
    at_least,
    at_most,
    erf,
    exp,
    scaled_erfc,
    sigmoid,
)
from typedtensor._kernels.compiled.streams import map_pairs
from typedtensor._kernels.constants import GAUSSIAN_REACH, GELU_CUBIC, GELU_LINEAR

_REACH, _LINEAR, _CUBIC = f32(GAUSSIAN_REACH), f32(GELU_LINEAR), f32(GELU_CUBIC)


@inline
def _within(x: Scalar, limit: Scalar) -> Scalar:
    return at_most(at_least(x, -limit), limit)


@inline
def _clamp(x: Scalar, _: Scalar, i: int, bounds: tuple[Scalar, Scalar]) -> Scalar:
    low, high = bounds
    return f32(np.nan) if np.isnan(low) | np.isnan(high) else at_most(at_least(x, low), high)


@loop
def clamp_between(x: Array, out: Array, low: Scalar, high: Scalar) -> None:
    map_pairs(_clamp, x, x, (low, high), out)


@inline
def _chain(slope: Scalar, grad: Scalar) -> Scalar:
    gradient = slope * grad
    return ZERO if grad == ZERO else gradient


@inline
def _relu(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    return ZERO if x <= ZERO else x


@inline
def _relu_gradient(output: Scalar, grad: Scalar, i: int, settings: None) -> Scalar:
    return grad if output > ZERO else ZERO


@inline
def _sigmoid(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    return sigmoid(x)


@inline
def _erf(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    return erf(x)


@inline
def _silu(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    return sigmoid(x) * at_least(x, LOWEST)


@inline
def _silu_gradient(x: Scalar, grad: Scalar, i: int, settings: None) -> Scalar:
    gate = sigmoid(x)
    return _chain(((ONE - gate) * _within(x, HIGHEST) + ONE) * gate, grad)


@inline
def _gelu(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    distance = at_most(abs(x), _REACH)
    tail = scaled_erfc(distance, math.sqrt(2)) * exp(-HALF * distance * distance)
    return at_least(x, ZERO) - tail * (distance * f32(math.sqrt(0.5)))


@inline
def _gelu_gradient(x: Scalar, grad: Scalar, i: int, settings: None) -> Scalar:
    distance = at_most(abs(x), _REACH)
    left_slope = scaled_erfc(distance, math.sqrt(2)) * f32(math.sqrt(0.5))
    left_slope -= distance * f32(1 / math.sqrt(2 * math.pi))
    left_slope *= exp(-HALF * distance * distance)
    return _chain(ONE - left_slope if x > ZERO else left_slope, grad)


@inline
def _tanh_gelu(x: Scalar, _: Scalar, i: int, settings: None) -> Scalar:
    x = at_least(x, -_REACH)
    return x * sigmoid((x * x * _CUBIC + _LINEAR) * x)


@inline
def _tanh_gelu_gradient(x: Scalar, grad: Scalar, i: int, settings: None) -> Scalar:
    x = _within(x, _REACH)
    cubic = x * x * _CUBIC
    gate = sigmoid((cubic + _LINEAR) * x)
    return _chain(((f32(3) * cubic + _LINEAR) * x * (ONE - gate) + ONE) * gate, grad)


@loop
def relu_values(x: Array, out: Array) -> None:
    map_pairs(_relu, x, x, None, out)


@loop
def sigmoid_values(x: Array, out: Array) -> None:
    map_pairs(_sigmoid, x, x, None, out)


@loop
def erf_values(x: Array, out: Array) -> None:
    map_pairs(_erf, x, x, None, out)


@loop
def silu_values(x: Array, out: Array) -> None:
    map_pairs(_silu, x, x, None, out)


@loop
def gelu_values(x: Array, out: Array) -> None:
    map_pairs(_gelu, x, x, None, out)


@loop
def tanh_gelu_values(x: Array, out: Array) -> None:
    map_pairs(_tanh_gelu, x, x, None, out)


@loop
def relu_gradients(grad: Array, output: Array, out: Array) -> None:
    map_pairs(_relu_gradient, output, grad, None, out)


@loop
def silu_gradients(grad: Array, x: Array, out: Array) -> None:
    map_pairs(_silu_gradient, x, grad, None, out)


@loop
def gelu_gradients(grad: Array, x: Array, out: Array) -> None:
    map_pairs(_gelu_gradient, x, grad, None, out)


@loop
def tanh_gelu_gradients(grad: Array, x: Array, out: Array) -> None:
    map_pairs(_tanh_gelu_gradient, x, grad, None, out)
