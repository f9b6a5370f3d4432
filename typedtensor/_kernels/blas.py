"""Calling BLAS from our own threads.

BLAS's own threads spin after each product and starve whatever runs next. So large products are
cut up for our pool, and BLAS is held to one thread while they run and restored afterwards.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Final, NamedTuple, TypeVar

from typedtensor._kernels.dispatch import divide_products
from typedtensor._kernels.threads import parallel

Result = TypeVar("Result")

# The most multiply-adds that BLAS keeps on one thread.
TINY: Final = 1 << 18
_OPENBLAS_SYMBOLS: Final = [
    f"{prefix}openblas_{{}}_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_")
]


def share_products(task: Callable[[slice], Result], length: int, work: int) -> list[Result]:
    """Run `task`, which calls BLAS, on slices of `range(length)`: `work` multiply-adds in all."""
    if work <= TINY or not blas_libraries():
        return [task(slice(0, length))]
    with serial_blas:
        return parallel(task, divide_products(length, work))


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


serial_blas = _SerialBlas()

if hasattr(os, "register_at_fork"):  # a child inherits none of the holders
    os.register_at_fork(after_in_child=serial_blas.forget)
