"""Tensors whose shapes and dtypes live in the types."""

import sys

# Not imported: under `python -m typedtensor`, `typing` could be a file in the working directory.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from typedtensor._exports import *  # noqa: F403
else:
    # Every mypy run imports this package on its way to the plugin, which needs neither NumPy nor
    # the ops. So the library loads, all at once, when a public name is first asked for.

    def _loaded() -> object:
        from typedtensor import _exports

        names = globals()
        names.update({name: getattr(_exports, name) for name in ["__all__", *_exports.__all__]})
        # Python looks up attributes faster in a module without these.
        names.pop("__getattr__", None)
        names.pop("__dir__", None)
        return sys.modules[__name__]

    def __getattr__(name: str) -> object:
        if name.startswith("_") and not name.endswith("__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_loaded(), name)

    def __dir__() -> list[str]:
        return dir(_loaded())
