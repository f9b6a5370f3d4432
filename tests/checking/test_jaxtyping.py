"""jaxtyping's annotations, under its own decorator and under `checked`."""

from dataclasses import dataclass

import jaxtyping
import numpy as np
import pytest
from beartype import beartype
from beartype.roar import BeartypeCallHintViolation
from jaxtyping import Float, jaxtyped

import typedtensor as tt
from typedtensor import Tensor
from typedtensor._dtypes import ALL

DECORATORS = {"jaxtyped": jaxtyped(typechecker=beartype), "checked": tt.checked}
KINDS = {
    "Bool": tt.bool,
    "Float": tt.Floating,
    "Integer": tt.Integer,
    "Complex": tt.Complex,
    "Num": tt.Number,
    "Shaped": tt.DType,
    "BFloat16": tt.bfloat16,
    "UInt16": tt.uint16,
}

pytestmark = pytest.mark.parametrize("decorate", DECORATORS.values(), ids=DECORATORS)


def passes(function, *args):
    try:
        function(*args)
    except (jaxtyping.TypeCheckError, BeartypeCallHintViolation):
        return False
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_every_dtype(decorate, kind):
    hint = getattr(jaxtyping, kind)[Tensor, "n"]

    @decorate
    def function(x: hint): ...

    accepted = [dtype for dtype in ALL if passes(function, tt.zeros((2,), dtype=dtype))]
    assert accepted == [dtype for dtype in ALL if issubclass(dtype, KINDS[kind])]


@pytest.mark.parametrize(
    ("first", "given", "second", "fits", "does_not"),
    [
        ("b d", (2, 3), "d", (3,), (2,)),
        ("in out", (2, 3), "rows=2 out", (2, 3), (3, 3)),
        ("*b d", (2, 3, 4), "*b", (2, 3), (3,)),
        ("... d", (2, 3, 4), "_ d", (9, 4), (4,)),
        ("n", (3,), "#n", (1,), (2,)),
        ("#n", (1,), "n n", (3, 3), (3, 1)),
        ("n m", (2, 3), "2*n+m-1", (6,), (7,)),
        ("m n", (2, 5), "min(m,n)", (2,), (5,)),
        ("m n", (2, 5), "#max(m,n)+1 m", (6, 2), (5, 2)),
        ("n", (9,), "min(n,{size})", (5,), (9,)),
        ("n", (3,), "n**2 n%2", (9, 1), (6, 1)),
        ("a", (6,), "a/2", (3,), (2,)),
        ("a", (5,), "a/2*2", (5,), (4,)),
        ("a", (5,), "a//2 round(a*0.4)", (2, 2), (2, 3)),
        ("*#b", (3, 1), "*#b", (4,), (2, 4)),
        ("*b", (3, 4), "*#b", (3, 1), (2, 3, 4)),
        ("*#b", (3, 1), "*b", (3, 4), (4,)),
        ("", (), "{size}+1", (6,), (5,)),
    ],
)
def test_each_kind_of_axis(decorate, first, given, second, fits, does_not):
    @decorate
    def function(x: Float[Tensor, first], y: Float[Tensor, second], size=5): ...

    assert passes(function, tt.zeros(given), tt.zeros(fits))
    assert not passes(function, tt.zeros(given), tt.zeros(does_not))


def test_a_true_division_is_not_floored(decorate):
    whole, half = Float[Tensor, "a"], Float[Tensor, "a/2"]

    @decorate
    def halve(x: whole) -> half:
        return x[: len(x) // 2]

    assert passes(halve, tt.zeros(4))
    assert not passes(halve, tt.zeros(5))


def test_arrays_of_other_libraries_share_the_names(decorate):
    array, tensor = Float[np.ndarray, "n"], Float[Tensor, "n"]

    @decorate
    def convert(x: array, size) -> tensor:
        return tt.zeros((size,))

    assert passes(convert, np.zeros(2), 2)
    assert not passes(convert, np.zeros(2), 3)
    assert not passes(convert, np.zeros(2, int), 2)


def test_a_nested_alias_keeps_its_axes_and_its_dtype(decorate):
    pose = jaxtyping.Float32[Tensor, "joints 3"]
    clip = jaxtyping.Shaped[pose, "frames"]

    @decorate
    def function(x: clip, y: pose): ...

    assert passes(function, tt.zeros((7, 5, 3)), tt.zeros((5, 3)))
    assert not passes(function, tt.zeros((7, 5, 3)), tt.zeros((7, 3)))
    assert not passes(function, tt.zeros((5, 3)), tt.zeros((5, 3)))
    assert not passes(function, tt.zeros((7, 5, 3), dtype=tt.float64), tt.zeros((5, 3)))


def test_fields_share_their_names(decorate):
    bins, ends = Float[Tensor, "e-1"], Float[Tensor, "e"]

    @dataclass
    class Edges:
        edges: ends

    @decorate
    @dataclass
    class Histogram(Edges):
        counts: bins

    assert passes(Histogram, tt.zeros(5), tt.zeros(4))
    assert not passes(Histogram, tt.zeros(5), tt.zeros(5))
