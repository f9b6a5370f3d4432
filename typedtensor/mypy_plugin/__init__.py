"""The mypy plugin, which checks shapes and dtypes before the run.

Turn it on with `plugins = typedtensor.mypy_plugin`, after any other plugin: the first to claim a
name wins, and this one claims widely. It turns mypy's types into the terms of `_rules` and back.
"""

from __future__ import annotations

import hashlib
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Final

from mypy.plugin import Plugin, ReportConfigContext

from typedtensor.mypy_plugin import codes  # noqa: F401  (registers the error codes)

if TYPE_CHECKING:
    from typedtensor.mypy_plugin.dispatch import Dispatcher, Hook

__all__ = ["plugin"]

# mypy types these well alone.
_FOREIGN: Final = sys.stdlib_module_names | {"numpy", "_typeshed", "typing_extensions"}
# Nearly all of the 100,000 annotations that a first run reads, so these are dismissed first.
_COMMONEST: Final = ("builtins.", "typing.", "typing_extensions.", "numpy.")


def plugin(version: str) -> type[Plugin]:
    """The entry point that mypy calls."""
    return _TensorPlugin


class _TensorPlugin(Plugin):
    def report_config_data(self, ctx: ReportConfigContext) -> str | None:
        package = ctx.id.partition(".")[0]
        if package == "typedtensor" or (package in _FOREIGN and ctx.path.endswith(".pyi")):
            return None
        return _source_hash()

    def get_customize_class_mro_hook(self, fullname: str) -> Hook | None:
        return self._dispatcher.class_hook(fullname) if self._may_claim(fullname) else None

    def get_type_analyze_hook(self, fullname: str) -> Hook | None:
        if fullname.startswith(_COMMONEST):
            is_ours = fullname.endswith(".Annotated") and self._has_library()
        else:
            is_ours = self._may_claim(fullname)
        return self._dispatcher.annotation(fullname) if is_ours else None

    def get_function_signature_hook(self, fullname: str) -> Hook | None:
        return self._dispatcher.function_signature(fullname) if self._may_claim(fullname) else None

    def get_method_signature_hook(self, fullname: str) -> Hook | None:
        if not self._has_library():
            return None
        return self._dispatcher.method_signature(fullname, not self._may_claim(fullname))

    def get_function_hook(self, fullname: str) -> Hook | None:
        return self._dispatcher.function(fullname) if self._has_library() else None

    def get_method_hook(self, fullname: str) -> Hook | None:
        if not self._has_library():
            return None
        return self._dispatcher.method(fullname, not self._may_claim(fullname))

    def get_attribute_hook(self, fullname: str) -> Hook | None:
        return self._dispatcher.attribute(fullname) if self._may_claim(fullname) else None

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        # Loaded late, so that a program without tensors does not pay for the rules.
        from typedtensor.mypy_plugin.dispatch import Dispatcher

        return Dispatcher(self)

    def _has_library(self) -> bool:
        return self._modules is not None and "typedtensor._static" in self._modules

    def _may_claim(self, fullname: str) -> bool:
        if self._modules is None or "typedtensor._static" not in self._modules:
            return False
        package, dot, _ = fullname.partition(".")
        # A module of the user's may have the name of a standard one.
        module = self._modules.get(package) if dot and package in _FOREIGN else None
        return module is None or not module.is_stub


@cache
def _source_hash() -> str:
    """mypy's cache must not outlive a change to the rules, but mypy hashes only this file."""
    package = Path(__file__).parent
    files = sorted([*package.glob("*.py"), *package.with_name("_rules").glob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
