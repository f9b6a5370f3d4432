"""Python's own functions, where they are given tensors or sizes."""

from functools import partial
from typing import Final

from mypy import nodes
from mypy.plugin import FunctionContext
from mypy.types import Instance, TupleType, Type, UnpackType, get_proper_type

from typedtensor._rules.dialect import dialect_of
from typedtensor._rules.sizes import Formula
from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.hooks import ops, scalars
from typedtensor.mypy_plugin.hooks.operands import Operands, read_arguments, read_operand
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
        ops.call_function(ops.Op("bool" if name == "bool" else "item", f"{name}()"), site, call)
    return call.default_return_type


def _compared(name: str, site: Site, call: FunctionContext) -> Type:
    """`max(x, 0)` takes the truth of a comparison, and so needs one element."""
    match site.node:
        case nodes.CallExpr(args=[_, _, *_] as given, arg_kinds=kinds) if {*kinds} == {
            nodes.ARG_POS
        }:
            for argument in given:
                if read_tensor(type_ := site.recorded_type(argument)):
                    operands = Operands([read_operand(site, argument, type_)], {})
                    ops.apply(ops.Op("item", f"{name}()"), site.anew(), operands, ANY)
    return call.default_return_type


def _length(site: Site, call: FunctionContext) -> Type:
    """`len(x)` is an `int`, but where a size is expected it is that of the first axis."""
    if not read_tensor(_only_argument(call)):
        return call.default_return_type
    size, expected = ops.call_function(ops.Op("len", "len()"), site, call), site.expected_type
    is_wanted = expected is not None and isinstance(read_size(expected), Formula)
    return size if is_wanted and isinstance(read_size(size), Formula) else call.default_return_type


def _absolute(site: Site, call: FunctionContext) -> Type:
    if spec := read_tensor(_only_argument(call)):
        operands = read_arguments(site, call)
        return _of_library(site, spec, ops.Op("abs", "abs"), operands, call.default_return_type)
    return call.default_return_type


def _of_library(
    site: Site, spec: TensorSpec, op: ops.Op, operands: Operands | None, declared: Type
) -> Type:
    """One of our ops, or for another library's array its method of that name."""
    if spec.library == "typedtensor":
        return ops.apply(op, site, operands, declared)
    dialect = dialect_of(spec.library)
    special, plain = (f"{dialect.array}.{name}" for name in (f"__{op.rule}__", op.rule))
    rule = f"{spec.library}.{special if special in dialect.methods else plain}"
    return ops.apply(op._replace(rule=rule), site, operands, ANY)


def _iterated(site: Site, call: FunctionContext) -> Type:
    """`zip(x, y)` and the like, which iterate through a protocol, out of the hooks' sight."""
    made = get_proper_type(call.default_return_type)
    sources = [type_ for types in call.arg_types for type_ in types]
    if not isinstance(made, Instance) or not made.args or not any(map(read_tensor, sources)):
        return made
    if any(kind.is_star() for kinds in call.arg_kinds for kind in kinds):
        return made

    def item(given: nodes.Expression, source: Type, declared: Type) -> Type:
        if (spec := read_tensor(source)) is None:
            return declared
        items, own = site.write.instance("typing.Iterator", declared), site.anew()
        op, operands = ops.METHODS["__iter__"], Operands([read_operand(own, given, source)], {})
        sharpened = get_proper_type(_of_library(own, spec, op, operands, items))
        return sharpened.args[0] if isinstance(sharpened, Instance) else sharpened

    row, given = get_proper_type(made.args[0]), [e for each in call.args for e in each]
    if made.type.name == "zip" and isinstance(row, TupleType):
        items = [*map(item, given, sources, row.items)]
        return made.copy_modified(args=[row.copy_modified(items=items)])
    # mypy joins the rows of a union to `object`, and the stubs of other libraries say little.
    first = read_tensor(sources[0])
    is_foreign = first is not None and first.library != "typedtensor"
    has_rows = is_tensor(row) or len(arms(sources[0])) > 1 or is_foreign
    return made.copy_modified(args=[item(given[0], sources[0], row)]) if has_rows else made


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
    source = read_tensor(_only_argument(call))
    if source and source.library != "typedtensor" and not any(call.args[1:]):
        rows = Operands([source], {"axis": 0})
        return _of_library(site, source, ops.Op("sum", "sum()"), rows, ANY)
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
    **{
        f"math.{name}": partial(_converted, f"math.{name}")
        for name in ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "isnan")
    },
    **{f"builtins.{name}": partial(_compared, name) for name in ("min", "max")},
    "builtins.abs": _absolute,
    "builtins.len": _length,
    "builtins.pow": _power,
    "builtins.sum": _summed,
    "builtins.tuple": _as_tuple,
    "builtins.zip": _zipped,
    "<list>": _listed,
}
