"""Each file in `cases/` holds its own `assert_type` calls and `# error: CODE` marks."""

import inspect
import re
from pathlib import Path

import pytest

from tests.mypy_plugin.harness import check, found, marked
from typedtensor import nn
from typedtensor.mypy_plugin.hooks.layers import DEFAULTS

CASES = {path.stem: path.read_text() for path in Path(__file__).with_name("cases").glob("*.py")}


@pytest.fixture(scope="module")
def errors():
    return check(CASES)


@pytest.mark.parametrize("name", sorted(CASES))
def test_errors_are_just_those_marked(errors, name):
    assert found(errors[name]) == marked(CASES[name]), errors[name]


@pytest.mark.parametrize("code", ["tensor-broadcast", "tensor-reshape", "tensor-untracked"])
def test_a_note_says_the_fix(errors, code):
    notes = [error.note for file in errors.values() for error in file if error.code == code]
    assert notes
    assert all(notes)


def test_a_message_names_the_operator_and_the_shapes(errors):
    first = next(error for error in errors["operators"] if error.code == "tensor-broadcast")
    assert first.message == '"-" broadcasts (N, 1) with (N,) to (N, N)'
    assert "write y[None, :]" in first.note


def test_a_message_names_the_part_of_an_argument(errors):
    messages = "\n".join(error.message for error in errors["structures"])
    assert 'item 1 of argument "items" has shape (4,)' in messages
    assert '"state" of argument "other" has shape (8, 3)' in messages


def test_a_message_does_not_say_that_a_name_is_itself(errors):
    messages = [error.message for file in errors.values() for error in file]
    assert any(", to match " in message for message in messages)
    assert not any(re.search(r"\b(\w+) is \1 from", message) for message in messages)


def test_a_method_goes_by_its_own_name_in_mypys_messages(errors):
    (error,) = [error for error in errors["habits"] if error.code == "call-overload"]
    assert '"max" of "Tensor"' in error.message


def test_a_line_is_blamed_once_however_often_mypy_visits_it(errors):
    for file in errors.values():
        places = [(error.line, error.code) for error in file]
        assert len(set(places)) == len(places)


def test_the_plugin_knows_every_default_that_decides_a_shape():
    layers = [layer for layer in vars(nn).values() if inspect.isclass(layer)]
    defaults = {
        (name, parameter.default)
        for layer in layers
        if issubclass(layer, nn.Module) and not issubclass(layer, list | dict)
        for name, parameter in inspect.signature(layer.__init__).parameters.items()
        if parameter.default not in (None, parameter.empty)
        for base in layer.__mro__
        if inspect.get_annotations(base).get(name) in getattr(base, "__parameters__", ())
    }
    assert defaults == set(DEFAULTS.items())
