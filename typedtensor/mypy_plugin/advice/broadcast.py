"""Whether a unit axis is meant to broadcast, which decides `tensor-broadcast`."""

from typing import Final

from mypy import nodes
from mypy.nodes import Expression
from mypy.server.subexpr import get_subexpressions

from typedtensor._rules.domains import BINARY, PREDICATES, UNARY
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import full_name, is_none, last_name, receiver
from typedtensor.mypy_plugin.terms.reading import is_from_library

_ADDING_AXES: Final = ("expand_dims", "unsqueeze")
_RESHAPES: Final = ("reshape", "view")
_IN_TORCH: Final = (
    *("to", "type", "type_as", "float", "double", "half", "long", "int", "bool", "cpu", "cuda"),
    *("clone", "contiguous", "mul", "div", "sub", "eq", "ne", "lt", "le", "gt", "ge", "sigmoid"),
)
_RANGES: Final = ("arange", "linspace")
ELEMENTWISE: Final = {*UNARY, *BINARY, *PREDICATES, "astype", "clamp", "clip", "detach", "where"}


def is_written_out(site: Site, expression: Expression, follows: bool = True) -> bool:
    """Whether an expression adds a unit axis, and does nothing but elementwise ops after that."""
    inner: list[Expression] = []
    match expression:
        case nodes.IndexExpr(index=index):
            items = index.items if isinstance(index, nodes.TupleExpr) else [index]
            return any(is_none(item) or full_name(item).endswith(".newaxis") for item in items)
        case nodes.CallExpr(callee=nodes.NameExpr() | nodes.MemberExpr() as callee):
            if callee.name in _ADDING_AXES or (callee.name in _RESHAPES and _has_one(expression)):
                return True
            if callee.name in ELEMENTWISE or callee.name in _IN_TORCH:
                inner = [*expression.args, *filter(None, [receiver(expression)])]
        case nodes.OpExpr() if expression.op != "@":
            inner = [expression.left, expression.right]
        case nodes.ComparisonExpr():
            inner = expression.operands
        case nodes.UnaryExpr():
            inner = [expression.expr]
        case nodes.NameExpr(node=nodes.Var() as variable) if follows:
            definition = site.scope.only_definition(variable)
            if definition and is_written_out(site, definition.value, follows=False):
                return _is_table_axis(site, definition.value)
    return any(is_written_out(site, part, follows) for part in inner)


def _is_table_axis(site: Site, column: Expression) -> bool:
    """Whether a column is for a square result, is a range, or is made of the vector that it meets.

    Then it is no prediction that meets its target by mistake.
    """
    if any(len({*spec.shape}) < len(spec.shape) for spec in site.promised_tensors):
        return True
    source = receiver(column)
    if isinstance(source, nodes.NameExpr) and isinstance(source.node, nodes.Var):
        here = get_subexpressions(site.node) if isinstance(site.node, Expression) else []
        if any(isinstance(name, nodes.NameExpr) and name.node is source.node for name in here):
            return True
        definition = site.scope.only_definition(source.node)
        source = definition.value if definition else None
    return isinstance(source, nodes.CallExpr) and last_name(source) in _RANGES


def _has_one(call: nodes.CallExpr) -> bool:
    sizes = [
        s for arg in call.args for s in (arg.items if isinstance(arg, nodes.TupleExpr) else [arg])
    ]
    return any(isinstance(size, nodes.IntExpr) and size.value == 1 for size in sizes)


def check_residual(site: Site, shown: str, operands: list[object]) -> None:
    """`net(x) - y` as `(?, 1)` and `(?,)`: the two untracked sizes are most likely one."""
    shapes = [operand.shape if isinstance(operand, TensorSpec) else None for operand in operands]
    if not isinstance(site.node, nodes.OpExpr) or {*shapes} != {(UNKNOWN, 1), (UNKNOWN,)}:
        return
    if _is_prediction(site, (site.node.left, site.node.right)[shapes.index((UNKNOWN, 1))]):
        site.report(
            "tensor-broadcast",
            f"{shown} broadcasts (?, 1) with (?,) to (?, ?)",
            "drop the unit axis with squeeze(1), or add one to the other side if that is meant",
        )


def _is_prediction(site: Site, column: Expression) -> bool:
    """Whether a column, or the one that it selects rows of, is what a module has returned."""
    match column:
        case nodes.IndexExpr(base=whole, index=nodes.RefExpr()):
            return _is_prediction(site, whole)
        case nodes.NameExpr(node=nodes.Var() as variable):
            found = site.scope.only_definition(variable)
            if found and found.value.line < column.line:
                return _is_prediction(site, found.value)
        case nodes.CallExpr(callee=callee):
            return is_from_library(site.recorded_type(callee))
    return False
