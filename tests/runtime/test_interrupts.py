"""Wherever Ctrl-C lands, it arrives as it is and leaves the library as it was."""

import gc
import inspect
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import typedtensor as tt
from typedtensor._runtime import blas, buffers, cpus, threads
from typedtensor._runtime.forks import Lock
from typedtensor._runtime.loading import run_to_completion
from typedtensor.nn import functional as F


def interrupted(work, point):
    """Raise at one of the places where Python looks for signals. False if there are fewer."""
    places = itertools.count()

    def watch(frame, event, _):
        # A generator is also entered to be closed, where Python does not look.
        is_entry = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (is_entry or event == "c_return") and next(places) == point:
            raise KeyboardInterrupt

    # Python drops what a collector's callback raises, and Hypothesis installs one.
    gc.disable()
    try:
        sys.setprofile(watch)
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    assert next(places) <= point, f"the interrupt at {point} was swallowed"
    return False


def everywhere(work):
    """Interrupt `work` at each place in turn."""
    work()
    point = 0
    while interrupted(work, point):
        yield point
        point += 1
    assert point > 5


def test_modes_are_restored():
    x, usual = tt.ones(3, requires_grad=True), np.geterr()

    def work():
        with tt.no_grad(), tt.enable_grad():
            F.softmax(x, 0).sum().backward()
        tt.no_grad(tt.exp)(x)

    for point in everywhere(work):
        assert tt.is_grad_enabled(), point
        assert np.geterr() == usual, point


def test_numpys_own_error_state_does_not_escape():
    x, usual = tt.eye(2), np.geterr()

    def work():
        tt.manual_seed(0)
        return tt.linalg.inv(x), tt.linalg.eigh(x), repr(x[0, :1])

    for point in everywhere(work):
        assert np.geterr() == usual, point


def test_a_switch_may_be_entered_twice():
    switch = tt.no_grad()
    with switch:
        with switch:
            pass
        assert not tt.is_grad_enabled()
    assert tt.is_grad_enabled()


def test_a_switch_may_be_entered_and_left_by_hand():
    switch = tt.no_grad()
    switch.__enter__()
    assert callable(switch.__exit__)
    assert not tt.is_grad_enabled()
    switch.__exit__(None, None, None)
    assert tt.is_grad_enabled()


@pytest.mark.parametrize("size", [100, 200])
def test_blas_gets_its_threads_back(size, monkeypatch):
    monkeypatch.setattr(cpus, "_requested_threads", 2)
    x = tt.ones((size, size), dtype=tt.float64)
    with threadpool_limits(2, "blas"):
        usual = [library.get_num_threads() for library in blas.blas_libraries()]
        for point in everywhere(lambda: x @ x):
            assert [each.get_num_threads() for each in blas.blas_libraries()] == usual, point


def test_no_lock_stays_held():
    lock = Lock()
    for point in everywhere(lambda: lock.run(lock.run, lambda: None)):
        other = threading.Thread(target=lock.run, args=[int], daemon=True)
        other.start()
        other.join(60)
        assert not other.is_alive(), point


def test_no_helper_is_still_at_work(monkeypatch):
    monkeypatch.setattr(cpus, "_requested_threads", 3)
    working = set()

    def task(part):
        if threading.current_thread() is not threading.main_thread():
            working.add(part)
            time.sleep(0.005)
            working.remove(part)
        else:
            time.sleep(0.001)

    def work():
        threads.parallel(task, range(3))

    for point in everywhere(work):
        assert not working, point


def test_no_buffer_is_lost_or_lent_twice(monkeypatch):
    monkeypatch.setattr(buffers, "_pool", pool := buffers._Pool())
    x = tt.ones(100_000, dtype=tt.float64)
    for _ in everywhere(lambda: x + 1 + 1):
        first, second = x + 1, x + 2
        assert (first[0].item(), second[0].item()) == (2, 3)
    assert pool.held < 6 * 800_000


@pytest.mark.parametrize("norm", [tt.nn.LayerNorm(64), tt.nn.BatchNorm1d(64)])
def test_a_norms_backward(norm):
    x = tt.sin(tt.arange(8.0 * 64 * 64)).reshape(8, 64, 64).requires_grad_()

    def gradient():
        return tt.autograd.grad(norm(x), x, x.detach())[0]

    expected = gradient()
    assert list(everywhere(gradient))
    assert_array_equal(gradient(), expected)


@pytest.mark.parametrize("kind", [tt.optim.Adam, tt.optim.RMSprop])
def test_an_optimizer_can_be_saved_and_go_on_after_its_first_step(kind):
    x, made = tt.ones(3, requires_grad=True), [None]
    x.sum().backward()

    def work():
        made[0] = kind([x])
        made[0].step()

    for _ in everywhere(work):
        made[0].load_state_dict(made[0].state_dict())
        before = x[0].item()
        made[0].step()
        assert x[0].item() < before


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a thread")
def test_loading_goes_on_behind_an_interrupt():
    handled, finished = threading.Event(), []

    def load():
        while not handled.wait(0.01):  # again, as one can slip in just before a wait
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        finished.append(True)

    def interrupt(*_):
        signal.signal(signal.SIGUSR1, lambda *_: None)
        raise KeyboardInterrupt

    usual = signal.signal(signal.SIGUSR1, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_to_completion(load)
    handled.set()
    assert run_to_completion(finished.copy) == [True]
    signal.signal(signal.SIGUSR1, usual)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_short_soak():
    command = [sys.executable, Path(__file__).with_name("soak.py"), "--interrupts=30", "--forks=5"]
    assert "exact after 30 interrupts" in subprocess.check_output(command, text=True)
