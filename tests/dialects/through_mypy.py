"""Write a dialect's examples as a program, to see that mypy's hooks reach every entry.

Which name mypy gives a call depends on the library's stubs, and changes between their versions.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from tests.dialects.table import Draw, described, outcome
from typedtensor._rules import catalog
from typedtensor._rules.dialect import map_tensors
from typedtensor._rules.shapes import is_ranked
from typedtensor._rules.specs import Scalar, TensorSpec


class Spelling(NamedTuple):
    """How a program in the library is written.

    `value` gives the source of one of its arrays, scalars or dtypes, and None for other values.
    `has` gives a statement that mypy accepts only if it knows that an expression has a spec.
    """

    header: str
    module: str
    value: Callable
    has: Callable


def program(library, spelling, examples_of, paths=None):
    """For each entry a call whose result is asserted, and one that is refused if any is found."""
    functions = [
        f"def call_{number}() -> None:\n" + "".join(f"    {line}\n" for line in lines)
        for number, path in enumerate(paths or library.dialect.rules)
        for lines in [_lines(library, spelling, path, examples_of(path))]
    ]
    return "\n".join([spelling.header, *functions])


def _lines(library, spelling, path, examples):
    rng, found = random.Random(path), {}
    codes = [compile(f"arguments({example})", "", "eval") for example in examples]
    for code in codes * 60:
        args, options = eval(code, {}, Draw(library, rng))
        name, specs = f"{library.dialect.library}.{path}", described(library, (args, options))
        told = outcome(catalog.REFUSALS, catalog.apply, name, *specs)
        call = _call(library.dialect, spelling, path, args, options)
        if isinstance(told, Exception):
            code = "tensor-dtype" if told.refusal.kind == "dtype" else "tensor-shape"
            found.setdefault("refused", f"{call}  # error: {code}")
        elif (part := _first_array(told)) and "tracked" not in found:
            found["tracked"] = spelling.has(part[0].format(call), part[1])
        if len(found) == 2:
            break
    assert found, f"no example of {path} shows whether mypy reaches it"
    return found.values()


def _first_array(told):
    """How to get at an array of known rank in a result, and its spec."""
    if isinstance(told, TensorSpec):
        return ("{}", told) if is_ranked(told.shape) and not told.findings else None
    if isinstance(told, Scalar):
        return ("{}", TensorSpec(told.dtype, ())) if told.dtype else None
    specs = []
    map_tensors(specs.append, told)
    is_iterator = getattr(told, "container", "").endswith("Iterator")
    first = specs and _first_array(specs[0])
    return first and ("next({})" if is_iterator else "{}[0]", first[1])


def _call(dialect, spelling, path, args, options):
    def source(value):
        if (own := spelling.value(value)) is not None:
            return own
        if isinstance(value, tuple | list):
            items = "".join(f"{source(item)}, " for item in value)
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, type):
            return value.__name__
        return "..." if value is ... else repr(value)

    given = [*map(source, args), *(f"{key}={source(value)}" for key, value in options.items())]
    name = path.rpartition(".")[2]
    if path in dialect.attributes:
        return f"{given[0]}.{name}"
    if path in dialect.methods:
        return f"{given[0]}.{name}({', '.join(given[1:])})"
    function = path if dialect.fullname(path) == path else f"{spelling.module}.{path}"
    return f"{function}({', '.join(given)})"
