"""The classes in which the NumPy dialect writes dtypes and scalars."""

# No real class has these bases, or overrides as these do.
# mypy: ignore-errors

from typing import Any, Generic, Protocol, TypeVar

import numpy as np

_T_co = TypeVar("_T_co", covariant=True)

class _Float(np.floating[Any]): ...
class _Complex(np.complexfloating[Any, Any]): ...

# A category passes for any of its members, as their subclass. They pass for it, as a protocol.
class Floating(_Float, np.float64, Protocol):
    def as_integer_ratio(self) -> tuple[int, int]: ...
    def __lt__(self, other: Any, /) -> Any: ...

class Integer(np.signedinteger[Any], np.unsignedinteger[Any], Protocol):
    def __index__(self) -> int: ...
    def __lt__(self, other: Any, /) -> Any: ...

class Complex(_Complex, np.complex128, Protocol):
    def item(self) -> complex: ...

class Number(
    _Float,
    np.float64,
    _Complex,
    np.complex128,
    np.signedinteger[Any],
    np.unsignedinteger[Any],
    Protocol,
):
    def __neg__(self) -> Any: ...

# What `x[i]` and `x.sum()` give, for which the stubs mostly say `Any`. Programs take one for
# NumPy's scalar or for Python's, and the plugin lets it pass for an array without axes too.
class Scalar(Generic[_T_co]):
    def __getitem__(self, key: Any, /) -> Any: ...

class BoolScalar(Scalar[_T_co], np.bool[Any], bool): ...
class IntScalar(Scalar[_T_co], np.signedinteger[Any], np.unsignedinteger[Any], int): ...
class FloatScalar(Scalar[_T_co], _Float, np.float64, float): ...
class ComplexScalar(Scalar[_T_co], _Complex, np.complex128, complex): ...
class AnyScalar(Scalar[_T_co], np.number[Any], Any): ...
