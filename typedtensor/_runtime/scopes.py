"""Settings that last for a block or a call, and are undone wherever Ctrl-C lands."""

import weakref
from collections.abc import Callable
from contextvars import Context, Token, copy_context
from functools import partial, wraps
from typing import Any, Final, Literal, TypeVar, cast

import numpy as np

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
Result = TypeVar("Result")


class _Watched:
    """An `__exit__` that still takes effect if an interrupt comes before its first line.

    A `with` statement holds the bound method from before `__enter__` until it ends, in whatever
    way. So the method's death marks the end of the block.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function

    def __get__(self, scope: "Scope | None", owner: type) -> Callable[..., None]:
        if scope is None:
            return self.function
        # Not a `MethodType`, which Python 3.14 takes apart and drops before it makes the call.
        bound, depth = partial(self.function, scope), len(scope._tokens)
        scope._watch = weakref.ref(bound, lambda _: scope._unwind(depth))
        return bound


def _watched(function: FunctionT) -> FunctionT:
    return cast(FunctionT, _Watched(function))


class Scope:
    """Puts a context variable back after a `with` block. A subclass changes it in `_begin`."""

    __slots__ = ("_tokens", "_variable", "_watch")

    _watch: object

    def __init__(self, variable: Any) -> None:
        self._variable = variable
        self._tokens: list[Token[Any]] = []

    def _begin(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        self._tokens.append(self._variable.set(self._variable.get()))
        self._begin()

    @_watched
    def __exit__(self, *exception: object) -> None:
        self._unwind(len(self._tokens) - 1)
        self._watch = None  # or its callback would run, where Python drops an interrupt

    def _unwind(self, depth: int) -> None:
        for token in self._tokens[depth:][::-1]:
            del self._tokens[-1]
            self._variable.reset(token)


def isolated(function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    """Call a function that uses `np.errstate` inside, as much of NumPy does."""
    return copy_context().run(function, *args, **kwargs)


def _numpy_variable() -> Any:
    context = Context()
    context.run(np.seterr, all="ignore")
    return next(iter(context))


_FLOAT_ERRORS: Final = _numpy_variable()


class ignoring(Scope):
    """`np.errstate`, which an interrupt can leave in force, for ignoring these kinds of error."""

    __slots__ = ("_settings",)

    def __init__(self, *kinds: Literal["all", "divide", "invalid", "over"]) -> None:
        super().__init__(_FLOAT_ERRORS)
        self._settings: dict[str, Any] = dict.fromkeys(kinds, "ignore")

    def _begin(self) -> None:
        np.seterr(**self._settings)

    def __call__(self, function: FunctionT) -> FunctionT:
        quiet = np.errstate(**self._settings)(function)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return copy_context().run(quiet, *args, **kwargs)

        return cast(FunctionT, call)
