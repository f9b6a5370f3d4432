import numpy as np
import pytest

from typedtensor._kernels import dispatch, threads


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    """An odd count gives uneven parts, and tests the pool on a machine with one CPU too."""
    monkeypatch.setattr(threads, "_requested_threads", 3)


@pytest.fixture(params=["numpy", "numba"])
def path(request, monkeypatch):
    """Runs a test on the NumPy loops, and again on the compiled ones."""
    is_compiled = request.param == "numba"
    loops = pytest.importorskip("typedtensor._kernels.compiled").LOOPS if is_compiled else {}
    monkeypatch.setattr(dispatch, "compiled_loops", lambda: loops)
    return request.param
