"""mypy accepts each correct twin, which also runs as declared, and refuses each buggy one."""

import numpy as np
import pytest

import typedtensor as tt
from tests.mypy_plugin import twins
from tests.mypy_plugin.harness import check

CORRECT, BUGGY = twins.read("correct"), twins.read("buggy")
# mypy's own codes for a shape that reaches a `return` or an argument.
CODES = {"return-value", "arg-type"} | {
    f"tensor-{kind}" for kind in ("shape", "dtype", "broadcast", "reshape")
}


@pytest.fixture(scope="module")
def errors():
    sides = {"correct": CORRECT, "buggy": BUGGY}
    return check(
        {
            f"{name}_{side}": twins.expand(program)
            for side, programs in sides.items()
            for name, program in programs.items()
        }
    )


@pytest.mark.parametrize("name", CORRECT)
def test_only_the_buggy_twin_is_refused(errors, name):
    assert errors[f"{name}_correct"] == []
    assert errors[f"{name}_buggy"][0].code in CODES


@pytest.mark.parametrize("name", CORRECT)
def test_the_correct_twin_gives_what_it_declares(name):
    *parameters, declared = twins.interface(CORRECT[name])
    rng = np.random.default_rng(0)
    arguments = [tt.tensor(rng.uniform(0.1, 2, shape).astype(dtype)) for dtype, shape in parameters]
    program = {"__name__": name}
    exec(twins.expand(CORRECT[name]), program)
    result = program["f"](*arguments)
    assert (result.dtype.__name__, result.shape) == declared
