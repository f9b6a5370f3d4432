"""The places in an array of int64s, through which threads signal to each other without the GIL.

A thread with nothing to do spins on the counters for a while before it sleeps. There it learns that
its queue has a new item, or finds a compiled task to help with. See `_kernels/compiled/teams.py`.
"""

from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

Counters: TypeAlias = NDArray[np.int64]

QUEUED: Final = 0  # how many items the queue has ever been given
SPINNING: Final = 1  # how many threads are spinning
CLAIMS: Final = 2  # 0 when a new task may be posted
TASK: Final = 3  # the address of its code
ARGUMENTS: Final = 4  # and of its arguments
PARTS: Final = 5
HELPERS_WANTED: Final = 6  # how many more threads may join
PARTS_TAKEN: Final = 7
HELPERS_DONE: Final = 8
FAILURES: Final = 9
SIZE: Final = 10

# The part that a call of a loop is to do, how many threads may help, and where they are spinning.
Team: TypeAlias = tuple[int, int, Counters]
ALL_PARTS: Final = -1
