"""Python 3.14 evaluates an annotation when it is read, so it may name what does not exist yet."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypedDict, TypeVar

import pytest
from beartype.roar import BeartypeCallHintViolation

import typedtensor as tt
from typedtensor import Shape, Tensor, float32, nn

if TYPE_CHECKING:
    from decimal import Decimal

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are not deferred")

N = TypeVar("N", bound=int)
Pair = Tensor[float32, Shape[Literal[2]]]


def test_a_method_may_name_its_class_and_a_shape_a_later_size():
    class Net(nn.Module):
        @tt.checked
        def joined(self, other: Net, x: Tensor[float32, Shape[Width]]) -> Net:  # noqa: F821
            return other

    Width = Literal[2]  # noqa: F841
    assert isinstance(Net().joined(Net(), tt.ones(2)), Net)
    for wrong in [(1, tt.ones(2)), (Net(), tt.ones(3))]:
        with pytest.raises(BeartypeCallHintViolation):
            Net().joined(*wrong)


@pytest.mark.parametrize(
    "decorate",
    [
        lambda cls: tt.checked(dataclass(cls)),
        lambda cls: dataclass(tt.checked(cls)),
        lambda cls: tt.checked(dataclass(cls, slots=True)),
    ],
)
def test_a_dataclass_may_name_itself(decorate):
    @decorate
    class Node:
        x: Tensor[float32, Shape[N]]
        rest: list[Tensor[float32, Shape[N]]] | Node | None = None  # noqa: F821

    assert Node(tt.ones(2), Node(tt.ones(3), [tt.ones(3)])).rest.x.shape == (3,)
    for wrong in (1, [tt.ones(3)]):
        with pytest.raises(BeartypeCallHintViolation):
            Node(tt.ones(2), wrong)


def test_a_field_for_type_checkers_leaves_the_others_checked():
    class Row(NamedTuple):
        x: Pair
        cost: Decimal

    class Entry(TypedDict):
        x: Pair
        cost: Decimal

    @dataclass
    class Box(Generic[N]):
        x: Tensor[float32, Shape[N]]
        cost: Decimal

    @tt.checked
    def take(value: Row | Entry | Box[Literal[2]]): ...

    for kind in (Row, Entry, Box):
        take(kind(x=tt.ones(2), cost=1))
        with pytest.raises(BeartypeCallHintViolation):
            take(kind(x=tt.ones(3), cost=1))


def test_a_name_that_stays_undefined_is_an_error_of_the_call():
    @tt.checked
    def price(cost: Decimal): ...

    with pytest.raises(NameError, match=r'argument "cost".*Decimal'):
        price(1)


def test_a_checked_package_skips_only_what_it_cannot_read(tmp_path, monkeypatch):
    (tmp_path / "deferred.py").write_text("def scale(cost: Missing, times: int): ...")
    monkeypatch.syspath_prepend(tmp_path)
    remove_hook = tt.check_package("deferred")
    try:
        from deferred import scale
    finally:
        remove_hook()
        sys.modules.pop("deferred", None)
    with pytest.warns(UserWarning, match="Missing"):
        scale(1, 2)
    with pytest.raises(BeartypeCallHintViolation):
        scale(1, "2")


def test_modules_and_custom_ops_need_no_annotation_to_be_readable():
    class Net(nn.Module):
        def __init__(self, rate: Decimal | int = 0):
            self.rate = rate

    def double(x: Tensor, unused: Decimal | None = None) -> Tensor:
        return 2 * x

    assert repr(Net(3)) == "Net(rate=3)"
    op = tt.autograd.custom_op(double, lambda g, result, x, unused: 2 * g)
    assert tt.grad(op)(tt.tensor(1.0)).item() == 2
