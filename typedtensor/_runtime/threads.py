"""One pool of threads, for products and loops alike."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from typedtensor._runtime.counters import ALL_PARTS, QUEUED, SIZE, SPINNING, Counters, Team
from typedtensor._runtime.cpus import get_num_threads
from typedtensor._runtime.forks import in_forked_child
from typedtensor._runtime.loading import run_to_completion

Part = TypeVar("Part")
Result = TypeVar("Result")

_spin: Callable[[Counters, int], None] | None = None
_inside_task = ContextVar("inside_task", default=False)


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


def wait_actively(spin: Callable[[Counters, int], None]) -> None:
    """From now on, a thread that finds nothing to take calls `spin` before it sleeps.

    Waking a sleeping CPU takes as long as a small op, and the next op is seldom far off.
    """
    global _spin
    spin(np.ones(SIZE, np.int64), 0)  # compiles here, where a failure can be handled
    _spin = spin


class _Queue(Generic[Part]):
    def __init__(self) -> None:
        self.items: SimpleQueue[Part] = SimpleQueue()
        self.counters = np.zeros(SIZE, np.int64)

    def put(self, item: Part) -> None:
        self.items.put(item)
        self.counters[QUEUED] += 1

    def get(self) -> Part:
        seen = self.counters.item(QUEUED)
        if _spin is not None and self.items.empty():
            _spin(self.counters, seen)
        return self.items.get()


def team(most: int) -> Team:
    """Up to `most` threads, counting this one, for a compiled loop that shares out its own work."""
    helpers = thread_count(most) - 1
    return ALL_PARTS, helpers, _workers.wake(helpers)


def parallel(task: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Return `task` of every part, in order, computed under the caller's `np.errstate`.

    The caller takes parts too, so it never waits for a worker that is busy for another thread.
    """
    if len(parts) == 1:
        return [task(parts[0])]
    unclaimed = list(enumerate(parts))[::-1]
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    helpers: set[int] = set()
    departures: _Queue[None] = _Queue()

    def work() -> None:
        _inside_task.set(True)
        while True:
            try:
                index, part = unclaimed.pop()
            except IndexError:
                return
            results[index] = task(part)

    def assist() -> None:
        if not unclaimed:
            return
        helpers.add(threading.get_ident())
        try:
            work()
        except BaseException as error:
            errors.append(error)
        helpers.remove(threading.get_ident())
        departures.put(None)

    def finish() -> None:
        unclaimed.clear()
        while helpers:
            departures.get()

    try:
        _workers.offer(assist, thread_count(len(parts)) - 1)
        copy_context().run(work)
        finish()
    except BaseException:  # no helper may still be writing when the caller handles this
        finish()
        raise
    if errors:
        raise errors[0]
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
        if self.started < count:
            run_to_completion(partial(self._start, count))
        return min(count, self.started)

    def _start(self, count: int) -> None:
        # It refuses at its limit on threads, and while Python exits. Callers do what is left.
        with suppress(RuntimeError):
            while self.started < count:
                threading.Thread(target=self.serve, name="typedtensor", daemon=True).start()
                self.started += 1

    def offer(self, job: Callable[[], None], copies: int) -> None:
        for _ in range(self.start(copies)):
            self.jobs.put(partial(copy_context().run, job))

    def wake(self, count: int) -> Counters:
        """The counters on which `count` threads spin, or soon will unless they are busy."""
        counters, items = self.jobs.counters, self.jobs.items
        if _spin is not None and (spinning := counters.item(SPINNING)) < count:
            # These are not counted as queued, which would stop the threads that spin.
            for _ in range(self.start(count) - spinning - items.qsize()):
                items.put(partial(_spin, counters, counters.item(QUEUED)))
        return counters

    def serve(self) -> None:
        while True:
            self.jobs.get()()


_workers = _Workers()
in_forked_child(_workers.forget)
