"""Check one file with mypy, and print its errors and the type behind each `reveal_type` as JSON.

A type is a list of arms. An arm is None if it is no tensor, and otherwise the dtypes that it allows
and its axes: "...", "?", "int", or a Python expression in which `size(name)` stands for a symbol.
"""

import gc
import json
import os
import sys

from mypy import build  # noqa: TID251
from mypy.main import process_options
from mypy.nodes import CallExpr, RevealExpr

from typedtensor._rules import joining, reshaping
from typedtensor._rules.shapes import Segment
from typedtensor._rules.sizes import Formula, Symbol, assume_exact
from typedtensor._rules.specs import members
from typedtensor.mypy_plugin.hooks import ops
from typedtensor.mypy_plugin.inference import declared_sizes
from typedtensor.mypy_plugin.terms.arrays.numpy import scalar_dtype
from typedtensor.mypy_plugin.terms.reading import named_dtype, read_tensor
from typedtensor.mypy_plugin.terms.trees import arms


def expression(size):
    if isinstance(size, Segment):
        return "..."
    if not isinstance(size, Formula):
        return str(size)
    terms = ("*".join([str(times), *map(factor, factors)]) for factors, times in size.terms)
    return " + ".join(term.removeprefix("1*") for term in terms)


def factor(part):
    if isinstance(part, Symbol):
        name = f"{part.name}@{part.key.place}" if part.plain else part.name
        return f"size({name!r})"
    return f"(({expression(part.numerator)})//({expression(part.denominator)}))"


def described(arm):
    if scalar := scalar_dtype(arm):
        return [members(named_dtype(scalar)), []]
    spec = read_tensor(arm)
    return spec and [members(spec.dtype), [expression(size) for size in spec.shape]]


def note_rounding(lines):
    """Collect the lines on which the plugin takes twice `N//2` for `N`, as its limits say."""
    as_meant, apply, sites = declared_sizes.as_meant, ops.apply, []

    def noting_site(op, site, *others):
        sites.append(site)
        try:
            return apply(op, site, *others)
        finally:
            sites.pop()

    def noting_exact(size, **options):
        if (exact := assume_exact(size, **options)) != size:
            lines.extend(site.node.line for site in sites)
        return exact

    def noting_meant(site, shape):
        if (meant := as_meant(site, shape)) != shape:
            lines.append(site.node.line)
        return meant

    joining.assume_exact = reshaping.assume_exact = noting_exact
    ops.apply, declared_sizes.as_meant = noting_site, noting_meant


def main(file):
    gc.disable()
    note_rounding(rounded := [])
    sources, options = process_options(["--output=json", "--show-traceback", file])
    options.export_types = options.preserve_asts = True
    result = build.build(sources, options)
    types = {
        node.line: [described(arm) for arm in arms(type_)]
        for node, type_ in result.types.items()
        if isinstance(node, CallExpr) and isinstance(node.analyzed, RevealExpr)
    }
    answer = {"errors": "\n".join(result.errors), "types": types, "rounded": rounded}
    print(json.dumps(answer), flush=True)
    os._exit(0)  # As mypy does: freeing its trees takes seconds.


if __name__ == "__main__":
    main(sys.argv[1])
