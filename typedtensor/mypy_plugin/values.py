"""From argument expressions to the values that rules take.

Types say what they can. Syntax says the rest, because mypy knows `d // h` only as `int`.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Final, cast

from mypy import nodes
from mypy.nodes import Expression, Var
from mypy.subtypes import is_proper_subtype
from mypy.types import (
    FunctionLike,
    Instance,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules import catalog
from typedtensor._rules.promotion import DEFAULT, KIND, RANK, Kind
from typedtensor._rules.shapes import (
    ANY_AXES,
    ANY_SHAPE,
    Segment,
    is_ranked,
    leading_sizes,
    trailing_sizes,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Size,
    divide,
    is_negative,
    product,
    symbols,
)
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Repeated,
    Scalar,
    TensorSpec,
    as_shape,
    as_size,
    scalar_kind,
)
from typedtensor.mypy_plugin import reading
from typedtensor.mypy_plugin.reading import as_instance_of, read_shape, read_tensor
from typedtensor.mypy_plugin.scopes import Append, Scope
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.trees import ANY, arms, class_name, is_recursive

SOME_INTEGER: Final = Scalar("integer")
SCALAR_CLASSES: Final[dict[str, Kind]] = {
    **dict.fromkeys(("builtins.bool", "numpy.bool"), "bool"),
    **dict.fromkeys(("builtins.int", "numpy.integer"), "integer"),
    **dict.fromkeys(("builtins.float", "numpy.floating"), "floating"),
    **dict.fromkeys(("builtins.complex", "numpy.complexfloating"), "complex"),
}
_ON_SIZES: Final[dict[str, Callable[[Size, Size], Size]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": divide,
}
_ON_INTEGERS: Final[dict[str, Callable[[int, int], int]]] = {
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
# A larger power or shift is no size, and working it out could take for ever.
_LARGEST_EXPONENT: Final = 64
_LONGEST_SEQUENCE: Final = 64
_EXTREMES: Final = ("builtins.min", "builtins.max")
_SEQUENCE_MAKERS: Final = ("builtins.tuple", "builtins.list", "builtins.slice", "builtins.range")


class Values:
    """Evaluates expressions, taking their types from `type_of`."""

    def __init__(
        self,
        site: Site,
        type_of: Callable[[Expression], ProperType] | None = None,
        following: frozenset[object] = frozenset(),
        scope: Scope | None = None,
    ) -> None:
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
        typed = self.of_type(self._type_of(expression))
        if _is_settled(typed):
            return typed
        spelled = self._spelled(expression, typed)
        return SOME_INTEGER if spelled is UNKNOWN and typed is SOME else spelled

    def spliced(self, expressions: Sequence[Expression]) -> list[object] | Repeated:
        """The items of a display or an argument list, with each `*sequence` put in its place."""
        items: list[object] = []
        for expression in expressions:
            if not isinstance(expression, nodes.StarExpr):
                items.append(self.of(expression))
            elif isinstance(value := self.of(expression.expr), list | tuple):
                items += value
            elif isinstance(value, TensorSpec):
                items.append(
                    _Run(
                        value.with_shape(value.shape[1:])
                        if is_ranked(value.shape)
                        else TensorSpec(),
                        as_size(tensor_length(value)),
                    )
                )
            else:
                items.append(
                    _Run(value.item, value.length) if isinstance(value, Repeated) else _Run(UNKNOWN)
                )
        return _without_runs(items)

    def of_operation(self, operation: nodes.OpExpr) -> object:
        """`left + right` and the like, from its operands alone."""
        return _arithmetic(operation.op, self.of(operation.left), self.of(operation.right))

    def item(self, lookup: nodes.IndexExpr) -> object:
        """`sequence[index]`, as far as syntax tells."""
        return _item(self.of(lookup.base), self.of(lookup.index), UNKNOWN)

    def of_type(self, type_: Type) -> object:
        proper = get_proper_type(type_)
        if (spec := read_tensor(proper)) is not None:
            return spec
        if (literal := reading.literal_value(proper)) is not None:
            return literal
        if isinstance(proper, NoneType):
            return None
        if isinstance(proper, UnionType):
            return either([self.of_type(arm) for arm in arms(proper)])
        if isinstance(proper, TupleType):
            return self._of_tuple(proper)
        if isinstance(proper, TypeType):
            return self.dtype_of(proper.item)
        if isinstance(proper, FunctionLike) and proper.is_type_obj():
            # `np.int32` is an alias, whose width is only in the arguments of what it makes.
            made, maker = get_proper_type(proper.items[0].ret_type), proper.type_object()
            is_own = isinstance(made, Instance) and made.type is maker
            return self.dtype_of(made if is_own else Instance(maker, []))
        if isinstance(proper, Instance | TypeVarType):
            return self._of_instance(proper)
        return UNKNOWN

    def dtype_of(self, type_: Type) -> DTypeSpec:
        """The dtype that one of our classes, one of NumPy's or one of Python's stands for."""
        if as_instance_of(type_, reading.DTYPE):
            return reading.read_dtype(type_)
        name = class_name(type_)
        if name.startswith("builtins.") and name in SCALAR_CLASSES:
            return DEFAULT[SCALAR_CLASSES[name]]
        if not as_instance_of(type_, "numpy.generic"):
            return ANY_DTYPE
        for dtype in KIND:
            ours = as_instance_of(self._site.write.dtype(dtype), reading.DTYPE)
            if ours and is_proper_subtype(type_, ours.args[0]):
                return dtype
        return ANY_DTYPE

    def _of_tuple(self, type_: TupleType) -> object:
        items: list[object] = []
        for item in type_.items:
            if not isinstance(item, UnpackType):
                items.append(UNKNOWN if is_recursive(item) else self.of_type(item))
            elif isinstance(run := self.of_type(item.type), Repeated):
                items.append(_Run(run.item))
            else:
                items += read_shape(item.type)
        joined = _without_runs(items)
        return joined if isinstance(joined, Repeated) else tuple(joined)

    def _of_instance(self, type_: Instance | TypeVarType) -> object:
        if as_instance_of(type_, "builtins.int") and not as_instance_of(type_, "builtins.bool"):
            size = reading.read_size(type_)
            return SOME_INTEGER if size is UNKNOWN else size
        for name, kind in SCALAR_CLASSES.items():
            if as_instance_of(type_, name):
                is_numpy = as_instance_of(type_, "numpy.generic") is not None
                return Scalar(kind, self.dtype_of(type_) if is_numpy else None)
        if array := as_instance_of(type_, "numpy.ndarray"):
            dtype = self.of_type(array.args[1])
            return TensorSpec(dtype if dtype in KIND else ANY_DTYPE, read_shape(array.args[0]))
        if dtype_object := as_instance_of(type_, "numpy.dtype"):
            return self.dtype_of(dtype_object.args[0])
        if as_instance_of(type_, "builtins.tuple") and (shape := read_shape(type_)) != ANY_SHAPE:
            return shape
        if as_instance_of(type_, "builtins.slice"):
            return slice(SOME_INTEGER, SOME_INTEGER, SOME_INTEGER)
        sequence = as_instance_of(type_, "typing.Sequence")
        if sequence is None or as_instance_of(type_, "builtins.str"):
            return UNKNOWN
        item = sequence.args[0]
        value = UNKNOWN if is_recursive(item) else _loosened(self.of_type(item))
        is_tuple = as_instance_of(type_, "builtins.tuple") is not None
        # As an index, a tuple of integers is not the list of them.
        return ANY_SHAPE if is_tuple and scalar_kind(value) == "integer" else Repeated(value)

    def _spelled(self, expression: Expression, typed: object) -> object:
        is_integer = typed is SOME or typed == SOME_INTEGER
        match expression:
            case nodes.RefExpr(node=Var() as variable):
                return self._of_variable(expression, variable, typed)
            case nodes.MemberExpr() if typed is SOME:
                return self._of_attribute(expression)
            case nodes.UnaryExpr(op="-" | "+" as sign):
                operand = self.of(expression.expr)
                if isinstance(operand, float | Size):
                    return -operand if sign == "-" else operand
                return operand if isinstance(operand, Scalar) and typed is SOME else typed
            case nodes.OpExpr() if is_integer or isinstance(typed, tuple | Repeated):
                result = self.of_operation(expression)
                return typed if result is UNKNOWN and typed is not SOME else result
            case nodes.IndexExpr():
                return _item(self.of(expression.base), self.of(expression.index), typed)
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
        if not variable.is_inferred or variable.is_argument:
            is_rebound = scope and variable.is_argument and scope.is_assigned(variable)
            return _loosened(typed) if is_rebound else typed
        if not scope or not definition or variable in self._following:
            return _loosened(typed)
        then = self._back_then(variable, scope)
        value = then.of(definition.value)
        for step in definition.path:
            value = _item(value, step, UNKNOWN)
        if isinstance(value, list | Repeated) and as_instance_of(
            variable.type or ANY, "builtins.list"
        ):
            value = then._grown(value, scope.appends(variable, name))
        return _loosened(typed) if value is UNKNOWN else value

    def _back_then(self, followed: object, scope: Scope) -> "Values":
        """For an earlier expression. Names may be rebound since, so types are as recorded."""
        return Values(self._site, self._site.recorded_type, self._following | {followed}, scope)

    def _grown(self, start: list[object] | Repeated, appends: list[Append] | None) -> object:
        if not appends:
            return UNKNOWN if appends is None else start
        items: list[object] = []
        items += [_Run(start.item, start.length)] if isinstance(start, Repeated) else start
        for item, loop in appends:
            value = self.of(item)
            items.append(value if loop is None else _Run(value, self._length(loop)))
        tensors = [item.item if isinstance(item, _Run) else item for item in items]
        return _without_runs(items) if all(isinstance(t, TensorSpec) for t in tensors) else UNKNOWN

    def _of_attribute(self, access: nodes.MemberExpr) -> object:
        owner = self._type_of(access.expr)
        if (tensor := read_tensor(owner)) is not None:
            if not is_ranked(tensor.shape):
                return UNKNOWN
            return {"size": product(tensor.shape), "ndim": len(tensor.shape)}.get(access.name, SOME)
        if isinstance(owner, TypeVarType):
            owner = get_proper_type(owner.upper_bound)
        member = owner.type.get(access.name) if isinstance(owner, Instance) else None
        node = member and member.node
        if not isinstance(node, Var) or not node.is_inferred:
            return SOME
        # mypy infers `int` for `self.head = d // h`, though its author knew more.
        found = self._site.initial_value(access) if node not in self._following else None
        size = as_size(self._back_then(node, found[1]).of(found[0])) if found else UNKNOWN
        origins = [name.key.type for name in symbols(size) if isinstance(name.key, reading.Origin)]
        is_known = all(
            self._site.is_in_scope(o)
            if isinstance(o, TypeVarType)
            else class_name(o) != reading.AXIS
            for o in origins
        )
        return size if is_known else UNKNOWN

    def _of_call(self, call: nodes.CallExpr, typed: object) -> object:
        function = _callee_name(call)
        if typed is not SOME and function not in (*_SEQUENCE_MAKERS, *_EXTREMES):
            return typed
        if any(kind != nodes.ARG_POS for kind in call.arg_kinds):
            return _loosened(typed)
        arguments = [self.of(argument) for argument in call.args]
        match function, arguments:
            case "builtins.len", [TensorSpec() as tensor]:
                return tensor_length(tensor)
            case "builtins.len", [list() | tuple() as items] if is_ranked(as_shape(items)):
                return len(items)
            case "builtins.int", [int() | Formula() as size]:
                return size
            case "math.prod", [list() | tuple() as items] if is_ranked(sizes := as_shape(items)):
                return product(sizes)
            case "builtins.tuple" | "builtins.list", [list() | tuple() as items]:
                return tuple(items) if function == "builtins.tuple" else list(items)
            case "builtins.range", [_, *_] if all(_is_small(bound) for bound in arguments):
                bounds = cast(list[int], arguments)
                return typed if 0 in bounds[2:] or bounds[3:] else tuple(range(*bounds))
            case "builtins.slice", [_, *_]:
                return slice(*arguments[:3])
            case "builtins.min" | "builtins.max", [_, _, *_] if _is_vague_choice(arguments):
                return SOME_INTEGER
            case "builtins.min" | "builtins.max", [int() as left, int() as right]:
                return min(left, right) if function == "builtins.min" else max(left, right)
        return _loosened(typed) if any(map(_tells_of_sizes, arguments)) else typed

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
            match _callee_name(source), source.args:
                case "builtins.range", [_] | [_, _] if set(source.arg_kinds) == {nodes.ARG_POS}:
                    start, stop = [0, *(as_size(self.of(bound)) for bound in source.args)][-2:]
                    count = stop - start
                    return UNKNOWN if count is SOME or is_negative(count) else count
                case "builtins.enumerate" | "builtins.reversed", [inner, *_]:
                    return self._length(inner)
        match self.of(source):
            case list() | tuple() as items if is_ranked(as_shape(items)):
                return len(items)
            case TensorSpec() as tensor:
                return as_size(tensor_length(tensor))
            case Repeated(length=length):
                return length
        return UNKNOWN


class _Run(Repeated):
    """Any number of items, spliced into a sequence."""


def tensor_length(tensor: TensorSpec) -> object:
    try:
        return catalog.apply("len", [tensor], {})
    except catalog.REFUSALS:
        return UNKNOWN


def either(values: Sequence[object]) -> object:
    """What is known of a value that is one of these."""
    if all(value == values[0] and type(value) is type(values[0]) for value in values):
        return values[0]
    tensors = [value for value in values if isinstance(value, TensorSpec)]
    kinds = [kind for value in values if (kind := scalar_kind(value))]
    if tensors and len(tensors) + len(kinds) == len(values):
        # A scalar fits wherever the tensor does.
        return reading.either_tensor(tensors)
    return Scalar(max(kinds, key=RANK.__getitem__)) if len(kinds) == len(values) else UNKNOWN


def _without_runs(items: list[object]) -> list[object] | Repeated:
    """A run among sizes is a segment of a shape; among other items it hides their number."""
    if not any(isinstance(item, _Run) for item in items):
        return items
    flat = [item.item if isinstance(item, _Run) else item for item in items]
    sizes = [item for item in flat if isinstance(item, Segment) or scalar_kind(item) == "integer"]
    if sizes and len(sizes) + flat.count(UNKNOWN) == len(flat):
        return [ANY_AXES if isinstance(item, _Run) else item for item in items]
    return Repeated(either(flat), sum(i.length if isinstance(i, _Run) else 1 for i in items))


def _is_vague_choice(sizes: list[object]) -> bool:
    are_integers = all(scalar_kind(size) == "integer" for size in sizes)
    return are_integers and not all(isinstance(size, int) for size in sizes)


def _is_small(value: object) -> bool:
    return isinstance(value, int) and abs(value) <= _LONGEST_SEQUENCE


def _is_settled(value: object) -> bool:
    """Whether syntax can add nothing to what a type has said."""
    if isinstance(value, tuple):
        return all(map(_is_settled, value))
    is_known = isinstance(value, TensorSpec | int | Formula | str | Segment | None)
    return is_known and value != ANY_AXES


def _loosened(value: object) -> object:
    """A value whose `int`s are untracked: mypy inferred them, so they are nobody's claim."""
    if isinstance(value, tuple):
        return tuple(map(_loosened, value))
    if isinstance(value, TensorSpec):
        return replace(value, shape=tuple(UNKNOWN if s is SOME else s for s in value.shape))
    return SOME_INTEGER if value is SOME else value


def _callee_name(call: nodes.CallExpr) -> str:
    return call.callee.fullname if isinstance(call.callee, nodes.RefExpr) else ""


def _tells_of_sizes(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_tells_of_sizes, value))
    return isinstance(value, TensorSpec | int | Formula | Segment | Scalar)


def _item(sequence: object, index: object, otherwise: object) -> object:
    """`sequence[index]`, if the index is constant and no segment hides what it picks."""
    if not isinstance(sequence, list | tuple):
        return _loosened(otherwise)
    shape = as_shape(sequence)
    first, last = len(leading_sizes(shape)), len(trailing_sizes(shape))
    if isinstance(index, int) and -last <= index < first:
        return sequence[index]
    if isinstance(index, slice) and index.step in (None, 1, -1):
        bounds = [bound for bound in (index.start, index.stop) if bound is not None]
        if all(isinstance(bound, int) and -last <= bound <= first for bound in bounds):
            return sequence[index]
    return _loosened(otherwise)


def _arithmetic(symbol: str, left: object, right: object) -> object:
    match symbol, left, right:
        case "+", list() | tuple() as first, list() | tuple() as second:
            return type(first)([*first, *second])
        case "*", list() | tuple() as items, int() as times if times <= _LONGEST_SEQUENCE:
            return items * times
        case "*", list() as items, Formula() as times if items:
            return Repeated(either(items), len(items) * times)
        case "**", _, int() as exponent if 0 <= exponent <= _LARGEST_EXPONENT:
            return product([as_size(left)] * exponent)
    if scalar_kind(left) != "integer" or scalar_kind(right) != "integer":
        return UNKNOWN
    if symbol in _ON_SIZES:
        return _ON_SIZES[symbol](as_size(left), as_size(right))
    if symbol in _ON_INTEGERS and isinstance(left, int) and isinstance(right, int):
        is_small = symbol == "%" or right <= _LARGEST_EXPONENT
        return _ON_INTEGERS[symbol](left, right) if right > 0 and is_small else UNKNOWN
    return SOME if SOME in (left, right) else UNKNOWN
