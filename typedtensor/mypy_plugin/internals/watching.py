"""Hooks for the places that mypy has none for. Each is wrapped in a call that only mypy sees."""

from typing import Final

from mypy import nodes
from mypy.nodes import CallExpr, Context, Expression, ReturnStmt, Statement, TempNode
from mypy.types import CallableType, Instance

from typedtensor.mypy_plugin.source.syntax import last_name, statements
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.trees import ANY

RETURN: Final = "<returned tensor>"
ASSERTION: Final = "<asserted type>"


def watch_returns(function: nodes.FuncDef, fallback: Instance) -> None:
    body = () if function.is_generator else function.body.body
    for statement in statements(body, into_functions=False):
        match statement:
            case ReturnStmt(expr=value) if value and last_name(value) != "NotImplemented":
                statement.expr = _watched(RETURN, value, fallback)


def watch_assertion(assertion: nodes.AssertTypeExpr, fallback: Instance) -> None:
    assertion.expr = _watched(ASSERTION, assertion.expr, fallback)


@remembered
def watched_in(
    owner: nodes.FuncItem | nodes.MypyFile,
) -> dict[Context, tuple[Statement, Expression]]:
    """For the place of each hook, its statement and its value."""
    found: dict[Context, tuple[Statement, Expression]] = {}
    body = owner.defs if isinstance(owner, nodes.MypyFile) else owner.body.body
    for statement in statements(body, into_functions=False):
        call = statement.expr if isinstance(statement, ReturnStmt | nodes.ExpressionStmt) else None
        if isinstance(call, CallExpr) and isinstance(call.analyzed, nodes.AssertTypeExpr):
            call = call.analyzed.expr
        if isinstance(call, CallExpr) and isinstance(call.analyzed, CallExpr):
            found[call.analyzed] = statement, call.args[0]
    return found


def _watched(name: str, value: Expression, fallback: Instance) -> CallExpr:
    """mypy's other passes see the value as an argument, but only the hook infers its type."""
    callee = TempNode(CallableType([], [], [], ANY, fallback, name=name), context=value)
    if not (isinstance(value, CallExpr) and isinstance(value.callee, TempNode)):
        inner, value = value, CallExpr(callee, [value], [nodes.ARG_POS], [None])
        value.set_line(inner)
    # The daemon clears this when it checks a function again.
    value.analyzed = CallExpr(callee, [], [], [])
    value.analyzed.set_line(value)
    return value
