"""The tensors and layers that an object holds, and the buffers that a module registers."""

from functools import partial

from mypy import nodes
from mypy.plugin import AttributeContext, MethodSigContext
from mypy.types import Instance, Type, get_proper_type

from typedtensor._rules import catalog
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.dialects.fields import owner_of, read_field
from typedtensor.mypy_plugin.dialects.torch.classes import is_module, without_sizes
from typedtensor.mypy_plugin.hooks.operands import read_operand
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import is_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, parts


def held(site: Site, access: AttributeContext, found: Type) -> Type:
    """The type of an attribute of a user's class, to which the core has given the type `found`."""
    classes = [part.type for part in parts(found) if isinstance(part, Instance)]
    has_module = any(map(is_module, classes))
    if not has_module and not any(info.fullname.startswith("torch.") for info in classes):
        return found
    field = read_field(site, access, found, partial(without_sizes, site.write))
    is_called = has_module and site.is_being_called and not access.is_lvalue
    return ANY if field.is_replaced and is_called else field.type


def register(site: Site, call: MethodSigContext) -> None:
    """`register_buffer("mask", ...)` makes an attribute, which mypy would not know of."""
    owner = owner_of(call.type)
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
