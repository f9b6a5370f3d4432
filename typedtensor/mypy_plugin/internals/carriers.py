"""A second type that travels with a declared one, through mypy's cache, to each call.

`Carrier[T, Load]` is an alias for `T`, so mypy and the program see only `T`.
"""

from dataclasses import dataclass
from typing import Final

from mypy import nodes
from mypy.semanal import SemanticAnalyzer
from mypy.types import (
    AnyType,
    ExtraAttrs,
    Instance,
    Type,
    TypeAliasType,
    TypeOfAny,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
)


@dataclass(frozen=True)
class Carrier:
    """With "@" in its name, an alias is hidden from the program and outlives the daemon's edits."""

    name: str

    def around(self, analyzer: SemanticAnalyzer, declared: Type, load: Type) -> Type:
        alias = self._alias(analyzer)
        return TypeAliasType(alias, [declared, load], declared.line, declared.column)

    def on(self, target: Instance, load: Type) -> Instance:
        """For the target of an alias, which `isinstance` takes only while it is a bare class."""
        marked = target.copy_modified()
        marked.extra_attrs = ExtraAttrs({self.name: load})
        return marked

    def load(self, type_: Type) -> Type | None:
        """What a type carries, be it behind aliases of the program's own."""
        while isinstance(type_, TypeAliasType) and type_.alias:
            if type_.alias.name == self.name:
                return type_.args[1]
            type_ = type_.alias.target
        extra = type_.extra_attrs if isinstance(type_, Instance) else None
        return extra.attrs.get(self.name) if extra else None

    def _alias(self, analyzer: SemanticAnalyzer) -> nodes.TypeAlias:
        """Each module that needs the alias has its own."""
        module = analyzer.cur_mod_node
        if (symbol := module.names.get(self.name)) and isinstance(symbol.node, nodes.TypeAlias):
            return symbol.node
        fullname = f"{module.fullname}.{self.name}"
        anything, none = analyzer.object_type(), AnyType(TypeOfAny.from_omitted_generics)
        both: list[TypeVarLikeType] = [
            TypeVarType(name, name, TypeVarId(place, namespace=fullname), [], anything, none)
            for place, name in enumerate("TV", 1)
        ]
        alias = nodes.TypeAlias(both[0], fullname, module.fullname, 1, 0, alias_tvars=both)
        module.names[self.name] = nodes.SymbolTableNode(nodes.GDEF, alias, module_public=False)
        return alias


DEFAULT: Final = Carrier("Default@typedtensor")  # the type of a parameter's default
NAMED_AXES: Final = Carrier("Named@typedtensor")  # a jaxtyping hint with all of its names
