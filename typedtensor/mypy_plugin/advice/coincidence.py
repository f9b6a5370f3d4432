"""The opt-in code `tensor-coincidence`: code that works only if plain `int`s happen to agree."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any, Final

from mypy.nodes import FuncDef
from mypy.types import CallableType

from typedtensor._rules.equations import Equations
from typedtensor._rules.shapes import Segment, Shape
from typedtensor._rules.sizes import (
    Demand,
    Formula,
    PlainInt,
    Size,
    Symbol,
    has_plain,
    named,
    names_in_ratio,
    symbols,
)
from typedtensor._rules.specs import tensors_among
from typedtensor.mypy_plugin.inference.ledger import words
from typedtensor.mypy_plugin.inference.verdicts import Trial, Verdict, is_under_a_setting
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.reading import read_size
from typedtensor.mypy_plugin.terms.trees import is_size_variable

_CODE: Final = "tensor-coincidence"


def check(
    site: Site, shown: str, verdict: Verdict[Any], operands: Callable[[], Iterable[object]]
) -> None:
    if not site.is_enabled(_CODE) or is_under_a_setting(site):
        return
    given = list(operands())
    for trial in verdict.passed:
        _note_axes(t.shape for t in tensors_among(trial.world.view(site, v) for v in given))

    def found(trial: Trial[Any]) -> str | None:
        for demand, known in trial.ledger.news if trial.ledger else ():
            for what in _coincidences(site, demand, known):
                return f"{shown} {words(demand)}, so it works only if {what}"
        return None

    if trial := verdict.surely(lambda trial: found(trial) is not None):
        note = "if that is meant, use one name for both sizes, or assert it"
        site.report(_CODE, found(trial) or "", note)


@remembered
def _axis_pairs() -> dict[tuple[Size, Size], None]:
    """The sizes that have stood on two axes of one tensor in this function."""
    return {}


def _note_axes(shapes: Iterable[Shape]) -> None:
    for shape in shapes:
        sizes = [axis for axis in shape if not isinstance(axis, Segment) and axis != 1]
        for pair in combinations(sizes, 2):
            # Two axes that are declared `int` may be those of a square matrix.
            if any(map(has_plain, pair)) and not all(map(_is_axis, pair)):
                _axis_pairs()[pair] = None


def _coincidences(site: Site, demand: Demand, before: Equations) -> Iterator[str]:
    after = before.given(demand.left, demand.right, plain_only=True)
    left, right = map(before.size, demand[:2])
    own = {*symbols(left), *symbols(right)}
    names = sorted({*before.values, *own, *symbols(demand.left), *symbols(demand.right)}, key=str)
    settings = [name for name in names if name.plain and not name.is_axis]

    def become_equal(first: Size, second: Size) -> bool:
        were = before.size(first), before.size(second)
        is_demanded = {*were} == {left, right}
        return were[0] != were[1] and (is_demanded or after.size(first) == after.size(second))

    for one, other in combinations(settings, 2):
        if _source(one) == _source(other) and become_equal(_size(one), _size(other)):
            yield f"{one} equals {other}"
    for setting in settings:
        for size in _sizes_given_beside(site, setting):
            if become_equal(_size(setting), size):
                yield f"{setting} equals {size}"
    for setting in settings if len(own) > 1 else ():
        yield from (f"{setting} is {n}" for n in (0, 1) if become_equal(_size(setting), n))
    for first, second in _axis_pairs():
        if become_equal(first, second):
            yield f"{first} equals {second}, which is another axis of the same tensor"
    if isinstance(left, Formula) and isinstance(right, Formula):
        tied = {*names_in_ratio(left, right)}
        is_on_both_sides = all(tied & {*symbols(side)} for side in (left, right))
        if is_on_both_sides and tied <= {*settings} and len({*map(_source, tied)}) == 1:
            yield f"{left} happens to equal {right}"


def _sizes_given_beside(site: Site, setting: Symbol) -> Iterator[Size]:
    """The named sizes that the constructor takes, if it takes this `int` too."""
    info = site.function.info if site.function else None
    constructor = info.get_method("__init__") if info else None
    if not (isinstance(constructor, FuncDef) and isinstance(constructor.type, CallableType)):
        return
    if _source(setting) == (constructor.fullname, ""):
        yield from map(read_size, filter(is_size_variable, constructor.type.arg_types))


def _size(name: Symbol) -> Formula:
    return named(name.name, name.key)


def _is_axis(size: Size) -> bool:
    return isinstance(size, Formula) and size.symbol is not None and size.symbol.is_axis


def _source(name: Symbol) -> tuple[str, str]:
    """The function and the object that a name is from. Two of those may well repeat one size."""
    assert isinstance(name.key, PlainInt)
    return name.key.place.partition("#")[0], name.name.rpartition(".")[0]
