"""Two coincidences that are nobody's plan, and so are errors even without `tensor-coincidence`."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from mypy.nodes import FuncDef, TypeInfo
from mypy.server.subexpr import get_subexpressions

from typedtensor._rules.equations import Equations
from typedtensor._rules.sizes import Demand, Formula, PlainInt, Size, Symbol, has_plain, symbols
from typedtensor._rules.specs import tensors_among
from typedtensor.mypy_plugin.inference import synonyms
from typedtensor.mypy_plugin.inference.ledger import words
from typedtensor.mypy_plugin.inference.verdicts import Trial, Verdict, is_under_a_setting
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import last_name
from typedtensor.mypy_plugin.terms.arrays import ENABLED


def check(site: Site, shown: str, verdict: Verdict[Any]) -> None:
    """A setting that must equal an axis which jaxtyping names beside it in one tensor.

    `(batch, heads, seq, d)` passes for `(batch, seq, heads, d)` only with a head for each token.
    """

    def found(trial: Trial[Any]) -> str | None:
        for demand, known in trial.ledger.news if trial.ledger else ():
            for axis, other in _merged_axes(site, demand, known, trial.results):
                return (
                    f"{shown} {words(demand)}, so it works only if {axis} equals {other}, "
                    "which is another axis of the same tensor"
                )
        return None

    if ENABLED and (trial := verdict.surely(found)):
        site.report("tensor-shape", found(trial) or "")


def _merged_axes(
    site: Site, demand: Demand, before: Equations, results: list[object]
) -> Iterator[tuple[Formula, Formula]]:
    names = (name for size in demand[:2] for name in symbols(before.size(size)))
    if not any(map(synonyms.is_axis_name, names)) or not synonyms.applies(site):
        return
    after = before.given(demand.left, demand.right, plain_only=True)
    for shape in sorted(
        {spec.shape for spec in (*site.tensors_so_far, *tensors_among(results))}, key=str
    ):
        for axis, other in permutations([size for size in shape if isinstance(size, Formula)], 2):
            name = axis.symbol
            settings = [s for s in symbols(other) if s.plain and not s.is_axis]
            if not (name and settings and synonyms.is_axis_name(name)):
                continue
            is_merged = before.size(other) != before.size(axis) == after.size(other)
            if is_merged and not any(synonyms.are_alike(name, s) for s in settings):
                yield axis, other


def check_layer(site: Site, shown: str, given: Size, takes: Size, gives: Size) -> None:
    """`Linear(dim, hidden)` on `hidden` features, where `Linear(hidden, dim)` was meant."""
    info = site.function.info if site.function else None
    if given != gives or not has_plain(gives) or not info or not _is_parameter(info, takes):
        return
    if {*symbols(takes)} & {*symbols(gives)}:
        return
    scope = site.class_scope(info) or site.scope
    names = [{name.name.rpartition(".")[2] for name in symbols(size)} for size in (takes, gives)]
    for pair in scope.equalities:
        compared = {last_name(part) for side in pair for part in get_subexpressions(side)}
        if all(compared & own for own in names):
            return
    if not is_under_a_setting(site):
        words = f"takes {takes} features and gives {gives}, but is given {gives}"
        site.report("tensor-shape", f"{shown} {words}; are its two sizes swapped?")


def _is_parameter(info: TypeInfo, size: Size) -> bool:
    """Whether the constructor is given this size. One that it works out may well be another."""
    constructor, name = info.get_method("__init__"), getattr(size, "symbol", None)
    if not isinstance(constructor, FuncDef) or not isinstance(name, Symbol):
        return False
    is_given = name.name.partition(".")[0] in constructor.arg_names
    return is_given and name.key == PlainInt(constructor.fullname)
