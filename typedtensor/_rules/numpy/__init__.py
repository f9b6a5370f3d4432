"""The NumPy dialect."""

from typing import Final

from typedtensor._rules import reshaping
from typedtensor._rules.dialect import Dialect

DIALECT: Final = Dialect(
    "numpy",
    "ndarray",
    functions={"swapaxes": reshaping.swapaxes},
    methods={"ndarray.swapaxes": reshaping.swapaxes},
    attributes={"ndarray.T": reshaping.transpose},
)
