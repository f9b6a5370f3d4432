# ruff: noqa: F722, F821
from typing import Annotated, Any, assert_type
from typing import Literal as L

import jaxtyping
import numpy as np
from common import B, D, F, K
from jaxtyping import Bool, Float, Float32, Int

import typedtensor as tt
from typedtensor import Tensor, nn


def project(x: Float[Tensor, "b d"], w: Float[Tensor, "d k"]) -> Float[Tensor, "b k"]:
    x @ w.T  # error: tensor-shape
    tt.bitwise_not(x)  # error: tensor-dtype
    return x @ w


def transposed(x: Float[Tensor, "b d"]) -> Float[Tensor, "b d"]:
    return x.T  # error: return-value


def pooled(x: Float32[Tensor, "*batch d"]) -> Float32[Tensor, "*batch"]:
    return x.sum(axis=-1)


def same(x: Float32[Tensor, "*shape"], y: Float32[Tensor, "*shape"]) -> Float32[Tensor, "*shape"]:
    return x + y


def differences(x: jaxtyping.Float32[Tensor, "n"]) -> Float32[Tensor, "n-1"]:
    return x[1:] - x[:-1]


def doubled(x: Float32[Tensor, "n 3"]) -> Float32[Tensor, "2*n channels=3"]:
    return tt.concat([x, x])


def loose(x: Float[Tensor, "... _ 3"], y: Float[Tensor, "..."]) -> Float[Tensor, ""]:
    return x.sum() + y.sum()


def fixed(x: Float32[Tensor, "3"], y: Float32[Tensor, "#n {size}"]) -> Bool[Tensor, "3"]:
    return x > y.sum()


def named_only_in_the_result(x: Float[Tensor, "b 8"]) -> Float[Tensor, "b classes"]:
    hidden: Float[Tensor, "b width"] = nn.Linear(8, 4)(x)
    return nn.Linear(4, 2)(hidden)


def labels(x: Float[Tensor, "b c"]) -> Int[Tensor, "b"]:
    return x.argmax(axis=1)


def ours(x: F[B, D], w: F[D, K]) -> F[B, K]:
    project(w, x)  # error: tensor-shape
    project(x.astype(tt.int64), w)  # error: tensor-dtype
    return project(x, w)


def theirs(x: Float[Tensor, "n m"]) -> Float[Tensor, "n n"]:
    ours(x, x)  # error: tensor-shape
    return ours(x, x.T)


def calls(x: F[B, L[5], L[3]]) -> None:
    assert_type(pooled(x), F[B, L[5]])
    assert_type(same(x, x), F[B, L[5], L[3]])
    assert_type(differences(x[0, 0]), F[L[2]])
    assert_type(doubled(x[0]), F[L[10], L[3]])
    loose(x, x)
    fixed(x[0, 0], x[0])
    same(x, x.mT)  # error: tensor-shape
    loose(x.mT, x)  # error: tensor-shape
    fixed(x[0, :, 0], x[0])  # error: tensor-shape


def other_annotations(
    x: Annotated[F[B], "b d"], count: Annotated[int, "n"], array: Float[np.ndarray[Any, Any], "b d"]
) -> None:
    assert_type(x, F[B])
    assert_type(count, int)
    assert_type(array, np.ndarray[Any, Any])
