"""Time per step, in alternating rounds, once every library has given PyTorch's results."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from statistics import geometric_mean, median
from typing import Final

import numpy as np

from benchmarks.cases import Case, Work
from benchmarks.contender import FAST, HIPS, JAX, PEER, PLAIN, Contender
from benchmarks.inputs import Array

_CASE_ROUND_SECONDS: Final = 0.1
_SHORTEST_ROUND_SECONDS: Final = 0.02


@contextmanager
def contenders(everyone: bool) -> Iterator[dict[str, Contender]]:
    """PyTorch and typedtensor with Numba; if `everyone`, also the others that are installed."""
    names = [PEER, FAST]
    if everyone:
        optional = {JAX: "jax", HIPS: "autograd"}
        names += [PLAIN, *(name for name, package in optional.items() if find_spec(package))]
    with ExitStack() as stack:
        yield {name: stack.enter_context(Contender(name)) for name in names}


def measure(
    case: Case, field: Mapping[str, Contender], rounds: int
) -> dict[Work, dict[str, float]]:
    """Seconds per step, for each of the case's works and each contender that can do it."""
    budget = max(_CASE_ROUND_SECONDS / len(case.works), _SHORTEST_ROUND_SECONDS)
    # A mean over many works evens out their noise, so each needs fewer rounds.
    rounds = rounds if len(case.works) == 1 else -(-rounds // 3)
    return {work: _measure(work, field, rounds, budget) for work in case.works}


def summarize(seconds: Mapping[Work, Mapping[str, float]]) -> dict[str, float]:
    names = next(iter(seconds.values()))
    return {name: geometric_mean(each[name] for each in seconds.values()) for name in names}


def _measure(
    work: Work, field: Mapping[str, Contender], rounds: int, budget: float
) -> dict[str, float]:
    able = {name: contender for name, contender in field.items() if contender.prepare(work)}
    # A second step shows that the first one's gradients and update were right too.
    for _ in range(2 if work.kind != "elementwise" else 1):
        expected = able[PEER].results()
        for name in able.keys() - {PEER}:
            require_agreement(able[name].results(), expected, f"{name} on {work}")
    times = [{name: able[name].seconds(budget, turn) for name in able} for turn in range(rounds)]
    # A shared machine changes speed from second to second, so ratios are taken within a round.
    peer = median(each[PEER] for each in times)
    return {name: peer * median(each[name] / each[PEER] for each in times) for name in able}


def require_agreement(results: list[Array], expected: list[Array], label: str) -> None:
    for result, reference in zip(results, expected, strict=True):
        tolerance = 1e-4 * np.abs(reference).max() if reference.dtype.kind == "f" else 0
        if result.shape != reference.shape or not np.allclose(result, reference, 0, tolerance):
            raise SystemExit(f"{label} does not give PyTorch's results")
