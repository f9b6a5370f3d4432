"""Replacing a file whole or not at all."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress


def replace_file(path: str | os.PathLike[str], content: Iterable[bytes]) -> None:
    """Write a draft beside the file, flush it to disk, and rename it over the file."""
    target = os.path.realpath(path)
    if os.path.basename(path) in ("", os.curdir, os.pardir) or os.path.isdir(target):
        raise IsADirectoryError(f"cannot save to {path}: it names a folder, not a file")
    if (is_there := os.path.exists(target)) and not os.path.isfile(target):
        raise OSError(f"cannot save to {path}: it is a device or a pipe, not a file")
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".typedtensor-{os.urandom(8).hex()}.tmp")
    try:
        if is_there:  # a rename asks only the folder's permission
            os.close(os.open(target, os.O_WRONLY))
        with open(draft, "xb") as file:
            if is_there:
                _copy_access(os.stat(target), draft)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
        _sync_folder(folder)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def _copy_access(old: os.stat_result, draft: str) -> None:
    os.chmod(draft, old.st_mode & 0o777)
    if os.name == "posix":
        # One at a time, as any member may set the group, but only root the owner.
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)


def _sync_folder(folder: str) -> None:
    """Make a rename outlast a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows opens no folder, and some network file systems sync none.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
