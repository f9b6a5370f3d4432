"""What the plugin must know to read and write one library's array type."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from mypy.nodes import SymbolTableNode, TypeInfo
from mypy.types import Instance, Type

Lookup: TypeAlias = Callable[[str], SymbolTableNode | None]


class ArrayType(NamedTuple):
    """A dtype goes by name here: `float32`, a category such as `Floating`, or `?` for any.

    Subclasses that are not among the `classes` may change what an op means, so they are untracked.
    """

    library: str
    classes: tuple[str, ...]  # full names, as mypy has them
    needs: tuple[str, ...]  # modules to load with any file that imports the library
    read: Callable[[Instance], tuple[str, Type]]  # the dtype and the shape
    write: Callable[[Lookup, str, Type], Instance]
    read_dtype_object: Callable[[Type], str | None]  # a value for `dtype=`; None if it is not one


def find_class(lookup: Lookup, name: str) -> TypeInfo:
    symbol = lookup(name)
    assert symbol is not None, f"{name} is not loaded"
    assert isinstance(symbol.node, TypeInfo)
    return symbol.node
