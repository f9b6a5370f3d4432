"""Python's operations on values that are only partly known, such as `shape[:-1] + (d // h,)`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Final

from typedtensor._rules import catalog
from typedtensor._rules.promotion import RANK
from typedtensor._rules.shapes import (
    ANY_AXES,
    Segment,
    leading_sizes,
    trailing_sizes,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Size,
    divide,
    product,
)
from typedtensor._rules.specs import (
    Repeated,
    Scalar,
    TensorSpec,
    as_shape,
    as_size,
    scalar_kind,
)
from typedtensor.mypy_plugin.terms import reading

SOME_INTEGER: Final = Scalar("integer")
_ON_SIZES: Final[dict[str, Callable[[Size, Size], Size]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": divide,
}
_ON_INTEGERS: Final[dict[str, Callable[[int, int], int]]] = {
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
# A larger power or shift is no size, and working it out could take for ever.
_LARGEST_EXPONENT: Final = 64
LONGEST_SEQUENCE: Final = 64


class Run(Repeated):
    """Any number of items, spliced into a sequence."""


def either(values: Sequence[object]) -> object:
    """What is known of a value that is one of these."""
    if all(value == values[0] and type(value) is type(values[0]) for value in values):
        return values[0]
    tensors = [value for value in values if isinstance(value, TensorSpec)]
    kinds = [kind for value in values if (kind := scalar_kind(value))]
    if tensors and len(tensors) + len(kinds) == len(values):
        # One of Python's scalars fits wherever the tensor does. One of NumPy's is data.
        held = [value.dtype for value in values if isinstance(value, Scalar) and value.dtype]
        if tensors[0].library == "numpy":
            tensors += [TensorSpec(dtype, (), library="numpy") for dtype in held]
        return reading.either_tensor(tensors)
    return Scalar(max(kinds, key=RANK.__getitem__)) if len(kinds) == len(values) else UNKNOWN


def without_runs(items: list[object]) -> list[object] | Repeated:
    """A run among sizes is a segment of a shape; among other items it hides their number."""
    if not any(isinstance(item, Run) for item in items):
        return items
    flat = [item.item if isinstance(item, Run) else item for item in items]
    sizes = [item for item in flat if isinstance(item, Segment) or scalar_kind(item) == "integer"]
    if sizes and len(sizes) + flat.count(UNKNOWN) == len(flat):
        return [ANY_AXES if isinstance(item, Run) else item for item in items]
    return Repeated(either(flat), sum(i.length if isinstance(i, Run) else 1 for i in items))


def loosened(value: object) -> object:
    """A value whose `int`s are untracked: mypy inferred them, so they are nobody's claim."""
    if isinstance(value, tuple):
        return tuple(map(loosened, value))
    if isinstance(value, TensorSpec):
        return replace(value, shape=tuple(UNKNOWN if s is SOME else s for s in value.shape))
    return SOME_INTEGER if value is SOME else value


def tensor_length(tensor: TensorSpec) -> Size:
    try:
        return as_size(catalog.apply("len", [tensor], {}))
    except catalog.REFUSALS:
        return UNKNOWN


def item_at(sequence: object, index: object, otherwise: object) -> object:
    """`sequence[index]`, if the index is constant and no segment hides what it picks."""
    if not isinstance(sequence, list | tuple):
        return loosened(otherwise)
    shape = as_shape(sequence)
    first, last = len(leading_sizes(shape)), len(trailing_sizes(shape))
    if isinstance(index, int) and -last <= index < first:
        return sequence[index]
    if isinstance(index, slice) and index.step in (None, 1, -1):
        bounds = [bound for bound in (index.start, index.stop) if bound is not None]
        if all(isinstance(bound, int) and -last <= bound <= first for bound in bounds):
            return sequence[index]
    return loosened(otherwise)


def arithmetic(symbol: str, left: object, right: object) -> object:
    match symbol, left, right:
        case "+", list() | tuple() as first, list() | tuple() as second:
            return type(first)([*first, *second])
        case "*", list() | tuple() as items, int() as times if times <= LONGEST_SEQUENCE:
            return items * times
        case "*", list() as items, Formula() as times if items:
            return Repeated(either(items), len(items) * times)
        case "**", _, int() as exponent if 0 <= exponent <= _LARGEST_EXPONENT:
            return product([as_size(left)] * exponent)
    if scalar_kind(left) != "integer" or scalar_kind(right) != "integer":
        return UNKNOWN
    if symbol in _ON_SIZES:
        return _ON_SIZES[symbol](as_size(left), as_size(right))
    if symbol in _ON_INTEGERS and isinstance(left, int) and isinstance(right, int):
        is_small = symbol == "%" or right <= _LARGEST_EXPONENT
        return _ON_INTEGERS[symbol](left, right) if right > 0 and is_small else UNKNOWN
    return SOME if SOME in (left, right) else UNKNOWN
