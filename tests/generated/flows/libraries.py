"""How each array library spells what a generated function does."""

from typing import NamedTuple

from tests.mypy_plugin.harness import WITHOUT_TORCH


class Library(NamedTuple):
    """A library's words. A step that has no spelling here is never written.

    Indexing, `.shape`, `.ndim` and `len` are taken to be the same in every library.
    """

    header: str
    # The type of a float32 tensor, from `{sizes}`, and each formula that may stand among those.
    hint: str
    formulas: dict[str, str]
    # The alternatives for each step. `steps.py` says what fills the placeholders.
    spellings: dict[str, list[str]]
    # Lines to add to mypy's configuration.
    settings: str = WITHOUT_TORCH


EINOPS = {
    "rearrange": ['rearrange({x}, "{pattern}"{lengths})'],
    "reduce": [f'reduce({{x}}, "{{pattern}}", "{how}"{{lengths}})' for how in ("sum", "max")],
    "repeat_pattern": ['repeat({x}, "{pattern}"{lengths})'],
    "einsum_pattern": ['einsum({x}, {y}, "{pattern}")'],
    "pack": ['pack([{x}, {y}], "{pattern}")[0]'],
    "unpack": ['unpack(*pack([{x}, {y}], "{pattern}"), "{pattern}")[{which}]'],
}

TYPEDTENSOR = Library(
    header="""\
from einops import einsum, pack, rearrange, reduce, repeat, unpack
import typedtensor as tt
from typedtensor import Add, Div, Mul, Sub, Tensor, float32, nn
def widened(x: Tensor[float32, tuple[A, B]], by: int) -> Tensor[float32, tuple[A, int]]:
    return tt.concat([x, tt.ones((len(x), by))], axis=1)
def gram(x: Tensor[float32, tuple[*Ts, A, B]]) -> Tensor[float32, tuple[*Ts, A, A]]:
    return x @ x.mT
class Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        self.up, self.down = nn.Linear(width, 2 * hidden), nn.Linear(2 * hidden, width)
    def __call__(self, x: Tensor[float32, tuple[*Ts, int]]) -> Tensor[float32, tuple[*Ts, int]]:
        return x + self.down(self.up(x))
""",
    hint="Tensor[float32, tuple[{sizes}]]",
    formulas={"+": "Add[{}, {}]", "-": "Sub[{}, {}]", "*": "Mul[{}, {}]", "//": "Div[{}, {}]"},
    spellings={
        "ones": ["tt.ones({shape})", "tt.zeros({shape})", "tt.full({shape}, 0.5)"],
        "arange": ["tt.arange({start}, {stop}, dtype=float32)"],
        "eye": ["tt.eye({size})"],
        "elementwise": ["tt.tanh({x})", "{x} * 2", "-{x}", "{x}.abs()", "tt.ones_like({x})"],
        "to_float64": ["{x}.astype(tt.float64)"],
        "along": ["{x}.softmax({axis})", "tt.flip({x}, axis={axis})", "{x}.cumsum({axis})"],
        "binary": ["{x} + {y}", "{y} * {x}", "tt.maximum({x}, {y})", "tt.where({x} > 0, {x}, {y})"],
        "matmul": ["{x} @ {y}", "tt.matmul({x}, {y})"],
        "sum": ["{x}.sum(axis={axis}, keepdims={keep})", "tt.mean({x}, {axis}, keepdims={keep})"],
        "swap": ["{x}.swapaxes({axis}, {other})"],
        "unsqueeze": ["{x}.unsqueeze({axis})", "tt.expand_dims({x}, axis={axis})"],
        "squeeze": ["{x}.squeeze({axis})"],
        "reshape": ["{x}.reshape({shape})", "tt.reshape({x}, {shape})"],
        "broadcast_to": ["tt.broadcast_to({x}, {shape})"],
        "concat": ["tt.concat([{x}, {y}], axis={axis})"],
        "stack": ["tt.stack([{x}, {y}], axis={axis})"],
        "stack_list": ["tt.stack({items})"],
        "concat_list": ["tt.concat({items}, axis={axis})"],
        "repeat": ["tt.repeat({x}, {size}, axis={axis})"],
        "halve": ["tt.split({x}, 2, axis={axis})[1]"],
        "linear": ["nn.Linear({width}, {size})({x})"],
        "norm": ["nn.LayerNorm({width})({x})"],
        "block": ["Block({width}, {size})({x})"],
        "widened": ["widened({x}, {size})"],
        "gram": ["gram({x})"],
        **EINOPS,
    },
)

NUMPY = Library(
    header="""\
from einops import einsum, pack, rearrange, reduce, repeat, unpack
import numpy as np
from typedtensor import Add, Div, Mul, Sub
Single = np.dtype[np.float32]
rng = np.random.default_rng(0)
def widened(x: np.ndarray[tuple[A, B], Single], by: int) -> np.ndarray[tuple[A, int], Single]:
    return np.hstack([x, np.ones((len(x), by), x.dtype)])
""",
    hint="np.ndarray[tuple[{sizes}], Single]",
    formulas=TYPEDTENSOR.formulas,
    spellings={
        "ones": [
            "np.ones({shape}, np.float32)",
            'np.full({shape}, 0.5, dtype="float32")',
            "rng.random({shape}, dtype=np.float32)",
        ],
        "arange": ["np.arange({start}, {stop}, dtype=np.float32)"],
        "eye": ["np.eye({size}, dtype=np.float32)"],
        "elementwise": ["np.tanh({x})", "2 * {x}", "-{x}", "abs({x})", "np.ones_like({x})"],
        "to_float64": ["{x}.astype(float)", "{x} * np.sqrt(2)"],
        "along": ["np.sort({x}, {axis})", "np.flip({x}, axis={axis})", "{x}.cumsum({axis})"],
        "binary": ["{x} + {y}", "{y} * {x}", "np.maximum({x}, {y})", "np.where({x} > 0, {x}, {y})"],
        "matmul": ["{x} @ {y}", "np.matmul({x}, {y})", "{x}.dot({y})", "np.tensordot({x}, {y}, 1)"],
        "sum": ["{x}.sum(axis={axis}, keepdims={keep})", "np.mean({x}, {axis}, keepdims={keep})"],
        "swap": ["{x}.swapaxes({axis}, {other})"],
        "unsqueeze": ["np.expand_dims({x}, axis={axis})"],
        "squeeze": ["{x}.squeeze({axis})"],
        "reshape": ["{x}.reshape({shape})", "np.reshape({x}, {shape})"],
        "broadcast_to": ["np.broadcast_to({x}, {shape})"],
        "concat": ["np.concatenate([{x}, {y}], axis={axis})", "np.append({x}, {y}, {axis})"],
        "stack": ["np.stack([{x}, {y}], axis={axis})"],
        "stack_list": ["np.stack({items})", "np.array({items})"],
        "concat_list": ["np.concatenate({items}, axis={axis})"],
        "repeat": ["np.repeat({x}, {size}, axis={axis})"],
        "halve": ["np.split({x}, 2, axis={axis})[1]"],
        "linear": ["{x} @ np.ones(({width}, {size}), np.float32)"],
        "widened": ["widened({x}, {size})"],
        "gram": ["{x} @ {x}.mT"],
        **EINOPS,
    },
    settings=f"{WITHOUT_TORCH}[typedtensor]\nlibraries = numpy\n",
)

TORCH = Library(
    header="""\
from typing import TYPE_CHECKING
from einops import einsum, pack, rearrange, reduce, repeat, unpack
import torch
from torch import nn
from typedtensor import Add, Div, Mul, Sub
S = TypeVar("S")
if TYPE_CHECKING:
    from _typedtensor_static.dtypes import Floating
    Single = torch.Tensor[Floating[L["float32"]], S]
else:
    Single = list
def widened(x: Single[tuple[A, B]], by: int) -> Single[tuple[A, int]]:
    return torch.hstack([x, x.new_ones(len(x), by)])
class Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, 2 * hidden), nn.Linear(2 * hidden, width)
    def forward(self, x: Single[tuple[*Ts, int]]) -> Single[tuple[*Ts, int]]:
        return x + self.down(self.up(x))
""",
    hint="Single[tuple[{sizes}]]",
    formulas=TYPEDTENSOR.formulas,
    spellings={
        "ones": ["torch.ones({shape})", "torch.rand({shape})", "torch.full({shape}, 0.5)"],
        "arange": ["torch.arange({start}, {stop}).float()"],
        "eye": ["torch.eye({size})"],
        "elementwise": ["torch.tanh({x})", "2 * {x}", "-{x}", "{x}.abs()", "{x}.to('cpu')"],
        "to_float64": ["{x}.double()", "{x}.to(torch.float64)"],
        "along": ["{x}.softmax({axis})", "{x}.sort(dim={axis}).values", "{x}.cumsum({axis})"],
        "binary": ["{x} + {y}", "{y} * {x}", "{x}.max({y})", "torch.where({x} > 0, {x}, {y})"],
        "matmul": ["{x} @ {y}.type_as({x})", "torch.matmul({x}, {y}.to({x}.dtype))"],
        "sum": ["{x}.sum(dim={axis}, keepdim={keep})", "torch.mean({x}, {axis}, {keep})"],
        "swap": ["{x}.transpose({axis}, {other})"],
        "unsqueeze": ["{x}.unsqueeze({axis})"],
        "squeeze": ["{x}.squeeze({axis})"],
        "reshape": ["{x}.reshape({shape})", "{x}.contiguous().view({shape})"],
        "broadcast_to": ["{x}.expand({shape})"],
        "concat": ["torch.cat([{x}, {y}], dim={axis})"],
        "stack": ["torch.stack(({x}, {y}), {axis})"],
        "stack_list": ["torch.stack({items})"],
        "concat_list": ["torch.cat({items}, {axis})"],
        "repeat": ["{x}.repeat_interleave({size}, dim={axis})"],
        "halve": ["{x}.chunk(2, dim={axis})[1]"],
        "linear": ["nn.Linear({width}, {size})({x})"],
        "norm": ["nn.LayerNorm({width})({x})"],
        "block": ["Block({width}, {size})({x})"],
        "widened": ["widened({x}, {size})"],
        "gram": ["{x} @ {x}.mT"],
        **EINOPS,
    },
    settings="[typedtensor]\nlibraries = torch\n",
)

LIBRARIES = {"typedtensor": TYPEDTENSOR, "numpy": NUMPY, "torch": TORCH}
