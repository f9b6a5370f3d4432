"""PyTorch's ops that broadcast their operands, and their forms in place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Final

from typedtensor._rules.domains import ALL, BITS, NUMBERS, REAL, REAL_NUMBERS, Domain, kept, truth
from typedtensor._rules.elementwise import combined
from typedtensor._rules.promotion import inexact, real_part
from typedtensor._rules.refusals import mismatch, refused
from typedtensor._rules.shapes import fits_into, show
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    ANY_DTYPE,
    Rule,
    Scalar,
    TensorSpec,
    Untracked,
    as_tensor,
    by_name,
    require,
)
from typedtensor._rules.torch.dtypes import (
    FLOATS,
    FRACTIONS,
    KEPT,
    REAL_KEPT,
    REAL_TO_FRACTIONS,
    TO_FRACTIONS,
    dtype_of,
    in_domain,
    promoted,
    require_holds,
    shared,
)
from typedtensor._rules.torch.reductions import nonzero

Elementwise = Callable[..., TensorSpec]


def unary(domain: Domain, input: object, *args: object, **options: object) -> TensorSpec:
    tensor = as_tensor(input)
    return tensor.with_dtype(in_domain(domain, tensor.dtype))


def binary(domain: Domain, input: object, other: object, **options: object) -> TensorSpec:
    return combined(in_domain(domain, promoted(input, other)), input, other)


def add(input: object, other: object, *, alpha: object = 1) -> TensorSpec:
    return binary(KEPT, input, other)


def sub(input: object, other: object, *, alpha: object = 1) -> TensorSpec:
    if "bool" in (dtype_of(input), dtype_of(other)):
        raise refused("dtype", "cannot take bool values; invert a mask with ~, or convert it")
    return binary(KEPT, input, other)


def div(input: object, other: object, *, rounding_mode: object = None) -> TensorSpec:
    if not isinstance(rounding_mode, str | None):
        return combined(ANY_DTYPE, input, other)
    return binary(TO_FRACTIONS if rounding_mode is None else _WHOLE, input, other)


def pow_(input: object, exponent: object) -> TensorSpec:
    result = binary(KEPT, input, exponent)
    if isinstance(exponent, int) and exponent < 0:
        require(result.dtype, ("floating", "complex"), "values for a negative power")
    return result


def clamp(input: object, min: object = None, max: object = None) -> TensorSpec:
    operands = [input, *(bound for bound in (min, max) if bound is not None)]
    return combined(in_domain(REAL_KEPT, promoted(*operands)), *operands)


def clamp_min(input: object, min: object) -> TensorSpec:
    return clamp(input, min)


def clamp_max(input: object, max: object) -> TensorSpec:
    return clamp(input, max)


def where(condition: object, input: object = None, other: object = None) -> object:
    if input is None:
        return nonzero(condition, as_tuple=True)
    if dtype_of(condition) != "uint8":
        require(dtype_of(condition), ("bool",), "values as its condition")
    return combined(promoted(input, other), condition, input, other)


def where_else(input: object, condition: object, other: object) -> object:
    return where(condition, input, other)


def masked_fill(input: object, mask: object, value: object) -> TensorSpec:
    require(dtype_of(mask), ("bool",), "values as its mask")
    return combined(dtype_of(input), input, mask)


def masked_select(input: object, mask: object) -> TensorSpec:
    return TensorSpec(masked_fill(input, mask, 0).dtype, (UNKNOWN,))


def lerp(input: object, end: object, weight: object) -> TensorSpec:
    return combined(in_domain(FRACTIONS, promoted(input, end)), input, end, weight)


def addcmul(input: object, tensor1: object, tensor2: object, *, value: object = 1) -> TensorSpec:
    return combined(promoted(input, tensor1, tensor2), input, tensor1, tensor2)


def isclose(input: object, other: object, *args: object, **options: object) -> TensorSpec:
    shared(input=input, other=other)
    return combined("bool", input, other)


def allclose(input: object, other: object, *args: object, **options: object) -> Scalar:
    isclose(input, other)
    return Scalar("bool")


def from_parts(first: object, second: object, /) -> TensorSpec:
    """`complex` and `polar`."""
    dtype = in_domain(FLOATS, shared(first=first, second=second))
    return combined(promoted(TensorSpec(dtype, (1,)), 1j), first, second)


def in_place(rule: Elementwise) -> Elementwise:
    """The form of an op that writes into its first operand."""

    @wraps(rule)
    def writing(input: object, /, *args: object, **options: object) -> TensorSpec:
        target, result = as_tensor(input), rule(input, *args, **options)
        require_fits(result, target)
        require_holds(target.dtype, result.dtype)
        return replace(target, findings=result.findings)

    return writing


def require_fits(value: object, target: TensorSpec) -> None:
    if not fits_into(shape := as_tensor(value).shape, target.shape):
        words = f"cannot write shape {show(shape)} into {show(target.shape)}"
        raise mismatch(words, shape, target.shape, broadcasts=True)


def _operator(rule: Elementwise, is_reflected: bool, input: object, other: object) -> TensorSpec:
    if other is None or isinstance(other, str | list | tuple):
        # Python answers `x == None` itself.
        raise Untracked
    return rule(other, input) if is_reflected else rule(input, other)


def _each(rule: Elementwise, *groups: tuple[Domain, str]) -> dict[str, Elementwise]:
    return {name: partial(rule, domain) for domain, names in groups for name in names.split()}


_WHOLE: Final = Domain(REAL_NUMBERS, kept)
_UNARY: Final = _each(
    unary,
    (TO_FRACTIONS, "acos acosh asin asinh atan atanh arccos arcsin arctan arctanh cos cosh sin"),
    (TO_FRACTIONS, "sinc sinh tan tanh exp exp2 expm1 log log10 log1p log2"),
    (TO_FRACTIONS, "reciprocal rsqrt sigmoid sqrt"),
    (REAL_TO_FRACTIONS, "deg2rad rad2deg digamma lgamma erf erfc erfinv logit"),
    (_WHOLE, "ceil floor trunc relu"),
    (Domain(NUMBERS, kept), "round neg negative"),
    (Domain(NUMBERS, real_part), "abs"),
    (Domain(BITS, kept), "bitwise_not"),
    (Domain(ALL, truth), "logical_not"),
    (Domain(ALL, lambda dtype: "int64" if dtype == "bool" else dtype), "square"),
    (KEPT, "nan_to_num sgn"),
    (REAL_KEPT, "sign"),
    (FLOATS, "frac"),
)
_BINARY: Final = _each(
    binary,
    (KEPT, "mul multiply"),
    (TO_FRACTIONS, "true_divide"),
    (_WHOLE, "floor_divide remainder fmod"),
    (REAL_TO_FRACTIONS, "atan2 arctan2 copysign xlogy"),
    (FLOATS, "hypot"),
    (Domain(BITS, kept), "bitwise_and bitwise_or bitwise_xor"),
    (Domain(("integer",), kept), "bitwise_left_shift bitwise_right_shift"),
    (Domain(ALL, truth), "eq ne not_equal logical_and logical_or logical_xor"),
    (Domain(ALL, truth), "lt le gt ge less less_equal greater greater_equal"),
)
# Each of these has a form in place.
_WRITING: Final[dict[str, Elementwise]] = {
    **_UNARY,
    **_BINARY,
    **{rule.__name__: rule for rule in (add, sub, div, clamp, clamp_min, clamp_max, lerp)},
    "pow": pow_,
    "subtract": sub,
    "divide": div,
    "clip": clamp,
    "masked_fill": masked_fill,
    **dict.fromkeys(("addcmul", "addcdiv"), addcmul),
}
_OPERATORS: Final = {
    **{name: name for name in ("add", "sub", "mul", "pow")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}

SHARED: dict[str, Rule] = {
    **_WRITING,
    **by_name(masked_select, isclose, allclose),
    **_each(
        unary,
        (KEPT, "clone conj detach"),
        (FLOATS, "bernoulli"),
        (Domain(ALL, lambda dtype: real_part(inexact(dtype))), "angle"),
        (Domain(ALL, truth), "isfinite isinf isnan"),
        (Domain(REAL, truth), "isneginf isposinf signbit"),
    ),
    **_each(binary, (REAL_KEPT, "maximum minimum fmax fmin"), (FRACTIONS, "logaddexp")),
}
_PARTS: Final = _each(
    unary, (Domain(ALL, real_part), "real"), (Domain(("complex",), real_part), "imag")
)
FUNCTIONS: dict[str, Rule] = {
    **_PARTS,
    **_each(unary, (TO_FRACTIONS, "special.expit")),
    **_each(unary, (REAL_TO_FRACTIONS, "special.erf special.gammaln special.ndtr special.ndtri")),
    "complex": from_parts,
    "polar": from_parts,
    "where": where,
}
METHODS: dict[str, Rule] = {
    **{f"{name}_": in_place(rule) for name, rule in _WRITING.items()},
    **{
        f"__{prefix}{name}__": partial(_operator, form(_WRITING[op]), prefix == "r")
        for name, op in _OPERATORS.items()
        for prefix, form in (("", lambda rule: rule), ("r", lambda rule: rule), ("i", in_place))
    },
    **{
        f"__{name}__": partial(_operator, _BINARY[name], False)
        for name in ("eq", "ne", "lt", "le", "gt", "ge")
    },
    "__neg__": _UNARY["neg"],
    "__pos__": _UNARY["neg"],
    "__abs__": _UNARY["abs"],
    "__invert__": _UNARY["bitwise_not"],
    "where": where_else,
}
ATTRIBUTES: dict[str, Rule] = {**_PARTS, "data": partial(unary, KEPT)}
