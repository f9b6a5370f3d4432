"""Which assignment a name's value comes from, and which tests have held on the way to a place."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Final, NamedTuple

from mypy import nodes
from mypy.literals import literal_hash
from mypy.nodes import Context, Expression, NameExpr, Statement
from mypy.server.subexpr import get_subexpressions
from mypy.types import CallableType, UninhabitedType, get_proper_type

from typedtensor.mypy_plugin.source.scopes import (
    EXITS,
    JUMPS,
    Definition,
    Scope,
    scope_of,
    targets_of,
)
from typedtensor.mypy_plugin.source.syntax import contains, last_name, spans, statements

_NEGATIONS: Final = {"!=": "==", "is not": "is", "not in": "in"}
# Methods, such as those of argparse and unittest, whose types are not known yet.
_NEVER_RETURNING: Final = ("exit", "fail", "abort")


@dataclass(frozen=True, slots=True)
class Choice:
    """One outcome of one question. Two tests of the same values ask the same `question`.

    If it is asked by a `test`, that has the value `holds`.
    """

    question: object
    outcome: object
    line: int = field(compare=False)
    test: Expression | None = field(default=None, compare=False)
    holds: bool = field(default=True, compare=False)

    @property
    def reads_attribute(self) -> bool:
        parts = get_subexpressions(self.test) if self.test else ()
        return any(isinstance(part, nodes.MemberExpr) for part in parts)


class Arm(NamedTuple):
    """What one branch leaves in a name. The first of the `choices` is that of the branch."""

    choices: tuple[Choice, ...]
    binding: Binding
    is_kept: bool


@dataclass(eq=False, slots=True)
class Binding:
    """One value of a name. It is opaque if none of the optional fields tells more."""

    name: str
    place: str
    line: int
    repeats: bool  # in a loop, so that it is a new value at each turn
    is_parameter: bool = False
    definition: Definition | None = None
    twin: Binding | None = None  # `h`, for the `w` of `h = w = ...`
    arms: tuple[Arm, ...] = ()  # after an `if`
    updated: Binding | None = None  # by `+=` and the like
    start: Binding | None = None  # of a loop that assigns the name again
    is_assigned_each_turn: bool = False


class _State(NamedTuple):
    names: Mapping[str, Binding]
    guards: tuple[Choice, ...]
    repeats: bool

    def given(self, choice: Choice) -> _State:
        return self._replace(guards=(*self.guards, choice))


class Flow:
    """The body of one function or module, without the functions in it."""

    def __init__(self, owner: nodes.FuncDef | nodes.MypyFile, parent: Flow | None) -> None:
        self._parent = parent
        self._owner = owner
        self._body = owner.defs if isinstance(owner, nodes.MypyFile) else owner.body.body
        is_nested = parent is not None and parent.function is not None
        self.function: nodes.FuncDef | None = owner if isinstance(owner, nodes.FuncDef) else None
        self.name = f"{owner.name}:{owner.line}" if is_nested else owner.fullname
        self._functions: list[nodes.FuncDef] = []
        self._inner: dict[nodes.FuncDef, Flow] = {}
        self._positions: list[tuple[int, int]] = [(-1, -1)]
        self._counts: dict[str, int] = defaultdict(int)
        self._assigned: dict[str, list[Binding]] = defaultdict(list)
        self._holders: dict[str, NameExpr | nodes.Argument] = {}
        state = _State({}, (), repeats=False)
        for argument in self.function.arguments if self.function else ():
            binding = self._new(argument.variable.name, owner, state)
            binding.is_parameter = True
            state = self._bound(state, binding, argument)
        self._marks: list[tuple[Statement | None, _State]] = [(None, state)]
        self._block(self._body, state)

    def around(self, node: Context) -> Flow:
        """The flow of the innermost function that holds a node."""
        before = bisect_right(self._functions, node.line, key=attrgetter("line"))
        for function in self._functions[max(before - 1, 0) : before]:
            if spans(function, node.line):
                if function not in self._inner:
                    self._inner[function] = Flow(function, self)
                return self._inner[function].around(node)
        return self

    def binding(self, name: nodes.RefExpr) -> Binding | None:
        """The value that a name has where it stands; None if that is not followed."""
        if not isinstance(name, NameExpr):
            return None
        flow: Flow | None = self
        while flow and not flow._holds(name):
            flow = flow._parent
        if flow is None or name.name in flow._scope.volatile_names:
            return None
        if flow is self:
            return self._mark(name)[1].names.get(name.name)
        only, *others = flow._assigned[name.name]
        return None if others else only

    def count_assignments(self, name: NameExpr) -> int:
        return len(self._assigned.get(name.name, ()))

    def statement_at(self, node: Context) -> Context:
        return self._mark(node)[0] or node

    def repeats(self, node: Context) -> bool:
        return self._mark(node)[1].repeats

    @property
    def choices(self) -> list[Choice]:
        """Each outcome of a test under which some code runs."""
        inner = (self.choice(*found[:2]) for s, _ in self._marks for found in _short_circuits(s))
        return [*dict.fromkeys([*(c for _, state in self._marks for c in state.guards), *inner])]

    def guards(self, node: Context) -> tuple[Choice, ...]:
        """What has been tested on every path to a node."""
        statement, state = self._mark(node)
        inner = (
            self.choice(test, holds)
            for test, holds, part in _short_circuits(statement)
            if contains(part, node)
        )
        return (*state.guards, *inner)

    def choice(self, test: Expression, holds: bool) -> Choice:
        """That a test has this value."""
        while isinstance(test, nodes.UnaryExpr) and test.op == "not":
            test, holds = test.expr, not holds
        spelling, outcome = literal_hash(test), holds
        match test:
            case nodes.ComparisonExpr(operators=[operator], operands=operands):
                spelling = (_NEGATIONS.get(operator, operator), *map(literal_hash, operands))
                outcome = holds != (operator in _NEGATIONS)
        parts, names = get_subexpressions(test), self._mark(test)[1].names
        if spelling is None or any(isinstance(part, nodes.CallExpr) for part in parts):
            return Choice(test, holds, test.line, test, holds)
        values = tuple(names.get(part.name) for part in parts if isinstance(part, NameExpr))
        return Choice((spelling, values), outcome, test.line, test, holds)

    def contradicts(self, choices: Collection[Choice]) -> bool:
        """Whether an `and` or an `or` cannot come out as it must, given the other choices."""
        known = {choice.question: choice.outcome for choice in choices}

        def is_refuted(test: Expression, holds: bool) -> bool:
            match test:
                case nodes.UnaryExpr(op="not", expr=inner):
                    return is_refuted(inner, not holds)
                case nodes.OpExpr(op="and" | "or" as joint, left=left, right=right):
                    sides = is_refuted(left, holds), is_refuted(right, holds)
                    return any(sides) if holds == (joint == "and") else all(sides)
            own = self.choice(test, holds)
            return known.get(own.question, own.outcome) != own.outcome

        return any(is_refuted(c.test, c.holds) for c in choices if isinstance(c.test, nodes.OpExpr))

    @property
    def _scope(self) -> Scope:
        return scope_of(self._owner, self._body[0])

    def _holds(self, name: NameExpr) -> bool:
        # Looked up late: the daemon gives an unchanged function new variables when it rechecks it.
        holder = self._holders.get(name.name)
        if isinstance(holder, nodes.Argument):
            return holder.variable is name.node
        return holder is not None and holder.node is name.node

    def _mark(self, node: Context) -> tuple[Statement | None, _State]:
        return self._marks[max(bisect_right(self._positions, (node.line, node.column)), 1) - 1]

    def _note(self, node: Context, statement: Statement, state: _State) -> None:
        self._positions.append((node.line, node.column))
        self._marks.append((statement, state))

    def _new(self, name: str, node: Context, state: _State) -> Binding:
        count = self._counts[name]
        self._counts[name] += 1
        return Binding(
            name, f"{self.name}#{count}" if count else self.name, node.line, state.repeats
        )

    def _bound(self, state: _State, binding: Binding, holder: NameExpr | nodes.Argument) -> _State:
        self._holders.setdefault(binding.name, holder)
        self._assigned[binding.name].append(binding)
        return state._replace(names={**state.names, binding.name: binding})

    def _block(self, body: Sequence[Statement], start: _State) -> _State | None:
        """The state at the end of some statements; None if no path gets there."""
        state, ends = start, False
        for statement in body:
            self._note(statement, statement, state)
            after = self._statement(statement, state)
            state, ends = after or state, ends or after is None
        return None if ends else state

    def _statement(self, statement: Statement, state: _State) -> _State | None:
        match statement:
            case nodes.AssignmentStmt() | nodes.OperatorAssignmentStmt():
                return self._assigning(statement, state)
            case nodes.ExpressionStmt(expr=nodes.CallExpr() as call) if _never_returns(call):
                return None
            case nodes.AssertStmt(expr=test):
                return state.given(self.choice(test, holds=True))
            case nodes.IfStmt():
                return self._if(statement, state)
            case nodes.ForStmt() | nodes.WhileStmt():
                return self._loop(statement, state)
            case nodes.WithStmt():
                return self._block(statement.body.body, self._assigning(statement, state))
            case nodes.TryStmt() | nodes.MatchStmt():
                return self._unfollowed(statement, state)
            case nodes.FuncDef() | nodes.Decorator() | nodes.OverloadedFuncDef() | nodes.ClassDef():
                self._functions += _outermost_functions(statement)
        return None if isinstance(statement, EXITS) else state

    def _assigning(self, statement: Statement, state: _State) -> _State:
        before, firsts = state.names, dict[Expression, Binding]()
        for target, definition in targets_of(statement):
            if isinstance(target, NameExpr):
                binding = self._new(target.name, statement, state)
                binding.definition = definition
                if definition and not definition.path:
                    binding.twin = firsts.get(definition.value)
                    firsts.setdefault(definition.value, binding)
                if isinstance(statement, nodes.OperatorAssignmentStmt):
                    binding.updated = before.get(target.name)
                state = self._bound(state, binding, target)
        return state

    def _if(self, statement: nodes.IfStmt, state: _State) -> _State | None:
        bodies = statement.body[0].body, statement.else_body.body if statement.else_body else []
        choices = [self.choice(statement.expr[0], holds) for holds in (True, False)]
        found = [self._block(body, state.given(c)) for body, c in zip(bodies, choices, strict=True)]
        ends = [end for end in found if end]
        if len(ends) < 2:
            return ends[0] if ends else None
        names = {**ends[0].names, **ends[1].names}
        for name in ends[0].names.keys() & ends[1].names.keys():
            if ends[0].names[name] is not ends[1].names[name]:
                names[name] = self._new(name, statement, state)
                names[name].arms = tuple(
                    Arm(end.guards[len(state.guards) :], held, held is state.names.get(name))
                    for end in ends
                    for held in [end.names[name]]
                )
        return state._replace(names=names)

    def _loop(self, loop: nodes.ForStmt | nodes.WhileStmt, state: _State) -> _State:
        head = self._forgetting(loop, state._replace(repeats=True))
        after = self._forgetting(loop, state)
        if isinstance(loop, nodes.WhileStmt):
            self._marks[-1] = loop, head
            end = self._block(loop.body.body, head.given(self.choice(loop.expr, holds=True)))
        else:
            end = self._block(loop.body.body, self._assigning(loop, head))
        has_jump = any(isinstance(inner, JUMPS) for inner in statements([loop]))
        for name, start in state.names.items():
            if head.names[name] is not start:
                is_sure = end is not None and _is_defined(end.names[name])
                for carried in (head.names[name], after.names[name]):
                    carried.start, carried.is_assigned_each_turn = start, is_sure and not has_jump
        if loop.else_body:
            self._block(loop.else_body.body, after)
            return self._forgetting(loop, state)
        return after

    def _unfollowed(self, statement: nodes.TryStmt | nodes.MatchStmt, state: _State) -> _State:
        """Any part of these may have run. Only the first starts from what is known."""
        if isinstance(statement, nodes.TryStmt):
            others = (*statement.handlers, statement.else_body, statement.finally_body)
            self._block(statement.body.body, state)
            blocks, start = [*filter(None, others)], self._forgetting(statement, state)
        else:
            blocks, start = statement.bodies, state
        for place, block in enumerate(blocks):
            self._block(block.body, start.given(Choice((statement, place), True, statement.line)))
        return self._forgetting(statement, state)

    def _forgetting(self, statement: Statement, state: _State) -> _State:
        """The state with a new, opaque value in each name that a statement may assign."""
        targets = (target for inner in statements([statement]) for target, _ in targets_of(inner))
        names = dict.fromkeys(target.name for target in targets if isinstance(target, NameExpr))
        new = {name: self._new(name, statement, state) for name in names}
        return state._replace(names={**state.names, **new})


@lru_cache(maxsize=4)
def flow_of(module: nodes.MypyFile, first: Statement) -> Flow:
    """An edit under the daemon shows in `first`, which is then a new node."""
    return Flow(module, None)


def _is_defined(binding: Binding) -> bool:
    """Whether a value was assigned outright, though it may have been updated since."""
    return _is_defined(binding.updated) if binding.updated else binding.definition is not None


def _outermost_functions(statement: Statement | None) -> Iterator[nodes.FuncDef]:
    match statement:
        case nodes.FuncDef() as function:
            yield function
        case nodes.Decorator(func=function):
            yield function
        case nodes.OverloadedFuncDef():
            for item in (*statement.items, statement.impl):
                yield from _outermost_functions(item)
        case nodes.ClassDef():
            for inner in statement.defs.body:
                yield from _outermost_functions(inner)


def _never_returns(call: nodes.CallExpr) -> bool:
    function = call.callee.node if isinstance(call.callee, nodes.RefExpr) else None
    if isinstance(function, nodes.FuncDef) and isinstance(function.type, CallableType):
        return isinstance(get_proper_type(function.type.ret_type), UninhabitedType)
    return last_name(call) in _NEVER_RETURNING


@lru_cache(maxsize=64)
def _short_circuits(statement: Statement | None) -> list[tuple[Expression, bool, Expression]]:
    """Each test within a statement's own line, with a value of it and the part that then runs."""
    match statement:
        case nodes.IfStmt(expr=[header, *_]) | nodes.WhileStmt(expr=header):
            parts = get_subexpressions(header)
        case nodes.AssignmentStmt() | nodes.OperatorAssignmentStmt() | nodes.AssertStmt():
            parts = get_subexpressions(statement)
        case nodes.ReturnStmt() | nodes.ExpressionStmt():
            parts = get_subexpressions(statement)
        case _:
            return []
    found: list[tuple[Expression, bool, Expression]] = []
    for part in parts:
        if isinstance(part, nodes.ConditionalExpr):
            found += [(part.cond, True, part.if_expr), (part.cond, False, part.else_expr)]
        elif isinstance(part, nodes.OpExpr) and part.op in ("and", "or"):
            found.append((part.left, part.op == "and", part.right))
        elif isinstance(part, nodes.GeneratorExpr):
            found += ((test, True, part.left_expr) for tests in part.condlists for test in tests)
    return found
