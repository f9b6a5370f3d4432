"""Find a broadcasting bug with no test data and no assertion: `pytest` this file.

`from_annotations` draws arguments that fit a function's annotations, and checks that the result
fits too.
"""

from typing import TypeVar

import pytest
from beartype.roar import BeartypeCallHintReturnViolation
from hypothesis import settings

from typedtensor import Shape, Tensor, float32
from typedtensor.testing import from_annotations

N = TypeVar("N", bound=int)
D = TypeVar("D", bound=int)
Points = Tensor[float32, Shape[N, D]]
Vector = Tensor[float32, Shape[N]]


def residuals(x: Points[N, D], weights: Vector[D], targets: Vector[N]) -> Vector[N]:
    return (x * weights).sum(axis=1) - targets


def buggy_residuals(x: Points[N, D], weights: Vector[D], targets: Vector[N]) -> Vector[N]:
    # (N, 1) - (N,) is (N, N). mypy sees it too, and is told to look away.
    return (x * weights).sum(axis=1, keepdims=True) - targets  # type: ignore[tensor-broadcast, return-value]


repeatable = settings(derandomize=True, deadline=None)

test_residuals = repeatable(from_annotations(residuals))


def test_the_bug_is_found_and_shrunk() -> None:
    search = repeatable(from_annotations(buggy_residuals, min_size=1))
    with pytest.raises(BeartypeCallHintReturnViolation, match=r"shape \(1, 1\), but \(N,\)"):
        search()
