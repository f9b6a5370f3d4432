"""Compiled code on disk. A file that is damaged, stale or unwritable only costs a compilation."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


class CompileCache:
    """One file for each key, so processes that compile at the same time share no index.

    A file opens with a checksum of its key, its content and `version`. Machine code with a flipped
    bit would still load, and then crash or give wrong results.
    """

    def __init__(self, folder: Path, name: str, version: str) -> None:
        self.folder, self.name, self.version = folder, name, version

    def read(self, key: str) -> bytes | None:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        content = stored[sha256().digest_size :]
        return content if stored.startswith(self._checksum(key, content)) else None

    def write(self, key: str, content: bytes) -> None:
        path = self._path(key)
        draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        with suppress(OSError):
            try:
                draft.write_bytes(self._checksum(key, content) + content)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{self.name}.{sha256(key.encode()).hexdigest()[:16]}.nbc"

    def _checksum(self, key: str, content: bytes) -> bytes:
        return sha256(f"{self.version}\n{key}\n".encode() + content).digest()
