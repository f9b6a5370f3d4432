"""Whole programs in PyTorch, under `mypy --strict`. Each expects the errors that it marks."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.dialects.through_mypy import Spelling, program
from tests.mypy_plugin.harness import CONFIG, check, found, marked
from tests.peers.torch_dialect.examples import examples_of
from tests.peers.torch_dialect.library import TORCH
from typedtensor._rules.torch import DIALECT

FOLDER = Path(__file__).with_name("cases")
CASES = {path.stem: path.read_text() for path in FOLDER.glob("*.py")}


def source_of(value):
    if isinstance(value, torch.Tensor):
        return f"torch.zeros({tuple(value.shape)}, dtype={value.dtype})"
    if isinstance(value, np.ndarray):
        return f"np.zeros({value.shape}, np.{value.dtype})"
    return str(value) if isinstance(value, torch.dtype) else None


def assertion(expression, spec):
    """An axis out of range is refused only if the rank is known."""
    return f"{expression}.swapaxes(0, 9)  # error: tensor-shape"


def listed_examples(path):
    examples = examples_of(path)
    return [examples] if isinstance(examples, str) else examples


@pytest.fixture(scope="module")
def calls():
    """A call of each entry that gives tensors. The cases have the layers and the queries."""
    skipped = (*DIALECT.queries, "cuda", "pin_memory")
    paths = [
        path
        for path in (*DIALECT.functions, *DIALECT.methods, *DIALECT.attributes)
        if path.rpartition(".")[2] not in skipped
    ]
    spelling = Spelling("import numpy as np\nimport torch\n", "torch", source_of, assertion)
    return program(TORCH, spelling, listed_examples, paths)


@pytest.fixture(scope="module")
def errors(calls):
    config = f"{CONFIG}[typedtensor]\nlibraries = numpy, torch\n"
    return check({**CASES, "calls": calls}, config=config)


@pytest.mark.parametrize("name", sorted(CASES))
def test_errors_are_just_those_marked(errors, name):
    assert found(errors[name]) == marked(CASES[name]), errors[name]


def test_mypy_reaches_every_rule(errors, calls):
    ours = {(line, code) for line, code in found(errors["calls"]) if code.startswith("tensor-")}
    lines, wrong = calls.splitlines(), sorted(ours ^ marked(calls))
    assert not wrong, "\n".join(f"{code}: {lines[number - 1]}" for number, code in wrong)


def test_the_habits_run():
    runpy.run_path(str(FOLDER / "torch_habits.py"))["run"]()
