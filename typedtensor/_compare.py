"""The comparison protocol, and the methods through which tensors implement it."""

# mypy: disable-error-code="overload-overlap"
from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload, runtime_checkable

from typedtensor._dtypes import DType, bool_
from typedtensor._ops import comparison
from typedtensor._ops.operators import OPERANDS
from typedtensor._ops.signatures import AnyShape, Operand, Plain, S, Scalar, typed_as

if TYPE_CHECKING:
    from typedtensor._masked import MaskedTensor as Masked
    from typedtensor._tensor import Tensor

Rhs_contra = TypeVar("Rhs_contra", contravariant=True)
Output_co = TypeVar("Output_co", covariant=True)
OutputT = TypeVar("OutputT")


@runtime_checkable
class TensorCompare(Protocol[Rhs_contra, Output_co]):
    """Anything that compares with an `Rhs` in six ways, each giving an `Output`.

    `Tensor` and `MaskedTensor` implement it. A class of your own that does can stand on the right
    of their methods: `x.lt(yours)` calls `yours.gt(x)`.

    Examples
    --------
    >>> def below(a: tt.TensorCompare[float, tt.Tensor], limit: float) -> tt.Tensor:
    ...     return a.lt(limit)
    >>> below(tt.tensor([1, 2, 3]), 2)
    Tensor([ True, False, False], dtype=bool, shape=(3,))
    """

    def eq(self, other: Rhs_contra, /) -> Output_co:
        """`self == other`."""

    def ne(self, other: Rhs_contra, /) -> Output_co:
        """`self != other`."""

    def lt(self, other: Rhs_contra, /) -> Output_co:
        """`self < other`."""

    def gt(self, other: Rhs_contra, /) -> Output_co:
        """`self > other`."""

    def lte(self, other: Rhs_contra, /) -> Output_co:
        """`self <= other`."""

    def gte(self, other: Rhs_contra, /) -> Output_co:
        """`self >= other`."""


@overload
def _comparing(x1: Tensor[DType, S], x2: Scalar, /) -> Tensor[bool_, S]: ...
@overload
def _comparing(x1: Tensor, x2: Plain, /) -> Tensor[bool_, AnyShape]: ...
@overload
def _comparing(x1: Masked[DType, S], x2: Scalar, /) -> Masked[bool_, S]: ...
@overload
def _comparing(x1: Tensor | Masked, x2: Operand, /) -> Masked[bool_, AnyShape]: ...
@overload
def _comparing(x1: Tensor | Masked, x2: TensorCompare[Any, OutputT], /) -> OutputT: ...
def _comparing(*args: Any) -> Any:
    """The template of the six methods."""


def _method(op: Callable[..., Any], mirrored: str) -> Callable[..., Any]:
    def compare(self: Any, other: Any, /) -> Any:
        if not isinstance(other, OPERANDS) and isinstance(other, TensorCompare):
            return getattr(other, mirrored)(self)
        return op(self, other)

    compare.__doc__ = f"`{op.__name__}`, as a method of `TensorCompare`."
    return compare


eq = typed_as(_comparing)(_method(comparison.equal, "eq"))
ne = typed_as(_comparing)(_method(comparison.not_equal, "ne"))
lt = typed_as(_comparing)(_method(comparison.less, "gt"))
gt = typed_as(_comparing)(_method(comparison.greater, "lt"))
lte = typed_as(_comparing)(_method(comparison.less_equal, "gte"))
gte = typed_as(_comparing)(_method(comparison.greater_equal, "lte"))
