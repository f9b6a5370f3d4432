"""The opt-in code `tensor-precision`: a write that rounds its values to a narrower dtype."""

from collections.abc import Mapping, Sequence
from typing import Final

from typedtensor._errors import DTypeError
from typedtensor._rules.promotion import KIND
from typedtensor._rules.specs import TensorSpec, is_mixed, members, promoted, tensors_among
from typedtensor.mypy_plugin.internals.site import Site

_CODE: Final = "tensor-precision"
# Each takes the target, an index and the values.
_PLACING: Final = ("setitem", "scatter", "scatter_add", "scatter_max", "scatter_min")


def check(
    site: Site, rule: str, shown: str, args: Sequence[object], options: Mapping[str, object]
) -> None:
    is_placing = rule in _PLACING
    target = args[0] if args and (is_placing or rule.endswith("_")) else options.get("out")
    if not isinstance(target, TensorSpec) or not site.is_enabled(_CODE):
        return
    for value in tensors_among([*args[2:3], options.get("values")] if is_placing else args):
        if _narrows(target, value):
            site.report(
                _CODE,
                f"{shown} writes {value.dtype} values into a tensor of {target.dtype}",
                "convert the values with astype if that is meant, or make the target wider",
            )


def _narrows(target: TensorSpec, value: TensorSpec) -> bool:
    kinds = {KIND[name] for spec in (target, value) for name in members(spec.dtype)}
    if len(kinds) > 1 or not isinstance(value.dtype, str):
        return False
    try:
        wide = promoted(target, value)
    except DTypeError:
        return True
    return wide != target.dtype and (isinstance(wide, str) or is_mixed(wide))
