"""`torch.Tensor[DType, Shape]`. The dialect gives PyTorch's classes those two arguments."""

from typing import Final

from mypy.types import Instance, LiteralType, Type, get_proper_type

from typedtensor._rules.promotion import KIND
from typedtensor.mypy_plugin.terms.arrays.record import ArrayType, Lookup, find_class
from typedtensor.mypy_plugin.terms.trees import ANY, class_name

_DTYPES: Final = "_typedtensor_static.dtypes"
_NEEDS: Final = (_DTYPES, "_typedtensor_static.linalg")
_CLASSES: Final = (
    "torch._tensor.Tensor",
    *(f"torch.nn.parameter.{name}" for name in ("Parameter", "Buffer")),
    *(f"torch._C.{name}Tensor" for name in ("Float", "Double", "Long", "Int", "Bool")),
)


def _read(tensor: Instance) -> tuple[str, Type]:
    dtype, shape = map(get_proper_type, tensor.args or (ANY, ANY))
    if not isinstance(dtype, Instance) or dtype.type.module_name != _DTYPES:
        return "?", shape
    name = get_proper_type(dtype.args[0])
    return str(name.value) if isinstance(name, LiteralType) else dtype.type.name, shape


def _write(lookup: Lookup, dtype: str, shape: Type) -> Instance:
    written: Type = Instance(find_class(lookup, "_typedtensor_static.Untracked"), [])
    if dtype in KIND:
        written = LiteralType(dtype, Instance(find_class(lookup, "builtins.str"), []))
    if (kind := KIND.get(dtype, dtype).capitalize()) not in ("?", "Number"):
        written = Instance(find_class(lookup, f"{_DTYPES}.{kind}"), [written])
    return Instance(find_class(lookup, _CLASSES[0]), [written, shape])


def _read_dtype_object(type_: Type) -> str | None:
    # All of PyTorch's dtypes have one type, so only an expression can tell which is meant.
    return "?" if class_name(type_) == "torch._C.dtype" else None


TENSOR: Final = ArrayType("torch", _CLASSES, _NEEDS, _read, _write, _read_dtype_object)
