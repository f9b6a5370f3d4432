"""Names for the sizes that types know only as `int`: `width`, `cfg.width`, `x.shape[1]`."""

from dataclasses import replace
from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import Expression, MemberExpr, NameExpr, TypeInfo, Var
from mypy.types import Instance, TupleType, TypeVarType, get_proper_type

from typedtensor._rules.shapes import leading_sizes
from typedtensor._rules.sizes import SOME, Formula, PlainInt, named
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source import changes
from typedtensor.mypy_plugin.source.scopes import Scope
from typedtensor.mypy_plugin.source.syntax import is_self, spans

_CONSTRUCTORS: Final = ("__init__", "__post_init__")


class InitialValue(NamedTuple):
    value: Expression
    scope: Scope
    is_inferred: bool


class _Path(NamedTuple):
    """One value: how it is written, and what tells it from others that are written so."""

    spelling: str
    place: str
    lasts: bool


def of_integer(site: Site, expression: Expression) -> Formula | None:
    """The name for an integer that is held in a variable, or in a field of one."""
    if (path := _path(site, expression)) is None:
        return None
    place = path.place
    if not path.lasts and not isinstance(expression, NameExpr):
        # In a loop, a field that may change is the same only within one statement.
        place += f":{site.flow(expression).statement_at(expression).line}"
    return named(path.spelling, PlainInt(place, path.lasts))


def with_named_axes(site: Site, expression: Expression, spec: TensorSpec) -> TensorSpec:
    """A tensor with a name for each axis that is declared `int`."""
    path = _path(site, expression)
    if path is None or not path.lasts:
        return spec
    front, rank = len(leading_sizes(spec.shape)), len(spec.shape)
    shape = tuple(
        named(f"{path.spelling}.shape[{i if i < front else i - rank}]", PlainInt(path.place))
        if axis is SOME
        else axis
        for i, axis in enumerate(spec.shape)
    )
    return replace(spec, shape=shape)


def initial_value(site: Site, access: MemberExpr) -> InitialValue | None:
    """What `self.name` is set to and where, if its class does so once, in its constructor."""
    variable = _field(site, access) if is_self(access.expr) else None
    scope = site.class_scope(variable.info) if variable else None
    if variable is None or scope is None or not is_fixed(site, access):
        return None
    match scope.attribute_assignments(access.name):
        case [(_, definition)] if definition and not definition.path:
            is_only = not variable.is_initialized_in_class
            return InitialValue(definition.value, scope, variable.is_inferred) if is_only else None
    return None


def is_fixed(site: Site, access: MemberExpr) -> bool:
    """Whether an attribute keeps the value that its object's constructor gave it."""
    variable, function = _field(site, access), site.function
    if variable is None or variable.is_property:
        return (variable is not None and variable.info.is_named_tuple) or _is_frozen(site, access)
    classes = [variable.info, *([function.info] if function and function.info else [])]
    if site.class_scope(variable.info) is None and variable.info.names[access.name].implicit:
        # Set by `self.name = ...` in another module, whose other assignments cannot be seen.
        return False
    scopes = [site.scope, *filter(None, map(site.class_scope, classes))]
    lines = {t.line for scope in scopes for t, _ in scope.attribute_assignments(access.name)}
    return all(_is_in_constructor(variable.info, line) for line in lines)


def _is_frozen(site: Site, access: MemberExpr) -> bool:
    owner = _owner(site, access)
    return owner is not None and bool(owner.metadata.get("dataclass", {}).get("frozen"))


def _is_in_constructor(info: TypeInfo, line: int) -> bool:
    methods = (info.names[name].node for name in _CONSTRUCTORS if name in info.names)
    return any(method and spans(method, line) for method in methods)


def _owner(site: Site, access: MemberExpr) -> TypeInfo | None:
    owner = (
        site.fresh_type(access.expr) if is_self(access.expr) else site.recorded_type(access.expr)
    )
    if isinstance(owner, TypeVarType):
        owner = get_proper_type(owner.upper_bound)
    if isinstance(owner, TupleType):
        owner = owner.partial_fallback
    return owner.type if isinstance(owner, Instance) else None


def _field(site: Site, access: MemberExpr) -> Var | None:
    owner = _owner(site, access)
    member = owner.get(access.name) if owner else None
    return member.node if member and isinstance(member.node, Var) and member.node.info else None


def _path(site: Site, expression: Expression, depth: int = 0) -> _Path | None:
    if depth > 8:
        return None
    match expression:
        case NameExpr() if is_self(expression):
            return _Path("self", "", lasts=True)
        case nodes.RefExpr(node=Var() as variable) if site.scope_defining(expression) is None:
            return _Path(variable.name, variable.fullname.rpartition(".")[0], lasts=True)
        case NameExpr(node=Var()):
            return _path_of_name(site, expression, depth)
        case MemberExpr():
            found = initial_value(site, expression)
            if found and (same := _path(site, found.value, depth + 1)) and same.lasts:
                return same
            owner = _path(site, expression.expr, depth + 1)
            step, lasts = f".{expression.name}", _is_settled(site, expression)
        case nodes.IndexExpr(index=nodes.IntExpr(value=key) | nodes.StrExpr(value=key)):
            owner = _path(site, expression.base, depth + 1)
            step, lasts = f"[{key!r}]", _is_read_only(site, expression.base)
        case _:
            return None
    if owner is None:
        return None
    place, flow = owner.place, site.flow(expression)
    if not lasts and flow.function and not flow.repeats(expression):
        count = changes.count_before(flow.function, expression)
        place, lasts = f"{place}:{flow.name}:{count}", count is not None
    return _Path(owner.spelling + step, place, owner.lasts and lasts)


def _path_of_name(site: Site, name: NameExpr, depth: int) -> _Path:
    flow = site.flow(name)
    if (binding := flow.binding(name)) is None:
        return _Path(name.name, f"{flow.name}:{id(name.node)}", lasts=False)
    if binding.definition and not binding.definition.path:
        same = _path(site, binding.definition.value, depth + 1)
        if same and same.lasts:
            return same
    binding = binding.twin or binding
    return _Path(binding.name, binding.place, not binding.repeats)


def _is_settled(site: Site, access: MemberExpr) -> bool:
    """Whether an attribute is fixed, and the constructor has done with it."""
    lines = [target.line for target, _ in site.scope.attribute_assignments(access.name)]
    is_done = len(lines) < 2 or (max(lines) < access.line and not site.flow(access).repeats(access))
    return is_done and is_fixed(site, access)


def _is_read_only(site: Site, container: Expression) -> bool:
    """Whether this is a parameter, or a field of one, whose items are not written to here."""
    while isinstance(root := container, MemberExpr | nodes.IndexExpr):
        if site.scope.writes_items_of(root):
            return False
        container = root.expr if isinstance(root, MemberExpr) else root.base
    binding = site.flow(root).binding(root) if isinstance(root, NameExpr) else None
    is_given = binding is not None and binding.is_parameter and not is_self(root)
    return is_given and not site.scope.writes_items_of(root)
