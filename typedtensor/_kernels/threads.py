"""One pool of threads, for products and loops alike."""

import operator
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Generic, SupportsIndex, TypeVar

import numpy as np

from typedtensor._kernels import board
from typedtensor._kernels.arrays import Array

Part = TypeVar("Part")
Result = TypeVar("Result")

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


def thread_count(most: int) -> int:
    """How many threads to use for work that would repay `most`."""
    return 1 if most < 2 or _inside_task.get() else min(most, get_num_threads())


def divide(length: int, most: int, unit: int = 1) -> list[slice]:
    """Cut `range(length)` at multiples of `unit`, into a slice per thread but at most `most`."""
    units = -(-length // unit)
    count = thread_count(min(units, most))
    if count == 1:
        return [slice(0, length)]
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
    linger(np.ones(board.SIZE, np.int64), 0)  # compiles here, not in a worker during a fork
    _linger = linger


class _Queue(Generic[Part]):
    def __init__(self) -> None:
        self.items: SimpleQueue[Part] = SimpleQueue()
        self.board = np.zeros(board.SIZE, np.int64)

    def put(self, item: Part) -> None:
        self.items.put(item)
        self.board[board.ARRIVALS] += 1

    def get(self) -> Part:
        seen = self.board.item(board.ARRIVALS)
        if _linger is not None and self.items.empty():
            _linger(self.board, seen)
        return self.items.get()


def team(most: int) -> board.Team:
    """Up to `most` threads, counting this one, for a compiled loop that shares out its own work."""
    helpers = thread_count(most) - 1
    return board.ALL_PARTS, helpers, _workers.rouse(helpers)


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

    _workers.offer(work, thread_count(len(parts)) - 1)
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

    def start(self, count: int) -> int:
        """Have `count` threads, if the system allows. Return how many of those there are."""
        # It refuses at its limit on threads, and while Python exits. Callers do what is left.
        with suppress(RuntimeError):
            while self.started < count:
                threading.Thread(target=self.serve, name="typedtensor", daemon=True).start()
                self.started += 1
        return min(count, self.started)

    def offer(self, job: Callable[[], None], copies: int) -> None:
        for _ in range(copies if copies <= self.started else self.start(copies)):
            self.jobs.put(partial(copy_context().run, job))

    def rouse(self, count: int) -> Array:
        """The board, which `count` threads are watching or soon will be, unless they are busy."""
        watched, items = self.jobs.board, self.jobs.items
        if _linger is not None and (watchers := watched.item(board.WATCHERS)) < count:
            # These are not announced as arrivals, which would draw the watchers away.
            for _ in range(self.start(count) - watchers - items.qsize()):
                items.put(partial(_linger, watched, watched.item(board.ARRIVALS)))
        return watched

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_workers = _Workers()

if hasattr(os, "register_at_fork"):  # a child inherits none of the other threads
    os.register_at_fork(after_in_child=_workers.forget)
