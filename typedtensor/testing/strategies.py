"""Hypothesis strategies for dtypes, shapes and tensors, built on its NumPy strategies.

Unless `elements` says otherwise, values are finite and within ±10, so that a test fails for a
wrong shape or formula and not for an overflow.
"""

from typing import Any, Final

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

import typedtensor as tt
from typedtensor import DType, MaskedTensor, Tensor
from typedtensor._dtypes import ALL

__all__ = ["broadcastable_shapes", "dtypes", "masked_tensors", "shapes", "tensors"]

_LIMIT: Final = 10


def dtypes(*kinds: type[DType]) -> st.SearchStrategy[type[DType]]:
    """Concrete dtypes, shrinking towards `float32`.

    Parameters
    ----------
    *kinds
        Dtypes, or bases such as `Floating`. All dtypes by default.
    """
    chosen = [dtype for dtype in ALL if issubclass(dtype, kinds or DType)]
    if not chosen:
        raise tt.DTypeError(f"dtypes needs typedtensor's dtypes or their bases, not {kinds}")
    return st.sampled_from(sorted(chosen, key=lambda dtype: dtype is not tt.float32))


def shapes(
    *, min_rank: int = 0, max_rank: int | None = None, min_size: int = 0, max_size: int = 6
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes, empty ones included, shrinking towards fewer and shorter axes.

    Parameters
    ----------
    min_rank, max_rank
        The number of axes; by default up to three more than `min_rank`.
    min_size, max_size
        The size of each.
    """
    max_rank = min_rank + 3 if max_rank is None else max_rank
    return numpy_strategies.array_shapes(
        min_dims=min_rank, max_dims=max_rank, min_side=min_size, max_side=max_size
    )


def broadcastable_shapes(
    count: int = 2, *, min_rank: int = 0, max_rank: int = 3, min_size: int = 0, max_size: int = 6
) -> st.SearchStrategy[numpy_strategies.BroadcastableShapes]:
    """`count` shapes that broadcast together, as `input_shapes`, and their `result_shape`.

    The other parameters are those of `shapes`.
    """
    return numpy_strategies.mutually_broadcastable_shapes(
        num_shapes=count, min_dims=min_rank, max_dims=max_rank, min_side=min_size, max_side=max_size
    )


@st.composite
def tensors(
    draw: st.DrawFn,
    dtype: type[DType] | st.SearchStrategy[type[DType]] = tt.float32,
    shape: tuple[int, ...] | st.SearchStrategy[tuple[int, ...]] | None = None,
    *,
    elements: st.SearchStrategy[Any] | None = None,
    unique: bool = False,
    requires_grad: bool = False,
) -> Tensor[Any, Any]:
    """Tensors.

    Parameters
    ----------
    dtype
        A dtype, a base such as `Floating`, or a strategy.
    shape
        A shape or a strategy; `shapes()` by default.
    elements
        The values, which are rounded to the dtype.
    unique
        Whether the values that are drawn must all differ.
    requires_grad
        Whether the tensors track gradients.
    """
    dtype = draw(dtype if isinstance(dtype, st.SearchStrategy) else dtypes(dtype))
    # Hypothesis has no bfloat16.
    drawn = tt.float32.dtype if dtype is tt.bfloat16 else dtype.dtype
    values = _moderate(drawn) if elements is None else elements.map(drawn.type)
    array = draw(
        numpy_strategies.arrays(
            drawn, shapes() if shape is None else shape, elements=values, unique=unique
        )
    )
    return tt.tensor(array, dtype=dtype, requires_grad=requires_grad)


@st.composite
def masked_tensors(
    draw: st.DrawFn,
    dtype: type[DType] | st.SearchStrategy[type[DType]] = tt.float32,
    shape: tuple[int, ...] | st.SearchStrategy[tuple[int, ...]] | None = None,
    *,
    elements: st.SearchStrategy[Any] | None = None,
) -> MaskedTensor[Any, Any]:
    """Masked tensors, shrinking towards none missing. The parameters are those of `tensors`."""
    values = draw(tensors(dtype, shape, elements=elements))
    return values.with_mask(~draw(tensors(tt.bool, values.shape)))


def _moderate(dtype: np.dtype[Any]) -> st.SearchStrategy[Any]:
    return numpy_strategies.from_dtype(
        dtype,
        min_value=0 if dtype.kind == "u" else -_LIMIT,
        max_value=_LIMIT,
        max_magnitude=_LIMIT,
        allow_nan=False,
        allow_infinity=False,
        allow_subnormal=False,
    )
