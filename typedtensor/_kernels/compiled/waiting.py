"""Waiting for another thread without the GIL, and without the delay of waking from sleep."""

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import loop
from typedtensor._kernels.compiled.instructions import watch

_LOOKS = 25_000  # about a millisecond


@loop
def linger(counter: Array, seen: int) -> None:
    """Return once the counter is no longer what was `seen`, or after a short while."""
    for _ in range(_LOOKS):
        if watch(counter) != seen:
            return
