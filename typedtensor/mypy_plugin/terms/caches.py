"""Caches that last while mypy checks one function.

They can last no longer: under the daemon, an edit gives an equal type a new meaning.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Final, TypeVar, cast

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_clearers: Final[list[Callable[[], None]]] = []
_owner: object = None


def remembered(function: FunctionT) -> FunctionT:
    cached = cache(function)
    _clearers.append(cached.cache_clear)
    return cast(FunctionT, cached)


def begin(owner: object) -> None:
    """Forget everything, unless `owner` is still the one at work."""
    global _owner
    if owner is not _owner:
        _owner = owner
        for clear in _clearers:
            clear()
