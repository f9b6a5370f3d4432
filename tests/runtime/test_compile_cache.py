"""A loop that cannot be loaded is compiled afresh, and one that cannot be stored still runs."""

import errno
from pathlib import Path

import pytest

from typedtensor._runtime.compile_cache import CompileCache


def double(x):
    return 2 * x


@pytest.fixture
def cache_hits(tmp_path, monkeypatch):
    """Runs a loop as a new process would, and says whether it came from the cache."""
    compiler = pytest.importorskip("typedtensor._kernels.compiled.compiler")
    monkeypatch.setattr(compiler, "LOOPS", {})
    monkeypatch.setattr(compiler.numba.config, "CACHE_DIR", str(tmp_path))

    def run():
        compiler.loop(double)
        assert compiler.LOOPS["double"](4) == 8
        return len(compiler.LOOPS["double"].stats.cache_hits)

    return run


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[:-100],
        lambda stored: stored[:300] + bytes([stored[300] ^ 1]) + stored[301:],
    ],
    ids=["emptied", "cut short", "a flipped bit"],
)
def test_a_damaged_file_is_replaced(damage, cache_hits, tmp_path):
    assert cache_hits() == 0
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [cache_hits(), cache_hits()] == [0, 1]


def test_a_full_disk_leaves_no_file(cache_hits, tmp_path, monkeypatch):
    def run_out(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", run_out)
    assert [cache_hits(), cache_hits()] == [0, 0]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_only_the_same_key_and_version_are_read(tmp_path):
    cache = CompileCache(tmp_path, "loop", "1")
    cache.write("float32", b"code")
    assert cache.read("float32") == b"code"
    assert cache.read("float64") is None
    assert CompileCache(tmp_path, "loop", "2").read("float32") is None
