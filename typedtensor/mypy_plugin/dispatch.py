"""Which part of the plugin answers each of mypy's hooks."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Final, TypeAlias

from mypy import plugin as hooks
from mypy.nodes import CallExpr, IndexExpr, SymbolNode
from mypy.nodes import TypeAlias as AliasNode
from mypy.plugins.default import DefaultPlugin
from mypy.types import Type, get_proper_type

from typedtensor.mypy_plugin import (
    attributes,
    builtin_calls,
    calls,
    containers,
    hints,
    jaxtyping,
    layers,
    memory,
    ops,
    records,
    scalars,
    signatures,
    transforms,
)
from typedtensor.mypy_plugin.annotations import Reader
from typedtensor.mypy_plugin.reading import (
    MASKED,
    OPEN,
    SOME_SIZE,
    TENSOR,
    UNTRACKED,
    is_formula,
    read_tensor,
)
from typedtensor.mypy_plugin.sites import Answer, Site
from typedtensor.mypy_plugin.writing import Writer

Hook: TypeAlias = Callable[[Any], Any]

_OTHER_FUNCTIONS: Final[dict[str, Answer]] = {
    "typedtensor._autograd.custom.custom_op": transforms.custom_op,
    "typedtensor._autograd.gradients.grad": ops.call_gradients,
    ops.DIM: ops.call_dim,
    **builtin_calls.ANSWERS,
}
_SHARED_METHODS: Final = "typedtensor._methods.SharedMethods"
# mypy names a call that no signature hook has seen "grow of Net", or just "grow".
_UNANNOUNCED: Final = " of "


class Dispatcher:
    """Each public method gives the hook for a full name, or None to leave the name to mypy."""

    def __init__(self, plugin: hooks.Plugin) -> None:
        self._write = Writer(plugin.lookup_fully_qualified)
        self._default = DefaultPlugin(plugin.options)
        # These depend on the name alone, and mypy asks for every call and attribute.
        self.function_signature = cache(self._function_signature)
        self.function = cache(self._function)
        self.attribute = cache(self._attribute_hook)

    def class_hook(self, fullname: str) -> Hook | None:
        return _make_subtype_of_all if fullname in (UNTRACKED, SOME_SIZE, OPEN) else None

    def annotation(self, fullname: str, node: SymbolNode | None) -> Reader | None:
        memory.begin(self)
        if fullname in hints.FORMULAS:
            return partial(hints.formula, self._write, hints.FORMULAS[fullname])
        if fullname in jaxtyping.ANNOTATED:
            return partial(jaxtyping.annotated, self._write)
        if isinstance(node, AliasNode) and hints.has_formula(node):
            return partial(hints.alias, self._write)
        return None

    def _function_signature(self, fullname: str, is_foreign: bool) -> Hook | None:
        if fullname == records.REPLACE:
            return lambda ctx: records.replaced(Site(self._write, ctx.api, ctx.context), ctx)
        if is_foreign or self._default.get_function_signature_hook(fullname):
            return None
        if fullname in hints.TAKING_HINTS:
            return partial(self._signature, hints.giving_hint)
        if fullname in transforms.NAMES:
            return partial(
                self._signature, partial(transforms.signature, transforms.NAMES[fullname])
            )
        if fullname == ops.DIM or ops.function_op(fullname):
            return partial(self._signature, partial(signatures.erased, fullname.rpartition(".")[2]))
        return partial(self._signature, partial(calls.signature, fullname))

    def method_signature(self, fullname: str, is_foreign: bool) -> Hook | None:
        if fullname in containers.STORING:
            return partial(self._signature, partial(containers.storing, fullname))
        if ops.is_array_operator(fullname):
            return partial(self._signature, ops.before_array_operator)
        if is_foreign:
            return None
        answer = signatures.erased if self._library_method(fullname) else calls.signature
        return partial(self._signature, partial(answer, fullname.rpartition(".")[2]))

    def _function(self, fullname: str, is_foreign: bool) -> Hook | None:
        if answer := _OTHER_FUNCTIONS.get(fullname):
            return partial(self._result, answer)
        if op := ops.function_op(fullname):
            return partial(self._result, partial(ops.call_function, op))
        unannounced = partial(self._result, calls.unannounced)
        if _UNANNOUNCED in fullname or fullname.isidentifier():
            return unannounced
        if is_foreign or self._default.get_function_hook(fullname):
            return None
        # `Net[L[4]]()` goes by the name of its class.
        return _when_subscripted(unannounced)

    def method(self, fullname: str, is_foreign: bool) -> Hook | None:
        if fullname in scalars.METHODS:
            return lambda ctx: scalars.METHODS[fullname](
                Site(self._write, ctx.api, ctx.context), ctx
            )
        if fullname in scalars.ARITHMETIC:
            return self._arithmetic
        if fullname in containers.FETCHING:
            return partial(self._result, containers.fetched)
        if is_foreign:
            return None
        name, separator, _ = fullname.partition(_UNANNOUNCED)
        answer = partial(_unannounced_method, name) if separator else self._library_method(fullname)
        return partial(self._result, answer) if answer else None

    def _attribute_hook(self, fullname: str) -> Hook | None:
        owner, _, name = fullname.rpartition(".")
        if not owner.startswith("typedtensor."):
            return partial(self._attribute, attributes.simplified)
        if owner in (TENSOR, MASKED) and name in attributes.OF_TENSORS:
            return partial(self._attribute, partial(attributes.of_tensor, name))
        if owner == _SHARED_METHODS and name in ops.METHODS:
            return partial(self._attribute, partial(signatures.merged, name))
        if owner.startswith(ops.MODULES):
            return partial(attributes.of_result, name)
        return None

    def _library_method(self, fullname: str) -> Answer | None:
        """What answers a method of a tensor or a layer, be it called on a subclass."""
        owner, _, name = fullname.rpartition(".")
        if name not in ops.METHODS and name not in ("__call__", "tolist"):
            return None
        if owner in (TENSOR, MASKED):
            if name == "tolist":
                return scalars.as_lists
            return partial(ops.call_method, name) if name in ops.METHODS else None
        info = self._write.find_class(owner)
        definer = info.get_containing_type_info(name) if info else None
        if info is None or definer is None or not definer.fullname.startswith("typedtensor."):
            return None
        if info.has_base(TENSOR):
            return self._library_method(f"{TENSOR}.{name}")
        return layers.method(info, name)

    def _arithmetic(self, ctx: hooks.MethodContext) -> Type:
        # Asked first, since this is all the arithmetic on integers of a whole program.
        if (expected := ctx.api.type_context[-1]) and is_formula(get_proper_type(expected)):
            return scalars.size(Site(self._write, ctx.api, ctx.context), ctx)
        return ctx.default_return_type

    def _signature(self, answer: Answer, ctx: hooks.FunctionSigContext) -> Type:
        site = Site(self._write, ctx.api, ctx.context)
        return ctx.default_signature if site.is_in_library else answer(site, ctx)

    def _result(self, answer: Answer, ctx: hooks.FunctionContext | hooks.MethodContext) -> Type:
        site = Site(self._write, ctx.api, ctx.context)
        if site.is_in_library:
            return ctx.default_return_type
        # mypy comes back to a call for each overload that it tries, and each call around it.
        receiver = ctx.type if isinstance(ctx, hooks.MethodContext) else None
        question = (site.moment, receiver, ctx.default_return_type, *map(tuple, ctx.arg_types))
        answers = _answers()
        return answers.get(question) or answers.setdefault(question, answer(site, ctx))

    def _attribute(self, answer: Answer, ctx: hooks.AttributeContext) -> Type:
        site = Site(self._write, ctx.api, ctx.context)
        return ctx.default_attr_type if site.is_in_library else answer(site, ctx)


@memory.remembered
def _answers() -> dict[object, Type]:
    return {}


def _unannounced_method(name: str, site: Site, call: hooks.MethodContext) -> Type:
    if name in ops.METHODS and read_tensor(call.type):
        return ops.call_method(name, site, call)
    return calls.unannounced(site, call)


def _when_subscripted(hook: Hook) -> Hook:
    def filtered(call: hooks.FunctionContext) -> Any:
        node = call.context
        is_subscripted = isinstance(node, CallExpr) and isinstance(node.callee, IndexExpr)
        return hook(call) if is_subscripted else call.default_return_type

    return filtered


def _make_subtype_of_all(ctx: hooks.ClassDefContext) -> None:
    ctx.cls.info.fallback_to_any = True
