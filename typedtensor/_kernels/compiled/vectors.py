"""Products with one vector, as when text is generated. They wait for memory, not for arithmetic."""

import numpy as np

from typedtensor._kernels.arrays import Array
from typedtensor._kernels.compiled.compiler import loop, routine
from typedtensor._kernels.compiled.copies import START
from typedtensor._kernels.compiled.dot_attention import Heads, Sizes, head_rows
from typedtensor._kernels.compiled.exponentials import row_peak, sum_exp
from typedtensor._kernels.compiled.instructions import Rows
from typedtensor._kernels.compiled.scalars import ONE, ZERO, at_least
from typedtensor._kernels.compiled.streams import scratch
from typedtensor._kernels.compiled.teams import fork
from typedtensor._kernels.compiled.tiles import STREAMS, add_dots
from typedtensor._runtime.counters import ALL_PARTS, Team

# The elements of a matrix that a thread takes at a time, at most. Each part starts new streams.
_PART = 1 << 18


@routine
def _dots(matrix: Rows, x: Array, out: Array) -> None:
    """`out += matrix @ x`."""
    (data, start, stride), gap = matrix, len(out) // STREAMS
    for row in range(gap):
        add_dots((data, start + row * stride, gap * stride), x, len(x), (out, row, gap))
    for row in range(STREAMS * gap, len(out)):
        add_dots((data, start + row * stride, 0), x, len(x), (out, row, 0))


@loop
def row_dots(team: Team, matrix: Rows, x: Array, base: Array, out: Array) -> None:
    """`out = base + matrix @ x`."""
    threads = team[1] + 1
    parts = threads * -(-len(out) * len(x) // (threads * _PART))
    step = -(-len(out) // (STREAMS * parts)) * STREAMS
    part = fork(team, -(-len(out) // step))
    if part == ALL_PARTS:
        return
    first = part * step
    own = out[first : first + step]
    for row in range(len(own)):
        own[row] = base[first + row]
    _dots((matrix[0], matrix[1] + first * matrix[2], matrix[2]), x, own)


@loop
def attend_singly(
    team: Team, operands: tuple[Heads, ...], sizes: Sizes, causal: bool, scale: float
) -> None:
    """The output of `tiled_attention`, one query at a time."""
    (q, k, v, mask, out), (samples, heads, queries, keys, depth, width) = operands, sizes
    part = fork(team, samples * heads)
    if part == ALL_PARTS:
        return
    sample, head = divmod(part, heads)
    query, weights, mixed = scratch(depth), scratch(keys), scratch(width)
    for row in range(queries):
        scores = weights[: min(keys, row + 1) if causal else keys]
        start = head_rows(q, sample, head, row)[1]
        for i in range(depth):
            query[i] = q[0][start + i] * np.float32(scale)
        start = head_rows(mask, sample, head, row)[1]
        for key in range(len(scores)):
            scores[key] = mask[0][start + key * mask[4]] if len(mask[0]) else ZERO
        _dots(head_rows(k, sample, head, START), query, scores)
        gain = ONE / at_least(sum_exp(scores, row_peak(scores), scores), ONE)
        for i in range(width):
            mixed[i] = ZERO
        for key in range(len(scores)):
            weight, start = scores[key] * gain, head_rows(v, sample, head, key)[1]
            for i in range(width):
                mixed[i] += weight * v[0][np.uintp(start + i)]
        start = head_rows(out, sample, head, row)[1]
        for i in range(width):
            out[0][start + i] = mixed[i]
