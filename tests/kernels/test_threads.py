import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from typedtensor import _kernels
from typedtensor._runtime import threads
from typedtensor._runtime.blas import blas_libraries


def run_python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", f"from typedtensor import _kernels\n{code}"]
    return subprocess.check_output(
        command, env=inherited | environment, text=True, timeout=60
    ).split()


@pytest.mark.parametrize("count", [1, 4])
def test_work_runs_on_as_many_threads_as_were_set(count):
    _kernels.set_num_threads(count)
    everyone = threading.Barrier(count, timeout=30)

    def task(part):
        everyone.wait()
        return threading.get_ident()

    assert _kernels.get_num_threads() == count
    assert len(set(threads.parallel(task, threads.divide(100, 100)))) == count


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError)])
def test_a_bad_thread_count_is_refused(count, error):
    with pytest.raises(error):
        _kernels.set_num_threads(count)
    assert _kernels.get_num_threads() == 3


def test_an_error_in_any_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        threads.parallel(lambda part: 1 / part, [2, 1, 0])
    assert threads.parallel(lambda part: 1 / part, [4, 2, 1]) == [0.25, 0.5, 1]


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_workers", threads._Workers())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads.parallel(abs, [-1, -2]) == [1, 2]
    threads.team(3)
    assert threads._workers.jobs.items.empty()


@pytest.mark.usefixtures("path")
def test_users_threads_get_their_own_results_and_blas_is_left_as_found(rng):
    def work(x):
        return _kernels.softmax(_kernels.matmul(x, x), 1)

    operands = rng.standard_normal((8, 400, 400), np.float32)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as users:
        before = [blas.get_num_threads() for blas in blas_libraries()]
        assert_array_equal(list(users.map(work, operands)), [work(x) for x in operands])
        assert [blas.get_num_threads() for blas in blas_libraries()] == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs fork and CPU affinity")
def test_a_forked_child_has_workers_and_follows_its_affinity():
    code = """
import os, threading, numpy as np
from typedtensor._runtime import cpus
from typedtensor._runtime.threads import parallel
def meet():
    barrier = threading.Barrier(2, timeout=30)
    return len(parallel(lambda part: barrier.wait(), [0, 1]))
x = np.ones((600, 300), np.float32)
_kernels.set_num_threads(2)
meet(), _kernels.matmul(x, x.T)
if os.fork() == 0:
    print(meet(), _kernels.matmul(x, x.T).min())
    cpus._requested_threads = None
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(_kernels.get_num_threads())
else:
    os.wait()
"""
    assert run_python(code) == ["2", "300.0", "1"]


def test_the_environment_can_limit_threads_and_turn_numba_off():
    code = """
import sys, threading, numpy as np
print("threadpoolctl" in sys.modules)
_kernels.sigmoid(np.ones(1 << 20, np.float32))
print("numba" in sys.modules, threading.active_count())
"""
    assert run_python(code, TYPEDTENSOR_FAST="0", OMP_NUM_THREADS="1") == ["False", "False", "1"]


def test_importing_and_multiplying_leave_blas_and_the_environment_alone():
    code = """
import os, numpy as np, threadpoolctl
def settings():
    return dict(os.environ), [each["num_threads"] for each in threadpoolctl.threadpool_info()]
threadpoolctl.threadpool_limits(3)
before = settings()
import typedtensor as tt
print(settings() == before)
x = tt.ones((400, 400), dtype=tt.float64)
x @ x
print(settings() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True"] * 2


@pytest.mark.usefixtures("path")
def test_threads_that_share_a_product_repeat_their_result(rng):
    a, b = rng.standard_normal((2, 1300, 700), np.float32)
    results = []
    for count in 1, 3, 3:
        _kernels.set_num_threads(count)
        results.append(_kernels.matmul(a.T, b))
    assert_array_equal(results[1], results[2])
    assert np.abs(results[0] - results[1]).max() < 1e-3
