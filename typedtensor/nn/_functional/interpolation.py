"""Resizing sequences, images and volumes, one axis at a time."""

from collections.abc import Sequence
from typing import Any, Final, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from typedtensor import _kernels
from typedtensor._engine.nodes import Namespace, Value
from typedtensor._engine.tape import record
from typedtensor._engine.traced import Array
from typedtensor._ops.arguments import narrowed, widened
from typedtensor._ops.refusal import op
from typedtensor._ops.signatures import AnyShape, FloatT
from typedtensor._rules.refusals import refused
from typedtensor._tensor import Tensor
from typedtensor.nn._functional.checks import Sizes, accept, choice, constant, per_axis

Mode: TypeAlias = Literal["nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic"]
Factors: TypeAlias = float | Sequence[float]

MODES: Final = get_args(Mode)
# The slope of the cubic convolution kernel at 1, as PyTorch and OpenCV have it.
_CUBIC_SLOPE: Final = -0.75


class _Taps(NamedTuple):
    """Output `i` is the sum of `weights[:, i]` times the inputs at `sources[:, i]`."""

    sources: Array
    weights: Array


@op
def interpolate(
    input: Tensor[FloatT],
    size: Sizes | None = None,
    scale_factor: Factors | None = None,
    mode: Mode = "nearest",
    align_corners: bool | None = None,
) -> Tensor[FloatT, AnyShape]:
    """Resize the one to three axes that follow the batch and the channels of `(N, C, ...)`.

    Parameters
    ----------
    size, scale_factor
        Give one of the two, once or for each axis. A scaled size is rounded down.
    mode
        `"nearest"` takes the input at an output's start, and `"nearest-exact"` that at its centre.
        `"linear"` is for one axis, `"bilinear"` and `"bicubic"` for two, `"trilinear"` for three.
    align_corners
        Whether the centres of the first and last values stay in place, and not their outer edges.

    Examples
    --------
    >>> tt.nn.functional.interpolate(tt.tensor([[[0.0, 4.0]]]), 4, mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    choice("interpolate", "mode", mode, MODES)
    if align_corners is not None and mode.startswith("nearest"):
        raise refused(
            "value", f"takes align_corners only where it blends, not for {mode!r}", "interpolate"
        )
    axes = input.ndim - 2
    size = None if size is None else per_axis("interpolate", "size", size, axes)
    factors = None if scale_factor is None else _factors(scale_factor, axes)
    shape = accept("interpolate", input, size=size, scale_factor=factors, mode=mode).shape
    x = widened(input)
    for axis in reversed(range(2, input.ndim)):
        old, new = input.shape[axis], shape[axis]
        if old != new:
            ratio = (1, factors[axis - 2]) if factors else (old, new)
            x = _resampled(x, axis, _taps(old, new, ratio, mode, bool(align_corners)))
    return input.copy() if shape == input.shape else narrowed(x, input)


def _factors(given: Factors, axes: int) -> tuple[float, ...]:
    each = given if isinstance(given, Sequence) else [given] * axes
    return tuple(constant("interpolate", "scale_factor", factor) for factor in each)


def _taps(old: int, new: int, ratio: tuple[float, float], mode: str, align_corners: bool) -> _Taps:
    """`ratio` is the length of an output in inputs, as a fraction so that floors are exact."""
    outputs = np.arange(new)
    places = (outputs + (0 if mode == "nearest" else 0.5)) * ratio[0] / ratio[1]
    if mode.startswith("nearest"):
        return _Taps(np.minimum(places.astype(np.intp), old - 1)[None], np.ones((1, new)))
    centres = outputs * (old - 1) / max(new - 1, 1) if align_corners else places - 0.5
    offsets = np.arange(-1, 3) if mode == "bicubic" else np.arange(2)
    sources = np.floor(centres).astype(np.intp) + offsets[:, None]
    distances = np.abs(centres - sources)
    weights = _cubic(distances) if mode == "bicubic" else 1 - distances
    return _Taps(sources.clip(0, old - 1), weights)


def _cubic(distances: Array) -> Array:
    near = ((_CUBIC_SLOPE + 2) * distances - (_CUBIC_SLOPE + 3)) * distances**2 + 1
    far = _CUBIC_SLOPE * (distances - 1) * (distances - 2) ** 2
    weights: Array = np.where(distances <= 1, near, far)
    return weights


def _resampled(x: Tensor, axis: int, taps: _Taps) -> Tensor[Any, Any]:
    values = _kernels.resample(x._data, axis, *taps)
    return record(values, (x, _by_source, axis, taps, x.shape[axis]))


def _by_source(xp: Namespace, g: Value, axis: int, taps: _Taps, length: int) -> Value:
    taps = _transposed(taps, length)
    return _kernels.resample(g, axis, *taps) if xp is np else _resampled(g, axis, taps)


def _transposed(taps: _Taps, length: int) -> _Taps:
    """For each of `length` inputs, the outputs that read it. Weights of 0 fill the table."""
    order = np.argsort(taps.sources, axis=None, stable=True)
    inputs = taps.sources.flat[order]
    rows = np.arange(inputs.size) - np.searchsorted(inputs, inputs)
    shape = (rows.max() + 1, length)
    table = _Taps(np.zeros(shape, np.intp), np.zeros(shape))
    table.sources[rows, inputs] = order % taps.sources.shape[1]
    table.weights[rows, inputs] = taps.weights.flat[order]
    return table
