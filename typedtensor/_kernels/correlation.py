"""What the methods of convolution share: the geometry of a correlation, and cutting it into tiles.

A tile is a rectangle of outputs. Working on one at a time bounds the scratch memory.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Final, NamedTuple, TypeAlias

from typedtensor._kernels.arrays import Array, Pair
from typedtensor._kernels.dispatch import Loop
from typedtensor._runtime.threads import blocks

# The elements of scratch memory that a thread may take for one tile.
WORKSPACE: Final = 1 << 21


class Axis(NamedTuple):
    """Along one axis, output `i` reads the inputs at `i * stride + tap`, or zeros beyond them."""

    outputs: int
    stride: int
    taps: range  # ascending

    def start(self, output: int) -> int:
        """The first input that this output reads."""
        return output * self.stride + self.taps.start

    def span(self, outputs: int) -> int:
        """The distance from the first input that so many outputs read to just past the last."""
        return (outputs - 1) * self.stride + self.taps[-1] - self.taps.start + 1

    def reversed(self, length: int, phase: int) -> tuple[slice, "Axis"]:
        """The taps that read the inputs `phase::stride`, and how those inputs read the outputs."""
        period = self.stride // math.gcd(self.stride, self.taps.step)
        inputs = len(range(phase, length, self.stride))
        last = len(self.taps) - 1
        for index in range(last, max(last - period, -1), -1):
            if (phase - self.taps[index]) % self.stride == 0:
                chosen = slice(index, None, -period)
                taps = self.taps[chosen]
                first, step = (phase - taps.start) // self.stride, -taps.step // self.stride
                return chosen, Axis(inputs, 1, range(first, first + step * len(taps), step))
        return slice(0), Axis(inputs, 1, range(0))


Axes: TypeAlias = tuple[Axis, Axis]
Tile: TypeAlias = tuple[slice, slice]


def window_area(axes: Axes) -> int:
    """The inputs of one channel that lie under a window, with those between its taps."""
    return axes[0].span(1) * axes[1].span(1)


def cut_tiles(
    axes: Axes, cost: Callable[[int, int], int], budget: int, least: Pair = (1, 1)
) -> tuple[Pair, list[Tile]]:
    """Tiles whose `cost(rows, columns)` is within the budget, and the size of the largest.

    Rows stay whole if they can. To meet the budget a side may be halved until it is `least`.
    """
    size = [axes[0].outputs, axes[1].outputs]
    for side in 0, 1:
        while size[side] > least[side] and cost(*size) > budget:
            size[side] = -(-size[side] // 2)
    rows, columns = (blocks(slice(0, a.outputs), most) for a, most in zip(axes, size, strict=True))
    return (size[0], size[1]), list(product(rows, columns))


def overlap(axes: Axes) -> Pair:
    """The size below which most of what a tile reads is read by its neighbours too."""
    down, across = axes
    return -(-down.span(1) // down.stride), -(-across.span(1) // across.stride)


def tile_runs(part: slice, items: int, tiles: list[Tile]) -> list[tuple[slice, Tile]]:
    """A slice of all the pairs of a tile and an item, as a run of items for each tile."""
    return [
        (slice(max(part.start - index * items, 0), min(part.stop - index * items, items)), tile)
        for index, tile in enumerate(tiles)
        if part.start < (index + 1) * items and index * items < part.stop
    ]


def length(span: slice) -> int:
    return int(span.stop - span.start)


@Loop
def cut_planes(out: Array, x: Array, top: int, left: int) -> None:
    """Fill each plane with the rectangle of `x` that starts there, and with zeros outside `x`."""
    out.fill(0)
    inside = x[..., max(top, 0) :, max(left, 0) :]
    target = out[..., max(-top, 0) :, max(-left, 0) :]
    height, width = map(min, inside.shape[2:], target.shape[2:])
    target[..., :height, :width] = inside[..., :height, :width]
