"""The opt-in code `tensor-coincidence`: code that works only if plain `int`s happen to agree."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any, Final

from typedtensor._rules.equations import Equations
from typedtensor._rules.shapes import Segment, Shape
from typedtensor._rules.sizes import Demand, Formula, PlainInt, Size, Symbol, named, symbols
from typedtensor._rules.specs import tensors_among
from typedtensor.mypy_plugin.inference.ledger import words
from typedtensor.mypy_plugin.inference.verdicts import Trial, Verdict, is_under_a_setting
from typedtensor.mypy_plugin.internals.site import Site

_CODE: Final = "tensor-coincidence"


def check(
    site: Site, shown: str, verdict: Verdict[Any], operands: Callable[[], Iterable[object]]
) -> None:
    has_news = any(trial.ledger and trial.ledger.news for trial in verdict.passed)
    if not has_news or not site.is_enabled(_CODE) or is_under_a_setting(site):
        return
    given = list(operands())

    def found(trial: Trial[Any]) -> str | None:
        shapes = [t.shape for t in tensors_among(trial.world.view(site, v) for v in given)]
        for demand, known in trial.ledger.news if trial.ledger else ():
            for what in _coincidences(demand, known, shapes):
                return f"{shown} {words(demand)}, so it works only if {what}"
        return None

    if trial := verdict.surely(lambda trial: found(trial) is not None):
        note = "if that is meant, use one name for both sizes, or assert it"
        site.report(_CODE, found(trial) or "", note)


def _coincidences(demand: Demand, before: Equations, shapes: list[Shape]) -> Iterator[str]:
    after = before.given(demand.left, demand.right, plain_only=True)
    own = {name for side in demand[:2] for name in symbols(before.size(side))}
    names = sorted({*before.values, *own, *symbols(demand.left), *symbols(demand.right)}, key=str)
    settings = [name for name in names if name.plain and not name.is_axis]

    def become_equal(first: Size, second: Size) -> bool:
        return after.size(first) == after.size(second) and before.size(first) != before.size(second)

    for one, other in combinations(settings, 2):
        if _source(one) == _source(other) and become_equal(_size(one), _size(other)):
            yield f"{one} equals {other}"
    for setting in settings if len(own) > 1 else ():
        yield from (f"{setting} is {n}" for n in (0, 1) if become_equal(_size(setting), n))
    for shape in shapes:
        sizes = [axis for axis in shape if not isinstance(axis, Segment) and axis != 1]
        for first, second in combinations(sizes, 2):
            # Two axes that are declared `int` may be those of a square matrix.
            if not (_is_axis(first) and _is_axis(second)) and become_equal(first, second):
                yield f"{first} equals {second}, which is another axis of the same tensor"


def _size(name: Symbol) -> Formula:
    return named(name.name, name.key)


def _is_axis(size: Size) -> bool:
    return isinstance(size, Formula) and size.symbol is not None and size.symbol.is_axis


def _source(name: Symbol) -> tuple[str, str]:
    """The function and the object that a name is from. Two of those may well repeat one size."""
    assert isinstance(name.key, PlainInt)
    return name.key.place.partition("#")[0], name.name.rpartition(".")[0]
