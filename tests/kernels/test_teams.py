"""Compiled loops that share out their own work."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from typedtensor._runtime import counters, threads

teams = pytest.importorskip("typedtensor._kernels.compiled.teams")
atomics = pytest.importorskip("typedtensor._kernels.compiled.atomics")
fetch_add, fork, wait_for = atomics.fetch_add, teams.fork, teams.wait_for

pytestmark = pytest.mark.usefixtures("loops")


@pytest.importorskip("numba").njit(nogil=True)
def visit(team, visits, meeting, room):
    """A part ends only once `meeting` have started, which takes as many threads."""
    part = fork(team, len(visits) - 1)
    if part != counters.ALL_PARTS:
        fetch_add(visits, len(visits) - 1, 1)
        wait_for(visits, len(visits) - 1, meeting)
        visits[part] += len(np.ones(room))


def count_parts(team, parts, meeting, room):
    visits = np.zeros(parts + 1, np.int64)
    visit(team, visits, meeting, room)
    return visits[:-1]


def fail_unless_leading(team, leader, both):
    if teams.fork(team, 2) != counters.ALL_PARTS:
        both.wait()
        if threading.current_thread() is not leader:
            time.sleep(0.01)  # so that the leader has to wait
            raise MemoryError


def test_helpers_join_a_task():
    team, results = threads.team(3), []
    leader = threading.Thread(
        target=lambda: results.extend(count_parts(team, 7, 3, 1)), daemon=True
    )
    count_parts(threads.team(1), 1, 1, 1)  # compiles
    leader.start()
    for _ in range(3000):
        threads.team(3)  # on a busy machine, helpers may fall asleep before the task is posted
        leader.join(0.01)
    assert results == [1] * 7


def test_each_part_runs_once_whoever_else_has_posted_a_task():
    def work(parts):
        return all((count_parts(threads.team(3), parts, 0, 1) == 1).all() for _ in range(500))

    with ThreadPoolExecutor(4) as users:
        assert all(users.map(work, [0, 1, 5, 200]))


def test_a_failed_part_raises_and_lets_the_next_task_be_posted():
    team = threads.team(3)
    with pytest.raises(MemoryError):
        count_parts(team, 4, 0, 1 << 55)
    assert team[2][counters.CLAIMS] == 0
    assert count_parts(team, 4, 0, 1).tolist() == [1] * 4


def test_the_definitions_share_a_task_as_the_machine_code_does(monkeypatch):
    for name, value in vars(teams).copy().items():
        if hasattr(value, "py_func"):
            monkeypatch.setattr(teams, name, value.py_func)
    monkeypatch.setattr(teams, "_LOOKS", 10**9)
    monkeypatch.setattr(teams, "_PATIENCE", 2)
    watched, both = np.zeros(counters.SIZE, np.int64), threading.Barrier(2, timeout=30)

    helper = threading.Thread(target=teams.help_while_idle, args=(watched, 0), daemon=True)
    helper.start()
    with pytest.raises(MemoryError):
        fail_unless_leading((counters.ALL_PARTS, 1, watched), threading.current_thread(), both)
    watched[counters.QUEUED] += 1
    helper.join(30)
    assert watched[[counters.SPINNING, counters.CLAIMS, counters.HELPERS_DONE]].tolist() == [
        0,
        0,
        1,
    ]
