"""NumPy's slower ufuncs, each for the interval on which it has nothing to warn about.

A loop stops before the first piece that leaves its interval, and returns how far it got.
"""

import math
from collections.abc import Callable

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled import scalars
from typedtensor._kernels.compiled.compiler import Scalar, loop, template
from typedtensor._kernels.compiled.instructions import interleave
from typedtensor._kernels.compiled.streams import (
    PIECE,
    is_uncached,
    read_ahead,
    scratch,
    store_piece,
)

_TINY = np.finfo(np.float32).tiny
_BELOW_ONE = 1 - 2.0**-24
_ANGLE = 1e5  # beyond it, three float32s of pi are too few


@template
def _map(
    function: Callable[[Scalar], Scalar], x: Array, out: Array, low: Scalar, high: Scalar
) -> int:
    piece = scratch(PIECE)
    for start in range(0, len(x), PIECE):
        read_ahead(x, start)
        count, inside = min(PIECE, len(x) - start), True
        for offset in range(count):
            value = x[np.uintp(start + offset)]
            inside &= (np.float32(low) <= value) & (value <= np.float32(high))
            piece[offset] = function(value)
            interleave()
        if not inside:
            return start
        store_piece(piece, count, out, start, is_uncached(out))
    return len(x)


@loop
def exp(x: Array, out: Array) -> int:
    return _map(scalars.exp, x, out, -math.inf, 66)


@loop
def expm1(x: Array, out: Array) -> int:
    return _map(scalars.expm1, x, out, -math.inf, 88)


@loop
def sinh(x: Array, out: Array) -> int:
    return _map(scalars.sinh, x, out, -88, 88)


@loop
def cosh(x: Array, out: Array) -> int:
    return _map(scalars.cosh, x, out, -88, 88)


@loop
def tanh(x: Array, out: Array) -> int:
    return _map(scalars.tanh, x, out, -math.inf, math.inf)


@loop
def log(x: Array, out: Array) -> int:
    return _map(scalars.log, x, out, _TINY, scalars.HIGHEST)


@loop
def log2(x: Array, out: Array) -> int:
    return _map(scalars.log2, x, out, _TINY, scalars.HIGHEST)


@loop
def log10(x: Array, out: Array) -> int:
    return _map(scalars.log10, x, out, _TINY, scalars.HIGHEST)


@loop
def log1p(x: Array, out: Array) -> int:
    return _map(scalars.log1p, x, out, -_BELOW_ONE, scalars.HIGHEST)


@loop
def arcsinh(x: Array, out: Array) -> int:
    return _map(scalars.arcsinh, x, out, -1e18, 1e18)


@loop
def arccosh(x: Array, out: Array) -> int:
    return _map(scalars.arccosh, x, out, 1, 1e18)


@loop
def arctanh(x: Array, out: Array) -> int:
    return _map(scalars.arctanh, x, out, -_BELOW_ONE, _BELOW_ONE)


@loop
def sin(x: Array, out: Array) -> int:
    return _map(scalars.sin, x, out, -_ANGLE, _ANGLE)


@loop
def cos(x: Array, out: Array) -> int:
    return _map(scalars.cos, x, out, -_ANGLE, _ANGLE)


@loop
def tan(x: Array, out: Array) -> int:
    return _map(scalars.tan, x, out, -_ANGLE, _ANGLE)


@loop
def arcsin(x: Array, out: Array) -> int:
    return _map(scalars.arcsin, x, out, -1, 1)


@loop
def arccos(x: Array, out: Array) -> int:
    return _map(scalars.arccos, x, out, -1, 1)


@loop
def arctan(x: Array, out: Array) -> int:
    return _map(scalars.arctan, x, out, -math.inf, math.inf)


@loop
def sign(x: Array, out: Array) -> int:
    return _map(scalars.sign, x, out, -math.inf, math.inf)
