# ruff: noqa: F722, F821
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, assert_type
from typing import Literal as L

import jaxtyping
import numpy as np
from common import B, D, F, K
from jaxtyping import Bool, Float, Float32, Int, Shaped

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


Pose = Float32[Tensor, "joints 3"]
Clip = Shaped[Pose, "frames"]
Point = Float[Tensor, "3"]
MaybePair = Float32[Tensor, "2"] | None
Stack = Float32[Tensor, "*rest d"]


def centres(clip: Float[Pose, "frames"]) -> Float32[Tensor, "frames 3"]:
    return clip.mean(1)


def mean_pose(clip: Float[Pose, "frames"]) -> Float32[Tensor, "joints 3"]:
    return clip.mean(1)  # error: return-value


def first_pose(clips: Shaped[Clip, "b"], weights: Float32[Tensor, "frames"]) -> Pose:
    clips[0, 0, :, 0] * weights  # error: tensor-shape
    return clips[0, 0]


def moved(clip: Clip, to: Pose | None = None) -> Clip:
    return clip if to is None else clip + to


def spelled_out(x: Float[Float32[Tensor, "3"], "2"], y: Float32[Point | None, "4"]) -> None:
    assert_type(x, F[L[2], L[3]])
    assert_type(y, F[L[4], L[3]] | None)


def last_axis_summed(x: Float32[Stack, "b"]) -> Float32[Tensor, "b *rest"]:
    return x.sum(axis=-1)


def alias_meets_a_fixed_size(pose: Pose, others: list[Pose]) -> Pose:
    return nn.Linear(17, 5)(pose.T).T


def over_our_own_alias(x: Float32[F[B, D], "2 3"]) -> None:
    assert_type(x, F[L[2], L[3]])


def aliases_in_other_places(anything: object, pair: Float32[MaybePair, "4"], point: Point) -> None:
    Row = Float32[Tensor, "5"]
    rows: Float32[Row, 2] = tt.ones((2, 5))
    assert_type(rows, F[L[2], L[5]])
    assert_type(pair, F[L[4], L[2]] | None)
    point + tt.ones(4)  # error: tensor-shape
    if isinstance(anything, Pose):
        anything.sum()


def nested_calls(clip: F[L[7], L[5], L[3]]) -> None:
    assert_type(centres(clip), F[L[7], L[3]])
    assert_type(first_pose(clip[None], tt.ones(7)), F[L[5], L[3]])
    assert_type(moved(clip, clip[0]), F[L[7], L[5], L[3]])
    assert_type(last_axis_summed(clip), F[L[7], L[5]])
    alias_meets_a_fixed_size(tt.ones((17, 3)), [clip[0], clip[:, 0]])
    centres(clip[0])  # error: tensor-shape
    centres(clip.mT)  # error: tensor-shape
    centres(clip.astype(tt.float64))  # error: tensor-dtype
    moved(clip, clip[:, 0])  # error: tensor-shape


@dataclass
class Histogram:
    counts: Float[Tensor, "e-1"]
    edges: Float[Tensor, "e"]

    def widths(self) -> Float[Tensor, "4"]:
        self.edges = tt.ones(5)
        return self.edges[1:] - self.edges[:-1]


@dataclass
class Weighted(Histogram):
    weights: Float[Tensor, "e"] | None = None
    spare: Float[Tensor, "k"] = field(default_factory=lambda: tt.ones(2))


class Skeleton(NamedTuple):
    pose: Pose
    visible: Bool[Tensor, "joints"]


def fields(four: F[L[4]], five: F[L[5]], pose: F[B, L[3]]) -> None:
    Histogram(four, five).edges + five
    replace(Weighted(four, edges=five, weights=five), counts=five, edges=tt.ones(6), weights=None)
    assert_type(Skeleton(pose, pose[:, 0] > 0).pose[0], F[L[3]])
    Histogram(five, five)  # error: tensor-shape
    Weighted(four, five, four)  # error: tensor-shape
    Skeleton(pose, five > 0)  # error: tensor-shape
