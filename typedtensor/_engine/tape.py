"""How an op turns its arrays into a result, and records how to differentiate it."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typedtensor._engine.mode import recording, tracing
from typedtensor._engine.nodes import GRADIENT_DTYPE, Joint, Leaf, Node, Output, Port, Rule, Step
from typedtensor._engine.traced import Array, Sharing, Traced, tick, wrap, wrap_shared
from typedtensor._errors import GradientError

if TYPE_CHECKING:
    from typedtensor._tensor import Tensor


def record(data: Any, *edges: tuple[Any, ...]) -> Tensor[Any, Any]:
    """Wrap a fresh result. Each edge is `(input, rule, *saved)`.

    Backward calls `rule(xp, g, *saved)` for that input's gradient. Edges of inputs that are not
    tracked tensors are dropped with what they would save. `OUTPUT` saves the result; values
    that are not tensors are kept as they are, so an array among them must be private to the op.
    """
    result = wrap(data)
    if recording.get():
        _link(result, edges)
    return result


def record_view(data: Array, base: Traced, rule: Rule, *saved: Any) -> Tensor[Any, Any]:
    """Wrap a result that is a view of `base`."""
    result = wrap_shared(data, base._memory)
    if recording.get():
        _link(result, ((base, rule, *saved),))
        if base._sharing is not Sharing.DETACHED:
            result._sharing = Sharing.VIEW
    return result


def record_joint(
    outputs: Sequence[Any], inputs: Sequence[object], rule: Rule, *saved: Any
) -> tuple[Tensor[Any, Any], ...]:
    """Wrap the fresh results of an op whose gradients share their work, or that has several.

    Backward calls `rule(xp, gs, needs, *saved)`, with a gradient for each output (None if it
    was not used) and a flag for each input. The rule returns a gradient or None for each input.
    `Output(i)` saves a result.
    """
    results = tuple(map(wrap, outputs))
    if not recording.get():
        return results
    parents = [current_node(item) if isinstance(item, Traced) else None for item in inputs]
    if any(parents):
        link_joint(results, parents, rule, saved)
    return results


def link_joint(
    results: Sequence[Traced], parents: Sequence[Node | None], rule: Rule, saved: Sequence[Any]
) -> None:
    """The recording half of `record_joint`, for inputs that are known by their nodes."""
    joint = Joint()
    joint.inputs, joint.count, joint.rule = parents, len(results), rule
    joint.saved = [_guard(item) if isinstance(item, Traced) else item for item in saved]
    saves_output = any(type(item) is Output for item in saved)
    joint.outputs = [(item._data, item._memory) for item in results] if saves_output else ()
    joint.order, joint.origin = tick(), _calling_line() if tracing.get() else None
    for index, result in enumerate(results):
        if _takes_gradient(result._data):
            result._node = Port(joint, index, result._data)
            result._memory.watched = True


def is_tracked(*values: object) -> bool:
    """Whether an op on these values would be recorded."""
    if recording.get():
        for value in values:
            if isinstance(value, Traced) and current_node(value) is not None:
                return True
    return False


def refuse_tracked(op: str, *inputs: object) -> None:
    """For an op that has no gradient rule, so that it cannot cut a graph silently."""
    if is_tracked(*inputs):
        raise GradientError(f"{op} has no gradient; detach() its input, or use no_grad()")


def current_node(tensor: Traced) -> Node | None:
    """A tensor's node, provided that it still describes the values in memory."""
    memory, node = tensor._memory, tensor._node
    if memory.foreign:
        memory.notice_outside_write()
    if memory.written_at > tensor._since:
        if tensor._sharing is Sharing.VIEW and memory.tracked_at > tensor._since:
            raise GradientError(
                "this view is out of date: the tensor it came from had a tracked in-place write "
                "since; take the view again after the write"
            )
        if node is not None and type(node) is not Leaf:
            raise GradientError(
                "this tensor's memory was written without tracking after it was computed, so its "
                "gradient is unknown; compute it again, or detach() it"
            )
    return node


def private_copy(tensor: Traced) -> Traced:
    """The same values and place in the graph, in memory that nothing else can write."""
    copy = wrap(tensor._data.copy(order="K"))
    copy._node = tensor._node
    return copy


def _link(result: Traced, edges: tuple[tuple[Any, ...], ...]) -> None:
    links: list[tuple[Node, Rule, Sequence[Any]]] = []
    saves_output = False
    for edge in edges:
        source = edge[0]
        if not isinstance(source, Traced):
            continue
        memory = source._memory
        untouched = not (memory.written_at or memory.foreign)
        parent = source._node if untouched else current_node(source)
        if parent is None:
            continue
        saved = []
        for item in edge[2:]:
            if isinstance(item, Traced):
                item = _guard(item)
            elif type(item) is Output:
                saves_output = True
            saved.append(item)
        links.append((parent, edge[1], saved))
    if links and _takes_gradient(data := result._data):
        result._node = node = Step()
        result._memory.watched = True
        node.describe(data)
        node.links = links
        node.outputs = ((data, result._memory),) if saves_output else ()
        if tracing.get():
            node.origin = _calling_line()


def _guard(tensor: Traced) -> Traced:
    memory = tensor._memory
    if memory.foreign:
        return private_copy(tensor)
    memory.watched = True
    return tensor


def _takes_gradient(data: Array) -> bool:
    if data.dtype in GRADIENT_DTYPE:
        return True
    if data.dtype.kind == "c":
        raise GradientError(
            "gradients through complex tensors are not supported; "
            "detach() the input, or use no_grad()"
        )
    return False


def _calling_line() -> str:
    package = Path(__file__).parents[1]
    frames = traceback.extract_stack()
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(package)]
    return "".join(traceback.format_list(outside[-1:])).rstrip()
