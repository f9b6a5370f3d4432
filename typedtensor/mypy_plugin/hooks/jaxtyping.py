"""jaxtyping's spelling, `Float[Tensor, "batch dim"]`, which mypy sees as `Annotated`."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Final, TypeGuard

from mypy import nodes
from mypy.types import (
    CallableType,
    EllipsisType,
    Instance,
    NoneType,
    ProperType,
    RawExpressionType,
    TupleType,
    Type,
    TypeList,
    UnboundType,
    UnionType,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
)

from typedtensor._rules.matching import Bindings, Variable
from typedtensor._rules.promotion import KIND
from typedtensor._rules.shapes import ANY_AXES, ANY_SHAPE, Segment, Variadic
from typedtensor._rules.sizes import UNKNOWN, Size
from typedtensor._rules.specs import TensorSpec, members
from typedtensor.mypy_plugin.internals.annotation import Annotation
from typedtensor.mypy_plugin.internals.carriers import NAMED_AXES
from typedtensor.mypy_plugin.source.syntax import last_name
from typedtensor.mypy_plugin.terms import reading
from typedtensor.mypy_plugin.terms.arrays import array_type
from typedtensor.mypy_plugin.terms.reading import AXES, AXIS
from typedtensor.mypy_plugin.terms.trees import class_name, is_recursive, parts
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
    return len(annotation.args) == 2 and _category(annotation.name) in _CATEGORIES


def annotated(write: Writer, annotation: Annotation) -> Type:
    """The tensor type that an `Annotated` spells, if it is a hint of jaxtyping's."""
    plain, written = annotation.plain(), annotation.written
    if not _is_jaxtyping(written) or write.find_class(AXIS) is None:
        return plain
    hint = (_category(written.name), _text(written))
    bound = set(_bound_words(annotation, annotation.parameter_hints()))
    return _each_arm(
        plain, lambda arm: _declared(write, annotation, arm, _spec(write, arm, [hint]), bound)
    )


def may_be_aliased(node: nodes.SymbolNode | None) -> bool:
    """Whether a name may be an alias of a jaxtyping hint, or the array in the making of one."""
    if isinstance(node, nodes.TypeInfo):
        return reading.is_tensor(Instance(node, []))
    return isinstance(node, nodes.TypeAlias) and (is_hint(node.target) or _is_array(node.target))


def is_hint(target: Type | None) -> bool:
    """Whether an alias is of jaxtyping hints, with nothing beside them that could recur."""
    arms = target.items if isinstance(target, UnionType) else [target] if target else []
    others = [arm for arm in arms if not isinstance(arm, Instance) or not NAMED_AXES.load(arm)]
    return len(others) < len(arms) and all(
        isinstance(arm, NoneType) or (isinstance(arm, Instance) and not arm.args) for arm in others
    )


def aliased(write: Writer, annotation: Annotation) -> Type:
    """A name of which `may_be_aliased` holds.

    mypy reads `Pose = Float[Tensor, "joints 3"]` as `Pose = Tensor`, so the string is taken from
    the syntax tree, and kept on the alias for its uses.
    """
    plain, target = annotation.plain(), annotation.alias_target(annotation.written)
    if target and is_hint(target) and not annotation.written.args:
        plain = target
    elif not annotation.in_alias():
        return plain
    hints = [
        (_category(last_name(outer.base)), text.value if isinstance(text, nodes.StrExpr) else None)
        for outer in annotation.in_alias() or ()
        if isinstance(outer.index, nodes.TupleExpr)
        for text in outer.index.items[1:2]
    ]
    return _each_arm(
        plain, lambda arm: _declared(write, annotation, arm, _spec(write, arm, hints), set())
    )


def _is_array(type_: Type) -> TypeGuard[Instance]:
    return isinstance(type_, Instance) and reading.is_tensor(type_)


def _each_arm(type_: Type, read: Callable[[Type], Type]) -> Type:
    arms = flatten_nested_unions([type_], handle_recursive=False)
    changed = [read(arm) for arm in arms]
    return type_ if all(map(operator.is_, arms, changed)) else UnionType.make_union(changed)


def _spec(write: Writer, array: Type, hints: list[tuple[str, str | None]]) -> TensorSpec | None:
    """An array within categories and their strings: the outer axes first, the narrowest dtype."""
    spec = _named_spec(array)
    for category, text in reversed(hints):
        if category not in _CATEGORIES or (spec is None and text is None):
            continue
        dtype = reading.named_dtype(_CATEGORIES[category])
        shape = ANY_SHAPE if text is None else tuple(_axis(write, word) for word in _words(text))
        if spec and {*members(spec.dtype)} <= {*members(dtype)}:
            dtype = spec.dtype
        spec = TensorSpec(dtype, (*shape, *spec.shape) if spec else shape)
    return spec


def _declared(
    write: Writer, annotation: Annotation, array: Type, spec: TensorSpec | None, bound: set[str]
) -> Type:
    """A name is a size only within a function whose parameters spell it, and elsewhere untracked.

    So the type carries all of its names along, for a call or an outer hint to take up.
    """
    tensor = get_proper_type(array)
    if spec is None or (named := _with_spec(write, tensor, spec)) is None:
        return array
    if isinstance(tensor, Instance) and annotation.in_alias() is not None:
        return NAMED_AXES.on(tensor, named)
    if array_type(tensor):
        annotation.allow_rebinding()
    in_scope = Bindings(lambda variable: _word(variable) not in bound).shape(spec.shape)
    seen = _with_spec(write, tensor, spec.with_shape(in_scope)) or array
    return annotation.carrying(NAMED_AXES, seen, named)


def as_called(signature: CallableType) -> CallableType:
    """The signature with the names that its aliases and a dataclass's fields carry."""
    formals = [_with_names(formal) for formal in signature.arg_types]
    if not any(class_name(part) in (AXIS, AXES) for formal in formals for part in parts(formal)):
        return signature
    return signature.copy_modified(arg_types=formals, ret_type=_with_names(signature.ret_type))


def _with_names(type_: Type) -> Type:
    """The items of a list are left alone, since they may be ragged."""
    if named := NAMED_AXES.load(type_):
        return named
    proper = type_ if is_recursive(type_) else get_proper_type(type_)
    if not isinstance(proper, ProperType) or not isinstance(proper, UnionType | TupleType):
        return type_
    items = [_with_names(item) for item in proper.items]
    if all(map(operator.is_, items, proper.items)):
        return type_
    return UnionType(items) if isinstance(proper, UnionType) else proper.copy_modified(items=items)


def _named_spec(type_: Type) -> TensorSpec | None:
    named = NAMED_AXES.load(type_)
    return reading.read_tensor(named) if named else None


def _with_spec(write: Writer, tensor: ProperType, spec: TensorSpec) -> Type | None:
    if array := array_type(tensor):
        return write.tensor(replace(spec, library=array.library))
    if _is_array(tensor) and len(tensor.type.type_vars) == 2:
        return Instance(tensor.type, [write.dtype(spec.dtype), write.shape(spec.shape)])
    return None


def _category(written: str) -> str:
    name = written.rpartition(".")[2]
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
    """The axes in a string, without the `label=` that only documents one.

    jaxtyping has no `(batch pos)`, but code that nothing checks borrows it from einops.
    """
    return [word.rpartition("=")[2] for word in re.sub(r"\([\w ]+ [\w ]+\)", "_", text).split()]


def _word(variable: Variable) -> str:
    return f"*{variable.name}" if isinstance(variable, Variadic) else variable.name


def _bound_words(annotation: Annotation, hints: Iterable[Type]) -> Iterator[str]:
    """The axes in the parameters' annotations: only these give a name its size."""
    for hint in hints:
        if isinstance(hint, UnboundType):
            if _is_jaxtyping(hint):
                yield from _words(_text(hint) or "")
                yield from _alias_words(annotation.alias_target(hint.args[0]))
            yield from _bound_words(annotation, hint.args)
        elif isinstance(hint, UnionType | TypeList):
            yield from _bound_words(annotation, hint.items)


def _alias_words(target: Type | None) -> Iterator[str]:
    spec = _named_spec(target) if target else None
    for axis in spec.shape if spec else ():
        yield _word(axis) if isinstance(axis, Variadic) else str(axis)


def _axis(write: Writer, word: str) -> Size | Segment:
    if word == "..." or ("*" in word[:2] and not word[0].isalnum()):
        name = word.removeprefix("*")
        if not name.isidentifier() or name.startswith("_"):
            return ANY_AXES
        marker = write.instance(AXES, write.literal(name))
        return reading.read_shape(write.instance("builtins.tuple", marker))[0]
    try:
        return _size(write, ast.parse(word, mode="eval").body)
    except SyntaxError:
        return UNKNOWN


def _size(write: Writer, node: ast.expr) -> Size:
    match node:
        case ast.Constant(value=int() as size):
            return size
        case ast.Name(id=name) if not name.startswith("_"):
            return reading.read_size(write.instance(AXIS, write.literal(name)))
        case ast.BinOp(op=sign) if type(sign) in _ARITHMETIC:
            combine = reading.ARITHMETIC[f"{reading.STATIC}.{_ARITHMETIC[type(sign)]}"]
            return combine(_size(write, node.left), _size(write, node.right))
    return UNKNOWN
