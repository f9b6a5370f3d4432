"""What reshapes have made each axis of, and which further reshapes scramble that.

Any order of parts may be meant: a channel shuffle swaps two, and a partial transpose crosses two
axes. So a merge is a fault only where the sizes that it asks for are those of other axes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from itertools import product as choices
from operator import mul
from typing import Final, TypeAlias

from typedtensor._rules.reshaping import scrambles
from typedtensor._rules.shapes import Sizes, show
from typedtensor._rules.sizes import (
    Formula,
    Quotient,
    Size,
    Vague,
    agree_if_divisible,
    divide,
    has_plain,
    product,
)
from typedtensor._rules.specs import Finding

# The search for another order tries every subset of the parts.
_MOST_PARTS: Final = 8
_NOTE: Final = (
    "reshape keeps the elements in order: permute first, so that the parts of each new axis are "
    "neighbours"
)


@dataclass(frozen=True, slots=True)
class Part:
    """A whole axis, or a piece of a split one. The pieces of one axis share their `source`."""

    size: Size
    source: object
    is_piece: bool = False


# The parts of each axis, the slowest first. A unit axis has none.
Layout: TypeAlias = tuple[tuple[Part, ...], ...]


def whole(size: Size) -> tuple[Part, ...]:
    """An axis with no known history. A size such as `H//P` says that it is a piece of another."""
    return () if size == 1 else (Part(size, object(), is_piece=bool(_quotients(size))),)


def reshaped(layout: Layout, shape: Sizes) -> Layout:
    """The layout after a reshape. An axis that is no plain split or merge is a new whole."""
    parts, axes = _parts(layout), [whole(size) for size in shape]
    if any(has_plain(part.size) for part in parts) and len(shape) > len(parts) + 1:
        # Axes of a size that is only an `int` have been split, though nothing says which.
        olds = [1, *(part.size for part in parts)]
        axes = [whole(s) if s in olds else (Part(s, object(), is_piece=True),) for s in shape]
    for taken, made in _runs([part.size for part in parts], shape):
        if len(made) == 1:
            axes[made[0]] = tuple(parts[place] for place in taken)
        elif len(taken) == 1:
            for place in made:
                axes[place] = (Part(shape[place], parts[taken[0]].source, is_piece=True),)
    return tuple(axes)


def check(layout: Layout, before: Sizes, after: Sizes) -> tuple[Finding, ...]:
    """What is wrong with a reshape of a tensor whose axes are made in this way."""
    parts = _parts(layout)
    axis_of = [axis for axis, held in enumerate(layout) for _ in held]
    for taken, made in _runs([part.size for part in parts], after):
        run, sizes = [parts[place] for place in taken], [after[place] for place in made]
        if axis_of[taken[0]] != axis_of[taken[-1]] and _is_scrambled(run, sizes):
            return _finding(
                before, after, f"regroups {show([part.size for part in run])} as", sizes
            )
    # An axis that has only been shuffled within itself may be split in any way.
    opened = tuple(
        size
        for held, merged in zip(layout, before, strict=True)
        for size in ([part.size for part in held] if _count_sources(held) > 1 else [merged])
    )
    return scrambles(opened, after) if opened != before else ()


def check_blocks(before: Sizes, after: Sizes) -> tuple[Finding, ...]:
    """A reshape counts the blocks of two axes, as `H//P` does, that have not been cut out."""
    if not _ignores_blocks(before, after):
        return ()
    message = f"from {show(before)} to {show(after)} gives runs of elements, not blocks"
    note = "split each axis into its blocks first, then permute, and merge last"
    return (Finding("tensor-reshape", message, note),)


def check_undone(first: Sizes, before: Sizes, after: Sizes) -> tuple[Finding, ...]:
    """Two axes are cut into blocks, and the very next step joins the pieces of one again."""
    layout = reshaped(tuple(map(whole, first)), before)
    pieces = Counter(part.source for part in _parts(layout))
    if after == first or sum(count > 1 for count in pieces.values()) < 2:
        return ()
    for held in reshaped(layout, after):
        for left, right in pairwise(held):
            if left.source is right.source:
                return _finding(before, after, "undoes the split into", [left.size, right.size])
    return ()


def _finding(before: Sizes, after: Sizes, deed: str, sizes: Sequence[Size]) -> tuple[Finding, ...]:
    message = f"from {show(before)} to {show(after)} {deed} {show(sizes)}"
    return (Finding("tensor-reshape", message, _NOTE),)


def _parts(layout: Layout) -> list[Part]:
    return [part for held in layout for part in held]


def _quotients(size: Size) -> list[Quotient]:
    factors = size.terms[0][0] if isinstance(size, Formula) else ()
    return [factor for factor in factors if isinstance(factor, Quotient)]


def _count_sources(parts: Sequence[Part]) -> int:
    return len({part.source for part in parts})


def _is_scrambled(run: list[Part], made: list[Size]) -> bool:
    """Whether new axes cut through these parts, and would be merges of them in another order."""
    split = _count_sources([part for part in run if part.is_piece])
    if len(made) == 1 or not split or _count_sources(run) == 1:
        return False
    # Taking groups off an outer axis is common, as with heads that share their keys.
    ends = ((run[0].size, made[0]), (run[-1].size, made[-1]))
    is_grouping = any(not isinstance(a, Vague) and divide(a, b) * b == a for a, b in ends)
    if split == 1 and len(made) == 2 and is_grouping:
        return False
    return _merges_in_some_order([part.size for part in run], made)


def _ignores_blocks(before: Sizes, after: Sizes) -> bool:
    """Whether the new axes are out of order whichever way the counted axes are split."""
    counts = {count.numerator: count.denominator for size in after for count in _quotients(size)}
    ways: list[list[Sizes]] = [[(size,)] for size in before]
    for place, size in enumerate(before):
        if isinstance(size, Formula) and (block := counts.get(size)):
            ways[place] = [(size // block, block), (block, size // block)]
    if not 2 <= sum(len(orders) > 1 for orders in ways) <= _MOST_PARTS // 2:
        return False
    return all(
        any(
            len(taken) > 1 < len(made)
            and _merges_in_some_order([sizes[i] for i in taken], [after[i] for i in made])
            for taken, made in _runs(sizes, after)
        )
        for sizes in ([size for axis in way for size in axis] for way in choices(*ways))
    )


def _merges_in_some_order(sizes: list[Size], made: list[Size]) -> bool:
    """Whether the sizes can be dealt out so that they multiply to those of the new axes."""
    if len(made) == 1:
        return True
    if len(sizes) > _MOST_PARTS or any(isinstance(size, Vague) for size in sizes[1:]):
        return False
    # The first axis takes what is left, so that it may be untracked.
    return any(
        _merges_in_some_order([s for i, s in enumerate(sizes) if i not in chosen], made[:-1])
        for count in range(1, len(sizes))
        for chosen in combinations(range(len(sizes)), count)
        if _agree(product(sizes[i] for i in chosen), made[-1])
    )


def _runs(before: Sequence[Size], after: Sizes) -> Iterator[tuple[list[int], list[int]]]:
    """The places of the shortest runs of old and new axes that hold the same elements.

    They are found from the right, so that the sizes of the first run may be untracked.
    """
    old, new = ([i for i, size in enumerate(shape) if size != 1] for shape in (before, after))
    if 0 in before or 0 in after or not old or not new:
        return
    ends = (before[old[0]], before[old[-1]], after[new[0]], after[new[-1]])
    if all(isinstance(size, Vague) for size in ends):
        # The ends are taken to be the same axes if all between them has one total.
        old, new = old[1:-1], new[1:-1]
        if not (old and _agree(product(before[i] for i in old), product(after[i] for i in new))):
            return
    old_strides = [*accumulate((before[i] for i in old[:0:-1]), mul)][::-1]
    new_strides = [*accumulate((after[i] for i in new[:0:-1]), mul)][::-1]
    if any(isinstance(stride, Vague) for stride in (*old_strides, *new_strides)):
        return
    cuts = [(0, 0)]
    for i, stride in enumerate(old_strides, 1):
        equal = (j for j, other in enumerate(new_strides, 1) if _agree(stride, other))
        if (j := next(equal, 0)) > cuts[-1][1]:
            cuts.append((i, j))
    for (i, j), (next_i, next_j) in pairwise([*cuts, (len(old), len(new))]):
        taken, made = old[i:next_i], new[j:next_j]
        totals = product(before[k] for k in taken), product(after[k] for k in made)
        if any(isinstance(total, Vague) for total in totals) or _agree(*totals):
            yield taken, made


def _agree(left: Size, right: Size) -> bool:
    if isinstance(left, Vague) or isinstance(right, Vague):
        return False
    if isinstance(left, int) and isinstance(right, int):
        return left == right
    return left == right or agree_if_divisible(left, right)
