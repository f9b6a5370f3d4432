# mypy: enable-error-code="tensor-untracked"
import copy
import random
from typing import Any, TypeVar, assert_type, cast
from typing import Literal as L

import numpy as np
import unruled
from common import B, D, F, K, N
from einops import rearrange

import typedtensor as tt
from typedtensor import Shape, Tensor, nn

X = TypeVar("X")
Array = np.ndarray[Shape[N, D], np.dtype[np.float32]]
Cube = np.ndarray[Shape[B, N, D], np.dtype[np.float32]]


class Trainer(unruled.Cluster):
    pass


def own(x: X) -> X:
    return x


def signatures_are_no_evidence(x: F[N, D], trainer: Trainer) -> F[K]:
    pooled: F[N] = unruled.pool(x)  # error: tensor-untracked
    stacked: F[L[2], N, D] = unruled.collate([x, x])  # error: tensor-untracked
    gathered: F[K, D] = trainer.gather(x)  # error: tensor-untracked
    padded, _ = unruled.pad(x, True)  # error: tensor-untracked
    padded @ x
    first, _ = unruled.pool((x, stacked))  # error: tensor-untracked
    first @ x
    next(unruled.shards(x)) + pooled  # error: tensor-untracked
    unruled.tree_map(lambda t: t.exp(), x) @ x  # error: tensor-untracked
    unruled.Box(x).flattened().get() @ gathered  # error: tensor-untracked
    nn.Linear(5, 2)(unruled.pad(x))  # error: tensor-untracked
    unruled.pool(x).no_such_method()  # error: tensor-untracked attr-defined
    next(map(unruled.pool, [x, x])) @ x  # error: tensor-untracked
    return unruled.pool(x)  # error: tensor-untracked


shrink = unruled.pool


def under_another_name(x: F[N, D]) -> F[K]:
    flip = rearrange
    assert_type(flip(x, "n d -> d n"), F[D, N])
    return shrink(x)  # error: tensor-untracked


def identities(x: F[N, D], layer: nn.Linear[D, K], loose: Any) -> None:
    assert_type(copy.copy(x), F[N, D])
    assert_type(copy.deepcopy([x]), list[F[N, D]])
    assert_type(cast(F[N, D], loose), F[N, D])
    assert_type(random.choice([x]), F[N, D])
    assert_type(next(iter({"x": x}.values())), F[N, D])
    assert_type(own(x), F[N, D])
    assert_type(unruled.softsign(x), F[N, D])
    assert_type(next(unruled.progress([x])), F[N, D])
    assert_type(unruled.pool(layer)(x), F[N, K])
    assert_type(unruled.pool(own)(x), F[N, D])
    with unruled.Box(x) as box:
        assert_type(box.get(), F[N, D])


def moved_axes(a: Array[N, D], cube: Cube[B, N, D]) -> F[N, D]:
    assert_type(tt.tensor(a.T), F[D, N])
    assert_type(cube.T, Cube[D, N, B])
    assert_type(cube.mT, Cube[B, D, N])
    assert_type(tt.tensor(a.transpose()), F[D, N])
    assert_type(cube.transpose(1, 2, 0), Cube[N, D, B])
    return tt.tensor(a.T)  # error: return-value


def other_changes(a: Array[N, D], axis: int) -> Array[D, N]:
    swapped: Array[D, N] = np.swapaxes(a, 0, 1)
    tt.tensor(swapped) @ tt.tensor(a.copy())
    tt.tensor(a.swapaxes(axis, 0)) @ tt.tensor(a)  # error: tensor-untracked
    tt.tensor(np.rot90(a)) @ tt.tensor(a)  # error: tensor-untracked
    tt.tensor(np.repeat(a, 2, axis=1)) @ tt.tensor(a)  # error: tensor-untracked
    tt.tensor(unruled.pool(a)) @ tt.tensor(a)  # error: tensor-untracked
    tt.tensor(rearrange(a, "n d -> d n")) @ tt.tensor(a)  # error: tensor-untracked
    return rearrange(a, "n d -> d n")


def kept_arrays(a: Array[N, D]) -> None:
    assert_type(tt.tensor(a.copy()), F[N, D])
    assert_type(tt.tensor(copy.deepcopy(a)), F[N, D])


def arrays_of_no_known_shape(x: F[N, D], noise: np.ndarray[Any, Any], loose: Tensor) -> None:
    x * noise  # error: tensor-untracked
    loose * noise
