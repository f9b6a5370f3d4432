"""Equalities of sizes, each solved for one name, so that they can be put into other sizes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from typedtensor._rules.shapes import Broadcast, Shape, Variadic
from typedtensor._rules.sizes import (
    Formula,
    Size,
    Symbol,
    Vague,
    assume_exact,
    divide,
    named,
    substitute,
    symbols,
)
from typedtensor._rules.specs import Repeated, TensorSpec


@dataclass(frozen=True, slots=True)
class Equations:
    """What some names are equal to. No value has one of those names in it."""

    values: Mapping[Symbol, Size] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.values)

    def given(self, left: Size, right: Size, *, plain_only: bool = False) -> Equations:
        """With one more equality, if it can be solved for a name, or for a plain `int`."""
        left, right = self.size(left), self.size(right)
        gap = left - right
        if not isinstance(gap, Formula):
            return self
        names = [name for name in dict.fromkeys(symbols(gap)) if name.plain or not plain_only]
        names.sort(key=lambda name: (not name.plain, not name.is_axis))
        solutions = [(name, found) for name in names if (found := _solved(gap, name))]
        if not solutions:
            return self
        name, (value, _) = min(solutions, key=lambda entry: (not entry[0].plain, entry[1][1]))
        new = Equations({name: value})
        return Equations({old: new.size(size) for old, size in self.values.items()} | {name: value})

    def size(self, size: Size) -> Size:
        if self.values.keys().isdisjoint(symbols(size)):
            return size
        return substitute(size, lambda name: self.values.get(name, named(name.name, name.key)))

    def shape(self, shape: Shape) -> Shape:
        return tuple(a if isinstance(a, Variadic | Broadcast) else self.size(a) for a in shape)

    def value(self, value: object) -> object:
        """Any argument of a rule, with these values for its names."""
        match value:
            case Formula():
                return self.size(value)
            case TensorSpec():
                return replace(value, shape=self.shape(value.shape))
            case list() | tuple():
                return type(value)(map(self.value, value))
            case slice():
                return slice(*map(self.value, (value.start, value.stop, value.step)))
            case Repeated():
                return Repeated(self.value(value.item), self.size(value.length))
        return value


def _solved(gap: Formula, name: Symbol) -> tuple[Size, bool] | None:
    """The value of a name at which a size is 0, and whether that needs a division."""

    def at(value: Size) -> Size:
        return substitute(gap, lambda s: value if s == name else named(s.name, s.key))

    offset, slope = at(0), at(1) - at(0)
    if isinstance(offset + slope, Vague) or slope == 0:
        return None
    # `a*b == a*c` says nothing of `a`.
    if (offset == 0 and isinstance(slope, Formula)) or gap != offset + slope * named(
        name.name, name.key
    ):
        return None
    value = assume_exact(divide(-offset, slope))
    return value, at(value) != 0
