"""The classes of PyTorch's that hold sizes. They have no type arguments until they get them here.

A tensor gets a dtype and a shape. A layer gets its settings, and a container its layers.
"""

from collections.abc import Callable
from functools import partial
from typing import Final

from mypy.nodes import ARG_STAR, ARG_STAR2, TypeInfo
from mypy.plugin import ClassDefContext, FunctionContext
from mypy.types import AnyType, CallableType, Instance, ProperType, Type, get_proper_type

from typedtensor._rules.specs import TensorSpec
from typedtensor._rules.torch.layers import EINOPS_LAYERS, LAYERS
from typedtensor.mypy_plugin.internals.generics import make_generic
from typedtensor.mypy_plugin.terms.arrays.torch import TENSOR
from typedtensor.mypy_plugin.terms.reading import TORCH_LAYERS, UNTRACKED
from typedtensor.mypy_plugin.terms.trees import ANY, rewrite
from typedtensor.mypy_plugin.terms.writing import Writer

MODULE: Final = f"{TORCH_LAYERS}module.Module"
_EINOPS: Final = "einops.layers.torch"
CONTAINERS: Final = ("Sequential", "ModuleList", "ModuleDict")
GENERIC: Final = (*TENSOR.classes, *LAYERS, *CONTAINERS)


def layer_name(fullname: str) -> str | None:
    """The name of a class of `torch.nn`, or of einops' layers for it, that gets a type argument."""
    module, _, name = fullname.rpartition(".")
    is_at_home = module == _EINOPS if name in EINOPS_LAYERS else module.startswith(TORCH_LAYERS)
    return name if is_at_home and name in GENERIC else None


def class_hook(write: Writer, fullname: str) -> Callable[[ClassDefContext], None] | None:
    if fullname in TENSOR.classes:
        return partial(_make_tensor_generic, write)
    return _make_layer_generic if layer_name(fullname) else None


def documented(write: Writer, call: FunctionContext) -> Type:
    """Most of `linalg` and `fft` is `Any`, for which no hook fires. So it becomes a function."""
    if not isinstance(get_proper_type(call.default_return_type), AnyType):
        return call.default_return_type
    kinds, fallback = [ARG_STAR, ARG_STAR2], write.instance("builtins.function")
    return CallableType([ANY, ANY], kinds, [None, None], ANY, fallback)


def without_sizes(write: Writer, type_: Type) -> Type:
    """The type with each of PyTorch's tensors and layers as its library declares it."""

    def bare(part: ProperType) -> Type | None:
        if not isinstance(part, Instance):
            return part if isinstance(part, CallableType) else None
        if part.type.fullname in TENSOR.classes:
            return part.copy_modified(args=list(write.tensor(TensorSpec(library="torch")).args))
        return part.copy_modified(args=[ANY]) if layer_name(part.type.fullname) else None

    return rewrite(type_, bare)


def is_module(info: TypeInfo) -> bool:
    return info.has_base(MODULE)


def _make_tensor_generic(write: Writer, context: ClassDefContext) -> None:
    defaults = {"DType": write.instance(UNTRACKED), "Shape": write.instance("builtins.tuple")}
    is_subclass = context.cls.fullname != TENSOR.classes[0]
    make_generic(context.cls.info, defaults, passing_on=is_subclass)


def _make_layer_generic(context: ClassDefContext) -> None:
    make_generic(context.cls.info, {"Settings": ANY}, passing_on=False)
