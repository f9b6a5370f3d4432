"""Size arithmetic in annotations, and the hints given to `expect` and `matches`."""

from typing import Final

from mypy import nodes
from mypy.plugin import FunctionSigContext
from mypy.types import (
    CallableType,
    Instance,
    PlaceholderType,
    Type,
    TypeAliasType,
    UnboundType,
)

from typedtensor.mypy_plugin.internals.annotation import Annotation
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import STATIC, is_formula
from typedtensor.mypy_plugin.terms.trees import ANY, parts
from typedtensor.mypy_plugin.terms.writing import Writer

FORMULAS: Final = {
    f"typedtensor._hints.{name}": f"{STATIC}.{name}"
    for name in ("Add", "Sub", "Mul", "Div", "Broadcast")
}
TAKING_HINTS: Final = tuple(
    f"typedtensor._checking.expectations.{name}" for name in ("expect", "matches")
)


def formula(write: Writer, marker: str, annotation: Annotation) -> Type:
    """`Add[N, M]` and the like, which other checkers read as `Any`."""
    if len(annotation.written.args) != 2:
        annotation.fail(f"{annotation.written.name} takes two type arguments")
        return ANY
    if write.find_class(marker) is None:
        return ANY
    return _simplest(write, write.instance(marker, *annotation.arguments()))


def alias(write: Writer, annotation: Annotation) -> Type:
    """An alias of which `has_formula` holds."""
    return _simplest(write, annotation.plain())


def _simplest(write: Writer, type_: Type) -> Type:
    """The canonical form, unless mypy has yet to resolve a name and will come back."""
    is_complete = not any(isinstance(part, PlaceholderType | UnboundType) for part in parts(type_))
    return write.simplified(type_) if is_complete else type_


def has_formula(node: nodes.TypeAlias) -> bool:
    return bool(node.alias_tvars) and any(map(is_formula, parts(node.target)))


def giving_hint(site: Site, call: FunctionSigContext) -> CallableType:
    """As a value, a hint loses its type variables. So it is read from the syntax tree."""
    signature = call.default_signature
    hint = _spelled_type(call.args[1][0]) if len(call.args[1]) == 1 else None
    if hint is None:
        return signature
    hint = site.write.simplified(hint)
    plain = signature.copy_modified(arg_types=[ANY, ANY], variables=[])
    if signature.type_guard is None:
        return plain.copy_modified(ret_type=hint)
    return plain.copy_modified(type_guard=hint)


def _spelled_type(expression: nodes.Expression) -> Type | None:
    application = expression.analyzed if isinstance(expression, nodes.IndexExpr) else None
    if not isinstance(application, nodes.TypeApplication):
        return None
    generic = application.expr.node if isinstance(application.expr, nodes.RefExpr) else None
    arguments = application.types
    if isinstance(generic, nodes.TypeInfo):
        omitted = generic.defn.type_vars[len(arguments) :]
        return Instance(generic, [*arguments, *(variable.default for variable in omitted)])
    if isinstance(generic, nodes.TypeAlias):
        is_variadic = generic.tvar_tuple_index is not None
        if is_variadic or len(arguments) == len(generic.alias_tvars):
            return TypeAliasType(generic, arguments)
    return None
