"""The arrays and layers that a user's object holds.

mypy takes an attribute's type from its first assignment. Its sizes are kept only while nothing in
sight replaces it or changes its shape, and they never make mypy refuse another value.
"""

from collections.abc import Callable
from typing import NamedTuple

from mypy import nodes
from mypy.plugin import AttributeContext
from mypy.types import Instance, Type, TypeVarType, get_proper_type

from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import is_tensor
from typedtensor.mypy_plugin.terms.trees import arms


class Field(NamedTuple):
    type: Type
    is_replaced: bool = False


def read_field(
    site: Site, access: AttributeContext, found: Type, without_sizes: Callable[[Type], Type]
) -> Field:
    """An attribute to which the core has given the type `found`."""
    node, owner = site.node, owner_of(access.type)
    if not isinstance(node, nodes.MemberExpr) or owner is None:
        return Field(found)
    symbol = owner.get(node.name)
    if symbol is None or not isinstance(symbol.node, nodes.Var) or not symbol.node.is_inferred:
        return Field(found)
    writes = site.writes.to(owner, node.name)
    is_replaced = writes.count("=") > site.is_own(symbol.node)
    if is_replaced and site.is_own(symbol.node) and symbol.node.type:
        # Other files, which do not see this one's statements, see the type.
        symbol.node.type = without_sizes(symbol.node.type)
    harmless = {"="} | ({"__setitem__", "__iadd__"} if any(map(is_tensor, arms(found))) else set())
    is_kept = not (access.is_lvalue or is_replaced or set(writes) - harmless)
    return Field(found if is_kept else without_sizes(found), is_replaced)


def owner_of(type_: Type) -> nodes.TypeInfo | None:
    proper = get_proper_type(type_)
    if isinstance(proper, TypeVarType):
        proper = get_proper_type(proper.upper_bound)
    return proper.type if isinstance(proper, Instance) else None
