"""What the code around an op says about the sizes that its author means."""

from mypy import nodes

from typedtensor._rules.shapes import Segment, Shape, fits_into, show
from typedtensor._rules.sizes import SOME, Formula, Quotient, Size, differ, symbols
from typedtensor.mypy_plugin.reading import Origin, read_tensor
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.trees import parts


def as_meant(site: Site, size: Size | Segment) -> Size | Segment:
    """The size that the author means, where mypy's comparison of types would refuse this one."""
    if size == 0 and isinstance(site.scope.target_of(site.node), nodes.MemberExpr):
        # `self.keys = zeros((0, d))` is there to grow.
        return SOME
    if isinstance(size, Formula) and _is_rounded(size):
        # "Same" padding gives `T + 2*(K//2) - K + 1`, which is `T` for the odd `K` that it takes.
        promised = (axis for spec in site.promised_tensors for axis in spec.shape)
        whole = (axis for axis in promised if isinstance(axis, Formula) and not _is_rounded(axis))
        return next((axis for axis in whole if not differ(axis, size)), size)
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


def _is_rounded(size: Formula) -> bool:
    return any(isinstance(factor, Quotient) for factors, _ in size.terms for factor in factors)
