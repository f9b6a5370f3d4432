"""The layers of `nn`: their type arguments come from the constructor, and a rule types the call."""

from collections.abc import Callable
from functools import partial
from typing import Final

from mypy.nodes import Expression, TypeInfo, Var
from mypy.plugin import MethodContext
from mypy.types import (
    CallableType,
    Instance,
    NoneType,
    Type,
    TypeVarId,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules import catalog
from typedtensor._rules.sizes import Size
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.hooks import ops
from typedtensor.mypy_plugin.hooks.operands import read_arguments, read_operand
from typedtensor.mypy_plugin.inference import cases
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import (
    DTYPE,
    UNTRACKED,
    as_instance_of,
    mentions_plain,
    read_dtype,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import arms
from typedtensor.mypy_plugin.terms.values_of_types import read_value

_PACKAGE: Final = "typedtensor.nn."
_SEQUENTIAL: Final = f"{_PACKAGE}_containers.Sequential"

# mypy's cache keeps no default values. One that may be None is None, and these are the others.
DEFAULTS: Final[dict[str, object]] = {
    "stride": 1,
    "padding": 0,
    "output_padding": 0,
    "dilation": 1,
    "ceil_mode": False,
    "start_dim": 1,
    "end_dim": -1,
    "num_layers": 1,
    "batch_first": False,
    "bidirectional": False,
    "reduction": "mean",
}
_NONE_STANDS_FOR: Final = {"stride": "kernel_size", "kdim": "embed_dim", "vdim": "embed_dim"}


def method(info: TypeInfo, name: str) -> Callable[[Site, MethodContext], Type] | None:
    """What types the result of a method that a class has from the library."""
    layer = _layer_class(info)
    if layer and name == "__call__":
        return partial(_call_layer, layer)
    return _index_sequential if info.has_base(_SEQUENTIAL) and name == "__getitem__" else None


def _layer_class(info: TypeInfo) -> TypeInfo | None:
    layer = next((base for base in info.mro if base.fullname.startswith(_PACKAGE)), None)
    if layer and (f"nn.{layer.name}" in catalog.RULES or layer.fullname == _SEQUENTIAL):
        return layer
    return None


def constructor_arguments(
    site: Site, signature: CallableType, arguments: list[list[Expression]]
) -> dict[TypeVarId, Type]:
    """The type arguments of a new layer.

    A layer declares `in_features: In`, so `In` is the constructor's argument of that name.
    """
    instance = get_proper_type(signature.ret_type)
    if not isinstance(instance, Instance) or not _layer_class(instance.type):
        return {}
    definer = instance.type.get_containing_type_info("__init__")
    if definer is None or not definer.fullname.startswith(_PACKAGE):
        return {}
    if definer.fullname == _SEQUENTIAL:
        # Left to itself, mypy would solve the layers from the type that is expected of the whole.
        if not signature.variables or any(map(site.is_starred, arguments[0])):
            return {}
        return {signature.variables[0].id: site.write.tuple_of([*map(site.infer, arguments[0])])}
    values: dict[str, object] = {}
    bound: dict[TypeVarId, Type] = {}
    for name, formal, given in zip(
        signature.arg_names, signature.arg_types, arguments, strict=True
    ):
        variable = _variable_of_attribute(instance, name or "")
        if name is None or variable is None:
            continue
        if given:
            values[name] = _argument(site, given[0])
        elif not any(isinstance(arm, NoneType) for arm in arms(formal)):
            values[name] = DEFAULTS.get(name, ...)
        if values.get(name) is None:
            values[name] = values.get(_NONE_STANDS_FOR.get(name, name))
        bound[variable.id] = _as_type(site, values[name])
    return bound


def _call_layer(layer: TypeInfo, site: Site, call: MethodContext) -> Type:
    instance, operands = as_instance_of(call.type, layer.fullname), read_arguments(site, call)
    if instance is None or operands is None or not call.args[0]:
        return call.default_return_type
    if layer.fullname == _SEQUENTIAL:
        first = read_operand(site, call.args[0][0], call.arg_types[0][0])
        start: Type = site.write.tensor(first if isinstance(first, TensorSpec) else TensorSpec())
        if site.unions:
            start = cases.hand_on(site, call.args[0][0])
        result = _through_layers(site, instance, start)
        cases.take_back(site, result)
        if mentions_plain(result):
            site.make_room_for(result)
        return result
    parameters = tuple(
        read_dtype(argument)
        if as_instance_of(variable, DTYPE)
        else read_value(site.write, argument)
        for variable, argument in zip(layer.defn.type_vars, instance.args, strict=True)
    )
    operands.args.insert(0, parameters)
    op = ops.Op(f"nn.{layer.name}", layer.name)
    return ops.apply(op, site, operands, call.default_return_type)


def _index_sequential(site: Site, call: MethodContext) -> Type:
    """`net[0]` and `net[:-1]`."""
    instance = as_instance_of(call.type, _SEQUENTIAL)
    if not (instance and call.args[0]) or any(isinstance(a, UnpackType) for a in instance.args):
        return call.default_return_type
    match Values(site).of(call.args[0][0]):
        case int(index) if -len(instance.args) <= index < len(instance.args):
            return instance.args[index]
        case slice(start=int() | None, stop=int() | None, step=int() | None) as part:
            if part.step != 0:
                return instance.copy_modified(args=list(instance.args[part]))
    return call.default_return_type


def _through_layers(site: Site, sequential: Instance, value: Type) -> Type:
    untracked = site.lenient(site.write.tensor(TensorSpec()))
    for layer in sequential.args:
        if isinstance(layer, UnpackType):
            # Any number of layers, which are followed only if each leaves the type as it is.
            run = as_instance_of(layer.type, "builtins.tuple")
            after = site.try_call(run.args[0], [value]) if run else None
            value = value if after == value else untracked
        else:
            after = site.call(layer, [value])
            value = after if read_tensor(after) else untracked
    return value


def _argument(site: Site, expression: Expression) -> object:
    return ... if site.is_starred(expression) else Values(site).of(expression)


def _variable_of_attribute(instance: Instance, name: str) -> TypeVarType | None:
    symbol = instance.type.get(name)
    attribute = symbol and symbol.node
    if not isinstance(attribute, Var) or not isinstance(attribute.type, TypeVarType):
        return None
    owner = as_instance_of(instance, attribute.info.fullname)
    assert owner is not None
    argument = owner.args[attribute.info.type_vars.index(attribute.type.name)]
    return argument if isinstance(argument, TypeVarType) else None


def _as_type(site: Site, value: object) -> Type:
    if value is None:
        return NoneType()
    if isinstance(value, bool | str):
        return site.write.literal(value)
    if isinstance(value, float) and value.is_integer():
        return site.write.size(int(value))  # a scale factor; no type holds a fraction
    if isinstance(value, tuple | list):
        return site.write.tuple_of([_as_type(site, item) for item in value])
    return site.write.size(value) if isinstance(value, Size) else site.write.instance(UNTRACKED)
