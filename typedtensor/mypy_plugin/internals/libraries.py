"""Which definitions come from another library, whose signatures nothing has checked."""

import sys
from functools import lru_cache
from pathlib import PurePath
from typing import Final

from mypy.nodes import MypyFile, SymbolNode, TypeInfo
from mypy.plugin import Plugin

# The standard library's generics do give back what they were given.
_TRUSTED: Final = sys.stdlib_module_names | {"_typeshed", "typing_extensions", "typedtensor"}


def definition_in_library(plugin: Plugin, fullname: str) -> SymbolNode | None:
    """The function or member of this name, if a stub or an installed package defines it."""
    owner, _, name = fullname.rpartition(".")
    modules = plugin._modules or {}
    if not owner or owner.partition(".")[0] in _TRUSTED:
        return None
    if module := modules.get(owner):
        symbol = module.names.get(name) if _is_library(module) else None
        return symbol.node if symbol else None
    # A method goes by the name of the receiver's class, which may only inherit it.
    found = plugin.lookup_fully_qualified(owner)
    info = found.node if found else None
    definer = info.get_containing_type_info(name) if isinstance(info, TypeInfo) else None
    module = modules.get(definer.module_name) if definer else None
    return definer.names[name].node if definer and module and _is_library(module) else None


def _is_library(module: MypyFile) -> bool:
    is_unchecked = module.is_stub or _is_installed(module.path)
    return is_unchecked and module.fullname.partition(".")[0] not in _TRUSTED


@lru_cache(maxsize=1024)
def _is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(path).parts)
