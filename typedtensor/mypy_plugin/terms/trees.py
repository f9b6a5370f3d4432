"""Walking and rewriting mypy's types."""

from collections.abc import Callable, Iterator, Sequence
from operator import is_
from typing import Final, TypeGuard

from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    LiteralType,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypedDictType,
    TypeOfAny,
    TypeType,
    TypeVarType,
    UnionType,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
)

ANY: Final = AnyType(TypeOfAny.special_form)
_LEAVES: Final = (TypeVarType, LiteralType, AnyType)


def parts(type_: Type) -> Iterator[ProperType]:
    """A type and every type inside it."""
    pending = [type_]
    while pending:
        current = pending.pop()
        if isinstance(current, Instance):
            yield current
            pending += current.args
        elif not is_recursive(current):
            proper = get_proper_type(current)
            yield proper
            pending += _children(proper)


def rewrite(type_: Type, replacement: Callable[[ProperType], Type | None]) -> Type:
    """The type with each outermost part replaced for which there is a replacement."""
    if is_recursive(type_):
        return type_
    proper = get_proper_type(type_)
    if (replaced := replacement(proper)) is not None:
        return replaced
    if not (old := _children(proper)):
        return type_
    new = [rewrite(child, replacement) for child in old]
    return type_ if all(map(is_, old, new)) else _with_children(proper, new)


def arms(type_: Type) -> list[ProperType]:
    """The members of a union, or else the type itself."""
    return [get_proper_type(arm) for arm in flatten_nested_unions([type_])]


def class_name(type_: Type) -> str:
    """The full name of an instance's class; empty for other types."""
    proper = get_proper_type(type_)
    return proper.type.fullname if isinstance(proper, Instance) else ""


def is_size_variable(type_: Type) -> TypeGuard[TypeVarType]:
    return isinstance(type_, TypeVarType) and class_name(type_.upper_bound) == "builtins.int"


def is_recursive(type_: Type) -> bool:
    return isinstance(type_, TypeAliasType) and (type_.alias is None or type_.is_recursive)


def _children(type_: ProperType) -> Sequence[Type]:
    if isinstance(type_, Instance):
        return type_.args
    if isinstance(type_, _LEAVES):
        return ()
    if isinstance(type_, TupleType):
        # A plain tuple's fallback only repeats its items.
        named = type_.partial_fallback.type.fullname != "builtins.tuple"
        return [*type_.items, type_.partial_fallback] if named else type_.items
    if isinstance(type_, CallableType):
        return [*type_.arg_types, type_.ret_type]
    if isinstance(type_, UnionType | Overloaded):
        return type_.items
    if isinstance(type_, TypedDictType):
        return [*type_.items.values()]
    if isinstance(type_, UnpackType):
        return [type_.type]
    return [type_.item] if isinstance(type_, TypeType) else ()


def _with_children(type_: ProperType, children: list[Type]) -> Type:
    if isinstance(type_, Instance):
        return type_.copy_modified(args=children)
    if isinstance(type_, TupleType):
        items, fallback = children[: len(type_.items)], get_proper_type(children[-1])
        if len(items) < len(children) and isinstance(fallback, Instance):
            return type_.copy_modified(items=items, fallback=fallback)
        return type_.copy_modified(items=items)
    if isinstance(type_, CallableType):
        return type_.copy_modified(arg_types=children[:-1], ret_type=children[-1])
    if isinstance(type_, Overloaded):
        proper = map(get_proper_type, children)
        return Overloaded([item for item in proper if isinstance(item, CallableType)])
    if isinstance(type_, UnionType):
        return UnionType.make_union(children)
    if isinstance(type_, TypedDictType):
        return type_.copy_modified(item_types=children)
    if isinstance(type_, UnpackType):
        return UnpackType(children[0])
    return TypeType.make_normalized(children[0])
