import math

import numpy as np

from tests.op_table.record import NUMBERS, POSITIVE, REAL, Op, Operand

BITS = "bool integer"
REAL_NUMBERS = "integer floating"
UNIT = Operand(-0.9, 0.9)


def unary(names, reference=None, **options):
    return [
        Op(name, reference or getattr(np, name), "X(a, b)", "X()", **options)
        for name in names.split()
    ]


def binary(names, scalar=2, **options):
    calls = ["X(a, b), X(a, b)", "X(a, 1, c), X(b, 1)", "X(), X()"]
    calls += [f"X(a), {scalar}", f"{scalar}, X(a)"]
    return [
        Op(name, getattr(np, name), *calls, bad=["X(2, 3), X(4)"], **options)
        for name in names.split()
    ]


def clamp(x, min=None, max=None):
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def around(x, decimals=0):
    return np.around(x + 0, decimals)


OPS = [
    *unary("exp expm1 sin cos arctan sinh cosh tanh arcsinh"),
    *unary("sqrt log log2 log10 log1p", X=POSITIVE),
    *unary("tan arcsin arccos arctanh", X=UNIT),
    *unary("arccosh", X=Operand(1.5, 4)),
    *unary("reciprocal", X=POSITIVE),
    *unary("cbrt degrees radians", kinds=REAL),
    *unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), kinds=REAL),
    *unary("erf", np.vectorize(math.erf, otypes=[float]), kinds=REAL),
    *unary("copy conj square rint abs real imag"),
    *unary("negative positive sign", kinds=NUMBERS),
    *unary("ceil floor trunc", kinds=REAL),
    *unary("bitwise_not", kinds=BITS),
    *unary("logical_not isnan isinf isfinite"),
    *unary("isposinf isneginf signbit", kinds=REAL),
    Op("around", around, "X(a, b)", "X(), 1", "X(a), decimals=-1", X=Operand(-30, 30)),
    *binary("add multiply"),
    *binary("subtract", kinds=NUMBERS, scalar=True),
    *binary("pow", kinds=NUMBERS, scalar=True, X=POSITIVE),
    *binary("divide", X=POSITIVE),
    *binary("floor_divide remainder", kinds=REAL_NUMBERS, scalar=True, X=Operand(0.5, 9)),
    *binary("minimum maximum arctan2 hypot logaddexp copysign", kinds=REAL),
    *binary("nextafter", kinds=REAL),
    *binary("bitwise_and bitwise_or bitwise_xor", kinds=BITS),
    *binary("bitwise_left_shift bitwise_right_shift", kinds="integer", scalar=True, X=POSITIVE),
    *binary("equal not_equal logical_and logical_or logical_xor"),
    *binary("less less_equal greater greater_equal", kinds=REAL),
    Op(
        "clamp",
        clamp,
        *("X(a, b), 1, 2", "X(a, b), X(b), X(a, 1)", "X(a), max=X(b, 1)", "X(), min=0.5", "X(a)"),
        bad=["X(2, 3), X(4)"],
        kinds=REAL,
    ),
    Op("clamp_min", clamp, "X(a, b), 1", "X(a, b), X(b)", bad=["X(2), X(3)"], kinds=REAL),
    Op("clamp_max", np.minimum, "X(a, b), 1", "X(a, b), X(b)", bad=["X(2), X(3)"], kinds=REAL),
    Op(
        "clip",
        clamp,
        *("X(a, b), False, True", "X(a, b), X(b), X(a, 1)", "X(), max=X()"),
        bad=["X(2), X(3)", "I(2), 0.5"],
        raises={"X(2), 3, 1": ValueError},
        kinds=REAL,
    ),
    Op(
        "where",
        np.where,
        *("M(a, b), X(a, b), X(b)", "M(a, 1), X(b), 0", "M(), 1.5, X(a)"),
        bad=["M(2), X(3), X(3)"],
    ),
    Op("nan_to_num", np.nan_to_num, "X(a, b)", "X(), nan=1.0", kinds=REAL),
    Op("isclose", np.isclose, "X(a, b), X(b)", "X(a), X(a), atol=2.0", bad=["X(2), X(3)"]),
    Op("allclose", np.allclose, "X(a, b), X(b)", "X(a), X(a), atol=9.0", bad=["X(2), X(3)"]),
    Op("isin", np.isin, "X(a, b), X(c)", "X(a), X(b), invert=True", "X(a), 1"),
]
