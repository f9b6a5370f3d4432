"""What the code around an op says about the sizes that its author means."""

from mypy import nodes
from mypy.types import Type

from typedtensor._rules.shapes import Segment, Shape, fits_into, show
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Formula,
    Quotient,
    Size,
    agree_if_divisible,
    differ,
    symbols,
)
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.reading import Origin, is_from_library, read_tensor
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.trees import arms, parts


def as_meant(site: Site, size: Size | Segment) -> Size | Segment:
    """The size that the author means, where mypy's comparison of types would refuse this one."""
    if size == 0 and isinstance(site.scope.target_of(site.node), nodes.MemberExpr):
        # `self.keys = zeros((0, d))` is there to grow.
        return SOME
    if isinstance(size, Formula) and len(size.terms) > 1 and _is_rounded(size):
        # "Same" padding gives `T + 2*(K//2) - K + 1`, which is `T` for the odd `K` that it takes.
        promised = (axis for spec in site.promised_tensors for axis in spec.shape)
        whole = (axis for axis in promised if isinstance(axis, Formula) and not _is_rounded(axis))
        return next((axis for axis in whole if not differ(axis, size)), size)
    if isinstance(size, Formula) and _is_rounded(size):
        # A stride of 2 leaves `(N + 1)//2`, which is the `N//2` that is promised for an even `N`.
        sizes = [a for spec in site.promised_tensors for a in spec.shape if isinstance(a, Formula)]
        if size not in sizes:
            return next((axis for axis in sizes if agree_if_divisible(axis, size)), size)
    return size


def check_default(site: Site, shape: Shape) -> None:
    """A new tensor that stands in for a parameter given as None must have the declared shape.

    mypy would join the two shapes, and so lose the sizes in which they differ.
    """
    name = site.scope.defaults.get(site.node)
    parameters = site.parameter_types if name else {}
    declared = read_tensor(parameters.pop(name)) if name in parameters else None
    if declared is None or 0 in shape or fits_into(shape, declared.shape):
        return
    # A name that only this parameter has may be given any size.
    given = {part for type_ in parameters.values() for part in parts(type_)}
    keys = [s.key for size in declared.shape if isinstance(size, Formula) for s in symbols(size)]
    if all(isinstance(key, Origin) and key.type in given for key in keys):
        site.report(
            "tensor-shape",
            f'the default for "{name}" has shape {show(shape)}, '
            f"but {show(declared.shape)} is declared",
        )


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


def _is_prediction(site: Site, column: nodes.Expression) -> bool:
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


def drop_zero_start(site: Site, total: Type) -> None:
    """After `total = 0` and a loop of `total += x`, nobody means the 0 of a loop that never ran."""
    if isinstance(site.node, nodes.OpExpr) and read_tensor(total):
        # mypy checks `total += x` as a new node, which has the statement's `total` on its left.
        steps = site.scope.accumulators
        if name := steps.get(site.node) or steps.get(site.node.left):
            site.replace_number(name, total)


def later_shapes(site: Site) -> tuple[list[TensorSpec], list[TensorSpec]]:
    """The operands that are one rebound variable, and what it may hold: first of all its start.

    A branch that mends a shape, as a residual block's projection does, leaves a start that no
    longer fits. If instead the start fits and a later value does not, that value is a bug.
    """
    names = [name for _, name in site.unions]
    variables = {name.node if isinstance(name, nodes.NameExpr) else None for name in names}
    variable = variables.pop() if len(variables) == 1 else None
    if not isinstance(variable, nodes.Var):
        return [], []
    first = site.scope.first_definition(variable)
    start = site.parameter_types.get(variable.name) if variable.is_argument else None
    if not variable.is_argument and first and not first.path:
        start = site.recorded_type(first.value)
    if (
        start is None
        or len(arms(start)) > 1
        or not site.scope.meets_every_assignment(variable, names[0])
    ):
        return [], []
    held = map(read_tensor, [start, *arms(site.recorded_type(names[0]))])
    specs = list(dict.fromkeys(held))
    return [spec for spec, _ in site.unions], [] if None in specs else list(filter(None, specs))


def _is_rounded(size: Formula) -> bool:
    return any(isinstance(factor, Quotient) for factors, _ in size.terms for factor in factors)
