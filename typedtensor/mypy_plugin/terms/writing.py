"""From the terms of `_rules` back to mypy's types, always in one canonical form."""

from collections.abc import Callable, Container, Hashable
from functools import reduce

from mypy.nodes import ARG_POS, SymbolTableNode, TypeInfo
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    ProperType,
    TupleType,
    Type,
    TypeVarTupleType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.catalog import REFUSALS
from typedtensor._rules.equations import Equations
from typedtensor._rules.matching import Bindings
from typedtensor._rules.shapes import ANY_AXES, Broadcast, Segment, Shape
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Factor,
    Formula,
    PlainInt,
    Size,
    Symbol,
    Term,
    has_plain,
    symbols,
)
from typedtensor._rules.specs import ANY_DTYPE, DTypeSpec, Mixed, TensorSpec
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.reading import DTYPES, STATIC, Origin
from typedtensor.mypy_plugin.terms.trees import ANY, class_name, rewrite


class Writer:
    """Builds types from the classes that `lookup` finds by their full names."""

    def __init__(self, lookup: Callable[[str], SymbolTableNode | None]) -> None:
        self._lookup = lookup

    @remembered
    def find_class(self, name: str) -> TypeInfo | None:
        symbol = self._lookup(name)
        return symbol.node if symbol and isinstance(symbol.node, TypeInfo) else None

    def instance(self, name: str, *arguments: Type) -> Instance:
        info = self.find_class(name)
        assert info is not None, f"{name} is not loaded"
        return Instance(info, arguments or [ANY] * len(info.defn.type_vars))

    def literal(self, value: int | str) -> LiteralType:
        return LiteralType(value, self.instance(f"builtins.{type(value).__name__}"))

    def tuple_of(self, items: list[Type]) -> TupleType:
        return TupleType(items, self.instance("builtins.tuple"))

    def function(self, inputs: list[Type], output: Type) -> CallableType:
        count = len(inputs)
        fallback = self.instance("builtins.function")
        return CallableType(inputs, [ARG_POS] * count, [None] * count, output, fallback)

    @remembered
    def size(self, size: Size) -> Type:
        if any(name.is_passing for name in symbols(size)):
            return self.size(UNKNOWN)
        formula = self._formula(size)
        return self.instance(reading.PLAIN, formula) if has_plain(size) else formula

    def _formula(self, size: Size) -> Type:
        if isinstance(size, int):
            return self.literal(size)
        if not isinstance(size, Formula):
            return self.instance(reading.SOME_SIZE if size is SOME else reading.UNTRACKED)
        first, *rest = sorted(size.terms, key=lambda term: term[1] < 0)
        total = self._term(first)
        for factors, times in rest:
            sign = "Add" if times > 0 else "Sub"
            total = self.instance(f"{STATIC}.{sign}", total, self._term((factors, abs(times))))
        return total

    def size_value(self, size: Size) -> Type:
        """The type of a size as a value, which has to support arithmetic."""
        if size is SOME or has_plain(size):
            return self.instance("builtins.int")
        return self.instance(reading.UNTRACKED_SIZE) if size is UNKNOWN else self.size(size)

    def without_plain(self, type_: Type, kept: Container[Type] = ()) -> Type:
        """The type where the plain `int`s in it have no identity, but for those in `kept`."""
        some = self.size(SOME)
        return rewrite(
            type_, lambda p: some if class_name(p) == reading.PLAIN and p not in kept else None
        )

    def shape(self, shape: Shape) -> Type:
        segments = [axis for axis in shape if isinstance(axis, Segment)]
        if len(segments) > 1:
            # A tuple type may hold one unpacked part at most.
            first, after = shape.index(segments[0]), len(shape) - shape[::-1].index(segments[-1])
            return self.shape((*shape[:first], ANY_AXES, *shape[after:]))
        if segments and len(shape) == 1:
            whole = self._segment(segments[0])
            is_pack = isinstance(whole, TypeVarTupleType)
            return self.tuple_of([UnpackType(whole)]) if is_pack else whole
        return self.tuple_of(
            [
                self._unpacked(axis) if isinstance(axis, Segment) else self.size(axis)
                for axis in shape
            ]
        )

    def dtype(self, dtype: DTypeSpec) -> Type:
        if dtype == ANY_DTYPE:
            return self.instance(reading.UNTRACKED)
        if isinstance(dtype, str) or dtype.key is None:
            return self.instance(f"{DTYPES}.{dtype}")
        if isinstance(dtype.key, Mixed):
            sources = map(self.dtype, dtype.key.sources)
            return reduce(lambda left, right: self.instance(reading.PROMOTED, left, right), sources)
        return _original(dtype.key)

    @remembered
    def tensor(self, spec: TensorSpec) -> Instance:
        name = reading.MASKED if spec.masked else reading.TENSOR
        return self.instance(name, self.dtype(spec.dtype), self.shape(spec.shape))

    def simplified(self, type_: Type) -> Type:
        """The type with its arithmetic worked out: `Mul[3, 64]` becomes `192`."""
        return rewrite(type_, self._worked_out)

    def given(self, equations: Equations, type_: Type) -> Type:
        """The type with values put in for the names of its sizes."""

        def replaced(part: ProperType) -> Type | None:
            size = reading.read_size(part) if not isinstance(part, LiteralType) else UNKNOWN
            return self.size(equations.size(size)) if isinstance(size, Formula) else None

        return rewrite(type_, replaced) if equations else type_

    def _worked_out(self, type_: ProperType) -> Type | None:
        if not reading.is_formula(type_):
            return None
        if class_name(type_) != reading.BROADCAST:
            return self.size(reading.read_size(type_))
        try:
            shape = Bindings(lambda variable: False).shape(reading.read_shape(type_))
        except REFUSALS:
            return type_
        return self.shape(shape)

    def _term(self, term: Term) -> Type:
        factors, times = term
        types = [*map(self._factor, factors)]
        if times != 1 or not factors:
            types.insert(0, self.literal(times))
        return reduce(lambda left, right: self.instance(f"{STATIC}.Mul", left, right), types)

    def _factor(self, factor: Factor) -> Type:
        if isinstance(factor, Symbol):
            if isinstance(factor.key, PlainInt):
                return self.literal(f"{factor.name}@{factor.key.place}")
            return _original(factor.key)
        above, below = self._formula(factor.numerator), self._formula(factor.denominator)
        return self.instance(f"{STATIC}.Div", above, below)

    def _segment(self, segment: Segment) -> ProperType:
        if isinstance(segment, Broadcast):
            pairs = reduce(
                lambda left, right: self.instance(reading.BROADCAST, left, right),
                map(self.shape, segment.shapes),
            )
            return get_proper_type(pairs)
        return self.instance("builtins.tuple") if segment == ANY_AXES else _original(segment.key)

    def _unpacked(self, segment: Segment) -> UnpackType:
        whole = self._segment(segment)
        if isinstance(whole, TypeVarTupleType) or class_name(whole) == "builtins.tuple":
            return UnpackType(whole)
        # Only `*Ts` and plain tuples can be unpacked.
        return UnpackType(self.instance("builtins.tuple", self.instance(reading.AXES, whole)))


def _original(key: Hashable) -> ProperType:
    assert isinstance(key, Origin)
    return key.type
