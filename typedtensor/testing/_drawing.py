"""Drawing values that pass a tree of checks, with one size for each name."""

import enum
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Generic, get_args, get_origin

from hypothesis import assume, reject
from hypothesis import strategies as st
from typing_extensions import is_protocol

import typedtensor as tt
from typedtensor import DType, MaskedTensor, Tensor, nn
from typedtensor._checking import checks
from typedtensor._checking.builder import Builder
from typedtensor._checking.checks import Check
from typedtensor._checking.scopes import Scope
from typedtensor._dtypes import BY_NAME
from typedtensor._hints import forms
from typedtensor._hints.annotations import signature_of
from typedtensor._hints.reading import Name
from typedtensor._hints.states import Stretchy
from typedtensor._rules import shapes, sizes
from typedtensor._rules.shapes import ANY_AXES, Broadcast, Shape, Variadic
from typedtensor._rules.sizes import Size, Symbol, Vague
from typedtensor._rules.specs import DTypeSpec, OpenDType, members
from typedtensor.testing import strategies

_MAX_ITEMS: Final = 3
_MAX_SEGMENT: Final = 3
_COLLECTING: Final = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_SCALARS: Final[dict[object, st.SearchStrategy[Any]]] = {
    int: st.integers(-10, 10),
    float: st.floats(-10, 10),
}


class Style(enum.Enum):
    """How one example's sizes are chosen. Examples shrink to the first, which allows them all."""

    FREE = enum.auto()
    ALL_DIFFERENT = enum.auto()
    ZERO_OR_ONE = enum.auto()


@dataclass
class Drawer:
    """Draws the values of one example. `given` fixes names, or gives each its own strategy."""

    draw: st.DrawFn
    min_size: int = 0
    max_size: int = 6
    given: Mapping[Any, int | st.SearchStrategy[int]] = field(default_factory=dict)
    elements: st.SearchStrategy[Any] | None = None

    def __post_init__(self) -> None:
        self.sizes: dict[Symbol, Size] = {}
        self.segments: dict[Variadic, Shape] = {}
        self.dtypes: dict[OpenDType, DTypeSpec] = {}
        self._used: set[int] = set()
        self._style = self.draw(st.sampled_from(Style))

    def value(self, check: Check) -> Any:
        match check:
            case checks.Items() | checks.Entries() | checks.AllOf() if checks.is_plain(check):
                pass  # Hypothesis knows more kinds of these, and reads `Annotated`.
            case checks.Array(cls=cls, claim=claim) if issubclass(cls, Tensor | MaskedTensor):
                spec = self._one_of(claim.specs)
                return self._tensor(cls, self._dtype(spec.dtype), self._shape(spec.shape))
            case checks.SizeValue(claim=claim):
                return self._shape(self._one_of(claim.specs).shape)[0]
            case checks.ShapeValue(claim=claim):
                return self._shape(self._one_of(claim.specs).shape)
            case checks.DTypeValue(claim=claim):
                return self._dtype(claim.specs[0].dtype)
            case checks.OneOf(arms=arms, is_optional=is_optional):
                arm = self._one_of([None, *arms] if is_optional else arms)
                return arm and self.value(arm)
            case checks.AllOf(parts=parts):
                return self.value(parts[0])
            case checks.Item(inner=inner, depth=depth):
                item = self.value(inner)
                self.sizes = {
                    symbol: size
                    for symbol, size in self.sizes.items()
                    if not (isinstance(symbol.key, Name) and symbol.key.depth == depth)
                }
                return item
            case checks.Items(cls=cls, item=inner):
                items = [self.value(inner) for _ in range(self._count())]
                return items if inspect.isabstract(cls) else cls(items)
            case checks.Entries(cls=cls, key=key, item=inner):
                entries = {self.value(key): self.value(inner) for _ in range(self._count())}
                return entries if inspect.isabstract(cls) else cls(entries)  # type: ignore[call-arg]
            case checks.Tuple(first=first, rest=rest, last=last):
                middle = self.value(rest) if rest else ()
                return (*map(self.value, first), *middle, *map(self.value, last))
            case checks.Keys(fields=fields):
                return {name: self.value(part) for name, part in fields.items()}
            case checks.Attributes(fields=fields):
                return self._construct(check.hint, fields)
            case checks.Instance() | checks.Bearable() if _is_constructed(check.hint):
                return self._construct(check.hint, {})
        return self.draw(
            _SCALARS[check.hint] if check.hint in _SCALARS else st.from_type(check.hint)
        )

    def prepare_broadcasts(self, declared: Iterable[Shape]) -> None:
        """Give the variables in each `Broadcast` shapes that do broadcast, as few would by luck."""
        for axis in (axis for shape in declared for axis in shape):
            if isinstance(axis, Broadcast):
                free = [item for item in _operands(axis) if item not in self.segments]
                if free:
                    result = self._axes()
                    self.segments.update((item, self._reduced(result)) for item in free)
                self._shape((axis,))

    def _one_of(self, choices: Any) -> Any:
        return self.draw(st.sampled_from(choices))

    def _count(self) -> int:
        return self.draw(st.integers(min(self.min_size, 1), _MAX_ITEMS))

    def _tensor(self, cls: type, dtype: type[DType], shape: tuple[int, ...]) -> object:
        kind = strategies.masked_tensors if issubclass(cls, MaskedTensor) else strategies.tensors
        tensor = self.draw(kind(dtype, shape, elements=self.elements))
        return tensor if isinstance(tensor, cls) else cls(tensor)

    def _construct(self, hint: Any, fields: Mapping[str, Check]) -> object:
        """Call a class with arguments that give it the hint's type."""
        cls = get_origin(hint) or hint
        if cls is nn.Sequential:
            return cls(*self.value(fields["_layers"]) if fields else ())
        if not issubclass(cls, nn.Module):
            checked = _constructor_checks(hint, fields)
            return cls(**{name: self.value(check) for name, check in checked.items()})
        # A layer's attribute `bias` is a weight, but its argument of that name is a switch.
        settings = _constructor_checks(hint, {k: v for k, v in fields.items() if k != "bias"})
        arguments = {name: self._setting(check) for name, check in settings.items()}
        try:
            layer = cls(**arguments)
        except ValueError:
            reject()  # such as a width that the heads do not divide
        for part in fields.values():
            weight = part.arms[0] if isinstance(part, checks.OneOf) else part
            if isinstance(weight, checks.Array) and weight.cls is nn.Parameter:
                layer.to(self._dtype(weight.claim.specs[0].dtype))
                break
        # Random weights would make an example pass or fail by chance.
        with tt.no_grad():
            for parameter in layer.parameters():
                parameter[...] = self._tensor(Tensor, parameter.dtype, parameter.shape)
        return layer

    def _setting(self, check: Check) -> object:
        """An argument of a module's constructor. Its sizes and counts are at least 1."""
        if check.hint in (int, Any):
            return self.draw(st.integers(1, _MAX_ITEMS))
        least, self.min_size = self.min_size, max(self.min_size, min(self.max_size, 1))
        value = self.value(check)
        self.min_size = least
        assume(value or not isinstance(check, checks.SizeValue))
        return value

    def _dtype(self, declared: DTypeSpec) -> type[DType]:
        if isinstance(declared, OpenDType) and declared in self.dtypes:
            declared = self.dtypes[declared]
        dtype = self.draw(strategies.dtypes(*(BY_NAME[name] for name in members(declared))))
        if isinstance(declared, OpenDType) and declared.key is not None:
            self.dtypes[declared] = dtype.__name__
        return dtype

    def _shape(self, declared: Shape) -> tuple[int, ...]:
        axes: list[Any] = []
        for axis in declared:
            if isinstance(axis, Broadcast):
                try:
                    axes += shapes.broadcast(*map(self._shape, axis.shapes))
                except tt.ShapeError:
                    reject()
            elif isinstance(axis, Variadic):
                axes += self._segment(axis)
            else:
                size = (
                    self._size() if isinstance(axis, Vague) else sizes.substitute(axis, self._name)
                )
                assume(isinstance(size, int) and size >= 0)
                axes.append(size)
        return tuple(axes)

    def _segment(self, segment: Variadic) -> Shape:
        if segment == ANY_AXES:
            return self._axes()
        if isinstance(segment.key, Stretchy):
            return self._reduced(self._segment(segment.key.target))
        if segment not in self.segments:
            self.segments[segment] = self._axes()
        return self.segments[segment]

    def _axes(self) -> Shape:
        return tuple(self._size() for _ in range(self.draw(st.integers(0, _MAX_SEGMENT))))

    def _reduced(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one."""
        kept = shape[self.draw(st.integers(0, len(shape))) :]
        return tuple(1 if self.draw(st.booleans()) else size for size in kept)

    def _name(self, symbol: Symbol) -> Size:
        if symbol not in self.sizes:
            key = symbol.key if isinstance(symbol.key, Name) else Name(symbol.name)
            size = self.given.get(key.variable)
            if size is None:
                size = self._one_of(key.allowed) if key.allowed else self._size()
            self.sizes[symbol] = size if isinstance(size, int) else self.draw(size)
        return self.sizes[symbol]

    def _size(self) -> int:
        # Each style draws the size itself, so that shrinking to FREE leaves the shapes as they are.
        low, high = self.min_size, self.max_size
        choices = st.integers(low, high)
        unused = set(range(max(low, 2), high + 1)) - self._used
        if self._style is Style.ZERO_OR_ONE:
            choices = st.integers(low, min(max(low, 1), high))
        elif self._style is Style.ALL_DIFFERENT and unused:
            choices = st.integers(min(unused), max(unused))
        size = self.draw(choices)
        if self._style is Style.ALL_DIFFERENT and unused:
            size = min(other for other in unused if other >= size)
        self._used.add(size)
        return size


def _is_constructed(hint: Any) -> bool:
    """Whether it is a module or a generic class, whose sizes `from_type` would draw apart."""
    cls = get_origin(hint) or hint
    if not isinstance(cls, type) or inspect.isabstract(cls) or is_protocol(cls):
        return False
    return issubclass(cls, nn.Module) or (cls is not hint and Generic in cls.__mro__)


def _constructor_checks(hint: Any, fields: Mapping[str, Check]) -> dict[str, Check]:
    """A check for each argument that is also a declared attribute, or that has no default."""
    cls = get_origin(hint) or hint
    scope = Scope(cls)
    pairs = forms.pair_up(getattr(cls, "__parameters__", ()), get_args(hint))
    builder = Builder(scope)
    builder.names.update(get_args(hint))
    found = {}
    for name, parameter in signature_of(cls).parameters.items():
        if name in fields:
            found[name] = fields[name]
        elif parameter.default is parameter.empty and parameter.kind not in _COLLECTING:
            if parameter.annotation is parameter.empty:
                raise TypeError(f"cannot draw {name} of {cls.__name__}: pass a strategy for it")
            annotation = forms.substitute(scope.evaluate(parameter.annotation), pairs)
            found[name] = builder.check(annotation, name)
    return found


def _operands(axis: Broadcast) -> Iterable[Variadic]:
    for shape in axis.shapes:
        match shape:
            case (Variadic() as segment,) if segment != ANY_AXES:
                yield segment
            case (Broadcast() as inner,):
                yield from _operands(inner)
