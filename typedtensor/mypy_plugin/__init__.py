"""The mypy plugin, which checks shapes and dtypes before the run.

Turn it on with `plugins = typedtensor.mypy_plugin`. This module only decides which part of the
plugin answers a hook. The parts turn mypy's types into the terms of `_rules` and back.
"""

from mypy.plugin import Plugin

from typedtensor.mypy_plugin.dispatch import TensorPlugin

__all__ = ["plugin"]


def plugin(version: str) -> type[Plugin]:
    """The entry point that mypy calls."""
    return TensorPlugin
