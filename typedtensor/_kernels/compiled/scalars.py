"""Elementary functions of one float32, without branches or calls to libm, so that loops vectorise.

Each reduces its argument to a short interval and sums a Taylor series there. A bare Python float
would widen the arithmetic to float64, hence `f32` around every constant.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy import float32 as f32

from typedtensor._kernels import constants
from typedtensor._kernels.compiled.compiler import Scalar, inline, summation
from typedtensor._kernels.compiled.instructions import fma, from_bits, to_bits


def _singles(values: Iterable[float]) -> tuple[Scalar, ...]:
    return tuple(map(f32, values))


def _pieces(value: float) -> tuple[Scalar, ...]:
    """Three float32s that add up to a float64."""
    high = f32(value)
    middle = f32(value - float(high))
    return high, middle, f32(value - float(high) - float(middle))


ZERO, HALF, ONE, TWO = _singles([0, 0.5, 1, 2])
LOWEST, HIGHEST = np.finfo(f32).min, np.finfo(f32).max
_LN2 = _pieces(math.log(2))
_HALF_PI = _pieces(math.pi / 2)
_HALF_PI_LOW = _HALF_PI[2] + f32(math.cos(math.pi / 2))  # the cosine is what float64 lost
_LOG10_2 = _pieces(math.log10(2))
# Adding this rounds a float to a whole number, and leaves that in the low bits.
_ROUNDER = f32(1.5 * 2**23)
_SQRT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))

# Each series lacks its leading terms, which are added last for accuracy.
_EXP = _singles(1 / math.factorial(k) for k in range(7, 1, -1))
_SIN = _singles((-1) ** k / math.factorial(2 * k + 1) for k in range(4, 0, -1))
_COS = _singles((-1) ** k / math.factorial(2 * k) for k in range(5, 0, -1))
_ARCTANH = _singles(2 / (2 * k + 1) for k in range(4, 0, -1))
_ARCTAN = _singles((-1) ** k / (2 * k + 1) for k in range(8, 0, -1))
_ARCSIN = _singles(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(9, 0, -1))
_SMALL_EXP = _singles(coefficient * 2.0**-32 for coefficient in constants.EXP_SINGLE)
_ERF = _singles(constants.ERF_SINGLE)
_ERFC = _singles(constants.ERFC_SINGLE)


@summation
def add(a: Scalar, b: Scalar) -> Scalar:
    return a + b


@inline
def at_least(x: Scalar, low: Scalar) -> Scalar:
    """The larger of the two, or NaN if `x` is."""
    return low if x < low else x


@inline
def at_most(x: Scalar, high: Scalar) -> Scalar:
    return high if x > high else x


@inline
def _horner(x: Scalar, coefficients: tuple[Scalar, ...]) -> Scalar:
    value = coefficients[0]
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


@inline
def _split_exp(x: Scalar, offset: int) -> tuple[Scalar, Scalar]:
    """`(2^(n + offset), r)` such that `exp(x) = 2^n * exp(r)`, with `r` near 0."""
    rounder = _ROUNDER + f32(127 + offset)  # leaves the power's exponent field in the low bits
    rounded = fma(x, f32(1 / math.log(2)), rounder)
    n = rounded - rounder
    return from_bits(to_bits(rounded) << 23), fma(n, -_LN2[1], fma(n, -_LN2[0], x))


@inline
def exp(x: Scalar) -> Scalar:
    """For `x <= 66`. The power is too large and the rest too small, to reach the subnormals."""
    power, rest = _split_exp(x, 32)
    return ZERO if x < f32(-104) else power * _horner(rest, _SMALL_EXP)


@inline
def expm1(x: Scalar) -> Scalar:
    """For `x <= 88`."""
    power, rest = _split_exp(at_least(x, f32(-20)), 0)
    excess = rest + rest * rest * _horner(rest, _EXP)
    return math.copysign(power * excess + (power - ONE), x)


@inline
def sinh(x: Scalar) -> Scalar:
    grown = expm1(abs(x))
    return math.copysign(HALF * (grown + grown / (grown + ONE)), x)


@inline
def cosh(x: Scalar) -> Scalar:
    grown = expm1(abs(x)) + ONE
    return HALF * grown + HALF / grown


@inline
def tanh(x: Scalar) -> Scalar:
    grown = expm1(TWO * at_most(abs(x), f32(10)))
    return math.copysign(grown / (grown + TWO), x)


@inline
def sigmoid(x: Scalar) -> Scalar:
    small = exp(-abs(x))
    return (ONE if x > ZERO else small) / (ONE + small)


@inline
def _split_log(x: Scalar) -> tuple[Scalar, Scalar]:
    """`(n, log(m))` such that `x = 2^n * m` with `m` near 1, for normal `x > 0`."""
    n = np.int32(to_bits(x) - _SQRT_HALF_BITS) >> 23
    excess = from_bits(np.int32(to_bits(x) - (n << 23))) - ONE
    ratio = excess / (excess + TWO)
    square = ratio * ratio
    return f32(np.int32(n)), excess - ratio * (excess - square * _horner(square, _ARCTANH))


@inline
def log(x: Scalar) -> Scalar:
    n, rest = _split_log(x)
    return fma(n, _LN2[0], fma(n, _LN2[1], rest))


@inline
def log2(x: Scalar) -> Scalar:
    n, rest = _split_log(x)
    return fma(rest, f32(1 / math.log(2)), n)


@inline
def log10(x: Scalar) -> Scalar:
    n, rest = _split_log(x)
    return fma(n, _LOG10_2[0], fma(n, _LOG10_2[1], rest * f32(1 / math.log(10))))


@inline
def log1p(x: Scalar) -> Scalar:
    rounded = ONE + x
    return math.copysign(log(rounded) + (x - (rounded - ONE)) / rounded, x)


@inline
def arcsinh(x: Scalar) -> Scalar:
    square = x * x
    return math.copysign(log1p(abs(x) + square / (ONE + math.sqrt(ONE + square))), x)


@inline
def arccosh(x: Scalar) -> Scalar:
    excess = x - ONE
    return log1p(excess + math.sqrt(excess * (excess + TWO)))


@inline
def arctanh(x: Scalar) -> Scalar:
    return math.copysign(HALF * log1p(TWO * abs(x) / (ONE - abs(x))), x)


@inline
def _split_angle(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The quarter turns in `x`, and the sine and cosine of what is left."""
    rounded = fma(x, f32(2 / math.pi), _ROUNDER)
    turns = _ROUNDER - rounded
    rest = fma(turns, _HALF_PI_LOW, fma(turns, _HALF_PI[1], fma(turns, _HALF_PI[0], x)))
    square = rest * rest
    sine = rest + rest * square * _horner(square, _SIN)
    return to_bits(rounded), sine, ONE + square * _horner(square, _COS)


@inline
def _turn(quarters: Scalar, sine: Scalar, cosine: Scalar) -> Scalar:
    value = cosine if quarters & 1 else sine
    return -value if quarters & 2 else value


@inline
def sin(x: Scalar) -> Scalar:
    quarters, sine, cosine = _split_angle(x)
    return x if x == ZERO else _turn(quarters, sine, cosine)


@inline
def cos(x: Scalar) -> Scalar:
    quarters, sine, cosine = _split_angle(x)
    return _turn(quarters + 1, sine, cosine)


@inline
def tan(x: Scalar) -> Scalar:
    quarters, sine, cosine = _split_angle(x)
    above, below = (-cosine, sine) if quarters & 1 else (sine, cosine)
    return x if x == ZERO else above / below


@inline
def arctan(x: Scalar) -> Scalar:
    size = abs(x)
    base, above, below = ZERO, size, ONE
    if size > f32(math.sqrt(2) - 1):
        base, above, below = f32(math.pi / 4), size - ONE, size + ONE
    if size > f32(math.sqrt(2) + 1):
        base, above, below = f32(math.pi / 2), -ONE, size
    ratio = above / below
    square = ratio * ratio
    return math.copysign(base + (ratio + ratio * square * _horner(square, _ARCTAN)), x)


@inline
def _split_arcsin(size: Scalar) -> Scalar:
    """`arcsin(size)` up to one half, and `arccos(size) / 2` beyond."""
    square = HALF - HALF * size if size > HALF else size * size
    root = math.sqrt(square) if size > HALF else size
    return root + root * square * _horner(square, _ARCSIN)


@inline
def arcsin(x: Scalar) -> Scalar:
    angle = _split_arcsin(abs(x))
    return math.copysign(f32(math.pi / 2) - TWO * angle if abs(x) > HALF else angle, x)


@inline
def arccos(x: Scalar) -> Scalar:
    angle = math.copysign(_split_arcsin(abs(x)), x)
    far = TWO * angle + (f32(math.pi) if x < ZERO else ZERO)
    return far if abs(x) > HALF else f32(math.pi / 2) - angle


@inline
def sign(x: Scalar) -> Scalar:
    return ZERO if x == ZERO else math.copysign(ONE, x)


@inline
def scaled_erfc(x: Scalar, unit: float) -> Scalar:
    """`erfc(y) * exp(y^2) / unit` at `y = x / unit`, for finite `x >= 0`."""
    center = f32(constants.ERFC_CENTER * unit)
    inverse = ONE / (x + center)
    return _horner((x - center) * inverse, _ERFC) * inverse


@inline
def erf(x: Scalar) -> Scalar:
    size = at_most(abs(x), f32(5))
    square = size * size
    near, far = size * _horner(square, _ERF), ONE - exp(-square) * scaled_erfc(size, 1.0)
    return math.copysign(near if size < ONE else far, x)
