"""A child can use the library, whatever another thread was doing at the fork."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import os, signal, sys, threading, time
import typedtensor as tt
reached, forked = threading.Event(), threading.Event()
def fork_during(background, child):
    threading.Thread(target=background).start()
    reached.wait()
    if os.fork() == 0:
        signal.alarm(200)
        print(child(), flush=True)
        os._exit(0)
    forked.set()
    os.wait()
def large_op():
    return tt.exp(tt.zeros(100_000)).max().item()
"""


def run(code):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + code]
    environment = os.environ | {"TYPEDTENSOR_FAST": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    return done.stdout.strip(), done.stderr


def test_while_a_thread_holds_a_lock_of_ours():
    code = """
from typedtensor._engine.backward import _storing
from typedtensor._runtime import blas, buffers
def hold():
    with _storing._lock, blas._lock._lock, buffers._lock._lock:
        reached.set(), forked.wait()
def train():
    x = tt.ones((200, 200), dtype=tt.float64, requires_grad=True)
    (x @ x).sum().backward()
    return x.grad.max().item()
fork_during(hold, train)
"""
    assert run(code) == ("400.0", "")


def test_while_a_thread_imports_numba_and_then_while_it_loads_a_loop():
    pytest.importorskip("numba")
    code = """
def dawdle(event, arguments):
    is_import = event == "import" and arguments[0] == "numba.core.types"
    if is_import or (event == "open" and "/tanh." in str(arguments[0])):
        reached.set(), time.sleep(0.1)
sys.addaudithook(dawdle)
fork_during(large_op, large_op)
reached.clear()
fork_during(lambda: tt.tanh(tt.zeros(100_000)), lambda: tt.log(tt.ones(100_000)).max().item())
"""
    assert run(code) == ("1.0\n0.0", "")


def test_while_a_thread_compiles_the_users_own_code():
    pytest.importorskip("numba")
    code = """
from numba.core.compiler_lock import global_compiler_lock
tt.tanh(tt.zeros(100_000))
def hold():
    with global_compiler_lock:
        reached.set(), forked.wait()
fork_during(hold, large_op)
"""
    output, errors = run(code)
    assert output == "1.0"
    assert "forked while Numba was compiling" in errors
