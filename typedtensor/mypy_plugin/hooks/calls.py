"""Calls of functions, methods and classes that are generic in sizes, shapes or dtypes."""

from collections.abc import Iterator
from functools import cached_property
from typing import Final, Self

from mypy import nodes
from mypy.expandtype import expand_type
from mypy.nodes import Expression
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.typeops import type_object_type
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    TypeVarId,
    TypeVarLikeType,
    TypeVarTupleType,
    TypeVarType,
    get_proper_type,
)

from typedtensor._rules.catalog import REFUSALS
from typedtensor._rules.refusals import reworded
from typedtensor._rules.shapes import ANY_SHAPE, leading_sizes
from typedtensor.mypy_plugin.advice import coincidence, untracked
from typedtensor.mypy_plugin.hooks import constructors, conversions, jaxtyping, layers
from typedtensor.mypy_plugin.inference import declared_sizes
from typedtensor.mypy_plugin.inference.binding import Binder
from typedtensor.mypy_plugin.inference.values import Values
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals import defaults
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.source.syntax import is_none
from typedtensor.mypy_plugin.terms import placeholders, reading
from typedtensor.mypy_plugin.terms.reading import as_instance_of, is_tensor
from typedtensor.mypy_plugin.terms.trees import ANY, class_name, is_size_variable, parts

# Protocols `P[X, Y]` that stand for a method from X to Y.
_MAPPING_METHODS: Final = {
    reading.LAYER: "__call__",
    "typedtensor._compare.TensorCompare": "eq",
}
# What these are not given, they take from the object that they copy.
_COPYING: Final = ("replace of ", "_replace of ", "__replace__ of ")


def signature(name: str, site: Site, call: FunctionSigContext | MethodSigContext) -> CallableType:
    declared = call.default_signature
    if not _concerns_tensors(site, declared, call.args):
        return declared
    if isinstance(call, MethodSigContext):
        declared = conversions.of_method(site, call.type, declared)
    callee: Type | None = None
    if isinstance(call, MethodSigContext) and isinstance(call.type, Instance):
        member = call.type.type.get(name)
        callee = member.type if member else None
    elif isinstance(site.node, nodes.CallExpr):
        callee = site.recorded_type(site.node.callee)
    return specialized(site, declared, call.args, isinstance(get_proper_type(callee), Overloaded))


def _concerns_tensors(
    site: Site, signature: CallableType, arguments: list[list[Expression]]
) -> bool:
    """Whether a call is the plugin's business. `TypeVar("N", bound=int)` alone does not say so."""
    if reading.mentions_library(signature):
        return True
    if not site.imports_library:
        return False
    classes = [part.type for part in parts(signature) if isinstance(part, Instance)]
    variables = [variable for info in classes for variable in info.defn.type_vars]
    variables += signature.variables if signature.is_type_obj() else ()
    return any(map(is_size_variable, variables)) or bool(_omitted(signature, arguments))


def specialized(
    site: Site, signature: CallableType, arguments: list[list[Expression]], is_overload: bool
) -> CallableType:
    """The signature with this call's sizes put in. What does not fit is reported.

    An overload that does not fit is only made to fail, so that mypy goes on to the next.
    """
    if site.has_loaded("jaxtyping") or signature.name == "__call__ of Layer":
        signature = placeholders.as_variables(site.write, jaxtyping.as_called(signature))
    site = site.anew()
    if is_overload:
        return _Call(site, signature, arguments, World()).as_overload()
    name = f'the call of "{signature.name.partition(" ")[0]}"' if signature.name else "the call"
    verdict = judge(site, lambda world: _Call(site, signature, arguments, world).bound(), name)
    if verdict.error:
        site.refuse(verdict.error)
    result = verdict.result(lambda call: call.concrete.ret_type)
    if result is None:
        return _Call(site, signature, arguments, World()).unchecked()
    given = [expression for expressions in arguments for expression in expressions]
    coincidence.check(site, name, verdict, lambda: map(Values(site.anew()).of, given))
    if reading.mentions_plain(result):
        site.make_room_for(result)
    if untracked.is_wanted(site) and result != signature.ret_type and not signature.is_type_obj():
        untracked.check_call(site, name, given, result)
    return verdict.passed[0].results[0].concrete.copy_modified(ret_type=result)


def unannounced(site: Site, call: FunctionContext | MethodContext) -> Type:
    """The result of a call for which no signature hook fires, such as `super().grow(x)`."""
    node, result = site.node, call.default_return_type
    if not isinstance(node, nodes.CallExpr) or isinstance(node.callee, nodes.NameExpr):
        return result
    is_doubtful = any(map(is_tensor, parts(result))) or (site.imports_library and site.complaints())
    if not is_doubtful and (all(call.args) or not site.imports_library):
        return result
    declared = site.infer(node.callee)
    if not isinstance(declared, CallableType) or len(declared.arg_types) != len(call.args):
        return site.write.simplified(result)
    if not is_doubtful and not _omitted(declared, call.args):
        return result
    return site.check_again(node, specialized(site, declared, call.args, is_overload=False))


def result_of(
    site: Site, callee: ProperType, inputs: list[Type], method: str | None = None
) -> Type | None:
    """What a function or object gives for inputs of these types; None if it takes no such."""
    if isinstance(callee, CallableType) and method is None:
        # A function that is a mere value has no name by which a hook could find it.
        given: list[list[Expression]] = [[] for _ in callee.arg_types]
        for expressions, kind, type_ in zip(given, callee.arg_kinds, inputs, strict=False):
            expressions += [nodes.TempNode(type_)] if kind.is_positional() else []
        if _concerns_tensors(site, callee, given):
            callee = specialized(site, callee, given, is_overload=False)
    return site.try_call(callee, inputs, method)


class _Call:
    def __init__(
        self, site: Site, signature: CallableType, arguments: list[list[Expression]], world: World
    ):
        self._site = site
        self._signature = signature
        self._arguments = arguments
        self._formals = list(signature.arg_types)
        self._free = _tensor_variables(signature)
        self._binder = Binder(site, self._free, world)
        self._known: dict[TypeVarId, Type] = {}
        self._passed = list(self._each_passed())

    def bound(self) -> Self:
        """Match all the arguments. Raises as rules do."""
        self._bind_values()
        self._bind_defaults()
        self._bind_callables()
        self._binder.bindings.finish()
        self._check_result()
        return self

    def as_overload(self) -> CallableType:
        try:
            return self.bound().concrete
        except REFUSALS:
            return self._substituted(list(self._signature.arg_types), self._binder.solution())

    def unchecked(self) -> CallableType:
        """The signature for a call that is refused, so that no second error follows."""
        return self._substituted([ANY] * len(self._formals), {})

    @cached_property
    def concrete(self) -> CallableType:
        site, signature = self._site, self._signature
        solution = self._binder.solution() | self._known
        if not signature.is_type_obj():
            return self._substituted(self._formals, solution)
        solution |= layers.constructor_arguments(site, signature, self._arguments)
        solution |= constructors.widened_as_expected(site, signature.ret_type, self._free)
        concrete = self._substituted(self._formals, solution)
        constructors.check(site, concrete.ret_type)
        return concrete.copy_modified(ret_type=constructors.like_the_rest(site, concrete.ret_type))

    def _each_passed(self) -> Iterator[tuple[int, Expression, str]]:
        """Each parameter's place with an argument for it, and what messages call that."""
        for place, given in enumerate(self._arguments):
            name = self._signature.arg_names[place]
            source = f'argument "{name}"' if name else f"argument {place + 1}"
            for expression in given:
                if not isinstance(expression, nodes.LambdaExpr):
                    yield place, expression, source

    def _bind_values(self) -> None:
        spread = set[Expression]()
        for place, expression, source in self._passed:
            declared = self._signature.arg_types[place]
            if not self._is_matched(declared):
                continue
            if not self._site.is_starred(expression):
                self._formals[place] = self._binder.argument(declared, expression, source)
            elif expression not in spread:
                spread.add(expression)
                self._bind_starred(expression)

    def _bind_defaults(self) -> None:
        for name, declared, default in _omitted(self._signature, self._arguments):
            if isinstance(factory := get_proper_type(default), CallableType):
                # `Config()`, which has defaults of its own.
                default = result_of(self._site, _class_object(factory.ret_type), []) or ANY
            self._binder.default(declared, default, f'the default for "{name}"')

    def _bind_starred(self, expression: Expression) -> None:
        places = [place for place, given, _ in self._passed if given is expression]
        whole = self._site.infer(expression)
        if isinstance(whole, TupleType) and len(whole.items) == len(places):
            items = whole.items
        elif iterable := as_instance_of(whole, "typing.Sequence"):
            items = [iterable.args[0]] * len(places)
        elif (tensor := reading.read_tensor(whole)) and leading_sizes(tensor.shape):
            items = [self._site.write.tensor(tensor.with_shape(tensor.shape[1:]))] * len(places)
        else:
            return
        for place, item in zip(places, items, strict=True):
            declared = self._signature.arg_types[place]
            self._formals[place] = self._binder.value(declared, item, f"argument {place + 1}")

    def _is_matched(self, declared: Type) -> bool:
        return not isinstance(get_proper_type(declared), CallableType) and any(
            isinstance(part, TypeVarLikeType | LiteralType)
            or (isinstance(part, Instance) and (part.args or part.type.is_newtype))
            for part in parts(declared)
        )

    def _bind_callables(self) -> None:
        """Call each function, layer or comparable argument as the callee would."""
        for place, expression, source in self._passed:
            declared = get_proper_type(self._signature.arg_types[place])
            method = _MAPPING_METHODS.get(class_name(declared))
            if isinstance(declared, Instance) and method:
                inputs, output = [declared.args[0]], declared.args[1]
            elif isinstance(declared, CallableType) and set(declared.arg_kinds) <= {nodes.ARG_POS}:
                inputs, output = declared.arg_types, declared.ret_type
            else:
                continue
            if self._site.is_starred(expression) or (given := self._known_inputs(inputs)) is None:
                continue
            result = result_of(self._site, self._site.infer(expression), given, method)
            if result is None:
                continue
            if self._is_unsolved(output) and isinstance(output, TypeVarType):
                self._known[output.id], relaxed = result, ANY
            else:
                relaxed = self._binder.value(output, result, f"the result of {source}")
            if isinstance(declared, Instance):
                self._formals[place] = declared.copy_modified(args=[ANY, relaxed])
            else:
                self._formals[place] = _taking_anything(declared, relaxed)

    def _known_inputs(self, inputs: list[Type]) -> list[Type] | None:
        """The types that a callable argument will be given, if the other arguments tell."""
        self._binder.bindings.finish()
        found = dict(self._known)
        for place, expression, _ in self._passed:
            declared = self._signature.arg_types[place]
            is_input = declared in inputs and not self._site.is_starred(expression)
            if is_input and isinstance(declared, TypeVarType) and self._is_unsolved(declared):
                found.setdefault(declared.id, self._site.infer(expression))
        solution = self._binder.solution() | found
        needed = {
            part.id
            for type_ in inputs
            for part in parts(type_)
            if part in self._signature.variables and isinstance(part, TypeVarLikeType)
        }
        if not needed <= solution.keys():
            return None
        self._known = found
        return [self._site.write.simplified(expand_type(type_, solution)) for type_ in inputs]

    def _is_unsolved(self, type_: Type) -> bool:
        """Whether this is a variable of the callee's that is neither a size nor solved yet."""
        return (
            isinstance(type_, TypeVarType)
            and type_ in self._signature.variables
            and type_ not in self._free
            and type_.id not in self._known
        )

    def _check_result(self) -> None:
        """A `Broadcast` in the result is a claim about the arguments."""
        for part in parts(self._signature.ret_type):
            if class_name(part) == reading.BROADCAST:
                try:
                    self._binder.bindings.shape(reading.read_shape(part))
                except REFUSALS as error:
                    raise reworded(error, f"the call {error}") from None

    def _substituted(self, formals: list[Type], solution: dict[TypeVarId, Type]) -> CallableType:
        signature, write = self._signature.copy_modified(arg_types=formals), self._site.write
        for variable in self._free:
            if variable.id not in solution and not self._is_left_to_mypy(variable, formals):
                solution[variable.id] = self._unsolved(variable, solution)
        left = [variable for variable in signature.variables if variable.id not in solution]
        concrete = write.simplified(expand_type(signature, solution).copy_modified(variables=left))
        assert isinstance(concrete, CallableType)
        if isinstance(result := get_proper_type(concrete.ret_type), CallableType):
            # With a name like this, `tt.grad(f)(x)` reaches `unannounced`.
            return concrete.copy_modified(ret_type=result.with_name(f"result of {signature.name}"))
        if any(part in self._free for part in parts(signature.ret_type)):
            meant = declared_sizes.result_as_meant(self._site, concrete.ret_type)
            return concrete.copy_modified(ret_type=self._site.lenient(meant))
        return concrete

    def _is_left_to_mypy(self, variable: TypeVarLikeType, formals: list[Type]) -> bool:
        """Whether only a callable argument can tell what the variable is."""
        return any(
            isinstance(part, CallableType) or class_name(part) in _MAPPING_METHODS
            for formal, given in zip(formals, self._arguments, strict=True)
            if given
            for part in parts(formal)
            if variable in parts(part)
        )

    def _unsolved(self, variable: TypeVarLikeType, solution: dict[TypeVarId, Type]) -> Type:
        is_given = any(
            given and variable in parts(formal) and not is_none(given[0])
            for formal, given in zip(self._signature.arg_types, self._arguments, strict=True)
        )
        if variable.has_default() and not is_given and isinstance(variable, TypeVarType):
            return expand_type(variable.default, solution)
        if isinstance(variable, TypeVarTupleType) or as_instance_of(variable, "builtins.tuple"):
            return self._site.write.shape(ANY_SHAPE)
        layers_made = [p for p in parts(self._signature.ret_type) if class_name(p) == reading.LAYER]
        if not is_given and is_size_variable(variable) and layers_made:
            # The batch size of `def mlp(...) -> Layer[X, Y]` is for each call of the layer to say.
            write = self._site.write
            return write.instance(reading.OPEN, write.literal(variable.name))
        return self._site.write.instance(reading.UNTRACKED)


def _omitted(
    signature: CallableType, arguments: list[list[Expression]]
) -> list[tuple[str | None, Type, Type]]:
    """The name, the declared type and the default of each size or dtype that a call leaves out."""
    if (signature.name or "").startswith(_COPYING):
        return []
    return [
        (name, *found)
        for name, formal, given in zip(
            signature.arg_names, signature.arg_types, arguments, strict=False
        )
        if not given
        for found in defaults.carried(formal)
    ]


def _tensor_variables(signature: CallableType) -> list[TypeVarLikeType]:
    """The variables that stand for sizes, shapes and dtypes."""
    if all(map(_is_size_or_dtype, signature.variables)):
        return list(signature.variables)
    in_tensors = {
        inner.id
        for part in parts(signature)
        if is_tensor(part)
        for inner in parts(part)
        if isinstance(inner, TypeVarLikeType)
    }
    return [
        variable
        for variable in signature.variables
        if variable.id in in_tensors or _is_size_or_dtype(variable)
    ]


def _is_size_or_dtype(variable: Type) -> bool:
    return is_size_variable(variable) or as_instance_of(variable, reading.DTYPE) is not None


def _class_object(instance: Type) -> ProperType:
    proper = get_proper_type(instance)
    return type_object_type(proper.type) if isinstance(proper, Instance) else ANY


def _taking_anything(function: CallableType, result: Type) -> CallableType:
    return function.copy_modified(arg_types=[ANY] * len(function.arg_types), ret_type=result)
