"""Numba versions of the hot loops, for float32 in C order. Only `dispatch` imports this package.

Each loop has the name and parameters of its NumPy reference, or the name of its ufunc.
"""

from typedtensor._kernels.compiled import (
    attention,
    elements,
    images,
    products,
    rows,
    ufuncs,
    waiting,
)
from typedtensor._kernels.compiled.compiler import LOOPS

__all__ = ["LOOPS", "attention", "elements", "images", "products", "rows", "ufuncs", "waiting"]
