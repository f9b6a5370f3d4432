"""`a, b = value` and `value[2]`, where the value is another library's array, shape or tuple.

mypy would refuse some of these itself, under a code that `typedtensor check` does not show.
"""

from typedtensor._rules.dialect import Held
from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.shapes import is_ranked, show, size_at
from typedtensor._rules.sizes import UNKNOWN, Size, differ
from typedtensor._rules.specs import Repeated, TensorSpec, as_shape, as_tensor
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.scopes import Taken


def require_items(site: Site, subject: str, result: object) -> None:
    """Refuse a sequence that is taken apart here into more items or fewer than it has."""
    items = result.items if isinstance(result, Held) else result
    if not isinstance(items, tuple | Repeated) or not (taken := site.scope.taken.get(site.node)):
        return
    if not taken.is_of_each:
        _require(subject, _length(items), taken)
    elif isinstance(items, Repeated) and isinstance(items.item, TensorSpec) and items.item.shape:
        _require(subject, size_at(items.item.shape, 0), taken)


def check_count(site: Site, subject: str, count: int) -> None:
    """As `require_items`, for a sequence of this many. A refusal is reported."""
    if error := judge(
        site, lambda _: require_items(site, subject, (UNKNOWN,) * count), subject
    ).error:
        site.refuse(error)


def is_shape_refused(site: Site, tensor: object) -> bool:
    """As `require_items`, for an operand's shape. It is reported unless a test keeps it away."""

    def attempt(world: World) -> None:
        seen = as_tensor(world.view(site, tensor))
        require_items(site, f"the shape {show(seen.shape)}", seen.shape)

    verdict = judge(site, attempt, "shape")
    if verdict.error:
        site.refuse(verdict.error)
    return not verdict.passed


def _length(items: tuple[object, ...] | Repeated) -> Size:
    if isinstance(items, Repeated):
        return items.length
    return len(items) if is_ranked(as_shape(items)) else UNKNOWN


def _require(subject: str, length: Size, taken: Taken) -> None:
    gives = f"{subject} gives {'rows of ' * taken.is_of_each}{length} item{'s' * (length != 1)}"
    if taken.is_all and differ(length, taken.number):
        raise clash(f"{gives}, which cannot be unpacked into {taken.number}", length, taken.number)
    if isinstance(length, int) and length < taken.number:
        raise refused("rank", f"{gives}, but at least {taken.number} are needed")
