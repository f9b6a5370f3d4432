"""What `Tensor[...]` and the size types evaluate to."""

from types import GenericAlias
from typing import Any, TypeVar

from typing_extensions import TypeAliasType

Shape = tuple

A = TypeVar("A")
B = TypeVar("B")
Add = TypeAliasType("Add", Any, type_params=(A, B))
Sub = TypeAliasType("Sub", Any, type_params=(A, B))
Mul = TypeAliasType("Mul", Any, type_params=(A, B))
Div = TypeAliasType("Div", Any, type_params=(A, B))
Broadcast = TypeAliasType("Broadcast", Any, type_params=(A, B))


def tensor_hint(cls: type, arguments: object) -> Any:
    """The value of `cls[arguments]`, for `Tensor` and `MaskedTensor`."""
    return GenericAlias(cls, arguments)
