"""The tensors that an expression may be, each with the choices of branches that lead to it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from mypy import nodes
from mypy.literals import literal_hash
from mypy.nodes import Expression
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import is_subtype
from mypy.types import CallableType, NoneType, TupleType, Type, UnionType, get_proper_type

from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.flow import Binding, Choice
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.reading import read_tensor
from typedtensor.mypy_plugin.terms.trees import arms

# How a branch comes by its value: by an op, from another name, or by not assigning at all.
_Origin: TypeAlias = Literal["made", "named", "kept"]


class Blame(NamedTuple):
    """A choice under which a value was made, so that its author meant the value to be used.

    Unless it `is_free`, it may be taken only when sizes that have different names are equal.
    """

    choice: Choice
    is_free: bool


class Path(NamedTuple):
    """One way to a place. If it `is_carried`, a loop may lead to more such ways."""

    choices: frozenset[Choice] = frozenset()
    blames: frozenset[Blame] = frozenset()
    is_carried: bool = False

    def joined(self, other: "Path") -> "Path | None":
        """Both at once; None if they answer one question in two ways."""
        choices = self.choices | other.choices
        if len({choice.question for choice in choices}) < len(choices):
            return None
        return Path(choices, self.blames | other.blames, self.is_carried or other.is_carried)


class Case(NamedTuple):
    spec: TensorSpec
    path: Path = Path()


def cases_of(site: Site, expression: Expression) -> list[Case]:
    """Empty if the expression may be something else than a tensor or None."""
    whole = site.recorded_type(expression)
    specs = _specs(whole)
    if len(specs) < 2:
        return [Case(spec) for spec in specs]
    write = site.write
    found = [
        c for c in _followed(site, expression, specs) if is_subtype(write.tensor(c.spec), whole)
    ]
    if all(any(is_subtype(write.tensor(s), write.tensor(c.spec)) for c in found) for s in specs):
        return found
    return _unexplained(literal_hash(expression) or expression, expression.line, specs)


def remember(site: Site, result: Type, cases: list[Case]) -> None:
    """Keep the cases of the op at this site. One that the plugin calls has only its type."""
    _of_ops()[result if isinstance(site.node, nodes.TempNode) else site.node] = cases


def hand_on(site: Site, expression: Expression) -> Type:
    """The type of an argument, for a call that the plugin makes with it."""
    found = cases_of(site, expression)
    whole = UnionType.make_union(
        [site.write.tensor(s) for s in _specs(site.recorded_type(expression))]
    )
    _of_ops()[whole] = found
    return whole


def take_back(site: Site, result: Type) -> None:
    """The result of such a call is that of the op at this site."""
    remember(site, result, _of_ops().get(result, []))


@remembered
def _of_ops() -> dict[object, list[Case]]:
    return {}


def _specs(type_: Type) -> list[TensorSpec]:
    found = [read_tensor(arm) for arm in arms(type_) if not isinstance(arm, NoneType)]
    return [] if None in found else list(dict.fromkeys(filter(None, found)))


def _unexplained(question: object, line: int, specs: Iterable[TensorSpec]) -> list[Case]:
    return [
        Case(spec, Path(frozenset({Choice(question, spec, line)}), is_carried=True))
        for spec in specs
    ]


def _followed(site: Site, expression: Expression, specs: list[TensorSpec]) -> list[Case]:
    match expression:
        case nodes.NameExpr() if binding := site.flow(expression).binding(expression):
            if binding.start:
                return _of_loop(site, binding, binding.start, specs)
            return _of_binding(site, binding, specs)
        case nodes.ConditionalExpr(cond=test, if_expr=first, else_expr=second):
            flow, any_kept = site.flow(expression), "named" in map(_origin, (first, second))
            return [
                case
                for side, holds in ((first, True), (second, False))
                for choice in [flow.choice(test, holds)]
                for case in _under(cases_of(site, side), [choice], _origin(side), any_kept)
            ]
        case nodes.TempNode():
            return _of_ops().get(expression.type, [])
    return _of_ops().get(expression, [])


def _of_binding(site: Site, binding: Binding, specs: list[TensorSpec]) -> list[Case]:
    """`specs` are all that the name may hold where it is used."""
    if binding.updated:
        return _of_binding(site, binding.updated, specs)
    if binding.arms:
        origins: list[_Origin] = [
            "kept" if is_kept else _origin(held.definition and held.definition.value)
            for _, held, is_kept in binding.arms
        ]
        any_kept = origins != ["made"] * len(origins)
        return [
            case
            for (choices, held, _), origin in zip(binding.arms, origins, strict=True)
            for case in _under(_of_binding(site, held, specs), choices, origin, any_kept)
        ]
    if binding.definition and not binding.definition.path:
        value = binding.definition.value
        if isinstance(site.recorded_type(value), NoneType):
            return []
        return cases_of(site, value) or _unexplained(binding, binding.line, specs)
    declared = _specs(type_) if (type_ := _type_of(site, binding)) else []
    if len(declared) == 1:
        return [Case(declared[0])]
    if declared and binding.is_parameter:
        choices = [Choice(binding, spec, binding.line) for spec in declared]
        return [
            c
            for s, choice in zip(declared, choices, strict=True)
            for c in _under([Case(s)], [choice])
        ]
    return _unexplained(binding, binding.line, declared or specs)


def _type_of(site: Site, binding: Binding) -> Type | None:
    """The type of a parameter, or of a part of what is unpacked."""
    if binding.definition is None:
        function = site.flow().function
        if binding.is_parameter and function and isinstance(function.type, CallableType):
            names = [argument.variable.name for argument in function.arguments]
            return dict(zip(names, function.type.arg_types, strict=False)).get(binding.name)
        return None
    found: Type = site.recorded_type(binding.definition.value)
    for step in binding.definition.path:
        whole = get_proper_type(found)
        if not (
            isinstance(whole, TupleType) and isinstance(step, int) and 0 <= step < whole.length()
        ):
            return None
        found = whole.items[step]
    return found


def _of_loop(site: Site, binding: Binding, start: Binding, specs: list[TensorSpec]) -> list[Case]:
    """What a turn leaves for the next, or for the code after the loop, is meant to be used."""
    firsts = {case.spec for case in _of_binding(site, start, specs)}
    return [
        Case(spec, path._replace(blames=frozenset(Blame(c, is_free=True) for c in path.choices)))
        if binding.is_assigned_each_turn and spec not in firsts
        else Case(spec, path)
        for spec, path in _unexplained(binding, binding.line, specs)
    ]


def _under(
    cases: list[Case], choices: Sequence[Choice], origin: _Origin = "made", any_kept: bool = False
) -> list[Case]:
    """The cases of one branch.

    A branch that keeps a value, beside one that projects it, is taken only where it fits already.
    A test of an attribute may hold only for some of the object's sizes.
    """
    choice = choices[0]
    parts = get_subexpressions(choice.test) if choice.test else []
    is_free = origin == "made" and (any_kept or not choice.reads_attribute)
    is_free &= not any(map(_tells_sizes_apart, parts))
    blames = frozenset(() if origin == "kept" else [Blame(choice, is_free)])
    branch = Path(frozenset(choices), blames)
    return [Case(spec, both) for spec, path in cases if (both := path.joined(branch))]


def _tells_sizes_apart(part: Expression) -> bool:
    """Whether this is a test such as `n > 1` or `n % 2`, of which no fact can be made."""
    if isinstance(part, nodes.ComparisonExpr):
        return any(symbol[0] in "<>" for symbol in part.operators)
    return isinstance(part, nodes.OpExpr) and part.op == "%"


def _origin(value: Expression | None) -> _Origin:
    return "named" if isinstance(value, nodes.NameExpr) else "made"
