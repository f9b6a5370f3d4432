"""Holding BLAS to one thread.

BLAS's own threads spin after each product and starve whatever runs next. So large products are
cut up for our pool, and BLAS is held to one thread while they run and restored afterwards.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, Final, NamedTuple, TypeVar

from typedtensor._runtime.forks import Lock, in_forked_child
from typedtensor._runtime.loading import run_to_completion

Result = TypeVar("Result")

_OPENBLAS_SYMBOLS: Final = [
    f"{prefix}openblas_{{}}_num_threads{suffix}"
    for prefix in ("", "scipy_")
    for suffix in ("", "64_")
]


class Blas(NamedTuple):
    get_num_threads: Callable[[], int]
    set_num_threads: Callable[[int], object]


_lock: Final = Lock()
# A token for each call of `on_serial_blas` under way, and the counts to restore after the last.
_holders: Final[set[object]] = set()
_counts: Final[list[tuple[Blas, int]]] = []


@cache
def blas_libraries() -> list[Blas]:
    """The loaded copies of OpenBLAS as NumPy's wheels build it. Others keep their threads."""
    return run_to_completion(_find_libraries)


def _find_libraries() -> list[Blas]:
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


def on_serial_blas(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` with BLAS on one thread, in the whole process."""
    libraries, holder = blas_libraries(), object()
    try:
        _lock.run(_hold, holder, libraries)
        result = function(*arguments)
        _lock.run(_release, holder)
    except BaseException:  # unlike `finally`, this also covers an interrupted release
        _lock.run(_release, holder)
        raise
    return result


def _hold(holder: object, libraries: list[Blas]) -> None:
    _holders.add(holder)
    if not _counts:
        _counts.extend([(blas, blas.get_num_threads()) for blas in libraries])
    for blas in libraries:
        blas.set_num_threads(1)


def _release(holder: object) -> None:
    _holders.discard(holder)
    if not _holders:
        for blas, count in _counts:
            blas.set_num_threads(count)
        _counts.clear()


@in_forked_child
def _release_all() -> None:
    _holders.clear()
    _release(None)
