"""Defaults for sizes and dtypes, as in `n: N = 3` and `dtype: type[F] = float32`.

mypy refuses them, and its cache keeps no default values. So `N` becomes `Default[N, Literal[3]]`,
an alias for `N` that carries the value to each call, and the value is checked against the bound.

A file of settings may import nothing of typedtensor's, so this module asks nothing of the library.
Such a file is known by its importers. Any other keeps mypy's verdict.
"""

from collections.abc import Iterator
from typing import Final

from mypy import nodes
from mypy.constant_fold import constant_fold_binary_op
from mypy.nodes import Expression
from mypy.semanal import SemanticAnalyzer
from mypy.semanal_shared import find_dataclass_transform_spec
from mypy.types import (
    CallableType,
    EllipsisType,
    Instance,
    LiteralType,
    TupleType,
    Type,
    TypeAliasType,
    TypeType,
    TypeVarType,
    UnboundType,
    UnionType,
    get_proper_type,
)

from typedtensor.mypy_plugin.internals.annotation import Annotation
from typedtensor.mypy_plugin.internals.carriers import DEFAULT
from typedtensor.mypy_plugin.internals.importers import serves_tensor_code
from typedtensor.mypy_plugin.source.scopes import Scope
from typedtensor.mypy_plugin.source.syntax import is_none, last_name
from typedtensor.mypy_plugin.terms.trees import ANY, class_name, is_size_variable

_UNIONS: Final = ("Optional", "Union")
_WRAPPERS: Final = ("Annotated", "Final", "InitVar")
_TUPLES: Final = ("tuple", "Tuple", "Shape")
_DEFINITIONS: Final = (nodes.FuncDef, nodes.Decorator, nodes.OverloadedFuncDef, nodes.ClassDef)


def may_have_default(node: nodes.SymbolNode | None) -> bool:
    """Whether a name is a type variable, or a class of the user's that is generic in a size."""
    if isinstance(node, nodes.TypeInfo) and not node.fullname.startswith("typedtensor."):
        return any(map(is_size_variable, node.defn.type_vars))
    return isinstance(node, nodes.TypeVarExpr)


def with_default(annotation: Annotation) -> Type:
    """What `N`, `type[F]` or `Config[N]` means here. mypy is made to accept its default."""
    declared, analyzer = annotation.plain(), annotation.analyzer
    if analyzer is None or (bound := _bound(declared)) is None:
        return declared
    found = _Default(analyzer, annotation.written, declared, bound)
    match analyzer.statement:
        case nodes.FuncDef(unanalyzed_type=CallableType(arg_types=hints)) as function:
            for parameter, hint in zip(function.arguments, hints, strict=False):
                if parameter.initializer:
                    parameter.initializer = found.accepted(hint, parameter.initializer)
        case nodes.AssignmentStmt() as field if _is_in_record(analyzer):
            found.accept_field(field)
        case nodes.ClassDef(defs=body):
            # The fields of a named tuple are read with its class.
            for statement in body.body:
                if isinstance(statement, nodes.AssignmentStmt):
                    found.accept_field(statement)
    return declared if found.type is None else DEFAULT.around(analyzer, declared, found.type)


def carried(formal: Type) -> Iterator[tuple[Type, Type]]:
    """Each part of a parameter's type that has a default, with the type of that default.

    A default such as `Config()` stands as a function that returns an instance of the class.
    """
    if isinstance(formal, TypeAliasType) and (default := DEFAULT.load(formal)):
        yield formal.args[0], default
    elif isinstance(formal, UnionType | TupleType):
        for item in formal.items:
            yield from carried(item)


class _Default:
    """Finds the part of a default value that belongs to one annotation, and its `type`."""

    def __init__(self, analyzer: SemanticAnalyzer, hint: Type, declared: Type, bound: Type) -> None:
        self._analyzer = analyzer
        self._hint = hint
        self._declared = declared
        self._bound = bound
        self.type: Type | None = None

    def accept_field(self, field: nodes.AssignmentStmt) -> None:
        hint, value = field.unanalyzed_type, field.rvalue
        if not (isinstance(value, nodes.CallExpr) and "field" in last_name(value.callee).lower()):
            field.rvalue = self.accepted(hint, value)
        elif "init" not in value.arg_names:
            for place, name in enumerate(value.arg_names):
                if name in ("default", None):
                    value.args[place] = self.accepted(hint, value.args[place])
                elif name == "default_factory" and hint is self._hint:
                    made = _constructed(self._analyzer, value.args[place])
                    self.type = made if made and serves_tensor_code(self._analyzer) else None

    def accepted(self, hint: Type | None, value: Expression, is_arm: bool = False) -> Expression:
        """The value, with the part that belongs to the annotation passing for what it declares."""
        if hint is self._hint:
            return self._passing(value, is_arm)
        if isinstance(hint, UnionType):
            name, inner = "Union", list(hint.items)
        elif isinstance(hint, UnboundType):
            name, inner = hint.name.rpartition(".")[2], list(hint.args)
        else:
            return value
        if name in (*_UNIONS, *_WRAPPERS):
            for part in inner:
                value = self.accepted(part, value, is_arm or name in _UNIONS)
        is_tuple = name in _TUPLES and not any(isinstance(part, EllipsisType) for part in inner)
        if is_tuple and isinstance(value, nodes.TupleExpr) and len(inner) == len(value.items):
            value.items = list(map(self.accepted, inner, value.items))
        return value

    def _passing(self, value: Expression, is_arm: bool) -> Expression:
        """The value inside a call that takes the bound and returns the declared type."""
        analyzer, written = self._analyzer, _as_written(value)
        known = self._type_of(written)
        is_no_value = isinstance(written, nodes.TempNode | nodes.EllipsisExpr)
        if is_no_value or is_none(written) or (is_arm and known is None):
            return value
        if not serves_tensor_code(analyzer):
            return written
        self.type = known or ANY
        fallback = analyzer.named_type("builtins.function")
        signature = CallableType([self._bound], [nodes.ARG_POS], [None], self._declared, fallback)
        callee = nodes.TempNode(signature.with_name("default"), context=written)
        call = nodes.CallExpr(callee, [written], [nodes.ARG_POS], [None])
        call.set_line(written)
        return call

    def _type_of(self, value: Expression) -> Type | None:
        """As far as that shows before any type is inferred."""
        if isinstance(self._declared, TypeVarType):
            return _size(self._analyzer, value)
        if isinstance(value, nodes.CallExpr) and not value.args:
            return _constructed(self._analyzer, value.callee)
        return _class_of(value) if isinstance(self._declared, TypeType) else None


def _as_written(value: Expression) -> Expression:
    """mypy may read an annotation more than once."""
    match value:
        case nodes.CallExpr(callee=nodes.TempNode(), args=[written]):
            return written
    return value


def _bound(declared: Type) -> Type | None:
    """What a default must be, if the type is one whose variables a default may bind."""
    match declared:
        case TypeVarType(upper_bound=bound) if is_size_variable(declared):
            return bound
        case Instance(args=arguments) if any(map(is_size_variable, arguments)):
            erased = [ANY if is_size_variable(argument) else argument for argument in arguments]
            return declared.copy_modified(args=erased)
        case TypeType(item=TypeVarType(upper_bound=bound)) if _is_dtype(bound):
            return TypeType.make_normalized(bound)
    return None


def _is_dtype(type_: Type) -> bool:
    proper = get_proper_type(type_)
    if isinstance(proper, UnionType):
        return all(map(_is_dtype, proper.items))
    return class_name(proper).startswith("typedtensor._dtypes.")


def _is_in_record(analyzer: SemanticAnalyzer) -> bool:
    """Whether an assignment here is a field, and so the default of a constructor's parameter."""
    if (info := analyzer.type) is None or not analyzer.is_class_scope():
        return False
    # pydantic's plugin hides that its models are records.
    if info.is_named_tuple or info.has_base("pydantic.main.BaseModel"):
        return True
    makers = (info.defn, *info.defn.decorators)
    return any(last_name(m) == "dataclass" or find_dataclass_transform_spec(m) for m in makers)


def _constructed(analyzer: SemanticAnalyzer, maker: Expression) -> Type | None:
    """What a class gives when it is called with nothing. Each call works that out."""
    match _class_of(maker):
        # A class that is its own default would be worked out for ever.
        case TypeType(item=Instance() as made) if made.type is not analyzer.type:
            return CallableType([], [], [], made, analyzer.named_type("builtins.function"))
    return None


def _class_of(value: Expression) -> Type | None:
    match value:
        case nodes.RefExpr(node=nodes.TypeInfo() as info):
            return TypeType(Instance(info, [ANY] * len(info.defn.type_vars)))
        case nodes.RefExpr(node=nodes.TypeAlias(target=target)):
            return TypeType.make_normalized(target)
    return None


def _size(analyzer: SemanticAnalyzer, value: Expression) -> Type | None:
    if (number := _constant(analyzer, value)) is not None:
        return LiteralType(number, analyzer.named_type("builtins.int"))
    match value:
        case nodes.RefExpr(node=nodes.Var(is_inferred=False) as variable):
            declared = get_proper_type(variable.type)
            return declared if isinstance(declared, TypeVarType | LiteralType) else None
        case nodes.CallExpr(callee=nodes.RefExpr(node=nodes.TypeInfo() as info)) if info.is_newtype:
            return Instance(info, [])
    return None


def _constant(analyzer: SemanticAnalyzer, value: Expression) -> int | None:
    match value:
        case nodes.IntExpr(value=number) | nodes.RefExpr(node=nodes.Var(final_value=int(number))):
            return number
        case nodes.RefExpr(node=nodes.Var() as variable) if variable.is_inferred:
            body = [s for s in analyzer.cur_mod_node.defs if not isinstance(s, _DEFINITIONS)]
            found = Scope(body).only_definition(variable)
            if found and not found.path and found.value.line < value.line:
                return _constant(analyzer, found.value)
        case nodes.OpExpr():
            left, right = _constant(analyzer, value.left), _constant(analyzer, value.right)
            if left is not None and right is not None:
                folded = constant_fold_binary_op(value.op, left, right)
                return folded if isinstance(folded, int) else None
    return None
