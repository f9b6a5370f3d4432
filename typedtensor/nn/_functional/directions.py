"""Vectors taken for their direction alone."""

from typing import Any

from typedtensor._ops.arguments import narrowed, widened
from typedtensor._ops.linalg.norms import vector_norm
from typedtensor._ops.refusal import op
from typedtensor._ops.signatures import AnyShape, FloatT, S
from typedtensor._ops.views import broadcast_to
from typedtensor._tensor import Tensor
from typedtensor.nn._functional.checks import accept, constant


@op
def normalize(
    input: Tensor[FloatT, S], p: float = 2.0, axis: int | tuple[int, ...] = 1, eps: float = 1e-12
) -> Tensor[FloatT, S]:
    """Divide the vectors along `axis` by their `p`-norm, or by `eps` if that is larger.

    Examples
    --------
    >>> tt.nn.functional.normalize(tt.tensor([[0.0, 3.0], [0.0, 0.0]])).tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    accept("normalize", input, axis=axis)
    return narrowed(_unit(input, p, axis, constant("normalize", "eps", eps)), input)


@op
def cosine_similarity(
    x1: Tensor[FloatT], x2: Tensor, axis: int = 1, eps: float = 1e-8
) -> Tensor[FloatT, AnyShape]:
    """The cosine of the angle between the vectors along `axis`, which the result lacks.

    The other axes broadcast. A norm counts as at least `eps`, so a zero vector gives 0.

    Examples
    --------
    >>> tt.nn.functional.cosine_similarity(tt.eye(2), tt.tensor([0.0, -5.0]), axis=-1).tolist()
    [0.0, -1.0]
    """
    accept("cosine_similarity", x1, x2, axis=axis)
    eps, rank = constant("cosine_similarity", "eps", eps), max(x1.ndim, x2.ndim)
    left, right = (
        _unit(broadcast_to(x, (1,) * (rank - x.ndim) + x.shape), 2, axis, eps) for x in (x1, x2)
    )
    return narrowed((left * right).sum(axis), x1)


def _unit(x: Tensor, p: float, axis: int | tuple[int, ...], eps: float) -> Tensor[Any, Any]:
    x = widened(x)
    return x / vector_norm(x, axis=axis, keepdims=True, ord=p).clamp_min(eps)
