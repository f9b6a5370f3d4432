"""Caches that last while mypy checks one function.

They can last no longer: under the daemon, an edit gives an equal type a new meaning.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Final, TypeVar, cast

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_clearers: Final[list[Callable[[], None]]] = []
_owner: object = None
_stores: dict[object, object] = {}


def remembered(function: FunctionT) -> FunctionT:
    """A function without parameters makes a store, for its callers to fill."""
    if not function.__code__.co_argcount:
        return cast(FunctionT, partial(_store, function))
    cached = cache(function)
    _clearers.append(cached.cache_clear)
    return cast(FunctionT, cached)


def begin(owner: object) -> None:
    """Forget everything, unless `owner` is still the one at work."""
    global _owner, _stores
    if owner is not _owner:
        _owner, _stores = owner, {}
        for clear in _clearers:
            clear()


@contextmanager
def set_aside() -> Iterator[None]:
    """Keep the stores of one function while another is checked."""
    global _owner, _stores
    kept = _owner, _stores
    begin(object())
    try:
        yield
    finally:
        _owner, _stores = kept


def _store(make: Callable[[], object]) -> object:
    return _stores[make] if make in _stores else _stores.setdefault(make, make())
