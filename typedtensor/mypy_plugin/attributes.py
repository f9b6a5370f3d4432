"""Attributes: `x.shape`, `x.T`, the fields of an op's result, and sizes with arithmetic in them."""

from typing import Final

from mypy.nodes import MemberExpr
from mypy.plugin import AttributeContext
from mypy.types import TupleType, Type

from typedtensor._rules.shapes import ANY_AXES, Segment
from typedtensor._rules.sizes import UNKNOWN
from typedtensor.mypy_plugin import ops
from typedtensor.mypy_plugin.operands import Operands, read_operand
from typedtensor.mypy_plugin.reading import read_tensor
from typedtensor.mypy_plugin.sites import Site
from typedtensor.mypy_plugin.trees import rewrite

OF_TENSORS: Final = ("shape", "T", "mT")


def of_tensor(name: str, site: Site, access: AttributeContext) -> Type:
    if name == "shape":
        return _shape(site, access)
    receiver = site.node.expr if isinstance(site.node, MemberExpr) else None
    operands = Operands([read_operand(site, receiver, access.type)], {})
    return ops.apply(ops.Op(name, f".{name}"), site, operands, access.default_attr_type)


def simplified(site: Site, access: AttributeContext) -> Type:
    """`Attention(64).qkv` is a `Linear[64, Mul[3, 64]]` until this works it out."""
    return site.write.simplified(access.default_attr_type)


def of_result(name: str, access: AttributeContext) -> Type:
    """A rule sharpens the items of a named tuple, but mypy reads a field from its class."""
    result = access.type
    if isinstance(result, TupleType):
        info = result.partial_fallback.type
        fields: list[str] = info.metadata.get("namedtuple", {}).get("fields", [])
        if name in fields:
            return result.items[fields.index(name)]
    return access.default_attr_type


def _shape(site: Site, access: AttributeContext) -> Type:
    """The shape as a value, whose untracked sizes are still integers."""
    spec = read_tensor(access.type)
    if spec is None or (UNKNOWN not in spec.shape and ANY_AXES not in spec.shape):
        return access.default_attr_type
    write = site.write
    if len(spec.shape) > 1 or not isinstance(spec.shape[0], Segment):
        sizes = write.size_value(UNKNOWN)
        untracked = write.size(UNKNOWN)
        return rewrite(write.shape(spec.shape), lambda part: sizes if part == untracked else None)
    return write.instance("builtins.tuple", write.size_value(UNKNOWN))
