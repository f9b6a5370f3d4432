"""How often a field or an item may have changed on the way to a place in a function."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import Final

from mypy import nodes
from mypy.nodes import Context, Expression, Statement
from mypy.server.subexpr import get_subexpressions

from typedtensor._rules.catalog import RULES
from typedtensor.mypy_plugin.source.scopes import targets_of
from typedtensor.mypy_plugin.source.syntax import contains, full_name, last_name, statements

# Their functions assign to no field of their arguments.
_LIBRARIES: Final = ("typedtensor", "math", "einops", "numpy", "torch")
_READERS: Final = ("len", "int", "float", "range", "min", "max", "tuple", "list", "isinstance")
_PAUSES: Final = (nodes.YieldExpr, nodes.YieldFromExpr, nodes.AwaitExpr)
_DEFERRED: Final = (nodes.LambdaExpr, nodes.GeneratorExpr, nodes.DictionaryComprehension)


def count_before(function: nodes.FuncDef, read: Expression) -> int | None:
    """Two reads outside loops that have one count have one value. None if that is not known."""
    body = tuple(function.body.body)
    if any(contains(part, read) for part in _deferred(body)):
        return None
    return bisect_right(_changes(body, last_name(read)), (read.line, read.column))


@lru_cache(maxsize=4)
def _deferred(body: tuple[Statement, ...]) -> list[Expression]:
    return [part for part in _expressions(body) if isinstance(part, _DEFERRED)]


@lru_cache(maxsize=32)
def _changes(body: tuple[Statement, ...], field: str) -> list[tuple[int, int]]:
    """Where each thing ends that may change this field, or any item if `field` is empty."""
    found = [*_writes(body, field), *filter(_runs_other_code, _expressions(body))]
    return sorted((node.end_line or node.line, node.end_column or 0) for node in found)


def _expressions(body: tuple[Statement, ...]) -> Iterator[Expression]:
    return (part for statement in body for part in get_subexpressions(statement))


def _writes(body: tuple[Statement, ...], field: str) -> Iterator[Context]:
    for statement in statements(body):
        targets = [t for t, _ in targets_of(statement) if not isinstance(t, nodes.NameExpr)]
        if isinstance(statement, nodes.DelStmt) or field in map(last_name, targets):
            yield statement


def _runs_other_code(expression: Expression) -> bool:
    if not isinstance(expression, nodes.CallExpr):
        return isinstance(expression, _PAUSES)
    if origin := full_name(expression.callee).partition(".")[0]:
        return origin not in _LIBRARIES and not (
            origin == "builtins" and last_name(expression) in _READERS
        )
    return last_name(expression) not in RULES
