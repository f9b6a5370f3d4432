"""The opt-in code `tensor-untracked`: the places where a size stops being checked."""

from collections.abc import Iterable, Iterator
from typing import Final

from mypy.nodes import CallExpr, OpExpr
from mypy.types import Instance, TupleType, Type, get_proper_type

from typedtensor._rules.shapes import ANY_AXES, ANY_SHAPE, show
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import Repeated, TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import (
    SOME_SIZE,
    UNTRACKED,
    array_shape,
    is_tensor,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import class_name, is_size_variable, parts

_CODE: Final = "tensor-untracked"
_VAGUE: Final = {SOME_SIZE: "a plain int", UNTRACKED: "untracked"}


def check_op(site: Site, shown: str, operands: Iterable[object], result: Type) -> None:
    """Report a result that has lost a size of its operands, or their rank."""
    if not site.is_enabled(_CODE):
        return
    inputs = [spec.shape for spec in _tensors(operands)]
    # An untracked array has been reported nowhere else, so it counts where it meets an op.
    for _ in range(min(_untracked_arrays(site), inputs.count(ANY_SHAPE))):
        inputs[inputs.index(ANY_SHAPE)] = ()
    if not inputs or any(ANY_AXES in shape for shape in inputs):
        return
    already_lost = sum(shape.count(UNKNOWN) for shape in inputs)
    whole = get_proper_type(result)
    items = whole.items if isinstance(whole, TupleType) else [whole]
    tensors = (read_tensor(part) for item in items for part in parts(item) if is_tensor(part))
    for spec in filter(None, tensors):
        if ANY_AXES in spec.shape or spec.shape.count(UNKNOWN) > already_lost:
            site.report(
                _CODE,
                f"{shown} gives {show(spec.shape)}, which is not fully tracked",
                "say what the shape is with expect_shape or expect",
            )
            return


def check_construction(site: Site, result: Type) -> None:
    """Report a layer or a model with a size that is a plain `int` or untracked."""
    made = get_proper_type(result)
    if not isinstance(made, Instance) or not site.is_enabled(_CODE):
        return
    for variable, size in zip(made.type.defn.type_vars, made.args, strict=False):
        if is_size_variable(variable) and (what := _VAGUE.get(class_name(size))):
            site.report(
                _CODE,
                f"size {variable.name} of {made.type.name} is {what}, so it is not checked",
                "give it a name with a TypeVar or a NewType",
            )


def _untracked_arrays(site: Site) -> int:
    """How many operands are NumPy arrays of no known shape, unless the result is given one."""
    match site.node:
        case CallExpr(args=given):
            types = map(site.recorded_type, given)
        case OpExpr(left=left, right=right):
            types = map(site.recorded_type, (left, right))
        case _:
            return 0
    count = sum(array_shape(type_) == ANY_SHAPE and not is_tensor(type_) for type_ in types)
    return 0 if count and site.scope.is_passed_to(site.node, ("expect", "expect_shape")) else count


def _tensors(values: Iterable[object]) -> Iterator[TensorSpec]:
    for value in values:
        if isinstance(value, TensorSpec):
            yield value
        elif isinstance(value, Repeated):
            yield from _tensors([value.item])
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
