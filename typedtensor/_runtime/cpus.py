"""How many threads an operation may use."""

import math
import operator
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import SupportsIndex

_requested_threads: int | None = None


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
        What `set_num_threads` was given. Before that, the least of the number of CPUs that the
        process may run on, its container's CPU quota, and ``OMP_NUM_THREADS``.
    """
    if _requested_threads is not None:
        return _requested_threads
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cpus, _limit() or cpus)


@cache
def _limit(root: Path = Path("/")) -> int | None:
    # OpenMP takes a count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    limits = [int(outermost) if outermost.isdecimal() else 0, *_quotas(root)]
    return min((limit for limit in limits if limit > 0), default=None)


def _quotas(root: Path) -> Iterator[int]:
    """The CPU quota, rounded up, of each control group that holds this process and has one."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:
                mount, names = "sys/fs/cgroup", ["cpu.max"]
            elif "cpu" in controllers.split(","):  # version 1
                mount, names = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            # A container may see only its own group, mounted at the top.
            group = PurePosixPath(path.lstrip("/"))
            for folder in group, *group.parents:
                with suppress(OSError, ValueError):  # "max" is no quota
                    text = " ".join((root / mount / folder / name).read_text() for name in names)
                    quota, period = map(int, text.split())
                    yield math.ceil(quota / period)
