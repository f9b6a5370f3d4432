"""One pool of threads for products and loops alike.

BLAS's own threads spin after each product and starve whatever runs next. So large products are
cut up here, and BLAS is held to one thread while they run and restored afterwards.
"""

import ctypes
import operator
import os
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Final, Generic, NamedTuple, SupportsIndex, TypeVar

import numpy as np

from typedtensor._kernels.arrays import Array

Part = TypeVar("Part")
Result = TypeVar("Result")

_OPENBLAS_SYMBOLS: Final = [
    f"{prefix}openblas_{{}}_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_")
]

_requested_threads: int | None = None
_linger: Callable[[Array, int], None] | None = None
_inside_task = ContextVar("inside_task", default=False)


def set_num_threads(count: SupportsIndex, /) -> None:
    """Set how many threads an operation on large tensors may use, in the whole process.

    Parameters
    ----------
    count : int
        At least 1. The calling thread counts as one.
    """
    global _requested_threads
    count = operator.index(count)
    if count < 1:
        raise ValueError(f"set_num_threads needs at least 1 thread, got {count}")
    _requested_threads = count


def get_num_threads() -> int:
    """Return how many threads an operation on large tensors may use.

    Returns
    -------
    int
        What `set_num_threads` was given. Before that, the number of CPUs that the process may run
        on, or ``OMP_NUM_THREADS`` if that is smaller.
    """
    if _requested_threads is not None:
        return _requested_threads
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cpus, _environment_limit() or cpus)


@cache
def _environment_limit() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() else 0


def divide(length: int, most: int, unit: int = 1) -> list[slice]:
    """Cut `range(length)` at multiples of `unit`, into a slice per thread but at most `most`."""
    if most < 2 or length <= unit or _inside_task.get():
        return [slice(0, length)]
    units = -(-length // unit)
    count = min(units, most, get_num_threads())
    cuts = [units * part // count * unit for part in range(count)]
    return list(map(slice, cuts, [*cuts[1:], length]))


def blocks(span: slice, step: int) -> list[slice]:
    """Cut a slice into nearly equal ones, of `step` items at most (but at least one item)."""
    start, length = span.start, span.stop - span.start
    count = -(-length // max(step, 1))
    return [
        slice(start + length * block // count, start + length * (block + 1) // count)
        for block in range(count)
    ]


def wait_actively(linger: Callable[[Array, int], None]) -> None:
    """From now on, a thread that finds nothing to take calls `linger` before it sleeps.

    Waking a sleeping CPU takes as long as a small op, and the next op is seldom far off.
    """
    global _linger
    linger(np.ones(1, np.int64), 0)  # compiles here, not in a worker while the process forks
    _linger = linger


class _Queue(Generic[Part]):
    def __init__(self) -> None:
        self.items: SimpleQueue[Part] = SimpleQueue()
        self.arrivals = np.zeros(1, np.int64)

    def put(self, item: Part) -> None:
        self.items.put(item)
        self.arrivals[0] += 1

    def get(self) -> Part:
        seen = self.arrivals.item()
        if _linger is not None and self.items.empty():
            _linger(self.arrivals, seen)
        return self.items.get()


def parallel(task: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Return `task` of every part, in order, computed under the caller's `np.errstate`.

    The caller takes parts too, so it never waits for a worker that is busy for another thread.
    """
    if len(parts) == 1:
        return [task(parts[0])]
    unclaimed = list(enumerate(parts))[::-1]
    results: dict[int, Result] = {}
    outcomes: _Queue[BaseException | None] = _Queue()

    def work() -> None:
        _inside_task.set(True)
        while True:
            try:
                index, part = unclaimed.pop()
            except IndexError:
                return
            try:
                results[index] = task(part)
                outcomes.put(None)
            except BaseException as error:
                outcomes.put(error)

    _workers.offer(work, 0 if _inside_task.get() else min(len(parts), get_num_threads()) - 1)
    copy_context().run(work)
    for error in [outcomes.get() for _ in parts]:
        if error is not None:
            raise error
    return [results[index] for index in range(len(parts))]


class _Workers:
    """Daemon threads, started when first needed, that serve one queue."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.jobs: _Queue[Callable[[], None]] = _Queue()
        self.started = 0

    def offer(self, job: Callable[[], None], copies: int) -> None:
        while self.started < copies:
            self.started += 1
            threading.Thread(target=self.serve, name="typedtensor", daemon=True).start()
        for _ in range(copies):
            self.jobs.put(partial(copy_context().run, job))

    def serve(self) -> None:
        while True:
            self.jobs.get()()


class Blas(NamedTuple):
    get_num_threads: Callable[[], int]
    set_num_threads: Callable[[int], object]


@cache
def blas_libraries() -> list[Blas]:
    """The loaded copies of OpenBLAS as NumPy's wheels build it. Others keep their threads."""
    from threadpoolctl import threadpool_info

    # threadpoolctl's own setter ignores every thread but the first to use it.
    libraries = [
        ctypes.PyDLL(found["filepath"])
        for found in threadpool_info()
        if found["internal_api"] == "openblas" and found["threading_layer"] == "pthreads"
    ]
    return [
        Blas(library[name.format("get")], library[name.format("set")])
        for library in libraries
        for name in _OPENBLAS_SYMBOLS
        if hasattr(library, name.format("get"))
    ]


class _SerialBlas:
    """A context that holds BLAS to one thread until the last thread inside it has left."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.settings: list[tuple[Blas, int]] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self.settings = [(blas, blas.get_num_threads()) for blas in blas_libraries()]
                for blas, _ in self.settings:
                    blas.set_num_threads(1)
            self.holders += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.restore()

    def restore(self) -> None:
        while self.settings:
            blas, count = self.settings.pop()
            blas.set_num_threads(count)

    def forget(self) -> None:
        self.lock, self.holders = threading.Lock(), 0
        self.restore()


_workers = _Workers()
serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):  # a child inherits none of the other threads
    os.register_at_fork(after_in_child=_workers.forget)
    os.register_at_fork(after_in_child=serial_blas.forget)
