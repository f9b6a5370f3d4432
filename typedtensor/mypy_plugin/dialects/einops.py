"""Calls of einops on tensors. Its signatures say `T -> T`, and its patterns say what is true."""

from typing import Final

from mypy import nodes
from mypy.expandtype import expand_type
from mypy.nodes import Expression
from mypy.plugin import FunctionContext, FunctionSigContext
from mypy.types import CallableType, Instance, TupleType, Type, get_proper_type

from typedtensor._rules import catalog
from typedtensor._rules.einops import MORE_LENGTHS
from typedtensor._rules.shapes import ANY_SHAPE
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import ANY_DTYPE, TensorSpec
from typedtensor.mypy_plugin.advice import untracked
from typedtensor.mypy_plugin.hooks import foreign, ops
from typedtensor.mypy_plugin.hooks.operands import Operands, read_operand
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import full_name
from typedtensor.mypy_plugin.terms.reading import (
    either_tensor,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import ANY, parts

_FUNCTIONS: Final = {
    "einops.einops": ("rearrange", "reduce", "repeat", "einsum", "parse_shape"),
    "einops.packing": ("pack", "unpack"),
    "einops.array_api": ("rearrange", "reduce", "repeat", "pack", "unpack"),
}
# The array API's functions share the others' rules, unless the catalog has one of their own.
OPS: Final = {
    fullname: ops.Op(fullname if fullname in catalog.RULES else f"einops.{name}", name)
    for module, names in _FUNCTIONS.items()
    for name in names
    for fullname in [f"{module}.{name}"]
}


def signature(site: Site, call: FunctionSigContext) -> CallableType:
    """The signature with nothing left to infer, if the call is on tensors.

    mypy would solve `T` from the type that is expected of the result, and blame the argument.
    """
    declared, inputs = call.default_signature, _inputs(site, call.args)
    if not inputs:
        return foreign.signature(site, call)
    some = site.write.tensor(inputs[0].with_shape(ANY_SHAPE).with_dtype(ANY_DTYPE))
    result = expand_type(declared.ret_type, {variable.id: some for variable in declared.variables})
    erased = expand_type(declared, {variable.id: ANY for variable in declared.variables})
    return erased.copy_modified(ret_type=result, variables=[])


def call(op: ops.Op, site: Site, call: FunctionContext) -> Type:
    declared = call.default_return_type
    if not _inputs(site, call.args):
        return foreign.result(op.shown, site, call)
    operands = _operands(site, call)
    if op.shown == "unpack":
        return _unpacked(op, site, operands, declared)
    return ops.apply(op, site, operands, declared)


def _inputs(site: Site, arguments: list[list[Expression]]) -> list[TensorSpec]:
    """The tensors in the first argument, which may be a sequence of them."""
    match arguments:
        case [[nodes.ListExpr() | nodes.TupleExpr() as display], *_]:
            # mypy may join the items' types to one that is no tensor.
            items = [i.expr if isinstance(i, nodes.StarExpr) else i for i in display.items]
        case [[first], *_]:
            items = [first]
        case _:
            return []
    found = (part for item in items for part in parts(site.infer(item)))
    return [spec for part in found if (spec := read_tensor(part))]


def _operands(site: Site, call: FunctionContext) -> Operands | None:
    """As `read_arguments`, but with what syntax tells of strings, `**sizes` and packed shapes."""
    operands = Operands([], {})
    for formal in zip(call.args, call.arg_types, call.arg_kinds, call.arg_names, strict=True):
        for expression, type_, kind, name in zip(*formal, strict=True):
            if kind == nodes.ARG_STAR:
                return None
            if kind == nodes.ARG_STAR2:
                operands.options.update(_lengths(site, expression))
                continue
            value = _packed_shapes(site, expression) or read_operand(site, expression, type_)
            if name is None:
                operands.args.append(value)
            else:
                operands.options[name] = value
    return operands


def _lengths(site: Site, mapping: Expression) -> dict[str, object]:
    """The sizes in `**parse_shape(x, pattern)` or `**{"h": h}`."""
    values = Values(site)
    if isinstance(mapping, nodes.DictExpr):
        named = {key and values.of(key): values.of(value) for key, value in mapping.items}
        if all(isinstance(key, str) for key in named):
            return {str(key): value for key, value in named.items()}
    parsed = _result_of("parse_shape", mapping, values)
    return parsed if isinstance(parsed, dict) else {MORE_LENGTHS: UNKNOWN}


def _packed_shapes(site: Site, name: Expression) -> object:
    """What `shapes` holds after `packed, shapes = pack(...)`; None for any other expression."""
    variable = name.node if isinstance(name, nodes.NameExpr) else None
    if not isinstance(variable, nodes.Var):
        return None
    definition = site.scope.only_definition(variable)
    if not definition or definition.path != (1,):
        return None
    result = _result_of("pack", definition.value, Values(site, site.recorded_type))
    # It is a list, which anything else might change.
    is_intact = isinstance(result, tuple) and site.scope.is_only_passed_to(variable, "unpack")
    return result[1] if isinstance(result, tuple) and is_intact else None


def _result_of(function: str, expression: Expression, values: Values) -> object:
    """What the rule gives for another call of einops, whose refusal is reported at that call."""
    if not isinstance(expression, nodes.CallExpr):
        return None
    op = OPS.get(full_name(expression.callee))
    if op is None or op.shown != function or any(kind.is_star() for kind in expression.arg_kinds):
        return None
    given = list(zip(expression.arg_names, map(values.of, expression.args), strict=True))
    try:
        return catalog.apply(
            op.rule,
            [value for name, value in given if name is None],
            {name: value for name, value in given if name is not None},
        )
    except catalog.REFUSALS:
        return None


def _unpacked(op: ops.Op, site: Site, operands: Operands | None, declared: Type) -> Type:
    """`unpack` gives a list, whose items have their own types where it is taken apart at once."""
    outline = get_proper_type(declared)
    if not isinstance(outline, Instance) or operands is None:
        return site.lenient(declared)
    result = ops.apply(op, site, operands, site.write.instance("builtins.tuple", *outline.args))
    is_taken_apart = site.scope.is_unpacked(site.node) or site.scope.is_indexed(site.node)
    if is_taken_apart and isinstance(get_proper_type(result), TupleType):
        return result
    items = [spec for part in parts(result) if (spec := read_tensor(part))]
    if not items:
        return site.lenient(declared)
    listed = outline.copy_modified(args=[site.write.tensor(either_tensor(items))])
    if untracked.is_wanted(site):
        untracked.check_op(site, op.shown, [items], listed)
    return site.lenient(listed)
