"""Keeping, of all the errors in a module, those about a tensor's shape or dtype.

The plugin's own are known by their code. mypy's own refusal of an argument, an assignment or a
result stays only if a shape or dtype that the program declares clashes with the value's, by the
rules. It is then worded by them too.
"""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from mypy import nodes
from mypy.argmap import map_actuals_to_formals
from mypy.nodes import Context, Expression
from mypy.types import CallableType, Instance, Type

from typedtensor._rules.catalog import apply
from typedtensor.mypy_plugin.codes import CATEGORY
from typedtensor.mypy_plugin.inference.binding import Binder
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals.finished import Error, Finished
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.settings import LIBRARIES
from typedtensor.mypy_plugin.source.syntax import last_name
from typedtensor.mypy_plugin.terms.reading import mentions_library, read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, class_name

_RAISES: Final = re.compile("raises|assert_?[rR]aises")
_RESULT: Final = "the result"


class _Promise(NamedTuple):
    """A value, the type that is declared for it, and what a message calls it."""

    value: Expression
    declared: Type
    subject: str


def sift(module: Finished) -> None:
    module.errors[:] = [error for error in list(module.errors) if _is_kept(module, error)]


def _is_kept(module: Finished, error: Error) -> bool:
    if error.code is None or error.code.category == CATEGORY:
        return error.code is not None and not _is_expected(module, error)
    if error.severity != "error" or error.code.code not in SHARED_CODES:
        return False
    opening, promises = SHARED_CODES[error.code.code]
    for promise in promises(module, error):
        if _starts_at(promise.value, error) and (clash := _clash(module, promise)):
            error.message = f"{opening}: {clash}"
            return not _is_expected(module, error)
    return False


def _is_expected(module: Finished, error: Error) -> bool:
    """Whether a test asserts that this line raises, as under `with pytest.raises(...)`."""
    heads: list[Expression] = []
    for statement in module.statements_at(error.line):
        if isinstance(statement, nodes.WithStmt):
            heads += statement.expr
        elif isinstance(statement, nodes.ExpressionStmt):
            heads.append(statement.expr)
    return any(_RAISES.match(last_name(head)) for head in heads)


def _clash(module: Finished, promise: _Promise) -> Exception | None:
    value, declared, subject = promise
    with module.revisiting(value) as site:
        actual = site.recorded_type(value)
        if subject == _RESULT and class_name(declared) == "builtins.float":
            spec, shown = read_tensor(actual), "a float"
            if spec is None:
                return None
            return judge(site, lambda _: apply("item", [spec], {}, shown), shown).error
        if not (mentions_library(declared) and mentions_library(actual)):
            return None

        def attempt(world: World) -> None:
            binder = Binder(site, (), world)
            binder.value(declared, binder.type_of(value, actual), subject)
            binder.bindings.finish()

        return judge(site, attempt, subject).error


def _results(module: Finished, error: Error) -> Iterator[_Promise]:
    declared = None
    for statement in module.statements_at(error.line):
        if isinstance(statement, nodes.FuncDef):
            declared = statement.type.ret_type if isinstance(statement.type, CallableType) else None
        elif isinstance(statement, nodes.ReturnStmt) and statement.expr and declared:
            yield _Promise(statement.expr, declared, _RESULT)


def _assignments(module: Finished, error: Error) -> Iterator[_Promise]:
    for statement in module.statements_at(error.line):
        if isinstance(statement, nodes.FuncDef) and isinstance(statement.type, CallableType):
            for argument, type_ in zip(statement.arguments, statement.type.arg_types, strict=False):
                if argument.initializer:
                    name = argument.variable.name
                    yield _Promise(argument.initializer, type_, f'the default for "{name}"')
        elif isinstance(statement, nodes.AssignmentStmt):
            for target in statement.lvalues:
                with module.revisiting(target) as site:
                    declared = _declared(site, statement, target)
                if declared and isinstance(target, nodes.NameExpr | nodes.MemberExpr):
                    yield _Promise(statement.rvalue, declared, f'the value for "{target.name}"')


def _declared(site: Site, statement: nodes.AssignmentStmt, target: Expression) -> Type | None:
    """The type that the program states for a target. What mypy has inferred promises nothing."""
    if statement.unanalyzed_type:
        return statement.type
    variable = target.node if isinstance(target, nodes.RefExpr) else None
    if isinstance(target, nodes.MemberExpr):
        owner = site.recorded_type(target.expr)
        symbol = owner.type.get(target.name) if isinstance(owner, Instance) else None
        variable = symbol.node if symbol else variable
    if not isinstance(variable, nodes.Var) or variable.is_inferred or variable.type is None:
        return None
    if isinstance(target, nodes.MemberExpr):
        return site.recorded_type(target)
    # On a local, jaxtyping's annotation describes one value. The name may go on to hold others.
    tensor = read_tensor(variable.type)
    return variable.type if tensor and tensor.library not in LIBRARIES else None


def _arguments(module: Finished, error: Error) -> Iterator[_Promise]:
    """The plugin has judged the calls for which a hook fires. A `Callable` fires none."""
    for statement in module.statements_at(error.line)[-1:]:
        for call in module.calls_in(statement):
            if any(_starts_at(argument, error) for argument in call.args):
                with module.revisiting(call) as site:
                    callee = site.recorded_type(call.callee)
                    is_declared = isinstance(callee, CallableType) and _is_users(site, callee)
                if is_declared and isinstance(callee, CallableType):
                    yield from _parameters(call, callee)


def _is_users(site: Site, callee: CallableType) -> bool:
    """A stub's signature is no evidence, nor is `append` of a list whose type is inferred."""
    definition = callee.definition
    package = definition.fullname.partition(".")[0] if definition else ""
    return package not in sys.stdlib_module_names and package not in LIBRARIES


def _parameters(call: nodes.CallExpr, callee: CallableType) -> Iterator[_Promise]:
    places = map_actuals_to_formals(
        call.arg_kinds, call.arg_names, callee.arg_kinds, callee.arg_names, lambda _: ANY
    )
    for number, (name, declared, given) in enumerate(
        zip(callee.arg_names, callee.arg_types, places, strict=True), 1
    ):
        subject = f'argument "{name}"' if name else f"argument {number}"
        for place in given:
            if not call.arg_kinds[place].is_star():
                yield _Promise(call.args[place], declared, subject)


def _starts_at(node: Context, error: Error) -> bool:
    return (node.line, node.column) == (error.line, error.column)


SHARED_CODES: Final[dict[str, tuple[str, Callable[[Finished, Error], Iterator[_Promise]]]]] = {
    "return-value": ("Incompatible return value type", _results),
    "arg-type": ("Incompatible argument type", _arguments),
    "assignment": ("Incompatible types in assignment", _assignments),
}
