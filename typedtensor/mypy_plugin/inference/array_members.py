"""What `x.shape`, `x.size(1)` and `torch.float32` stand for, whose types do not say it."""

from collections.abc import Callable

from mypy import nodes
from mypy.nodes import Expression

from typedtensor._rules import catalog
from typedtensor._rules.dialect import dialect_of
from typedtensor._rules.shapes import ANY_SHAPE, is_ranked
from typedtensor._rules.sizes import UNKNOWN, Vague, product
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.source.syntax import full_name, last_name
from typedtensor.mypy_plugin.terms import arrays
from typedtensor.mypy_plugin.terms.folding import item_at


def member_value(
    expression: Expression,
    tensor_of: Callable[[Expression], TensorSpec | None],
    value_of: Callable[[Expression], object],
) -> object | None:
    """The value that a dialect gives an expression; None if it has nothing to add."""
    library = (name := full_name(expression)).partition(".")[0]
    if library in arrays.ENABLED:
        return dialect_of(library).constants.get(name)
    call = expression if isinstance(expression, nodes.CallExpr) else None
    access = call.callee if call else expression
    if call and full_name(access).startswith("numpy.") and "numpy" in arrays.ENABLED:
        return _measured(call, tensor_of, value_of)
    if not isinstance(access, nodes.MemberExpr):
        return None
    if not any(access.name in dialect_of(library).queries for library in arrays.ENABLED):
        return None
    tensor = tensor_of(access.expr)
    if tensor is None or tensor.library not in arrays.ENABLED:
        return None
    dialect = dialect_of(tensor.library)
    path = f"{dialect.array}.{access.name}"
    if path not in (dialect.methods if call else dialect.attributes):
        return None
    given = [*zip(call.arg_names, map(value_of, call.args), strict=True)] if call else []
    args = [value for name, value in given if name is None]
    options = {name: value for name, value in given if name}
    try:
        value = catalog.apply(f"{tensor.library}.{path}", [tensor, *args], options)
    except catalog.REFUSALS:
        return UNKNOWN
    return None if isinstance(value, Vague) or value == ANY_SHAPE else value


def _measured(
    call: nodes.CallExpr,
    tensor_of: Callable[[Expression], TensorSpec | None],
    value_of: Callable[[Expression], object],
) -> object | None:
    """`np.shape(x)`, `np.ndim(x)`, `np.size(x)` and `np.size(x, axis)`."""
    name = last_name(call)
    is_measure = name in ("shape", "ndim", "size") and call.arg_kinds[:1] == [nodes.ARG_POS]
    tensor = tensor_of(call.args[0]) if is_measure else None
    if tensor is None or not is_ranked(shape := tensor.shape):
        return None
    if len(call.args) > 1:
        return item_at(shape, value_of(call.args[1]), None)
    return {"shape": shape, "ndim": len(shape), "size": product(shape)}[name]
