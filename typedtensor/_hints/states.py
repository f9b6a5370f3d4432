"""What the values checked so far have bound, as states that never change.

`_rules.matching` does the matching. Its outcome depends only on the state, the hint, the dtype
and the shape, so each step is remembered, and a program that repeats its shapes pays one look-up
a tensor. Calls, threads and the arms of a union can share states, since none can alter one.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, Final, NamedTuple

from typedtensor._errors import DTypeError, ShapeError
from typedtensor._hints.reading import Name
from typedtensor._rules.matching import Bindings
from typedtensor._rules.refusals import Refusal, combined
from typedtensor._rules.shapes import Variadic, broadcast, fits_into, show
from typedtensor._rules.sizes import Symbol
from typedtensor._rules.specs import ANY_DTYPE, TensorSpec

_REMEMBERED: Final = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """That `source`, such as `argument "x"`, fits one of the specs, or is their one size."""

    source: str
    specs: tuple[TensorSpec, ...]
    is_size: bool = False


class Stretchy(NamedTuple):
    """The key of a segment that need only broadcast with `target` and with others like itself."""

    target: Variadic


class Computed(NamedTuple):
    """The key of a size such as `min(m,n)`, which is evaluated once its names are all bound."""

    code: CodeType
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class State:
    """Each way to bind the names that is still open. There are several only after a union."""

    choices: tuple[Bindings, ...]
    last_step: object = None

    def __str__(self) -> str:
        bindings = self.choices[0]
        shapes = {segment: show(shape) for segment, shape in bindings.segments.items()}
        values: dict[Any, object] = {**bindings.dtypes, **bindings.sizes, **shapes}
        return ", ".join(
            f"{name} is {values[name]} from {source}" for name, source in bindings.sources.items()
        )


START: Final = State((Bindings(),))


@lru_cache(maxsize=_REMEMBERED)
def advance(state: State, claim: Claim, dtype: Any, shape: tuple[int, ...]) -> State:
    """The state after one more tensor or size. Raises `ShapeError` or `DTypeError`."""
    step = (claim, dtype, shape)
    if step == state.last_step:
        return state
    choices: list[Bindings] = []
    errors: list[ShapeError | DTypeError] = []
    for before, spec in itertools.product(state.choices, claim.specs):
        bindings = before.copy()
        try:
            if spec.dtype is not ANY_DTYPE:
                bindings.match_dtype(spec.dtype, dtype.__name__, claim.source)
            if claim.is_size:
                bindings.match_size(spec.shape[0], shape[0], claim.source)  # type: ignore[arg-type]
            else:
                bindings.match_shape(spec.shape, tuple(shape), claim.source)
            bindings.finish()
            _check_limits(bindings)
            _check_computed(bindings)
            _join_stretchy(bindings, claim.source)
        except (ShapeError, DTypeError) as error:
            errors.append(error)
        else:
            choices.append(bindings)
    if not choices:
        raise combined(errors, most=3)
    return _state_of(choices, state, step)


@lru_cache(maxsize=_REMEMBERED)
def either(before: State, *arms: State) -> State:
    """The state after a value that fits several arms of a union."""
    return _state_of((choice for arm in arms for choice in arm.choices), before)


@lru_cache(maxsize=_REMEMBERED)
def end_item(before: State, after: State, depth: int) -> State:
    """The state after an item of a container, without the named axes that the item bound."""
    choices = [choice.copy() for choice in after.choices]
    for bindings in choices:
        for symbol in list(bindings.sizes):
            if isinstance(symbol.key, Name) and symbol.key.depth == depth:
                del bindings.sizes[symbol], bindings.sources[symbol]
    return _state_of(choices, before)


def _state_of(choices: Iterable[Bindings], before: State, step: object = None) -> State:
    """A state of the distinct choices; `before` if they are its own, so that steps recur."""
    distinct: list[Bindings] = []
    for bindings in choices:
        if vars(bindings) not in map(vars, distinct):
            distinct.append(bindings)
    if list(map(vars, distinct)) == list(map(vars, before.choices)):
        return before
    return State(tuple(distinct), step)


def _check_limits(bindings: Bindings) -> None:
    for symbol, size in bindings.sizes.items():
        if (allowed := _allowed(symbol)) and size not in allowed:
            words = f"makes {symbol} {size}, but it must be {' or '.join(map(str, allowed))}"
            raise Refusal("shape", words, source=bindings.sources[symbol]).error()


def _allowed(symbol: Symbol) -> tuple[int, ...]:
    return symbol.key.allowed if isinstance(symbol.key, Name) else ()


def _check_computed(bindings: Bindings) -> None:
    for symbol, size in bindings.sizes.items():
        if not isinstance(symbol.key, Computed):
            continue
        values = {name: bindings.sizes.get(Symbol(name)) for name in symbol.key.names}
        if None in values.values():
            continue
        try:
            expected = eval(symbol.key.code, values)
        except ArithmeticError:
            expected = "undefined"
        if size != expected:
            raise ShapeError(
                f"{bindings.sources[symbol]} has an axis of {size}, but {symbol} is {expected}"
            )


def _join_stretchy(bindings: Bindings, source: str) -> None:
    """Fold a stretchy segment into the earlier ones, and hold them all to their target."""
    for segment in list(bindings.segments):
        if not isinstance(segment.key, Stretchy):
            continue
        target = segment.key.target
        joined = Variadic(f"#{target.name}", segment.key)
        shape = bindings.segments[segment]
        if segment != joined:
            del bindings.segments[segment], bindings.sources[segment]
            try:
                shape = broadcast(bindings.segments.get(joined, ()), shape)
            except ShapeError as error:
                words = f"does not fit {joined}: one {error}"
                raise Refusal("shape", words, source=source).error() from None
            bindings.segments[joined] = shape
            bindings.sources.setdefault(joined, source)
        if target in bindings.segments and not fits_into(shape, bindings.segments[target]):
            reason = f"{show(shape)} does not broadcast to {show(bindings.segments[target])}"
            raise Refusal("shape", f"does not fit {target}: {reason}", source=source).error()
