"""Binding the names in declared shapes and dtypes to what the arguments of one call have."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from typedtensor._errors import ShapeError
from typedtensor._rules.equations import Equations
from typedtensor._rules.refusals import blamed, clash, mismatch, refused, reworded
from typedtensor._rules.shapes import (
    ANY_AXES,
    ANY_SHAPE,
    Broadcast,
    Segment,
    Shape,
    Variadic,
    broadcast,
    count_axes,
    is_ranked,
    leading_sizes,
    least_rank,
    show,
    trailing_sizes,
    unify,
    with_rank,
)
from typedtensor._rules.sizes import (
    UNKNOWN,
    Formula,
    Size,
    Symbol,
    Vague,
    common,
    differ,
    divide,
    has_plain,
    named,
    substitute,
    symbols,
)
from typedtensor._rules.specs import ANY_DTYPE, DTypeSpec, OpenDType, TensorSpec, is_mixed, members

Variable: TypeAlias = Symbol | Variadic | OpenDType


class _Claim(NamedTuple):
    """That an argument, or a size if `is_size`, has the declared shape."""

    source: str
    declared: Shape
    actual: Shape
    is_size: bool = False


class Bindings:
    """The sizes, segments and dtypes that one call gives to the variables of a signature.

    Match every argument, in any order, then call `finish`; after that more may be matched. A
    `source` names an argument in messages. A mismatch is a `ShapeError` or a `DTypeError`.
    Variables for which `is_free` is false stand for themselves, or for their value in `known`.
    """

    def __init__(
        self,
        is_free: Callable[[Variable], bool] = lambda variable: True,
        known: Equations | None = None,
    ) -> None:
        self.is_free = is_free
        self._known = known or Equations()
        self.sizes: dict[Symbol, Size] = {}
        self.segments: dict[Variadic, Shape] = {}
        self.dtypes: dict[OpenDType, DTypeSpec] = {}
        self.sources: dict[Variable, str] = {}
        self._formulas: list[tuple[Formula, Size, _Claim]] = []
        self._segments: list[tuple[Shape, Shape, _Claim]] = []

    def copy(self) -> "Bindings":
        """Bindings on which to try one arm of a union."""
        twin = Bindings(self.is_free, self._known)
        twin.sizes, twin.segments = self.sizes.copy(), self.segments.copy()
        twin.dtypes, twin.sources = self.dtypes.copy(), self.sources.copy()
        twin._formulas, twin._segments = self._formulas.copy(), self._segments.copy()
        return twin

    def match(self, declared: TensorSpec, actual: TensorSpec, source: str) -> None:
        self.match_dtype(declared.dtype, actual.dtype, source)
        self.match_shape(declared.shape, actual.shape, source)

    def match_size(self, declared: Size, actual: Size, source: str) -> None:
        actual = self._known.size(actual) if self._known else actual
        self._match_size(declared, actual, _Claim(source, (declared,), (actual,), is_size=True))

    def match_shape(self, declared: Shape, actual: Shape, source: str) -> None:
        actual = self._known.shape(actual) if self._known else actual
        self._match_axes(declared, actual, _Claim(source, declared, actual))

    def match_dtype(self, declared: DTypeSpec, actual: DTypeSpec, source: str) -> None:
        if actual == ANY_DTYPE:
            return
        problem = f"has dtype {actual}, but {declared} is expected"
        allowed = {*members(actual)} & {*members(declared)}
        if not allowed or (len(allowed) < len(members(actual)) and not is_mixed(actual)):
            if isinstance(declared, OpenDType) and declared.key is not None:
                problem += f": one of {', '.join(declared.members)}"
            raise blamed(source, refused("dtype", problem))
        if isinstance(declared, str) or declared.key is None:
            return
        if not self.is_free(declared):
            if actual != declared:
                raise blamed(source, refused("dtype", problem))
        elif self.dtypes.setdefault(declared, actual) != actual:
            bound = self.dtypes[declared]
            if not any(_is_base_of(*pair) for pair in ((bound, actual), (actual, bound))):
                problem += f": {declared} is {bound} from {self.sources[declared]}"
                raise blamed(source, refused("dtype", problem))
        else:
            self.sources.setdefault(declared, source)

    def finish(self) -> None:
        """Check the arithmetic, solving for a name that appears nowhere on its own."""
        waiting = -1
        while waiting != len(self._formulas) + len(self._segments):
            waiting = len(self._formulas) + len(self._segments)
            self._formulas = [entry for entry in self._formulas if not self._settle(*entry)]
            self._segments = [entry for entry in self._segments if not self._settle_axes(*entry)]

    def size(self, declared: Size) -> Size:
        """The size with what is bound put in. A free name that is not bound is untracked."""
        return substitute(declared, self._value)

    def shape(self, declared: Shape) -> Shape:
        """As `size`. Raises `ShapeError` if a `Broadcast` in it turns out impossible."""
        axes: list[Size | Segment] = []
        for axis in declared:
            if isinstance(axis, Broadcast):
                axes += broadcast(*map(self.shape, axis.shapes))
            elif isinstance(axis, Variadic):
                axes += self.segments.get(axis, ANY_SHAPE) if self._is_open(axis) else (axis,)
            else:
                axes.append(self.size(axis))
        return tuple(axes)

    def dtype(self, declared: DTypeSpec) -> DTypeSpec:
        if isinstance(declared, str) or declared.key is None or not self.is_free(declared):
            return declared
        return self.dtypes.get(declared, ANY_DTYPE)

    def tensor(self, declared: TensorSpec) -> TensorSpec:
        return TensorSpec(self.dtype(declared.dtype), self.shape(declared.shape), declared.masked)

    def _is_open(self, segment: Variadic) -> bool:
        return segment != ANY_AXES and self.is_free(segment)

    def _value(self, symbol: Symbol) -> Size:
        if self.is_free(symbol):
            return self.sizes.get(symbol, UNKNOWN)
        return self._known.size(named(symbol.name, symbol.key))

    def _match_size(self, declared: Size, actual: Size, claim: _Claim) -> None:
        if isinstance(declared, Formula):
            symbol = declared.symbol
            if symbol is None:
                self._formulas.append((declared, actual, claim))
                return
            if isinstance(self._value(symbol), Vague):
                if self.sizes.get(symbol) is not UNKNOWN or not isinstance(actual, Vague):
                    self.sizes[symbol], self.sources[symbol] = actual, claim.source
                return
        if differ(self.size(declared), actual):
            problem = self._problem(claim, *symbols(declared))
            raise blamed(claim.source, clash(problem, self.size(declared), actual))
        if isinstance(declared, Formula) and has_plain(bound := self.size(declared)):
            (symbol,) = symbols(declared)
            if self.is_free(symbol) and common(bound, actual) != bound:
                self.sizes[symbol], self.sources[symbol] = actual, claim.source

    def _match_axes(self, declared: Shape, actual: Shape, claim: _Claim) -> None:
        rank = least_rank(declared)
        if is_ranked(declared):
            if least_rank(actual) > rank or (is_ranked(actual) and len(actual) < rank):
                problem = self._problem(claim, reason=f"it must have {count_axes(rank)}")
                raise blamed(claim.source, refused("rank", problem))
            for pair in zip(declared, with_rank(actual, rank), strict=True):
                self._match_size(*pair, claim)
            return
        if is_ranked(actual) and len(actual) < rank:
            problem = self._problem(claim, reason=f"it must have at least {count_axes(rank)}")
            raise blamed(claim.source, refused("rank", problem))
        first = list(zip(leading_sizes(declared), leading_sizes(actual), strict=False))
        last = list(zip(trailing_sizes(declared)[::-1], trailing_sizes(actual)[::-1], strict=False))
        for pair in first + last:
            self._match_size(*pair, claim)
        declared = declared[len(first) : len(declared) - len(last)]
        actual = actual[len(first) : len(actual) - len(last)]
        match declared:
            case (Variadic() as segment,) if self._is_open(segment):
                merged = unify(self.segments.get(segment, ANY_SHAPE), actual)
                if merged is None:
                    problem = self._problem(claim, segment)
                    raise blamed(claim.source, mismatch(problem, self.segments[segment], actual))
                if merged != self.segments.get(segment):
                    self.segments[segment], self.sources[segment] = merged, claim.source
            case _:
                self._segments.append((declared, actual, claim))

    def _settle(self, declared: Formula, actual: Size, claim: _Claim) -> bool:
        """Check or solve one formula. False if too many of its names are still open."""
        unbound = {name for name in symbols(declared) if isinstance(self._value(name), Vague)}
        if len(unbound) == 1 and not isinstance(actual, Vague):
            (name,) = unbound
            # A stand-in, since the caller's sizes may use the very same names as the signature.
            stand_in = named(name.name, self)

            def at(value: Size) -> Size:
                return substitute(declared, lambda s: value if s == name else self._value(s))

            offset, slope = at(0), at(1) - at(0)
            if slope == 0 or at(stand_in) != offset + slope * stand_in:
                return False
            solution = divide(actual - offset, slope)
            if differ(at(solution), actual) or (isinstance(solution, int) and solution < 0):
                reason = f"no size {name} makes {declared} equal {actual}"
                problem = self._problem(claim, *symbols(declared), reason=reason)
                raise blamed(claim.source, refused("shape", problem))
            self.sizes[name], self.sources[name] = solution, claim.source
            return True
        if differ(self.size(declared), actual):
            problem = self._problem(claim, *symbols(declared))
            raise blamed(claim.source, clash(problem, self.size(declared), actual))
        return not unbound

    def _settle_axes(self, declared: Shape, actual: Shape, claim: _Claim) -> bool:
        """Check axes that hold a `Broadcast`, several segments or a segment that is not free."""
        try:
            expected = self.shape(declared)
        except ShapeError as error:
            problem = self._problem(claim, reason=f"the call {error}")
            raise blamed(claim.source, reworded(error, problem)) from None
        if unify(expected, actual) is None:
            problem = self._problem(claim, reason=f"that is {show(expected)} here")
            raise blamed(claim.source, mismatch(problem, expected, actual))
        return ANY_AXES not in expected

    def _problem(self, claim: _Claim, *names: Symbol | Variadic, reason: str = "") -> str:
        bound = [name for name in dict.fromkeys(names) if name in self.sources]
        # Where the caller uses the signature's own names, only its sizes tell the two apart.
        shown = [claim.actual, *map(self._bound_to, bound)]
        clashes = not reason and {name.name for name in bound} & _spellings(sum(shown, ()))
        expected = self._as_far_as_bound(claim.declared) if clashes else claim.declared
        if claim.is_size:
            problem = f"is {claim.actual[0]}, but {expected[0]} is expected"
        else:
            problem = f"has shape {show(claim.actual)}, but {show(expected)} is expected"
        if clashes:
            sources = dict.fromkeys(self.sources[name] for name in bound)
            return f"{problem}, to match {' and '.join(sources)}"
        reasons = [reason] if reason else []
        for name in bound:
            value = self.sizes[name] if isinstance(name, Symbol) else show(self.segments[name])
            reasons.append(f"{name} is {value} from {self.sources[name]}")
        return f"{problem}: {'; '.join(reasons)}" if reasons else problem

    def _bound_to(self, name: Symbol | Variadic) -> Shape:
        return (self.sizes[name],) if isinstance(name, Symbol) else self.segments[name]

    def _as_far_as_bound(self, declared: Shape) -> Shape:
        known = Bindings(self.sources.__contains__)
        known.sizes, known.segments = self.sizes, self.segments
        return known.shape(tuple(ANY_AXES if isinstance(a, Broadcast) else a for a in declared))


def _spellings(shape: Shape) -> set[str]:
    sizes = (axis for axis in shape if not isinstance(axis, Segment))
    segments = {axis.name for axis in shape if isinstance(axis, Variadic)}
    return segments | {symbol.name for size in sizes for symbol in symbols(size)}


def _is_base_of(base: DTypeSpec, dtype: DTypeSpec) -> bool:
    is_base = isinstance(base, OpenDType) and (base.key is None or is_mixed(base))
    return is_base and set(members(dtype)) <= set(members(base))
