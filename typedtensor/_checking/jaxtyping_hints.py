"""Reading jaxtyping's `Float[Tensor, "b d"]`, without importing it or using its ambient state."""

import ast
import builtins
import itertools
import operator
import re
import sys
from collections.abc import Callable
from typing import Any, Final

from typedtensor._dtypes import BY_NAME
from typedtensor._hints.states import Computed, Stretchy
from typedtensor._rules.shapes import ANY_AXES, Shape, Variadic
from typedtensor._rules.sizes import UNKNOWN, Size, divide, named
from typedtensor._rules.specs import ANY_DTYPE, DTypeSpec, OpenDType

_AXIS: Final = re.compile(r"(?P<marks>[#*_?]*)(?:\w+=(?P<more>[#*_?]*))?(?P<size>.*)")
_OPERATORS: Final[dict[type, Callable[[Size, Size], Size]]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: divide,
}


def is_jaxtyping(hint: object) -> bool:
    base = getattr(sys.modules.get("jaxtyping"), "AbstractArray", None)
    return base is not None and isinstance(hint, type) and issubclass(hint, base)


def read_dtype(hint: Any) -> DTypeSpec:
    if not isinstance(hint.dtypes, tuple):
        return ANY_DTYPE
    names = (name for name in BY_NAME if any(re.fullmatch(p, name) for p in hint.dtypes))
    return OpenDType(hint.dtype.__name__, tuple(names))


def read_shapes(hint: Any, expressions: set[str]) -> list[Shape]:
    """The shapes that a hint allows. Each `{expression}` of the arguments is noted, as a name."""
    axes = (_read_axis(text, expressions) for text in hint.dim_str.split())
    return list(itertools.product(*axes))


def _read_axis(text: str, expressions: set[str]) -> Shape:
    """The choices for one axis."""
    if text == "...":
        return (ANY_AXES,)
    parts: Any = _AXIS.fullmatch(text)
    marks, size = parts["marks"] + (parts["more"] or ""), parts["size"]
    if "?" in marks:
        raise TypeError(f"the axis {text!r} has a meaning only in a PyTree")
    if "_" in marks:
        return (ANY_AXES if "*" in marks else UNKNOWN,)
    if "*" in marks:
        return (Variadic(size, Stretchy(Variadic(size)) if "#" in marks else None),)
    if size.isidentifier():  # it may be a keyword, as in "in out"
        value: Size = named(size)
    else:
        names = _Names(expressions)
        tree = names.visit(ast.parse(size, mode="eval"))
        try:
            value = _formula(tree.body)
        except _NoFormula:
            code = compile(tree, "<axis>", "eval")
            value = named(size, Computed(code, tuple(names.found)))
    return (value, 1) if "#" in marks else (value,)


class _Names(ast.NodeTransformer):
    """Collects the sizes that an axis uses, and makes a plain name of each `{expression}`."""

    def __init__(self, expressions: set[str]) -> None:
        self.expressions = expressions
        self.found: list[str] = []

    def visit_Name(self, node: ast.Name) -> ast.Name:
        self.found.append(node.id)
        return node

    def visit_Set(self, node: ast.Set) -> ast.Name:
        self.expressions.add((written := ast.unparse(node))[1:-1].strip())
        return self.visit_Name(ast.copy_location(ast.Name(written, ast.Load()), node))

    def visit_Call(self, node: ast.Call) -> ast.Call:
        if not hasattr(builtins, function := ast.unparse(node.func)):
            raise TypeError(f"an axis may call only Python's built-in functions, not {function}")
        node.args = list(map(self.visit, node.args))
        return node


class _NoFormula(Exception):
    """An axis is more than `+ - * //` of integers, so it can be evaluated but not solved."""


def _formula(node: ast.expr) -> Size:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return named(name)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_formula(left), _formula(right))
    raise _NoFormula
