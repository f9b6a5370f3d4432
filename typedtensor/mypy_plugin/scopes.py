"""What the statements around an expression say: how names are defined, and what is tested."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from mypy import nodes
from mypy.nodes import Expression, NameExpr, Statement, Var
from mypy.server.subexpr import get_subexpressions


class Definition(NamedTuple):
    """The value assigned to a name and, if it is unpacked, the way to the name's part of it."""

    value: Expression
    path: tuple[int | slice, ...] = ()


class Scope:
    """A function or a module, with all that is nested in it. It is read when first needed."""

    def __init__(self, body: Sequence[Statement]) -> None:
        self._body = body

    def is_assigned(self, variable: Var) -> bool:
        return bool(self._definitions(variable))

    def only_definition(self, variable: Var) -> Definition | None:
        """The definition of a variable that is assigned once and is no parameter."""
        found = self._definitions(variable)
        return found[0] if len(found) == 1 and not variable.is_argument else None

    def is_used_once(self, variable: Var) -> bool:
        """Whether a name is read in one place only, so that nothing can have changed its list."""
        return sum(name.node is variable for name in self._names[variable.name]) == 2

    def call_of(self, callee: object) -> nodes.CallExpr | None:
        """The call `callee(...)`, if that is where an expression stands."""
        calls = (found for found in self._expressions if isinstance(found, nodes.CallExpr))
        return next((call for call in calls if call.callee is callee), None)

    @cached_property
    def conditions(self) -> set[Expression]:
        """The expressions whose truth is taken."""
        tested: list[Expression] = []
        for statement in _statements(self._body):
            if isinstance(statement, nodes.IfStmt):
                tested += statement.expr
            elif isinstance(statement, nodes.WhileStmt | nodes.AssertStmt):
                tested.append(statement.expr)
        for expression in self._expressions:
            if isinstance(expression, nodes.ConditionalExpr):
                tested.append(expression.cond)
            elif isinstance(expression, nodes.UnaryExpr) and expression.op == "not":
                tested.append(expression.expr)
            elif isinstance(expression, nodes.OpExpr) and expression.op in ("and", "or"):
                tested.append(expression.left)
            elif isinstance(expression, nodes.ComparisonExpr) and len(expression.operators) > 1:
                tested.append(expression)
            elif isinstance(expression, nodes.GeneratorExpr | nodes.DictionaryComprehension):
                tested += (test for tests in expression.condlists for test in tests)
        return {source for test in tested for source in self._sources(test)}

    def _sources(self, test: Expression) -> Iterator[Expression]:
        yield test
        if isinstance(test, nodes.OpExpr) and test.op in ("and", "or"):
            yield from self._sources(test.right)
        elif isinstance(test, NameExpr) and isinstance(test.node, Var):
            definition = self.only_definition(test.node)
            if definition and not definition.path:
                yield definition.value

    def _definitions(self, variable: Var) -> list[Definition | None]:
        # By name first: the daemon gives an unchanged function new variables when it rechecks it.
        assignments = self._assignments.get(variable.name, ())
        return [definition for name, definition in assignments if name.node is variable]

    @cached_property
    def _expressions(self) -> list[Expression]:
        found = (inner for statement in self._body for inner in get_subexpressions(statement))
        return list(dict.fromkeys(found))

    @cached_property
    def _names(self) -> dict[str, list[NameExpr]]:
        names = defaultdict(list)
        for expression in self._expressions:
            if isinstance(expression, NameExpr):
                names[expression.name].append(expression)
        return names

    @cached_property
    def _assignments(self) -> dict[str, list[tuple[NameExpr, Definition | None]]]:
        targets: list[tuple[Expression, Definition | None]] = []
        for statement in _statements(self._body):
            if isinstance(statement, nodes.AssignmentStmt):
                targets += ((target, Definition(statement.rvalue)) for target in statement.lvalues)
            elif isinstance(statement, nodes.OperatorAssignmentStmt):
                targets.append((statement.lvalue, None))
            elif isinstance(statement, nodes.ForStmt):
                targets.append((statement.index, None))
            elif isinstance(statement, nodes.WithStmt):
                targets += ((target, None) for target in statement.target if target)
        for expression in self._expressions:
            if isinstance(expression, nodes.AssignmentExpr):
                targets.append((expression.target, Definition(expression.value)))
        assignments = defaultdict(list)
        for target in targets:
            for name, definition in _unpacked(*target):
                assignments[name.name].append((name, definition))
        return assignments


@lru_cache(maxsize=4)
def scope_of(owner: nodes.FuncItem | nodes.MypyFile, first: Statement) -> Scope:
    """The scope of a function or module. An edit under the daemon shows in `first`, a new node."""
    return Scope(owner.defs if isinstance(owner, nodes.MypyFile) else owner.body.body)


def _unpacked(
    target: Expression, definition: Definition | None
) -> Iterator[tuple[NameExpr, Definition | None]]:
    if isinstance(target, NameExpr):
        yield target, definition
    elif isinstance(target, nodes.TupleExpr | nodes.ListExpr):
        after_star = 0
        for place, item in enumerate(target.items):
            step: int | slice = place - after_star
            if isinstance(item, nodes.StarExpr):
                item, after_star = item.expr, len(target.items)
                step = slice(place, place + 1 - after_star or None)
            inner = definition and Definition(definition.value, (*definition.path, step))
            yield from _unpacked(item, inner)


def _statements(body: Sequence[Statement | None]) -> Iterator[Statement]:
    for statement in filter(None, body):
        yield statement
        yield from _statements(_nested(statement))


def _nested(statement: Statement) -> Sequence[Statement | None]:
    match statement:
        case nodes.AssignmentStmt() | nodes.ReturnStmt() | nodes.ExpressionStmt():
            return ()
        case nodes.Block():
            return statement.body
        case nodes.IfStmt():
            return [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            return [statement.body, statement.else_body]
        case nodes.WithStmt() | nodes.FuncDef():
            return [statement.body]
        case nodes.TryStmt():
            others = [statement.else_body, statement.finally_body]
            return [statement.body, *statement.handlers, *others]
        case nodes.MatchStmt():
            return statement.bodies
        case nodes.ClassDef():
            return [statement.defs]
        case nodes.Decorator():
            return [statement.func]
        case nodes.OverloadedFuncDef():
            return [*statement.items, statement.impl]
    return ()
