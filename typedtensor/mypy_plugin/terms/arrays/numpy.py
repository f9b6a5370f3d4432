"""`np.ndarray[Shape, np.dtype[Scalar]]`, and NumPy's scalar types."""

from typing import Final

from mypy.nodes import TypeAlias, TypeInfo
from mypy.types import (
    FunctionLike,
    Instance,
    Type,
    TypeType,
    UnionType,
    get_proper_type,
)

from typedtensor._rules.promotion import KIND
from typedtensor.mypy_plugin.terms.arrays.record import ArrayType, Lookup
from typedtensor.mypy_plugin.terms.trees import ANY, class_name

STATIC: Final = "_typedtensor_static.numpy"
_SCALARS: Final = {
    "bool": "Bool",
    "integer": "Int",
    "floating": "Float",
    "complex": "Complex",
    "Integer": "Int",
    "Floating": "Float",
    "Complex": "Complex",
}
# Each class that takes a number of bits: how its dtypes' names start, and their category.
_SIZED: Final = {
    "numpy.floating": ("float", "Floating"),
    "numpy.signedinteger": ("int", "Integer"),
    "numpy.unsignedinteger": ("uint", "Integer"),
    "numpy.complexfloating": ("complex", "Complex"),
}
_CLASSES: Final = {
    "Floating": "floating",
    "Integer": "integer",
    "Complex": "complexfloating",
    "Number": "number",
}
# Classes of their own in some versions of the stubs, and aliases in others.
_NAMED: Final = {f"numpy.{name}": name for name in ("bool", "float64", "complex128")}


def read_scalar(type_: Type) -> str:
    """The dtype of one of NumPy's scalar types."""
    scalar = get_proper_type(type_)
    if not isinstance(scalar, Instance):
        return "?"
    name = scalar.type.fullname
    if scalar.type.module_name == STATIC:
        return read_scalar(scalar.args[0]) if scalar.args else scalar.type.name
    if name in _SIZED:
        prefix, category = _SIZED[name]
        bits = _bits(scalar.args[0]) if scalar.args else 0
        dtype = f"{prefix}{2 * bits if prefix == 'complex' else bits}"
        return dtype if dtype in KIND else category
    if name == "numpy.inexact":
        return "Number"
    return _NAMED.get(name) or next((k for k, v in _CLASSES.items() if name == f"numpy.{v}"), "?")


def _bits(precision: Type) -> int:
    """0 if it is not known. `intp`, which the stubs give 32 bits or 64, is taken to have 64."""
    proper = get_proper_type(precision)
    if isinstance(proper, UnionType):
        return 64 if {*map(_bits, proper.items)} == {32, 64} else 0
    digits = class_name(proper).rpartition("._")[2].removesuffix("Bit")
    return int(digits) if digits.isdigit() else 0


def write_scalar(lookup: Lookup, dtype: str) -> Type:
    """The type of what indexing or a reduction gives in place of an array without axes."""
    name = f"{STATIC}.{_SCALARS.get(KIND.get(dtype, dtype), 'Any')}Scalar"
    return Instance(_class(lookup, name), [_write_dtype(lookup, dtype)]) if lookup(name) else ANY


def scalar_dtype(type_: Type) -> str | None:
    """The dtype of a type that `write_scalar` gave; None for any other."""
    return read_scalar(type_) if class_name(type_).startswith(STATIC) else None


def _write_dtype(lookup: Lookup, dtype: str) -> Type:
    symbol = lookup(f"{STATIC if dtype in _CLASSES else 'numpy'}.{dtype}")
    match symbol and symbol.node:
        case TypeAlias(target=target):
            return get_proper_type(target)
        case TypeInfo() as info:
            is_truth = dtype == "bool" and info.defn.type_vars
            truth = [Instance(_class(lookup, "builtins.bool"), [])] if is_truth else []
            return Instance(info, truth or [ANY] * len(info.defn.type_vars))
    # Unlike `Untracked`, `Any` does not make mypy settle for the first of NumPy's overloads.
    return ANY


def _read_dtype_object(type_: Type) -> str | None:
    proper = get_proper_type(type_)
    if isinstance(proper, Instance) and proper.type.fullname == "numpy.dtype":
        return read_scalar(proper.args[0])
    if isinstance(proper, FunctionLike) and proper.is_type_obj():
        # `np.int32` is an alias, whose width is only in the arguments of what it makes.
        maker = proper.type_object()
        made = get_proper_type(proper.items[0].ret_type)
        made = made if isinstance(made, Instance) and made.type is maker else Instance(maker, [])
    elif isinstance(proper, TypeType):
        made = proper.item
    else:
        return None
    is_scalar = isinstance(made, Instance) and made.type.has_base("numpy.generic")
    return read_scalar(made) if is_scalar else None


def _read(array: Instance) -> tuple[str, Type]:
    shape, dtype = array.args
    return _read_dtype_object(dtype) or "?", shape


def _write(lookup: Lookup, dtype: str, shape: Type) -> Instance:
    held = Instance(_class(lookup, "numpy.dtype"), [_write_dtype(lookup, dtype)])
    return Instance(_class(lookup, "numpy.ndarray"), [shape, held])


def _class(lookup: Lookup, name: str) -> TypeInfo:
    symbol = lookup(name)
    assert symbol is not None
    assert isinstance(symbol.node, TypeInfo)
    return symbol.node


NDARRAY: Final = ArrayType(
    "numpy", ("numpy.ndarray",), (STATIC,), _read, _write, _read_dtype_object
)
