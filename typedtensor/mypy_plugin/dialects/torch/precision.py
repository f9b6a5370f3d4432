"""Where the width of a floating dtype cannot be told: under autocast, or another default dtype."""

from dataclasses import replace

from mypy.nodes import FuncDef

from typedtensor._rules.dialect import map_tensors
from typedtensor._rules.specs import TensorSpec
from typedtensor._rules.torch.dtypes import FLOATING
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import spans

_GLOBAL = ("set_default_dtype", "set_default_tensor_type", "set_autocast_enabled")


def is_open(site: Site) -> bool:
    """Whether the file changes precision in a way that may reach this place.

    Autocast reaches a function that names it, one that the file calls, and any method.
    """
    writes, function = site.writes, site.function
    if any(map(writes.lines_naming, _GLOBAL)):
        return True
    lines = [*writes.lines_naming("autocast"), *writes.lines_naming("custom_fwd")]
    if not lines or not isinstance(function, FuncDef):
        return bool(lines)
    if function.info or function.is_decorated or writes.lines_naming(function.name):
        return True
    return any(spans(function, line) for line in lines)


def loosened(value: object) -> object:
    """An argument or a result with each floating dtype known by its kind alone."""

    def loose(spec: TensorSpec) -> TensorSpec:
        return replace(spec, dtype=FLOATING) if spec.dtype in FLOATING.members else spec

    return map_tensors(loose, value)
