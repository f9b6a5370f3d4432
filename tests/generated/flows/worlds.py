"""What the generator knows of an expression: its value in each of several imagined calls.

A call is a *world*. Three coins, each behind at most one condition, make eight paths, and each
path has four worlds. Two have small sizes, and are really run. One has huge sizes, so that sizes
which are equal there are equal by construction and not by chance. The last is huge too, and only
helper functions enter it, with sizes of their own, so that a helper is right for any caller.
"""

from typing import NamedTuple

COINS = 3
PATHS = 2**COINS
SMALL = range(2 * PATHS)
CALLED = range(3 * PATHS)
FREE = range(3 * PATHS, 4 * PATHS)


class UnfitError(Exception):
    """The step that was drawn would be wrong in some world."""


class Term(NamedTuple):
    """An expression, and by world its shape (for a tensor), number or truth."""

    code: str
    at: dict
    # The revealed values that it is computed from, as the `Line`s that reveal them.
    sources: frozenset = frozenset()
    may_be_float64: bool = False

    def __format__(self, spec):
        return self.code

    @property
    def kind(self):
        return type(next(iter(self.at.values())))


def need(condition):
    if not condition:
        raise UnfitError


def heads(coin, world):
    return bool(world >> coin & 1)


def combine(worlds, code, rule, *operands):
    """The term whose value is `rule` of the operands', which are terms or constants."""
    terms = [operand for operand in operands if isinstance(operand, Term)]
    columns = [
        [operand.at[world] for world in worlds]
        if isinstance(operand, Term)
        else [operand] * len(worlds)
        for operand in operands
    ]
    return Term(
        code,
        dict(zip(worlds, map(rule, *columns), strict=True)),
        frozenset().union(*(term.sources for term in terms)),
        any(term.may_be_float64 and term.kind is tuple for term in terms),
    )


def resized(shape, axis, *sizes):
    """The shape with these sizes, if any, in place of one axis."""
    place = axis % len(shape)
    return (*shape[:place], *sizes, *shape[place + 1 :])


def inserted(shape, axis, size):
    place = axis % (len(shape) + 1)
    return (*shape[:place], size, *shape[place:])
