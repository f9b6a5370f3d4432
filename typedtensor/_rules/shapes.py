"""Shapes: tuples of sizes, among which a segment stands for any number of axes.

Errors raised here, as in every rule, are sentences that lack their subject: the catalog puts the
op's name in front.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias, TypeGuard

from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.sizes import (
    UNKNOWN,
    Size,
    are_distinct,
    common,
    common_if_broadcast,
    differ,
)


@dataclass(frozen=True, slots=True)
class Variadic:
    """Any number of axes: `*Ts`, or a variable for a whole shape. `key` is the caller's own."""

    name: str
    key: Hashable = None

    def __str__(self) -> str:
        return f"*{self.name}" if self.name else "..."


@dataclass(frozen=True, slots=True)
class Broadcast:
    """The axes that several shapes broadcast to, while their segments keep that open."""

    shapes: tuple[Shape, ...]

    def __str__(self) -> str:
        whole = (
            shape[0].name if len(shape) == 1 and isinstance(shape[0], Variadic) else show(shape)
            for shape in self.shapes
        )
        return f"*Broadcast[{', '.join(whole)}]"


Segment: TypeAlias = Variadic | Broadcast
_SEGMENTS: Final = frozenset((Variadic, Broadcast))
Shape: TypeAlias = tuple[Size | Segment, ...]
Sizes: TypeAlias = tuple[Size, ...]

ANY_AXES: Final = Variadic("")
ANY_SHAPE: Final[Shape] = (ANY_AXES,)


def show(shape: Sequence[object]) -> str:
    """A shape as messages write it: `(B, T, 4*D)`."""
    lone_size = len(shape) == 1 and not isinstance(shape[0], Segment)
    return f"({', '.join(map(str, shape))}{',' if lone_size else ''})"


def is_ranked(shape: Shape) -> TypeGuard[Sizes]:
    """Whether the number of axes is known."""
    return _SEGMENTS.isdisjoint(map(type, shape))


def leading_sizes(shape: Shape) -> Sizes:
    """The sizes before the first segment."""
    sizes: list[Size] = []
    for axis in shape:
        if isinstance(axis, Segment):
            break
        sizes.append(axis)
    return tuple(sizes)


def trailing_sizes(shape: Shape) -> Sizes:
    """The sizes after the last segment."""
    return leading_sizes(shape[::-1])[::-1]


def least_rank(shape: Shape) -> int:
    return sum(not isinstance(axis, Segment) for axis in shape)


def blurred(shape: Shape) -> Shape:
    """A shape of the same rank, with no size tracked."""
    return (UNKNOWN,) * len(shape) if is_ranked(shape) else ANY_SHAPE


def count_axes(count: int) -> str:
    return "1 axis" if count == 1 else f"{count} axes"


def split_last(shape: Shape, count: int, what: str = "a tensor") -> tuple[Shape, Sizes]:
    """The batch axes, and the sizes of the last `count` axes."""
    known = trailing_sizes(shape)
    if len(known) >= count:
        return shape[: len(shape) - count], known[len(known) - count :]
    if is_ranked(shape):
        raise refused("rank", f"needs {what} with at least {count_axes(count)}, not {show(shape)}")
    return ANY_SHAPE, (UNKNOWN,) * (count - len(known)) + known


def with_rank(shape: Shape, rank: int, what: str = "a tensor", why: str = "") -> Sizes:
    """The sizes of a shape that must have just this many axes."""
    if least_rank(shape) > rank or (is_ranked(shape) and len(shape) < rank):
        raise refused("rank", f"needs {what} with {count_axes(rank)}{why}, not {show(shape)}")
    if is_ranked(shape):
        return shape
    first, last = leading_sizes(shape), trailing_sizes(shape)
    return first + (UNKNOWN,) * (rank - len(first) - len(last)) + last


def locate(shape: Shape, axis: object) -> int | None:
    """Where in the tuple an axis stands; None if it is unknown or a segment hides it."""
    if not isinstance(axis, int):
        return None
    if 0 <= axis < len(leading_sizes(shape)):
        return axis
    if 0 < -axis <= len(trailing_sizes(shape)):
        return len(shape) + axis
    if is_ranked(shape):
        raise refused("axis", f"got axis {axis}, but {show(shape)} has {count_axes(len(shape))}")
    return None


def locate_all(shape: Shape, axes: object) -> list[int] | None:
    """`locate` for one axis or several, none of which may repeat."""
    found = [locate(shape, axis) for axis in (axes if isinstance(axes, tuple | list) else [axes])]
    places = [place for place in found if place is not None]
    if len(set(places)) < len(places):
        raise refused("axis", f"got the same axis of {show(shape)} twice in {axes}")
    return places if len(places) == len(found) else None


def size_at(shape: Shape, axis: object) -> Size:
    place = locate(shape, axis)
    size = UNKNOWN if place is None else shape[place]
    return UNKNOWN if isinstance(size, Segment) else size


def replace_axis(shape: Shape, axis: object, *sizes: Size | Segment) -> Shape:
    """The shape with these sizes, or none, in place of one axis."""
    place = locate(shape, axis)
    if place is not None:
        return (*shape[:place], *sizes, *shape[place + 1 :])
    if is_ranked(shape) and is_ranked(sizes):
        return (UNKNOWN,) * (len(shape) - 1 + len(sizes))
    return ANY_SHAPE


def unify(left: Shape, right: Shape) -> Shape | None:
    """What is known of a shape that is both of these; None if there is no such shape."""
    if left == right:
        return left
    if is_ranked(left) and is_ranked(right):
        if len(left) != len(right) or any(map(differ, left, right)):
            return None
        return tuple(map(common, left, right))
    for ranked, other in ((left, right), (right, left)):
        if is_ranked(ranked):
            fits = least_rank(other) <= len(ranked)
            return unify(ranked, with_rank(other, len(ranked))) if fits else None
    ends = (
        *zip(leading_sizes(left), leading_sizes(right), strict=False),
        *zip(leading_sizes(left[::-1]), leading_sizes(right[::-1]), strict=False),
    )
    if any(differ(*pair) for pair in ends) or _distinct_segments(left, right):
        return None
    return right if ANY_AXES in left else left


def broadcast(*shapes: Shape) -> Shape:
    """The shape that all of these broadcast to."""
    result: Shape = ()
    for shape in shapes:
        result = _broadcast_pair(result, shape)
    return result


def fits_into(shape: Shape, target: Shape) -> bool:
    """Whether a shape may broadcast to the target and leave it as it is."""
    if is_ranked(target) and least_rank(shape) > len(target):
        return False
    pairs = zip(leading_sizes(shape[::-1]), leading_sizes(target[::-1]), strict=False)
    return not any(differ(size, wanted, broadcast=wanted != 1) for size, wanted in pairs)


def _distinct_segments(left: Shape, right: Shape) -> bool:
    """Whether one named segment has different numbers of axes around it in the two shapes."""
    segments = [[axis for axis in shape if isinstance(axis, Segment)] for shape in (left, right)]
    return segments[0] == segments[1] and ANY_AXES not in left and len(left) != len(right)


def _broadcast_pair(left: Shape, right: Shape) -> Shape:
    if left == right or not right:
        return left
    last: list[Size] = []
    for a, b in zip(leading_sizes(left[::-1]), leading_sizes(right[::-1]), strict=False):
        if differ(a, b, broadcast=True):
            raise clash(
                f"cannot broadcast {show(left)} with {show(right)}: "
                f"axis {-1 - len(last)} is {a} in one and {b} in the other",
                a,
                b,
            )
        last.append(common_if_broadcast(a, b))
    rests = left[: len(left) - len(last)], right[: len(right) - len(last)]
    if _is_shifted(*rests) or _is_shifted(*rests[::-1]):
        raise refused(
            "rank",
            f"cannot broadcast {show(left)} with {show(right)}: "
            "their shared axes do not line up; is keepdims=True missing?",
        )
    return (*_broadcast_segments(*rests), *reversed(last))


def _is_shifted(longer: Shape, shorter: Shape) -> bool:
    """Whether the named segment that ends one shape has a real axis after it in the other."""
    after = trailing_sizes(longer)
    segment = longer[: len(longer) - len(after)][-1:]
    is_shared = segment == shorter[-1:] and segment not in ((), ANY_SHAPE)
    return is_shared and any(are_distinct(size, 1) for size in after)


def _broadcast_segments(left: Shape, right: Shape) -> Shape:
    """Broadcast two shapes of which one is empty or ends in a segment."""
    if not left or not right or left == right:
        return left or right
    if ANY_AXES in left or ANY_AXES in right:
        return ANY_SHAPE
    if left[-1] == right[-1] and not (left[:-1] and right[:-1]):
        return max(left, right, key=len)
    if not all(len(shape) == 1 and not is_ranked(shape) for shape in (left, right)):
        return ANY_SHAPE
    return (Broadcast(tuple(sorted({*_operands(left), *_operands(right)}, key=show))),)


def _operands(shape: Shape) -> Iterable[Shape]:
    return shape[0].shapes if isinstance(shape[0], Broadcast) else (shape,)
