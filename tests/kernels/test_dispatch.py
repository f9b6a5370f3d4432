import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest

from typedtensor import _kernels
from typedtensor._kernels import dispatch


def test_every_compiled_loop_stands_in_for_a_reference_with_its_parameters():
    compiled = pytest.importorskip("typedtensor._kernels.compiled").LOOPS
    references = {
        value.name: value.reference
        for module in pkgutil.iter_modules(_kernels.__path__, "typedtensor._kernels.")
        for value in vars(import_module(module.name)).values()
        if isinstance(value, dispatch.Loop)
    }
    for name, loop in compiled.items():
        if name in references:
            assert inspect.signature(loop.py_func) == inspect.signature(references[name])
        elif not name.startswith(("tiled_", "row_dots")):
            assert getattr(np, name).__name__ == name


def test_only_large_packed_float32_is_compiled(path):
    x = np.ones(4 * _kernels.LARGE, np.float32)
    assert (dispatch.choose_compiled("exp", [x]) is not None) == (path == "numba")
    for other in x[:100], x[::2], x.astype(np.float64):
        assert dispatch.choose_compiled("exp", [other]) is None
