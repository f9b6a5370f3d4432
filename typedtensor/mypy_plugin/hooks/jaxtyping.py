"""jaxtyping's spelling, `Float[Tensor, "batch dim"]`, which mypy sees as `Annotated`."""

import ast
from collections.abc import Iterable, Iterator
from typing import Final

from mypy.types import (
    EllipsisType,
    Instance,
    RawExpressionType,
    Type,
    TypeList,
    UnboundType,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.promotion import KIND
from typedtensor._rules.shapes import ANY_AXES, Segment
from typedtensor._rules.sizes import UNKNOWN, Size
from typedtensor.mypy_plugin.internals.annotation import Annotation
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.reading import AXES, AXIS, DTYPES
from typedtensor.mypy_plugin.terms.writing import Writer

ANNOTATED: Final = ("typing.Annotated", "typing_extensions.Annotated")
_CATEGORIES: Final = {
    **{name: name for name in KIND},
    "float": "Floating",
    "complex": "Complex",
    "shaped": "DType",
    **dict.fromkeys(("int", "uint", "integer"), "Integer"),
    **dict.fromkeys(("inexact", "real", "num"), "Number"),
}
_ARITHMETIC: Final[dict[type[ast.operator], str]] = {
    ast.Add: "Add",
    ast.Sub: "Sub",
    ast.Mult: "Mul",
    ast.FloorDiv: "Div",
}


def _is_jaxtyping(annotation: UnboundType) -> bool:
    return len(annotation.args) == 2 and _category(annotation) in _CATEGORIES


def annotated(write: Writer, annotation: Annotation) -> Type:
    """The tensor type that an `Annotated` spells, if it is a hint of jaxtyping's."""
    plain, written = annotation.plain(), annotation.written
    if not _is_jaxtyping(written):
        return plain
    tensor, text = get_proper_type(plain), _text(written)
    if text is None or not isinstance(tensor, Instance) or not reading.is_tensor(tensor):
        return plain
    if len(tensor.args) != 2 or write.find_class(AXIS) is None:
        return plain
    dtype = write.instance(f"{DTYPES}.{_CATEGORIES[_category(written)]}")
    if dtype.args:
        dtype = dtype.copy_modified(args=[write.instance("numpy.generic")])
    bound = set(_bound_words(annotation.parameter_hints()))
    shape = tuple(_axis(write, word, bound) for word in _words(text))
    return tensor.copy_modified(args=[dtype, write.shape(shape)])


def _category(annotation: UnboundType) -> str:
    name = annotation.name.rpartition(".")[2]
    return name.lower() if name[:1].isupper() else ""


def _text(annotation: UnboundType) -> str | None:
    """The string of axes, which mypy has already tried to parse as a type."""
    axes = annotation.args[1]
    if isinstance(axes, RawExpressionType):
        return None if axes.literal_value is None else str(axes.literal_value)
    if isinstance(axes, UnboundType | UnionType):
        return axes.original_str_expr
    if isinstance(axes, UnpackType) and isinstance(axes.type, UnboundType):
        return f"*{axes.type.name}"
    return "..." if isinstance(axes, EllipsisType) else None


def _words(text: str) -> list[str]:
    """The axes in a string, without the `label=` that only documents one."""
    return [word.rpartition("=")[2] for word in text.split()]


def _bound_words(hints: Iterable[Type]) -> Iterator[str]:
    """The axes in the parameters' annotations: only these give a name its size."""
    for hint in hints:
        if isinstance(hint, UnboundType):
            yield from _words((_is_jaxtyping(hint) and _text(hint)) or "")
            yield from _bound_words(hint.args)
        elif isinstance(hint, UnionType | TypeList):
            yield from _bound_words(hint.items)


def _axis(write: Writer, word: str, bound: set[str]) -> Size | Segment:
    if word == "..." or ("*" in word[:2] and not word[0].isalnum()):
        name = word.removeprefix("*")
        if not (name.isidentifier() and word in bound and not name.startswith("_")):
            return ANY_AXES
        marker = write.instance(AXES, write.literal(name))
        return reading.read_shape(write.instance("builtins.tuple", marker))[0]
    try:
        return _size(write, ast.parse(word, mode="eval").body, bound)
    except SyntaxError:
        return UNKNOWN


def _size(write: Writer, node: ast.expr, bound: set[str]) -> Size:
    match node:
        case ast.Constant(value=int() as size):
            return size
        case ast.Name(id=name) if name in bound and not name.startswith("_"):
            return reading.read_size(write.instance(AXIS, write.literal(name)))
        case ast.BinOp(op=operator) if type(operator) in _ARITHMETIC:
            combine = reading.ARITHMETIC[f"{reading.STATIC}.{_ARITHMETIC[type(operator)]}"]
            return combine(_size(write, node.left, bound), _size(write, node.right, bound))
    return UNKNOWN
