"""The slow tests of the NumPy dialect: each entry through mypy, and random programs."""

import numpy as np

from tests.dialects.numpy_examples import NUMPY, examples_of
from tests.dialects.through_mypy import Spelling, program
from tests.generated.flows import libraries, reproducers
from tests.generated.flows.statements import Program
from tests.generated.flows.verdicts import ROUNDED, SILENT, judge
from tests.mypy_plugin.harness import CONFIG, check, found, marked
from typedtensor._rules.specs import TensorSpec

HEADER = """
from typing import Literal, assert_type
import numpy as np
import scipy.linalg, scipy.spatial.distance, scipy.special
from jaxtyping import Float, Float64
rng, state = np.random.default_rng(), np.random.RandomState()

# SciPy has no rule for this, and the first of its overloads that fits gives float32.
def without_a_rule(x: Float[np.ndarray, "n n"]) -> Float64[np.ndarray, "n n"]:
    return scipy.linalg.tanm(x)
"""
OBJECTS = {
    np.random.Generator: "rng",
    np.random.RandomState: "state",
    **{type(getattr(np, name)): f"np.{name}" for name in ("r_", "c_", "mgrid", "ogrid")},
}


def source_of(value):
    if isinstance(value, np.ndarray):
        return f"np.zeros({value.shape}, np.{value.dtype})"
    if isinstance(value, np.generic):
        return f"np.zeros(1, np.{value.dtype})[0]"
    if isinstance(value, type) and issubclass(value, np.generic):
        return f"np.{np.dtype(value)}"
    if isinstance(value, type(np.sum)):
        return f"np.{value.__name__}"
    return OBJECTS.get(type(value))


def assertion(expression, spec):
    if not (isinstance(spec.dtype, str) and all(isinstance(size, int) for size in spec.shape)):
        rank = TensorSpec("float64", (len(spec.shape),))
        return assertion(f"np.zeros(({expression}.ndim,))", rank)
    sizes = ", ".join(f"Literal[{size}]" for size in spec.shape) or "()"
    wanted = f"np.ndarray[tuple[{sizes}], np.dtype[np.{spec.dtype}]]"
    return f"assert_type({expression if spec.shape else f'np.array({expression})'}, {wanted})"


def test_mypy_reaches_every_rule():
    source = program(NUMPY, Spelling(HEADER, "np", source_of, assertion), examples_of)
    errors = check({"calls": source}, config=CONFIG + libraries.NUMPY.settings)["calls"]
    lines = source.splitlines()
    # The stubs, too, refuse some operators for a receiver's dtype.
    agreeing = {(number, "misc") for number, code in marked(source) if code == "tensor-dtype"}
    wrong = sorted((found(errors) - agreeing) ^ marked(source))
    assert not wrong, "\n".join(f"{code}: {lines[number - 1]}" for number, code in wrong)


def test_random_programs_are_accepted_and_truly_typed():
    programs = [Program(seed, libraries.NUMPY) for seed in range(200)]
    findings, counts = judge(programs, libraries.NUMPY)
    # A value that may be a scalar or an array is lost silently, as the docs say.
    real = [reproducers.reduced(f) for f in findings if f.check not in (ROUNDED, SILENT)]
    assert "\n".join(map(reproducers.text, real)) == ""
    assert counts["exact types"] > 0.7 * counts["types"] > 1000
