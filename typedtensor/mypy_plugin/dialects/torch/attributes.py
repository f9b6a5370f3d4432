"""The tensors and layers that an object holds.

mypy takes an attribute's type from its first assignment. Its sizes are kept only while nothing in
sight replaces it or changes its shape, and they never make mypy refuse another value.
"""

from mypy import nodes
from mypy.plugin import AttributeContext, MethodSigContext
from mypy.types import Instance, Type, TypeVarType, get_proper_type

from typedtensor._rules import catalog
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.dialects.torch.classes import is_module, without_sizes
from typedtensor.mypy_plugin.hooks.operands import read_operand
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import is_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, arms, parts


def held(site: Site, access: AttributeContext, found: Type) -> Type:
    """The type of an attribute of a user's class, to which the core has given the type `found`."""
    node, owner = site.node, _owner(access.type)
    if not isinstance(node, nodes.MemberExpr) or owner is None:
        return found
    classes = [part.type for part in parts(found) if isinstance(part, Instance)]
    has_module = any(map(is_module, classes))
    if not has_module and not any(info.fullname.startswith("torch.") for info in classes):
        return found
    symbol = owner.get(node.name)
    if symbol is None or not isinstance(symbol.node, nodes.Var) or not symbol.node.is_inferred:
        return found
    bare = without_sizes(site.write, found)
    writes = site.writes.to(owner, node.name)
    is_replaced = writes.count("=") > site.is_own(symbol.node)
    if is_replaced and site.is_own(symbol.node) and symbol.node.type:
        # Other files, which do not see this one's statements, see the type.
        symbol.node.type = without_sizes(site.write, symbol.node.type)
    if access.is_lvalue:
        return bare
    if is_replaced and has_module and site.is_being_called:
        return ANY
    harmless = {"="} | ({"__setitem__", "__iadd__"} if _is_tensor(found) else set())
    return bare if is_replaced or set(writes) - harmless else found


def register(site: Site, call: MethodSigContext) -> None:
    """`register_buffer("mask", ...)` makes an attribute, which mypy would not know of."""
    owner = _owner(call.type)
    match call.args:
        case [[nodes.StrExpr(value=name)], [value], *_] if owner and site.is_in_constructor(owner):
            given = site.infer(value)
            if not is_tensor(given) or site.writes.to(owner, name).count("=") != 1:
                return
            spec = catalog.apply("torch.nn.Buffer", [read_operand(site, value, given)], {})
            symbol = owner.get(name)
            declared = get_proper_type(symbol.type) if symbol else None
            if symbol and not (name in owner.names and _says_nothing(site, declared)):
                return
            assert isinstance(spec, TensorSpec)
            tensor = site.write.tensor(spec)
            site.declare(
                owner,
                name,
                declared.copy_modified(args=list(tensor.args))
                if isinstance(declared, Instance)
                else tensor,
            )


def _says_nothing(site: Site, declared: Type | None) -> bool:
    """Whether this is a bare `Tensor`, as typed code declares a buffer."""
    proper = get_proper_type(declared)
    return proper is not None and is_tensor(proper) and without_sizes(site.write, proper) == proper


def _is_tensor(type_: Type) -> bool:
    return any(map(is_tensor, arms(type_)))


def _owner(type_: Type) -> nodes.TypeInfo | None:
    proper = get_proper_type(type_)
    if isinstance(proper, TypeVarType):
        proper = get_proper_type(proper.upper_bound)
    return proper.type if isinstance(proper, Instance) else None
