"""The S-shaped functions that are not in the array API. They take what the unary ops take."""

import math
from typing import Any

from typedtensor import _kernels
from typedtensor._ops import signatures
from typedtensor._ops.elementwise import unary
from typedtensor._ops.gradients import ONE
from typedtensor._ops.signatures import typed_as


@typed_as(signatures.floating)
def sigmoid(x: Any, /, *, out: Any = None) -> Any:
    """`1 / (1 + exp(-x))`, without overflow. Derivative: `sigmoid(x) * (1 - sigmoid(x))`.

    Examples
    --------
    >>> tt.sigmoid(tt.tensor([-1000.0, 0.0, 1000.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    return unary("sigmoid", _kernels.sigmoid, x, out, lambda xp, y: y * (ONE - y), of_output=True)


@typed_as(signatures.floating)
def erf(x: Any, /, *, out: Any = None) -> Any:
    """The Gauss error function. Derivative: `2 / sqrt(pi) * exp(-x**2)`.

    Examples
    --------
    >>> tt.erf(tt.tensor([-10.0, 0.0, 10.0])).tolist()
    [-1.0, 0.0, 1.0]
    """
    return unary("erf", _kernels.erf, x, out, lambda xp, x: 2 / math.sqrt(math.pi) * xp.exp(-x * x))
