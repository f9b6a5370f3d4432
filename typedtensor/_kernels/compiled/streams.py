"""Writing long results at the speed of memory.

An ordinary store first reads the line that it overwrites. A result that would not stay in cache
anyway is stored past it instead, in short pieces, so that arithmetic and traffic overlap.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import Scalar, inline, template
from typedtensor._kernels.compiled.instructions import (
    LANES,
    copy_vector,
    interleave,
    prefetch,
    stream_vector,
)

PIECE = 128
# More elements than one thread's share of the last-level cache.
_UNCACHED = 1 << 20
_AHEAD = 1024
_LINE = 16


@inline
def scratch(size: int) -> Array:
    """Room that starts on a cache line, where no vector straddles two."""
    room = np.empty(size + _LINE, np.float32)
    start = (-np.int64(room.ctypes.data) % (4 * _LINE)) // 4
    return room[start : start + size]


@inline
def is_uncached(out: Array) -> bool:
    return out.size >= _UNCACHED


@inline
def read_ahead(x: Array, start: int) -> None:
    for offset in range(0, PIECE, _LINE):
        prefetch(x, start + _AHEAD + offset)


@inline
def store_piece(piece: Array, count: int, out: Array, start: int, uncached: bool) -> None:
    if count < PIECE:
        for offset in range(0, count, LANES):
            copy_vector(piece, offset, out, start + offset, count - offset)
    elif uncached and (np.int64(out.ctypes.data) + 4 * start) % (4 * _LINE) == 0:
        for offset in range(0, PIECE, LANES):
            stream_vector(piece, offset, out, start + offset)
    else:
        for offset in range(0, PIECE, LANES):
            copy_vector(piece, offset, out, start + offset, LANES)


@template
def write(
    function: Callable[..., Scalar],
    a: Array,
    b: Array,
    settings: Any,
    out: Array,
    piece: Array,
    uncached: bool,
) -> None:
    """`out[i] = function(a[i], b[i], i, settings)`, for vectors. `out` may be an input."""
    for start in range(0, len(out), PIECE):
        read_ahead(a, start)
        read_ahead(b, start)
        count = min(PIECE, len(out) - start)
        for offset in range(count):
            i = np.uintp(start + offset)
            piece[offset] = function(a[i], b[i], i, settings)
            interleave()
        store_piece(piece, count, out, start, uncached)


@template
def map_pairs(
    function: Callable[..., Scalar], a: Array, b: Array, settings: Any, out: Array
) -> None:
    write(function, a, b, settings, out, scratch(PIECE), is_uncached(out))


@inline
def affine(x: Scalar, _: Scalar, i: int, settings: tuple[Scalar, ...]) -> Scalar:
    """A function for `write`."""
    center, scale, shift = settings
    return (x - center) * scale + shift
