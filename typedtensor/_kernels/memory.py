"""Large buffers, recycled.

The C allocator hands large freed blocks back to the system, and faulting their pages in again
costs several times more than the arithmetic that fills them.
"""

import math
import os
import threading
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from typedtensor._kernels.arrays import LARGE, Array
from typedtensor._kernels.threads import divide, parallel

_SMALLEST_BYTES: Final = 1 << 17
_CAPACITY_BYTES: Final = 1 << 30
_CACHE_LINE: Final = 64
# Idle buffers are dropped, oldest first, to keep the pool within this much of its busiest moment.
_SLACK: Final = 1.1


class _Buffer(NamedTuple):
    size: int
    address: int
    storage: Array


class _Pool:
    def __init__(self) -> None:
        self.idle: list[_Buffer] = []
        self.held = self.busiest = 0
        self.unlock()

    def unlock(self) -> None:
        self.lock = threading.RLock()

    def take(self, size: int) -> _Buffer | None:
        with self.lock:
            # Leases append without the lock, which leaves these positions as they are.
            for position in range(len(self.idle) - 1, -1, -1):
                if self.idle[position].size == size:
                    return self.idle.pop(position)
            busy = self.held - sum(buffer.size for buffer in self.idle) + size
            if busy > _CAPACITY_BYTES:
                return None
            self.busiest = max(self.busiest, busy)
            while self.idle and self.held + size > min(_SLACK * self.busiest, _CAPACITY_BYTES):
                self.held -= self.idle.pop(0).size
            storage = np.empty(size + _CACHE_LINE, np.uint8)
            self.held += size
        address = storage.ctypes.data
        return _Buffer(size, address + -address % _CACHE_LINE, storage)


class _Lease:
    """The base of an array and all its views, which gives the buffer back when they are gone."""

    __slots__ = ("__array_interface__", "buffer", "idle")

    def __init__(self, buffer: _Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.buffer, self.idle = buffer, _pool.idle
        data = (buffer.address, False)
        self.__array_interface__ = {"shape": shape, "typestr": dtype.str, "data": data}

    def __del__(self) -> None:
        self.idle.append(self.buffer)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.unlock)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`."""
    count = math.prod(shape)
    if count < LARGE:
        return np.empty(shape, dtype)
    dtype = np.dtype(dtype)
    size = int(count) * dtype.itemsize
    if size < _SMALLEST_BYTES or dtype.kind not in "biufc":
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 5)  # sizes within a sixteenth of each other share buffers
    buffer = _pool.take(size + -size % step)
    return np.empty(shape, dtype) if buffer is None else np.asarray(_Lease(buffer, shape, dtype))


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.zeros`."""
    if math.prod(shape) < LARGE:
        return np.zeros(shape, dtype)
    out = empty(shape, dtype)
    raw = out.reshape(-1).view(np.uint8)  # bytes are filled by `memset`
    parallel(lambda part: raw[part].fill(0), divide(len(raw), out.size // (8 * LARGE)))
    return out
