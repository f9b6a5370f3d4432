"""Giving type arguments to a class that another library declares without any.

Each has a default, so that the bare name goes on meaning any instance of the class.
"""

from collections.abc import Mapping

from mypy.nodes import COVARIANT, TypeInfo
from mypy.types import Instance, Type, TypeVarId, TypeVarType


def make_generic(info: TypeInfo, defaults: Mapping[str, Type], *, passing_on: bool) -> None:
    """Call this while mypy reads the class. `passing_on` gives its base the same arguments."""
    bound = Instance(info.mro[-1], [])
    variables = [
        TypeVarType(
            name,
            f"{info.fullname}.{name}",
            TypeVarId(number, namespace=info.fullname),
            [],
            bound,
            default,
            COVARIANT,
        )
        for number, (name, default) in enumerate(defaults.items(), 1)
    ]
    info.defn.type_vars, info.type_vars = [*variables], []
    info.add_type_vars()
    if passing_on:
        info.bases[0] = info.bases[0].copy_modified(args=[*variables])
