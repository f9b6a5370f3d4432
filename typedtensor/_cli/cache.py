"""mypy's cache. There is one for an environment, so that all its projects share PyTorch's."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from typedtensor._cli.files import UsageError, absolute, warn

_PATIENCE_IN_SECONDS = 2


@contextmanager
def held_cache(chosen: Path | None) -> Iterator[Path]:
    """The cache, for this run alone: two projects may each have a module called `model`."""
    home = chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "typedtensor")
    folder = absolute(Path(os.path.expanduser(home))) / _environment()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(_acquired(folder / "lock").release)
        except OSError as error:
            if chosen:
                raise UsageError(f"cannot keep a cache in {chosen}: {error.strerror}") from None
            warn(f"cannot keep a cache in {home}: {error.strerror}; --cache-dir moves it")
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield folder


def _acquired(path: Path) -> FileLock:
    lock = FileLock(path)
    try:
        lock.acquire(timeout=_PATIENCE_IN_SECONDS)
    except Timeout:
        warn("waiting for another check in this environment to finish")
        lock.acquire()
    return lock


def _environment() -> str:
    return hashlib.sha256(os.fsencode(sys.prefix)).hexdigest()[:16]
