"""Numba versions of the hot loops, for float32 in C order. Only `dispatch` imports this package.

Each loop has the name and parameters of its NumPy reference, or the name of its ufunc. Those that
take a team replace BLAS, and share out their own work.
"""

from importlib import import_module
from pkgutil import iter_modules

from typedtensor._kernels.compiled.compiler import LOOPS

__all__ = ["LOOPS"]

# Importing a module adds its loops.
for _module in iter_modules(__path__, f"{__name__}."):
    import_module(_module.name)
