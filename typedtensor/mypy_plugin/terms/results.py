"""The type of what a dialect's rule gives, for which no signature has an outline."""

from mypy.nodes import TypeAlias
from mypy.types import Instance, NoneType, TupleType, Type, get_proper_type

from typedtensor._rules.dialect import Held
from typedtensor._rules.promotion import Kind
from typedtensor._rules.sizes import UNKNOWN, Size
from typedtensor._rules.specs import Repeated, Scalar, TensorSpec
from typedtensor.mypy_plugin.terms.arrays.numpy import write_scalar
from typedtensor.mypy_plugin.terms.folding import either
from typedtensor.mypy_plugin.terms.trees import ANY
from typedtensor.mypy_plugin.terms.writing import Writer

_PYTHON: dict[Kind, str] = {
    "bool": "bool",
    "integer": "int",
    "floating": "float",
    "complex": "complex",
}


def write_result(write: Writer, result: object) -> Type:
    """`Any` stands for a result, or a part of one, of which nothing is known."""
    match result:
        case TensorSpec():
            return write.tensor(result) if write.can_write(result) else ANY
        case Scalar(kind, dtype):
            if dtype is None:
                return write.instance(f"builtins.{_PYTHON[kind]}")
            return write_scalar(write.lookup, write.dtype_name(dtype))
        case tuple():
            return write.tuple_of([write_result(write, item) for item in result])
        case Repeated(item):
            return write.instance("builtins.tuple", write_result(write, item))
        case Held(container, items):
            return _held(write, container, items)
        case None:
            return NoneType()
    return write.size_value(result) if isinstance(result, Size) and result is not UNKNOWN else ANY


def _held(write: Writer, container: str, items: tuple[object, ...] | Repeated) -> Type:
    symbol = write.lookup(container)
    node = symbol and symbol.node
    target = get_proper_type(node.target) if isinstance(node, TypeAlias) else None
    info = target.type if isinstance(target, Instance) else write.find_class(container)
    if info is None:
        return write_result(write, items)
    if isinstance(items, Repeated):
        return Instance(info, [write_result(write, items.item)])
    if info.tuple_type:
        whole = Instance(info, [ANY] * len(info.defn.type_vars))
    else:
        whole = Instance(info, [write_result(write, either(items)) if items else ANY])
    # Even a list is a tuple to mypy, so that `a, b = split(...)` gives each its own shape.
    return TupleType([write_result(write, item) for item in items], whole)
