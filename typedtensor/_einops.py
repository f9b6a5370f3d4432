"""A back end for einops, which knows a tensor library by a subclass of its `AbstractBackend`.

einops is no dependency, so the subclass is made only once the program has imported it.
"""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Final

from typedtensor._dtypes import Complex, Floating
from typedtensor._masked import MaskedTensor
from typedtensor._ops import contraction, joining, views
from typedtensor._tensor import Tensor

_BACKENDS: Final = "einops._backends"


class _Backend:
    """What `AbstractBackend` leaves open, or does otherwise than we do."""

    framework_name = "typedtensor"

    def is_appropriate_type(self, x: object) -> bool:
        return isinstance(x, Tensor | MaskedTensor)

    def is_float_type(self, x: Tensor) -> bool:
        return issubclass(x.dtype, Floating | Complex)

    def to_numpy(self, x: Tensor) -> object:
        return x.numpy().copy()

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(tuple(axes))

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return joining.stack(tensors)

    def concat(self, tensors: list[Tensor], axis: int) -> Tensor:
        return joining.concat(tensors, axis=axis)

    def add_axes(self, x: Tensor, n_axes: int, pos2len: Mapping[int, int]) -> Tensor:
        grown = views.expand_dims(x, axis=tuple(pos2len))
        shape = tuple(pos2len.get(axis, size) for axis, size in enumerate(grown.shape))
        return views.broadcast_to(grown, shape)

    def einsum(self, pattern: str, *operands: Tensor) -> Tensor:
        return contraction.einsum(pattern, *operands)


def register() -> None:
    """Make our tensors known to einops: now, or else when it is imported."""
    if backends := sys.modules.get(_BACKENDS):
        _subclass(backends.AbstractBackend)
    else:
        sys.meta_path.insert(0, _Finder())


@cache  # A base class holds its subclasses only weakly.
def _subclass(base: type) -> type:
    return type("TypedTensorBackend", (_Backend, base), {})


class _Finder:
    """Finds einops' module as the other finders do, and has it loaded by a `_Loader`."""

    _is_asking = False

    def find_spec(self, name: str, path: object, target: object = None, /) -> ModuleSpec | None:
        if name != _BACKENDS or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _subclass(module.AbstractBackend)
