"""An annotation that mypy is reading, before any type is inferred."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from mypy import nodes
from mypy.nodes import AssertTypeExpr, CallExpr, Expression, ExpressionStmt, FuncDef
from mypy.nodes import TypeAlias as AliasNode
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import SemanticAnalyzer
from mypy.typeanal import TypeAnalyser
from mypy.types import (
    ANNOTATED_TYPE_NAMES,
    CallableType,
    Type,
    UnboundType,
    UnionType,
    get_proper_type,
)

from typedtensor.mypy_plugin.internals import watching
from typedtensor.mypy_plugin.internals.carriers import Carrier
from typedtensor.mypy_plugin.source.syntax import last_name
from typedtensor.mypy_plugin.terms.trees import class_name, parts

Reader: TypeAlias = Callable[["Annotation"], Type]


class Annotation:
    """One name in an annotation, with its arguments."""

    # Set while mypy reads a name for itself, so that the plugin does not claim it again.
    is_left_to_mypy = False

    def __init__(self, context: AnalyzeTypeContext) -> None:
        assert isinstance(context.api, TypeAnalyser)
        self.written = context.type
        self._reader = context.api

    @property
    def analyzer(self) -> SemanticAnalyzer | None:
        """None for a type that stands as a value, which mypy reads while it checks types."""
        return self._reader.api if isinstance(self._reader.api, SemanticAnalyzer) else None

    def plain(self) -> Type:
        """The type as mypy reads it when no hook claims its outermost name."""
        Annotation.is_left_to_mypy = True
        return self._reader.visit_unbound_type_nonoptional(self.written, defining_literal=False)

    def arguments(self) -> list[Type]:
        return [self._reader.analyze_type(argument) for argument in self.written.args]

    def parameter_hints(self) -> Iterator[Type]:
        """The annotations of the parameters of the functions around, as they are written."""
        analyzer = self.analyzer
        for function in (*analyzer.function_stack, analyzer.statement) if analyzer else ():
            if isinstance(function, FuncDef) and isinstance(function.unanalyzed_type, CallableType):
                yield from function.unanalyzed_type.arg_types

    def watch(self, type_: Type) -> None:
        """Have a hook see the values that this annotates: returned, or given to `assert_type`."""
        analyzer = self.analyzer
        if analyzer is None or analyzer.is_stub_file or analyzer.options.mypyc:
            return
        match analyzer.statement:
            case FuncDef(unanalyzed_type=CallableType(ret_type=returned)) as function:
                if _is_in(self.written, returned):
                    watching.watch_returns(function, analyzer.named_type("builtins.function"))
            case ExpressionStmt(expr=CallExpr(analyzed=AssertTypeExpr() as assertion)):
                if "builtins.int" in map(class_name, parts(type_)):
                    watching.watch_assertion(assertion, analyzer.named_type("builtins.function"))

    def carrying(self, carrier: Carrier, declared: Type, load: Type) -> Type:
        return carrier.around(self.analyzer, declared, load) if self.analyzer else declared

    def in_alias(self) -> list[nodes.IndexExpr] | None:
        """Each `Annotated[...]` around this name, outermost first, which mypy drops from an alias.

        None unless the name is the whole of an alias that is being defined, or an arm of it.
        """
        match self.analyzer.statement if self.analyzer and self._reader.defining_alias else None:
            case nodes.AssignmentStmt(rvalue=value):
                return self._around(value)
            case nodes.TypeAliasStmt(value=lazy):
                return self._around(lazy.expr())
        return None

    def _around(self, whole: Expression) -> list[nodes.IndexExpr] | None:
        if isinstance(whole, nodes.OpExpr):
            return self._in_any([whole.left, whole.right])
        if isinstance(whole, nodes.IndexExpr):
            items = whole.index.items if isinstance(whole.index, nodes.TupleExpr) else [whole.index]
            if self._full_name(whole.base) in ANNOTATED_TYPE_NAMES:
                inner = self._in_any(items[:1])
                return None if inner is None else [whole, *inner]
            if last_name(whole.base) in ("Optional", "Union"):
                return self._in_any(items)
        is_here = (whole.line, whole.column) == (self.written.line, self.written.column)
        return [] if is_here else None

    def _full_name(self, base: Expression) -> str | None:
        dotted = isinstance(base, nodes.MemberExpr) and nodes.get_member_expr_fullname(base)
        name = dotted or last_name(base)
        symbol = self._reader.api.lookup_qualified(name, base, suppress_errors=True)
        return symbol.fullname if symbol else None

    def _in_any(self, arms: list[Expression]) -> list[nodes.IndexExpr] | None:
        return next((found for arm in arms if (found := self._around(arm)) is not None), None)

    def alias_target(self, hint: Type) -> Type | None:
        """What a name stands for here, if it is an alias."""
        if not isinstance(hint, UnboundType):
            return None
        symbol = self._reader.api.lookup_qualified(hint.name, hint, suppress_errors=True)
        return symbol.node.target if symbol and isinstance(symbol.node, AliasNode) else None

    def fail(self, message: str) -> None:
        self._reader.fail(message, self.written)


def _is_in(part: UnboundType, whole: Type) -> bool:
    if isinstance(whole, UnboundType):
        return part is whole or any(_is_in(part, inner) for inner in whole.args)
    union = get_proper_type(whole)
    return isinstance(union, UnionType) and any(_is_in(part, inner) for inner in union.items)
