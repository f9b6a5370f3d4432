"""Hooks for the places that mypy has none for. Each is wrapped in a call that only mypy sees."""

from typing import Final

from mypy import nodes
from mypy.nodes import CallExpr, Context, Expression, ReturnStmt, TempNode
from mypy.types import CallableType, Instance

from typedtensor.mypy_plugin.source.syntax import last_name, statements
from typedtensor.mypy_plugin.terms.trees import ANY

RETURN: Final = "<returned tensor>"
ASSERTION: Final = "<asserted type>"


def watch_returns(function: nodes.FuncDef, fallback: Instance) -> None:
    if function.name == "forward" and function.info:
        # A module's `forward` adds to its class, so mypy must check it before it caches the class,
        # and after the constructor that registers its buffers.
        for method in (function.info.get_method("__init__"), function):
            if isinstance(method, nodes.FuncDef):
                method.def_or_infer_vars = True
    body = () if function.is_generator else function.body.body
    for statement in statements(body, into_functions=False):
        match statement:
            case ReturnStmt(expr=value) if value and last_name(value) != "NotImplemented":
                statement.expr = _watched(RETURN, value, fallback)


def watch_assertion(assertion: nodes.AssertTypeExpr, fallback: Instance) -> None:
    assertion.expr = _watched(ASSERTION, assertion.expr, fallback)


def value_in(call: Context) -> Expression:
    """The value that a hook of `RETURN` or `ASSERTION` stands for."""
    assert isinstance(call, CallExpr)
    assert isinstance(call.callee, CallExpr)
    return call.callee.args[0]


def unwatched(value: Expression) -> Expression:
    """A value as it is written."""
    match value:
        case CallExpr(callee=CallExpr(callee=TempNode())):
            return value_in(value)
    return value


def _watched(name: str, value: Expression, fallback: Instance) -> CallExpr:
    """`hook(value)()`, of which the checker skips the first call: only the hook infers the type."""
    hook = TempNode(CallableType([], [], [], ANY, fallback, name=name), context=value)
    match value:
        case CallExpr(callee=CallExpr(callee=TempNode()) as holder):
            call = value
        case _:
            holder = CallExpr(hook, [value], [nodes.ARG_POS], [None])
            call = CallExpr(holder, [], [], [])
            holder.set_line(value)
            call.set_line(value)
    # The daemon clears this when it checks a function again.
    holder.analyzed = hook
    return call
