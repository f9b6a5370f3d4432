"""Switches that say whether and how ops are recorded, each local to a thread or task."""

from collections.abc import Callable
from contextvars import ContextVar, Token
from functools import wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any, ClassVar, Never, TypeVar, cast

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

recording: ContextVar[bool] = ContextVar("typedtensor_recording", default=True)
tracing: ContextVar[bool] = ContextVar("typedtensor_tracing", default=False)


class _Switch:
    """Holds a variable at a value for a `with` block, or whenever a decorated function runs."""

    _variable: ClassVar[ContextVar[bool]]
    _value: ClassVar[bool]

    def __init__(self, *mistaken: Never) -> None:
        if mistaken:
            raise TypeError(f"write {type(self).__name__}(), with brackets and no arguments")
        self._tokens: list[Token[bool]] = []

    def __enter__(self) -> None:
        self._tokens.append(self._variable.set(self._value))

    def __exit__(self, *exception: object) -> None:
        self._variable.reset(self._tokens.pop())

    def __call__(self, function: FunctionT) -> FunctionT:
        switch = type(self)

        def plain(*args: Any, **kwargs: Any) -> Any:
            with switch():
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with switch():
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            # Switched for each step only, so that the consumer keeps its own mode.
            steps = function(*args, **kwargs)
            resume, value = steps.send, None
            while True:
                try:
                    with switch():
                        item = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = steps.send, (yield item)
                except BaseException as error:
                    resume, value = steps.throw, error

        if isasyncgenfunction(function):
            raise TypeError(f"{switch.__name__} can't decorate an async generator; use `with`")
        if isgeneratorfunction(function):
            return cast(FunctionT, wraps(function)(generator))
        wrapper = coroutine if iscoroutinefunction(function) else plain
        return cast(FunctionT, wraps(function)(wrapper))


class no_grad(_Switch):
    """Record no gradients, in a `with` block or a decorated function.

    Examples
    --------
    >>> x = tt.ones(3, requires_grad=True)
    >>> with tt.no_grad():
    ...     (x * 2).requires_grad
    False
    """

    _variable, _value = recording, False


class enable_grad(_Switch):
    """Record gradients again inside `no_grad`."""

    _variable, _value = recording, True


class detect_anomaly(_Switch):
    """Remember where each op is called, and name that line if its gradient has a NaN."""

    _variable, _value = tracing, True


def is_grad_enabled() -> bool:
    """Whether ops are being recorded."""
    return recording.get()
