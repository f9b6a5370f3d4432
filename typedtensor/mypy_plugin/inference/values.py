"""From argument expressions to the values that rules take.

Types say what they can. Syntax says the rest, because mypy knows `d // h` only as `int`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Final, cast

from mypy import nodes
from mypy.nodes import Expression, Var
from mypy.types import AnyType, ProperType, UnionType

from typedtensor._rules.shapes import (
    ANY_AXES,
    Segment,
    is_ranked,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Size,
    has_plain,
    is_negative,
    product,
    symbols,
)
from typedtensor._rules.specs import (
    Repeated,
    Scalar,
    TensorSpec,
    as_shape,
    as_size,
    scalar_kind,
)
from typedtensor.mypy_plugin.inference import identities
from typedtensor.mypy_plugin.inference.array_members import member_value
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.scopes import Append, Scope
from typedtensor.mypy_plugin.source.syntax import full_name, last_name
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.arrays.numpy import scalar_dtype
from typedtensor.mypy_plugin.terms.folding import (
    LONGEST_SEQUENCE,
    SOME_INTEGER,
    Run,
    arithmetic,
    either,
    item_at,
    loosened,
    tensor_length,
    without_runs,
)
from typedtensor.mypy_plugin.terms.reading import as_instance_of, read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY
from typedtensor.mypy_plugin.terms.values_of_types import read_value

_EXTREMES: Final = ("builtins.min", "builtins.max")
_TUPLES: Final = ("builtins.tuple", "torch._C.Size")
_SEQUENCE_MAKERS: Final = (*_TUPLES, "builtins.list", "builtins.slice", "builtins.range")


class Values:
    """Evaluates expressions, taking their types from `type_of`."""

    def __init__(
        self,
        site: Site,
        type_of: Callable[[Expression], ProperType] | None = None,
        following: frozenset[object] = frozenset(),
        scope: Scope | None = None,
        of_sizes: bool = False,
    ) -> None:
        """`of_sizes` says that only an integer can stand here, though its type may be `Any`."""
        self._of_sizes = of_sizes
        self._scope = scope
        self._site = site
        self._type_of = type_of or site.infer
        self._following = following

    def of(self, expression: Expression) -> object:
        match expression:
            case nodes.IntExpr() | nodes.FloatExpr() | nodes.ComplexExpr() | nodes.StrExpr():
                return expression.value
            case nodes.UnaryExpr(op="-", expr=nodes.IntExpr(value=number)):
                return -number
            case nodes.EllipsisExpr():
                return ...
            case nodes.SliceExpr():
                bounds = (expression.begin_index, expression.end_index, expression.stride)
                return slice(*(bound and self.of(bound) for bound in bounds))
            case nodes.TupleExpr() | nodes.ListExpr():
                items = self.spliced(expression.items)
                is_list = isinstance(expression, nodes.ListExpr)
                return items if isinstance(items, Repeated) or is_list else tuple(items)
        type_ = self._type_of(expression)
        if self._of_sizes and isinstance(type_, AnyType) and _may_be_a_size(expression):
            type_ = self._site.write.instance("builtins.int")
        typed = read_value(self._site.write, type_)
        if isinstance(typed, TensorSpec):
            return self.tensor(expression, typed, isinstance(type_, UnionType))
        if _is_settled(typed) or scalar_dtype(type_):
            # One of NumPy's scalars is no size: it has a dtype to bring to an op.
            return typed
        asked = member_value(expression, self._tensor_of, self.of)
        spelled = self._spelled(expression, typed) if asked is None else asked
        if isinstance(spelled, int | Formula) or scalar_kind(typed) != "integer":
            return spelled
        return identities.of_integer(self._site, expression) or (
            SOME_INTEGER if spelled is UNKNOWN else spelled
        )

    def tensor(self, expression: Expression, spec: TensorSpec, is_union: bool) -> TensorSpec:
        """The value of an expression whose type gives this spec."""
        if SOME in spec.shape:
            spec = identities.with_named_axes(self._site, expression, spec)
        if is_union:
            # A copy, since it is by identity that an arm is put in its place.
            spec = replace(spec)
            self._site.unions.append((spec, expression))
        return spec

    def spliced(self, expressions: Sequence[Expression]) -> list[object] | Repeated:
        """The items of a display or an argument list, with each `*sequence` put in its place."""
        items: list[object] = []
        for expression in expressions:
            if not isinstance(expression, nodes.StarExpr):
                items.append(self.of(expression))
            elif isinstance(value := self.of(expression.expr), list | tuple):
                items += value
            elif isinstance(value, TensorSpec):
                row = value.with_shape(value.shape[1:]) if is_ranked(value.shape) else TensorSpec()
                items.append(Run(row, tensor_length(value)))
            elif isinstance(value, Repeated):
                items.append(Run(value.item, value.length))
            else:
                items.append(Run(UNKNOWN))
        return without_runs(items)

    def of_operation(self, operation: nodes.OpExpr) -> object:
        """`left + right` and the like, from its operands alone."""
        return arithmetic(operation.op, self.of(operation.left), self.of(operation.right))

    def item(self, lookup: nodes.IndexExpr) -> object:
        """`sequence[index]`, as far as syntax tells."""
        return item_at(self.of(lookup.base), self.of(lookup.index), UNKNOWN)

    def _spelled(self, expression: Expression, typed: object) -> object:
        is_integer = typed is SOME or typed == SOME_INTEGER
        match expression:
            case nodes.RefExpr(node=Var() as variable):
                return self._of_variable(expression, variable, typed)
            case nodes.MemberExpr(name="shape") if tensor := self._tensor_of(expression.expr):
                return tensor.shape
            case nodes.MemberExpr() if is_integer:
                return self._of_attribute(expression, typed)
            case nodes.UnaryExpr(op="-" | "+" as sign):
                operand = self.of(expression.expr)
                if isinstance(operand, float | Size):
                    return -operand if sign == "-" else operand
                return operand if isinstance(operand, Scalar) and typed is SOME else typed
            case nodes.OpExpr() if is_integer or isinstance(typed, tuple | Repeated):
                result = self.of_operation(expression)
                return typed if result is UNKNOWN and typed is not SOME else result
            case nodes.IndexExpr() | nodes.CallExpr() if self._of_sizes:
                plain = Values(self._site, self._type_of, self._following, self._scope)
                return plain._spelled(expression, typed)
            case nodes.IndexExpr():
                return item_at(self.of(expression.base), self.of(expression.index), typed)
            case nodes.CallExpr():
                return self._of_call(expression, typed)
            case nodes.ListComprehension(generator=generator):
                return self._of_comprehension(generator, typed)
            case nodes.ConditionalExpr():
                return either([self.of(expression.if_expr), self.of(expression.else_expr)])
            case nodes.AssignmentExpr():
                return self.of(expression.value)
        return typed

    def _of_variable(self, name: nodes.RefExpr, variable: Var, typed: object) -> object:
        if isinstance(variable.final_value, int | float):
            return variable.final_value
        scope = self._scope if self._scope and name.kind != nodes.GDEF else None
        scope = scope or self._site.scope_defining(name)
        definition = scope and scope.only_definition(variable)
        binding = self._site.flow(name).binding(name) if scope else None
        if not definition and binding and scalar_kind(typed) == "integer":
            definition = binding.definition
        followed = definition and definition.value
        if not variable.is_inferred and not variable.is_argument:
            return typed
        if not scope or not definition or followed in self._following:
            is_declared = variable.is_argument and not (scope and scope.is_assigned(variable))
            return typed if is_declared else loosened(typed)
        then = self._back_then(followed, scope)
        value = then.of(definition.value)
        for step in definition.path:
            value = item_at(value, step, UNKNOWN)
        is_list = as_instance_of(variable.type or ANY, "builtins.list") is not None
        # Until mypy has seen an item, `[]` has no type.
        if (is_list or value == []) and isinstance(value, list | Repeated):
            value = then._grown(value, scope.appends(variable, name))
        if binding and not binding.repeats and _is_passing(value):
            # `start = cache.length` stays as it is when the cache grows.
            return UNKNOWN
        return loosened(typed) if value is UNKNOWN else value

    def _back_then(self, followed: object, scope: Scope) -> "Values":
        """For an earlier expression. Names may be rebound since, so types are as recorded."""
        site, following = self._site, self._following | {followed}
        return Values(site, site.recorded_type, following, scope, self._of_sizes)

    def _grown(self, start: list[object] | Repeated, appends: list[Append] | None) -> object:
        if not appends:
            return UNKNOWN if appends is None else start
        items: list[object] = []
        items += [Run(start.item, start.length)] if isinstance(start, Repeated) else start
        for item, loop in appends:
            value = self.of(item)
            items.append(value if loop is None else Run(value, self._length(loop)))
        tensors = [item.item if isinstance(item, Run) else item for item in items]
        return without_runs(items) if all(isinstance(t, TensorSpec) for t in tensors) else UNKNOWN

    def _tensor_of(self, expression: Expression) -> TensorSpec | None:
        spec = read_tensor(self._type_of(expression))
        return spec and self.tensor(expression, spec, is_union=False)

    def _of_attribute(self, access: nodes.MemberExpr, typed: object) -> object:
        if tensor := self._tensor_of(access.expr):
            if not is_ranked(tensor.shape):
                return UNKNOWN
            return {"size": product(tensor.shape), "ndim": len(tensor.shape)}.get(access.name, SOME)
        found = identities.initial_value(self._site, access)
        if found is None or found.value in self._following:
            return typed
        # mypy infers `int` for `self.head = d // h`, though its author knew more.
        size = as_size(self._back_then(found.value, found.scope).of(found.value))
        origins = [name.key.type for name in symbols(size) if isinstance(name.key, reading.Origin)]
        if any(map(self._site.is_out_of_scope, origins)) or _is_passing(size):
            return UNKNOWN
        return size if found.is_inferred or has_plain(size) else typed

    def _of_call(self, call: nodes.CallExpr, typed: object) -> object:
        function = full_name(call.callee)
        if scalar_kind(typed) != "integer" and function not in (*_SEQUENCE_MAKERS, *_EXTREMES):
            return typed
        if any(kind != nodes.ARG_POS for kind in call.arg_kinds):
            return loosened(typed)
        arguments = [self.of(argument) for argument in call.args]
        match function, arguments:
            case "builtins.len", [TensorSpec() as tensor]:
                return tensor_length(tensor)
            case "builtins.len", [list() | tuple() as items] if is_ranked(as_shape(items)):
                return len(items)
            case "builtins.int" | reading.DIM, [int() | Formula() as size]:
                return size
            case "math.prod", [list() | tuple() as items] if is_ranked(sizes := as_shape(items)):
                return product(sizes)
            case _, [list() | tuple() as items] if function in (*_TUPLES, "builtins.list"):
                return tuple(items) if function in _TUPLES else list(items)
            case "builtins.range", [_, *_] if all(_is_small(bound) for bound in arguments):
                bounds = cast(list[int], arguments)
                return typed if 0 in bounds[2:] or bounds[3:] else tuple(range(*bounds))
            case "builtins.range", [_] | [_, _]:
                return Repeated(SOME_INTEGER, self._length(call))
            case "builtins.slice", [_, *_]:
                return slice(*arguments[:3])
            case "builtins.min" | "builtins.max", [_, _, *_] if _is_vague_choice(arguments):
                return SOME_INTEGER
            case "builtins.min" | "builtins.max", [int() as left, int() as right]:
                return min(left, right) if function == "builtins.min" else max(left, right)
        return loosened(typed) if any(map(_tells_of_sizes, arguments)) else typed

    def _of_comprehension(self, generator: nodes.GeneratorExpr, typed: object) -> object:
        if len(generator.sequences) > 1 or generator.condlists[0]:
            return typed
        if not isinstance(typed, Repeated):
            return typed
        item = typed.item
        if isinstance(inner := generator.left_expr, nodes.ListComprehension):
            item = self._of_comprehension(inner.generator, item)
        return Repeated(item, self._length(generator.sequences[0]))

    def _length(self, source: Expression) -> Size:
        """How many items a loop over this takes."""
        if isinstance(source, nodes.CallExpr) and set(source.arg_kinds[:1]) == {nodes.ARG_POS}:
            match full_name(source.callee), source.args:
                case "builtins.range", [_] | [_, _] if set(source.arg_kinds) == {nodes.ARG_POS}:
                    start, stop = [0, *(as_size(self.of(bound)) for bound in source.args)][-2:]
                    count = stop - start
                    return UNKNOWN if count is SOME or is_negative(count) is not False else count
                case "builtins.enumerate" | "builtins.reversed", [inner, *_]:
                    return self._length(inner)
        match self.of(source):
            case list() | tuple() as items if is_ranked(as_shape(items)):
                return len(items)
            case TensorSpec() as tensor:
                return tensor_length(tensor)
            case Repeated(length=length):
                return length
        return UNKNOWN


def _may_be_a_size(expression: Expression) -> bool:
    """A part of what gives a size is one too, unless it is indexed, called or unpacked."""
    if isinstance(expression, nodes.OpExpr):
        return expression.op in ("+", "-", "*", "//")
    return isinstance(expression, nodes.RefExpr) and last_name(expression) != "shape"


def _is_vague_choice(sizes: list[object]) -> bool:
    are_integers = all(scalar_kind(size) == "integer" for size in sizes)
    return are_integers and not all(isinstance(size, int) for size in sizes)


def _is_passing(value: object) -> bool:
    return any(name.is_passing for name in symbols(as_size(value)))


def _is_small(value: object) -> bool:
    return isinstance(value, int) and abs(value) <= LONGEST_SEQUENCE


def _is_settled(value: object) -> bool:
    """Whether syntax can add nothing to what a type has said."""
    if isinstance(value, tuple):
        return all(map(_is_settled, value))
    is_known = isinstance(value, TensorSpec | int | Formula | str | Segment | None)
    return is_known and value != ANY_AXES


def _tells_of_sizes(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_tells_of_sizes, value))
    return isinstance(value, TensorSpec | int | Formula | Segment | Scalar)
