"""A forked child inherits none of the other threads, so it must not wait for them."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_forked_child(hook: Callable[[], None]) -> Callable[[], None]:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=hook)
    return hook


class Lock:
    """A re-entrant lock that neither a fork nor an interrupt leaves held."""

    def __init__(self) -> None:
        self._lock: Any = threading.RLock()
        in_forked_child(lambda: self._lock._at_fork_reinit())

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._lock._is_owned():
            return function(*arguments)
        try:
            with self._lock:
                return function(*arguments)
        except BaseException:
            # Python 3.14 skips `__exit__` if an interrupt comes just after `__enter__`.
            if self._lock._is_owned():
                self._lock.release()
            raise
