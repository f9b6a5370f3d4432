"""PyTorch, as the walk of a dialect's tables needs it."""

import numpy as np
import torch

from tests.dialects.table import Library
from typedtensor._rules.specs import PythonType, TensorSpec
from typedtensor._rules.torch import DIALECT

DTYPES = ("bool", "int32", "int64", "float32", "float64", "complex64")


def describe(value):
    if isinstance(value, torch.Tensor):
        return TensorSpec(describe(value.dtype), tuple(value.shape), library="torch")
    if isinstance(value, np.ndarray):
        return TensorSpec(value.dtype.name, value.shape, library="numpy")
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    return PythonType("float32") if value is float else value


def _real(*shape):
    """Any dtype but bool and complex, chosen by the shape so that a draw can be repeated."""
    return torch.ones(shape, dtype=getattr(torch, DTYPES[1 + hash(shape) % 4]))


NAMES = {
    "torch": torch,
    "np": np,
    "r": _real,
    "g": lambda *shape: torch.rand(shape, generator=torch.Generator().manual_seed(0)),
    "ix": lambda *shape: torch.zeros(shape, dtype=torch.int64),
}
TORCH = Library(DIALECT, torch, DTYPES, torch.from_numpy, describe, NAMES)
