"""What `Tensor[...]` and the size types evaluate to."""

from builtins import tuple as Shape
from typing import Any, TypeVar

from typing_extensions import TypeAliasType

from typedtensor._hints.hint import tensor_hint

__all__ = ["Add", "Broadcast", "Div", "Mul", "Shape", "Sub", "tensor_hint"]

A = TypeVar("A")
B = TypeVar("B")
# Type checkers without the plugin read these as Any; at run time they keep their arguments.
Add = TypeAliasType("Add", Any, type_params=(A, B))
Sub = TypeAliasType("Sub", Any, type_params=(A, B))
Mul = TypeAliasType("Mul", Any, type_params=(A, B))
Div = TypeAliasType("Div", Any, type_params=(A, B))
Broadcast = TypeAliasType("Broadcast", Any, type_params=(A, B))
