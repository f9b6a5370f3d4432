"""Calls into libraries that have no rules here. A generic signature is no evidence of shape.

`T -> T` often means only "the same class", and to NumPy's stubs a shape is only a rank.
"""

from typing import Final

from mypy import nodes
from mypy.nodes import SymbolNode
from mypy.plugin import (
    AttributeContext,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.types import (
    CallableType,
    FunctionLike,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarLikeType,
    get_proper_type,
)

from typedtensor._rules import catalog
from typedtensor._rules.shapes import ANY_SHAPE, Shape
from typedtensor._rules.sizes import UNKNOWN, Vague
from typedtensor._rules.specs import ANY_DTYPE, TensorSpec
from typedtensor.mypy_plugin.advice import untracked
from typedtensor.mypy_plugin.hooks.operands import read_arguments
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import (
    array_shape,
    as_instance_of,
    field_names,
    is_tensor,
    mentions_library,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import ANY, class_name, parts, rewrite

TRANSPOSES: Final = ("numpy._ArrayOrScalarCommon.T", "numpy._ArrayOrScalarCommon.mT")
# What moves an array's axes as one of our ops does, with that op.
_MOVING: Final = {
    **{name: name for name in ("transpose", "swapaxes", "moveaxis", "matrix_transpose", "mT")},
    "T": "transpose",
}
# What NumPy's stubs rightly say keeps an array's shape.
_KEEPING: Final = frozenset(
    (
        *("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "require"),
        *("astype", "copy", "to_device", "byteswap", "conj", "conjugate", "real", "imag"),
        *("empty_like", "zeros_like", "ones_like", "full_like", "round", "around", "nan_to_num"),
        *("flip", "fliplr", "flipud", "roll", "sort", "argsort", "fftshift", "ifftshift"),
    )
)
_PASSING_ON: Final = ("__enter__", "__aenter__", "__iter__", "__copy__", "__deepcopy__", "copy")
_LAZY: Final = ("Iterable", "Iterator", "Generator", "AsyncIterable", "AsyncIterator")


def is_doubtful(definition: SymbolNode) -> bool:
    """Whether a library's function may hand back the type of a tensor that it has changed."""
    if not isinstance(definition, nodes.FuncBase | nodes.Decorator | nodes.Var):
        return False
    if not isinstance(whole := get_proper_type(definition.type), FunctionLike):
        return False
    if definition.fullname.startswith("numpy."):
        return definition.name not in _KEEPING
    # A signature that names our types was written with shapes in mind.
    is_ours = mentions_library(whole)
    return not is_ours and definition.name not in _PASSING_ON and any(map(_echoes, whole.items))


def aliased(call: nodes.Context) -> str:
    """The name of the function that a called variable was given; empty for any other call."""
    match call:
        case nodes.CallExpr(callee=nodes.RefExpr(node=nodes.Var(type=Type() as held))):
            function = get_proper_type(held)
            if isinstance(function, FunctionLike) and (defined := function.items[0].definition):
                return defined.fullname
    return ""


def signature(site: Site, call: FunctionSigContext | MethodSigContext) -> CallableType:
    """mypy would solve `T` from the type that is expected of the result, and blame the argument."""
    expected = site.expected_type
    if call.default_signature.variables and expected and _shapes_in(site, [expected]):
        given = [site.infer(argument) for formal in call.args for argument in formal]
        if _shapes_in(site, given):
            site.expect(_blurred(site, expected, _shapes_in(site, [expected])))
    return call.default_signature


def result(fullname: str, site: Site, call: FunctionContext | MethodContext) -> Type:
    declared, name = call.default_return_type, fullname.rpartition(".")[2]
    receiver = [call.type] if isinstance(call, MethodContext) else []
    given = [*receiver, *(type_ for formal in call.arg_types for type_ in formal)]
    if not (shapes := _shapes_in(site, given)):
        return declared
    if fullname.startswith("numpy."):
        if name in _MOVING and (operands := read_arguments(site, call)):
            own = [TensorSpec(shape=array_shape(array) or ()) for array in receiver]
            return _moved(site, name, [*own, *operands.args], operands.options, declared)
        if _is_truthful(name, call, given):
            return declared
        # NumPy's stubs are right about ranks.
        shapes = {shape for shape in shapes if not all(isinstance(s, Vague) for s in shape)}
    blurred = _blurred(site, declared, shapes)
    if untracked.is_wanted(site):
        # Inferred anew, since a list has taken the untracked type that was expected of it.
        arguments = [*map(nodes.TempNode, receiver), *(a for formal in call.args for a in formal)]
        untracked.check_call(site, name, arguments, blurred)
    return site.lenient(blurred)


def transposed(name: str, site: Site, access: AttributeContext) -> Type:
    """An array's `.T`, which the stubs say is `Self`."""
    declared = access.default_attr_type
    if not site.imports_library or (shape := array_shape(declared)) is None:
        return declared
    return _moved(site, name, [TensorSpec(shape=shape)], {}, declared)


def _echoes(signature: CallableType) -> bool:
    """Whether a function's result is made of its arguments' types, and not just their items."""
    returned = (part for part in parts(signature.ret_type) if isinstance(part, TypeVarLikeType))
    echoed = [variable for variable in returned if variable in signature.variables]
    if class_name(signature.ret_type).removeprefix("typing.") not in _LAZY:
        return bool(echoed)
    # From one iterable to another, as through a progress bar, the items stay as they are.
    return any(get_proper_type(formal) in echoed for formal in signature.arg_types)


def _is_truthful(name: str, call: FunctionContext | MethodContext, given: list[Type]) -> bool:
    """Whether NumPy's call gives back its `out`, or is an operator or a ufunc on one array."""
    named = zip(call.callee_arg_names, call.args, strict=False)
    if name.startswith("__i") or any(formal == "out" and passed for formal, passed in named):
        return True
    return name.startswith("__") and sum(array_shape(type_) is not None for type_ in given) == 1


def _moved(
    site: Site, name: str, args: list[object], options: dict[str, object], declared: Type
) -> Type:
    try:
        moved = catalog.apply(_MOVING[name], args, options)
    except catalog.REFUSALS:
        moved = None
    shape = moved.shape if isinstance(moved, TensorSpec) else ANY_SHAPE
    if shape == array_shape(declared):
        return declared
    return _reshaped(site, declared, ANY_SHAPE if {*shape} == {UNKNOWN} else shape)


def _shapes_in(site: Site, types: list[Type] | list[ProperType]) -> set[Shape]:
    """The known shapes in some types. Arrays count only in a file that imports typedtensor."""
    found = [part for type_ in types for part in parts(type_) if isinstance(part, Instance)]
    shapes = {spec.shape for part in found if is_tensor(part) and (spec := read_tensor(part))}
    arrays = {shape for part in found if (shape := array_shape(part)) not in (None, ANY_SHAPE)}
    return shapes | arrays if arrays and site.imports_library else shapes


def _blurred(site: Site, type_: Type, shapes: set[Shape]) -> Type:
    """The type with its tensors untracked, and those of its arrays that have one of the shapes."""

    def blurred(part: ProperType) -> Type | None:
        # A decorator gives back a function, and a named tuple has the fields of its class.
        if isinstance(part, FunctionLike) or (isinstance(part, TupleType) and field_names(part)):
            return part
        if isinstance(part, Instance) and is_tensor(part) and (spec := read_tensor(part)):
            plain = site.write.tensor(spec.with_shape(ANY_SHAPE).with_dtype(ANY_DTYPE))
            is_plain = plain.type is part.type
            return plain if is_plain else part.copy_modified(args=[ANY] * len(part.args))
        return _reshaped(site, part, ANY_SHAPE) if array_shape(part) in shapes else None

    return rewrite(type_, blurred)


def _reshaped(site: Site, array: Type, shape: Shape) -> Type:
    """An array's type with another shape. A subclass has its shape where it likes, or nowhere."""
    proper = get_proper_type(array)
    if not isinstance(proper, Instance) or array_shape(proper) is None:
        return array
    written = site.write.shape(shape)
    args = [written if as_instance_of(arg, "builtins.tuple") else arg for arg in proper.args]
    return proper.copy_modified(args=args)
