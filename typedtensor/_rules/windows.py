"""Rules of convolution, pooling and resizing. `rank` counts the axes that a window slides over."""

import math
from functools import partial
from typing import Final

from typedtensor._rules.functional import divides, floating, require_shape
from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    Sizes,
    is_ranked,
    least_rank,
    show,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN, Size, differ, unless_rounded
from typedtensor._rules.specs import Rule, TensorSpec, as_size, as_tensor, is_listed

_BLENDED_AXES: Final = {"linear": (1,), "bilinear": (2,), "bicubic": (2,), "trilinear": (3,)}
_SPATIAL_AXES: Final = {1: "L", 2: "HW", 3: "DHW"}
_FINEST_SCALE: Final = 1024


def per_axis(rank: int, value: object, name: str) -> Sizes:
    """An option that is given once, or once for each axis."""
    if not is_listed(value):
        return (as_size(value),) * rank
    if len(value) != rank:
        raise refused(
            "shape", f"needs as {name} one integer or a tuple of {rank}, not {show(value)}"
        )
    return tuple(map(as_size, value))


def conv(
    rank: int,
    input: object,
    weight: object,
    bias: object = None,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: object = 1,
) -> TensorSpec:
    shape = as_tensor(input).shape
    outputs, inputs, *kernel = with_rank(as_tensor(weight).shape, rank + 2, "a weight")
    require_shape((outputs,), bias=bias)
    batch, sizes = _with_channels(rank, shape, inputs * as_size(groups))
    if not divides(groups, outputs):
        raise refused("shape", f"cannot share {outputs} output channels among {groups} groups")
    if padding != "same":
        sizes = _slide(shape, sizes, kernel, stride, 0 if padding == "valid" else padding, dilation)
    return TensorSpec(floating(input, weight=weight, bias=bias), (*batch, outputs, *sizes))


def conv_transpose(
    rank: int,
    input: object,
    weight: object,
    bias: object = None,
    stride: object = 1,
    padding: object = 0,
    output_padding: object = 0,
    groups: object = 1,
    dilation: object = 1,
) -> TensorSpec:
    shape = as_tensor(input).shape
    inputs, share, *kernel = with_rank(as_tensor(weight).shape, rank + 2, "a weight")
    batch, sizes = _with_channels(rank, shape, inputs)
    if not divides(groups, inputs):
        raise refused("shape", f"cannot share {inputs} input channels among {groups} groups")
    outputs = share * as_size(groups)
    require_shape((outputs,), bias=bias)
    extras = per_axis(rank, output_padding, "output padding")
    spread: list[Size] = []
    for size, extra, (width, step, margin, gap) in zip(
        sizes, extras, _windows(rank, kernel, stride, padding, dilation), strict=True
    ):
        if isinstance(extra, int) and (
            extra < 0 or all(isinstance(n, int) and n <= extra for n in (step, gap))
        ):
            raise refused(
                "shape",
                f"needs an output padding from 0 to below its stride {step} or dilation {gap}, "
                f"not {extra}",
            )
        count = (size - 1) * step - 2 * margin + gap * (width - 1) + extra + 1
        if size == 0 or (isinstance(count, int) and count < 1):
            raise refused("shape", f"would leave nothing of an axis of {size} in {show(shape)}")
        spread.append(unless_rounded(count))
    return TensorSpec(floating(input, weight=weight, bias=bias), (*batch, outputs, *spread))


def interpolate(
    input: object,
    size: object = None,
    scale_factor: object = None,
    mode: object = "nearest",
    align_corners: object = None,
    recompute_scale_factor: object = None,
    antialias: object = False,
) -> TensorSpec:
    shape, dtype = as_tensor(input).shape, floating(input)
    if not is_ranked(shape):
        return TensorSpec(dtype, ANY_SHAPE)
    if (size is None) == (scale_factor is None) and UNKNOWN not in (size, scale_factor):
        raise refused("shape", "needs one of size and scale_factor")
    rank, ranks = len(shape) - 2, _BLENDED_AXES.get(str(mode), (1, 2, 3))
    if rank not in ranks:
        layouts = " or ".join(show(("N", "C", *_SPATIAL_AXES[count])) for count in ranks)
        raise refused("rank", f"needs input {layouts} in mode {mode!r}, not {show(shape)}")
    if size is not None:
        sizes = per_axis(rank, size if scale_factor is None else UNKNOWN, "size")
    else:
        factors = scale_factor if is_listed(scale_factor) else [scale_factor] * rank
        if len(factors) != rank:
            raise refused("shape", f"needs one scale factor or {rank}, not {show(factors)}")
        sizes = tuple(map(_scaled, shape[2:], factors))
    if any(isinstance(n, int) and n < 1 for n in (*shape[2:], *sizes)):
        raise refused(
            "shape", f"cannot resize {show(shape)} to {show(sizes)}: no axis may be empty"
        )
    return TensorSpec(dtype, (*shape[:2], *sizes))


def _scaled(size: Size, factor: object) -> Size:
    if not isinstance(factor, float):
        return unless_rounded(size * as_size(factor))
    if not 0 < factor < math.inf:
        raise refused("shape", f"needs a finite scale factor above 0, not {factor}")
    if isinstance(size, int):
        return math.floor(size * factor)
    # With a longer fraction, the product in floating point could round across an integer.
    above, below = factor.as_integer_ratio()
    return unless_rounded(size * above // below) if below <= _FINEST_SCALE else UNKNOWN


def max_pool(
    rank: int,
    input: object,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: object = False,
) -> TensorSpec:
    shape = as_tensor(input).shape
    batch, (channels, *sizes) = _images(rank, shape)
    stride = kernel_size if stride is None else stride
    sizes = _slide(shape, sizes, kernel_size, stride, padding, dilation, ceil_mode)
    for width, margin in zip(*(per_axis(rank, n, "") for n in (kernel_size, padding)), strict=True):
        if isinstance(width, int) and isinstance(margin, int) and 2 * margin > width:
            raise refused("shape", f"can pad by at most half its kernel {width}, not {margin}")
    return TensorSpec(floating(input), (*batch, channels, *sizes))


def avg_pool(
    rank: int,
    input: object,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    ceil_mode: object = False,
    count_include_pad: object = True,
) -> TensorSpec:
    return max_pool(rank, input, kernel_size, stride, padding, 1, ceil_mode)


def adaptive_avg_pool(rank: int, input: object, output_size: object) -> TensorSpec:
    batch, (channels, *sizes) = _images(rank, as_tensor(input).shape)
    wanted = output_size if is_listed(output_size) else [output_size] * rank
    per_axis(rank, wanted, "output size")
    pooled = [
        size if new is None else as_size(new) for size, new in zip(sizes, wanted, strict=True)
    ]
    return TensorSpec(floating(input), (*batch, channels, *pooled))


def _images(rank: int, shape: Shape) -> tuple[Shape, Sizes]:
    """The batch axis, if there is one, and the sizes from the channels on."""
    if least_rank(shape) > rank + 2 or (is_ranked(shape) and len(shape) <= rank):
        layout = "(batch, channels, length)" if rank == 1 else "(batch, channels, height, width)"
        raise refused("rank", f"needs input {layout}, with or without the batch, not {show(shape)}")
    return split_last(shape, rank + 1)


def _with_channels(rank: int, shape: Shape, wanted: Size) -> tuple[Shape, list[Size]]:
    """The batch axis, if there is one, and the sizes after the channels."""
    batch, (channels, *sizes) = _images(rank, shape)
    if differ(channels, wanted):
        raise clash(
            f"needs input with {wanted} channels on axis {-1 - rank}, "
            f"but {show(shape)} has {channels}",
            channels,
            wanted,
        )
    return batch, sizes


def _windows(rank: int, *options: object) -> list[Sizes]:
    """The kernel size, stride, padding and dilation along each axis."""
    columns = []
    for name, option in zip(("kernel size", "stride", "padding", "dilation"), options, strict=True):
        columns.append(per_axis(rank, option, name))
        least = 0 if name == "padding" else 1
        for value in columns[-1]:
            if isinstance(value, int) and value < least:
                raise refused("shape", f"needs a {name} of at least {least}, not {value}")
    return list(zip(*columns, strict=True))


def _slide(
    shape: Shape,
    sizes: list[Size],
    kernel: object,
    stride: object,
    padding: object,
    dilation: object,
    ceil_mode: object = False,
) -> list[Size]:
    """How many places a window takes along each axis."""
    windows = _windows(len(sizes), kernel, stride, padding, dilation)
    counts: list[Size] = []
    for size, (width, step, margin, gap) in zip(sizes, windows, strict=True):
        span = gap * (width - 1) + 1
        count = (size + 2 * margin - span) // step + 1
        if ceil_mode is not False:
            count = _rounded_up(size, span, step, margin) if ceil_mode is True else UNKNOWN
        if isinstance(count, int) and count < 1:
            raise refused(
                "shape", f"cannot fit a window of {span} into an axis of {size} in {show(shape)}"
            )
        counts.append(unless_rounded(count))
    return counts


def _rounded_up(size: Size, span: Size, step: Size, margin: Size) -> Size:
    """The count with a last, partial window, which may not start in the padding."""
    reach = margin - span + step - 1
    if not isinstance(reach, int):
        return UNKNOWN
    return (size + margin + min(reach, -1)) // step + 1


RULES: dict[str, Rule] = {
    **{
        f"{rule.__name__}{rank}d": partial(rule, rank)
        for rule in (conv, conv_transpose, max_pool, avg_pool, adaptive_avg_pool)
        for rank in (1, 2)
    },
    "interpolate": interpolate,
}
