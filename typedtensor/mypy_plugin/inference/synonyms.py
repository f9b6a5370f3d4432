"""Which of jaxtyping's names may stand for one size, in code for NumPy or PyTorch.

To jaxtyping, two names may be equal, and real code counts on that: it passes `pos` for `kv_pos`,
and `channels` for 3. What no author means is that two axes of one tensor are the same. So a clash
of names is an error only if they are apart, and otherwise they are untracked in that one op.
"""

import re
from itertools import product

from mypy.nodes import CallExpr, TempNode

from typedtensor._rules.equations import solved_for
from typedtensor._rules.refusals import refusal_of
from typedtensor._rules.shapes import Segment
from typedtensor._rules.sizes import Formula, Size, Symbol, substitute, symbols
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import AXIS, TORCH_LAYERS, Origin, read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, class_name, parts

# A name as short as `N` or `lq` is a symbol, of which nobody has two for one size.
_LONGEST_SYMBOL = 2
_BATCH = ("b", "bs", "batch", "batch_size")


def is_axis_name(name: Symbol | None) -> bool:
    return name is not None and isinstance(name.key, Origin) and name.key.identity == AXIS


def applies(site: Site) -> bool:
    """Whether the function around this place takes another library's arrays."""
    specs = (read_tensor(part) for type_ in site.parameter_types.values() for part in parts(type_))
    return any(spec and spec.library != "typedtensor" for spec in specs)


def excused(site: Site, error: Exception) -> set[Symbol]:
    """The names to blame for an error, if they may well have sizes at which there is none."""
    left, right = refusal_of(error).sizes or (0, 0)
    if not isinstance(gap := left - right, Formula) or not applies(site):
        return set()
    values = {name: solved_for(gap, name) for name in symbols(gap)}
    # A name that only 0 would do for is a factor of both sides.
    names = {name for name, found in values.items() if not found or found[0] != 0}
    first, second = ([name for name in symbols(side) if name in names] for side in (left, right))
    if not all(map(is_axis_name, names)) or {*first} & {*second}:
        return set()
    if not (first and second):
        return names if _may_be_fixed(site, gap, (left, right), names) else set()
    pairs = [(a, b) for a, b in product(first, second) if not are_alike(a, b)]
    is_swap = len(names) == 2 and all(len(name.name) <= _LONGEST_SYMBOL for name in names)
    if pairs and (is_swap or any(_share_a_tensor(site, *pair) for pair in pairs)):
        return set()
    return {*min(first, second, key=len)}


def are_alike(one: Symbol, other: Symbol) -> bool:
    """Whether one name is the other with a qualifier, as `kv_pos` is `pos`."""
    short, long = sorted((re.split(r"[_.]", name.name.lower()) for name in (one, other)), key=len)
    return len("".join(short)) > _LONGEST_SYMBOL and {*short} <= {*long}


def _may_be_fixed(site: Site, gap: Formula, sides: tuple[Size, Size], names: set[Symbol]) -> bool:
    """Whether the names may be constants, though not the 1 that a forgotten axis would need."""
    if any(name.name.lower() in _BATCH for name in names):
        return False
    if substitute(gap, lambda name: 1) == 0:
        return len(names) == 1 and 1 in sides and _may_be_one(site, *names)
    if len(names) == 1 and (found := solved_for(gap, *names)):
        value, is_rounded = found
        if is_rounded or not isinstance(value, int) or value < 2:
            return False
    constants = [side for side in sides if isinstance(side, int)]
    if any(constant < 2 for constant in constants):
        return False
    return not any(_share_a_tensor(site, *pair) for pair in product(names, constants))


def _may_be_one(site: Site, name: Symbol) -> bool:
    """Whether the call says so, as einops' `layers=1` does, or a layer takes one channel."""
    is_stated = isinstance(site.node, CallExpr) and name.name in site.node.arg_names
    return is_stated or (_is_inner(site, name) and _calls_a_layer(site))


def _is_inner(site: Site, name: Symbol) -> bool:
    """Whether a name stands between two other axes, as channels do."""
    axes = (axis for spec in site.tensors_so_far for axis in spec.shape[1:-1])
    return any(isinstance(axis, Formula) and axis.symbol == name for axis in axes)


def _calls_a_layer(site: Site) -> bool:
    """In a `Sequential`, a layer's call has no node."""
    callee = site.recorded_type(site.node.callee) if isinstance(site.node, CallExpr) else ANY
    return isinstance(site.node, TempNode) or class_name(callee).startswith(TORCH_LAYERS)


def _share_a_tensor(site: Site, one: Symbol | int, other: Symbol | int) -> bool:
    def keys(axis: Size | Segment) -> object:
        return axis.symbol if isinstance(axis, Formula) else axis

    return any({one, other} <= {*map(keys, spec.shape)} for spec in site.tensors_so_far)
