"""Rules of convolution and pooling. `rank` is the number of axes that the window slides over."""

from functools import partial

from typedtensor._errors import ShapeError
from typedtensor._rules.functional import floating, require_shape
from typedtensor._rules.shapes import (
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


def per_axis(rank: int, value: object, name: str) -> Sizes:
    """An option that is given once, or once for each axis."""
    if not is_listed(value):
        return (as_size(value),) * rank
    if len(value) != rank:
        raise ShapeError(f"needs as {name} one integer or a tuple of {rank}, not {show(value)}")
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
    batch, (channels, *sizes) = _images(rank, shape)
    require_shape((outputs,), bias=bias)
    if differ(channels, wanted := inputs * as_size(groups)):
        raise ShapeError(
            f"needs input with {wanted} channels on axis {-1 - rank}, "
            f"but {show(shape)} has {channels}"
        )
    if isinstance(outputs, int) and isinstance(groups, int) and (groups < 1 or outputs % groups):
        raise ShapeError(f"cannot share {outputs} output channels among {groups} groups")
    if padding != "same":
        sizes = _slide(shape, sizes, kernel, stride, 0 if padding == "valid" else padding, dilation)
    return TensorSpec(floating(input, weight=weight, bias=bias), (*batch, outputs, *sizes))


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
            raise ShapeError(f"can pad by at most half its kernel {width}, not {margin}")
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
        raise ShapeError(f"needs input {layout}, with or without the batch, not {show(shape)}")
    return split_last(shape, rank + 1)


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
    options = {"kernel size": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    columns = [per_axis(len(sizes), value, name) for name, value in options.items()]
    counts: list[Size] = []
    for size, width, step, margin, gap in zip(sizes, *columns, strict=True):
        for name, value in zip(options, (width, step, margin, gap), strict=True):
            least = 0 if name == "padding" else 1
            if isinstance(value, int) and value < least:
                raise ShapeError(f"needs a {name} of at least {least}, not {value}")
        span = gap * (width - 1) + 1
        count = (size + 2 * margin - span) // step + 1
        if ceil_mode is not False:
            count = _rounded_up(size, span, step, margin) if ceil_mode is True else UNKNOWN
        if isinstance(count, int) and count < 1:
            raise ShapeError(
                f"cannot fit a window of {span} into an axis of {size} in {show(shape)}"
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
    f"{rule.__name__}{rank}d": partial(rule, rank)
    for rule in (conv, max_pool, avg_pool, adaptive_avg_pool)
    for rank in (1, 2)
}
