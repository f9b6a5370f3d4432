"""The arguments of an op, as its rule takes them."""

from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import Context, Expression
from mypy.plugin import FunctionContext, MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type, UnionType

from typedtensor._rules.domains import BINARY, PREDICATES, UNARY
from typedtensor._rules.shapes import ANY_AXES
from typedtensor._rules.specs import Repeated, TensorSpec
from typedtensor.mypy_plugin.reading import read_tensor
from typedtensor.mypy_plugin.scopes import called_name
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.values import Values

_ADDING_AXES: Final = ("expand_dims", "unsqueeze")
_RANGES: Final = ("arange", "linspace")
ELEMENTWISE: Final = {*UNARY, *BINARY, *PREDICATES, "astype", "clamp", "clip", "detach", "where"}


class Operands(NamedTuple):
    args: list[object]
    options: dict[str, object]


def read_arguments(site: Site, call: FunctionContext | MethodContext) -> Operands | None:
    """The arguments as they were written; None if `*` or `**` hides which they are."""
    operands, seen = Operands([], {}), set[Expression]()
    for formal in zip(call.args, call.arg_types, call.arg_kinds, call.arg_names, strict=True):
        for expression, type_, kind, name in zip(*formal, strict=True):
            if kind == nodes.ARG_STAR2:
                return None
            if kind == nodes.ARG_STAR and expression not in seen:
                seen.add(expression)
                items = Values(site).spliced([nodes.StarExpr(expression)])
                if isinstance(items, Repeated):
                    return None
                operands.args.extend(items)
            elif name is not None:
                operands.options[name] = read_operand(site, expression, type_)
            elif kind != nodes.ARG_STAR:
                operands.args.append(read_operand(site, expression, type_))
    return operands


def read_operand(site: Site, expression: Expression | None, type_: Type) -> object:
    """The value of one operand, to which mypy has given this type."""
    if expression is None:
        return Values(site).of_type(type_)
    # mypy tries the members of a union one by one, but a loop that grows a tensor never pairs
    # its different sizes. So the operand is what all members have in common.
    whole = site.recorded_type(expression)
    spec = read_tensor(whole) if isinstance(whole, UnionType) else None
    spec = spec or read_tensor(type_)
    # The parameter's vague type may have been the context in which a vague type was inferred.
    value = (
        spec
        if spec and ANY_AXES not in spec.shape
        else Values(site, site.fresh_type).of(expression)
    )
    if spec and not isinstance(value, TensorSpec):
        value = spec
    if not isinstance(value, TensorSpec):
        return value
    is_explicit = 1 in value.shape and _spells_unit_axis(site, expression)
    value = TensorSpec(
        value.dtype, value.shape, value.masked, is_explicit, spelling=_spelling(expression)
    )
    if isinstance(whole, UnionType):
        site.unions.append((value, expression))
    return value


def operand_expressions(node: Context, method: str) -> tuple[Expression | None, Expression | None]:
    """The receiver of a method call, or the two sides of an operator."""
    match node:
        case nodes.CallExpr(callee=nodes.MemberExpr() as callee) if callee.name == method:
            return callee.expr, None
        case _ if method in ("__iter__", "__setitem__"):
            # The node is what is iterated over, or a whole statement.
            return None, None
        case nodes.IndexExpr():
            return node.base, None
        case nodes.OpExpr():
            return node.left, node.right
        case nodes.ComparisonExpr(operands=[left, right]):
            return left, right
        case nodes.UnaryExpr():
            return node.expr, None
        case nodes.OperatorAssignmentStmt():
            return node.lvalue, node.rvalue
    return None, None


def _spells_unit_axis(site: Site, expression: Expression, follows: bool = True) -> bool:
    """Whether an expression adds a unit axis, and does nothing but elementwise ops after that."""
    inner: list[Expression] = []
    match expression:
        case nodes.IndexExpr(index=index):
            items = index.items if isinstance(index, nodes.TupleExpr) else [index]
            return any(isinstance(i, nodes.RefExpr) and _is_new_axis(i) for i in items)
        case nodes.CallExpr(callee=nodes.NameExpr() | nodes.MemberExpr() as callee):
            if callee.name in _ADDING_AXES or (callee.name == "reshape" and _has_one(expression)):
                return True
            if callee.name in ELEMENTWISE:
                inner = [*expression.args, *filter(None, [_receiver(expression)])]
        case nodes.OpExpr() if expression.op != "@":
            inner = [expression.left, expression.right]
        case nodes.ComparisonExpr():
            inner = expression.operands
        case nodes.UnaryExpr():
            inner = [expression.expr]
        case nodes.NameExpr(node=nodes.Var() as variable) if follows:
            definition = site.scope.only_definition(variable)
            if definition and _spells_unit_axis(site, definition.value, follows=False):
                return _is_table_axis(site, definition.value)
    return any(_spells_unit_axis(site, part, follows) for part in inner)


def _is_table_axis(site: Site, column: Expression) -> bool:
    """Whether a column is for a square result, is a range, or is made of the vector that it meets.

    Then it is no prediction that meets its target by mistake.
    """
    if any(len({*spec.shape}) < len(spec.shape) for spec in site.promised_tensors):
        return True
    source = column.base if isinstance(column, nodes.IndexExpr) else _receiver(column)
    if isinstance(source, nodes.NameExpr) and isinstance(source.node, nodes.Var):
        here = get_subexpressions(site.node) if isinstance(site.node, Expression) else []
        if any(isinstance(name, nodes.NameExpr) and name.node is source.node for name in here):
            return True
        definition = site.scope.only_definition(source.node)
        source = definition.value if definition else None
    return isinstance(source, nodes.CallExpr) and called_name(source) in _RANGES


def _spelling(expression: Expression) -> str:
    """What a note calls an operand."""
    if isinstance(expression, nodes.MemberExpr) and isinstance(expression.expr, nodes.NameExpr):
        return f"{expression.expr.name}.{expression.name}"
    return expression.name if isinstance(expression, nodes.NameExpr) else "(...)"


def _receiver(call: Expression) -> Expression | None:
    callee = call.callee if isinstance(call, nodes.CallExpr) else None
    return callee.expr if isinstance(callee, nodes.MemberExpr) else None


def _is_new_axis(name: nodes.RefExpr) -> bool:
    return name.fullname == "builtins.None" or name.fullname.endswith(".newaxis")


def _has_one(call: nodes.CallExpr) -> bool:
    sizes = [
        s for arg in call.args for s in (arg.items if isinstance(arg, nodes.TupleExpr) else [arg])
    ]
    return any(isinstance(size, nodes.IntExpr) and size.value == 1 for size in sizes)
