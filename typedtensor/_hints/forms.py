"""Taking `typing`'s objects apart, and printing them as they were written."""

import itertools
import re
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, TypeVarTuple, get_args, get_origin

import typing_extensions

UNIONS: Final = (typing.Union, types.UnionType)

_ALIASES: Final = (typing_extensions.TypeAliasType, getattr(typing, "TypeAliasType", ()))
_UNPACKS: Final = (typing.Unpack, typing_extensions.Unpack)
# A module path, the mark that `typing` puts before a type variable, or a tensor hint's number.
_UNWRITTEN: Final = re.compile(r"[\w.<>]+\.(?=[^\W\d])|(?<![^\[ ])[~+-](?=[^\W\d])|(?<=\])#\d+")


def show_hint(hint: object) -> str:
    """A hint without module names: `Tensor[float32, Shape[N, Literal[3]]]`."""
    return hint.__name__ if isinstance(hint, type) else _UNWRITTEN.sub("", repr(hint))


def size_operator(hint: object) -> str | None:
    """The name of `Add`, `Sub`, `Mul`, `Div` or `Broadcast`, if the hint applies one."""
    origin: Any = get_origin(hint)
    is_ours = isinstance(origin, _ALIASES) and origin.__module__ == __package__
    return origin.__name__ if is_ours else None


def is_alias(hint: object) -> bool:
    """Whether a hint is made by a `type` statement, with or without arguments."""
    return isinstance(get_origin(hint) or hint, _ALIASES) and not size_operator(hint)


def expand_alias(hint: Any) -> Any:
    alias = get_origin(hint) or hint
    return substitute(alias.__value__, pair_up(alias.__type_params__, get_args(hint)))


def unpacked(hint: Any) -> Any:
    """`X` if the hint is `*X`, else None."""
    if get_origin(hint) in _UNPACKS:
        return get_args(hint)[0]
    if isinstance(hint, types.GenericAlias) and hint.__unpacked__:
        return types.GenericAlias(tuple, hint.__args__)
    return None


def pair_up(parameters: Sequence[Any], arguments: Sequence[Any]) -> dict[Any, Iterable[Any]]:
    """The arguments of each type parameter: one, or any number for a `TypeVarTuple`."""
    remaining = iter(arguments)
    pairs: dict[Any, Iterable[Any]] = {}
    for parameter in parameters:
        if not isinstance(parameter, TypeVarTuple):
            has_default = getattr(parameter, "has_default", bool)()
            pairs[parameter] = [next(remaining, parameter.__default__ if has_default else Any)]
        elif arguments:
            count = max(len(arguments) - len(parameters) + 1, 0)
            pairs[parameter] = list(itertools.islice(remaining, count))
        else:
            pairs[parameter] = [*types.GenericAlias(tuple, (Any, ...))]
    return pairs


def substitute(hint: Any, pairs: Mapping[Any, Iterable[Any]]) -> Any:
    """The hint with arguments in place of its type variables."""

    def arguments(variable: Any) -> Iterable[Any]:
        return pairs.get(variable, variable if isinstance(variable, TypeVarTuple) else [variable])

    if isinstance(hint, typing.TypeVar):
        return next(iter(arguments(hint)))
    variables = getattr(hint, "__parameters__", ()) if get_origin(hint) else ()
    if pairs.keys().isdisjoint(variables):
        return hint
    return hint[tuple(itertools.chain.from_iterable(map(arguments, variables)))]
