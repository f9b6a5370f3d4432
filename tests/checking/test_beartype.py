"""Tensor hints under beartype's own decorator, and in its exceptions."""

from typing import Literal, TypeVar

import pytest
from beartype import beartype
from beartype.roar import BeartypeCallHintViolation
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import Shape, Tensor, float32

FORMS = {
    "bare": (lambda hint: hint, lambda x: x),
    "list": (lambda hint: list[hint], lambda x: [x]),
    "optional": (lambda hint: hint | None, lambda x: x),
}


def accepts(hint, value):
    @beartype
    def function(x: hint): ...

    try:
        function(value)
    except BeartypeCallHintViolation:
        return False
    return True


@pytest.mark.parametrize(("form", "pack"), FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "define", [TypeAliasType, lambda name, size: TypeVar(name, bound=size)], ids=["alias", "bound"]
)
def test_sizes_of_one_name_are_not_confused(form, pack, define):
    for width in (2, 3):
        hint = form(Tensor[float32, Shape[define("Width", Literal[width])]])
        assert [n for n in (2, 3) if accepts(hint, pack(tt.ones(n)))] == [width]


def test_two_variables_of_one_name_are_not_one():
    first, second = (TypeVar(name, bound=int) for name in ["Side"] * 2)
    assert not accepts(Tensor[float32, Shape[first, first]], tt.ones(2, 3))
    assert accepts(Tensor[float32, Shape[first, second]], tt.ones(2, 3))
    assert repr(Tensor[float32, Shape[second, second]]) == "Tensor[float32, Shape[Side, Side]]"


def test_reporting_a_container_does_not_print_its_tensors(monkeypatch):
    @tt.checked
    def function(x: list[Tensor[float32, Shape[Literal[2]]]]): ...

    printed = []
    monkeypatch.setattr(Tensor, "__repr__", lambda self: printed.append(self) or "")
    with pytest.raises(BeartypeCallHintViolation, match=r'"x"\[50\] has shape \(3,\)'):
        function([tt.ones(2)] * 50 + [tt.ones(3)])
    assert not printed
