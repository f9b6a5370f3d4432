"""The checks of one function, and the report when a call breaks them."""

import inspect
import sys
import warnings
from collections import abc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from types import GenericAlias
from typing import (
    Any,
    Final,
    NamedTuple,
    ParamSpecArgs,
    ParamSpecKwargs,
    TypeAlias,
    get_args,
    get_origin,
)

from typedtensor._checking.builder import Builder
from typedtensor._checking.checks import MISMATCHES, Check, SizeValue, describe, is_plain
from typedtensor._checking.scopes import Scope
from typedtensor._hints import forms
from typedtensor._hints.annotations import signature_of
from typedtensor._hints.states import START, Claim, State
from typedtensor._rules.sizes import named
from typedtensor._rules.specs import TensorSpec

Args: TypeAlias = tuple[object, ...]
Kwargs: TypeAlias = dict[str, object]

_POSITIONAL: Final = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_KEYWORD: Final = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_GENERATORS: Final = (
    *(abc.Generator, abc.Iterator, abc.Iterable),
    *(abc.AsyncGenerator, abc.AsyncIterator, abc.AsyncIterable),
)


class Results(NamedTuple):
    returned: Check
    yielded: Check
    sent: Check


class Contract:
    """Raises `NameError` if an annotation names what is not defined, `TypeError` if it is unsound.

    If `lenient`, either is a warning instead, and that annotation goes unchecked.
    `parameters` has a check for each annotated parameter; that of `*args` is for the whole tuple,
    and that of `**kwargs` for the dict. `shapes` holds every shape that the signature declares.
    """

    def __init__(self, function: Callable[..., Any], scope: Scope, lenient: bool = False) -> None:
        self._lenient = lenient
        self.name = getattr(function, "__qualname__", repr(function))
        self.signature = signature_of(function)
        self._function = function
        builder = Builder(scope)
        self.parameters: dict[str, Check] = {}
        self.results: Results = builder.build_all(lambda: self._build(builder, scope))
        self._expressions = [
            (compile(text, "<axis>", "eval"), _expression_check(f"{{{text}}}"))
            for text in sorted(builder.expressions)
        ]
        self._globals = scope.globals
        self.shapes = builder.shapes

        kinds = {name: parameter.kind for name, parameter in self.signature.parameters.items()}
        checks = [(self.parameters.get(name), name, kind) for name, kind in kinds.items()]
        self._positional = [check for check, _, kind in checks if kind in _POSITIONAL]
        self._keywords = {name: check for check, name, kind in checks if kind in _BY_KEYWORD}
        by_kind = {kind: check for check, _, kind in checks}
        self._more_positional = by_kind.get(Parameter.VAR_POSITIONAL)
        self._more_keywords = by_kind.get(Parameter.VAR_KEYWORD)
        # A default such as that of `n: N = 3` binds its name, as it does for mypy.
        self._defaults = [
            (place if kind in _POSITIONAL else sys.maxsize, name, check, default)
            for place, (check, name, kind) in enumerate(checks)
            if isinstance(default := self.signature.parameters[name].default, int | tuple | type)
            if default is not Parameter.empty and check is not None and not is_plain(check)
        ]

    def check_arguments(self, args: Args, kwargs: Kwargs) -> State:
        """Check what is passed. Wrong numbers and names of arguments are left to the function."""
        __tracebackhide__ = True
        state = START
        value: object = None
        try:
            for check, value in zip(self._positional, args):  # noqa: B905
                if check is not None:
                    state = check.apply(value, state)
            if self._more_positional is not None:
                value = args[len(self._positional) :]
                state = self._more_positional.apply(value, state)
            for name in kwargs:
                if (check := self._keywords.get(name)) is not None:
                    state = check.apply(value := kwargs[name], state)
            if self._more_keywords is not None:
                value = {name: kwargs[name] for name in kwargs if name not in self._keywords}
                state = self._more_keywords.apply(value, state)
            for place, name, check, value in self._defaults:
                if place >= len(args) and name not in kwargs:
                    state = check.apply(value, state)
            for code, check in self._expressions:
                value = eval(code, self._globals | self._bind(args, kwargs, with_defaults=True))
                state = check.apply(value, state)
        except MISMATCHES as error:
            raise self._violation(error, value, state, args, kwargs) from None
        return state

    def check_result(
        self, check: Check, value: object, state: State, args: Args, kwargs: Kwargs
    ) -> State:
        __tracebackhide__ = True
        try:
            return check.apply(value, state)
        except MISMATCHES as error:
            if value is NotImplemented and self.name.endswith("__"):
                return state
            raise self._violation(error, value, state, args, kwargs, check) from None

    def _build(self, builder: Builder, scope: Scope) -> Results:
        for name, parameter in self.signature.parameters.items():
            if parameter.annotation is not Parameter.empty:
                source = f'argument "{name}"'
                with self._reading(source):
                    hint = _collected(scope.evaluate(parameter.annotation), parameter)
                    self.parameters[name] = builder.check(hint, source)
        annotation = self.signature.return_annotation
        with self._reading("the result"):
            hint = Any if annotation is Parameter.empty else scope.evaluate(annotation)
            yielded, sent, returned = self._result_hints(hint)
            return Results(
                builder.check(returned, "the result"),
                builder.item(yielded, "the yielded value"),
                builder.item(sent, "the sent value"),
            )
        return Results(*[builder.check(Any, "the result")] * 3)

    def _result_hints(self, hint: Any) -> tuple[Any, ...]:
        """The hints of what the function yields, is sent and returns."""
        if not _is_generator(self._function):
            # A decorator such as `contextmanager` keeps the annotation and changes the result.
            inner = inspect.unwrap(self._function)
            is_async = inspect.iscoroutinefunction
            is_changed = _is_generator(inner) or is_async(inner) != is_async(self._function)
            return Any, Any, Any if is_changed else hint
        while forms.is_alias(hint):
            hint = forms.expand_alias(hint)
        if (get_origin(hint) or hint) not in (*_GENERATORS, Any, object):
            raise TypeError(f"a generator returns an Iterator, not {forms.show_hint(hint)}")
        return (*get_args(hint), Any, Any, Any)[:3]

    @contextmanager
    def _reading(self, source: str) -> Iterator[None]:
        try:
            yield
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            # A module that is still being imported lacks attributes that it will have.
            cls = NameError if isinstance(error, NameError | AttributeError) else TypeError
            message = f"cannot check {source} of {self.name}(): {error}"
            if not self._lenient:
                raise cls(message) from error
            warnings.warn(message, stacklevel=1)

    def _bind(self, args: Args, kwargs: Kwargs, with_defaults: bool = False) -> Kwargs:
        try:
            bound = self.signature.bind_partial(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"In {self.name}(), {error}") from None
        if with_defaults:
            bound.apply_defaults()
        return bound.arguments

    def _violation(
        self,
        error: Exception,
        culprit: object,
        state: State,
        args: Args,
        kwargs: Kwargs,
        result: Check | None = None,
    ) -> Exception:
        from typedtensor._checking import bear

        rows = [
            (name, self.parameters[name], value)
            for name, value in self._bind(args, kwargs).items()
            if name in self.parameters
        ]
        if result is not None:
            rows.append((result.source.removeprefix("the "), result, culprit))
        lines = [f"In {self.name}(), {error}"]
        lines += [
            f"  {name}: expected {forms.show_hint(check.hint)}, got {describe(value)}"
            for name, check, value in rows
            if not is_plain(check)
        ]
        if bound := str(state):
            lines.append(f"  where {bound}")
        is_result = result is not None and result is not self.results.sent
        return bear.violation("\n".join(lines), culprit, is_result)


def _is_generator(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _collected(hint: Any, parameter: Parameter) -> Any:
    """The hint of the value that a parameter has inside the function."""
    is_unpacked = forms.unpacked(hint) is not None
    if isinstance(hint, ParamSpecArgs | ParamSpecKwargs):
        return Any
    if parameter.kind is Parameter.VAR_POSITIONAL:
        return GenericAlias(tuple, hint if is_unpacked else (hint, ...))
    if parameter.kind is Parameter.VAR_KEYWORD:
        return forms.unpacked(hint) if is_unpacked else GenericAlias(dict, (str, hint))
    return hint


def _expression_check(text: str) -> Check:
    """The check that gives jaxtyping's `{size}` its value."""
    return SizeValue(int, text, Claim(text, (TensorSpec(shape=(named(text),)),), is_size=True))
