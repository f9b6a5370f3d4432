"""Hooks for the places that mypy has none for. Each is wrapped in a call that only mypy sees."""

from collections.abc import Iterator
from typing import Final

from mypy import nodes
from mypy.nodes import CallExpr, Context, Expression, ReturnStmt, TempNode
from mypy.types import CallableType, Instance

from typedtensor.mypy_plugin.source.scopes import Scope
from typedtensor.mypy_plugin.source.syntax import last_name, statements
from typedtensor.mypy_plugin.terms.trees import ANY
from typedtensor.mypy_plugin.terms.writing import Writer

RETURN: Final = "<returned tensor>"
ASSERTION: Final = "<asserted type>"


def watch_returns(function: nodes.FuncDef, fallback: Instance) -> None:
    """mypy's other passes see the value as an argument, but the hook alone infers its type."""
    for statement in () if function.is_generator else _returns(function):
        value = statement.expr
        if value is None or last_name(value) in ("None", "NotImplemented"):
            continue
        call = value if isinstance(value, CallExpr) else None
        if call is None or not isinstance(call.callee, TempNode):
            call = statement.expr = _call(RETURN, [value], value, fallback)
        # The daemon clears this when it checks a function again.
        call.analyzed = _call(RETURN, [], value, fallback)


def return_at(function: nodes.FuncItem, place: Context) -> tuple[ReturnStmt, Expression] | None:
    for statement in _returns(function):
        if isinstance(statement.expr, CallExpr) and statement.expr.analyzed is place:
            return statement, statement.expr.args[0]
    return None


def watch_assertions(scope: Scope, write: Writer) -> None:
    """No hint can name a plain `int`, so `assert_type` takes each for `int`."""
    for assertion in scope.type_assertions:
        value = assertion.expr
        if not (isinstance(value, CallExpr) and isinstance(value.callee, TempNode)):
            assertion.expr = _call(ASSERTION, [value], value, write.instance("builtins.function"))


def _returns(function: nodes.FuncItem) -> Iterator[ReturnStmt]:
    found = statements(function.body.body, into_functions=False)
    return (statement for statement in found if isinstance(statement, ReturnStmt))


def _call(name: str, arguments: list[Expression], place: Context, fallback: Instance) -> CallExpr:
    kinds, names = [nodes.ARG_POS] * len(arguments), [None] * len(arguments)
    signature = CallableType([ANY] * len(arguments), kinds, names, ANY, fallback, name=name)
    call = CallExpr(TempNode(signature, context=place), arguments, kinds, [*names])
    call.set_line(place)
    return call
