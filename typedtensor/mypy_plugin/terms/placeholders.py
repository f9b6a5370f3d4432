"""Names in a signature that are no type variables to mypy, and yet are bound anew by each call.

They are jaxtyping's axes, and the sizes that a function leaves open in the `Layer` that it makes.
"""

from typing import TypeGuard

from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    Type,
    TypeOfAny,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.reading import AXES, AXIS, OPEN, literal_value
from typedtensor.mypy_plugin.terms.trees import parts, rewrite
from typedtensor.mypy_plugin.terms.writing import Writer


def as_variables(write: Writer, signature: CallableType) -> CallableType:
    """The signature with a type variable for each placeholder, as a caller sees it."""
    if not any(_is_name(p) for formal in signature.arg_types for p in parts(formal)):
        return _with_open_dtypes(write, signature)
    variables: dict[str, TypeVarLikeType] = {}
    tuples = write.instance("builtins.tuple")

    def variable(marker: Instance) -> TypeVarLikeType:
        name = str(literal_value(marker.args[0]))
        # Variables of one identity count as equal, whatever their names.
        identity = TypeVarId(-1 - len(variables), namespace=f"{AXIS}.{name}")
        default = AnyType(TypeOfAny.from_omitted_generics)
        if marker.type.fullname == AXES:
            pack = TypeVarTupleType(name, name, identity, tuples, tuples, default)
            return variables.setdefault(f"*{name}", pack)
        size = TypeVarType(name, name, identity, [], write.instance("builtins.int"), default)
        return variables.setdefault(name, size)

    def replacement(type_: ProperType) -> Type | None:
        if isinstance(type_, Instance) and type_.type.fullname in (AXIS, OPEN):
            return variable(type_)
        whole = get_proper_type(type_.type) if isinstance(type_, UnpackType) else type_
        if not isinstance(whole, Instance) or whole.type.fullname != "builtins.tuple":
            return None
        item = get_proper_type(whole.args[0])
        if not _is_name(item) or item.type.fullname != AXES:
            return None
        pack = UnpackType(variable(item))
        return write.tuple_of([pack]) if whole is type_ else pack

    generic = rewrite(signature, replacement)
    assert isinstance(generic, CallableType)
    generic = generic.copy_modified(variables=[*signature.variables, *variables.values()])
    return _with_open_dtypes(write, generic)


def _is_name(type_: ProperType) -> TypeGuard[Instance]:
    if not isinstance(type_, Instance) or type_.type.fullname not in (AXIS, AXES, OPEN):
        return False
    return literal_value(type_.args[0]) is not None


def _with_open_dtypes(write: Writer, signature: CallableType) -> CallableType:
    """A `Float` result passes for whichever floating dtype the caller needs."""
    result = rewrite(
        signature.ret_type,
        lambda part: write.instance(reading.UNTRACKED) if reading.is_loose(part) else None,
    )
    return signature if result is signature.ret_type else signature.copy_modified(ret_type=result)
