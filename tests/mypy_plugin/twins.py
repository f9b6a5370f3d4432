"""Reads `twins.txt`: pairs of programs, one correct and one with a bug."""

import ast
import re
from pathlib import Path

SIZES = {"B": 2, "C": 3, "H": 4, "T": 5, "E": 6, "K": 7, "N": 11, "D": 12, "M": 13}
DTYPES = {"F": "float32", "D": "float64", "I": "int64", "M": "bool"}
MARKERS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.FloorDiv: "Div"}
TENSOR = re.compile(r"\b([FDIM])<([^<>]*)>")
PRELUDE = """\
import math
from collections.abc import Callable
from typing import Generic, Literal, TypeVar
import typedtensor as tt
from typedtensor import nn
""" + "".join(f"{name} = TypeVar({name!r}, bound=int)\n" for name in SIZES)


def read(side):
    """Each program by its name, in shorthand. `side` is "correct" or "buggy"."""
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    text = re.sub(r"«(?P<correct>.*?)\|(?P<buggy>.*?)»", lambda choice: choice[side], text)
    return dict(section.split("\n", 1) for section in text.split("\n## ")[1:])


def expand(program):
    return PRELUDE + TENSOR.sub(_annotation, program)


def interface(program):
    """The dtype and shape of each parameter of `f`, and last of its result."""
    header = next(line for line in program.splitlines() if line.startswith("def f("))
    return [
        (DTYPES[letter], tuple(eval(f"[{sizes}]", dict(SIZES))))
        for letter, sizes in TENSOR.findall(header)
    ]


def _annotation(shorthand):
    sizes = ", ".join(map(_size, ast.parse(f"[{shorthand[2]}]").body[0].value.elts))
    return f"tt.Tensor[tt.{DTYPES[shorthand[1]]}, tt.Shape[{sizes or '()'}]]"


def _size(node):
    match node:
        case ast.BinOp(left, operator, right):
            return f"tt.{MARKERS[type(operator)]}[{_size(left)}, {_size(right)}]"
        case ast.Constant(value):
            return f"Literal[{value}]"
    return node.id
