"""Rules of the ops that regroup or reorder axes and keep every element."""

from collections import Counter
from dataclasses import replace

from typedtensor._errors import ShapeError
from typedtensor._rules.refusals import clash, extended, mismatch, refused, reworded
from typedtensor._rules.shapes import (
    ANY_AXES,
    ANY_SHAPE,
    Segment,
    Shape,
    Sizes,
    blurred,
    broadcast,
    fits_into,
    is_ranked,
    leading_sizes,
    locate,
    locate_all,
    replace_axis,
    show,
    size_at,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Quotient,
    Size,
    Vague,
    are_distinct,
    assume_exact,
    differ,
    differ_as_names,
    divide,
    product,
    symbols,
)
from typedtensor._rules.specs import (
    Finding,
    TensorSpec,
    as_shape,
    as_tensor,
    by_name,
    count_given,
    is_listed,
    spelled_shape,
)


class NewAxisError(ShapeError, IndexError):
    """A new axis is out of range. The array API asks for an `IndexError` there."""


def reshape(x: object, /, *sizes: object, shape: object = None, copy: object = None) -> TensorSpec:
    tensor = as_tensor(x)
    wanted = spelled_shape(sizes) if shape is None else as_shape(shape)
    if wanted.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in wanted):
        raise refused("shape", f"needs sizes of at least 0 and at most one -1, not {show(wanted)}")
    result = tuple(_inferred(tensor.shape, wanted) if size == -1 else size for size in wanted)
    before, after = _sizes_apart_from_segments(tensor.shape, result)
    if -1 not in wanted and differ(product(before), product(after)):
        raise clash(
            f"cannot turn {show(tensor.shape)} into {show(wanted)}: "
            f"{product(before)} elements are not {product(after)}",
            product(before),
            product(after),
        )
    return replace(tensor.with_shape(result), findings=scrambles(tensor.shape, result))


def flatten(x: object, /, start_axis: object = 0, end_axis: object = -1) -> TensorSpec:
    tensor = as_tensor(x)
    shape = tensor.shape or (1,)
    start = 0 if start_axis == 0 else locate(shape, start_axis)
    if start is None and start_axis == len(leading_sizes(shape)):
        start = len(leading_sizes(shape))
    end = len(shape) - 1 if end_axis == -1 else locate(shape, end_axis)
    if start is None or end is None:
        return tensor.with_shape(ANY_SHAPE)
    if start > end:
        raise refused(
            "axis", f"got start axis {start_axis} after end axis {end_axis} of {show(shape)}"
        )
    joined = shape[start : end + 1]
    size = _merged(joined) if is_ranked(joined) else UNKNOWN
    return tensor.with_shape((*shape[:start], size, *shape[end + 1 :]))


def unflatten(x: object, /, axis: object, shape: object) -> TensorSpec:
    tensor = as_tensor(x)
    size = size_at(tensor.shape, axis)
    try:
        parts = reshape(TensorSpec(shape=(size,)), shape).shape
    except ShapeError as error:
        raise reworded(
            error, f"cannot cut axis {axis} of {show(tensor.shape)} into {show(as_shape(shape))}"
        ) from None
    return tensor.with_shape(replace_axis(tensor.shape, axis, *parts))


def expand_dims(x: object, /, axis: object = 0) -> TensorSpec:
    tensor = as_tensor(x)
    axes = list(axis) if isinstance(axis, tuple | list) else [axis]
    places = [place for place in axes if isinstance(place, int)]
    shape = tensor.shape
    if len(places) < len(axes):
        known_rank = is_ranked(shape) and count_given(axis)
        return tensor.with_shape(blurred((*shape, *[1] * len(axes))) if known_rank else ANY_SHAPE)
    if is_ranked(shape):
        rank = len(shape) + len(places)
        if not all(-rank <= place < rank for place in places):
            raise refused(
                "axis",
                f"cannot add axis {axis} to {show(shape)}: it would have rank {rank}",
                cls=NewAxisError,
            )
        places = [place % rank for place in places]
        if len(set(places)) < len(places):
            raise refused("axis", f"got the same axis twice in {axis}")
    for place in sorted(places, key=abs):
        flip = -1 if place < 0 else 1
        seen, offset = shape[::flip], ~place if place < 0 else place
        if offset > len(leading_sizes(seen)):
            return tensor.with_shape(ANY_SHAPE)
        shape = (*seen[:offset], 1, *seen[offset:])[::flip]
    return tensor.with_shape(shape)


def squeeze(x: object, /, axis: object) -> TensorSpec:
    tensor = as_tensor(x)
    places = locate_all(tensor.shape, axis)
    if places is None:
        return tensor.with_shape(ANY_SHAPE)
    for place in axis if isinstance(axis, tuple | list) else [axis]:
        if differ(size := size_at(tensor.shape, place), 1):
            raise clash(
                f"cannot drop axis {place} of {show(tensor.shape)}: it is {size}, not 1", size, 1
            )
    return tensor.with_shape(tuple(s for i, s in enumerate(tensor.shape) if i not in places))


def permute_dims(x: object, /, axes: object) -> TensorSpec:
    tensor = as_tensor(x)
    if not is_listed(axes):
        return tensor.with_shape(blurred(tensor.shape))
    shape = with_rank(tensor.shape, len(axes), why=f" for the order {show(axes)}")
    places = locate_all(shape, axes)
    return tensor.with_shape(blurred(shape) if places is None else tuple(shape[i] for i in places))


def permute(x: object, /, *order: object, axes: object = None) -> TensorSpec:
    spelled = spelled_shape(order) if axes is None else as_shape(axes)
    return permute_dims(x, spelled if is_ranked(spelled) else UNKNOWN)


def transpose(x: object, /, *order: object, axes: object = None) -> TensorSpec:
    if axes is not None or order not in ((), (None,)):
        return permute(x, *order, axes=axes)
    tensor = as_tensor(x)
    return tensor.with_shape(tensor.shape[::-1] if is_ranked(tensor.shape) else ANY_SHAPE)


def transpose_2d(x: object, /) -> TensorSpec:
    tensor = as_tensor(x)
    try:
        return tensor.with_shape(with_rank(tensor.shape, 2)[::-1])
    except ShapeError as error:
        raise extended(error, "; use mT or permute") from None


def matrix_transpose(x: object, /) -> TensorSpec:
    tensor = as_tensor(x)
    batch, (rows, columns) = split_last(tensor.shape, 2)
    return tensor.with_shape((*batch, columns, rows))


def swapaxes(x: object, /, axis1: object, axis2: object) -> TensorSpec:
    tensor = as_tensor(x)
    first, second = size_at(tensor.shape, axis1), size_at(tensor.shape, axis2)
    if locate(tensor.shape, axis1) is None or locate(tensor.shape, axis2) is None:
        return tensor.with_shape(blurred(tensor.shape))
    return tensor.with_shape(replace_axis(replace_axis(tensor.shape, axis1, second), axis2, first))


def moveaxis(x: object, source: object, destination: object, /) -> TensorSpec:
    tensor = as_tensor(x)
    sources, targets = locate_all(tensor.shape, source), locate_all(tensor.shape, destination)
    if sources is None or targets is None:
        return tensor.with_shape(blurred(tensor.shape))
    if len(sources) != len(targets):
        raise refused(
            "axis", f"needs as many destinations as sources, not {source} to {destination}"
        )
    if len(sources) > 1 and not is_ranked(tensor.shape):
        return tensor.with_shape(ANY_SHAPE)
    axes = [size for place, size in enumerate(tensor.shape) if place not in sources]
    for target, place in sorted(zip(targets, sources, strict=True)):
        axes.insert(target, tensor.shape[place])
    return tensor.with_shape(tuple(axes))


def broadcast_to(x: object, /, shape: object) -> TensorSpec:
    tensor, wanted = as_tensor(x), require_sizes(as_shape(shape))
    if not fits_into(tensor.shape, wanted):
        raise mismatch(
            f"cannot broadcast {show(tensor.shape)} to {show(wanted)}",
            tensor.shape,
            wanted,
            broadcasts=True,
        )
    return tensor.with_shape(wanted)


def broadcast_arrays(*arrays: object) -> tuple[TensorSpec, ...]:
    tensors = [as_tensor(array) for array in arrays]
    shape = broadcast(*(tensor.shape for tensor in tensors))
    return tuple(tensor.with_shape(shape) for tensor in tensors)


def broadcast_shapes(*shapes: object) -> object:
    shape = broadcast(*map(as_shape, shapes))
    return shape if is_ranked(shape) else UNKNOWN


def require_sizes(shape: Shape) -> Shape:
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise refused("shape", f"needs sizes of at least 0, not {show(shape)}")
    return shape


def _sizes_apart_from_segments(left: Shape, right: Shape) -> tuple[Sizes, Sizes]:
    """The sizes that must have equal products, which is known if the segments cancel."""
    segments = [[axis for axis in shape if isinstance(axis, Segment)] for shape in (left, right)]
    if segments[0] != segments[1] or ANY_AXES in left:
        return (UNKNOWN,), (UNKNOWN,)
    return (
        tuple(size for size in left if not isinstance(size, Segment)),
        tuple(size for size in right if not isinstance(size, Segment)),
    )


def _inferred(shape: Shape, wanted: Shape) -> Size:
    """The size that -1 stands for."""
    before, after = _sizes_apart_from_segments(shape, tuple(s for s in wanted if s != -1))
    if 0 in wanted:
        raise refused("shape", f"cannot work out the -1 in {show(wanted)}, which also holds a 0")
    if Counter(after) <= Counter(before) and not any(isinstance(s, Vague) for s in before):
        return _merged(tuple((Counter(before) - Counter(after)).elements()))
    total, given = product(before), product(after)
    if divide(total, given) * given != total:
        total, given = (assume_exact(size, everywhere=True) for size in (total, given))
    size = assume_exact(divide(total, given))
    if isinstance(size, int) and differ(size * given, total):
        raise refused(
            "shape",
            f"cannot turn {show(shape)} into {show(wanted)}: "
            f"{total} elements do not divide by {given}",
        )
    return size


def _merged(sizes: Sizes) -> Size:
    """The size of axes made one. Those that were cut into blocks, `(H//8, 8)`, are whole again."""
    blocks = Counter[Size](
        factor.denominator
        for size in sizes
        if isinstance(size, Formula)
        for factor in size.terms[0][0]
        if isinstance(factor, Quotient)
    )
    rest = Counter(sizes) - blocks
    if blocks and rest + blocks == Counter(sizes):
        kept = product(size for size in rest.elements() if isinstance(size, int))
        named = product(
            [*blocks.elements(), *(s for s in rest.elements() if not isinstance(s, int))]
        )
        return kept * assume_exact(named, everywhere=True)
    return assume_exact(product(sizes))


def _pools_axes(before: Sizes, after: Sizes) -> bool:
    """Whether a size divides several axes together, as a -1 does that makes any totals agree."""
    factors = (f for size in after if isinstance(size, Formula) for f in size.terms[0][0])
    return any(
        not any({*symbols(factor.numerator)} <= {*symbols(size)} for size in before)
        for factor in factors
        if isinstance(factor, Quotient)
    )


def scrambles(before: Shape, after: Shape) -> tuple[Finding, ...]:
    """A named size that a reshape moves without a transpose, which mixes up its elements."""

    def strides(shape: Shape, size: Size) -> list[Size]:
        # With equal totals, the product after an axis tells as much as the product before it.
        rests = [shape[place + 1 :] for place, axis in enumerate(shape) if axis == size]
        return [product(rest) if is_ranked(rest) else UNKNOWN for rest in rests]

    def is_shared(shape: Shape, size: Formula) -> bool:
        # From `(T, T + 1)` to `(T + 1, T)`, the two `T`s need not be one axis.
        others = [axis for axis in shape if isinstance(axis, Formula) and axis != size]
        names = {*symbols(size)}
        return any(names & {*factors} for axis in others for factors, _ in axis.terms)

    def are_apart(first: Size, second: Size) -> bool:
        if are_distinct(first, second):
            return True
        return differ_as_names(first, second) and _are_plain_ints_free(before, after)

    for size in before:
        if isinstance(size, Formula) and size in after:
            front = before[: before.index(size)]
            is_in_place = front == after[: after.index(size)]
            is_in_place &= {SOME, UNKNOWN, ANY_AXES}.isdisjoint(front)
            if is_in_place or (is_shared(before, size) and is_shared(after, size)):
                continue
            old, new = strides(before, size), strides(after, size)
            if all(are_apart(first, second) for first in old for second in new):
                message = f"from {show(before)} to {show(after)} scrambles axis {size}"
                note = (
                    "reshape keeps the elements in order: split or merge neighbouring axes only, "
                    f"and move {size} with swapaxes or permute"
                )
                return (Finding("tensor-reshape", message, note),)
    return ()


def _are_plain_ints_free(before: Shape, after: Shape) -> bool:
    """Where no plain `int` need equal another size, each is as good as a name. An axis may be 1."""
    sizes = _sizes_apart_from_segments(before, after)
    names = {name for size in (*sizes[0], *sizes[1]) for name in symbols(size)}
    is_closed = not differ_as_names(*map(product, sizes)) and not any(n.is_axis for n in names)
    return is_closed and not _pools_axes(*sizes)


RULES = {
    **by_name(reshape, flatten, expand_dims, squeeze, permute_dims, permute, transpose, swapaxes),
    **by_name(moveaxis, matrix_transpose, broadcast_to, broadcast_arrays, broadcast_shapes),
    "unflatten": unflatten,
    "unsqueeze": expand_dims,
    "T": transpose_2d,
    "mT": matrix_transpose,
    "linalg.matrix_transpose": matrix_transpose,
}
