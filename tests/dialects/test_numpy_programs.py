"""Whole programs in NumPy. Each file in `cases/` holds its own assertions and `# error:` marks."""

import runpy
from pathlib import Path

import pytest

from tests.mypy_plugin.harness import CONFIG, check, found, marked

FOLDER = Path(__file__).with_name("cases")
CASES = {path.stem: path.read_text() for path in FOLDER.glob("numpy_*.py")}
WRONG = """
import numpy as np

def total() -> None:
    np.zeros((2, 3)) + np.zeros((4, 5))
"""


@pytest.fixture(scope="module")
def errors():
    return check(CASES, config=f"{CONFIG}[typedtensor]\nlibraries = numpy\n")


@pytest.mark.parametrize("name", sorted(CASES))
def test_errors_are_just_those_marked(errors, name):
    assert found(errors[name]) == marked(CASES[name]), errors[name]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_habits_run():
    runpy.run_path(str(FOLDER / "numpy_habits.py"))["run"]()


def test_without_the_setting_numpy_is_left_alone():
    assert check({"alone": WRONG, "beside": f"import typedtensor\n{WRONG}"}) == {
        "alone": [],
        "beside": [],
    }
