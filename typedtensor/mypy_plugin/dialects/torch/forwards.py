"""What a user's `forward` needs of its constructor's arguments, and makes of them.

Checking `forward` shows that the axis `d_in` must be `in_features`, and that the result has
`out_features`. The class keeps that *summary* as a hidden attribute, which mypy caches. A `forward`
that declares no shapes is *replayed* instead, on the tensors of each call. Either way, the sizes
that the module was made with are then put in.
"""

from collections.abc import Callable, Container
from itertools import combinations
from typing import Final

from mypy import nodes
from mypy.nodes import Context, Expression, FuncDef
from mypy.types import CallableType, Instance, TupleType, Type, get_proper_type

from typedtensor._rules.equations import Equations
from typedtensor._rules.refusals import clash
from typedtensor._rules.shapes import ANY_SHAPE, is_ranked, unify
from typedtensor._rules.sizes import UNKNOWN, PlainInt, Symbol, differ, named, symbols
from typedtensor._rules.specs import TensorSpec, as_size
from typedtensor.mypy_plugin.codes import CODES
from typedtensor.mypy_plugin.dialects.torch.classes import is_module
from typedtensor.mypy_plugin.dialects.torch.making import Making, size_given
from typedtensor.mypy_plugin.inference.ledger import Ledger
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals import watching
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.scopes import has_effects
from typedtensor.mypy_plugin.source.syntax import statements
from typedtensor.mypy_plugin.terms.reading import is_tensor, read_shape, read_size, read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, parts

_SUMMARY: Final = "forward@typedtensor"
_ARGUMENT: Final = PlainInt("<argument>")
_SURE: Final = [CODES[f"tensor-{name}"] for name in ("shape", "dtype", "broadcast", "reshape")]


def summarize(site: Site, returned: Expression) -> None:
    """Called once the value of a `return` is checked."""
    function = site.function
    if not isinstance(function, FuncDef) or function is not site.flow().function:
        return
    is_forward = function.name == "forward" and function.info and is_module(function.info)
    if is_forward and _only_returned(function) is returned and not site.is_replaying:
        shape = site.write.shape((read_tensor(site.recorded_type(returned)) or TensorSpec()).shape)
        site.declare(function.info, _SUMMARY, _summary(site, function, returned, shape, ()))


def refined(
    site: Site,
    making: Making,
    declared: Type,
    arguments: list[list[Expression]],
    as_called: Callable[[Type], Type],
) -> Type:
    """The result of a call, of which `as_called` gives the signature's names their sizes."""
    info = making.info
    definer = info.get_containing_type_info("__init__")
    if definer is None or definer is not info.get_containing_type_info("forward"):
        return declared
    if summary := _replayed(site, definer.names["forward"].node, arguments):
        return _applied(site, making, summary) or declared
    kept, proper = definer.names.get(_SUMMARY), get_proper_type(declared)
    found = _applied(site, making, as_called(kept.type)) if kept and kept.type else None
    if not found or not is_tensor(proper) or not (spec := read_tensor(proper)):
        return declared
    shape = unify(spec.shape, read_shape(found))
    return declared if shape is None else site.write.tensor(spec.with_shape(shape))


def _summary(
    site: Site, forward: FuncDef, end: Context, result: Type, callers: Container[Symbol]
) -> Type:
    """The result, the settings that the body has fixed, and their values, as a caller sees them."""
    known = Ledger(frozenset(site.flow(end).guards(end)), ()).equations.values
    pairs = [(named(name.name, name.key), size) for name, size in known.items()]
    # Two settings that equal one axis equal each other, even where a call's axis is untracked.
    pairs += [(a, b) for (a, first), (b, second) in combinations(pairs, 2) if first == second]
    rows = (tuple(setting for setting, _ in pairs), tuple(size for _, size in pairs))
    whole = site.write.tuple_of([result, *map(site.write.shape, rows)])
    own = PlainInt(f"{forward.info.fullname}.__init__")
    renamed = {
        name: named(name.name, _ARGUMENT) if name.key == own else UNKNOWN
        for name in _plain_names(whole)
        if name not in callers
    }
    return site.write.given(Equations(renamed), whole)


def _applied(site: Site, making: Making, summary: Type) -> Type | None:
    """The result in a summary. What the module's sizes do not meet is reported."""
    if not isinstance(whole := get_proper_type(summary), TupleType):
        return None
    result, *rows = whole.items
    names = (name for name in _plain_names(whole) if name.key == _ARGUMENT)
    given = Equations({name: size_given(site, making, name.name) for name in names})

    def attempt(world: World) -> None:
        for setting, size in zip(*map(read_shape, rows), strict=True):
            has, needs = (world.equations.size(given.size(as_size(s))) for s in (setting, size))
            if differ(has, needs):
                words = f"{making.info.name} needs {setting} to be {needs} here, but it is {has}"
                raise clash(words, has, needs)

    if error := judge(site.anew(), attempt, f"the call of {making.info.name}").error:
        site.refuse(error)
        return None
    return site.write.given(given, result)


def _replayed(site: Site, forward: object, arguments: list[list[Expression]]) -> Type | None:
    """The summary of one call, whose first sure error is reported here."""
    if not isinstance(forward, FuncDef) or not site.can_replay(forward):
        return None
    if not (signature := _with_tensors(site, forward, arguments)) or has_effects(forward):
        return None
    end, known = _only_returned(forward), site.lines_with_errors
    with site.replaying(forward, signature) as replay:
        result = replay.types.get(end, ANY) if end else ANY
        summary = _summary(site, forward, end or forward, result, _plain_names(signature))
    for error in replay.errors:
        # A test in the body may keep this call away from a line.
        place = Context(error.line, error.column)
        if error.code and error.code in _SURE and not site.flow(place).guards(place):
            if error.line not in known:
                where = f"{forward.info.name}.forward, on line {error.line}"
                site.report(error.code.code, f"in {where}, {error.message}")
            return None
    return summary


def _with_tensors(
    site: Site, forward: FuncDef, arguments: list[list[Expression]]
) -> CallableType | None:
    """The signature with this call's tensors, if it declares no shapes and they have some."""
    own = forward.type if isinstance(forward.type, CallableType) else None
    declared = own.arg_types[1:] if own else [ANY] * (len(forward.arguments) - 1)
    specs = filter(None, map(read_tensor, parts(own) if own else ()))
    if any(spec.shape != ANY_SHAPE for spec in specs) or len(declared) != len(arguments):
        return None
    types = list(declared)
    for place, (given, kind) in enumerate(zip(arguments, forward.arg_kinds[1:], strict=True)):
        actual = site.infer(given[0]) if given and not kind.is_star() else ANY
        if is_tensor(actual) and is_ranked((read_tensor(actual) or TensorSpec()).shape):
            # `self.width` is another size in there.
            fields = (name for name in _plain_names(actual) if name.name.startswith("self."))
            types[place] = site.write.given(Equations().without(fields), actual)
    if types == declared or forward.info.is_generic():
        return None
    fallback = site.write.instance("builtins.function")
    inputs = [Instance(forward.info, []), *types]
    return CallableType(inputs, forward.arg_kinds, forward.arg_names, ANY, fallback)


def _only_returned(function: FuncDef) -> Expression | None:
    body = statements(function.body.body, into_functions=False)
    values = [statement.expr for statement in body if isinstance(statement, nodes.ReturnStmt)]
    return watching.unwatched(values[0]) if len(values) == 1 and values[0] else None


def _plain_names(type_: Type) -> set[Symbol]:
    return {name for part in parts(type_) for name in symbols(read_size(part)) if name.plain}
