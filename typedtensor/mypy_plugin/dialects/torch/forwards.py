"""What a user's `forward` needs of its constructor's arguments, and makes of them.

Checking `forward` shows that the axis `d_in` must be `in_features`, and that the result has
`out_features`. The class keeps that *summary* as a hidden attribute, which mypy caches. A call of
a module whose constructor's call is in sight puts that call's arguments in.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import CallExpr, Expression, FuncDef, TypeInfo
from mypy.types import TupleType, Type, get_proper_type

from typedtensor._rules.equations import Equations
from typedtensor._rules.refusals import clash
from typedtensor._rules.shapes import Shape, unify
from typedtensor._rules.sizes import (
    UNKNOWN,
    Formula,
    PlainInt,
    Size,
    Symbol,
    differ,
    named,
    symbols,
)
from typedtensor._rules.specs import TensorSpec, as_size
from typedtensor.mypy_plugin.dialects.torch.classes import is_module
from typedtensor.mypy_plugin.inference import identities
from typedtensor.mypy_plugin.inference.ledger import Ledger
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.scopes import Scope
from typedtensor.mypy_plugin.source.syntax import is_self, last_name, statements
from typedtensor.mypy_plugin.terms.reading import is_tensor, read_shape, read_tensor

_SUMMARY: Final = "forward@typedtensor"
_ARGUMENT: Final = PlainInt("<argument>")
# These give their receiver back.
_MOVING: Final = ("to", "cuda", "cpu", "eval", "train", "float", "half", "requires_grad_")


class Making(NamedTuple):
    """The call that made a module, and the scope in which it stands."""

    call: CallExpr
    scope: Scope


def summarize(site: Site, returned: Expression) -> None:
    """At the only `return` of a `forward`: the result's shape, the settings and what they equal."""
    function, flow = site.function, site.flow()
    if not isinstance(function, FuncDef) or function is not flow.function or not function.info:
        return
    if function.name != "forward" or not is_module(function.info):
        return
    body = statements(function.body.body, into_functions=False)
    if sum(isinstance(statement, nodes.ReturnStmt) for statement in body) != 1:
        return
    known = Ledger(frozenset(flow.guards(site.node)), ()).equations
    own = PlainInt(f"{function.info.fullname}.__init__")

    def outside(shape: Shape) -> Type:
        plain = {name for name in _names(shape) if name.plain}
        new = {n: named(n.name, _ARGUMENT) if n.key == own else UNKNOWN for n in plain}
        return site.write.shape(Equations(new).shape(shape))

    result = read_tensor(site.recorded_type(returned)) or TensorSpec()
    settings = tuple(named(name.name, name.key) for name in known.values)
    rows = map(outside, (result.shape, settings, tuple(known.values.values())))
    site.declare(function.info, _SUMMARY, site.write.tuple_of([*rows]))


def making_of(site: Site, module: Expression) -> Making | None:
    """The constructor's call behind an expression, unless the file alters what that made."""
    scope, found = site.scope, None
    if isinstance(module, nodes.RefExpr) and site.writes.reaches_into(last_name(module)):
        return None
    match module:
        case CallExpr(callee=nodes.RefExpr(node=TypeInfo())):
            return Making(module, scope)
        case CallExpr(callee=nodes.MemberExpr(name=method, expr=inner)) if method in _MOVING:
            return making_of(site, inner)
        case nodes.MemberExpr(expr=owner) if is_self(owner):
            if initial := identities.initial_value(site, module):
                scope, found = initial.scope, initial.value
        case nodes.NameExpr(node=nodes.Var() as variable):
            scope = site.scope_defining(module) or scope
            definition = scope.only_definition(variable)
            found = definition.value if definition and not definition.path else None
    making = making_of(site, found) if isinstance(found, CallExpr) else None
    return making and making._replace(scope=scope)


def refined(site: Site, making: Making, declared: Type, as_called: Callable[[Type], Type]) -> Type:
    """The result of a call, with what the summary adds. `as_called` gives the axes their sizes."""
    assert isinstance(making.call.callee, nodes.RefExpr)
    info = making.call.callee.node
    assert isinstance(info, TypeInfo)
    definers = {*map(info.get_containing_type_info, ("__init__", "forward", _SUMMARY))}
    summary = (
        get_proper_type(as_called(info[_SUMMARY].type or declared)) if len(definers) == 1 else None
    )
    if not isinstance(summary, TupleType):
        return declared
    result, settings, needed = rows = [*map(read_shape, summary.items)]
    names = {name for row in rows for name in _names(row) if name.key == _ARGUMENT}
    given = Equations({name: _argument(site, info, making, name.name) for name in names})

    def attempt(world: World) -> None:
        for setting, size in zip(settings, needed, strict=True):
            has, needs = (world.equations.size(given.size(as_size(s))) for s in (setting, size))
            if differ(has, needs):
                words = f"{info.name} is made with {setting}={has}, but this call needs {needs}"
                raise clash(words, has, needs)

    if error := judge(site.anew(), attempt, f"the call of {info.name}").error:
        site.refuse(error)
        return declared
    spec = read_tensor(declared) if is_tensor(get_proper_type(declared)) else None
    shape = unify(spec.shape, given.shape(result)) if spec else None
    if spec is None or shape is None:
        return declared
    sharper = site.lenient(site.write.tensor(spec.with_shape(shape)))
    site.make_room_for(sharper)
    return sharper


def _argument(site: Site, info: TypeInfo, making: Making, path: str) -> Size:
    """The size that a constructor's call gives to a parameter, or to a field of one."""
    constructor, (call, scope) = info.get_method("__init__"), making
    if not isinstance(constructor, FuncDef) or any(kind.is_star() for kind in call.arg_kinds):
        return UNKNOWN
    positional = zip(
        constructor.arg_names[1:], call.args[: call.arg_names.count(None)], strict=False
    )
    parameter, _, field = path.partition(".")
    given = dict([*positional, *zip(call.arg_names, call.args, strict=True)]).get(parameter)
    if given is None:
        return UNKNOWN
    values = Values(site, site.recorded_type, scope=scope, of_sizes=True)
    if not field:
        return as_size(values.of(given))
    config = making_of(site, given)
    if config and not site.writes.to(info, field) and _is_plain_record(config.call):
        fields = dict(zip(config.call.arg_names, config.call.args, strict=True))
        if field in fields:
            values = Values(site, site.recorded_type, scope=config.scope, of_sizes=True)
            return as_size(values.of(fields[field]))
    holder = identities.of_integer(site, given)
    name = holder.symbol if holder else None
    return named(f"{name.name}.{field}", name.key) if name else UNKNOWN


def _is_plain_record(call: CallExpr) -> bool:
    """Whether this makes a dataclass whose fields are just what it is given."""
    info = call.callee.node if isinstance(call.callee, nodes.RefExpr) else None
    if not isinstance(info, TypeInfo) or info.get("__post_init__"):
        return False
    return "dataclass" in info.metadata and info["__init__"].plugin_generated


def _names(shape: Shape) -> set[Symbol]:
    return {name for size in shape if isinstance(size, Formula) for name in symbols(size)}
