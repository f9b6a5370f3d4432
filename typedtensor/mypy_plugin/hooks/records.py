"""`dataclasses.replace`, which may give a record other sizes."""

from typing import Final

from mypy.argmap import map_actuals_to_formals
from mypy.expandtype import expand_type
from mypy.nodes import CallExpr
from mypy.plugin import FunctionSigContext
from mypy.plugins.dataclasses import replace_function_sig_callback
from mypy.types import CallableType, Instance, Type, get_proper_type
from mypy.typevars import fill_typevars

from typedtensor.mypy_plugin.hooks import calls
from typedtensor.mypy_plugin.internals.classes import dataclass_fields
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.trees import ANY, is_size_variable, parts

REPLACE: Final = "dataclasses.replace"


def replaced(site: Site, call: FunctionSigContext) -> CallableType:
    """A size is bound anew if every field that has it is replaced."""
    fixed, node = replace_function_sig_callback(call), site.node
    old = get_proper_type(fixed.ret_type)
    if not (site.imports_library and isinstance(old, Instance) and isinstance(node, CallExpr)):
        return fixed
    fields = dataclass_fields(old.type)
    if fields is None or old.type.has_type_var_tuple_type:
        return fixed
    given, kept = set[Type](), set[Type]()
    for name, field in zip(fields.arg_names, fields.arg_types, strict=True):
        (given if name in node.arg_names else kept).update(parts(field))
    variables = old.type.defn.type_vars
    free = [variable for variable in variables if is_size_variable(variable)]
    free = [variable for variable in free if variable in given - kept]
    if not free:
        return fixed
    others = {v.id: size for v, size in zip(variables, old.args, strict=True) if v not in free}
    generic = fixed.copy_modified(
        arg_types=[ANY, *(expand_type(field, others) for field in fields.arg_types)],
        ret_type=expand_type(fill_typevars(old.type), others),
        variables=free,
    )
    places = map_actuals_to_formals(
        node.arg_kinds, node.arg_names, generic.arg_kinds, generic.arg_names, lambda place: ANY
    )
    arguments = [[node.args[place] for place in formal] for formal in places]
    return calls.specialized(site, generic, arguments, is_overload=False)
