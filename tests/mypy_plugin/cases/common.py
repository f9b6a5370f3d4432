"""Names that the other cases share."""

from typing import TypeVar, TypeVarTuple

from typedtensor import Floating, Shape, Tensor, bool_, float32, float64, int64

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
D = TypeVar("D", bound=int)
H = TypeVar("H", bound=int)
K = TypeVar("K", bound=int)
N = TypeVar("N", bound=int)
S = TypeVar("S", bound=tuple[int, ...])
S2 = TypeVar("S2", bound=tuple[int, ...])
R = TypeVar("R", bound=Floating)
Ts = TypeVarTuple("Ts")

F = Tensor[float32, Shape[*Ts]]
F64 = Tensor[float64, Shape[*Ts]]
Ints = Tensor[int64, Shape[*Ts]]
Mask = Tensor[bool_, Shape[*Ts]]
