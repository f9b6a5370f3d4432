"""Rules of einops' functions, for the tensors of any library."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from typedtensor._errors import ShapeError
from typedtensor._rules import joining, reductions, reshaping
from typedtensor._rules.patterns import (
    ELLIPSIS,
    Group,
    Term,
    is_name,
    lay_on,
    names_in,
    parse_term,
    parts_in,
    show_group,
    split_arrow,
)
from typedtensor._rules.refusals import clash, refusal_of, refused, reworded
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Segment,
    Shape,
    broadcast,
    show,
)
from typedtensor._rules.sizes import (
    UNKNOWN,
    Size,
    Vague,
    common,
    common_if_broadcast,
    differ,
    divide,
    product,
)
from typedtensor._rules.specs import (
    ANY_DTYPE,
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    as_tensor,
    by_name,
    is_listed,
    promoted,
    require,
)

# The option that stands for `**lengths`, in which any name of the pattern may have a size.
MORE_LENGTHS: Final = "**"
_REDUCTIONS: Final = ("min", "max", "sum", "mean", "prod", "any", "all")


def rearrange(tensor: object, pattern: object, **lengths: object) -> TensorSpec:
    return _regrouped(_stacked(tensor), pattern, lengths)[0]


def repeat(tensor: object, pattern: object, **lengths: object) -> TensorSpec:
    return _regrouped(_stacked(tensor), pattern, lengths, may_add=True)[0]


def reduce(
    averages_integers: bool,
    /,
    tensor: object,
    pattern: object,
    reduction: object,
    **lengths: object,
) -> TensorSpec:
    # einops' own `rearrange` and `repeat` are these calls of `reduce`.
    if reduction in ("rearrange", "repeat"):
        return (repeat if reduction == "repeat" else rearrange)(tensor, pattern, **lengths)
    if isinstance(reduction, str) and reduction not in _REDUCTIONS:
        raise refused("shape", f'knows no reduction "{reduction}", only {", ".join(_REDUCTIONS)}')
    kept, dropped = _regrouped(_stacked(tensor), pattern, lengths, may_drop=True)
    if not dropped:
        return kept
    if not isinstance(reduction, str):
        return kept.with_dtype(ANY_DTYPE)
    is_sure = not all(isinstance(axis, Segment) for axis in dropped)
    if reduction == "mean" and is_sure and not averages_integers:
        require(kept.dtype, ("floating", "complex"), "values for a mean")
    total = as_tensor(reductions.RULES[reduction](kept.with_shape(dropped)))
    if not is_sure and total.dtype != kept.dtype:
        # Over an ellipsis that holds no axis, nothing is reduced.
        return kept.with_dtype(ANY_DTYPE)
    return replace(kept, dtype=total.dtype, masked=total.masked)


def einsum(*operands_and_pattern: object) -> TensorSpec:
    *operands, pattern = operands_and_pattern
    if not operands:
        raise Untracked
    tensors = [as_tensor(operand) for operand in operands]
    result = _mixed(tensors)
    if not isinstance(pattern, str):
        return result.with_shape(ANY_SHAPE)
    left, right = split_arrow(pattern)
    texts = left.split(",")
    if len(texts) != len(tensors):
        raise refused(
            "shape", f'"{pattern}" needs one tensor for each term: {len(texts)}, not {len(tensors)}'
        )
    sizes: dict[str, Size] = {}
    batches = []
    for text, tensor in zip(texts, tensors, strict=True):
        names = _plain_names(text, repeats=True)
        spelled, batch = lay_on(names, tensor.shape, text)
        batches.append(batch)
        own: dict[str, Size] = {}
        for name, size in zip((n for n in names if n != ELLIPSIS), spelled, strict=True):
            # A unit axis broadcasts against another operand's, but not along a diagonal.
            known = own.get(name, sizes.get(name, 1))
            if differ(known, size, broadcast=name not in own):
                raise _two_sizes(pattern, tensors, name, known, size)
            own[name], sizes[name] = size, common_if_broadcast(sizes.get(name, 1), size)
    batch = broadcast(*batches)
    shape: list[Size | Segment] = []
    for name in _plain_names(right):
        if name != ELLIPSIS and name not in sizes:
            raise refused("shape", f'"{pattern}" has "{name}" on the right only')
        shape += batch if name == ELLIPSIS else [sizes[name]]
    return result.with_shape(tuple(shape))


def pack(tensors: object, pattern: object) -> tuple[TensorSpec, object]:
    """The packed tensor, and the axes that stand under the `*` in each input."""
    items = [tensors.item] if isinstance(tensors, Repeated) else tensors
    if not is_listed(items) or not items:
        raise Untracked
    specs = [as_tensor(item) for item in items]
    result = _mixed(specs)
    if not isinstance(pattern, str):
        return result.with_shape(ANY_SHAPE), UNKNOWN
    term = _starred(pattern)
    laid = [lay_on(term, spec.shape, pattern) for spec in specs]
    shared, star = laid[0][0], term.index(ELLIPSIS)
    for sizes, _ in laid:
        for name, first, second in zip(term[:star] + term[star + 1 :], shared, sizes, strict=True):
            if differ(first, second):
                raise _two_sizes(pattern, specs, name, first, second)
        shared = tuple(map(common, shared, sizes))
    hidden = [axes for _, axes in laid]
    flat = [result.with_shape((_merged(axes),)) for axes in hidden]
    if isinstance(tensors, Repeated):
        (total,) = joining.concat(Repeated(flat[0], tensors.length)).shape
    else:
        (total,) = joining.concat(flat).shape
    packed = result.with_shape((*shared[:star], total, *shared[star:]))
    return packed, Repeated(hidden[0], tensors.length) if isinstance(tensors, Repeated) else hidden


def unpack(tensor: object, packed_shapes: object, pattern: object) -> object:
    whole = as_tensor(tensor)
    if not isinstance(pattern, str):
        return Repeated(whole.with_shape(ANY_SHAPE))
    term = _starred(pattern)
    star = term.index(ELLIPSIS)
    sizes, _ = lay_on(["*"] * len(term), whole.shape, pattern)

    def piece(axes: Shape) -> TensorSpec:
        return whole.with_shape((*sizes[:star], *axes, *sizes[star + 1 :]))

    if isinstance(packed_shapes, Repeated):
        axes = _packed_axes(packed_shapes.item)
        return Repeated(piece(tuple(UNKNOWN if size == -1 else size for size in axes)))
    if not is_listed(packed_shapes):
        return Repeated(piece(ANY_SHAPE))
    shapes = [_packed_axes(item) for item in packed_shapes]
    taken = sum(_merged(axes) for axes in shapes if -1 not in axes)
    left_open = [axes for axes in shapes if -1 in axes]
    problem = f"cannot cut axis {star} of {show(whole.shape)} into {', '.join(map(show, shapes))}"
    if len(left_open) > 1:
        raise refused("shape", f"{problem}: only one size may be -1")
    if not left_open:
        if shapes and differ(sizes[star], taken):
            raise clash(f"{problem}: {sizes[star]} elements are not {taken}", sizes[star], taken)
        return tuple(map(piece, shapes))
    if isinstance(rest := sizes[star] - taken, int) and rest < 0:
        raise refused("shape", f"{problem}: the axis is too short")
    try:
        filled = reshaping.reshape(TensorSpec(shape=(rest,)), left_open[0]).shape
    except ShapeError:
        raise refused("shape", f"{problem}: {rest} elements are left for the -1") from None
    return tuple(piece(filled if -1 in axes else axes) for axes in shapes)


def parse_shape(x: object, pattern: object) -> dict[str, Size]:
    if not isinstance(pattern, str):
        raise Untracked
    shape, term = as_tensor(x).shape, parse_term(pattern, blank=True)
    groups = [axis for axis in term if not isinstance(axis, str)]
    found: dict[str, Size] = {}
    for group, size in zip(groups, lay_on(term, shape, pattern)[0], strict=True):
        match group or (1,):
            case (str() as name,) if name != ELLIPSIS:
                found[name] = size
            case (int() as fixed,):
                if differ(size, fixed):
                    raise clash(
                        f'"{pattern}" got {show(shape)}: {size} is not {fixed}', size, fixed
                    )
            case _:
                raise refused("shape", f'takes no group, but "{pattern}" has {show_group(group)}')
    return {name: size for name, size in found.items() if name != "_"}


def _two_sizes(
    pattern: str, tensors: Sequence[TensorSpec], name: str, first: Size, second: Size
) -> Exception:
    shapes = " and ".join(show(tensor.shape) for tensor in tensors)
    return clash(f'"{pattern}" got {shapes}: "{name}" is both {first} and {second}', first, second)


def _stacked(value: object) -> TensorSpec:
    """einops takes a list of tensors for one tensor with a further axis."""
    if not isinstance(value, list | Repeated):
        return as_tensor(value)
    shape = joining.stack(value).shape
    items = [value.item] if isinstance(value, Repeated) else value
    return _mixed([as_tensor(item) for item in items]).with_shape(shape)


def _mixed(tensors: Sequence[TensorSpec]) -> TensorSpec:
    """The first of several tensors, with the dtype and the mask that they have together."""
    masked = any(tensor.masked for tensor in tensors)
    return replace(tensors[0], dtype=promoted(*tensors), masked=masked)


def _regrouped(
    tensor: TensorSpec,
    pattern: object,
    lengths: Mapping[str, object],
    *,
    may_add: bool = False,
    may_drop: bool = False,
) -> tuple[TensorSpec, Shape]:
    """The tensor that a pattern's right side spells, and the axes that only its left side has."""
    if not isinstance(pattern, str):
        return tensor.with_shape(ANY_SHAPE), ANY_SHAPE
    texts = split_arrow(pattern)
    left, right = map(parse_term, texts)
    names = [name for name in names_in((*left, *right)) if name != ELLIPSIS]
    given: dict[str, Size] = dict.fromkeys(names if MORE_LENGTHS in lengths else (), UNKNOWN)
    for name, length in lengths.items():
        if name != MORE_LENGTHS:
            if name not in names:
                raise refused("shape", f'got a size for "{name}", which is not in "{pattern}"')
            size = as_size(length)
            # What a negative size gives depends on the library.
            given[name] = UNKNOWN if isinstance(size, int) and size < 0 else size
    spelled, hidden = lay_on(left, tensor.shape, texts[0])
    groups = [axis for axis in left if not isinstance(axis, str)]
    parts = _Parts(given, hidden, list(zip(groups, spelled, strict=True)))
    try:
        _check_sides(left, right, given, may_add, may_drop)
    except ShapeError as error:
        raise reworded(error, f'"{pattern}" {refusal_of(error).words}') from None
    try:
        parts.solve()
    except ShapeError as error:
        words = f'"{pattern}" got {show(tensor.shape)}: {refusal_of(error).words}'
        raise reworded(error, words) from None
    shape = [
        size
        for axis in right
        for size in (hidden if isinstance(axis, str) else [parts.joined(axis)])
    ]
    dropped = [part for part in parts_in(left) if part not in names_in(right)]
    return tensor.with_shape(tuple(shape)), parts.sizes(dropped)


def _check_sides(
    left: Term, right: Term, given: Mapping[str, Size], may_add: bool, may_drop: bool
) -> None:
    if ELLIPSIS in names_in(left) and ELLIPSIS not in left:
        raise refused("shape", 'cannot split an axis into "..."')
    for part in parts_in(left):
        if not may_drop and part not in names_in(right):
            raise refused("shape", f'has "{part}" on the left only, which takes reduce')
    for part in parts_in(right):
        if part in names_in(left):
            continue
        if not may_add or part == ELLIPSIS:
            advice = "" if part == ELLIPSIS else ", which takes repeat"
            raise refused("shape", f'has "{part}" on the right only{advice}')
        if isinstance(part, str) and part not in given:
            raise refused("shape", f'needs a size for the new axis "{part}"')


@dataclass
class _Parts:
    """The sizes of a pattern's names, from those given and from the input's axes."""

    known: dict[str, Size]
    hidden: Shape
    axes: list[tuple[Group, Size]]

    def solve(self) -> None:
        for group, size in self.axes:
            missing = [part for part in names_in([group]) if part not in self.known]
            if len(missing) > 1:
                raise refused(
                    "shape", f"{show_group(group)} needs a size for all its names but one"
                )
            vague = [part for part in names_in([group]) if isinstance(self.known.get(part), Vague)]
            name = next(iter(missing or vague), None)
            others = self.sizes([part for part in group if part != name])
            if name is None:
                self._check(group, size, others)
            else:
                part = _quotient(size, others, group)
                self.known[name] = common(part, self.known.get(name, UNKNOWN))

    def sizes(self, parts: Sequence[str | int]) -> Shape:
        def of(part: str | int) -> Shape:
            if isinstance(part, int):
                return (part,)
            return self.hidden if part == ELLIPSIS else (self.known[part],)

        return tuple(size for part in parts for size in of(part))

    def joined(self, group: Group) -> Size:
        """The size of an axis of the result. An input axis whose parts are all in it is whole."""
        rest, wholes = Counter(group), list[Size]()
        for source, size in self.axes:
            if len(source) > 1 and not isinstance(size, Vague) and Counter(source) <= rest:
                rest -= Counter(source)
                wholes.append(size)
        return _merged((*wholes, *self.sizes([*rest.elements()])))

    def _check(self, group: Group, size: Size, parts: Shape) -> None:
        total = _merged(parts)
        if differ(size, total):
            raise clash(f"{show_group(group)} is both {size} and {total}", size, total)


def _quotient(size: Size, others: Shape, group: Group) -> Size:
    """The size of the part that is left of an axis once its other parts are taken out."""
    if not others:
        return size
    by = product(map(as_size, others))
    remainder = size - by * divide(size, by)
    if by == 0 or (isinstance(remainder, int) and remainder):
        raise refused("shape", f"{show_group(group)} is {size}, which does not divide by {by}")
    return as_size(reshaping.unflatten(TensorSpec(shape=(size,)), 0, (-1, by)).shape[0])


def _merged(axes: Shape) -> Size:
    if len(axes) == 1:
        return as_size(axes[0])
    return as_size(reshaping.flatten(TensorSpec(shape=axes)).shape[0])


def _plain_names(text: str, *, repeats: bool = False) -> list[str]:
    """A term of `einsum`, which has one name for each axis."""
    term = parse_term(text, blank=True, repeats=repeats)
    for axis in term:
        if not isinstance(axis, str) and (len(axis) != 1 or isinstance(axis[0], int)):
            raise refused("shape", f"takes only names for axes, not {show_group(axis)}")
    return names_in(term)


def _starred(pattern: str) -> list[str]:
    """A pattern of `pack`, with an ellipsis for its `*`."""
    words = pattern.split()
    names = {word for word in words if is_name(word)}
    if words.count("*") != 1 or len(names) != len(words) - 1:
        raise refused("shape", f'needs one "*" among different names, not "{pattern}"')
    return [ELLIPSIS if word == "*" else word for word in words]


def _packed_axes(value: object) -> Shape:
    return as_shape(value) if isinstance(value, tuple | list) else ANY_SHAPE


RULES: dict[str, Rule] = {
    **by_name(rearrange, repeat, einsum, pack, unpack, parse_shape, prefix="einops."),
    "einops.reduce": partial(reduce, False),
    "einops.array_api.reduce": partial(reduce, True),
}
