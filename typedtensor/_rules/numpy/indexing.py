"""Reading and writing by index, and iteration."""

from typing import Final

from typedtensor._rules import conversion, indexing, reshaping
from typedtensor._rules.dialect import Held
from typedtensor._rules.numpy.operands import array, bare, flat, own, remaining
from typedtensor._rules.shapes import ANY_SHAPE, is_ranked, replace_axis, size_at, with_rank
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    ANY_DTYPE,
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    by_name,
    may_be,
    scalar_kind,
)


def getitem(x: object, index: object, /) -> object:
    part = indexing.getitem(own(x), index)
    is_view = index is ... or (isinstance(index, tuple) and ... in index)
    return part if is_view and part.shape != ANY_SHAPE else _element(part)


def setitem(x: object, index: object, value: object, /) -> None:
    part = indexing.getitem(own(x), index)
    # An array of objects or of records may take a whole sequence for one element.
    is_opaque = part.dtype == ANY_DTYPE and not (part.shape and isinstance(value, TensorSpec))
    indexing.setitem(bare(x), index, UNKNOWN if is_opaque else bare(value))


def iter_(x: object, /) -> object:
    return Held("typing.Iterator", Repeated(_element(conversion.iter_(own(x))), conversion.len_(x)))


def item(x: object, /) -> object:
    return conversion.item(own(x))


def take(a: object, indices: object, axis: object = None, *, mode: object = "raise") -> object:
    source = _along(own(a), axis)
    if mode != "raise" or may_be(array(indices).dtype, "bool"):
        indices = bare(indices)
    return _element(indexing.take(source, indices, 0 if axis is None else axis))


def take_along_axis(arr: object, indices: object, axis: object = -1) -> TensorSpec:
    return indexing.take_along_axis(_along(own(arr), axis), indices, 0 if axis is None else axis)


def put_along_axis(arr: object, indices: object, values: object, axis: object) -> None:
    setitem(take_along_axis(arr, indices, axis), ..., values)


def add_at(a: object, indices: object, b: object, /) -> None:
    setitem(a, indices, b)


def copyto(dst: object, src: object, *, where: object = True) -> None:
    setitem(dst, ..., src)
    reshaping.broadcast_to(bare(where), own(dst).shape)


def compress(condition: object, a: object, axis: object = None) -> TensorSpec:
    with_rank(array(condition).shape, 1, "a condition")
    source = _along(own(a), axis)
    return source.with_shape(replace_axis(source.shape, 0 if axis is None else axis, UNKNOWN))


def extract(condition: object, arr: object) -> TensorSpec:
    return array(arr).with_shape((UNKNOWN,))


def delete(arr: object, obj: object, axis: object = None) -> TensorSpec:
    source, axis = _along(array(arr), axis), 0 if axis is None else axis
    size = size_at(source.shape, axis) - 1 if scalar_kind(obj) == "integer" else UNKNOWN
    if scalar_kind(obj) == "integer":
        indexing.take(source, obj, axis)
    return source.with_shape(replace_axis(source.shape, axis, size))


def insert(arr: object, obj: object, values: object, axis: object = None) -> TensorSpec:
    source, axis = _along(array(arr), axis), 0 if axis is None else axis
    given = array(values).shape
    is_one = scalar_kind(obj) == "integer" and is_ranked(given) and len(given) < len(source.shape)
    size = size_at(source.shape, axis) + 1 if is_one and is_ranked(source.shape) else UNKNOWN
    return source.with_shape(replace_axis(source.shape, axis, size))


def nonzero(a: object, /) -> object:
    shape, positions = own(a).shape, TensorSpec("int64", (UNKNOWN,))
    conversion.len_(array(a))
    return (positions,) * len(shape) if is_ranked(shape) else Repeated(positions)


def flatnonzero(a: object) -> TensorSpec:
    return TensorSpec("int64", (UNKNOWN,))


def argwhere(a: object) -> TensorSpec:
    shape = array(a).shape
    return TensorSpec("int64", (UNKNOWN, len(shape) if is_ranked(shape) else UNKNOWN))


def unravel_index(indices: object, shape: object, order: object = "C") -> object:
    if not (isinstance(shape, tuple) and is_ranked(shape)):
        raise Untracked
    return (remaining(array(indices).with_dtype("int64")),) * len(shape)


def _along(source: TensorSpec, axis: object) -> TensorSpec:
    """Without an axis, these functions work on the flattened array."""
    if axis is not None and not scalar_kind(axis):
        raise Untracked
    return flat(source) if axis is None else source


def _element(part: TensorSpec) -> object:
    """An element of an array of objects may be anything."""
    if not part.shape and part.dtype == ANY_DTYPE:
        raise Untracked
    return remaining(part)


FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(take, take_along_axis, put_along_axis, compress, extract, delete, insert),
    **by_name(copyto, nonzero, flatnonzero, argwhere, unravel_index),
    **dict.fromkeys(("add.at", "subtract.at", "maximum.at", "minimum.at"), add_at),
}
METHODS: Final[dict[str, Rule]] = {
    **by_name(take, nonzero, item),
    "__getitem__": getitem,
    "__setitem__": setitem,
    "__iter__": iter_,
}
