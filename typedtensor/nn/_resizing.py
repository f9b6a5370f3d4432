"""Layers that change a shape and have no weights."""

from collections.abc import Sequence
from typing import Any, Generic, cast

from typedtensor._ops.signatures import D, FloatT
from typedtensor._ops.views import flatten, unflatten
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.checks import Sizes, choice
from typedtensor.nn._functional.interpolation import MODES, Factors, Mode
from typedtensor.nn._module import Module
from typedtensor.nn._variables import Axis, End, Output, Scale, Start


class Flatten(Module, Generic[Start, End]):
    """Merge the axes from `start_dim` to `end_dim`; by default all but the first."""

    start_dim: Start
    end_dim: End

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim = cast(Start, start_dim)
        self.end_dim = cast(End, end_dim)

    def __call__(self, x: Tensor[D, Any]) -> Tensor[D, tuple[Any, ...]]:
        return flatten(x, self.start_dim, self.end_dim)


class Unflatten(Module, Generic[Axis, Output]):
    """Cut the axis `dim` into axes of the sizes `unflattened_size`, of which one may be -1."""

    dim: Axis
    unflattened_size: Output

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim = cast(Axis, dim)
        self.unflattened_size = cast(Output, unflattened_size)

    def __call__(self, x: Tensor[D, Any]) -> Tensor[D, tuple[Any, ...]]:
        return unflatten(x, self.dim, cast(Sequence[int], self.unflattened_size))


class Upsample(Module, Generic[Output, Scale]):
    """Apply `functional.interpolate` to `(N, C, ...)`.

    Examples
    --------
    >>> tt.nn.Upsample(scale_factor=2)(tt.ones((1, 3, 4, 5))).shape
    (1, 3, 8, 10)
    """

    size: Output
    scale_factor: Scale
    recompute_scale_factor: bool | None = None  # older pickles lack it

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: Factors | None = None,
        mode: Mode = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        if (size is None) == (scale_factor is None):
            raise ValueError("Upsample needs one of size and scale_factor")
        choice("Upsample", "mode", mode, MODES)
        self.size = cast(Output, size)
        self.scale_factor = cast(Scale, _whole(scale_factor))
        self.mode = mode
        self.align_corners = align_corners
        self.recompute_scale_factor = recompute_scale_factor

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        size, scale_factor = cast(Any, (self.size, self.scale_factor))
        return functional.interpolate(
            x, size, scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


def _whole(factor: object) -> object:
    """2.0 as 2, which is what the layer's type says."""
    if isinstance(factor, tuple | list):
        return tuple(map(_whole, factor))
    return int(factor) if isinstance(factor, float) and factor.is_integer() else factor
