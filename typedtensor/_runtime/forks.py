"""A forked child inherits none of the other threads, so it must not wait for them."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager


def in_forked_child(hook: Callable[[], None]) -> Callable[[], None]:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=hook)
    return hook


def lock_freed_by_fork() -> AbstractContextManager[bool]:
    lock = threading.RLock()
    in_forked_child(lambda: lock._at_fork_reinit())  # type: ignore[attr-defined]
    return lock
