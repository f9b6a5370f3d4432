"""The functions that join arrays, and those that cut them."""

from collections.abc import Callable
from functools import partial
from typing import Final

from typedtensor._rules import conversion, joining
from typedtensor._rules.dialect import Held
from typedtensor._rules.numpy.creation import at_least, at_least_3d, spaced
from typedtensor._rules.numpy.dtypes import asked, common, resolved
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    dtype_of,
    flat,
    own,
    ranked,
    typed,
    weak_dtype,
)
from typedtensor._rules.shapes import ANY_SHAPE, is_ranked, replace_axis, size_at
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    by_name,
    is_listed,
    scalar_kind,
)


def concatenate(arrays: object, /, axis: object = 0, *, dtype: object = None) -> TensorSpec:
    return _joined(joining.concat, arrays, array, axis, dtype)


def stack(arrays: object, axis: object = 0, *, dtype: object = None) -> TensorSpec:
    return _joined(joining.stack, arrays, array, axis, dtype)


def vstack(tup: object, *, dtype: object = None) -> TensorSpec:
    return _joined(joining.concat, tup, partial(_raised, 2), 0, dtype)


def hstack(tup: object, *, dtype: object = None) -> TensorSpec:
    shapes = [at_least(1, item).shape for item in _items(tup)]
    ranks = [len(shape) for shape in shapes if is_ranked(shape)]
    axis = int(ranks[0] > 1) if ranks else UNKNOWN
    return _joined(joining.concat, tup, partial(at_least, 1), axis, dtype)


def dstack(tup: object) -> TensorSpec:
    return _joined(joining.concat, tup, at_least_3d, 2, None)


def column_stack(tup: object) -> TensorSpec:
    return _joined(joining.concat, tup, _column, 1, None)


def append(arr: object, values: object, axis: object = None) -> TensorSpec:
    return concatenate([arr, values], axis)


def block(arrays: object) -> TensorSpec:
    leaves, depth = [arrays], 0
    while leaves and all(isinstance(leaf, list) for leaf in leaves):
        leaves, depth = [item for leaf in leaves for item in _items(leaf)], depth + 1
    if not all(isinstance(leaf, TensorSpec) or scalar_kind(leaf) for leaf in leaves):
        raise Untracked
    rank = max([depth, *(len(ranked(leaf)) for leaf in leaves)])

    def built(part: object, axis: int) -> TensorSpec:
        if not isinstance(part, list):
            return at_least(rank, part)
        return concatenate([built(item, axis + 1) for item in part], axis)

    return built(arrays, -depth)


def by_rows(maker: object, key: object, /) -> TensorSpec:
    """`r_[...]`."""
    return _indexed(key, partial(at_least, 1), 0)


def by_columns(maker: object, key: object, /) -> TensorSpec:
    """`c_[...]`."""
    return _indexed(key, _column, -1)


def split(ary: object, indices_or_sections: object, axis: object = 0) -> object:
    return _as_list(joining.split(own(ary), indices_or_sections, axis))


def array_split(ary: object, indices_or_sections: object, axis: object = 0) -> object:
    source, count = own(ary), indices_or_sections
    size = size_at(source.shape, axis)
    if is_listed(count) or count == 1:
        return split(ary, count, axis)
    if isinstance(count, int) and isinstance(size, int) and 0 < count <= size + 64:
        ends = [part * (size // count) + min(part, size % count) for part in range(1, count)]
        return split(ary, ends, axis)
    return _as_list(Repeated(source.with_shape(replace_axis(source.shape, axis, UNKNOWN))))


def hsplit(ary: object, indices_or_sections: object) -> object:
    return split(ary, indices_or_sections, int(len(ranked(ary)) > 1))


def vsplit(ary: object, indices_or_sections: object) -> object:
    size_at(own(ary).shape, 1)
    return split(ary, indices_or_sections)


def unstack(x: object, /, *, axis: object = 0) -> object:
    if len(own(x).shape) < 2:
        size_at(array(x).shape, axis)
        raise Untracked
    return joining.unstack(array(x), axis)


def diff(
    a: object, n: object = 1, axis: object = -1, prepend: object = None, append: object = None
) -> TensorSpec:
    if n == 0:
        raise Untracked
    edge = TensorSpec(shape=replace_axis(own(a).shape, axis, 1))
    parts = [part for part in (prepend, append) if part is not None]
    first, last = (
        None if part is None else edge if not array(part).shape else bare(part)
        for part in (prepend, append)
    )
    if any(array(part).shape == ANY_SHAPE for part in parts):
        return TensorSpec(dtype_of(a, *parts), replace_axis(edge.shape, axis, UNKNOWN))
    result = joining.diff(bare(a), axis=axis, n=n, prepend=first, append=last)
    return typed(result, dtype_of(a, *parts))


def ediff1d(ary: object) -> TensorSpec:
    return diff(flat(ary))


def _items(arrays: object) -> list[object]:
    """An array is the sequence of its rows."""
    if isinstance(arrays, TensorSpec):
        return [conversion.iter_(arrays)]
    if isinstance(arrays, Repeated):
        return [arrays.item]
    if not is_listed(arrays):
        raise Untracked
    return list(arrays)


def _joined(
    join: Callable[[object, object], TensorSpec],
    arrays: object,
    prepare: Callable[[object], TensorSpec],
    axis: object,
    dtype: object,
) -> TensorSpec:
    items = _items(arrays)
    parts = [bare(prepare(item)) for item in items]
    if is_listed(arrays):
        result = join(parts, axis)
    else:
        result = join(Repeated(parts[0], size_at(array(arrays).shape, 0)), axis)
    return typed(result, asked(dtype, dtype_of(*items)))


def _raised(rank: int, value: object) -> TensorSpec:
    """As `at_least`. Where the rank is unknown, the others that it joins will tell."""
    made = at_least(rank, value)
    return made if is_ranked(made.shape) or made.shape == array(value).shape else bare(UNKNOWN)


def _column(value: object) -> TensorSpec:
    shape = array(value).shape
    if not is_ranked(shape):
        return _raised(2, value)
    return array(value).with_shape((*shape, 1, 1)[:2] if len(shape) < 2 else shape)


def _indexed(key: object, prepare: Callable[[object], TensorSpec], axis: int) -> TensorSpec:
    # A string in front is a directive, which changes the axis and the rank.
    given = key if isinstance(key, tuple) else (key,)
    if not is_listed(given) or not given or isinstance(given[0], str | Repeated):
        raise Untracked
    items = [spaced(item) if isinstance(item, slice) else item for item in given]
    result = _joined(joining.concat, items, prepare, axis, None)
    return typed(result, resolved(common, *map(weak_dtype, items)))


def _as_list(parts: object) -> Held:
    assert isinstance(parts, tuple | Repeated)
    return Held("builtins.list", parts)


FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(concatenate, stack, vstack, hstack, dstack, column_stack, append, block),
    **by_name(split, array_split, hsplit, vsplit, unstack, diff, ediff1d),
    "concat": concatenate,
}
INDEXERS: Final[dict[str, Rule]] = {"r_": by_rows, "c_": by_columns}
