"""Ufuncs, the operators that stand for them, and the other functions that broadcast."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final, NamedTuple

from typedtensor._rules.domains import ALL, BITS, NUMBERS, REAL, require_kind
from typedtensor._rules.elementwise import combined
from typedtensor._rules.numpy import dtypes
from typedtensor._rules.numpy.dtypes import asked, common, narrowest_inexact, resolved
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    dtype_of,
    own,
    require_shape,
    unboxed,
    weak_dtype,
)
from typedtensor._rules.promotion import Kind, real_part
from typedtensor._rules.refusals import mismatch
from typedtensor._rules.shapes import fits_into, show
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Rule,
    Scalar,
    TensorSpec,
    Untracked,
    by_name,
    is_listed,
)


class Ufunc(NamedTuple):
    """How many inputs it takes, the kinds that they may meet in, and the dtype it then gives."""

    inputs: int
    kinds: tuple[Kind, ...]
    gives: Callable[..., str]

    def __call__(self, *names: str) -> str:
        require_kind("", common(*names), self.kinds)
        return self.gives(*names)

    def dtype(self, *operands: DTypeSpec) -> DTypeSpec:
        result = resolved(self, *operands)
        return "bool" if self.gives is _truth else result


def _truth(*names: str) -> str:
    return "bool"


def _numeric(*names: str) -> str:
    """These have no loop for bools, and use the narrowest integer's."""
    return common(*names).replace("bool", "int8")


def _each(
    inputs: int, *groups: tuple[tuple[Kind, ...], Callable[..., str], str]
) -> dict[str, Ufunc]:
    return {op: Ufunc(inputs, kinds, gives) for kinds, gives, ops in groups for op in ops.split()}


UFUNCS: Final = {
    **_each(
        1,
        (ALL, narrowest_inexact, "sqrt exp exp2 expm1 log log2 log10 log1p rint sin cos tan"),
        (ALL, narrowest_inexact, "arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh"),
        (REAL, narrowest_inexact, "cbrt fabs spacing degrees radians deg2rad rad2deg"),
        (ALL, _numeric, "conjugate square reciprocal"),
        (NUMBERS, common, "negative positive sign"),
        (REAL, common, "ceil floor trunc"),
        (BITS, common, "invert"),
        (ALL, lambda name: real_part(common(name)), "absolute"),
        (ALL, _truth, "logical_not isnan isinf isfinite"),
        (REAL, _truth, "signbit"),
    ),
    **_each(
        2,
        (ALL, common, "add multiply maximum minimum fmax fmin"),
        (NUMBERS, common, "subtract"),
        (ALL, _numeric, "power"),
        (ALL, dtypes.inexact, "divide true_divide"),
        (ALL, dtypes.double, "float_power"),
        (REAL, _numeric, "floor_divide remainder fmod"),
        (
            REAL,
            narrowest_inexact,
            "arctan2 hypot logaddexp logaddexp2 copysign nextafter heaviside",
        ),
        (BITS, common, "bitwise_and bitwise_or bitwise_xor"),
        (BITS, _numeric, "left_shift right_shift"),
        (("integer",), common, "gcd lcm"),
        (ALL, _truth, "equal not_equal less less_equal greater greater_equal"),
        (ALL, _truth, "logical_and logical_or logical_xor"),
    ),
}
_ARITHMETIC: Final = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
}
_OTHER_OPERATORS: Final = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "neg": "negative",
    "pos": "positive",
    "abs": "absolute",
    "invert": "invert",
}


def call(
    ufunc: Ufunc, /, *args: object, out: object = None, where: object = True, dtype: object = None
) -> object:
    inputs, outputs = args[: ufunc.inputs], args[ufunc.inputs :]
    if len(inputs) < ufunc.inputs or len(outputs) > 1:
        raise Untracked
    arrays = [*map(operand, inputs), *([] if where is True else [array(where)])]
    result = combined(asked(dtype, ufunc.dtype(*map(weak_dtype, inputs))), *arrays)
    return into(result, outputs[0] if outputs else out)


def operand(value: object) -> TensorSpec:
    """Our tensors, like those of other libraries, answer a ufunc for themselves."""
    if isinstance(value, TensorSpec) and value.library != "numpy":
        raise Untracked
    return own(value)


def into(result: TensorSpec, out: object) -> TensorSpec | Scalar:
    """What a ufunc returns, given its `out=`, to which the result may broadcast."""
    if out is None:
        return unboxed(result)
    target = operand(out[0] if is_listed(out) and out else out)
    if not fits_into(result.shape, target.shape):
        words = f"gives shape {show(result.shape)}, which cannot be written into "
        raise mismatch(words + show(target.shape), result.shape, target.shape, broadcasts=True)
    dtypes.require_same_kind(result.dtype, target.dtype)
    return replace(target, findings=result.findings)


def reflected(rule: Rule, x: object, other: object, /) -> object:
    return rule(other, x)


def in_place(rule: Rule, x: object, other: object, /) -> object:
    """An array stays what it is, whatever is added to it."""
    return rule(x, TensorSpec(library="numpy") if other is UNKNOWN else other, out=operand(x))


def outer(ufunc: Ufunc, a: object, b: object, /) -> object:
    return unboxed(TensorSpec(ufunc.dtype(own(a).dtype, own(b).dtype), own(a).shape + own(b).shape))


def divmod_(a: object, b: object, /) -> object:
    return (call(UFUNCS["remainder"], a, b),) * 2


def where(condition: object, x: object, y: object, /) -> TensorSpec:
    return combined(resolved(common, weak_dtype(x), weak_dtype(y)), *map(array, (condition, x, y)))


def select(condlist: object, choicelist: object, default: object = 0) -> TensorSpec:
    if not (is_listed(condlist) and is_listed(choicelist)):
        raise Untracked
    require_shape((len(choicelist),), (len(condlist),), "a list of choices")
    dtype = resolved(common, *map(weak_dtype, (*choicelist, default)))
    return combined(dtype, *map(array, (*condlist, *choicelist, default)))


def clip(a: object, min: object = None, max: object = None, out: object = None) -> object:
    operands = [a, *(bound for bound in (min, max) if bound is not None)]
    dtype = resolved(common, own(a).dtype, *map(weak_dtype, operands[1:]))
    return into(combined(dtype, *map(array, operands)), out)


def clip_function(
    a: object, a_min: object = None, a_max: object = None, out: object = None, **bounds: object
) -> object:
    if not bounds.keys() <= {"min", "max"}:
        raise Untracked
    return clip(a, bounds.get("min", a_min), bounds.get("max", a_max), out)


def round_(a: object, decimals: object = 0, out: object = None) -> object:
    return into(own(a).with_dtype(dtype_of(a, rule=_rounded)), out)


def mapped(gives: Callable[..., str], x: object, /) -> object:
    """A function of each element that is no ufunc."""
    dtype = "bool" if gives is _truth else dtype_of(x, rule=gives)
    return unboxed(own(x).with_dtype(dtype))


def component(x: object, /) -> object:
    """`real` and `imag`, which leave an array an array."""
    result = own(x).with_dtype(dtype_of(x, rule=real_part))
    return result if isinstance(x, TensorSpec) else unboxed(result)


def conjugate(x: object, /) -> object:
    return component(x) if own(x).dtype == ANY_DTYPE else x


def angle(z: object, deg: object = False) -> object:
    return mapped(lambda name: real_part(narrowest_inexact(name, "int")), z)


def nan_to_num(
    x: object, copy: object = True, nan: object = 0, posinf: object = None, neginf: object = None
) -> object:
    return unboxed(array(x))


def isclose(
    a: object, b: object, rtol: object = 0, atol: object = 0, equal_nan: object = False
) -> object:
    return unboxed(combined("bool", own(a), own(b), bare(rtol), bare(atol)))


def allclose(
    a: object, b: object, rtol: object = 0, atol: object = 0, equal_nan: object = False
) -> object:
    return isclose(a, b) and UNKNOWN


def _rounded(name: str) -> str:
    return name.replace("bool", "float16")


def operators(name: str, rule: Rule) -> dict[str, Rule]:
    """The three methods behind one operator."""
    return {
        f"__{name}__": rule,
        f"__r{name}__": partial(reflected, rule),
        f"__i{name}__": partial(in_place, rule),
    }


def _power(x: object, y: object, /, out: object = None) -> object:
    # `**` has short cuts for some exponents, which give a bool array other dtypes than `power`.
    is_short_cut = operand(x).dtype == "bool" and weak_dtype(y) in ("int", "float")
    # Before NumPy 2.2 they ignore the dtype of an exponent without axes, too.
    if isinstance(x, TensorSpec) and not operand(y).shape and getattr(y, "dtype", None):
        is_short_cut |= dtype_of(x, y) != x.dtype
    return call(UFUNCS["power"], bare(x) if is_short_cut else x, y, out=out)


_CALLS: Final[dict[str, Rule]] = {name: partial(call, ufunc) for name, ufunc in UFUNCS.items()}
FUNCTIONS: Final[dict[str, Rule]] = {
    **_CALLS,
    **{f"{op}.outer": partial(outer, ufunc) for op, ufunc in UFUNCS.items() if ufunc.inputs == 2},
    **by_name(divmod_, select, round_, angle, nan_to_num, isclose, allclose),
    **dict.fromkeys(("isposinf", "isneginf", "isreal", "iscomplex"), partial(mapped, _truth)),
    **dict.fromkeys(("real", "imag"), component),
    "around": round_,
    "clip": clip_function,
    "sinc": partial(mapped, dtypes.inexact),
}
METHODS: Final[dict[str, Rule]] = {
    **{m: rule for s, op in _ARITHMETIC.items() for m, rule in operators(s, _CALLS[op]).items()},
    **operators("pow", _power),
    **{f"__{symbol}__": _CALLS[op] for symbol, op in _OTHER_OPERATORS.items()},
    **by_name(clip, round_, conjugate),
    "conj": conjugate,
}
ATTRIBUTES: Final[dict[str, Rule]] = dict.fromkeys(("real", "imag"), component)
