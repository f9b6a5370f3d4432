"""`return`, where mypy alone knows no facts, checks no plain size, and shows shapes as tuples."""

from functools import partial

from mypy import nodes
from mypy.subtypes import is_subtype
from mypy.types import AnyType, TupleType, Type, get_proper_type

from typedtensor.mypy_plugin.advice import coincidence
from typedtensor.mypy_plugin.inference.binding import Binder
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals import watching
from typedtensor.mypy_plugin.internals.annotation import Annotation, Reader
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.trees import class_name, is_size_variable, parts

_UNCHECKED = (reading.PLAIN, reading.PROMOTED, "builtins.int", reading.SOME_SIZE)


def may_hold_sizes(node: nodes.SymbolNode | None) -> bool:
    """Whether a name in an annotation is that of a tensor, or of a class that has sizes."""
    if isinstance(node, nodes.TypeAlias):
        return any(map(reading.is_tensor, parts(node.target)))
    if not isinstance(node, nodes.TypeInfo):
        return False
    is_tensor = node.fullname in (reading.TENSOR, reading.MASKED)
    return is_tensor or any(map(is_size_variable, node.defn.type_vars))


def watched(reader: Reader, annotation: Annotation) -> Type:
    type_ = reader(annotation)
    annotation.watch(type_)
    return type_


def asserted(site: Site) -> Type:
    """No hint can name a plain `int`, so `assert_type` takes each for `int`."""
    return site.write.without_plain(site.accept(watching.value_in(site.node)))


def returned(site: Site) -> Type:
    """The declared type if the plugin has the last word; else the value's, for mypy to check."""
    value = watching.value_in(site.node)
    declared, actual = site.accept_returned(value)
    if isinstance(actual, AnyType) or site.is_in_library or not reading.mentions_library(actual):
        return actual
    fits = is_subtype(actual, declared)
    if fits and not any(class_name(part) in _UNCHECKED for part in parts(actual)):
        return actual

    def attempt(world: World) -> bool:
        """Whether mypy would agree."""
        binder, write = Binder(site, (), world), site.write
        own = _in_world(binder, value, actual)
        binder.value(declared, own, "the result")
        binder.bindings.finish()
        return fits or is_subtype(*(write.given(world.equations, t) for t in (own, declared)))

    verdict = judge(site, attempt, "the result")
    if verdict.error:
        site.refuse_return(f"Incompatible return value type: {verdict.error}")
        return declared
    coincidence.check(
        site, "the result", verdict, lambda: [Values(site, site.recorded_type).of(value)]
    )
    return declared if all(trial.results[0] for trial in verdict.passed) else actual


def _in_world(binder: Binder, value: nodes.Expression, whole: Type) -> Type:
    """The type of a value, or of each in `a, b`."""
    match value, get_proper_type(whole):
        case nodes.TupleExpr(items=items), TupleType() as row if len(items) == len(row.items):
            return row.copy_modified(items=[*map(partial(_in_world, binder), items, row.items)])
    return binder.type_of(value, whole)
