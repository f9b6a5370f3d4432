"""Convolution layers. Each also takes a single sample, without the batch axis."""

import math
from typing import Any, ClassVar, Generic, Literal, cast

from typedtensor._errors import ShapeError
from typedtensor._hints import Shape
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.checks import Sizes, accept, choice, per_axis, require_tensors
from typedtensor.nn._functional.convolution import ConvPadding, margins
from typedtensor.nn._functional.images import pad_images
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter, uniform_parameter
from typedtensor.nn._variables import (
    Dilation,
    In,
    Kernel,
    MaybeNone,
    Out,
    Padding,
    Stride,
    Weights,
)

_PAD_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class _Conv(Module, Generic[In, Out, Kernel, Stride, Padding, Dilation, Weights]):
    _axes: ClassVar[int]

    in_channels: In
    out_channels: Out
    kernel_size: Kernel
    stride: Stride
    padding: Padding
    dilation: Dilation
    weight: Parameter[Weights, tuple[Any, ...]]
    bias: Parameter[Weights, Shape[Out]] | MaybeNone

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: ConvPadding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Literal["zeros", "reflect", "replicate", "circular"] = "zeros",
        *,
        dtype: type[Weights] | None = None,
    ) -> None:
        name = type(self).__name__
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ShapeError(
                f"{name} cannot divide {in_channels} input and {out_channels} output channels "
                f"into {groups} groups"
            )
        kernel = per_axis(name, "kernel_size", kernel_size, self._axes)
        strides = per_axis(name, "stride", stride, self._axes)
        dilations = per_axis(name, "dilation", dilation, self._axes)
        self._margins = margins(name, padding, kernel, strides, dilations)
        self.in_channels = cast(In, in_channels)
        self.out_channels = cast(Out, out_channels)
        self.kernel_size = cast(Kernel, kernel_size)
        self.stride = cast(Stride, stride)
        self.padding = cast(Padding, padding)
        self.dilation = cast(Dilation, dilation)
        self.groups = groups
        self.padding_mode = choice(name, "padding_mode", padding_mode, _PAD_MODES)
        shape = (out_channels, in_channels // groups, *kernel)
        fan_in = math.prod(shape[1:])
        self.weight = uniform_parameter(self, shape, fan_in, dtype)
        self.bias = uniform_parameter(self, shape[:1], fan_in, dtype) if bias else None

    def __call__(self, x: Tensor) -> Tensor[Weights, tuple[Any, ...]]:
        stride, padding, dilation = cast(Any, (self.stride, self.padding, self.dilation))
        if self.padding_mode != "zeros":
            # Checked first, so that an error shows the shape that the caller knows.
            require_tensors(self, x)
            accept(f"conv{self._axes}d", x, self.weight, padding="same", groups=self.groups)
            x, padding = pad_images(x, self._margins, _PAD_MODES[self.padding_mode]), 0
        convolve = functional.conv1d if self._axes == 1 else functional.conv2d
        return convolve(x, self.weight, self.bias, stride, padding, dilation, self.groups)


class Conv1d(_Conv[In, Out, Kernel, Stride, Padding, Dilation, Weights]):
    """Apply `functional.conv1d`, from `(N, In, L)` to `(N, Out, L')`. See `Conv2d`."""

    _axes = 1


class Conv2d(_Conv[In, Out, Kernel, Stride, Padding, Dilation, Weights]):
    """Apply `functional.conv2d`, from `(N, In, H, W)` to `(N, Out, H', W')`.

    Weight and bias start uniform within `±1 / sqrt(n)`, where one output reads `n` inputs.

    Examples
    --------
    >>> tt.nn.Conv2d(3, 8, 3, stride=2, padding=1)(tt.ones((1, 3, 32, 20))).shape
    (1, 8, 16, 10)
    """

    _axes = 2
