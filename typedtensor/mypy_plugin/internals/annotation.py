"""An annotation that mypy is reading, before any type is inferred."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from mypy.nodes import FuncDef
from mypy.plugin import AnalyzeTypeContext
from mypy.semanal import SemanticAnalyzer
from mypy.typeanal import TypeAnalyser
from mypy.types import CallableType, Type, UnboundType, UnionType, get_proper_type

from typedtensor.mypy_plugin.internals import watching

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

    def watch_returns(self) -> None:
        """If this is part of a function's return type, have a hook see what it returns."""
        analyzer = self.analyzer
        function = analyzer.statement if analyzer and not analyzer.options.mypyc else None
        if analyzer and isinstance(function, FuncDef) and not analyzer.is_stub_file:
            signature = function.unanalyzed_type
            if isinstance(signature, CallableType) and _is_in(self.written, signature.ret_type):
                watching.watch_returns(function, analyzer.named_type("builtins.function"))

    def fail(self, message: str) -> None:
        self._reader.fail(message, self.written)


def _is_in(part: UnboundType, whole: Type) -> bool:
    if isinstance(whole, UnboundType):
        return part is whole or any(_is_in(part, inner) for inner in whole.args)
    union = get_proper_type(whole)
    return isinstance(union, UnionType) and any(_is_in(part, inner) for inner in union.items)
