"""What the tests on a path say of sizes: that two are equal, or that the path cannot be taken."""

import operator
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import Expression
from mypy.server.subexpr import get_subexpressions
from mypy.types import ProperType, UnionType

from typedtensor._rules.shapes import ANY_AXES, Segment, is_ranked
from typedtensor._rules.sizes import SOME, UNKNOWN, Demand, Formula
from typedtensor._rules.specs import as_dtype, as_shape, members
from typedtensor.mypy_plugin.inference import identities
from typedtensor.mypy_plugin.inference.cases import Path, cases_of
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.flow import Choice
from typedtensor.mypy_plugin.source.syntax import is_none, last_name
from typedtensor.mypy_plugin.terms.folding import SOME_INTEGER
from typedtensor.mypy_plugin.terms.reading import read_tensor

_ORDERS: Final[dict[str, Callable[[int, int], bool]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SAMENESS: Final = {"==": True, "is": True, "!=": False, "is not": False}


class Facts(NamedTuple):
    """Sizes that are equal, and the choices that the sizes leave no room for.

    A `loose` size equals an axis that has lost its name, which may have been any other.
    """

    equal: tuple[Demand, ...]
    forced: frozenset[Choice]
    loose: frozenset[Formula]


def facts_of(site: Site, path: Path) -> Facts | None:
    """None if a test on the path cannot come out as it must."""
    if site.flow().contradicts(path.choices):
        return None
    reader = _Tests(site, path, looks_ahead=True)
    equal: list[Demand] = []
    forced: set[Choice] = set()
    for choice in sorted(path.choices, key=lambda choice: choice.line):
        if choice.test is None:
            continue
        truth = reader.truth(choice.test)
        if truth is None:
            equal += reader.equalities(choice.test, choice.holds)
        elif truth == choice.holds:
            forced.add(choice)
        else:
            return None
    if equal and any(reader.denies(c.test, c.holds, equal) for c in path.choices if c.test):
        return None
    return Facts(tuple(equal), frozenset(forced), frozenset(reader.loose))


def with_forgotten_paths(site: Site, path: Path, facts: Facts) -> Facts:
    """With what earlier tests may have shown, where a value's type no longer tells its way here.

    That is so after a loop, and under a test of a rank, which leaves one member of a union.
    """
    flow, reader = site.flow(), _Tests(site, path, looks_ahead=True)
    tested = (p for g in flow.guards(site.node) if g.test for p in get_subexpressions(g.test))
    if not path.is_carried and "ndim" not in map(last_name, tested):
        return facts
    decided = {choice.test for choice in path.choices}
    earlier = (c for c in flow.choices if c.line < site.node.line and c.test not in decided)
    equal = [fact for c in earlier if c.test for fact in reader.equalities(c.test, c.holds)]
    return Facts((*facts.equal, *equal), facts.forced, facts.loose | reader.loose)


class _Tests:
    """If it `looks_ahead`, a tensor has only those arms that no test on the path rules out."""

    def __init__(self, site: Site, path: Path, looks_ahead: bool) -> None:
        self.loose: set[Formula] = set()
        self._path = path
        self._site = site
        self._looks_ahead = looks_ahead
        self._values = Values(site, self._type_of)

    def truth(self, test: Expression) -> bool | None:
        """The value of a test, if dtypes, ranks and fixed sizes decide it."""
        match self._meant(test):
            case nodes.UnaryExpr(op="not", expr=inner):
                truth = self.truth(inner)
                return None if truth is None else not truth
            case nodes.OpExpr(op="and" | "or" as joint, left=left, right=right):
                return _joined([self.truth(left), self.truth(right)], decisive=joint == "or")
            case nodes.ComparisonExpr(
                operands=[nodes.MemberExpr(name="dtype", expr=tensor), dtype], operators=[symbol]
            ) if symbol in _SAMENESS:
                return None if self._may_have(tensor, dtype) else not _SAMENESS[symbol]
            case nodes.ComparisonExpr() as comparison if _reads_a_shape(comparison):
                return _joined([*starmap(self._compared, comparison.pairwise())], decisive=False)
            case nodes.CallExpr() as count if _reads_a_shape(count):
                return bool(size) if isinstance(size := self._values.of(count), int) else None
        return None

    def equalities(self, test: Expression, holds: bool) -> Iterator[Demand]:
        match meant := self._meant(test):
            case nodes.UnaryExpr(op="not", expr=inner):
                yield from self.equalities(inner, not holds)
            case nodes.OpExpr(op="and" | "or" as joint, left=left, right=right):
                for side, other in ((left, right), (right, left)):
                    # Of `mask is None or len(mask) == n`, the second half matters to any use.
                    is_alone = self.truth(other) is (not holds) or _tests_for_none(other)
                    if holds == (joint == "and") or is_alone:
                        yield from self.equalities(side, holds)
                if holds != (joint == "and"):
                    second = list(self.equalities(right, holds))
                    yield from (fact for fact in self.equalities(left, holds) if fact in second)
            case nodes.ComparisonExpr(operators=operators) if holds or len(operators) == 1:
                for symbol, left, right in meant.pairwise():
                    if symbol == ("==" if holds else "!="):
                        sides = self._values.of(left), self._values.of(right)
                        self._note_loose(sides[0], sides[1], right)
                        self._note_loose(sides[1], sides[0], left)
                        yield from _paired(*sides)
            case nodes.RefExpr() if not holds:
                yield from _paired(self._values.of(meant), 0)

    def denies(self, test: Expression, holds: bool, equal: list[Demand]) -> bool:
        """Whether a test tells two sizes apart that are among the `equal`."""
        match self._meant(test):
            case nodes.UnaryExpr(op="not", expr=inner):
                return self.denies(inner, not holds, equal)
            case nodes.ComparisonExpr(operators=[symbol], operands=operands):
                if symbol == ("!=" if holds else "=="):
                    sides = tuple(map(self._values.of, operands))
                    return any(fact[:2] in (sides, sides[::-1]) for fact in equal)
        return False

    def _may_have(self, tensor: Expression, dtype: Expression) -> bool:
        spec, wanted = read_tensor(self._type_of(tensor)), as_dtype(self._values.of(dtype))
        return spec is None or not isinstance(wanted, str) or wanted in members(spec.dtype)

    def _compared(self, symbol: str, left: Expression, right: Expression) -> bool | None:
        if is_none(right):
            return None
        first, second = self._values.of(left), self._values.of(right)
        match first, second:
            case int(a), int(b) if symbol in _ORDERS:
                return _ORDERS[symbol](a, b)
            case int(), [*items] if symbol.endswith("in") and {*map(type, items)} == {int}:
                return (first in items) == (symbol == "in")
            case tuple(a), tuple(b) if symbol in ("==", "!="):
                shapes = as_shape(a), as_shape(b)
                sizes = zip(*shapes, strict=False)
                clash = any(isinstance(m, int) and isinstance(n, int) and m != n for m, n in sizes)
                if all(map(is_ranked, shapes)) and (clash or len(a) != len(b)):
                    return symbol == "!="
        return None

    def _meant(self, test: Expression) -> Expression:
        """The test that a flag holds the result of, as in `self.same = n == m`."""
        value = None
        if isinstance(test, nodes.NameExpr):
            binding = self._site.flow(test).binding(test)
            definition = binding and binding.definition
            value = definition.value if definition and not definition.path else None
        elif isinstance(test, nodes.MemberExpr):
            found = identities.initial_value(self._site, test)
            value = found.value if found else None
        is_test = isinstance(value, nodes.ComparisonExpr | nodes.UnaryExpr | nodes.OpExpr)
        return value if value and is_test else test

    def _type_of(self, expression: Expression) -> ProperType:
        whole = self._site.recorded_type(expression)
        if isinstance(whole, UnionType):
            cases = cases_of(self._site, expression)
            paths = [(spec, both) for spec, path in cases if (both := path.joined(self._path))]
            specs = {spec for spec, _ in paths}
            if len(specs) > 1 and self._looks_ahead:
                specs = {spec for spec, path in paths if self._is_possible(path)}
            if len(specs) == 1:
                return self._site.write.tensor(specs.pop())
        return whole

    def _is_possible(self, path: Path) -> bool:
        reader = _Tests(self._site, path, looks_ahead=False)
        return all(reader.truth(c.test) in (None, c.holds) for c in path.choices if c.test)

    def _reads_an_axis(self, size: Expression) -> bool:
        parts = get_subexpressions(size)
        names = (part for part in parts if isinstance(part, nodes.NameExpr))
        bindings = [self._site.flow(name).binding(name) for name in names]
        bindings += [arm.binding for binding in bindings if binding for arm in binding.arms]
        values = [b.definition.value for b in bindings if b and b.definition]
        parts += (part for value in values for part in get_subexpressions(value))
        return any(last_name(part) in ("shape", "len") for part in parts)

    def _note_loose(self, size: object, other: object, source: Expression) -> None:
        if isinstance(size, tuple) and isinstance(other, tuple):
            for pair in zip(size, other, strict=False):
                self._note_loose(*pair, source)
        name = other.symbol if isinstance(other, Formula) else None
        is_local = name and name.name.partition(".")[0] not in self._site.parameter_types
        is_lost = other in (SOME, UNKNOWN, SOME_INTEGER) or (name and name.plain and is_local)
        if is_lost and isinstance(size, Formula) and self._reads_an_axis(source):
            self.loose.add(size)


def _reads_a_shape(test: Expression) -> bool:
    """A test of mere constants, such as `DEBUG == 1`, is there to be switched."""
    return any(
        last_name(part) in ("ndim", "shape", "len", "dim", "size", "numel")
        or (isinstance(part, nodes.NameExpr) and part.kind == nodes.LDEF)
        for part in get_subexpressions(test)
    )


def _joined(truths: list[bool | None], decisive: bool) -> bool | None:
    return decisive if decisive in truths else None if None in truths else not decisive


def _tests_for_none(test: Expression) -> bool:
    return isinstance(test, nodes.ComparisonExpr) and is_none(test.operands[-1])


def _paired(left: object, right: object) -> Iterator[Demand]:
    if isinstance(left, int | Formula) and isinstance(right, int | Formula):
        if left != right:
            yield Demand(left, right)
    elif isinstance(left, tuple | list) and isinstance(right, tuple | list):
        for step in (1, -1):
            for a, b in zip(left[::step], right[::step], strict=False):
                if (isinstance(a, Segment) or isinstance(b, Segment)) and (a != b or a == ANY_AXES):
                    break
                yield from _paired(a, b)
