"""The one place where a failed op gets its error message."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from types import EllipsisType
from typing import Any, Final, TypeVar, cast

import numpy as np

from typedtensor._dtypes import NAME, DType
from typedtensor._engine.traced import Traced
from typedtensor._errors import ShapeError
from typedtensor._rules import catalog
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import TensorSpec

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

FAILURES: Final = (ValueError, TypeError, IndexError, AttributeError, OverflowError)


def op(function: FunctionT) -> FunctionT:
    """Mark a public op: when it fails, the rule of the same name words the error."""
    return op_named(function.__name__)(function)


def op_named(name: str) -> Callable[[FunctionT], FunctionT]:
    """`op`, for a rule whose name is not the function's, such as `linalg.solve`."""

    def decorate(function: FunctionT) -> FunctionT:
        @wraps(function)
        def explaining(*args: Any, **options: Any) -> Any:
            try:
                return function(*args, **options)
            except FAILURES as error:
                raise explained(name, error, args, options) from None

        return cast(FunctionT, explaining)

    return decorate


def explained(
    name: str, error: Exception, args: Sequence[object], options: Mapping[str, object]
) -> Exception:
    """The exception to raise in place of `error`, which came from inside the op `name`."""
    if isinstance(error, AttributeError):
        return not_a_tensor(name, error.obj) if error.name == "_data" else error
    if name in catalog.RULES:
        try:
            catalog.apply(
                name, list(map(describe, args)), {k: describe(v) for k, v in options.items()}
            )
        except catalog.REFUSALS as refusal:
            return refusal
    if str(error).startswith(name):
        return error
    specs = [spec for spec in map(describe, args) if isinstance(spec, TensorSpec)]
    subject = f"{name} of {' and '.join(map(str, specs))}" if specs else name
    kind = ShapeError if isinstance(error, np.exceptions.AxisError) else type(error)
    if kind.__module__.startswith("numpy._"):
        kind = TypeError
    return kind(f"{subject}: {error}")


def not_a_tensor(name: str, value: object) -> TypeError:
    advice = "; convert it with tt.tensor" if isinstance(value, list | tuple | np.ndarray) else ""
    return TypeError(f"{name} needs a Tensor, not {type(value).__name__}{advice}")


def describe(value: object) -> object:
    """An argument of an op, as its rule takes it."""
    if isinstance(value, Traced):
        value = value._data
    if isinstance(value, np.ndarray) and value.dtype in NAME:
        return TensorSpec(NAME[value.dtype], value.shape)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type) and issubclass(value, DType):
        return value.__name__
    if isinstance(value, slice):
        return slice(*map(describe, (value.start, value.stop, value.step)))
    if isinstance(value, tuple):
        return tuple(map(describe, value))
    if isinstance(value, list):
        return list(map(describe, value))
    return (
        value if isinstance(value, int | float | complex | str | EllipsisType | None) else UNKNOWN
    )
