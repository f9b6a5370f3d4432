"""NumPy's elementwise functions on large arrays: on threads, into recycled memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typedtensor._kernels.arrays import LARGE, Array
from typedtensor._kernels.dispatch import SHARE, Loop, choose_compiled
from typedtensor._kernels.memory import empty_in_order, memory_order, packed
from typedtensor._kernels.threads import divide, parallel


def elementwise(ufunc: np.ufunc, *operands: Any, out: Array | None = None) -> Array:
    """`ufunc(*operands, out=out)`, with NumPy's broadcasting, dtypes and warnings."""
    shape = np.broadcast(*operands).shape if out is None else out.shape
    if not _worth_cutting(shape, operands, out):
        return np.asarray(ufunc(*operands, out=out))
    if out is None:
        kinds = [
            type(x) if type(x) in (int, float, complex) else np.result_type(x) for x in operands
        ]
        out = _allocate(shape, ufunc.resolve_dtypes((*kinds, None))[-1], operands)
    target, *sources = _align(out, operands)
    compiled = None
    if ufunc.nin == 1 and np.shape(sources[0]) == (target.size,) and sources[0].dtype == out.dtype:
        compiled = choose_compiled(ufunc.__name__, (sources[0], target))

    def apply(target: Array, *sources: Any) -> None:
        if compiled is None:
            ufunc(*sources, out=target)
            return
        # A compiled loop stops short of special values, whose results and warnings are NumPy's.
        done = compiled(sources[0], target)
        ufunc(sources[0][done:], out=target[done:])

    _share(apply, target, sources)
    return out


def clamp(x: Array, low: Array | None, high: Array | None, out: Array | None = None) -> Array:
    """`minimum(maximum(x, low), high)` in one pass, without any bound that is None."""
    if low is None or high is None:
        if low is not None:
            return elementwise(np.maximum, x, low, out=out)
        return elementwise(np.minimum, x, x if high is None else high, out=out)
    operands = (x, low, high)
    shape = np.broadcast(*operands).shape if out is None else out.shape
    if np.ndim(low) or np.ndim(high) or not _worth_cutting(shape, operands, out):
        return elementwise(np.minimum, elementwise(np.maximum, x, low), high, out=out)
    if out is None:
        out = _allocate(shape, x.dtype, operands)
    target, source = _align(out, (x,))
    if source.shape == target.shape and source.dtype == target.dtype:
        clamp_between((source, target), x.dtype.type(low), x.dtype.type(high))
        return out
    return elementwise(np.minimum, elementwise(np.maximum, x, low), high, out=out)


@Loop
def clamp_between(x: Array, out: Array, low: Any, high: Any) -> None:
    np.clip(x, low, high, out=out)


def map_elements(loop: Loop[None], inputs: tuple[Array, ...]) -> Array:
    """The output of `loop(*inputs, output)`, for arrays of one shape."""
    last = inputs[-1]
    if last.size < LARGE and last.ndim:
        out = np.empty(last.shape, last.dtype)
        loop.reference(*inputs, out)
        return out
    order = memory_order(last)
    out = empty_in_order(last.shape, last.dtype, order)
    loop([packed(array.transpose(order)).reshape(-1) for array in (*inputs, out)])
    return out


def _worth_cutting(shape: tuple[int, ...], operands: Sequence[Any], out: Array | None) -> bool:
    """Whether the result is large, and no part of `out` is an input to another part."""
    if math.prod(shape) < LARGE:
        return False
    return out is None or all(
        x is out or not np.may_share_memory(x, out) or _same_view(x, out) for x in operands
    )


def _same_view(a: Array, b: Array) -> bool:
    return a.__array_interface__ == b.__array_interface__


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any], operands: Sequence[Any]) -> Array:
    """Room for a result, laid out like the first operand of its shape."""
    model = next((x for x in operands if np.shape(x) == shape), None)
    return empty_in_order(shape, dtype, range(len(shape)) if model is None else memory_order(model))


def _align(out: Array, operands: Sequence[Any]) -> list[Any]:
    """Views of `out` and the operands with one shape and a long first axis; scalars as they are."""
    order = memory_order(out)
    views = [out, *operands]
    positions = [position for position, x in enumerate(views) if np.ndim(x)]
    for position in positions:
        x = views[position]
        x = x if x.shape == out.shape else np.broadcast_to(x, out.shape)
        views[position] = x.transpose(order).squeeze()
    if all(views[position].flags.c_contiguous for position in positions):
        for position in positions:
            views[position] = views[position].reshape(-1)
    return views


def _share(apply: Callable[..., None], target: Array, sources: Sequence[Any]) -> None:
    def run(part: slice) -> None:
        apply(target[part], *[x[part] if np.ndim(x) else x for x in sources])

    parallel(run, divide(len(target), target.size // (2 * SHARE)))
