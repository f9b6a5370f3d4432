"""From the type of an argument to the value that a rule takes."""

from typing import Final

from mypy.subtypes import is_proper_subtype
from mypy.types import (
    FunctionLike,
    Instance,
    NoneType,
    TupleType,
    Type,
    TypeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.promotion import KIND, Kind
from typedtensor._rules.shapes import (
    ANY_SHAPE,
)
from typedtensor._rules.sizes import (
    UNKNOWN,
)
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Repeated,
    Scalar,
    TensorSpec,
    scalar_kind,
)
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.folding import SOME_INTEGER, Run, either, loosened, without_runs
from typedtensor.mypy_plugin.terms.reading import as_instance_of, read_shape, read_tensor
from typedtensor.mypy_plugin.terms.trees import arms, class_name, is_recursive
from typedtensor.mypy_plugin.terms.writing import Writer

SCALAR_CLASSES: Final[dict[str, Kind]] = {
    **dict.fromkeys(("builtins.bool", "numpy.bool"), "bool"),
    **dict.fromkeys(("builtins.int", "numpy.integer"), "integer"),
    **dict.fromkeys(("builtins.float", "numpy.floating"), "floating"),
    **dict.fromkeys(("builtins.complex", "numpy.complexfloating"), "complex"),
}
# As `dtype=`, `float` and `complex` are wider than the defaults that their values get.
_PYTHON_DTYPES: Final = {
    "builtins.bool": "bool",
    "builtins.int": "int64",
    "builtins.float": "float64",
    "builtins.complex": "complex128",
}


def read_value(write: Writer, type_: Type) -> object:
    """All that a type says of its values; `UNKNOWN` if that is nothing."""
    proper = get_proper_type(type_)
    if (spec := read_tensor(proper)) is not None:
        return spec
    if (literal := reading.literal_value(proper)) is not None:
        return literal
    if isinstance(proper, NoneType):
        return None
    if isinstance(proper, UnionType):
        return either([read_value(write, arm) for arm in arms(proper)])
    if isinstance(proper, TupleType):
        return _of_tuple(write, proper)
    if isinstance(proper, TypeType):
        return _dtype_of(write, proper.item)
    if isinstance(proper, FunctionLike) and proper.is_type_obj():
        # `np.int32` is an alias, whose width is only in the arguments of what it makes.
        made, maker = get_proper_type(proper.items[0].ret_type), proper.type_object()
        is_own = isinstance(made, Instance) and made.type is maker
        return _dtype_of(write, made if is_own else Instance(maker, []))
    if isinstance(proper, Instance | TypeVarType):
        return _of_instance(write, proper)
    return UNKNOWN


def _dtype_of(write: Writer, type_: Type) -> DTypeSpec:
    """The dtype that one of our classes, one of NumPy's or one of Python's stands for."""
    if as_instance_of(type_, reading.DTYPE):
        return reading.read_dtype(type_)
    name = class_name(type_)
    if name in _PYTHON_DTYPES:
        return _PYTHON_DTYPES[name]
    if not as_instance_of(type_, "numpy.generic"):
        return ANY_DTYPE
    for dtype in KIND:
        ours = as_instance_of(write.dtype(dtype), reading.DTYPE)
        if ours and is_proper_subtype(type_, ours.args[0]):
            return dtype
    return ANY_DTYPE


def _of_tuple(write: Writer, type_: TupleType) -> object:
    items: list[object] = []
    for item in type_.items:
        if not isinstance(item, UnpackType):
            items.append(UNKNOWN if is_recursive(item) else read_value(write, item))
        elif isinstance(run := read_value(write, item.type), Repeated):
            items.append(Run(run.item))
        else:
            items += read_shape(item.type)
    joined = without_runs(items)
    return joined if isinstance(joined, Repeated) else tuple(joined)


def _of_instance(write: Writer, type_: Instance | TypeVarType) -> object:
    if as_instance_of(type_, "builtins.int") and not as_instance_of(type_, "builtins.bool"):
        size = reading.read_size(type_)
        return SOME_INTEGER if size is UNKNOWN else size
    for name, kind in SCALAR_CLASSES.items():
        if as_instance_of(type_, name):
            is_numpy = as_instance_of(type_, "numpy.generic") is not None
            return Scalar(kind, _dtype_of(write, type_) if is_numpy else None)
    if array := as_instance_of(type_, "numpy.ndarray"):
        dtype = read_value(write, array.args[1])
        shape = read_shape(array.args[0])
        return TensorSpec(dtype if dtype in KIND else ANY_DTYPE, shape, is_foreign=True)
    if dtype_object := as_instance_of(type_, "numpy.dtype"):
        return _dtype_of(write, dtype_object.args[0])
    if as_instance_of(type_, "builtins.tuple") and (shape := read_shape(type_)) != ANY_SHAPE:
        return shape
    if as_instance_of(type_, "builtins.slice"):
        return slice(SOME_INTEGER, SOME_INTEGER, SOME_INTEGER)
    sequence = as_instance_of(type_, "typing.Sequence")
    if sequence is None or as_instance_of(type_, "builtins.str"):
        return UNKNOWN
    item = sequence.args[0]
    value = UNKNOWN if is_recursive(item) else loosened(read_value(write, item))
    is_tuple = as_instance_of(type_, "builtins.tuple") is not None
    # As an index, a tuple of integers is not the list of them.
    return ANY_SHAPE if is_tuple and scalar_kind(value) == "integer" else Repeated(value)
