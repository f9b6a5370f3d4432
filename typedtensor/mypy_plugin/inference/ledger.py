"""What the ops of one function have needed of its plain `int`s: each may equal only one size."""

from dataclasses import dataclass

from typedtensor._rules.equations import Equations
from typedtensor._rules.refusals import clash
from typedtensor._rules.sizes import (
    Demand,
    Symbol,
    are_distinct,
    has_plain,
    symbols,
)
from typedtensor.mypy_plugin.source.flow import Choice
from typedtensor.mypy_plugin.terms.caches import remembered


@dataclass(frozen=True, slots=True, eq=False)
class _Entry:
    """A demand that has been met wherever these choices have been made."""

    demand: Demand
    choices: frozenset[Choice]
    line: int


class Ledger:
    """The entries that hold on one path."""

    def __init__(self, choices: frozenset[Choice], facts: tuple[Demand, ...]) -> None:
        self._choices = choices
        self._facts = facts
        self._entries = tuple(entry for entry in _written() if entry.choices <= choices)
        self._new: list[_Entry] = []

    @property
    def facts(self) -> Equations:
        return _solved(self._facts, ())

    @property
    def equations(self) -> Equations:
        return _solved(self._facts, self._entries)

    def add(self, demand: Demand, line: int) -> None:
        """Raises if the demand cannot be met."""
        if any(name.is_passing for size in demand[:2] for name in symbols(size)):
            return
        before = self.equations
        left, right = map(before.size, demand[:2])
        if left == right or any(entry.demand == demand for entry in self._entries):
            return
        entry = _Entry(demand, self._choices, line)
        self._entries += (entry,)
        after = self.equations
        for earlier in (entry, *(e for e in self._entries if e.demand.broadcast)):
            sizes = [*map(after.size, earlier.demand[:2])]
            if are_distinct(*sizes) and not (earlier.demand.broadcast and 1 in sizes):
                raise clash(f"{words(demand)}, but {self._reasons(entry, earlier)}", *sizes)
        self._new.append(entry)

    @property
    def news(self) -> list[tuple[Demand, Equations]]:
        """Each demand that this op has added, with what was known before it."""
        return [
            (entry.demand, _solved(self._facts, self._entries[: self._entries.index(entry)]))
            for entry in self._new
        ]

    def commit(self) -> None:
        _written().extend(self._new)

    def _reasons(self, new: _Entry, broken: _Entry) -> str:
        """The earlier demands and the facts that are linked to a new demand."""
        names = _plain_names(new.demand) | _plain_names(broken.demand)
        others = [
            e for e in self._entries if e is not new and (e is broken or not e.demand.broadcast)
        ]
        for entry in reversed(others * 2):
            if names & _plain_names(entry.demand):
                names |= _plain_names(entry.demand)
        reasons = [
            *(f"{f.left} is {f.right} here" for f in self._facts if names & _plain_names(f)),
            *(f"line {e.line} {words(e.demand)}" for e in others if names & _plain_names(e.demand)),
        ]
        return " and ".join(reasons[:3]) or "no integer makes it so"


@remembered
def _written() -> list[_Entry]:
    return []


@remembered
def _solved(facts: tuple[Demand, ...], entries: tuple[_Entry, ...]) -> Equations:
    if entries:
        known, (left, right, broadcast) = _solved(facts, entries[:-1]), entries[-1].demand
        return known if broadcast else known.given(left, right, plain_only=True)
    return _solved(facts[:-1], ()).given(*facts[-1][:2]) if facts else Equations()


def words(demand: Demand) -> str:
    left, right = sorted(demand[:2], key=lambda size: not has_plain(size))
    return f"broadcasts {left} with {right}" if demand.broadcast else f"needs {left} to be {right}"


def _plain_names(demand: Demand) -> set[Symbol]:
    return {name for size in demand[:2] for name in symbols(size) if name.plain}
