"""Large buffers, recycled.

The C allocator hands large freed blocks back to the system, and faulting their pages in again
costs several times more than the arithmetic that fills them.

Freeing an array runs no Python code here, since Python drops an interrupt that lands in a
destructor. The callbacks are methods of a list and a dict.
"""

import weakref
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from typedtensor._runtime.forks import Lock

_SMALLEST_BYTES: Final = 1 << 17
_CAPACITY_BYTES: Final = 1 << 30
_CACHE_LINE: Final = 64
# Idle buffers are dropped, oldest first, to keep the pool within this much of its busiest moment.
_SLACK: Final = 1.1


class _Buffer:
    __slots__ = ("__weakref__", "address", "size", "storage")

    def __init__(self, size: int) -> None:
        self.size, self.storage = size, np.empty(size + _CACHE_LINE, np.uint8)
        start = self.storage.__array_interface__["data"][0]
        self.address = start + -start % _CACHE_LINE


class _Owner:
    """The base of an array and all its views."""

    __slots__ = ("__array_interface__", "__weakref__", "loan")

    __array_interface__: dict[str, Any]
    loan: "_Loan"


class _Loan(weakref.ref[_Owner]):
    """Holds a buffer, and joins the idle ones when its owner dies."""

    __slots__ = ("buffer",)

    buffer: _Buffer


class _Pool:
    def __init__(self) -> None:
        self.idle: list[_Loan] = []
        # Of every buffer that is alive, so one that an interrupt has lost is not counted.
        self.sizes: dict[weakref.ref[_Buffer], int] = {}
        self.busiest = 0

    @property
    def held(self) -> int:
        return sum(self.sizes.copy().values())

    def take(self, size: int) -> _Buffer | None:
        # Loans are appended without the lock, which leaves these positions as they are.
        for position in range(len(self.idle) - 1, -1, -1):
            if self.idle[position].buffer.size == size:
                return self.idle.pop(position).buffer
        held = self.held + size
        busy = held - sum([loan.buffer.size for loan in self.idle])
        if busy > _CAPACITY_BYTES:
            return None
        self.busiest = max(self.busiest, busy)
        while self.idle and held > min(_SLACK * self.busiest, _CAPACITY_BYTES):
            held -= self.idle.pop(0).buffer.size
        buffer = _Buffer(size)
        self.sizes[weakref.ref(buffer, self.sizes.pop)] = size
        return buffer


_lock: Final = Lock()
_pool = _Pool()


def recycled(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
    """An uninitialised array, of `size` bytes, from the pool if that is worth it and has room."""
    if size < _SMALLEST_BYTES or dtype.kind not in "biufc":
        return np.empty(shape, dtype)
    step = 1 << (size.bit_length() - 5)  # sizes within a sixteenth of each other share buffers
    buffer = _lock.run(_pool.take, size + -size % step)
    if buffer is None:
        return np.empty(shape, dtype)
    owner, data = _Owner(), (buffer.address, False)
    owner.__array_interface__ = {"shape": shape, "typestr": dtype.str, "data": data}
    loan = _Loan(owner, _pool.idle.append)
    loan.buffer, owner.loan = buffer, loan
    return np.asarray(owner)
