"""Whether a module belongs to a program with tensors, by the imports of the whole run."""

from collections.abc import Callable, Iterable
from typing import Final

from mypy.semanal import SemanticAnalyzer

_LIBRARY: Final = frozenset({"typedtensor"})

# mypy's cache does not notice when these gain or lose their tie to the library, so they are
# never taken from it.
JUDGED_BY_OTHERS: Final[set[str]] = set()


def serves_tensor_code(analyzer: SemanticAnalyzer) -> bool:
    """Whether this module, or one that imports it, imports typedtensor, at whatever remove."""
    module, imports = analyzer.cur_mod_id, analyzer.import_map
    if not _LIBRARY.isdisjoint(name.partition(".")[0] for name in imports.get(module, ())):
        return True
    JUDGED_BY_OTHERS.add(module)
    importers: dict[str, list[str]] = {}
    for importer, imported in imports.items():
        for name in imported:
            importers.setdefault(name, []).append(importer)
    users = _reached(_LIBRARY, lambda name: importers.get(name, ()))
    return module in _reached(users, lambda name: imports.get(name, ()))


def _reached(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, latest = set[str](), set(start)
    while latest:
        found |= latest
        latest = {name for known in latest for name in neighbours(known)} - found
    return found
