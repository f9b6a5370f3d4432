"""Matching the arguments of a call to a signature, wherever in their types the sizes stand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Final

from mypy import nodes
from mypy.nodes import Expression
from mypy.types import (
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeType,
    TypeVarId,
    TypeVarLikeType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.catalog import REFUSALS
from typedtensor._rules.matching import Bindings, Variable
from typedtensor._rules.sizes import DEMANDS, SOME, Vague, are_distinct, has_plain
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    OpenDType,
    as_dtype,
    as_shape,
    as_size,
    members,
    scalar_kind,
)
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.inference.verdicts import World
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.reading import (
    Origin,
    as_instance_of,
    is_tensor,
    read_dtype,
    read_shape,
    read_size,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import (
    ANY,
    arms,
    is_recursive,
    is_size_variable,
    parts,
)
from typedtensor.mypy_plugin.terms.values_of_types import read_value

_COLLECTIONS: Final = tuple(
    name if "." in name else f"typing.{name}"
    for name in ("builtins.list", "builtins.tuple", "Sequence", "Collection", "Iterable")
)


class Binder:
    """Binds the `free` variables of one call.

    mypy cannot: it takes `4` for `int`, and joins the sizes 3 and 4 to fit one `N`.
    """

    def __init__(self, site: Site, free: Iterable[TypeVarLikeType], world: World) -> None:
        self._site = site
        self._world = world
        self._values = Values(site)
        self.free = {variable.id for variable in free}
        self.bindings = Bindings(self._is_free, world.equations)

    def solution(self) -> dict[TypeVarId, Type]:
        write, found = self._site.write, self.bindings
        solved = [
            *((name.key, write.size(size)) for name, size in found.sizes.items()),
            *((name.key, write.shape(shape)) for name, shape in found.segments.items()),
            *((name.key, write.dtype(dtype)) for name, dtype in found.dtypes.items()),
        ]
        return {
            key.identity: type_
            for key, type_ in solved
            if isinstance(key, Origin) and isinstance(key.identity, TypeVarId)
        }

    def argument(self, declared: Type, expression: Expression, source: str) -> Type:
        """Match one argument. Returns what is left of the declared type for mypy to check."""
        proper = get_proper_type(declared)
        if isinstance(proper, UnionType):
            return self._first_fit(proper, lambda arm: self.argument(arm, expression, source))
        if (relaxed := self._display(proper, expression, source)) is not None:
            return relaxed
        if as_instance_of(proper, "builtins.int") or self._is_free_variable(proper):
            value = self._values.of(expression)
            if scalar_kind(value) == "integer":
                return self._size(declared, value, source)
            if is_size_variable(proper) and self._is_free_variable(proper):
                return proper.upper_bound
        if self._is_shape(proper) and isinstance(value := self._values.of(expression), tuple):
            self.bindings.match_shape(read_shape(proper), as_shape(value), source)
            write = self._site.write
            return write.instance("builtins.tuple", write.instance("builtins.int"))
        return self.value(declared, self.type_of(expression), source)

    def type_of(self, expression: Expression, whole: Type | None = None) -> Type:
        """The type of an argument in this world, with names for the `int` axes of a tensor."""
        whole = get_proper_type(whole) or self._site.infer(expression)
        spec, is_union = read_tensor(whole), isinstance(whole, UnionType)
        if spec is None or not (is_union or SOME in spec.shape):
            return whole
        if is_union:
            self._site.record(expression, whole)
        arm = self._world.chosen.get(expression)
        return self._site.write.tensor(arm or self._values.tensor(expression, spec, is_union))

    def value(self, declared: Type, actual: Type, source: str) -> Type:
        """As `argument`, for a value of which only the type is known."""
        if is_recursive(declared):
            return declared
        pattern, given = get_proper_type(declared), get_proper_type(actual)
        if isinstance(pattern, UnionType):
            return self._first_fit(pattern, lambda arm: self.value(arm, given, source))
        if isinstance(pattern, Instance) and is_tensor(pattern):
            return self._tensor(pattern, given, source) or declared
        if isinstance(given, UnionType):
            present = [arm for arm in arms(given) if not isinstance(arm, NoneType)]
            return self.value(declared, present[0], source) if len(present) == 1 else declared
        if isinstance(pattern, TypeType) and self._is_free_variable(pattern.item):
            dtype = as_dtype(read_value(self._site.write, given))
            self.bindings.match_dtype(read_dtype(pattern.item), dtype, source)
            return declared if dtype == ANY_DTYPE else ANY
        if self._is_shape(pattern) and as_instance_of(given, "builtins.tuple"):
            self.bindings.match_shape(read_shape(pattern), read_shape(given), source)
            return ANY
        if as_instance_of(pattern, "builtins.int") and as_instance_of(given, "builtins.int"):
            relaxed = self._size(declared, read_size(given), source)
            return declared if relaxed is declared else ANY
        if isinstance(pattern, TupleType):
            return self._tuple(pattern, given, source) or declared
        if isinstance(pattern, TypedDictType) and isinstance(given, TypedDictType):
            relaxed_items = [
                self.value(item, given.items.get(key, ANY), f'"{key}" of {source}')
                for key, item in pattern.items.items()
            ]
            return pattern.copy_modified(item_types=relaxed_items)
        if isinstance(pattern, Instance) and pattern.args:
            return self._instance(pattern, given, source) or declared
        return declared

    def default(self, declared: Type, value: Type, source: str) -> None:
        """Match the default of a parameter, which mypy does not look at in a call."""
        if isinstance(pattern := get_proper_type(declared), TypeType):
            dtype = as_dtype(read_value(self._site.write, value))
            self.bindings.match_dtype(read_dtype(pattern.item), dtype, source)
        elif as_instance_of(pattern, "builtins.int"):
            self.bindings.match_size(read_size(declared), read_size(value), source)
        else:
            self.value(declared, value, source)

    def _is_free(self, variable: Variable) -> bool:
        return isinstance(variable.key, Origin) and variable.key.identity in self.free

    def _is_free_variable(self, type_: Type) -> bool:
        return isinstance(type_, TypeVarLikeType) and type_.id in self.free

    def _is_shape(self, type_: ProperType) -> bool:
        if isinstance(type_, TupleType):
            return any(
                isinstance(item, UnpackType) and self._is_free_variable(item.type)
                for item in type_.items
            )
        is_open = self._is_free_variable(type_) or reading.is_formula(type_)
        return is_open and as_instance_of(type_, "builtins.tuple") is not None

    def _first_fit(self, union: UnionType, attempt: Callable[[Type], Type]) -> Type:
        choices, refusals, before = arms(union), list[Exception](), self.bindings
        # Where a plain `int` lets one arm fit, another may be the one that is meant.
        demands = DEMANDS.get() if sum(map(is_tensor, choices)) < 2 else None
        for place, arm in enumerate(choices):
            self.bindings, token = before.copy(), DEMANDS.set(demands)
            try:
                relaxed = attempt(arm)
            except REFUSALS as error:
                refusals.append(error)
                continue
            finally:
                DEMANDS.reset(token)
            if relaxed is not arm:
                return UnionType([*choices[:place], relaxed, *choices[place + 1 :]])
        self.bindings = before
        if refusals:
            raise refusals[0]
        return union

    def _size(self, declared: Type, value: object, source: str) -> Type:
        """A size given as a value. One that is declared with no free name is mypy's to refuse."""
        pattern, size = read_size(declared), as_size(value)
        if any(map(self._is_free_variable, parts(declared))):
            self.bindings.match_size(pattern, size, source)
        elif pattern != size:
            is_open = any(isinstance(s, Vague) or has_plain(s) for s in (pattern, size))
            if is_open or are_distinct(*map(self._world.equations.size, (pattern, size))):
                return declared
        return self._site.write.instance("builtins.int")

    def _tensor(self, pattern: Instance, given: ProperType, source: str) -> Type | None:
        declared, actual = read_tensor(pattern), read_tensor(given)
        if declared is None or actual is None or declared.masked != actual.masked:
            return None
        dtype = _passing_for(declared.dtype, actual.dtype)
        if _is_loose(declared.dtype) and isinstance(declared.dtype, OpenDType):
            declared = declared.with_dtype(replace(declared.dtype, key=None))
        self.bindings.match(declared, actual.with_dtype(dtype), source)
        return pattern.copy_modified(args=[ANY] * len(pattern.args))

    def _display(self, pattern: ProperType, display: Expression, source: str) -> Type | None:
        """`[a, b]` item by item, since mypy would join the types of the items."""
        if not isinstance(display, nodes.TupleExpr | nodes.ListExpr):
            return None
        items, sources = display.items, _item_sources(source, len(display.items))
        if any(isinstance(item, nodes.StarExpr) for item in items):
            return None
        if isinstance(pattern, TupleType) and isinstance(display, nodes.TupleExpr):
            if len(items) != len(pattern.items) or self._is_shape(pattern):
                return None
            if any(isinstance(item, UnpackType) for item in pattern.items):
                return None
            return pattern.copy_modified(items=[*map(self.argument, pattern.items, items, sources)])
        if isinstance(pattern, Instance) and pattern.type.fullname in _COLLECTIONS and items:
            relaxed = map(self.argument, repeat(pattern.args[0]), items, sources)
            return pattern.copy_modified(args=[UnionType.make_union(list(dict.fromkeys(relaxed)))])
        return None

    def _tuple(self, pattern: TupleType, given: ProperType, source: str) -> Type | None:
        if not isinstance(given, TupleType) or len(given.items) != len(pattern.items):
            return None
        fallback = pattern.partial_fallback
        sources = _item_sources(source, len(given.items), reading.field_names(pattern))
        items = list(map(self.value, pattern.items, given.items, sources))
        return TupleType(items, fallback.copy_modified(args=[ANY] * len(fallback.args)))

    def _instance(self, pattern: Instance, given: ProperType, source: str) -> Type | None:
        if isinstance(given, TupleType) and pattern.type.fullname in _COLLECTIONS:
            sources = _item_sources(source, len(given.items))
            relaxed = list(map(self.value, repeat(pattern.args[0]), given.items, sources))
            return pattern.copy_modified(args=relaxed[:1] or [ANY])
        actual = as_instance_of(given, pattern.type.fullname)
        if actual is None or pattern.type.has_type_var_tuple_type:
            return None
        triples = zip(pattern.type.defn.type_vars, pattern.args, actual.args, strict=True)
        return pattern.copy_modified(
            args=[self._type_argument(*triple, source) for triple in triples]
        )

    def _type_argument(self, slot: Type, declared: Type, actual: Type, source: str) -> Type:
        if as_instance_of(slot, reading.DTYPE) or as_instance_of(declared, reading.DTYPE):
            self.bindings.match_dtype(read_dtype(declared), read_dtype(actual), source)
            return ANY
        if is_size_variable(slot):
            where = f"size {slot.name} of {source}"
            self.bindings.match_size(read_size(declared), read_size(actual), where)
            return ANY
        return self.value(declared, actual, source)


def _item_sources(source: str, count: int, fields: Sequence[str] = ()) -> list[str]:
    """What messages call each item of an argument."""
    names = [f'"{name}"' for name in fields] or [f"item {place}" for place in range(count)]
    return [f"{name} of {source}" for name in names]


def _is_loose(dtype: DTypeSpec) -> bool:
    key = dtype.key if isinstance(dtype, OpenDType) else None
    return isinstance(key, Origin) and reading.is_loose(key.type)


def _passing_for(declared: DTypeSpec, actual: DTypeSpec) -> DTypeSpec:
    """jaxtyping's `Float` passes wherever one of the floating dtypes would."""
    overlaps = _is_loose(actual) and set(members(actual)) & set(members(declared))
    return ANY_DTYPE if overlaps else actual
