"""Python's own functions, where they are given tensors or sizes."""

from functools import partial
from typing import Final

from mypy import nodes
from mypy.plugin import FunctionContext
from mypy.types import Instance, TupleType, Type, UnpackType, get_proper_type

from typedtensor._rules.sizes import Formula
from typedtensor.mypy_plugin.hooks import ops, scalars
from typedtensor.mypy_plugin.hooks.operands import Operands
from typedtensor.mypy_plugin.internals.site import Answer, Site
from typedtensor.mypy_plugin.terms.reading import (
    as_instance_of,
    is_tensor,
    literal_value,
    mentions_library,
    read_size,
    read_tensor,
)
from typedtensor.mypy_plugin.terms.trees import ANY, arms, class_name


def _converted(name: str, site: Site, call: FunctionContext) -> Type:
    """`float(x)` and the like, which need one element."""
    if read_tensor(_only_argument(call)):
        ops.call_function(ops.Op(name, f"{name}()"), site, call)
    return call.default_return_type


def _length(site: Site, call: FunctionContext) -> Type:
    """`len(x)` is an `int`, but where a size is expected it is that of the first axis."""
    if not read_tensor(_only_argument(call)):
        return call.default_return_type
    size, expected = ops.call_function(ops.Op("len", "len()"), site, call), site.expected_type
    is_wanted = expected is not None and isinstance(read_size(expected), Formula)
    return size if is_wanted and isinstance(read_size(size), Formula) else call.default_return_type


def _absolute(site: Site, call: FunctionContext) -> Type:
    if read_tensor(_only_argument(call)):
        return ops.call_function(ops.Op("abs", "abs"), site, call)
    return call.default_return_type


def _iterated(site: Site, call: FunctionContext) -> Type:
    """`zip(x, y)` and the like, which iterate through a protocol, out of the hooks' sight."""
    made = get_proper_type(call.default_return_type)
    sources = [type_ for types in call.arg_types for type_ in types]
    if not isinstance(made, Instance) or not made.args or not any(map(read_tensor, sources)):
        return made
    if any(kind.is_star() for kinds in call.arg_kinds for kind in kinds):
        return made

    def item(source: Type, declared: Type) -> Type:
        if (spec := read_tensor(source)) is None:
            return declared
        items = site.write.instance("typing.Iterator", declared)
        op = ops.METHODS["__iter__"]
        sharpened = get_proper_type(ops.apply(op, site.anew(), Operands([spec], {}), items))
        return sharpened.args[0] if isinstance(sharpened, Instance) else declared

    row = get_proper_type(made.args[0])
    if made.type.name == "zip" and isinstance(row, TupleType):
        return made.copy_modified(args=[row.copy_modified(items=[*map(item, sources, row.items)])])
    return made.copy_modified(args=[item(sources[0], row)]) if is_tensor(row) else made


def _zipped(site: Site, call: FunctionContext) -> Type:
    """`xs, ys = zip(*pairs)` keeps the type of each column."""
    match site.node:
        case nodes.CallExpr(args=[rows, *others], arg_kinds=[nodes.ARG_STAR, *kinds]) if (
            site.imports_library and len(others) == kinds.count(nodes.ARG_NAMED)
        ):
            sequence = as_instance_of(site.recorded_type(rows), "typing.Iterable")
            columns = _items(sequence.args[0]) if sequence else []
            if any(map(mentions_library, columns)) and site.scope.is_unpacked(site.node):
                write = site.write
                return write.tuple_of([write.instance("builtins.tuple", c) for c in columns])
    return _iterated(site, call)


def _as_tuple(site: Site, call: FunctionContext) -> Type:
    """`tuple(s.detach() for s in state)` is as long as `state`."""
    made = get_proper_type(call.default_return_type)
    match site.node:
        case nodes.CallExpr(args=[nodes.GeneratorExpr(sequences=[source], condlists=[[]])]):
            count = len(_items(site.recorded_type(source)))
            if count and isinstance(made, Instance) and read_tensor(made.args[0]):
                return site.write.tuple_of([made.args[0]] * count)
    return _iterated(site, call)


def _listed(site: Site, call: FunctionContext) -> Type:
    """`[d, 64, 64]` is a list of integers, though mypy joins `D` and `int` to `object`."""
    made, expected = get_proper_type(call.default_return_type), site.expected_type
    if not (isinstance(made, Instance) and class_name(made.args[0]) == "builtins.object"):
        return made
    items = [
        whole.args[0]
        if kind.is_star() and (whole := as_instance_of(type_, "typing.Iterable"))
        else type_
        for type_, kind in zip(call.arg_types[0], call.arg_kinds[0], strict=True)
    ]
    are_sizes = items and all(as_instance_of(item, "builtins.int") for item in items)
    is_asked_for = expected is not None and made in arms(expected)
    if are_sizes and not is_asked_for and site.imports_library:
        return made.copy_modified(args=[site.write.instance("builtins.int")])
    return made


def _summed(site: Site, call: FunctionContext) -> Type:
    """`sum(tensors)` is a tensor. The stubs add the 0 of an empty sum, which nobody tests for."""
    others = [arm for arm in arms(call.default_return_type) if literal_value(arm) != 0]
    return others[0] if len(others) == 1 and is_tensor(others[0]) else call.default_return_type


def _power(site: Site, call: FunctionContext) -> Type:
    is_real = {*scalars.argument_kinds(site, call)} in ({"floating"}, {"floating", "integer"})
    if is_real and scalars.is_open(site, call.default_return_type):
        return site.write.instance("builtins.float")
    return call.default_return_type


def _only_argument(call: FunctionContext) -> Type:
    return call.arg_types[0][0] if call.arg_types and len(call.arg_types[0]) == 1 else ANY


def _items(type_: Type) -> list[Type]:
    """The items of a tuple, if it has a fixed number of them."""
    proper = get_proper_type(type_)
    items = proper.items if isinstance(proper, TupleType) else []
    return [] if any(isinstance(item, UnpackType) for item in items) else items


ANSWERS: Final[dict[str, Answer]] = {
    **{
        f"builtins.{name}": partial(_converted, name)
        for name in ("bool", "float", "int", "complex")
    },
    **{f"builtins.{name}": _iterated for name in ("enumerate", "reversed", "list", "iter")},
    "builtins.abs": _absolute,
    "builtins.len": _length,
    "builtins.pow": _power,
    "builtins.sum": _summed,
    "builtins.tuple": _as_tuple,
    "builtins.zip": _zipped,
    "<list>": _listed,
}
