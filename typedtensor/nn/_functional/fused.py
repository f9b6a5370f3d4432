"""Ops that run as one kernel, yet have derivatives of any order.

Each pairs its kernel with a definition in terms of simpler ops. The kernel gives the values and
the first derivative. Only a backward pass that is itself recorded runs the definition.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from typedtensor._dtypes import HALF
from typedtensor._engine.backward import propagate, seed
from typedtensor._engine.nodes import OUTPUT, Namespace, Value
from typedtensor._engine.tape import is_tracked, private_copy, record_joint
from typedtensor._engine.traced import Array, Traced
from typedtensor._kernels import Pullback
from typedtensor._ops.arguments import wide_array
from typedtensor._tensor import Tensor

Kernel: TypeAlias = Callable[..., tuple[Array, Pullback]]
Definition: TypeAlias = Callable[..., Tensor]


def fused(
    kernel: Kernel,
    definition: Definition,
    operands: Sequence[Tensor | None],
    *settings: object,
    keeps_output: bool = False,
) -> Tensor[Any, Any]:
    """Run `kernel(*arrays, *settings)`, which equals `definition(*operands, *settings)`.

    The result has the dtype of the first operand. `keeps_output` says that the kernel's pullback
    reads its output, which may then not be overwritten.
    """
    held: list[Traced | None] = [*operands]
    arrays: list[Any] = [None] * len(held)
    for position, operand in enumerate(held):
        if operand is not None:
            if operand._memory.foreign and is_tracked(*operands):
                held[position] = operand = private_copy(operand)
            arrays[position] = operand._data
    dtype = arrays[0].dtype
    if dtype in HALF:
        arrays = [None if array is None else wide_array(array) for array in arrays]
    output, pullback = kernel(*arrays, *settings)
    if dtype in HALF:
        output = output.astype(dtype)
    kept = OUTPUT if keeps_output else None
    return record_joint((output,), held, _rule, pullback, definition, settings, kept, *held)[0]


def _rule(
    xp: Namespace,
    gs: Sequence[Value],
    needs: Sequence[bool],
    pullback: Pullback,
    definition: Definition,
    settings: Sequence[object],
    output: Value,
    *operands: Value,
) -> Sequence[Value]:
    if xp is np:
        return pullback(np.asarray(gs[0]), needs)
    # Copies keep the gradients apart where one tensor is two operands, or feeds another.
    inputs = [
        x.copy().requires_grad_() if need else x for x, need in zip(operands, needs, strict=True)
    ]
    nodes = [x._node if need else None for x, need in zip(inputs, needs, strict=True)]
    start = seed("backward", xp, definition(*inputs, *settings), gs[0])
    found = propagate(xp, [start], set(filter(None, nodes)), retain_graph=True)
    return [node and found.get(node) for node in nodes]


def in_shape(result: Tensor, shape: tuple[int, ...]) -> Tensor[Any, Any]:
    """Reshape an op's fresh result. As nothing else shows it, it can still be written in place."""
    if result.shape != shape:
        result = result.reshape(shape)
        result._sharing = None
    return result
