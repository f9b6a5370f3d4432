"""What mypy keeps about a class and does not offer to plugins."""

from mypy.nodes import TypeInfo
from mypy.plugin import ClassDefContext
from mypy.types import CallableType, get_proper_type


def dataclass_fields(info: TypeInfo) -> CallableType | None:
    """The fields of a dataclass, as the parameters of a function."""
    symbol = info.get("__mypy-replace")
    fields = get_proper_type(symbol.type) if symbol else None
    return fields if isinstance(fields, CallableType) else None


def make_subtype_of_all(ctx: ClassDefContext) -> None:
    ctx.cls.info.fallback_to_any = True
