"""What the code around an op says about the sizes that its author means."""

from typing import TypeGuard

from mypy import nodes
from mypy.types import ProperType, Type

from typedtensor._rules.shapes import Segment, Shape, fits_into, show
from typedtensor._rules.sizes import (
    SOME,
    Formula,
    Quotient,
    Size,
    agree_if_divisible,
    are_distinct,
    has_plain,
    named,
    symbols,
)
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.reading import Origin, is_plain_tensor, read_tensor
from typedtensor.mypy_plugin.terms.trees import parts, rewrite


def as_meant(site: Site, shape: Shape) -> Shape:
    """The shape that the author means, where mypy's comparison of types would refuse this one."""
    if 0 in shape and is_there_to_grow(site, TensorSpec(shape=shape)):
        shape = tuple(SOME if axis == 0 else axis for axis in shape)
    if not any(map(_is_rounded, shape)):
        return shape
    expected = [spec for spec in [site.expected_type and read_tensor(site.expected_type)] if spec]
    axes = (axis for spec in (*expected, *site.promised_tensors) for axis in spec.shape)
    declared = tuple(axis for axis in axes if isinstance(axis, int | Formula))
    return tuple(_unrounded(axis, declared) if _is_rounded(axis) else axis for axis in shape)


def is_there_to_grow(site: Site, result: object) -> bool:
    """Whether this is the start of a buffer, as in `self.keys = zeros((0, d))`."""
    is_empty = isinstance(result, TensorSpec) and 0 in result.shape
    return is_empty and isinstance(site.scope.target_of(site.node), nodes.MemberExpr)


def result_as_meant(site: Site, result: Type) -> Type:
    """`as_meant`, for the tensors that a function returns."""

    def respelled(part: ProperType) -> Type | None:
        spec = read_tensor(part) if is_plain_tensor(part) else None
        if spec is None or not any(map(_is_rounded, spec.shape)):
            return None
        return site.write.tensor(spec.with_shape(as_meant(site, spec.shape)))

    return rewrite(result, respelled)


@remembered
def _unrounded(size: Formula, declared: tuple[int | Formula, ...]) -> Size:
    """A declared size or a bare name, if this is that size whenever its divisions come out even.

    A stride of 2 leaves `(N + 1)//2` for a declared `N//2`. Scaling up again gives `2*(N//2)` for
    `N`, and "same" padding `T + 2*(K//2) - K + 1` for `T`.
    """
    if size in declared:
        return size
    names = dict.fromkeys(symbols(size))
    related = [axis for axis in declared if names.keys() >= {*symbols(axis)}]
    if meant := next((axis for axis in related if agree_if_divisible(axis, size)), None):
        return meant
    match size.terms:
        case [([_], 1)]:
            # One division that nothing undoes, as `D//H`. Comparing would only take time.
            return size
    related = [axis for axis in related if isinstance(axis, Formula)]
    related += [named(name.name, name.key) for name in names]
    return next(
        (
            a
            for a in related
            if not _is_rounded(a) and not are_distinct(a, size) and not has_plain(size - a)
        ),
        size,
    )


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


def drop_zero_start(site: Site, total: Type) -> None:
    """After `total = 0` and a loop of `total += x`, nobody means the 0 of a loop that never ran."""
    if isinstance(site.node, nodes.OpExpr) and read_tensor(total):
        # mypy checks `total += x` as a new node, which has the statement's `total` on its left.
        steps = site.scope.accumulators
        if name := steps.get(site.node) or steps.get(site.node.left):
            site.replace_number(name, total)


def _is_rounded(size: Size | Segment) -> TypeGuard[Formula]:
    # A term's divisions come after its names.
    for factors, _ in size.terms if isinstance(size, Formula) else ():
        if factors and isinstance(factors[-1], Quotient):
            return True
    return False
