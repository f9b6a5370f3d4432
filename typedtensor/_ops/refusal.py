"""The one place where a failed op gets its error message."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from types import EllipsisType
from typing import Any, Final, TypeVar, cast

import numpy as np

from typedtensor._dtypes import NAME, DType
from typedtensor._engine.traced import Traced
from typedtensor._errors import DTypeError, ShapeError
from typedtensor._ops.gapped import Gapped
from typedtensor._ops.parameters import misfit, tensor_wanted
from typedtensor._rules import catalog
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import PLAIN_NUMBERS, TensorSpec

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

FAILURES: Final = (ValueError, TypeError, IndexError, AttributeError, OverflowError)

_DOCUMENTED: Final = (ShapeError, DTypeError, np.linalg.LinAlgError, *FAILURES)
# Inside an op, an error is a sentence that lacks its subject, or has that of another op.
_VERB: Final = r"(?=(?:needs|got|can|cannot|gives|has|keeps|takes|would) )"
_SUBJECT: Final = re.compile(rf"([\w.]+)(?:(?: of [^:]*)?: | {_VERB})")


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
                raise _explained_call(name, function, error, args, options) from None

        return cast(FunctionT, explaining)

    return decorate


def explained(
    name: str, error: Exception, args: Sequence[object], options: Mapping[str, object]
) -> Exception:
    """The exception to raise in place of `error`, which came from inside the op `name`."""
    subject = catalog.subject_of(name)
    if isinstance(error, AttributeError):
        wanted_tensor = error.name in ("_data", "shape", "ndim")
        return not_a_tensor(subject, error.obj) if wanted_tensor else error
    try:
        described, reason = list(map(describe, args)), str(error)
    except RecursionError:
        # A list holds itself, as the op has said.
        return explained(name, error, (), {})
    # A rule would take a list for the tensor that it spells, and object to something else.
    if name in catalog.RULES and "needs a Tensor" not in reason:
        try:
            catalog.apply(name, described, {k: describe(v) for k, v in options.items()})
        except catalog.REFUSALS as refusal:
            return refusal
    if (inner := _SUBJECT.match(reason)) and inner[1] in (name, *catalog.SUBJECTS):
        reason = reason[inner.end() :]
    elif reason.startswith(f"{name} "):
        return error
    kind = next((kind for kind in _DOCUMENTED if isinstance(error, kind)), type(error))
    kind = ShapeError if isinstance(error, np.exceptions.AxisError) else kind
    if re.match(_VERB, reason):
        return kind(f"{subject} {reason}")
    tensors = " and ".join(str(spec) for spec in described if isinstance(spec, TensorSpec))
    return kind(f"{subject} of {tensors}: {reason}" if tensors else f"{subject}: {reason}")


def not_a_tensor(name: str, value: object) -> TypeError:
    return TypeError(f"{name} {tensor_wanted(value)}")


def describe(value: object) -> object:
    """An argument of an op, as its rule takes it."""
    if isinstance(value, Gapped):
        return replace(cast(TensorSpec, describe(value._values)), masked=True)
    if isinstance(value, Traced):
        value = value._data
    if isinstance(value, np.ndarray) and value.dtype in NAME:
        return TensorSpec(NAME[value.dtype], value.shape)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, type) and issubclass(value, DType):
        return value.__name__
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, slice):
        return slice(*map(describe, (value.start, value.stop, value.step)))
    if isinstance(value, tuple):
        return tuple(map(describe, value))
    if isinstance(value, list):
        if PLAIN_NUMBERS.issuperset(map(type, value)):
            return value
        # In a list, NumPy's scalars keep their precision.
        return [describe(np.asarray(i) if isinstance(i, np.inexact) else i) for i in value]
    return (
        value if isinstance(value, int | float | complex | str | EllipsisType | None) else UNKNOWN
    )


def _explained_call(
    name: str,
    function: Callable[..., Any],
    error: Exception,
    args: Sequence[object],
    options: Mapping[str, object],
) -> Exception:
    """`explained`, once it is sure that the arguments fit the parameters."""
    try:
        arguments = inspect.signature(function).bind(*args, **options)
    except TypeError:
        # Python has said so itself.
        return TypeError(f"{error}; axes are given as axis=") if "dim" in options else error
    if problem := misfit(arguments):
        return TypeError(f"{name} {problem}")
    return explained(name, error, args, options)
