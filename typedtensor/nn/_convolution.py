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
    OutputPadding,
    Padding,
    Stride,
    Weights,
)

_PAD_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class _Filters(Module, Generic[In, Out, Kernel, Stride, Padding, Dilation, Weights]):
    _axes: ClassVar[int]
    _is_transposed: ClassVar[bool] = False

    in_channels: In
    out_channels: Out
    kernel_size: Kernel
    stride: Stride
    padding: Padding
    dilation: Dilation
    weight: Parameter[Weights, tuple[Any, ...]]
    bias: Parameter[Weights, Shape[Out]] | MaybeNone

    def _set_up(
        self,
        channels: tuple[int, int],
        window: tuple[Sizes, Sizes, ConvPadding, Sizes],
        groups: int,
        bias: bool,
        dtype: type[Weights] | None,
    ) -> None:
        name, (inputs, outputs) = type(self).__name__, channels
        if groups < 1 or inputs % groups or outputs % groups:
            raise ShapeError(
                f"{name} cannot divide {inputs} input and {outputs} output channels "
                f"into {groups} groups"
            )
        kernel_size, stride, padding, dilation = window
        kernel = per_axis(name, "kernel_size", kernel_size, self._axes)
        strides = per_axis(name, "stride", stride, self._axes)
        dilations = per_axis(name, "dilation", dilation, self._axes)
        self._margins = margins(name, padding, kernel, strides, dilations)
        self.in_channels, self.out_channels = cast(Any, channels)
        self.kernel_size, self.stride, self.padding, self.dilation = cast(Any, window)
        self.groups = groups
        first, second = channels if self._is_transposed else (outputs, inputs)
        shape = (first, second // groups, *kernel)
        fan_in = math.prod(shape[1:])
        self.weight = uniform_parameter(self, shape, fan_in, dtype)
        self.bias = uniform_parameter(self, (outputs,), fan_in, dtype) if bias else None


class _Conv(_Filters[In, Out, Kernel, Stride, Padding, Dilation, Weights]):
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
        self.padding_mode = choice(type(self).__name__, "padding_mode", padding_mode, _PAD_MODES)
        window = (kernel_size, stride, padding, dilation)
        self._set_up((in_channels, out_channels), window, groups, bias, dtype)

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


class _ConvTranspose(
    _Filters[In, Out, Kernel, Stride, Padding, Dilation, Weights],
    Generic[In, Out, Kernel, Stride, Padding, OutputPadding, Dilation, Weights],
):
    _is_transposed = True

    output_padding: OutputPadding

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: Literal["zeros"] = "zeros",
        *,
        dtype: type[Weights] | None = None,
    ) -> None:
        choice(type(self).__name__, "padding_mode", padding_mode, ("zeros",))
        for option, value in (("padding", padding), ("output_padding", output_padding)):
            per_axis(type(self).__name__, option, value, self._axes, least=0)
        self.output_padding = cast(OutputPadding, output_padding)
        window = (kernel_size, stride, padding, dilation)
        self._set_up((in_channels, out_channels), window, groups, bias, dtype)

    def __call__(self, x: Tensor) -> Tensor[Weights, tuple[Any, ...]]:
        options: Any = (self.stride, self.padding, self.output_padding, self.groups, self.dilation)
        spread = functional.conv_transpose1d if self._axes == 1 else functional.conv_transpose2d
        return spread(x, self.weight, self.bias, *options)


class ConvTranspose1d(
    _ConvTranspose[In, Out, Kernel, Stride, Padding, OutputPadding, Dilation, Weights]
):
    """Apply `functional.conv_transpose1d`, from `(N, In, L)` to `(N, Out, L')`."""

    _axes = 1


class ConvTranspose2d(
    _ConvTranspose[In, Out, Kernel, Stride, Padding, OutputPadding, Dilation, Weights]
):
    """Apply `functional.conv_transpose2d`, from `(N, In, H, W)` to `(N, Out, H', W')`.

    Weight and bias start uniform within `±1 / sqrt(n)`, where one input reaches `n` outputs.

    Examples
    --------
    >>> tt.nn.ConvTranspose2d(8, 3, 4, stride=2, padding=1)(tt.ones((1, 8, 16, 10))).shape
    (1, 3, 32, 20)
    """

    _axes = 2
