"""Run-time tests of sizes, such as `assert n == m`, after which two names may be one size."""

import re
from collections.abc import Iterator

from typedtensor._errors import ShapeError
from typedtensor._rules.sizes import Formula, differ
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site


def refuse(site: Site, error: Exception) -> None:
    """Report what a rule raised, unless it is about two sizes that the function has compared."""
    if isinstance(error, ShapeError):
        for sizes in _compared_sizes(site):
            if all(_mentions(str(error), size) for size in sizes):
                return
    site.refuse(error)


def _compared_sizes(site: Site) -> Iterator[tuple[int | Formula, int | Formula]]:
    values = Values(site, site.recorded_type)
    for left, right in site.scope.equalities:
        if left.line <= site.node.line:
            first, second = values.of(left), values.of(right)
            if not (isinstance(first, tuple) and isinstance(second, tuple)):
                first, second = (first,), (second,)
            for a, b in zip(first, second, strict=False):
                are_sizes = isinstance(a, int | Formula) and isinstance(b, int | Formula)
                if are_sizes and Formula in (type(a), type(b)) and differ(a, b):
                    yield a, b


def _mentions(message: str, size: int | Formula) -> bool:
    return re.search(rf"(?<![\w-])(?<!axis ){re.escape(str(size))}(?!\w| ax)", message) is not None
