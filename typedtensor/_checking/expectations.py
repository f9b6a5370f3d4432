"""Saying what mypy cannot know about a value, and having the run check it."""

import operator
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, TypeGuard, TypeVar, cast, overload

from typedtensor._checking.builder import Builder
from typedtensor._checking.checks import MISMATCHES, Check, describe
from typedtensor._dtypes import DType
from typedtensor._errors import ShapeError
from typedtensor._hints.states import START
from typedtensor._masked import MaskedTensor
from typedtensor._tensor import Tensor

T = TypeVar("T")
D = TypeVar("D", bound=DType)
S = TypeVar("S", bound=tuple[Any, ...])
N = TypeVar("N", bound=int)


def expect(value: object, hint: type[T], /) -> T:
    """Return `value`, with the type `hint`, after checking that it fits.

    The dtype, the rank, fixed sizes and names repeated within the hint are checked. What the
    calling function's `N` is cannot be seen from here: `expect_shape` checks every size.

    Parameters
    ----------
    value
        Usually a tensor whose shape mypy cannot know, such as one read from a file.
    hint
        Any annotation that `checked` understands.

    Raises
    ------
    ShapeError, DTypeError, TypeError
        For a wrong shape, a wrong dtype or a wrong class.

    Examples
    --------
    >>> from typing import Literal
    >>> Points = tt.Tensor[tt.float32, tt.Shape[int, Literal[3]]]
    >>> tt.expect(tt.zeros((5, 3)), Points).shape
    (5, 3)
    >>> tt.expect(tt.zeros((5, 2)), Points)
    Traceback (most recent call last):
    typedtensor.ShapeError: expect's argument has shape (5, 2), but (int, 3) is expected
    """
    __tracebackhide__ = True
    _check_of(cast(Hashable, hint)).apply(value, START)
    return value  # type: ignore[return-value]


def matches(value: object, hint: type[T], /) -> TypeGuard[T]:
    """Whether `expect(value, hint)` would pass. Where it is true, mypy narrows `value`.

    Examples
    --------
    >>> tt.matches(tt.zeros((5, 3)), tt.Tensor[tt.Floating, tt.Shape[int, int]])
    True
    """
    check = _check_of(cast(Hashable, hint))
    try:
        check.apply(value, START)
    except MISMATCHES:
        return False
    return True


@overload
def expect_shape(x: Tensor[D, Any], shape: S, /) -> Tensor[D, S]: ...
@overload
def expect_shape(x: MaskedTensor[D, Any], shape: S, /) -> MaskedTensor[D, S]: ...
def expect_shape(x: Any, shape: tuple[Any, ...], /) -> Any:
    """Return `x`, typed by the sizes in `shape`, after checking that it has exactly those.

    Parameters
    ----------
    x
        A tensor or a masked tensor.
    shape
        Sizes such as `(b, t, d)`, or another tensor's `shape`.

    Examples
    --------
    >>> x = tt.zeros((4, 3))
    >>> tt.expect_shape(x.T, x.shape)
    Traceback (most recent call last):
    typedtensor.ShapeError: expect_shape got shape (3, 4), but (4, 3) is expected
    """
    __tracebackhide__ = True
    if not isinstance(x, Tensor | MaskedTensor):
        raise TypeError(f"expect_shape needs a tensor, not {describe(x)}")
    if x.shape != shape and x.shape != (sizes := tuple(map(operator.index, shape))):
        raise ShapeError(f"expect_shape got shape {x.shape}, but {sizes} is expected")
    return x


def dim(size: N, /) -> N:
    """Return `size`. To the mypy plugin, `head = tt.dim(d // h)` stays `D // H` and not `int`.

    Examples
    --------
    >>> tt.dim(64 // 4)
    16
    """
    return size


@lru_cache(maxsize=1024)
def _check_of(hint: Hashable) -> Check:
    builder = Builder()
    check: Check = builder.build_all(lambda: builder.check(hint, "expect's argument"))
    return check
