# mypy: enable-error-code="tensor-untracked"
from common import B, D, F, Mask

import typedtensor as tt
from typedtensor import Tensor


def losses(x: F[B, D], keep: Mask[B], axis: int, grown: F[int, D], loose: Tensor) -> None:
    kept = x[keep]  # error: tensor-untracked
    x[axis : axis + 2]  # error: tensor-untracked
    x.reshape(loose.shape)  # error: tensor-untracked
    tt.exp(kept) @ x.T
    tt.concat([grown, x])
    loose + x
    x[keep].sum()  # error: tensor-untracked
    x.sum().item()
    tt.linalg.eigh(x.T @ x)
    tt.expect_shape(x[keep], x.shape)


def plain_sizes(width: int, d: D) -> None:
    tt.nn.Linear(d, 4 * width)
    for size in (width, 8):
        tt.nn.Linear(d, size)  # error: tensor-untracked
    tt.nn.Linear(d, 4 * d)
    tt.nn.Linear(d, int(tt.ones(()).item()))  # error: tensor-untracked
