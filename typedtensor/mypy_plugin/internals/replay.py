"""Checking a function's body once more, with the types of one call, and leaving no trace of it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Final, NamedTuple

from mypy import nodes
from mypy.binder import ConditionalTypeBinder
from mypy.checker import TypeChecker
from mypy.errors import ErrorInfo
from mypy.server.subexpr import get_subexpressions
from mypy.types import CallableType, Type

from typedtensor.mypy_plugin.terms import caches

# The functions that are being replayed, and those that wait for them.
CALLERS: Final[ContextVar[tuple[object, ...]]] = ContextVar("callers", default=())


class Replay(NamedTuple):
    types: dict[nodes.Expression, Type]
    errors: list[ErrorInfo]


@contextmanager
def replayed(
    checker: TypeChecker, method: nodes.FuncDef, signature: CallableType
) -> Iterator[Replay]:
    """Within the block, the plugin's caches are still those of the method."""
    errors, expressions = checker.errors, checker.expr_checker
    token = CALLERS.set((*CALLERS.get(), *checker.scope.stack))
    with ExitStack() as stack:

        def swap(owner: object, **values: object) -> None:
            for name, value in values.items():
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)

        stack.callback(CALLERS.reset, token)
        stack.enter_context(caches.set_aside())
        swap(checker, binder=ConditionalTypeBinder(checker.options), widened_vars=[])
        swap(checker, deferred_nodes=[], current_node_deferred=False, partial_types=[])
        swap(checker.scope, stack=[checker.tree, method.info])
        swap(expressions, expr_cache={}, type_context=[None], is_callee=False, type_overrides={})
        swap(errors, error_info_map={}, _watchers=[])
        swap(method, type=signature, expanded=[])
        for argument in method.arguments:
            swap(argument.variable, type=None)
        for variable in _locals(method):
            swap(variable, type=None, is_ready=False)
        with checker.local_type_map as types, checker.binder.top_frame_context():
            checker.check_func_item(method, name=method.name)
        yield Replay(types, errors.error_info_map.get(errors.file, []))


def _locals(function: nodes.FuncDef) -> set[nodes.Var]:
    """The variables whose types mypy infers from the body."""
    return {
        name.node
        for name in get_subexpressions(function.body)
        if isinstance(name, nodes.NameExpr) and name.kind == nodes.LDEF and name.is_inferred_def
        if isinstance(name.node, nodes.Var)
    }
