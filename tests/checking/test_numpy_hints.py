"""`np.ndarray[Shape, DType]` under `checked`, which shares its names with tensors."""

from typing import Any, Literal, TypeVar

import numpy as np
import numpy.typing as npt
import pytest
from beartype.roar import BeartypeCallHintViolation

import typedtensor as tt
from typedtensor import Shape, Tensor

N = TypeVar("N", bound=int)
Double = np.dtype[np.float64]


@tt.checked
def weigh(
    rows: np.ndarray[tuple[N, Literal[3]], Double], weights: Tensor[tt.float32, Shape[N]], size: int
) -> np.ndarray[tuple[N], np.dtype[Any]]:
    return np.zeros(size)


def test_an_array_and_a_tensor_share_a_name():
    assert weigh(np.zeros((2, 3)), tt.zeros(2), 2).shape == (2,)
    with pytest.raises(BeartypeCallHintViolation, match='"weights"'):
        weigh(np.zeros((2, 3)), tt.zeros(4), 2)
    with pytest.raises(BeartypeCallHintViolation, match='"rows"'):
        weigh(np.zeros((2, 4)), tt.zeros(2), 2)
    with pytest.raises(BeartypeCallHintViolation, match=r"\(5,\)"):
        weigh(np.zeros((2, 3)), tt.zeros(2), 5)


@pytest.mark.parametrize("rows", [np.zeros((2, 3), int), tt.zeros(2, 3), [[0.0] * 3] * 2])
def test_the_class_and_the_dtype_are_checked(rows):
    with pytest.raises(BeartypeCallHintViolation):
        weigh(rows, tt.zeros(2), 2)


@pytest.mark.parametrize(
    "hint", [npt.NDArray[np.float64], np.ndarray[tuple[int], Double], np.ndarray[str, Double]]
)
def test_a_hint_without_names_or_numbers_asks_no_shape(hint):
    @tt.checked
    def rank(x: hint):
        return x.ndim

    assert rank(np.zeros((2, 3))) == 2
