"""Scalars that the stubs type as `Any`, such as `d ** -0.5` and `np.sqrt(d)`.

With an operand of type `Any`, mypy calls no hook and the whole expression is `Any`. So in files
that import typedtensor, these get the types that they have in numerical code.
"""

from typing import Final

from mypy.nodes import OpExpr
from mypy.plugin import FunctionContext, MethodContext
from mypy.types import AnyType, Instance, Type, get_proper_type

from typedtensor._rules.domains import UNARY
from typedtensor._rules.promotion import KIND, Kind, inexact
from typedtensor._rules.shapes import is_ranked
from typedtensor._rules.sizes import UNKNOWN, Formula
from typedtensor._rules.specs import members, scalar_kind
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import as_instance_of, literal_value, read_tensor
from typedtensor.mypy_plugin.terms.values_of_types import SCALAR_CLASSES, read_value

_FRACTIONAL: Final = {name for name, domain in UNARY.items() if domain.gives is inexact}
ARITHMETIC: Final = {
    spelling.format(f"__{side}{name}__")
    for name in ("add", "sub", "mul", "floordiv")
    for side in ("", "r")
    for spelling in ("builtins.int.{}", "{} of int")
}


def power(site: Site, call: MethodContext) -> Type:
    result = call.default_return_type
    if not is_open(site, result) or not _takes_reals(site, call):
        return result
    operands = (call.type, call.arg_types[0][0])
    if all(as_instance_of(operand, "builtins.int") for operand in operands):
        return site.write.size_value(UNKNOWN)
    return site.write.instance("builtins.float")


def numpy_function(site: Site, call: MethodContext) -> Type:
    result, function = call.default_return_type, call.type
    name = literal_value(function.args[0]) if isinstance(function, Instance) else None
    if name in _FRACTIONAL - {"reciprocal"} and is_open(site, result) and _takes_reals(site, call):
        # Before NumPy 2.2, float64 is no class.
        is_class = site.write.find_class("numpy.float64") is not None
        return site.write.instance("numpy.float64" if is_class else "numpy.floating")
    return result


def size(site: Site, call: MethodContext) -> Type:
    """`4 * self.width`, where a `Mul[L[4], D]` is expected."""
    value = Values(site).of_operation(site.node) if isinstance(site.node, OpExpr) else None
    return site.write.size(value) if isinstance(value, int | Formula) else call.default_return_type


def item(site: Site, call: MethodContext) -> Type:
    """The Python number that a tensor holds."""
    spec = read_tensor(call.type)
    kinds = {KIND[name] for name in members(spec.dtype)} if spec and not spec.masked else ()
    names = [name for name, kind in SCALAR_CLASSES.items() if {kind} == kinds]
    return site.write.instance(names[0]) if names else call.default_return_type


def as_lists(site: Site, call: MethodContext) -> Type:
    spec, result = read_tensor(call.type), item(site, call)
    if spec is None or not is_ranked(spec.shape) or result is call.default_return_type:
        return call.default_return_type
    for _ in spec.shape:
        result = site.write.instance("builtins.list", result)
    return result


def is_open(site: Site, result: Type) -> bool:
    return isinstance(get_proper_type(result), AnyType) and site.imports_library


def argument_kinds(site: Site, call: FunctionContext | MethodContext) -> list[Kind | None]:
    return [
        scalar_kind(read_value(site.write, type_)) for types in call.arg_types for type_ in types
    ]


def _takes_reals(site: Site, call: MethodContext) -> bool:
    return argument_kinds(site, call) in (["integer"], ["floating"])


METHODS: Final = {
    **dict.fromkeys(("builtins.int.__pow__", "__pow__ of int", "__rpow__ of int"), power),
    **dict.fromkeys(("builtins.float.__pow__", "builtins.float.__rpow__"), power),
    "numpy._typing._ufunc._UFunc_Nin1_Nout1.__call__": numpy_function,
}
