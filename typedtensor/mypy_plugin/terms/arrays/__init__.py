"""How each foreign library's array is spelled as a type, and which libraries are turned on."""

from collections.abc import Iterable
from typing import Final

from mypy.types import Instance, ProperType

from typedtensor.mypy_plugin.terms.arrays import numpy, torch
from typedtensor.mypy_plugin.terms.arrays.record import ArrayType

_KNOWN: Final = (numpy.NDARRAY, torch.TENSOR)
ENABLED: Final[dict[str, ArrayType]] = {}
_BY_CLASS: Final[dict[str, ArrayType]] = {}


def enable(libraries: Iterable[str]) -> None:
    """Make the arrays of just these libraries count as tensors."""
    ENABLED.clear()
    ENABLED.update({array.library: array for array in _KNOWN if array.library in libraries})
    _BY_CLASS.clear()
    _BY_CLASS.update({name: array for array in ENABLED.values() for name in array.classes})


def array_type(type_: ProperType) -> ArrayType | None:
    """The record for an array of a library that is turned on."""
    return _BY_CLASS.get(type_.type.fullname) if isinstance(type_, Instance) else None
