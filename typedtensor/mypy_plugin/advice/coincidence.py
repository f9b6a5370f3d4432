"""The opt-in code `tensor-coincidence`: code that works only if two sizes happen to agree.

One such case is an error in any event: a setting, such as the number of heads, that must equal an
axis which jaxtyping names in the same tensor, such as the length of the sequence.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, Final, TypeAlias

from typedtensor._rules.equations import Equations
from typedtensor._rules.shapes import Segment, Shape
from typedtensor._rules.sizes import Demand, Formula, PlainInt, Size, Symbol, named, symbols
from typedtensor._rules.specs import tensors_among
from typedtensor.mypy_plugin.inference import synonyms
from typedtensor.mypy_plugin.inference.ledger import words
from typedtensor.mypy_plugin.inference.verdicts import Trial, Verdict, is_under_a_setting
from typedtensor.mypy_plugin.internals.site import Site

_CODE: Final = "tensor-coincidence"
_NOTE: Final = "if that is meant, use one name for both sizes, or assert it"
_SAME_TENSOR: Final = "which is another axis of the same tensor"
_Finder: TypeAlias = Callable[[Demand, Equations, list[Shape]], Iterator[str]]


def check(
    site: Site, shown: str, verdict: Verdict[Any], operands: Callable[[], Iterable[object]]
) -> None:
    if trial := verdict.surely(lambda trial: trial.excused):
        site.report(_CODE, str(trial.excused), _NOTE)
    if not any(trial.ledger and trial.ledger.news for trial in verdict.passed):
        return
    finders: dict[str, _Finder] = {"tensor-shape": _swaps} if synonyms.applies(site) else {}
    if site.is_enabled(_CODE) and not is_under_a_setting(site):
        finders[_CODE] = _coincidences
    given = list(operands()) if finders else []

    def found(finder: _Finder, trial: Trial[Any]) -> str | None:
        shapes = [t.shape for t in tensors_among(trial.world.view(site, v) for v in given)]
        for demand, known in trial.ledger.news if trial.ledger else ():
            for what in finder(demand, known, shapes):
                return f"{shown} {words(demand)}, so it works only if {what}"
        return None

    for code, finder in finders.items():
        if trial := verdict.surely(partial(found, finder)):
            site.report(code, found(finder, trial) or "", _NOTE)
            return


def _swaps(demand: Demand, before: Equations, shapes: list[Shape]) -> Iterator[str]:
    for pair in _merged_axes(demand, before, shapes):
        for axis, other in (pair, pair[::-1]):
            name = axis.symbol if isinstance(axis, Formula) else None
            settings = [s for s in symbols(other) if s.plain and not s.is_axis]
            is_named = name and settings and synonyms.is_axis_name(name)
            if name and is_named and not any(synonyms.are_alike(name, s) for s in settings):
                yield f"{axis} equals {other}, {_SAME_TENSOR}"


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
    for first, second in _merged_axes(demand, before, shapes):
        # Two axes that are declared `int` may be those of a square matrix.
        if not (_is_axis(first) and _is_axis(second)):
            yield f"{first} equals {second}, {_SAME_TENSOR}"


def _merged_axes(
    demand: Demand, before: Equations, shapes: list[Shape]
) -> Iterator[tuple[Size, Size]]:
    """Each two axes of one tensor that a demand makes equal."""
    after = before.given(demand.left, demand.right, plain_only=True)
    for shape in shapes:
        sizes = [axis for axis in shape if not isinstance(axis, Segment) and axis != 1]
        for pair in combinations(sizes, 2):
            if len({*map(after.size, pair)}) < len({*map(before.size, pair)}):
                yield pair


def _size(name: Symbol) -> Formula:
    return named(name.name, name.key)


def _is_axis(size: Size) -> bool:
    return isinstance(size, Formula) and size.symbol is not None and size.symbol.is_axis


def _source(name: Symbol) -> tuple[str, str]:
    """The function and the object that a name is from. Two of those may well repeat one size."""
    assert isinstance(name.key, PlainInt)
    return name.key.place.partition("#")[0], name.name.rpartition(".")[0]
