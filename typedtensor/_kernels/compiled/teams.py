"""Sharing a loop's work among threads, none of which needs the GIL or has to wake from sleep.

Each would cost as much as a small product. So a loop posts its task in the counters on which
idle workers spin, and starts on the parts. It waits only for those who joined it.
"""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.atomics import (
    addresses,
    fetch_add,
    give_way,
    load,
    pause,
    run,
    swap,
)
from typedtensor._kernels.compiled.compiler import inline, loop, template
from typedtensor._runtime.counters import (
    ALL_PARTS,
    ARGUMENTS,
    CLAIMS,
    FAILURES,
    HELPERS_DONE,
    HELPERS_WANTED,
    PARTS,
    PARTS_TAKEN,
    QUEUED,
    SIZE,
    SPINNING,
    TASK,
    Team,
)

_LOOKS = 50_000  # about a millisecond
# After this many looks, the thread that is awaited may be short of a CPU.
_PATIENCE = 2_000


@inline
def _rest(looks: int) -> None:
    pause()
    if looks % _PATIENCE == 0:
        give_way()


@inline
def wait_for(x: Array, index: int, least: int) -> None:
    """Return once other threads have raised an element to `least`."""
    looks = 0
    while load(x, index) < least:
        looks += 1
        _rest(looks)


@inline
def _take_parts(counters: Array) -> None:
    part = fetch_add(counters, PARTS_TAKEN, 1)
    while part < counters[PARTS]:
        if run(counters[TASK], counters[ARGUMENTS], part):
            fetch_add(counters, FAILURES, 1)
        part = fetch_add(counters, PARTS_TAKEN, 1)


@loop
def help_while_idle(counters: Array, seen: int) -> None:
    """Help with tasks, until the count of queued items is not `seen`, or none comes for a while."""
    fetch_add(counters, SPINNING, 1)
    looks = 0
    while looks < _LOOKS and load(counters, QUEUED) == seen:
        looks += 1
        _rest(looks)
        # A task stays posted until every helper that joined it is done.
        if load(counters, HELPERS_WANTED) > 0 and fetch_add(counters, HELPERS_WANTED, -1) > 0:
            _take_parts(counters)
            fetch_add(counters, HELPERS_DONE, 1)
            looks = 0
    fetch_add(counters, SPINNING, -1)


@inline
def _lead(team: Team, task: tuple[int, int], parts: int) -> None:
    _, helpers, counters = team
    if not helpers or fetch_add(counters, CLAIMS, 1):  # another caller's task may be posted
        counters = np.zeros(SIZE, np.int64)
    counters[TASK], counters[ARGUMENTS] = task
    counters[PARTS], counters[PARTS_TAKEN] = parts, 0
    counters[HELPERS_DONE], counters[FAILURES] = 0, 0
    swap(counters, HELPERS_WANTED, helpers)
    _take_parts(counters)
    wait_for(counters, HELPERS_DONE, helpers - max(swap(counters, HELPERS_WANTED, 0), 0))
    failures = load(counters, FAILURES)
    swap(counters, CLAIMS, 0)
    if failures:
        raise MemoryError("a thread has no room for its scratch arrays")


@template
def fork(team: Team, parts: int) -> int:
    """Call the enclosing loop again for each part, on the team's threads.

    In those calls this returns the part, and afterwards, in the first, `ALL_PARTS`. The loop may
    fail only by running out of memory. A separate task function would be compiled twice over.
    """
    if team[0] == ALL_PARTS:
        _lead(team, addresses(), parts)
    return team[0]
