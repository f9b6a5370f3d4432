"""Sharing a loop's work among threads, none of which needs the GIL or has to wake from sleep.

Either takes as long as a small product. So a loop posts its task on the board that idle workers
watch, and starts on the parts. It waits only for those who joined it, and all of them are at work.
"""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.board import (
    ALL_PARTS,
    ARGUMENTS,
    ARRIVALS,
    CLAIMS,
    FAILURES,
    LEFT,
    PARTS,
    SEATS,
    SIZE,
    STARTED,
    TASK,
    WATCHERS,
    Team,
)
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
def _take_parts(board: Array) -> None:
    part = fetch_add(board, STARTED, 1)
    while part < board[PARTS]:
        if run(board[TASK], board[ARGUMENTS], part):
            fetch_add(board, FAILURES, 1)
        part = fetch_add(board, STARTED, 1)


@loop
def linger(board: Array, seen: int) -> None:
    """Help with tasks, until the arrivals are no longer as `seen` or none has come for a while."""
    fetch_add(board, WATCHERS, 1)
    looks = 0
    while looks < _LOOKS and load(board, ARRIVALS) == seen:
        looks += 1
        _rest(looks)
        # A task stays on the board for as long as anyone has a seat.
        if load(board, SEATS) > 0 and fetch_add(board, SEATS, -1) > 0:
            _take_parts(board)
            fetch_add(board, LEFT, 1)
            looks = 0
    fetch_add(board, WATCHERS, -1)


@inline
def _lead(team: Team, task: tuple[int, int], parts: int) -> None:
    _, helpers, board = team
    if not helpers or fetch_add(board, CLAIMS, 1):  # the board may hold another caller's task
        board = np.zeros(SIZE, np.int64)
    board[TASK], board[ARGUMENTS] = task
    board[PARTS], board[STARTED], board[LEFT], board[FAILURES] = parts, 0, 0, 0
    swap(board, SEATS, helpers)
    _take_parts(board)
    wait_for(board, LEFT, helpers - max(swap(board, SEATS, 0), 0))
    failures = load(board, FAILURES)
    swap(board, CLAIMS, 0)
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
