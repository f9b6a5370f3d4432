"""What convolution and pooling share. Their kernels see only `(N, C, H, W)`."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from typedtensor._kernels.arrays import Pair
from typedtensor._kernels.windows import sweeps
from typedtensor._ops.joining import pad, stack
from typedtensor._tensor import Tensor
from typedtensor.nn._functional.fused import in_shape


def on_images(axes: int, x: Tensor, run: Callable[[Tensor], Tensor]) -> Tensor[Any, Any]:
    """Call `run` with a unit axis in place of any missing batch or height, and drop it after."""
    if axes == 2 and x.ndim == 4:
        return run(x)
    *batch, channels = x.shape[:-axes]
    result = run(x.reshape((*(batch or [1]), channels, *as_pair(x.shape[-axes:]))))
    return in_shape(result, (*batch, result.shape[1], *result.shape[-axes:]))


def as_pair(sizes: Sequence[int], height: int = 1) -> Pair:
    """An option for both axes, where a sequence has no height of its own."""
    return (height, sizes[0]) if len(sizes) == 1 else (sizes[0], sizes[1])


def pad_images(
    x: Tensor, margins: Sequence[Pair], mode: Any = "constant", fill: float = 0
) -> Tensor:
    """Pad the last axes, each by its own (before, after)."""
    return pad(x, [(0, 0)] * (x.ndim - len(margins)) + [*margins], mode, fill)


def windows(
    x: Tensor,
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    dilation: Pair,
    ceil_mode: bool,
    fill: float,
) -> Tensor:
    """`(N, C, taps, H', W')`: what each tap of a sliding window reads, with `fill` outside."""
    down, across = sweeps(x.shape, kernel, stride, padding, dilation, ceil_mode)
    padded = pad_images(
        x, [(size, size + step) for size, step in zip(padding, stride, strict=True)], fill=fill
    )
    rows, columns = (
        [
            slice(tap * gap, tap * gap + along.size * along.stride, along.stride)
            for tap in range(taps)
        ]
        for along, taps, gap in zip((down, across), kernel, dilation, strict=True)
    )
    return stack([padded[..., row, column] for row, column in product(rows, columns)], axis=2)
