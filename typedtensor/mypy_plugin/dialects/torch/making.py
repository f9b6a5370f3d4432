"""The call that made a module or a config, and the sizes that it was given."""

from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import CallExpr, Expression, FuncDef, TypeInfo

from typedtensor._rules.sizes import UNKNOWN, Size, named
from typedtensor._rules.specs import as_size
from typedtensor.mypy_plugin.inference import identities
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.scopes import Scope
from typedtensor.mypy_plugin.source.syntax import is_self, last_name

# These give their receiver back.
_MOVING: Final = ("to", "cuda", "cpu", "eval", "train", "float", "half", "requires_grad_")


class Making(NamedTuple):
    """A class, a call of it, and the scope in which that stands."""

    info: TypeInfo
    call: CallExpr
    scope: Scope


def making_of(site: Site, made: Expression) -> Making | None:
    """The constructor's call behind an expression, unless the file alters what that made."""
    scope, found = site.scope, None
    if isinstance(made, nodes.RefExpr) and site.writes.reaches_into(last_name(made)):
        return None
    match made:
        case CallExpr(callee=nodes.RefExpr(node=TypeInfo() as info)):
            return Making(info, made, scope)
        case CallExpr(callee=nodes.MemberExpr(name=method, expr=inner)) if method in _MOVING:
            return making_of(site, inner) if isinstance(inner, CallExpr) else None
        case nodes.MemberExpr(expr=owner) if is_self(owner):
            if initial := identities.initial_value(site, made):
                scope, found = initial.scope, initial.value
        case nodes.NameExpr(node=nodes.Var() as variable):
            scope = site.scope_defining(made) or scope
            definition = scope.only_definition(variable)
            found = definition.value if definition and not definition.path else None
    making = making_of(site, found) if isinstance(found, CallExpr) else None
    return making and making._replace(scope=scope)


def size_given(site: Site, making: Making, path: str) -> Size:
    """The size that the call gives to a parameter, or to a field of one, such as `cfg.width`."""
    parameter, _, field = path.partition(".")
    if (given := _argument(making, parameter)) is None:
        return UNKNOWN
    if not field:
        return as_size(
            Values(site, site.recorded_type, scope=making.scope, of_sizes=True).of(given)
        )
    config = making_of(site, given)
    if config and _is_plain_record(config.info) and not site.writes.to(config.info, field):
        return size_given(site, config, field)
    holder = identities.of_integer(site, given)
    name = holder.symbol if holder else None
    return named(f"{name.name}.{field}", name.key) if name else UNKNOWN


def _argument(making: Making, parameter: str) -> Expression | None:
    constructor, call = making.info.get_method("__init__"), making.call
    if not isinstance(constructor, FuncDef) or any(kind.is_star() for kind in call.arg_kinds):
        return None
    places = zip(constructor.arg_names[1:], call.args[: call.arg_names.count(None)], strict=False)
    return dict([*places, *zip(call.arg_names, call.args, strict=True)]).get(parameter)


def _is_plain_record(info: TypeInfo) -> bool:
    """Whether this is a dataclass whose fields are just what it is given."""
    is_generated = "dataclass" in info.metadata and info["__init__"].plugin_generated
    return is_generated and not info.get("__post_init__")
