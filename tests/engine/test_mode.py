import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import typedtensor as tt


def records():
    return (tt.ones(1, requires_grad=True) * 2).requires_grad


def test_no_grad_nests_and_ends_on_an_error():
    with pytest.raises(KeyError), tt.no_grad():  # noqa: PT012
        with tt.enable_grad():
            assert records()
        assert not records()
        raise KeyError
    assert records()


def test_no_grad_decorates_a_function():
    assert not tt.no_grad()(records)()
    assert records()


def test_the_brackets_of_a_decorator_are_optional():
    assert not tt.no_grad(records)()
    assert tt.no_grad(tt.enable_grad(records))()


def test_what_cannot_be_decorated_is_refused():
    async def stream():
        yield

    with pytest.raises(TypeError, match="bool"):
        tt.no_grad(False)
    with pytest.raises(TypeError, match="async generator"):
        tt.no_grad(stream)


def test_a_decorated_generator_takes_and_returns_values():
    @tt.no_grad
    def echo():
        return (yield)

    running = echo()
    next(running)
    with pytest.raises(StopIteration, match="sent"):
        running.send("sent")


def test_a_decorated_generator_leaves_its_consumer_recording():
    @tt.no_grad()
    def steps():
        try:
            while True:
                yield records()
        finally:
            closing.append(records())

    closing, running = [], steps()
    assert [(next(running), records()) for _ in range(2)] == [(False, True)] * 2
    running.close()
    assert closing == [False]


def test_each_thread_has_its_own_mode():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(records).result()
        with tt.no_grad():
            assert pool.submit(records).result()


@pytest.mark.skipif(sys.version_info < (3, 14), reason="threads inherit no context")
def test_a_thread_that_inherits_the_context_does_not_inherit_the_mode():
    program = """
import typedtensor as tt
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(1) as pool:
    with tt.no_grad():
        print(tt.is_grad_enabled(), pool.submit(tt.is_grad_enabled).result())
    print(tt.is_grad_enabled(), pool.submit(tt.is_grad_enabled).result())
    print(pool.submit(tt.no_grad(tt.is_grad_enabled)).result())
"""
    command = [sys.executable, "-X", "thread_inherit_context=1", "-c", program]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert printed.split() == ["False", "True", "True", "True", "False"]


def test_each_task_has_its_own_mode():
    async def probe():
        await asyncio.sleep(0)
        return records()

    async def both():
        return await asyncio.gather(tt.no_grad()(probe)(), probe())

    assert asyncio.run(both()) == [False, True]


@pytest.mark.parametrize("create_graph", [False, True])
def test_anomaly_mode_names_the_forward_line(create_graph):
    x = tt.tensor([-1.0, 4.0], requires_grad=True)
    with tt.autograd.detect_anomaly(), np.errstate(invalid="ignore"):
        shifted = x[:2] + 0
        culprit = tt.sqrt(shifted)
        loss = culprit.sum()
    with pytest.raises(tt.GradientError, match=r"(?s)test_mode.py.*culprit = tt.sqrt"):
        tt.autograd.grad(loss, x, create_graph=create_graph)


def test_anomaly_mode_passes_sound_gradients():
    x = tt.tensor([1.0, 4.0], requires_grad=True)
    with tt.autograd.detect_anomaly():
        tt.concat([tt.sqrt(x), x[:1]]).sum().backward()
    assert x.grad.tolist() == [1.5, 0.25]
