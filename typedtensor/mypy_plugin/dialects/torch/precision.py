"""The width of a floating dtype, which autocast, another default or a module's `to` may change."""

from dataclasses import replace

from mypy.nodes import LDEF, CallExpr, Expression, FuncDef, NameExpr, Var
from mypy.server.subexpr import get_subexpressions
from mypy.types import Instance, TupleType, Type, get_proper_type

from typedtensor._rules.dialect import map_tensors
from typedtensor._rules.specs import TensorSpec
from typedtensor._rules.torch.dtypes import FLOATING
from typedtensor.mypy_plugin.dialects.torch.classes import layer_name
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import full_name, last_name, spans
from typedtensor.mypy_plugin.terms.reading import read_tensor
from typedtensor.mypy_plugin.terms.trees import class_name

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


def loose(spec: TensorSpec) -> TensorSpec:
    """A tensor whose dtype, if it is floating, is known by its kind alone."""
    return replace(spec, dtype=FLOATING) if spec.dtype in FLOATING.members else spec


def loosened(value: object) -> object:
    return map_tensors(loose, value)


def check_default_width(site: Site, layer: Type) -> None:
    """A layer that nothing has converted has float32 weights, which refuse NumPy's float64."""
    call = site.node
    if not isinstance(call, CallExpr) or not call.args or not _has_weights(layer):
        return
    given = read_tensor(site.infer(call.args[0]))
    if given is None or given.dtype != "float64" or is_open(site):
        return
    if _is_as_made(site, call.callee):
        words = "got float64 input, but its weights are float32"
        site.report("tensor-dtype", f"{layer_name(class_name(layer))} {words}")


def _has_weights(layer: Type) -> bool:
    """Whether this layer, or the first of a sequence, multiplies its input by weights."""
    proper, name = get_proper_type(layer), layer_name(class_name(layer)) or ""
    if name == "Sequential" and isinstance(proper, Instance):
        held = get_proper_type(proper.args[0])
        return isinstance(held, TupleType) and any(map(_has_weights, held.items[:1]))
    return name.startswith(("Linear", "Conv", "LSTM", "GRU", "RNN"))


def _is_as_made(site: Site, layer: Expression) -> bool:
    """Whether this is a constructor's call without a dtype, or a local that is only ever called."""
    if isinstance(layer, NameExpr) and isinstance(layer.node, Var) and layer.kind == LDEF:
        found = site.scope.only_definition(layer.node)
        if found is None or not site.scope.is_only_called(layer.node):
            return False
        layer = found.value
    calls = [part for part in get_subexpressions(layer) if isinstance(part, CallExpr)]
    return layer in calls and all(
        layer_name(full_name(call.callee))
        and "dtype" not in call.arg_names
        and not any(kind.is_star() for kind in call.arg_kinds)
        and (call is not layer or last_name(call) != "Sequential" or call.args[0] in calls)
        for call in calls
    )
