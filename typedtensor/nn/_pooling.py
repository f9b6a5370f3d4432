"""Pooling layers. Each also takes a single sample, without the batch axis."""

from typing import Any, Generic, cast

from typedtensor._ops.signatures import FloatT
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.checks import Sizes
from typedtensor.nn._module import Module
from typedtensor.nn._variables import CeilMode, Kernel, Output, Padding, PoolDilation, Stride


class _MaxPool(Module, Generic[Kernel, Stride, Padding, PoolDilation, CeilMode]):
    kernel_size: Kernel
    stride: Stride
    padding: Padding
    dilation: PoolDilation
    ceil_mode: CeilMode

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size = cast(Kernel, kernel_size)
        self.stride = cast(Stride, kernel_size if stride is None else stride)
        self.padding = cast(Padding, padding)
        self.dilation = cast(PoolDilation, dilation)
        self.ceil_mode = cast(CeilMode, ceil_mode)

    def _settings(self) -> tuple[Any, ...]:
        return self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode


class MaxPool1d(_MaxPool[Kernel, Stride, Padding, PoolDilation, CeilMode]):
    """Apply `functional.max_pool1d` to `(N, C, L)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.max_pool1d(x, *self._settings())


class MaxPool2d(_MaxPool[Kernel, Stride, Padding, PoolDilation, CeilMode]):
    """Apply `functional.max_pool2d` to `(N, C, H, W)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.max_pool2d(x, *self._settings())


class _AvgPool(Module, Generic[Kernel, Stride, Padding, CeilMode]):
    kernel_size: Kernel
    stride: Stride
    padding: Padding
    ceil_mode: CeilMode

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        self.kernel_size = cast(Kernel, kernel_size)
        self.stride = cast(Stride, kernel_size if stride is None else stride)
        self.padding = cast(Padding, padding)
        self.ceil_mode = cast(CeilMode, ceil_mode)
        self.count_include_pad = count_include_pad

    def _settings(self) -> tuple[Any, ...]:
        return self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad


class AvgPool1d(_AvgPool[Kernel, Stride, Padding, CeilMode]):
    """Apply `functional.avg_pool1d` to `(N, C, L)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.avg_pool1d(x, *self._settings())


class AvgPool2d(_AvgPool[Kernel, Stride, Padding, CeilMode]):
    """Apply `functional.avg_pool2d` to `(N, C, H, W)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.avg_pool2d(x, *self._settings())


class _AdaptivePool(Module, Generic[Output]):
    output_size: Output

    def __init__(self, output_size: int | tuple[int | None, ...]) -> None:
        self.output_size = cast(Output, output_size)


class AdaptiveAvgPool1d(_AdaptivePool[Output]):
    """Apply `functional.adaptive_avg_pool1d` to `(N, C, L)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.adaptive_avg_pool1d(x, cast(Any, self.output_size))


class AdaptiveAvgPool2d(_AdaptivePool[Output]):
    """Apply `functional.adaptive_avg_pool2d` to `(N, C, H, W)`."""

    def __call__(self, x: Tensor[FloatT, Any]) -> Tensor[FloatT, tuple[Any, ...]]:
        return functional.adaptive_avg_pool2d(x, cast(Any, self.output_size))
