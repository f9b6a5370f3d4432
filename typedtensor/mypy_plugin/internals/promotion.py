"""Letting the instances of a class pass for another type, as an `int` does for a `float`."""

from mypy.nodes import TypeInfo
from mypy.types import ProperType


def promote(info: TypeInfo, target: ProperType) -> None:
    if target not in info._promote:
        info._promote.append(target)
