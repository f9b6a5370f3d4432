"""Turning annotations into checks. What is no class, container, tensor or size is beartype's."""

import collections
import dataclasses
import typing
from collections import abc
from collections.abc import Callable
from functools import lru_cache
from types import GenericAlias, NoneType
from typing import Any, Final, ForwardRef, NewType, TypeVar, TypeVarTuple, get_args, get_origin

import typing_extensions

from typedtensor._checking import checks, jaxtyping_hints
from typedtensor._checking.checks import Check
from typedtensor._checking.scopes import Scope
from typedtensor._hints import forms
from typedtensor._hints.annotations import annotations_of
from typedtensor._hints.hint import tensor_class
from typedtensor._hints.reading import Reader, is_size
from typedtensor._hints.states import Claim
from typedtensor._masked import MaskedTensor
from typedtensor._rules.shapes import Shape
from typedtensor._rules.specs import ANY_DTYPE, TensorSpec
from typedtensor._tensor import Tensor

_QUALIFIERS: Final = (
    *(typing.Final, typing.ClassVar),
    *(typing.Required, typing.NotRequired, typing_extensions.ReadOnly),
)
_GUARDS: Final = (typing.TypeGuard, typing_extensions.TypeIs)
_COLLECTIONS: Final = (
    *(list, set, frozenset, collections.deque, abc.Sequence, abc.MutableSequence, abc.Set),
    *(abc.MutableSet, abc.Collection, abc.Iterable, abc.Reversible, abc.ValuesView),
)
_MAPPINGS: Final = (
    *(dict, collections.OrderedDict, collections.defaultdict, collections.ChainMap),
    *(abc.Mapping, abc.MutableMapping),
)
# No file is an instance of these, so beartype tests them by their methods.
_STREAMS: Final = (typing.IO, typing.TextIO, typing.BinaryIO)
# An int passes for a float, as it does for mypy.
_NUMBERS: Final = {float: (float, int), complex: (complex, float, int)}

# Equal claims are one object, so that functions with like signatures share remembered steps.
_claim = lru_cache(maxsize=4096)(Claim)


class Builder:
    """Builds the checks of one signature, or of one hint.

    `names` collects the variables that stand in shapes and dtypes. A `NewType` or an unbounded
    variable is a size only if it is among them, so `build_all` goes round twice.
    """

    def __init__(self, scope: Scope | None = None) -> None:
        self.scope = scope
        self.names: set[object] = set()
        self.expressions: set[str] = set()
        self.shapes: dict[Shape, None] = {}
        self._depth = 0
        self._open: dict[object, checks.AllOf] = {}

    def build_all(self, build: Callable[[], Any]) -> Any:
        result = build()
        return build() if self.names else result

    def check(self, hint: Any, source: str) -> Check:
        origin, arguments = get_origin(hint), get_args(hint)
        if cls := tensor_class(hint):
            specs = self._reader.tensor(*arguments)
            self.shapes.update(dict.fromkeys(spec.shape for spec in specs))
            return checks.Array(hint, source, cls, _claim(source, specs))
        if isinstance(hint, type) and issubclass(hint, Tensor | MaskedTensor):
            return checks.Array(hint, source, hint, _claim(source, (TensorSpec(),)))
        if jaxtyping_hints.is_jaxtyping(hint):
            return self._jaxtyping(hint, source)
        if isinstance(hint, str | ForwardRef) or forms.is_alias(hint):
            return self._indirect(hint, source)
        if isinstance(hint, TypeVar | NewType) or forms.size_operator(hint):
            return self._variable(hint, source)
        if origin in _QUALIFIERS or isinstance(hint, dataclasses.InitVar):
            return self.check(arguments[0] if origin else hint.type, source)
        if origin is type and isinstance(arguments[0] if arguments else None, TypeVar):
            return self._class_of(hint, source)
        if origin is tuple and hint is not typing.Tuple:  # noqa: UP006
            return self._tuple(hint, source)
        if origin in forms.UNIONS:
            return self._union(hint, source)
        if origin is typing.Annotated:
            return self._annotated(hint, source)
        if arguments and _is_container(hint):
            return self._container(hint, source)
        if isinstance(cls := origin or hint, type) and _declares_fields(cls, arguments):
            return self._record(hint, cls, source)
        return self._leaf(hint, source)

    def item(self, hint: Any, source: str) -> Check:
        """The check for one of any number of values."""
        self._depth += 1
        try:
            inner = self.check(hint, source)
        finally:
            self._depth -= 1
        if checks.is_plain(inner) or not any(isinstance(name, NewType) for name in self.names):
            return inner
        return checks.Item(hint, source, inner, self._depth + 1)

    def size(self, hint: Any, source: str) -> Check:
        specs = tuple(TensorSpec(shape=(size,)) for size in self._reader.sizes(hint))
        return checks.SizeValue(hint, source, _claim(source, specs, True))

    @property
    def _reader(self) -> Reader:
        return Reader(self._depth, self.names)

    def _shape(self, hint: Any, source: str) -> Check:
        return checks.ShapeValue(hint, source, _claim(source, self._reader.tensor(Any, hint)))

    def _jaxtyping(self, hint: Any, source: str) -> Check:
        cls, dtype = hint.array_type, jaxtyping_hints.read_dtype(hint)
        if cls is Any or not issubclass(cls, Tensor | MaskedTensor):
            # jaxtyping knows other libraries' dtypes, and "..." binds nothing.
            cls, dtype = hint.dtype[cls, "..."], ANY_DTYPE
        shapes = jaxtyping_hints.read_shapes(hint, self.expressions)
        specs = tuple(TensorSpec(dtype, shape) for shape in shapes)
        return checks.Array(hint, source, cls, _claim(source, specs))

    def _indirect(self, hint: Any, source: str) -> Check:
        """An alias or a forward reference, either of which may lead back to itself."""
        if hint in self._open:
            return self._open[hint]
        if forms.is_alias(hint):
            target = forms.expand_alias(hint)
        elif self.scope is None:
            raise TypeError(f"the string {hint!r} is not a hint")
        else:
            target = self.scope.evaluate(hint)
        self._open[hint] = loop = checks.AllOf(hint, source, [])
        try:
            loop.parts.append(self.check(target, source))
        finally:
            del self._open[hint]
        return loop.parts[0]

    def _variable(self, hint: Any, source: str) -> Check:
        if name := forms.size_operator(hint):
            return (self._shape if name == "Broadcast" else self.size)(hint, source)
        if isinstance(hint, NewType):
            if hint in self.names and is_size(hint):
                return self.size(hint, source)
            return self.check(hint.__supertype__, source)
        limits = hint.__constraints__ or (hint.__bound__ or object,)
        if (get_origin(limits[0]) or limits[0]) is tuple and hint in self.names:
            return self._shape(hint, source)
        if hint.__bound__ is int or hint in self.names:
            return self.size(hint, source)
        return self.check(typing.Union[limits], source)  # noqa: UP007

    def _class_of(self, hint: Any, source: str) -> Check:
        (variable,) = get_args(hint)
        if variable not in self.names:
            return self._leaf(type if variable.__bound__ is None else hint, source)
        return checks.DTypeValue(hint, source, _claim(source, self._reader.tensor(variable)))

    def _tuple(self, hint: Any, source: str) -> Check:
        arguments = get_args(hint)
        if arguments[-1:] == (...,):
            return checks.Items(hint, source, tuple, self.item(arguments[0], source))
        inner = [forms.unpacked(argument) for argument in arguments]
        middle = next((i for i, part in enumerate(inner) if part is not None), len(inner))
        first = [self.check(argument, source) for argument in arguments[:middle]]
        last = [self.check(argument, source) for argument in arguments[middle + 1 :]]
        rest = self._rest(inner[middle], source) if middle < len(inner) else None
        return checks.Tuple(hint, source, first, rest, last)

    def _rest(self, hint: Any, source: str) -> Check:
        if not isinstance(hint, TypeVarTuple):
            return self.check(hint, source)
        return self._shape(hint, source) if hint in self.names else self.check(tuple, source)

    def _union(self, hint: Any, source: str) -> Check:
        arms = get_args(hint)
        if Any in arms:
            return self._leaf(Any, source)
        parts = [self.check(arm, source) for arm in arms if arm is not NoneType]
        return checks.OneOf(hint, source, parts, NoneType in arms)

    def _annotated(self, hint: Any, source: str) -> Check:
        base, *notes = get_args(hint)
        check = self.check(base, source)
        validators = self._leaf(typing.Annotated[object, *notes], source)
        validators.hint = hint
        return checks.AllOf(hint, source, [check, validators])

    def _container(self, hint: Any, source: str) -> Check:
        cls: Any = get_origin(hint)
        parts = [self.item(argument, source) for argument in get_args(hint)]
        if not issubclass(cls, abc.Mapping):
            return checks.Items(hint, source, cls, *parts)
        if len(parts) == 1:  # ModuleDict[M]
            parts.insert(0, self._leaf(Any, source))
        return checks.Entries(hint, source, cls, *parts)

    def _record(self, hint: Any, cls: type, source: str) -> Check:
        """A class whose declared attributes carry its type arguments, as a layer's weights do."""
        instance = self._leaf(cls, source)
        instance.hint = hint
        if cls in self._open:
            return instance
        self._open[cls] = checks.AllOf(hint, source, [])
        try:
            declared = _fields(hint)
            fields = {name: self.check(field, source) for name, field in declared.items()}
        finally:
            del self._open[cls]
        telling = {
            name: check
            for name, check in fields.items()
            if not checks.is_plain(check) or get_origin(check.hint) is typing.Literal
        }
        if not telling:
            return instance
        if typing_extensions.is_typeddict(cls):
            return checks.Keys(hint, source, fields, cls.__required_keys__)  # type: ignore[attr-defined]
        is_record = dataclasses.is_dataclass(cls) or issubclass(cls, tuple)
        return checks.Attributes(hint, source, instance, fields if is_record else telling)

    def _leaf(self, hint: Any, source: str) -> Check:
        origin = get_origin(hint)
        if hint in (Any, Final):
            return checks.Instance(hint, source, object)
        if hint is None or origin in _GUARDS:
            return checks.Instance(hint, source, bool if origin else NoneType)
        if hint in (typing.NoReturn, typing.Never):
            return checks.Predicate(hint, source, lambda value: False)
        if typing.Self in (hint, *get_args(hint)) and origin in (None, type) and self.scope:
            return checks.Predicate(hint, source, _is_self(self.scope, is_class=origin is type))
        if typing_extensions.is_protocol(hint):
            # `isinstance` refuses a protocol that is not marked as runtime-checkable.
            names = typing_extensions.get_protocol_members(hint)
            return checks.Predicate(hint, source, lambda x: all(hasattr(x, name) for name in names))
        if typing_extensions.is_typeddict(hint):
            return checks.Instance(hint, source, dict)
        if origin in (abc.Callable, abc.Iterator, abc.Generator, abc.AsyncIterator):
            return checks.Instance(hint, source, origin)
        if type(hint) is type and hint not in _STREAMS:
            return checks.Instance(hint, source, _NUMBERS.get(hint, hint))
        from typedtensor._checking import bear

        return checks.Bearable(hint, source, bear.tester(hint))


def _is_self(scope: Scope, is_class: bool) -> Callable[[Any], bool]:
    """The class of a method may not exist yet, so it is known by name."""
    name = scope.qualname if scope.owner else scope.qualname.rpartition(".")[0]

    def accepts(value: Any) -> bool:
        bases = getattr(value if is_class else type(value), "__mro__", ())
        return any(base.__qualname__ == name for base in bases)

    return accepts


def _is_container(hint: Any) -> bool:
    """Whether the arguments are the types of the items, or of the keys and values."""
    cls, count = get_origin(hint), len(get_args(hint))
    if cls in (*_COLLECTIONS, *_MAPPINGS):
        if count != (2 if cls in _MAPPINGS else 1):
            raise TypeError(f"{forms.show_hint(hint)} has the wrong number of arguments")
        return True
    # A subclass such as `class ModuleList(Module, list[M])`.
    return count == 1 and any(
        get_origin(base) in (list, dict) and isinstance(get_args(base)[-1], TypeVar)
        for base in getattr(cls, "__orig_bases__", ())
    )


def _declares_fields(cls: type, arguments: tuple[object, ...]) -> bool:
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    is_generic = bool(arguments) and typing.Generic in cls.__mro__ and cls is not typing.IO
    return is_generic or is_named_tuple or typing_extensions.is_typeddict(cls)


def _fields(hint: Any) -> dict[str, Any]:
    """The attributes that a class and its bases declare, with the hint's type arguments put in."""
    cls = get_origin(hint) or hint
    if not isinstance(cls, type) or isinstance(hint, GenericAlias):
        return {}
    pairs = forms.pair_up(getattr(cls, "__parameters__", ()), get_args(hint))
    fields: dict[str, Any] = {}
    for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
        if get_origin(base) not in (typing.Generic, typing.Protocol):
            fields |= _fields(forms.substitute(base, pairs))
    scope = Scope(cls)
    for name, annotation in annotations_of(cls).items():
        try:
            fields[name] = forms.substitute(scope.evaluate(annotation), pairs)
        except (NameError, AttributeError, TypeError):
            continue  # Written for type checkers only, which is not the caller's fault.
    return fields
