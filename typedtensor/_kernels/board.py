"""The int64s through which threads signal to each other without the GIL.

A thread with nothing to do watches a board for a while before it sleeps. There it learns that its
queue has a new item, or finds a compiled task to help with. See `compiled/teams.py`.
"""

from typing import Final, TypeAlias

from typedtensor._kernels.arrays import Array

ARRIVALS: Final = 0  # how many items the queue has been given
WATCHERS: Final = 1  # how many threads are watching
CLAIMS: Final = 2  # 0 when the board is free for a new task
TASK: Final = 3  # the address of its code
ARGUMENTS: Final = 4  # and of its arguments
PARTS: Final = 5
SEATS: Final = 6  # how many more threads may join
STARTED: Final = 7  # how many parts have been taken
LEFT: Final = 8  # how many threads have joined and left again
FAILURES: Final = 9
SIZE: Final = 10

# The part that a call of a loop is to do, how many threads may help, and the board to find them on.
Team: TypeAlias = tuple[int, int, Array]
ALL_PARTS: Final = -1
