"""A dialect: tables from another library's names to rules that have that library's signatures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module

from typedtensor._rules.specs import ANY_DTYPE, Repeated, Rule, TensorSpec


@dataclass(frozen=True)
class Held:
    """A result that is a list, an iterator or a named tuple. `container` is its class's name."""

    container: str
    items: tuple[object, ...] | Repeated


@dataclass(frozen=True)
class Dialect:
    """Each key is a public path below the library: `linalg.inv`, `ndarray.sum`, `ndarray.T`.

    The rule of a method or an attribute takes the receiver first. A rule gives a spec, a
    `Scalar`, a size, None, or a tuple, `Repeated` or `Held` of those, and raises `Untracked`
    where it cannot tell. It need not say whose array a spec is.
    """

    library: str
    array: str  # the path of the array's class
    functions: Mapping[str, Rule]
    methods: Mapping[str, Rule]
    attributes: Mapping[str, Rule]
    # These take sizes as separate arguments, and so may be given `*shape`.
    taking_sizes: frozenset[str] = frozenset()
    # These give another library's array.
    converting: Mapping[str, str] = field(default_factory=dict)
    # The settings that a layer's constructor gives, and the rules that take those first.
    layers: Mapping[str, Rule] = field(default_factory=dict)
    # Methods and attributes that give sizes or a dtype, and values by the name that mypy has.
    queries: frozenset[str] = frozenset()
    constants: Mapping[str, object] = field(default_factory=dict)
    # Other packages that work on the library's arrays. Their paths start with their names.
    neighbours: frozenset[str] = frozenset()

    def fullname(self, path: str) -> str:
        return path if path.partition(".")[0] in self.neighbours else f"{self.library}.{path}"

    @cached_property
    def rules(self) -> Mapping[str, Rule]:
        return {**self.functions, **self.methods, **self.attributes, **self.layers}


@cache
def dialect_of(library: str) -> Dialect:
    """A dialect is loaded when it is first asked for, since only the plugin needs any."""
    dialect: Dialect = import_module(f"typedtensor._rules.{library}").DIALECT
    return dialect


def map_tensors(change: Callable[[TensorSpec], object], result: object) -> object:
    """A rule's result with each of its specs changed."""
    match result:
        case TensorSpec():
            return change(result)
        case tuple() | list():
            return type(result)(map_tensors(change, item) for item in result)
        case Repeated(item, length):
            return Repeated(map_tensors(change, item), length)
        case Held(container, items):
            changed = map_tensors(change, items)
            assert isinstance(changed, tuple | Repeated)
            return Held(container, changed)
    return result


def in_library(library: str, result: object) -> object:
    """A rule's result, as the arrays of this library."""
    return map_tensors(
        lambda spec: spec if spec.library == library else replace(spec, library=library), result
    )


def for_any_library(args: Sequence[object]) -> tuple[str, Sequence[object]]:
    """Whose arrays a function such as einops' gives, and its arguments.

    Its rule promotes as we do, so another library's dtypes are kept only if they are all one.
    """
    specs: list[TensorSpec] = []
    map_tensors(specs.append, args)
    library = specs[0].library if specs else "typedtensor"
    if library != "typedtensor" and len({spec.dtype for spec in specs}) > 1:
        args = [map_tensors(lambda spec: spec.with_dtype(ANY_DTYPE), arg) for arg in args]
    return library, args
