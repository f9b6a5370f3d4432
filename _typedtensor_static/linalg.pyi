"""The results of `torch.linalg`, for which PyTorch declares no types."""

from typing import Any, NamedTuple

class Eig(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any

class Qr(NamedTuple):
    Q: Any
    R: Any

class Svd(NamedTuple):
    U: Any
    S: Any
    Vh: Any

class Slogdet(NamedTuple):
    sign: Any
    logabsdet: Any

class Lstsq(NamedTuple):
    solution: Any
    residuals: Any
    rank: Any
    singular_values: Any
