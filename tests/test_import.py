import subprocess
import sys

import pytest

import typedtensor as tt


def modules_after(code):
    program = f"{code}\nimport sys\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def test_the_library_loads_no_checker_and_nothing_optional():
    loaded = modules_after("import typedtensor as tt\nassert 'exp' in dir(tt)\ntt.ones(3).exp()")
    assert "typedtensor.optim" in loaded
    assert loaded.isdisjoint({"mypy", "beartype", "numba", "hypothesis", "jaxtyping", "scipy"})
    assert "einops" not in loaded


def test_the_plugin_does_not_load_numpy():
    assert "numpy" not in modules_after("import typedtensor.mypy_plugin.dispatch")


@pytest.mark.parametrize(
    "code",
    [
        "from typedtensor.nn import Linear\nLinear(2, 3)",
        "from typedtensor.fft import fftfreq\nfftfreq(4)",
        "from typedtensor import *\nones(2)",
    ],
)
def test_any_way_in_works(code):
    assert "typedtensor._exports" in modules_after(code)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="'typedtensor' has no attribute 'onse'"):
        tt.onse  # noqa: B018
