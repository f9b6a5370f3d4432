"""Rules of reading and writing by index: NumPy's basic and advanced indexing, and `take`."""

from collections.abc import Iterator
from itertools import groupby

from typedtensor._errors import ShapeError
from typedtensor._rules.domains import REAL
from typedtensor._rules.elementwise import require_holds, require_writable
from typedtensor._rules.refusals import mismatch, refused, reworded
from typedtensor._rules.shapes import (
    ANY_AXES,
    ANY_SHAPE,
    Segment,
    Shape,
    Sizes,
    broadcast,
    count_axes,
    fits_into,
    is_ranked,
    leading_sizes,
    replace_axis,
    show,
    size_at,
    split_last,
    trailing_sizes,
    with_rank,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Size,
    Vague,
    differ,
    has_plain,
    is_negative,
    named,
    symbols,
    unless_rounded,
)
from typedtensor._rules.specs import (
    Repeated,
    TensorSpec,
    Untracked,
    as_size,
    as_tensor,
    by_name,
    may_be,
    require,
    scalar_kind,
)


def getitem(x: object, index: object, /) -> TensorSpec:
    tensor = as_tensor(x)
    try:
        return tensor.with_shape(_indexed(tensor.shape, index))
    except Untracked:
        return tensor.with_shape(ANY_SHAPE)


def setitem(x: object, index: object, value: object, /) -> None:
    target, given = getitem(x, index), as_tensor(value)
    shape = given.shape
    # NumPy lets the value have extra unit axes in front.
    while len(shape) > len(target.shape) and (
        isinstance(shape[0], Segment) or not differ(shape[0], 1)
    ):
        shape = shape[1:]
    if not fits_into(shape, target.shape):
        raise mismatch(
            f"cannot write shape {show(given.shape)} into {show(target.shape)}",
            shape,
            target.shape,
            broadcasts=True,
        )
    # A mask takes 0 and 1 for False and True.
    if scalar_kind(value) != "integer" or (isinstance(value, int) and value not in (0, 1)):
        require_writable(x, given)


def take(x: object, indices: object, /, axis: object = None) -> TensorSpec:
    tensor, positions = as_tensor(x), _positions(indices)
    if axis is None:
        with_rank(tensor.shape, 1, why=" unless axis= is given")
        axis = 0
    _check_bounds(indices, size_at(tensor.shape, axis), tensor.shape)
    return tensor.with_shape(replace_axis(tensor.shape, axis, *positions))


def take_along_axis(x: object, indices: object, /, axis: object = -1) -> TensorSpec:
    tensor = as_tensor(x)
    return tensor.with_shape(_along_axis(tensor.shape, _positions(indices), axis))


def scatter_add(x: object, indices: object, values: object, axis: object = 0) -> TensorSpec:
    tensor, positions, added = as_tensor(x), _positions(indices), as_tensor(values)
    if len(positions) == 1:
        picked = replace_axis(tensor.shape, axis, *positions) if is_ranked(positions) else ANY_SHAPE
    else:
        picked = _along_axis(tensor.shape, positions, axis)
    if not fits_into(added.shape, picked):
        raise mismatch(
            f"cannot place values {show(added.shape)} at {show(picked)} positions",
            added.shape,
            picked,
            broadcasts=True,
        )
    require_holds(tensor.dtype, added.dtype)
    return tensor.with_shape(tensor.shape)


def scatter_extreme(x: object, indices: object, values: object, axis: object = 0) -> TensorSpec:
    require(as_tensor(x).dtype, REAL)
    return scatter_add(x, indices, values, axis)


def sliced(size: Size, part: slice) -> Size:
    """The length of a slice of an axis. Constant trims and `:n` are taken to be in range."""
    bounds = (part.start, part.stop, part.step)
    if any(scalar_kind(bound) in ("floating", "complex") for bound in bounds):
        raise refused("index", "needs integers as the bounds of a slice")
    if part.step == 0:
        raise refused("shape", "got a slice whose step is zero")
    if isinstance(size, int) and all(isinstance(bound, int | None) for bound in bounds):
        return len(range(*part.indices(size)))
    step = 1 if part.step is None else as_size(part.step)
    backward = is_negative(step)
    if backward is None:
        return UNKNOWN
    if step == 1 and (window := _window(size, part)) is not None:
        return window
    if not backward and part.start in (None, 0) and isinstance(part.stop, Formula | Vague):
        if part.stop is not SOME and is_negative(part.stop) is not False:
            return UNKNOWN
        excess = part.stop - size
        end = size if isinstance(excess, int) and excess > 0 else part.stop
        return (end + step - 1) // step
    if isinstance(size, Vague):
        length = sliced(named("N"), part)
        return length if isinstance(length, int) or length is UNKNOWN else size
    first, last = (size - 1, -1) if backward else (0, size)
    start, stop = _position(part.start, size, first), _position(part.stop, size, last)
    if backward:
        start, stop = (first if bound == size else bound for bound in (start, stop))
    span, stride = (start - stop, -step) if backward else (stop - start, step)
    return unless_rounded((span + stride - 1) // stride) if is_negative(span) is False else UNKNOWN


def _window(size: Size, part: slice) -> Size | None:
    """The length of `start:stop`, where a variable start is taken to be in range.

    A loop's last window may be cut short, and a constant length is most likely that of one.
    """
    start, stop = part.start, size if part.stop is None else as_size(part.stop)
    if not isinstance(start, Formula) or is_negative(start) or is_negative(stop):
        return None
    if is_negative(size - stop):
        return None
    length = stop - start
    if length == 1 and part.stop is not None:
        return 1
    if not isinstance(length, Formula) or is_negative(length) or not has_plain(start):
        return None
    is_passing = any(name.is_passing for name in symbols(start))
    return None if is_passing else unless_rounded(length)


def _position(bound: object, size: Size, default: Size) -> Size:
    if bound is None:
        return default
    if isinstance(bound, int) and not isinstance(size, int):
        return size + bound if bound < 0 else bound
    # A bound that is computed from the axis's own size, such as `d // 2`, is provably in range.
    if isinstance(bound, Formula) and {*symbols(bound)} == {*symbols(size)}:
        inside = is_negative(bound) is False and is_negative(size - bound) is False
        return bound if inside else UNKNOWN
    return UNKNOWN


def _positions(indices: object) -> Shape:
    tensor = as_tensor(indices)
    if not may_be(tensor.dtype, "integer") and not _is_empty_list(indices):
        raise refused(
            "index", f"needs integer indices, not {tensor.dtype}; convert them with astype"
        )
    return tensor.shape


def _is_empty_list(value: object) -> bool:
    return isinstance(value, list | tuple) and 0 in as_tensor(value).shape


def _along_axis(shape: Shape, positions: Shape, axis: object) -> Shape:
    if not (is_ranked(shape) and is_ranked(positions)):
        return ANY_SHAPE
    if len(shape) != len(positions):
        raise refused(
            "rank", f"needs indices with as many axes as {show(shape)}, not {show(positions)}"
        )
    try:
        return broadcast(replace_axis(shape, axis, 1), positions)
    except ShapeError as error:
        size_at(shape, axis)
        raise reworded(
            error,
            f"needs indices that match {show(shape)} outside axis {axis}, not {show(positions)}",
        ) from None


def _check_bounds(index: object, size: Size, shape: Shape) -> None:
    if isinstance(index, list | tuple):
        for item in index:
            _check_bounds(item, size, shape)
    elif isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
        raise refused("index", f"got index {index} for an axis of size {size} in {show(shape)}")


def _is_mask(item: object) -> bool:
    return as_tensor(item).dtype == "bool"


def _axes_used(item: object) -> int:
    if item is None or item is Ellipsis:
        return 0
    if isinstance(item, slice):
        return 1
    if _is_mask(item):
        if not is_ranked(as_tensor(item).shape):
            raise Untracked
        return len(as_tensor(item).shape)
    _positions(item)
    if may_be(as_tensor(item).dtype, "bool"):
        raise Untracked
    return 1


def _pair_with_axes(shape: Shape, index: object) -> Iterator[tuple[object, Shape]]:
    """Each item of an index, with the axes that it applies to."""
    if isinstance(index, Repeated) and not scalar_kind(index.item):
        # It may be a tuple, with an item for each axis.
        raise Untracked
    items = list(index) if isinstance(index, tuple) else [index]
    if sum(item is Ellipsis for item in items) > 1:
        raise refused("index", "got an index with more than one ellipsis")
    if Ellipsis not in items:
        items.append(Ellipsis)
    used, gap = [_axes_used(item) for item in items], items.index(Ellipsis)
    before, after = sum(used[:gap]), sum(used[gap:])
    if is_ranked(shape):
        if before + after > len(shape):
            given = "1 index" if before + after == 1 else f"{before + after} indices"
            raise refused(
                "rank",
                f"got {given}, but {show(shape)} has {count_axes(len(shape))}",
                cls=IndexError,
            )
    elif before > len(leading_sizes(shape)) or after > len(trailing_sizes(shape)):
        first = (*leading_sizes(shape), *[UNKNOWN] * before)[:before]
        shape = (*first, ANY_AXES, *split_last(shape, after)[1])
    used[gap] = len(shape) - before - after
    for item, count in zip(items, used, strict=True):
        yield item, shape[:count]
        shape = shape[count:]


def _picked(item: object, axes: Sizes, shape: Shape) -> Shape:
    """The shape that an integer, an array of them or a mask brings to advanced indexing."""
    given = as_tensor(item).shape
    if not _is_mask(item):
        _check_bounds(item, axes[0], shape)
        return given
    if any(map(differ, leading_sizes(given), axes)):
        raise mismatch(
            f"got a mask of shape {show(given)} for axes {show(axes)} of {show(shape)}",
            given,
            axes,
            cls=IndexError,
        )
    return (UNKNOWN,)


def _indexed(shape: Shape, index: object) -> Shape:
    kept: list[Size | Segment] = []
    picks: list[Shape] = []
    places: list[int] = []
    pairs = _pair_with_axes(shape, index)
    for is_basic, run in groupby(
        pairs, lambda pair: pair[0] in (None, ...) or isinstance(pair[0], slice)
    ):
        if not is_basic:
            places.append(len(kept))
            picks += [_picked(item, leading_sizes(axes), shape) for item, axes in run]
            continue
        for item, axes in run:
            if isinstance(item, slice):
                kept.append(sliced(size_at(axes, 0), item))
            else:
                kept += (1,) if item is None else axes
    try:
        picked = broadcast(*picks)
    except ShapeError as error:
        shown = ", ".join(show(pick) for pick in picks if pick)
        raise reworded(
            error, f"cannot broadcast index arrays of shapes {shown}", IndexError
        ) from None
    # Index arrays that do not stand side by side put their axes first.
    place = places[0] if len(places) == 1 else 0
    return (*kept[:place], *picked, *kept[place:])


RULES = {
    **by_name(getitem, setitem, take, take_along_axis, scatter_add),
    "scatter": scatter_add,
    **dict.fromkeys(("scatter_max", "scatter_min"), scatter_extreme),
}
