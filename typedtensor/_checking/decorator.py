"""`checked`: the wrappers for each kind of function, and for classes."""

import dataclasses
import functools
import inspect
import os
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing, suppress
from typing import Any, Final, TypeAlias, TypeVar, cast

from typedtensor._checking.contract import Contract
from typedtensor._checking.scopes import Scope
from typedtensor._hints.annotations import annotations_of, signature_of

T = TypeVar("T")
_Function: TypeAlias = Callable[..., Any]
_GetContract: TypeAlias = Callable[[], Contract]

_MARK: Final = "__typedtensor_checked__"
_DESCRIPTORS: Final = (staticmethod, classmethod, property, functools.cached_property)


def checked(target: T, /) -> T:
    """Check every call's arguments and result against the annotations, sizes included.

    Each size name and dtype variable is bound once per call, across the arguments, every item of
    their lists, tuples and dicts, and the result. With `TYPEDTENSOR_CHECK=0` in the environment,
    the target is returned untouched.

    Parameters
    ----------
    target
        A function, method, coroutine or generator, or a class, whose methods and properties are
        then checked, and whose fields too if it is a dataclass.

    Raises
    ------
    beartype.roar.BeartypeCallHintViolation
        From a call that breaks the annotations.
    TypeError
        For an annotation that cannot be checked.
    NameError
        From a call, if an annotation names something that is still not defined.

    Examples
    --------
    >>> from typing import TypeVar
    >>> N = TypeVar("N", bound=int)
    >>> Vector = tt.Tensor[tt.float32, tt.Shape[N]]
    >>> @tt.checked
    ... def add(x: Vector, y: Vector) -> Vector:
    ...     return x + y
    >>> add(tt.ones((3,)), tt.ones((3,))).shape
    (3,)
    >>> add(tt.ones((3,)), tt.ones((1,)))  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    BeartypeCallHintParamViolation: In add(), argument "y" has shape (1,), but (N,) is expected
    """
    if not is_enabled():
        return target
    if not _is_function(target) and not isinstance(target, (type, *_DESCRIPTORS)):
        raise TypeError(f"checked decorates a function or a class, not {target!r}")
    return cast(T, _decorate(target, None, lenient=False))


def checked_in_package(target: object) -> Any:
    """`checked` for code that did not ask for it, whose imports may be for type checkers only."""
    return _decorate(target, None, lenient=True)


def is_enabled() -> bool:
    return os.environ.get("TYPEDTENSOR_CHECK", "").lower() not in ("0", "false", "no", "off")


def _decorate(target: Any, owner: type | None, lenient: bool) -> Any:
    if getattr(target, "__no_type_check__", False):
        return target
    if isinstance(target, type):
        return _decorate_class(target, lenient)
    if isinstance(target, staticmethod | classmethod):
        return type(target)(_decorate(target.__func__, owner, lenient))
    if isinstance(target, property):
        target = target.getter(_decorate(target.fget, owner, lenient))
        return target.setter(_decorate(target.fset, owner, lenient))
    if isinstance(target, functools.cached_property):
        target.func = _decorate(target.func, owner, lenient)
        return target
    if hasattr(target, _MARK) or not _is_function(target) or not _is_annotated(target):
        return target
    return enforce(target, _contract_when_ready(target, Scope(target, owner), lenient))


def _is_function(target: Any) -> bool:
    inner = inspect.unwrap(target)
    return inspect.isfunction(inner) or inspect.ismethod(inner)


def _is_annotated(function: _Function) -> bool:
    signature = signature_of(function)
    annotations = [parameter.annotation for parameter in signature.parameters.values()]
    return any(item is not signature.empty for item in (*annotations, signature.return_annotation))


def _decorate_class(cls: type, lenient: bool) -> type:
    for name, member in list(vars(cls).items()):
        is_nested = isinstance(member, type) and member.__qualname__ == f"{cls.__qualname__}.{name}"
        if is_nested:
            _decorate(member, None, lenient)
        elif inspect.isfunction(member) or isinstance(member, _DESCRIPTORS):
            setattr(cls, name, _decorate(member, cls, lenient))
    if _MARK in vars(cls):
        return cls
    if "__dataclass_fields__" in vars(cls):
        _check_fields_after("__init__", cls, lenient)
    elif type(cls) is type and annotations_of(cls) and "__init__" not in vars(cls):
        # `@dataclass` may be yet to come, and its `__init__` will then call this.
        _check_fields_after("__post_init__", cls, lenient)
    return cls


def _check_fields_after(method: str, cls: type, lenient: bool) -> None:
    """Check a dataclass's fields as they end up: defaults and `__post_init__`'s work included."""
    scope = Scope(cls)
    initialize = getattr(cls, method, lambda self, *variables: None)

    @functools.cache
    def contract_for(fields: tuple[dataclasses.Field[Any], ...]) -> _GetContract:
        def take_fields(**values: object) -> None:
            """Stands for a function with one parameter for each field."""

        kind = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            inspect.Parameter(item.name, kind, annotation=_declared(cls, item)) for item in fields
        ]
        vars(take_fields)["__signature__"] = inspect.Signature(parameters)
        take_fields.__qualname__ = cls.__qualname__
        return _contract_when_ready(take_fields, scope, lenient)

    @functools.wraps(initialize)
    def initialize_and_check(self: Any, /, *args: object, **kwargs: object) -> None:
        __tracebackhide__ = True
        initialize(self, *args, **kwargs)
        if not dataclasses.is_dataclass(self):
            return
        # With `slots=True`, a later `@dataclass` makes a new class.
        fields = dataclasses.fields(cls if "__dataclass_fields__" in vars(cls) else self)
        values = {
            item.name: getattr(self, item.name) for item in fields if hasattr(self, item.name)
        }
        contract_for(fields)().check_arguments((), values)

    setattr(cls, method, initialize_and_check)
    setattr(cls, _MARK, True)


def _declared(cls: type, field: dataclasses.Field[Any]) -> object:
    """A field's annotation. In Python 3.14 its `type` may be half evaluated, with placeholders."""
    each = (annotations_of(base) for base in cls.__mro__ if "__dataclass_fields__" in vars(base))
    return next((own[field.name] for own in each if field.name in own), field.type)


def _contract_when_ready(function: _Function, scope: Scope, lenient: bool) -> _GetContract:
    """Read the annotations by the first call; now, if that could raise an error early."""

    @functools.cache
    def contract() -> Contract:
        ready = Contract(function, scope, lenient)
        scope.frames = []  # Or the enclosing functions' variables would live as long as this one.
        return ready

    if not lenient:
        with suppress(NameError):
            contract()
    return contract


def enforce(function: _Function, contract: _GetContract) -> _Function:
    """A function of the same kind and signature that holds each call to the contract."""
    if inspect.isasyncgenfunction(function):
        wrapper = _async_generator(function, contract)
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(function, contract)
    elif inspect.iscoroutinefunction(function):
        wrapper = _coroutine(function, contract)
    else:
        wrapper = _plain(function, contract)
    functools.update_wrapper(wrapper, function)
    setattr(wrapper, _MARK, True)
    return wrapper


def _plain(function: _Function, get_contract: _GetContract) -> _Function:
    def call(*args: object, **kwargs: object) -> object:
        __tracebackhide__ = True
        contract = get_contract()
        state = contract.check_arguments(args, kwargs)
        result = function(*args, **kwargs)
        contract.check_result(contract.results.returned, result, state, args, kwargs)
        return result

    return call


def _coroutine(function: _Function, get_contract: _GetContract) -> _Function:
    async def call(*args: object, **kwargs: object) -> object:
        contract = get_contract()
        state = contract.check_arguments(args, kwargs)
        result = await function(*args, **kwargs)
        contract.check_result(contract.results.returned, result, state, args, kwargs)
        return result

    return call


def _generator(function: _Function, get_contract: _GetContract) -> _Function:
    def call(*args: object, **kwargs: object) -> Generator[object, object, object]:
        contract = get_contract()
        returned, yielded, sent = contract.results
        state = contract.check_arguments(args, kwargs)
        with closing(function(*args, **kwargs)) as generator:
            resume, message = generator.send, cast(object, None)
            while True:
                try:
                    item = resume(message)
                except StopIteration as stop:
                    contract.check_result(returned, stop.value, state, args, kwargs)
                    return stop.value
                state = contract.check_result(yielded, item, state, args, kwargs)
                try:
                    resume, message = generator.send, (yield item)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    resume, message = generator.throw, error
                else:
                    if message is not None:
                        state = contract.check_result(sent, message, state, args, kwargs)

    return call


def _async_generator(function: _Function, get_contract: _GetContract) -> _Function:
    async def call(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        contract = get_contract()
        _, yielded, sent = contract.results
        state = contract.check_arguments(args, kwargs)
        async with aclosing(function(*args, **kwargs)) as generator:
            resume, message = generator.asend, cast(object, None)
            while True:
                try:
                    item = await resume(message)
                except StopAsyncIteration:
                    return
                state = contract.check_result(yielded, item, state, args, kwargs)
                try:
                    resume, message = generator.asend, (yield item)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    resume, message = generator.athrow, error
                else:
                    if message is not None:
                        state = contract.check_result(sent, message, state, args, kwargs)

    return call
