"""The package switch, the pytest option and the environment variable."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from beartype.roar import BeartypeCallHintViolation

import typedtensor as tt

MODEL = '''
"""A package that knows nothing of `checked`."""
from __future__ import annotations
import dataclasses, typing
from typedtensor import Shape, Tensor, float32

N = typing.TypeVar("N", bound=int)
Vector = Tensor[float32, Shape[N]]

def add(x: Vector, y: Vector) -> Vector:
    return x + y

def nested(x, y):
    def inner(x: Vector, y: Vector): ...
    inner(x, y)

class Layer:
    @staticmethod
    def add(x: Vector, y: Vector): ...

@dataclasses.dataclass
class Pair:
    x: Vector
    y: Vector

class Row(typing.NamedTuple):
    x: Vector
    y: Vector

def partly(x: Vector, y: Vector, z: Unimported = None) -> Unimported: ...

@typing.no_type_check
def exempt(x: Vector, y: Vector):
    return "ran"
'''
TESTS = """
import pytest
import typedtensor as tt
from shop import model

def helper(x: model.Vector, y: model.Vector): ...

@pytest.mark.parametrize("function", [model.add, lambda x, y: helper(x, y)])
def test_broadcast(function):
    function(tt.zeros((2,)), tt.zeros((1,)))
"""
TWO, ONE = tt.zeros((2,)), tt.zeros((1,))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    package = tmp_path / "shop"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "model.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield package
    for name in ("shop", "shop.model"):
        sys.modules.pop(name, None)


def python(*arguments, cwd):
    root = str(Path(tt.__file__).parent.parent)
    environment = os.environ | {"PYTHONPATH": root, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True).stdout


@pytest.mark.parametrize("from_inside", [False, True])
def test_one_call_checks_a_package(shop, from_inside):
    if from_inside:
        (shop / "__init__.py").write_text("import typedtensor\ntypedtensor.check_package(__name__)")
    else:
        tt.check_package("shop")
    model = importlib.import_module("shop.model")
    assert model.exempt(TWO, ONE) == "ran"
    with pytest.warns(UserWarning, match="of partly.*'Unimported' is not defined"):
        model.partly(TWO, TWO)
    for function in (model.add, model.partly, model.nested, model.Layer.add, model.Pair, model.Row):
        function(TWO, TWO)
        with pytest.raises(BeartypeCallHintViolation):
            function(TWO, ONE)


def test_the_hook_can_be_removed_and_refuses_to_come_late(shop):
    tt.check_package("shop")()
    assert importlib.import_module("shop.model").add(TWO, ONE).shape == (2,)
    with pytest.raises(ImportError, match=r"shop\.model"):
        tt.check_package("shop")
    with pytest.raises(ValueError, match="names of packages"):
        tt.check_package("shop/model.py")


def test_the_environment_variable_turns_everything_off(shop, monkeypatch):
    monkeypatch.setenv("TYPEDTENSOR_CHECK", "0")
    tt.check_package("shop")
    model = importlib.import_module("shop.model")
    assert tt.checked(model.add) is model.add
    assert model.add(TWO, ONE).shape == (2,)


def test_the_pytest_option(shop):
    (shop / "test_model.py").write_text(TESTS)
    (shop / "conftest.py").write_text("from shop import model")
    run = ["-m", "pytest", "-q", "-p", "_typedtensor_pytest", "--typedtensor-check=shop"]
    report = python(*run, cwd=shop.parent)
    assert "2 failed" in report
    assert 'In add(), argument "y"' in report
    assert 'In helper(), argument "y"' in report


def test_pytest_without_the_option_imports_nothing(tmp_path):
    test = "import sys\ndef test_light():\n    assert 'numpy' not in sys.modules"
    (tmp_path / "test_light.py").write_text(test)
    assert "1 passed" in python("-m", "pytest", "-p", "_typedtensor_pytest", cwd=tmp_path)


def test_optional_packages_are_not_needed(shop):
    program = """
import sys
sys.modules["hypothesis"] = None
import typedtensor as tt
from typedtensor.testing import assert_close, gradcheck
from shop.model import add
x = tt.ones((2,))
assert_close(tt.checked(add)(x, x), [2.0, 2.0])
print(gradcheck(tt.exp, x), "beartype" in sys.modules)
try:
    from typedtensor.testing import from_annotations
except ImportError as error:
    print(error)
"""
    output = python("-c", program, cwd=shop.parent)
    assert output.startswith("True False\n")
    assert "needs Hypothesis" in output
