import numpy as np
import pytest

from typedtensor._kernels import memory
from typedtensor._runtime import buffers


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    monkeypatch.setattr(buffers, "_pool", buffers._Pool())
    return buffers._pool


@pytest.mark.parametrize("keep", [lambda x: x[5:].T, memoryview, np.from_dlpack])
def test_a_buffer_is_reused_only_once_nothing_can_see_it(keep):
    first = memory.empty((300, 400), np.float32)
    address, survivor = first.ctypes.data, keep(first)
    del first
    second = memory.empty((300, 400), np.float32)
    assert second.ctypes.data != address
    del survivor
    assert memory.empty((400, 300), np.int32).ctypes.data == address


def test_ever_changing_sizes_do_not_pile_up(pool):
    for count in range(40_000, 1_000_000, 9_000):
        memory.empty((count,), np.float32)
    assert pool.held <= 1.25 * 4 * count


def test_the_pool_has_a_limit(pool, monkeypatch):
    monkeypatch.setattr(buffers, "_CAPACITY_BYTES", 1 << 20)
    arrays = [memory.empty((1 << 16,), np.float32) for _ in range(6)]
    assert [array.flags.owndata for array in arrays] == [False] * 4 + [True] * 2
    assert pool.held == 1 << 20


@pytest.mark.parametrize("shape", [(), (3, 4), (900, 1001)])
def test_zeros_clears_a_recycled_buffer(shape):
    memory.empty(shape, np.float32).fill(7)
    assert not memory.zeros(shape, np.float32).any()
