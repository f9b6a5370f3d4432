"""What an annotation asks of a value, as a tree of checks.

Each takes the state that earlier values left and returns the next, or raises one of `MISMATCHES`
with a refusal that names its `source`.
"""

import reprlib
from abc import ABC, abstractmethod
from collections import ChainMap, deque
from collections.abc import Callable, Iterable, Mapping, MappingView
from dataclasses import dataclass, replace
from itertools import repeat
from types import MappingProxyType
from typing import Any, Final

from typedtensor._dtypes import ALL
from typedtensor._errors import DTypeError, ShapeError
from typedtensor._hints.forms import show_hint
from typedtensor._hints.states import Claim, State, advance, either, end_item
from typedtensor._masked import MaskedTensor
from typedtensor._rules.refusals import Refusal, combined, refusal_of
from typedtensor._tensor import Tensor


class WrongType(TypeError):
    """A value is not of the annotated class."""


MISMATCHES: Final = (ShapeError, DTypeError, WrongType)

# Any other container might be used up, never end, or read its items from a disk.
_STORED_ITEMS: Final = (list, tuple, set, frozenset, deque, MappingView)
_STORED_ENTRIES: Final = (dict, ChainMap, MappingProxyType)


class _Description(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxother = self.maxstring = 60

    def repr1(self, x: Any, level: int) -> str:
        if isinstance(x, Tensor | MaskedTensor):
            return f"{type(x).__name__}[{x.dtype.__name__}, {x.shape}]"
        return super().repr1(x, level)


describe: Final = _Description().repr


@dataclass(eq=False, repr=False)
class Check(ABC):
    """That the value which `source` names fits `hint`."""

    hint: Any
    source: str

    @abstractmethod
    def apply(self, value: Any, state: State) -> State: ...

    def wrong_type(self, value: object) -> Exception:
        words = f"is {describe(value)}, but {show_hint(self.hint)} is expected"
        return Refusal("type", words, source=self.source).error(WrongType)

    def apply_inside(
        self, step: str, key: object, check: "Check", part: Any, state: State
    ) -> State:
        """Check a part of the value. If it fails, the message says which part."""
        try:
            return check.apply(part, state)
        except MISMATCHES as error:
            # Arithmetic in an earlier argument's hint may have waited for this value.
            if (refusal := refusal_of(error)).source != self.source:
                raise
            located = replace(refusal, part=step.format(key) + refusal.part)
            raise located.error(type(error)) from None


@dataclass(eq=False, repr=False)
class Instance(Check):
    """An instance of a class, with no tensor or size to look for in it."""

    cls: type | tuple[type, ...]

    def apply(self, value: Any, state: State) -> State:
        if isinstance(value, self.cls):
            return state
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class Predicate(Check):
    """A value that a function accepts."""

    accepts: Callable[[Any], bool]

    def apply(self, value: Any, state: State) -> State:
        if self.accepts(value):
            return state
        raise self.wrong_type(value)


class Bearable(Predicate):
    """Any other hint without a tensor or a size in it, which beartype checks."""


@dataclass(eq=False, repr=False)
class Array(Check):
    """A tensor, or under jaxtyping any array."""

    cls: Any
    claim: Claim

    def apply(self, value: Any, state: State) -> State:
        if isinstance(value, self.cls):
            return advance(state, self.claim, value.dtype, value.shape)
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class SizeValue(Check):
    """`n: N`."""

    claim: Claim

    def apply(self, value: Any, state: State) -> State:
        if isinstance(value, int):
            return advance(state, self.claim, None, (value,))
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class ShapeValue(Check):
    """`shape: S` or `shape: Shape[*Ts, N]`."""

    claim: Claim

    def apply(self, value: Any, state: State) -> State:
        if isinstance(value, tuple) and all(isinstance(size, int) for size in value):
            return advance(state, self.claim, None, value)
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class DTypeValue(Check):
    """`dtype: type[D]`."""

    claim: Claim

    def apply(self, value: Any, state: State) -> State:
        if isinstance(value, type) and value in ALL:
            return advance(state, self.claim, value, ())
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class OneOf(Check):
    """A union. Every arm that fits stays open, since a later value may fit only one of them."""

    arms: list[Check]
    is_optional: bool

    def apply(self, value: Any, state: State) -> State:
        if value is None and self.is_optional:
            return state
        fits: list[State] = []
        reasons: list[Exception] = []
        for arm in self.arms:
            # Wording a refusal takes far longer than this test.
            if isinstance(arm, _OF_A_CLASS) and not isinstance(value, arm.cls):
                continue
            if isinstance(arm, Predicate) and not arm.accepts(value):
                continue
            try:
                fits.append(arm.apply(value, state))
            except MISMATCHES as error:
                # A value of another class was never meant for this arm.
                if (refusal := refusal_of(error)).kind != "type" or refusal.part:
                    reasons.append(error)
        if fits:
            return fits[0] if len(fits) == 1 else either(state, *fits)
        if reasons:
            raise combined(reasons)
        raise self.wrong_type(value)


@dataclass(eq=False, repr=False)
class AllOf(Check):
    """`Annotated`, or an alias that leads back to itself."""

    parts: list[Check]

    def apply(self, value: Any, state: State) -> State:
        for part in self.parts:
            state = part.apply(value, state)
        return state


@dataclass(eq=False, repr=False)
class Item(Check):
    """One of any number of items. Each binds named axes for itself, so they may be ragged."""

    inner: Check
    depth: int

    def apply(self, value: Any, state: State) -> State:
        return end_item(state, self.inner.apply(value, state), self.depth)


@dataclass(eq=False, repr=False)
class Items(Check):
    """A list, a set or a tuple of any length."""

    cls: type
    item: Check

    def apply(self, value: Any, state: State) -> State:
        if not isinstance(value, self.cls):
            raise self.wrong_type(value)
        items: Any = value
        if isinstance(value, _STORED_ITEMS) and not _pass_by_class(self.item, items):
            for index, item in enumerate(items):
                state = self.apply_inside("[{}]", index, self.item, item, state)
        return state


@dataclass(eq=False, repr=False)
class Entries(Check):
    """A dict."""

    cls: type[Mapping[Any, Any]]
    key: Check
    item: Check

    def apply(self, value: Any, state: State) -> State:
        if not isinstance(value, self.cls):
            raise self.wrong_type(value)
        if not isinstance(value, _STORED_ENTRIES) or (
            _pass_by_class(self.key, value) and _pass_by_class(self.item, value.values())
        ):
            return state
        for key, item in value.items():
            state = self.apply_inside("'s key", key, self.key, key, state)
            state = self.apply_inside("[{!r}]", key, self.item, item, state)
        return state


@dataclass(eq=False, repr=False)
class Tuple(Check):
    """`tuple[A, B]`, or `tuple[A, *Rest, B]` with a check for the tuple of those between."""

    first: list[Check]
    rest: Check | None
    last: list[Check]

    def apply(self, value: Any, state: State) -> State:
        if not isinstance(value, tuple):
            raise self.wrong_type(value)
        start, end = len(self.first), len(value) - len(self.last)
        if end < start or (end > start and self.rest is None):
            raise self.wrong_type(value)
        places: Iterable[tuple[int, Check]]
        for places in (enumerate(self.first), enumerate(self.last, end)):
            for index, check in places:
                state = self.apply_inside("[{}]", index, check, value[index], state)
        if self.rest is None:
            return state
        return self.apply_inside(
            "[{}:]" if start else "", start, self.rest, value[start:end], state
        )


@dataclass(eq=False, repr=False)
class Attributes(Check):
    """A layer, a dataclass or another object whose class declares its attributes."""

    instance: Check
    fields: dict[str, Check]

    def apply(self, value: Any, state: State) -> State:
        state = self.instance.apply(value, state)
        for name, check in self.fields.items():
            if hasattr(value, name):
                state = self.apply_inside(".{}", name, check, getattr(value, name), state)
        return state


@dataclass(eq=False, repr=False)
class Keys(Check):
    """A `TypedDict`."""

    fields: dict[str, Check]
    required: frozenset[str]

    def apply(self, value: Any, state: State) -> State:
        if not isinstance(value, dict):
            raise self.wrong_type(value)
        for name, check in self.fields.items():
            if name in value:
                state = self.apply_inside("[{!r}]", name, check, value[name], state)
            elif name in self.required:
                words = f"lacks the key {name!r}"
                raise Refusal("value", words, source=self.source).error(WrongType)
        return state


_OF_A_CLASS: Final = (Instance, Array, Items, Entries)


def is_plain(check: Check) -> bool:
    """Whether a check has nothing to do with tensors or sizes."""
    match check:
        case Items(item=item):
            return is_plain(item)
        case Entries(key=key, item=item):
            return is_plain(key) and is_plain(item)
        case Tuple(first=parts, rest=None) | OneOf(arms=parts):
            return all(map(is_plain, parts))
        case AllOf(parts=[base, Bearable()]):
            return is_plain(base)
    return isinstance(check, Instance | Bearable)


def _pass_by_class(check: Check, values: Iterable[object]) -> bool:
    """A quick way through a long list of numbers or strings."""
    return isinstance(check, Instance) and all(map(isinstance, values, repeat(check.cls)))
