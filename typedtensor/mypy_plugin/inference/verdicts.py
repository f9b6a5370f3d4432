"""Trying an op, a call or a return on each path that reaches it, and deciding what to report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Generic, NamedTuple, TypeAlias, TypeVar, cast

from mypy import nodes
from mypy.literals import literal_hash
from mypy.nodes import Expression
from mypy.types import Type, UnionType

from typedtensor._rules.catalog import REFUSALS
from typedtensor._rules.equations import Equations
from typedtensor._rules.refusals import attributed, extended, refusal_of
from typedtensor._rules.shapes import ANY_AXES
from typedtensor._rules.sizes import DEMANDS, Demand, Formula, Vague
from typedtensor._rules.specs import Repeated, TensorSpec
from typedtensor.mypy_plugin.inference import cases, synonyms
from typedtensor.mypy_plugin.inference.cases import Blame, Case, Path
from typedtensor.mypy_plugin.inference.facts import facts_of, with_forgotten_paths
from typedtensor.mypy_plugin.inference.identities import with_named_axes
from typedtensor.mypy_plugin.inference.ledger import Ledger
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.flow import Binding, Choice
from typedtensor.mypy_plugin.terms.reading import either_tensor, read_tensor

_MOST_WORLDS: Final = 16
_MOST_ARMS: Final = 4
_MOST_EXCUSES: Final = 3

T = TypeVar("T")
_Pair: TypeAlias = tuple[int | Formula, int | Formula]


class World(NamedTuple):
    """One arm for each operand that has several, and the sizes that tests have shown equal."""

    chosen: Mapping[Expression, TensorSpec] = {}
    path: Path = Path()
    equations: Equations = Equations()

    def view(self, site: Site, value: object) -> object:
        """An argument of a rule, as it is in this world."""
        if isinstance(value, TensorSpec):
            source = next((e for common, e in site.unions if common is value), None)
            if source and (arm := self.chosen.get(source)):
                value = replace(value, dtype=arm.dtype, shape=arm.shape, masked=arm.masked)
        elif isinstance(value, list | tuple) and self.chosen:
            return type(value)(self.view(site, item) for item in value)
        elif isinstance(value, Repeated):
            return Repeated(self.view(site, value.item), self.equations.size(value.length))
        return self.equations.value(value) if self.equations else value


_BLURRED: Final = World()


@dataclass(slots=True)
class Trial(Generic[T]):
    """An attempt in one world. `results` has one item, unless the attempt was refused."""

    world: World
    results: list[T] = field(default_factory=list)
    error: Exception | None = None
    demands: list[Demand] = field(default_factory=list)
    forced: frozenset[Choice] = frozenset()
    ledger: Ledger | None = None
    excused: Exception | None = None  # what is wrong unless two names stand for one size


@dataclass(slots=True)
class Verdict(Generic[T]):
    """The `passed` trials, the `error` that is sure, and the trial on what all arms share."""

    site: Site
    blurred: Trial[T]
    passed: list[Trial[T]]
    error: Exception | None = None

    def surely(self, is_bad: Callable[[Trial[T]], object]) -> Trial[T] | None:
        """A trial that passed and is bad, if the program is meant to get there."""
        if not (bad := [trial for trial in self.passed if is_bad(trial)]):
            return None
        good = [trial for trial in self.passed if not is_bad(trial)]
        return next(
            (t for t in bad if not good or _blame(self.site, t, good, needs_free=False)), None
        )

    @property
    def worlds(self) -> list[World]:
        """Those that passed. If they were too many to try, one with each operand's vaguest arm."""
        if any(trial.world.chosen for trial in self.passed) or not self.site.unions:
            return [trial.world for trial in self.passed]
        found = {source: cases.cases_of(self.site, source) for _, source in list(self.site.unions)}
        return [World({e: max(arms, key=_count_vague).spec for e, arms in found.items() if arms})]

    def result(self, type_of: Callable[[T], Type]) -> Type | None:
        """One type for the results of all the trials that passed."""
        if len(self.passed) < 2:
            return type_of(self.passed[0].results[0]) if self.passed else None
        types = [type_of(trial.results[0]) for trial in self.passed]
        if all(type_ == types[0] for type_ in types):
            return types[0]
        site, specs = self.site, [spec for spec in map(read_tensor, types) if spec]
        if len(specs) < len(types):
            return type_of((self.blurred.results or self.passed[0].results)[0])
        pairs = list(zip(specs, self.passed, strict=True))
        for spec in specs:
            if all(_are_same(trial, spec, own) for own, trial in pairs):
                return site.write.tensor(spec)
        is_carried = any(trial.world.path.is_carried for trial in self.passed)
        if (
            (is_carried and _may_be_fed_back(site))
            or len({*specs}) > _MOST_ARMS
            or _is_stored(site)
        ):
            return site.lenient(site.write.tensor(either_tensor(specs)))
        union = UnionType.make_union(list(dict.fromkeys(types)))
        cases.remember(site, union, [Case(spec, trial.world.path) for spec, trial in pairs])
        return union


def judge(site: Site, attempt: Callable[[World], T], subject: str) -> Verdict[T]:
    """Run an attempt, which raises as rules do, in each world. Refusals are not reported yet.

    The first run is on what the arms of each operand share, and notes those in `site.unions`.
    """
    blurred = _tried(attempt, _BLURRED)
    if not (site.unions or blurred.error or blurred.demands):
        return Verdict(site, blurred, [blurred])
    guards = Path(frozenset(site.flow().guards(site.node)))
    trials: list[Trial[T]] = []
    for world in _worlds(site):
        whole = world.path.joined(guards)
        if whole and (facts := facts_of(site, whole)):
            trial = _tried(attempt, world) if world.chosen else blurred
            clash = refusal_of(trial.error).sizes if trial.error else None
            facts = with_forgotten_paths(site, whole, facts) if clash else facts
            if clash and facts.loose.intersection(clash):
                facts = facts._replace(equal=(*facts.equal, Demand(*cast(_Pair, clash))))
            ledger = Ledger(whole.choices, facts.equal)
            trial = _settled(site, attempt, trial, ledger, subject)
            trials.append(_excused(site, attempt, trial, ledger.facts) if trial.error else trial)
            trials[-1].forced = facts.forced
    if not trials:
        return Verdict(site, blurred, [] if blurred.error else [blurred])
    verdict = Verdict(site, blurred, [trial for trial in trials if not trial.error])
    _decide(verdict, attempt, [trial for trial in trials if trial.error])
    if verdict.error is None and not _is_one_of_several_callees(site):
        for trial in verdict.passed:
            if trial.ledger:
                trial.ledger.commit()
    return verdict


def _count_vague(case: Case) -> tuple[bool, int]:
    return ANY_AXES in case.spec.shape, sum(isinstance(axis, Vague) for axis in case.spec.shape)


def _tried(attempt: Callable[[World], T], world: World) -> Trial[T]:
    trial: Trial[T] = Trial(world)
    token = DEMANDS.set(trial.demands)
    try:
        trial.results.append(attempt(world))
    except REFUSALS as error:
        trial.error = error
    finally:
        DEMANDS.reset(token)
    return trial


def _worlds(site: Site) -> list[World]:
    worlds = [World()]
    for expression in dict.fromkeys(expression for _, expression in list(site.unions)):
        if found := cases.cases_of(site, expression):
            found = [Case(with_named_axes(site, expression, spec), path) for spec, path in found]
            worlds = [
                World({**world.chosen, expression: spec}, both)
                for world in worlds
                for spec, path in found
                if (both := world.path.joined(path))
            ]
        if len(worlds) > _MOST_WORLDS:
            return [World()]
    return worlds


def _settled(
    site: Site, attempt: Callable[[World], T], trial: Trial[T], ledger: Ledger, subject: str
) -> Trial[T]:
    """A trial in the light of what is known on its path."""
    equations = ledger.facts
    broadcast = (size for demand in trial.demands if demand.broadcast for size in demand[:2])
    if equations and (trial.error or 1 in map(equations.size, broadcast)):
        again = _tried(attempt, trial.world._replace(equations=equations))
        trial = trial if again.error else again
    trial.ledger = ledger
    try:
        for demand in () if trial.error else trial.demands:
            ledger.add(demand, site.node.line)
    except REFUSALS as error:
        if not (is_under_a_setting(site) and _is_of_two_names(error)):
            return replace(trial, results=[], error=attributed(error, subject))
        trial.ledger = None
    return trial


def _excused(
    site: Site, attempt: Callable[[World], T], failed: Trial[T], known: Equations
) -> Trial[T]:
    """A trial without the names that only seem to clash; the failed one if there is more."""
    error = failed.error
    for _ in range(_MOST_EXCUSES):
        assert error is not None
        if not (names := synonyms.excused(site, error)):
            break
        known = known.without(names)
        again = _tried(attempt, failed.world._replace(equations=known))
        if (error := again.error) is None:
            return replace(again, excused=failed.error)
    return failed


def _decide(verdict: Verdict[T], attempt: Callable[[World], T], failed: list[Trial[T]]) -> None:
    good = list(verdict.passed)
    for trial in failed:
        assert trial.error is not None
        refusal = refusal_of(trial.error)
        if not good:
            verdict.error = verdict.error or trial.error
        elif blame := _blame(verdict.site, trial, good, refusal.kind in ("size", "shape")):
            verdict.error = verdict.error or extended(trial.error, _when(blame))
        elif refusal.sizes:
            # This path is taken only where the two sizes are equal, and then has a result too.
            again = _tried(
                attempt, trial.world._replace(equations=Equations().given(*refusal.sizes))
            )
            if not again.error and again.results not in [other.results for other in good]:
                verdict.passed.append(again)


def _blame(site: Site, bad: Trial[T], good: Sequence[Trial[T]], needs_free: bool) -> Blame | None:
    """A choice that always leads to what is bad, with no later test that may keep it away."""
    if site.is_replaying:
        # The call that is replayed may not make that choice.
        return None
    # What a loop carries may depend on any test, though no choice says so.
    own = bad.forced if bad.world.path.is_carried else bad.world.path.choices | bad.forced
    tested = max((g.line for g in site.flow().guards(site.node) if g not in own), default=0)
    blames = [
        blame
        for blame in bad.world.path.blames
        if (blame.is_free or not needs_free) and blame.choice.line > tested
        if not any(blame.choice in trial.world.path.choices for trial in good)
    ]
    return min(blames, key=lambda blame: blame.choice.line, default=None)


def _when(blame: Blame) -> str:
    choice = blame.choice
    if not isinstance(choice.question, Binding):
        return f", after one branch of the test on line {choice.line}"
    name = choice.question.name
    return (
        f', for one type of "{name}"'
        if choice.question.is_parameter
        else f', once "{name}" is assigned again'
    )


def _are_same(trial: Trial[T], first: TensorSpec, second: TensorSpec) -> bool:
    known = (trial.ledger.equations if trial.ledger else trial.world.equations).value
    return known(first) == known(second)


def _may_be_fed_back(site: Site) -> bool:
    """Whether a loop may go on to other shapes than those of the few turns that mypy tries."""
    return site.flow().repeats(site.node) and not site.scope.is_indexed(site.node)


def _is_stored(site: Site) -> bool:
    """Whether the result is assigned to something that has one declared type."""
    target = site.scope.target_of(site.node)
    variable = target.node if isinstance(target, nodes.NameExpr) else None
    is_free = isinstance(variable, nodes.Var) and (variable.is_inferred or variable.is_argument)
    return (
        target is not None
        and literal_hash(target) is not None
        and not (is_free and site.allows_redefinition)
    )


def _is_one_of_several_callees(site: Site) -> bool:
    call = site.node
    return (
        isinstance(call, nodes.CallExpr)
        and isinstance(site.recorded_type(call.callee), UnionType)
        and not (
            isinstance(call.callee, nodes.MemberExpr)
            and read_tensor(site.recorded_type(call.callee.expr))
        )
    )


def is_under_a_setting(site: Site) -> bool:
    """Whether a test of an attribute leads here, which may hold only for equal sizes."""
    return any(guard.reads_attribute for guard in site.flow().guards(site.node))


def _is_of_two_names(error: Exception) -> bool:
    return all(
        isinstance(s, int) or getattr(s, "symbol", None) for s in refusal_of(error).sizes or ()
    )
