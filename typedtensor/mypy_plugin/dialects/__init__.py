"""The calls of other libraries, read by the same rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typedtensor.mypy_plugin.dialects.tables import Tables
    from typedtensor.mypy_plugin.terms.writing import Writer


def tables_of(library: str, write: Writer) -> Tables:
    """Imported late, so that a project pays only for the libraries that it turns on."""
    if library == "torch":
        from typedtensor.mypy_plugin.dialects.torch.tables import TorchTables

        return TorchTables(library, write)
    from typedtensor.mypy_plugin.dialects.numpy import NumPyTables

    return NumPyTables(library, write)
