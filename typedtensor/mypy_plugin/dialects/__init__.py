"""The calls of other libraries, read by the same rules."""

from collections.abc import Mapping
from typing import Final

from typedtensor.mypy_plugin.dialects.numpy import NumPyTables
from typedtensor.mypy_plugin.dialects.tables import Tables
from typedtensor.mypy_plugin.dialects.torch.tables import TorchTables

# A library whose names need more than its tables has a subclass here.
TABLES: Final[Mapping[str, type[Tables]]] = {"numpy": NumPyTables, "torch": TorchTables}
