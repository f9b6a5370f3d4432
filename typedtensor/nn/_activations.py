"""Layers that keep their input's shape and have no weights.

`inplace` is accepted so that PyTorch's models read the same. The input is never overwritten.
"""

from typing import Literal

from typedtensor._ops.signatures import D, FloatT, S
from typedtensor._tensor import Tensor
from typedtensor.nn import functional
from typedtensor.nn._functional.activations import GELU_FORMS
from typedtensor.nn._functional.checks import choice, probability
from typedtensor.nn._module import Module


class Identity(Module):
    """Return the input, in the place of a layer that isn't wanted. It ignores its arguments."""

    def __init__(self, *args: object, **options: object) -> None:
        pass

    def __call__(self, x: Tensor[D, S]) -> Tensor[D, S]:
        return x


class ReLU(Module):
    """Apply `functional.relu`."""

    def __init__(self, inplace: bool = False) -> None:
        pass

    def __call__(self, x: Tensor[D, S]) -> Tensor[D, S]:
        return functional.relu(x)


class ReLU6(Module):
    """Apply `functional.relu6`."""

    def __init__(self, inplace: bool = False) -> None:
        pass

    def __call__(self, x: Tensor[D, S]) -> Tensor[D, S]:
        return functional.relu6(x)


class LeakyReLU(Module):
    """Apply `functional.leaky_relu`."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope = negative_slope

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.leaky_relu(x, self.negative_slope)


class ELU(Module):
    """Apply `functional.elu`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha = alpha

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.elu(x, self.alpha)


class GELU(Module):
    """Apply `functional.gelu`."""

    def __init__(self, approximate: Literal["none", "tanh"] = "none") -> None:
        choice("GELU", "approximate", approximate, GELU_FORMS)
        self.approximate = approximate

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.gelu(x, self.approximate)


class SiLU(Module):
    """Apply `functional.silu`."""

    def __init__(self, inplace: bool = False) -> None:
        pass

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.silu(x)


class Softplus(Module):
    """Apply `functional.softplus`."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta = beta
        self.threshold = threshold

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.softplus(x, self.beta, self.threshold)


class Sigmoid(Module):
    """Apply `sigmoid`."""

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.sigmoid(x)


class Tanh(Module):
    """Apply `tanh`."""

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.tanh(x)


class Softmax(Module):
    """Apply `softmax` along the axis `dim`."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.softmax(x, self.dim)


class LogSoftmax(Module):
    """Apply `log_softmax` along the axis `dim`."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.log_softmax(x, self.dim)


class Dropout(Module):
    """Apply `functional.dropout` in training mode, and nothing in evaluation mode."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p = probability("Dropout", "p", p)

    def __call__(self, x: Tensor[FloatT, S]) -> Tensor[FloatT, S]:
        return functional.dropout(x, self.p, self.training)
