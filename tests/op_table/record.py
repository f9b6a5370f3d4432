"""What a record in `records/` says about an op.

A call is written as its argument list. The sizes `a`, `b`, `c` and `d` are drawn at random, and a
capital letter makes a tensor of the given shape::

    Op("sum", np.sum, "X(a, b), axis=1", "X()", bad=["X(2), axis=1"])
    Op("log", np.log, "X(a, b)", X=POSITIVE)

`X` has the dtype under test and `M` is a bool mask. Capital keywords add or replace such letters.
A call may also use `tt`, `np` and the dtypes' names.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

import typedtensor as tt
from typedtensor._rules.promotion import KIND

ALL = "bool integer floating complex"
REAL = "bool integer floating"
NUMBERS = "integer floating complex"
INEXACT = "floating complex"


@dataclass(frozen=True)
class Operand:
    """Random values from `low` to `high`, passed through `then`.

    In a call, `X(a, high=b - 1)` overrides a field. `dtype` fixes the dtype. No gradient is
    asked of a `constant` operand.
    """

    low: float = -3
    high: float = 3
    then: Callable = np.asarray
    dtype: str | None = None
    constant: bool = False

    def draw(self, rng, shape, dtype):
        dtype = getattr(tt, self.dtype or dtype).dtype
        if dtype.kind in "biu":
            low = math.ceil(self.low if dtype.kind == "i" else max(self.low, 0))
            high = min(self.high, 1) if dtype.kind == "b" else self.high
            values = rng.integers(low, max(low, math.floor(high)), shape, endpoint=True)
        else:
            values = rng.uniform(self.low, self.high, shape)
        if dtype.kind == "c":
            values = values + 1j * rng.uniform(self.low, self.high, shape) / 4
        return np.array(self.then(values)).astype(dtype)


POSITIVE = Operand(0.5, 3)
INDEX = Operand(0, 0, dtype="int64")  # as in `I(a, high=b - 1)`


class Op:
    """One op's record.

    name: its path from `typedtensor`, such as "linalg.solve".
    reference: takes the same arguments, with arrays for tensors; None if the values are random.
    calls: valid argument lists.
    bad: argument lists that the op, its rule and mypy all refuse.
    raises: argument lists with bad values, which only the op can refuse, and the error for each.
    kinds: the kinds of dtype accepted; every other must be a DTypeError.
    refuses: single dtypes that are refused although their kind is accepted.
    least: the smallest size to draw.
    gradient: True if differentiable, False if it refuses tracked input, None if it ignores it.
    view: applied to ours and the reference's result before values or gradients are compared,
        for results that are not unique. It takes the namespace and the result.
    slack: multiplies the tolerances.
    function: the op itself, if it is syntax and has no path.
    """

    def __init__(
        self,
        name,
        reference,
        *calls,
        bad=(),
        raises=None,
        kinds=ALL,
        refuses="",
        least=0,
        gradient=True,
        view=lambda xp, result: result,
        slack=1,
        function=None,
        **operands,
    ):
        assert calls, f"{name} has no call"
        assert all(map(str.isupper, operands)), f"{name} has unknown options: {list(operands)}"
        self.name, self.reference, self.calls = name, reference, calls
        self.bad, self.raises = bad, raises or {}
        self.kinds, self.refuses, self.least = kinds.split(), refuses.split(), least
        self.dtypes = [name for name in KIND if KIND[name] in kinds and name not in self.refuses]
        self.gradient, self.view, self.slack = gradient, view, slack
        self.operands = {"X": Operand(), "M": Operand(dtype="bool"), "I": INDEX, **operands}
        self.function = function or reduce(getattr, name.split("."), tt)

    def __repr__(self):
        return self.name

    @property
    def shown(self):
        """A pattern for the op's name in a message."""
        return "index|getitem" if self.name == "getitem" else self.function.__name__

    @property
    def usual_dtype(self):
        return "float32" if "floating" in self.kinds else "int32"

    @property
    def rule_name(self):
        family = self.name.partition(".")[0]
        prefix = f"{family}." if family in ("linalg", "fft") else ""
        return prefix + self.function.__name__
