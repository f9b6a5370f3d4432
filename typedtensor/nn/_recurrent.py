"""Recurrent layers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, TypeAlias, cast

from typedtensor._hints import Shape
from typedtensor._ops.creation import zeros
from typedtensor._ops.joining import concat, stack
from typedtensor._ops.signatures import AnyShape
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.checks import accept_call, probability, require_tensors
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter, uniform_parameter
from typedtensor.nn._variables import (
    BatchFirst,
    Bidirectional,
    Depth,
    Hidden,
    In,
    MaybeNone,
    Weights,
)

State: TypeAlias = Sequence[Tensor]  # the hidden state first


class _Recurrent(Module, ABC, Generic[In, Hidden, Depth, BatchFirst, Bidirectional, Weights]):
    _gates: ClassVar[int]

    input_size: In
    hidden_size: Hidden
    num_layers: Depth
    batch_first: BatchFirst
    bidirectional: Bidirectional
    # Later layers and the reverse direction have the same names, ending in `_l1` or `_l0_reverse`.
    weight_ih_l0: Parameter[Weights, Shape[Any, In]]
    weight_hh_l0: Parameter[Weights, Shape[Any, Hidden]]
    bias_ih_l0: Parameter[Weights, Shape[Any]] | MaybeNone
    bias_hh_l0: Parameter[Weights, Shape[Any]] | MaybeNone

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: type[Weights] | None = None,
    ) -> None:
        name = type(self).__name__
        if num_layers < 1:
            raise ValueError(f"{name} needs num_layers >= 1, not {num_layers}")
        self.input_size = cast(In, input_size)
        self.hidden_size = cast(Hidden, hidden_size)
        self.num_layers = cast(Depth, num_layers)
        self.bias = bias
        self.batch_first = cast(BatchFirst, batch_first)
        self.dropout = probability(name, "dropout", dropout)
        self.bidirectional = cast(Bidirectional, bidirectional)
        self._directions = ("", "_reverse") if bidirectional else ("",)
        rows = self._gates * hidden_size
        for layer in range(num_layers):
            width = hidden_size * len(self._directions) if layer else input_size
            shapes = (rows, width), (rows, hidden_size), (rows,), (rows,)
            for direction in self._directions:
                for key, shape in zip(_keys(layer, direction), shapes, strict=True):
                    wanted = bias or key.startswith("weight")
                    weight = uniform_parameter(self, shape, hidden_size, dtype) if wanted else None
                    self.register_parameter(key, weight)

    @abstractmethod
    def _step(self, from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        """The next state, given the projections of the input and of the hidden state."""

    def _run(self, x: Tensor, initial: Sequence[Tensor | None]) -> tuple[Tensor, State]:
        require_tensors(self, x, *(part for part in initial if part is not None))
        sizes = (self.input_size, self.hidden_size, self.num_layers)
        settings = (
            *sizes,
            bool(self.batch_first),
            bool(self.bidirectional),
            self.weight_ih_l0.dtype,
        )
        for part in initial:
            accept_call(self, "nn.GRU", settings, x, part)  # each part of a state is shaped alike
        time = 1 if self.batch_first and x.ndim == 3 else 0
        starts = iter(zip(*(self._initial(part, x, time) for part in initial), strict=True))
        ends: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                x = functional.dropout(x, self.dropout, self.training)
            outputs = []
            for direction in self._directions:
                output, end = self._sweep(x, time, next(starts), layer, direction)
                outputs.append(output)
                ends.append(end)
            x = concat(outputs, axis=-1) if self.bidirectional else outputs[0]
        return x, [stack(part) for part in zip(*ends, strict=True)]

    def _initial(self, given: Tensor | None, x: Tensor, time: int) -> Tensor:
        batch = (x.shape[1 - time],) if x.ndim == 3 else ()
        shape = (self.num_layers * len(self._directions), *batch, self.hidden_size)
        return zeros(shape, dtype=x.dtype) if given is None else given

    def _sweep(
        self, x: Tensor, time: int, state: State, layer: int, direction: str
    ) -> tuple[Tensor, State]:
        """One layer's hidden states in one direction, and its last state."""
        weight_ih, weight_hh, bias_ih, bias_hh = (
            getattr(self, key) for key in _keys(layer, direction)
        )
        order = -1 if direction else 1
        hidden = []
        for from_input in functional.linear(x, weight_ih, bias_ih).swapaxes(0, time)[::order]:
            state = self._step(from_input, functional.linear(state[0], weight_hh, bias_hh), state)
            hidden.append(state[0])
        return stack(hidden[::order], axis=time), state


class GRU(_Recurrent[In, Hidden, Depth, BatchFirst, Bidirectional, Weights]):
    """Stacked gated recurrent units.

    A call maps `(L, N, In)` to `(L, N, directions * Hidden)`, with `N` first under `batch_first`
    or left out, and also returns the last state, `(num_layers * directions, N, Hidden)`. `hx` is
    the first state, zeros by default. Weights start uniform within `±1 / sqrt(hidden_size)`.
    """

    _gates = 3

    def __call__(
        self, x: Tensor, hx: Tensor | None = None
    ) -> tuple[Tensor[Weights, AnyShape], Tensor[Weights, AnyShape]]:
        output, (hidden,) = self._run(x, [hx])
        return output, hidden

    def _step(self, from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        size = self.hidden_size
        gates = functional.sigmoid(from_input[..., : 2 * size] + from_hidden[..., : 2 * size])
        reset, update = gates[..., :size], gates[..., size:]
        new = functional.tanh(from_input[..., 2 * size :] + reset * from_hidden[..., 2 * size :])
        return (new + update * (state[0] - new),)


class LSTM(_Recurrent[In, Hidden, Depth, BatchFirst, Bidirectional, Weights]):
    """Stacked long short-term memory. As `GRU`, but a state is a pair, hidden and cell.

    Examples
    --------
    >>> output, (hidden, cell) = tt.nn.LSTM(3, 4, bidirectional=True)(tt.ones((7, 5, 3)))
    >>> output.shape, cell.shape
    ((7, 5, 8), (2, 5, 4))
    """

    _gates = 4

    def __call__(
        self, x: Tensor, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[
        Tensor[Weights, AnyShape], tuple[Tensor[Weights, AnyShape], Tensor[Weights, AnyShape]]
    ]:
        if hx is not None and not (isinstance(hx, Sequence) and len(hx) == 2):
            raise TypeError("LSTM needs its state as a pair of tensors, (hidden, cell)")
        output, (hidden, cell) = self._run(x, hx or (None, None))
        return output, (hidden, cell)

    def _step(self, from_input: Tensor, from_hidden: Tensor, state: State) -> State:
        size, sums = self.hidden_size, from_input + from_hidden
        gates = functional.sigmoid(sums)
        new = functional.tanh(sums[..., 2 * size : 3 * size])
        cell = gates[..., size : 2 * size] * state[1] + gates[..., :size] * new
        return gates[..., 3 * size :] * functional.tanh(cell), cell


def _keys(layer: int, direction: str) -> list[str]:
    return [
        f"{kind}_l{layer}{direction}" for kind in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    ]
