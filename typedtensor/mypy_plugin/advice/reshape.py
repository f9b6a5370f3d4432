"""`tensor-reshape` across several ops: follow a tensor back to the reshapes that made its axes."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

from mypy import nodes
from mypy.nodes import Context, Expression

from typedtensor._rules import catalog, parts
from typedtensor._rules.parts import Layout
from typedtensor._rules.shapes import ANY_AXES, Segment, Shape, Sizes, blurred
from typedtensor._rules.sizes import UNKNOWN, named
from typedtensor._rules.specs import Finding, TensorSpec
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import receiver
from typedtensor.mypy_plugin.terms.caches import remembered
from typedtensor.mypy_plugin.terms.reading import read_tensor

_RESHAPES: Final = ("reshape", "view", "flatten", "unflatten", "ravel")
# How many ops back a reshape is looked for.
_FARTHEST: Final = 24


class _Step(NamedTuple):
    """An op that mypy has checked, and the shape that it gave."""

    rule: str
    args: Sequence[object]
    options: Mapping[str, object]
    shape: Shape

    @property
    def is_reshape(self) -> bool:
        return self.rule.rpartition(".")[2] in _RESHAPES


def check(
    site: Site, rule: str, args: Sequence[object], options: Mapping[str, object], shape: Shape
) -> tuple[Finding, ...]:
    """Remember any op. If it is a reshape, say what it scrambles."""
    step = _steps()[site.node] = _Step(rule, args, options, shape)
    if not step.is_reshape:
        return ()
    history = _History(site)
    for _, operand, spec in history.operands(site.node)[:1]:
        before, after = _sizes(spec.shape), _sizes(shape)
        if (layout := history.layout(operand, spec.shape)) is None:
            return parts.check_blocks(before, after)
        if found := parts.check(layout, before, after) or parts.check_blocks(before, after):
            return found
        maker = history.maker(operand, only_use=True)
        if maker and _steps()[maker].is_reshape:
            for _, _, first in history.operands(maker)[:1]:
                return parts.check_undone(_sizes(first.shape), before, after)
    return ()


@remembered
def _steps() -> dict[Context, _Step]:
    return {}


def _sizes(shape: Shape) -> Sizes:
    """The shape with a segment counted as one axis."""
    sizes = (UNKNOWN if axis == ANY_AXES else axis for axis in shape)
    return tuple(named(str(size), size) if isinstance(size, Segment) else size for size in sizes)


class _History:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._layouts: dict[Context, Layout | None] = {}

    def operands(self, node: Context) -> list[tuple[int, Expression, TensorSpec]]:
        """Each tensor among a step's arguments, with its place and its expression."""
        written = [receiver(node)]
        match node:
            case nodes.CallExpr():
                written += node.args
            case nodes.OpExpr():
                written += [node.left, node.right]
            case nodes.MemberExpr() | nodes.UnaryExpr():
                written.append(node.expr)
        tensors = [e for e in written if e and read_tensor(self._site.recorded_type(e))]
        specs = [(i, a) for i, a in enumerate(_steps()[node].args) if isinstance(a, TensorSpec)]
        if len(tensors) != len(specs):
            return []
        return [(i, tensor, spec) for (i, spec), tensor in zip(specs, tensors, strict=True)]

    def maker(self, value: Expression, only_use: bool = False) -> Expression | None:
        """The step whose result an expression is. With `only_use`, nothing else has had it."""
        while isinstance(value, nodes.NameExpr):
            binding = self._site.flow().binding(value)
            found = binding and binding.definition
            if not found or found.path:
                return None
            made = found.value.end_line or found.value.line
            if made >= value.line or (
                only_use and self._site.scope.is_read_between(value.name, made, value.line)
            ):
                return None
            value = found.value
        return value if value in _steps() else None

    def layout(self, value: Expression, shape: Shape, depth: int = 0) -> Layout | None:
        """What an expression's axes are made of; None if no reshape is known to have made them."""
        node = self.maker(value) if depth < _FARTHEST else None
        if node is None or len(made := _steps()[node].shape) != len(shape):
            return None
        if node not in self._layouts:
            self._layouts[node] = self._after(node, depth + 1)
        if (layout := self._layouts[node]) is None:
            return None
        # An untracked size may have been given a name since.
        axes = zip(layout, _sizes(made), _sizes(shape), strict=True)
        return tuple(held if old == new else parts.whole(new) for held, old, new in axes)

    def _after(self, node: Context, depth: int) -> Layout | None:
        step = _steps()[node]
        for place, operand, spec in self.operands(node):
            layout = self.layout(operand, spec.shape, depth)
            if step.is_reshape:
                layout = layout or tuple(map(parts.whole, _sizes(spec.shape)))
                return parts.reshaped(layout, _sizes(step.shape))
            if layout:
                return _carried(step, place, spec, layout)
        return None


def _carried(step: _Step, place: int, operand: TensorSpec, layout: Layout) -> Layout | None:
    """The layout of the axes that an op takes over. Its own rule tells where it puts them."""
    marks: Shape = tuple(
        axis if isinstance(axis, Segment) or axis == 1 else named("axis", index)
        for index, axis in enumerate(operand.shape)
    )
    # A layer wants a last axis of its own size.
    marked = _shape_given(step, place, marks) or _shape_given(step, place, (*marks[:-1], UNKNOWN))
    if len(marked) != len(step.shape):
        return None
    held = dict(zip(zip(marks, operand.shape, strict=True), layout, strict=True))
    return tuple(
        held.get((mark, axis)) or parts.whole(size)
        for mark, axis, size in zip(marked, step.shape, _sizes(step.shape), strict=True)
    )


def _shape_given(step: _Step, place: int, shape: Shape) -> Shape:
    """A step's result if one tensor has this shape, and the others any; empty if it has none."""
    args = [
        arg.with_shape(shape if index == place else blurred(arg.shape))
        if isinstance(arg, TensorSpec)
        else arg
        for index, arg in enumerate(step.args)
    ]
    try:
        result = catalog.apply(step.rule, args, step.options)
    except catalog.REFUSALS:
        return ()
    return result.shape if isinstance(result, TensorSpec) else ()
