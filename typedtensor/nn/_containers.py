"""Modules that hold other modules."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Generic, TypeVarTuple, overload

from typing_extensions import TypeVar

from typedtensor._tensor import Tensor
from typedtensor.nn._module import Module

Layers = TypeVarTuple("Layers")
M = TypeVar("M", default=Any)


class Sequential(Module, Generic[*Layers]):
    """Call each layer on the result of the one before. A layer may be a plain function.

    Examples
    --------
    >>> net = tt.nn.Sequential(tt.nn.Linear(4, 8), tt.nn.ReLU(), tt.nn.Linear(8, 2, bias=False))
    >>> net(tt.ones((5, 4))).shape
    (5, 2)
    >>> net
    Sequential(
      (0): Linear(in_features=4, out_features=8)
      (1): ReLU()
      (2): Linear(in_features=8, out_features=2, bias=False)
    )
    """

    _layers: tuple[*Layers]

    def __init__(self, *layers: *Layers) -> None:
        self._layers = layers
        for position, layer in enumerate(self):
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(
                    "Sequential takes each layer as an argument of its own, "
                    f"but argument {position} is a {type(layer).__name__}"
                )

    def __call__(self, x: Tensor, /) -> Tensor[Any, tuple[Any, ...]]:
        for layer in self:
            x = layer(x)
        return x

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers)

    def __len__(self) -> int:
        return len(self._layers)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Sequential[*tuple[Any, ...]]": ...
    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*[*self][index]) if isinstance(index, slice) else [*self][index]

    def _attributes(self) -> Iterable[tuple[object, object]]:
        others = (item for item in vars(self).items() if item[0] != "_layers")
        return chain(enumerate(self), others)


class ModuleList(Module, list[M]):
    """A list that is itself a module. Its items are named by position."""

    def _attributes(self) -> Iterable[tuple[object, object]]:
        return chain(enumerate(self), vars(self).items())


class ModuleDict(Module, dict[str, M]):
    """A dict that is itself a module. Its items are named by key."""

    def _attributes(self) -> Iterable[tuple[object, object]]:
        return chain(self.items(), vars(self).items())
