"""How ops recognise a `MaskedTensor`, which they cannot import."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any


class Gapped(ABC):
    """Base of `MaskedTensor`, through which the plain ops hand it a call."""

    __slots__ = ()

    _values: Any

    @staticmethod
    @abstractmethod
    def _map(name: str, plain: Callable[..., Any], operands: Sequence[Any], out: Any) -> Any:
        """Apply `plain`, an elementwise op on `operands`, wherever all of them are present."""

    @abstractmethod
    def _reduce(self, name: str, axis: Any, keepdims: bool, *options: Any) -> Any:
        """Apply the reduction `name` to the values that are present."""

    @abstractmethod
    def _topk(self, k: int, axis: int, largest: bool) -> tuple[Any, Any]:
        """The best of the values that are present, and their indices."""

    @abstractmethod
    def _rearranged(self, move: Callable[[Any], Any]) -> Any:
        """Apply `move`, which only picks and reorders elements, to the values and the mask."""


def find_gapped(*operands: Any) -> type[Gapped] | None:
    for item in operands:
        # Not `isinstance`, which is slow for an abstract class.
        if Gapped in type(item).__mro__:
            return type(item)
    return None
