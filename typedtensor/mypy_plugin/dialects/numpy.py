"""What NumPy needs beyond its tables: ufuncs are objects, and an array may change in place."""

from collections.abc import Callable
from functools import partial
from typing import Final

from mypy import nodes
from mypy.plugin import AttributeContext, ClassDefContext, MethodSigContext
from mypy.types import CallableType, Instance, TupleType, Type

from typedtensor._rules.specs import TensorSpec
from typedtensor.mypy_plugin.dialects.fields import read_field
from typedtensor.mypy_plugin.dialects.tables import Tables, answered, written_arguments
from typedtensor.mypy_plugin.hooks import ops
from typedtensor.mypy_plugin.internals.classes import promote
from typedtensor.mypy_plugin.internals.site import Answer, Site
from typedtensor.mypy_plugin.source.syntax import full_name, receiver
from typedtensor.mypy_plugin.terms.arrays import array_type
from typedtensor.mypy_plugin.terms.arrays.numpy import STATIC
from typedtensor.mypy_plugin.terms.reading import literal_value, read_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, parts

_UFUNCS: Final = "numpy._typing._ufunc."
_SCIPYS_UFUNCS: Final = "scipy.special._ufuncs."
_RESHAPING: Final = ("numpy.ndarray.shape", "numpy.ndarray.dtype")


class NumPyTables(Tables):
    def claims(self, fullname: str) -> bool:
        if fullname.startswith("scipy."):
            is_ufunc = fullname.startswith(_SCIPYS_UFUNCS) and fullname.endswith(".__call__")
            return is_ufunc or self.function_path(fullname) is not None
        return super().claims(fullname) or fullname.startswith(STATIC)

    def class_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        return _pass_for_an_array if fullname == f"{STATIC}.Scalar" else None

    def held(self, site: Site, access: AttributeContext, found: Type) -> Type:
        if not any(array_type(part) is self.array_type for part in parts(found)):
            return found
        return read_field(site, access, found, partial(self.untracked, site)).type

    def method_signature(self, fullname: str) -> Answer | None:
        name = fullname.rpartition(".")[2]
        if fullname.startswith(_UFUNCS) or name == "__call__":
            return partial(self._call_object, name)
        if fullname == "numpy.ndarray.resize":
            return _resized
        answer = super().method_signature(fullname)
        return partial(_call_operator, answer) if name in ops.OPERATORS else answer

    def attribute(self, fullname: str) -> Answer | None:
        answer = super().attribute(fullname)
        return partial(_set_or_read, answer) if answer and fullname in _RESHAPING else answer

    def _member_path(self, fullname: str) -> str | None:
        is_scalar = fullname.startswith(STATIC)
        return (
            f"ndarray.{fullname.rpartition('.')[2]}"
            if is_scalar
            else super()._member_path(fullname)
        )

    def _call_object(self, method: str, site: Site, call: MethodSigContext) -> CallableType:
        """A ufunc's type holds its name. Some stubs declare `zeros` as an object too."""
        called, callee = call.type, getattr(site.node, "callee", None)
        is_named = isinstance(called, Instance) and called.type.fullname.startswith(_UFUNCS)
        name = literal_value(called.args[0]) if isinstance(called, Instance) and is_named else ""
        path = callee and self.function_path(full_name(callee))
        path = path or f"{name}.{method}".removesuffix(".__call__")
        if path not in self.dialect.functions:
            return call.default_signature
        return answered(site, call, lambda: self.result(path, site, written_arguments(site, call)))


def _pass_for_an_array(definition: ClassDefContext) -> None:
    no_axes = TupleType([], definition.api.named_type("builtins.tuple", [ANY]))
    promote(definition.cls.info, definition.api.named_type("numpy.ndarray", [no_axes, ANY]))


def _call_operator(answer: Answer | None, site: Site, call: MethodSigContext) -> Type:
    signature = ops.before_array_operator(site, call)
    return answer(site, call) if answer and signature is call.default_signature else signature


def _resized(site: Site, call: MethodSigContext) -> CallableType:
    _forget(site, receiver(site.node), call.type)
    return call.default_signature


def _set_or_read(answer: Answer, site: Site, access: AttributeContext) -> Type:
    if access.is_lvalue and isinstance(site.node, nodes.MemberExpr):
        _forget(site, site.node.expr, access.type)
        return ANY
    return answer(site, access)


def _forget(site: Site, target: nodes.Expression | None, held: Type) -> None:
    """From here on, an array that has been given another shape or dtype in place is untracked."""
    is_variable = isinstance(target, nodes.NameExpr) and isinstance(target.node, nodes.Var)
    if target and read_tensor(held) and (is_variable or site.has_inferred(target, held)):
        site.widen(target, site.lenient(site.write.tensor(TensorSpec(library="numpy"))))
