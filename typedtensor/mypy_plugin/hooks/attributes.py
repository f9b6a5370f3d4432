"""Attributes: `x.shape`, `x.T`, the fields of an op's result, and sizes with arithmetic in them."""

from typing import Final

from mypy.nodes import Expression, IntExpr, MemberExpr
from mypy.plugin import AttributeContext
from mypy.types import (
    CallableType,
    ProperType,
    TupleType,
    Type,
    UnionType,
    UnpackType,
    get_proper_type,
)

from typedtensor._rules.shapes import ANY_AXES, ANY_SHAPE, Segment, is_ranked
from typedtensor._rules.sizes import SOME, UNKNOWN, Vague, has_plain
from typedtensor.mypy_plugin.hooks import containers, conversions, ops
from typedtensor.mypy_plugin.hooks.operands import Operands, read_operand
from typedtensor.mypy_plugin.inference import identities
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import is_self
from typedtensor.mypy_plugin.terms.reading import (
    UNTRACKED,
    as_instance_of,
    field_names,
    is_formula,
    is_from_library,
    mentions_plain,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import arms, parts, rewrite

OF_TENSORS: Final = ("shape", "T", "mT", "real", "imag", "ndim")


def of_tensor(name: str, site: Site, access: AttributeContext) -> Type:
    if name == "shape":
        return _shape(site, access)
    if name == "ndim":
        return _rank(site, access)
    receiver = site.node.expr if isinstance(site.node, MemberExpr) else None
    operands = Operands([read_operand(site, receiver, access.type)], {})
    return ops.apply(ops.Op(name, f".{name}"), site, operands, access.default_attr_type)


def simplified(site: Site, access: AttributeContext) -> Type:
    """`Attention(64).qkv` is a `Linear[64, Mul[3, 64]]` until this works it out.

    A size that one method named and stored means nothing in another, where it is untracked.
    """

    def out_of_scope(part: ProperType) -> Type | None:
        if isinstance(part, CallableType):
            return part
        if isinstance(part, UnpackType) and site.is_out_of_scope(get_proper_type(part.type)):
            return UnpackType(site.write.shape(ANY_SHAPE))
        if not site.is_out_of_scope(part):
            return None
        is_shape = as_instance_of(part, "builtins.tuple")
        return site.write.shape(ANY_SHAPE) if is_shape else site.write.instance(UNTRACKED)

    def within_library_types(part: ProperType) -> Type | None:
        if isinstance(part, CallableType):
            # A decorated method is an attribute too, and has variables of its own.
            return part
        return rewrite(part, out_of_scope) if is_from_library(part) else None

    declared = containers.reassigned(site, access) if access.is_lvalue else access.default_attr_type
    declared = conversions.of_attribute(site, access, declared)
    found = list(parts(declared))
    formulas = [*filter(is_formula, found)]
    if any(site.is_out_of_scope(part) for part in found):
        declared = rewrite(declared, within_library_types)
    if any(map(mentions_plain, formulas)) and not _keeps_plain_sizes(site, access):
        declared = site.write.without_plain(declared, kept={*parts(access.type)})
    return site.write.simplified(declared) if formulas else declared


def _keeps_plain_sizes(site: Site, access: AttributeContext) -> bool:
    """A constructor's arguments are one size each for one object, and unrelated for another."""
    node = site.node
    return isinstance(node, MemberExpr) and is_self(node.expr) and identities.is_fixed(site, node)


def of_result(name: str, access: AttributeContext) -> Type:
    """A rule sharpens the items of a named tuple, but mypy reads a field from its class."""
    result = access.type
    if isinstance(result, TupleType) and name in (fields := field_names(result)):
        return result.items[fields.index(name)]
    return access.default_attr_type


def _rank(site: Site, access: AttributeContext) -> Type:
    """Where `x.ndim == 2` tells the members of a union apart, it is a literal, and narrows `x`."""
    node = site.node
    # To narrow, mypy looks the attribute up again with `x` as the place.
    tensor = node.expr if isinstance(node, MemberExpr) and node.name == "ndim" else node
    whole = site.recorded_type(tensor) if isinstance(tensor, Expression) else None
    if not isinstance(whole, UnionType):
        return access.default_attr_type
    shapes = [found.shape if (found := read_tensor(arm)) else ANY_SHAPE for arm in arms(whole)]
    ranks = {len(shape) for shape in shapes} if all(map(is_ranked, shapes)) else set()
    for left, right in site.scope.equalities:
        match left, right:
            case MemberExpr(name="ndim"), IntExpr(value=rank) if left.expr is tensor:
                if rank in ranks and len(ranks) > 1:
                    own = {len(spec.shape) for spec in map(read_tensor, arms(access.type)) if spec}
                    return UnionType.make_union([*map(site.write.literal, sorted(own))])
    return access.default_attr_type


def _shape(site: Site, access: AttributeContext) -> Type:
    """The shape as a value, whose untracked sizes are still integers."""
    spec = read_tensor(access.type)
    if spec is None or not any(a in (SOME, UNKNOWN, ANY_AXES) or has_plain(a) for a in spec.shape):
        return access.default_attr_type
    write = site.write
    if len(spec.shape) > 1 or not isinstance(spec.shape[0], Segment):
        values = {write.size(size): write.size_value(size) for size in Vague}
        return rewrite(write.without_plain(write.shape(spec.shape)), values.get)
    return write.instance("builtins.tuple", write.size_value(UNKNOWN))
