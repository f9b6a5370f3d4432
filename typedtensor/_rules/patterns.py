"""The patterns of einops, such as `"b (h w) ... -> b h w ..."`, and how one lies on a shape."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Final, TypeAlias

from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import (
    Shape,
    Sizes,
    count_axes,
    is_ranked,
    show,
    split_last,
    with_rank,
)

ELLIPSIS: Final = "..."
# The parts of one axis: names, and the sizes of parts that have none. A unit axis has no parts.
Group: TypeAlias = tuple[str | int, ...]
# The axes of one tensor. An `ELLIPSIS` outside any group stands for axes that are kept apart.
Term: TypeAlias = tuple[Group | str, ...]

_AXIS: Final = re.compile(r"\(([^()]*)\)|([^() ]+)|([()])")


def split_arrow(pattern: str) -> tuple[str, str]:
    left, *right = pattern.split("->")
    if len(right) != 1:
        raise refused("shape", f'needs one "->" in "{pattern}"')
    return left, right[0]


def parse_term(text: str, *, blank: bool = False, repeats: bool = False) -> Term:
    """One tensor's axes. `blank` allows the name `_`, and `repeats` any name more than once."""
    term: list[Group | str] = []
    for inside, alone, stray in _AXIS.findall(text):
        if stray:
            raise refused(
                "shape", f'needs brackets that match and do not nest, not "{text.strip()}"'
            )
        words = filter(None, (alone or inside).split(" "))
        parts = [_part(word, text, blank) for word in words]
        term.append(ELLIPSIS if alone == ELLIPSIS else tuple(part for part in parts if part != 1))
    for name, count in Counter(names_in(term)).items():
        if count > 1 and (name == ELLIPSIS or not (repeats or name == "_")):
            raise refused("shape", f'got the name "{name}" twice in "{text.strip()}"')
    return tuple(term)


def parts_in(term: Sequence[Group | str]) -> list[str | int]:
    return [part for axis in term for part in ((axis,) if isinstance(axis, str) else axis)]


def names_in(term: Sequence[Group | str]) -> list[str]:
    """The names in a term, and its ellipsis."""
    return [part for part in parts_in(term) if isinstance(part, str)]


def is_name(word: str) -> bool:
    return word.isidentifier() and word == word.strip("_")


def show_group(group: Group) -> str:
    text = " ".join(map(str, group)) or "1"
    return f'"({text})"' if len(group) > 1 else f'"{text}"'


def lay_on(term: Sequence[object], shape: Shape, text: str) -> tuple[Sizes, Shape]:
    """The size of each axis that a term spells out, and the axes under its ellipsis."""
    why = f' for "{text.strip()}"'
    if ELLIPSIS not in term:
        return with_rank(shape, len(term), why=why), ()
    spelled, before = len(term) - 1, term.index(ELLIPSIS)
    if is_ranked(shape) and len(shape) < spelled:
        raise refused("rank", f"needs at least {count_axes(spelled)}{why}, not {show(shape)}")
    # A name may fall on a segment, as "b" of "b ... d" does on `(*Ts, D)`.
    rest, last = split_last(shape, spelled - before)
    hidden, first = split_last(rest[::-1], before)
    return first[::-1] + last, hidden[::-1]


def _part(word: str, text: str, blank: bool) -> str | int:
    if word.isdecimal() and int(word):
        return int(word)
    if word == ELLIPSIS or is_name(word) or (blank and word == "_"):
        return word
    raise refused("shape", f'cannot read "{word}" in "{text.strip()}"')
