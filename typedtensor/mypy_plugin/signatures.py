"""The signatures of ops, cut down to what mypy must still check once a rule decides the result."""

from functools import lru_cache

from mypy.expandtype import expand_type
from mypy.plugin import AttributeContext, FunctionSigContext
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Instance, Overloaded, Type, TypeVarType, get_proper_type

from typedtensor.mypy_plugin.reading import MASKED, TENSOR, read_tensor
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.trees import ANY, class_name, parts


def erased(site: Site, call: FunctionSigContext) -> CallableType:
    """An op's signature with nothing left to infer.

    mypy would solve the variables from the type that is expected of the result, and then blame
    the arguments.
    """
    declared = call.default_signature
    if declared.variables:
        declared = _without_variables(declared)
    if not site.has_type_variable_tuple:
        return declared
    # To mypy the sizes in `*Ts` are objects, which no parameter for sizes would take.
    formals = [ANY if _takes_sizes(formal) else formal for formal in declared.arg_types]
    return declared.copy_modified(arg_types=formals)


def merged(name: str, site: Site, access: AttributeContext) -> Type:
    """A method's overloads as one signature, since trying them in turn is most of mypy's work."""
    receiver = access.type
    if not isinstance(receiver, Instance) or not site.is_being_called:
        return access.default_attr_type
    symbol = receiver.type.get(name)
    overloads = get_proper_type(symbol.type) if symbol else None
    if not isinstance(overloads, Overloaded):
        return access.default_attr_type
    result = site.write.instance(MASKED if receiver.type.has_base(MASKED) else TENSOR)
    return _as_one(name, overloads, result) or access.default_attr_type


@lru_cache(maxsize=512)
def _as_one(name: str, overloads: Overloaded, result: Type) -> CallableType | None:
    items = [*map(_without_variables, overloads.items)]
    first = items[0]
    for item in items:
        if item.variables or (item.arg_names, item.arg_kinds) != (first.arg_names, first.arg_kinds):
            return None
    choices = zip(*(item.arg_types[1:] for item in items), strict=True)
    return first.copy_modified(
        arg_types=[make_simplified_union(types) for types in choices],
        arg_kinds=first.arg_kinds[1:],
        arg_names=first.arg_names[1:],
        ret_type=result,
        name=f"{name} of Tensor",
    )


def _without_variables(signature: CallableType) -> CallableType:
    """A variable without a bound is kept: it carries the result of a user's own comparison."""
    erased = {
        variable.id: variable.upper_bound if read_tensor(variable.upper_bound) else ANY
        for variable in signature.variables
        if isinstance(variable, TypeVarType)
        and (variable.values or class_name(variable.upper_bound) != "builtins.object")
    }
    others = [variable for variable in signature.variables if variable.id not in erased]
    return expand_type(signature, erased).copy_modified(variables=others)


def _takes_sizes(formal: Type) -> bool:
    names = {class_name(part) for part in parts(formal)}
    return "builtins.int" in names and TENSOR not in names
