"""Switches that say whether and how ops are recorded, each local to a thread or task."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from inspect import isasyncgenfunction, iscoroutinefunction, isgeneratorfunction
from typing import Any, TypeVar, cast, overload

from typedtensor._runtime.scopes import Scope

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

recording: ContextVar[bool] = ContextVar("typedtensor_recording", default=True)
tracing: ContextVar[bool] = ContextVar("typedtensor_tracing", default=False)


class Switch(Scope):
    """Holds a variable at a value for a `with` block, or whenever a decorated function runs."""

    __slots__ = ("_value",)

    def __init__(self, variable: ContextVar[bool], value: bool) -> None:
        super().__init__(variable)
        self._value = value

    def _begin(self) -> None:
        self._variable.set(self._value)

    def __call__(self, function: FunctionT) -> FunctionT:
        if not callable(function):
            raise TypeError(f"only a function can be decorated, not {type(function).__name__}")
        switch = partial(Switch, self._variable, self._value)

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
            raise TypeError("an async generator cannot be decorated; use `with` inside it")
        if isgeneratorfunction(function):
            return cast(FunctionT, wraps(function)(generator))
        wrapper = coroutine if iscoroutinefunction(function) else plain
        return cast(FunctionT, wraps(function)(wrapper))


@overload
def no_grad() -> Switch: ...
@overload
def no_grad(function: FunctionT, /) -> FunctionT: ...
def no_grad(function: Any = None, /) -> Any:
    """Record no gradients, in a `with` block or a decorated function.

    Examples
    --------
    >>> x = tt.ones(3, requires_grad=True)
    >>> with tt.no_grad():
    ...     (x * 2).requires_grad
    False
    """
    switch = Switch(recording, False)
    return switch if function is None else switch(function)


@overload
def enable_grad() -> Switch: ...
@overload
def enable_grad(function: FunctionT, /) -> FunctionT: ...
def enable_grad(function: Any = None, /) -> Any:
    """Record gradients again inside `no_grad`, in a `with` block or a decorated function."""
    switch = Switch(recording, True)
    return switch if function is None else switch(function)


def detect_anomaly() -> Switch:
    """Remember where each op is called, and name that line if its gradient has a NaN."""
    return Switch(tracing, True)


def is_grad_enabled() -> bool:
    """Whether ops are being recorded."""
    return recording.get()
