"""A setting that must equal an axis which jaxtyping names beside it in one tensor.

`(batch, n_heads, seq, d)` in the place of `(batch, seq, n_heads, d)` works only if there are as
many heads as tokens. Unlike other coincidences, that is nobody's plan.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from typedtensor._rules.equations import Equations
from typedtensor._rules.sizes import Demand, Formula, symbols
from typedtensor.mypy_plugin.inference import synonyms
from typedtensor.mypy_plugin.inference.ledger import words
from typedtensor.mypy_plugin.inference.verdicts import Trial, Verdict
from typedtensor.mypy_plugin.internals.site import Site


def check(site: Site, shown: str, verdict: Verdict[Any]) -> None:
    def found(trial: Trial[Any]) -> str | None:
        for demand, known in trial.ledger.news if trial.ledger else ():
            for axis, other in _merged_axes(site, demand, known):
                return (
                    f"{shown} {words(demand)}, so it works only if {axis} equals {other}, "
                    "which is another axis of the same tensor"
                )
        return None

    if trial := verdict.surely(found):
        site.report("tensor-shape", found(trial) or "")


def _merged_axes(
    site: Site, demand: Demand, before: Equations
) -> Iterator[tuple[Formula, Formula]]:
    names = (name for size in demand[:2] for name in symbols(before.size(size)))
    if not any(map(synonyms.is_axis_name, names)) or not synonyms.applies(site):
        return
    after = before.given(demand.left, demand.right, plain_only=True)
    for shape in sorted({spec.shape for spec in site.tensors_so_far}, key=str):
        for axis, other in permutations([size for size in shape if isinstance(size, Formula)], 2):
            name = axis.symbol
            settings = [s for s in symbols(other) if s.plain and not s.is_axis]
            if not (name and settings and synonyms.is_axis_name(name)):
                continue
            is_merged = before.size(other) != before.size(axis) == after.size(other)
            if is_merged and not any(synonyms.are_alike(name, s) for s in settings):
                yield axis, other
