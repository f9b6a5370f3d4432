"""The functions that regroup, reorder or repeat the elements of one array."""

from functools import partial
from typing import Final

from typedtensor._rules import joining, linalg, reshaping
from typedtensor._rules.numpy.creation import at_least
from typedtensor._rules.numpy.operands import array, bare, flat, own, ranked, typed
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    blurred,
    is_ranked,
    locate_all,
    replace_axis,
    show,
    size_at,
    split_last,
)
from typedtensor._rules.sizes import UNKNOWN, Formula, has_plain
from typedtensor._rules.specs import (
    Rule,
    TensorSpec,
    Untracked,
    as_shape,
    by_name,
    is_listed,
    scalar_kind,
)


def reshape_method(
    a: object, /, *sizes: object, order: object = "C", copy: object = None
) -> object:
    if not sizes:
        raise Untracked
    result = reshaping.reshape(array(a), *sizes)
    # In Fortran's order, other axes are neighbours.
    return result if order == "C" else result.with_shape(result.shape)


def reshape(a: object, /, shape: object, order: object = "C", *, copy: object = None) -> object:
    return reshape_method(a, shape, order=order)


def ravel(a: object, order: object = "C") -> TensorSpec:
    return reshaping.flatten(array(a))


def resize(a: object, new_shape: object) -> TensorSpec:
    return array(a).with_shape(reshaping.require_sizes(as_shape(new_shape)))


def transpose(a: object, axes: object = None) -> TensorSpec:
    return reshaping.transpose(own(a), axes=axes)


def transpose_method(a: object, /, *axes: object) -> TensorSpec:
    return reshaping.transpose(own(a), *axes)


def matrix_transpose(x: object, /) -> TensorSpec:
    return reshaping.matrix_transpose(own(x))


def swapaxes(a: object, axis1: object, axis2: object) -> TensorSpec:
    return reshaping.swapaxes(own(a), axis1, axis2)


def moveaxis(a: object, source: object, destination: object) -> TensorSpec:
    return reshaping.moveaxis(own(a), source, destination)


def rollaxis(a: object, axis: object, start: object = 0) -> TensorSpec:
    rank = len(ranked(a))
    if not (isinstance(axis, int) and isinstance(start, int)):
        raise Untracked
    size_at(own(a).shape, axis)
    if start != rank:
        size_at(own(a).shape, start)
    before = start + rank if start < 0 else start
    return moveaxis(a, axis, before - (axis % rank < before))


def expand_dims(a: object, axis: object) -> TensorSpec:
    return reshaping.expand_dims(array(a), axis)


def squeeze(a: object, axis: object = None) -> TensorSpec:
    source = own(a)
    if axis is not None and source.shape:
        return reshaping.squeeze(source, axis)
    # A size with a name may be 1 too. Only beside a unit axis is it surely meant to stay.
    are_named = all(isinstance(s, int | Formula) and not has_plain(s) for s in source.shape)
    are_fixed = all(isinstance(size, int) for size in source.shape)
    if not (are_fixed or (are_named and 1 in source.shape)) or axis is not None:
        return source.with_shape(ANY_SHAPE)
    return source.with_shape(tuple(size for size in source.shape if size != 1))


def broadcast_to(array_: object, /, shape: object) -> TensorSpec:
    return reshaping.broadcast_to(array(array_), shape)


def broadcast_arrays(*args: object) -> object:
    return reshaping.broadcast_arrays(*map(array, args))


def flip(m: object, axis: object = None) -> TensorSpec:
    if not own(m).shape:
        raise Untracked
    return joining.flip(array(m), axis)


def flip_along(axis: int, m: object) -> TensorSpec:
    return joining.flip(own(m), axis)


def roll(a: object, shift: object, axis: object = None) -> TensorSpec:
    return joining.roll(array(a), shift, axis)


def rot90(m: object, k: object = 1, axes: object = (0, 1)) -> TensorSpec:
    source = own(m)
    locate_all(source.shape, axes)
    if not (isinstance(k, int) and is_listed(axes) and len(axes) == 2):
        return source.with_shape(blurred(source.shape))
    return reshaping.swapaxes(source, *axes) if k % 2 else source


def repeat(a: object, repeats: object, axis: object = None) -> TensorSpec:
    if axis is not None and not scalar_kind(axis):
        return array(a).with_shape(ANY_SHAPE)
    return joining.repeat(
        at_least(1, a), repeats if scalar_kind(repeats) == "integer" else bare(repeats), axis
    )


def tile(A: object, reps: object) -> TensorSpec:
    return joining.tile(array(A), reps)


def pad(
    array_: object, /, pad_width: object, mode: object = "constant", **options: object
) -> TensorSpec:
    return typed(joining.pad(bare(array_), pad_width, UNKNOWN), array(array_).dtype)


def triangle(m: object, k: object = 0) -> TensorSpec:
    """A vector is taken for each row of a square."""
    shape = array(m).shape
    split_last(shape, 1, "an array")
    if len(shape) < 2 or not is_ranked(shape[-2:]):
        return array(m).with_shape(shape * 2 if is_ranked(shape) else ANY_SHAPE)
    return array(m)


def diag(v: object, k: object = 0) -> TensorSpec:
    return linalg.diag(array(v), k)


def diagflat(v: object, k: object = 0) -> TensorSpec:
    return linalg.diag(flat(v), k)


def diagonal(a: object, offset: object = 0, axis1: object = 0, axis2: object = 1) -> TensorSpec:
    split_last(own(a).shape, 2, "an array")
    return linalg.diagonal(reshaping.moveaxis(array(a), (axis1, axis2), (-2, -1)), offset=offset)


def fill_diagonal(a: object, val: object, wrap: object = False) -> None:
    split_last(array(a).shape, 2, "an array")


def sliding_window_view(x: object, window_shape: object, axis: object = None) -> TensorSpec:
    windows, shape = as_shape(window_shape), array(x).shape
    axes = range(len(ranked(x))) if axis is None else axis if is_listed(axis) else [axis]
    if not is_ranked(windows) or not all(map(scalar_kind, axes)):
        raise Untracked
    if len(windows) != len(axes):
        raise refused("rank", f"needs a window for each of {len(axes)} axes, not {show(windows)}")
    for place, window in zip(axes, windows, strict=True):
        count = size_at(shape, place) - window + 1
        if isinstance(count, int) and count < 1:
            raise refused("shape", f"cannot fit a window {show(windows)} in {show(array(x).shape)}")
        shape = replace_axis(shape, place, count)
    return array(x).with_shape((*shape, *windows))


FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(reshape, ravel, resize, transpose, matrix_transpose, swapaxes, moveaxis, squeeze),
    **by_name(expand_dims, broadcast_to, broadcast_arrays, flip, roll, rot90, repeat, tile, pad),
    **by_name(rollaxis, diag, diagflat, diagonal, fill_diagonal),
    **dict.fromkeys(("tril", "triu"), triangle),
    "permute_dims": transpose,
    "flipud": partial(flip_along, 0),
    "fliplr": partial(flip_along, 1),
    "lib.stride_tricks.sliding_window_view": sliding_window_view,
    "linalg.matrix_transpose": matrix_transpose,
}
METHODS: Final[dict[str, Rule]] = {
    **by_name(ravel, swapaxes, squeeze, repeat, diagonal),
    "flatten": ravel,
    "reshape": reshape_method,
    "transpose": transpose_method,
}
ATTRIBUTES: Final[dict[str, Rule]] = {"T": transpose, "mT": matrix_transpose}
