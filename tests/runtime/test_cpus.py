import os

import pytest

import typedtensor as tt
from typedtensor._runtime import cpus

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.fixture
def threads_with(tmp_path, monkeypatch):
    """The default count on a machine of 64 CPUs, with these control groups."""
    limit = cpus._limit.__wrapped__
    monkeypatch.setattr(cpus, "_limit", lambda: limit(tmp_path))
    monkeypatch.setattr(cpus, "_requested_threads", None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def count(membership, files):
        files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in (files | {"proc/self/cgroup": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tt.get_num_threads()

    return count


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/\n", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/a/b\n", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1\n", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("2:cpu:/\n", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 64),
        ("0::/\n", {}, 64),
    ],
)
def test_a_cpu_quota_limits_the_threads(membership, files, expected, threads_with):
    assert threads_with(membership, files) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [("1,1", 1), (" 3, 2", 3), ("9", 4), ("", 4), ("0", 4), ("many", 4)]
)
def test_so_does_openmps_outermost_count(value, expected, threads_with, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert threads_with("0::/\n", {"cpu.max": "400000 100000"}) == expected
