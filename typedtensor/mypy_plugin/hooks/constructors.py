"""A new instance of a class that is generic in its sizes, and the place where it is wanted."""

from collections.abc import Sequence

from mypy.nodes import INVARIANT
from mypy.types import Instance, Type, TypeVarId, TypeVarType, get_proper_type

from typedtensor.mypy_plugin.advice import untracked
from typedtensor.mypy_plugin.hooks import containers
from typedtensor.mypy_plugin.inference.binding import Binder
from typedtensor.mypy_plugin.inference.verdicts import World, judge
from typedtensor.mypy_plugin.internals.site import Site
from typedtensor.mypy_plugin.terms.reading import LAYER, is_tensor
from typedtensor.mypy_plugin.terms.trees import arms, class_name, is_size_variable


def widened_as_expected(site: Site, result: Type, free: Sequence[Type]) -> dict[TypeVarId, Type]:
    """`net: Net[int] = Net(4)` must hold, though `Net` is invariant."""
    made, wanted = get_proper_type(result), _wanted(site, result)
    if not isinstance(made, Instance) or is_tensor(made) or wanted is None:
        return {}
    return {
        variable.id: size
        for variable, size in zip(made.args, wanted.args, strict=False)
        if isinstance(variable, TypeVarType) and variable in free
        if class_name(size) == "builtins.int" and variable.variance == INVARIANT
    }


def like_the_rest(site: Site, result: Type) -> Type:
    """The first of `[Net(4), Net(8)]` takes the type of all, which mypy would join to a base."""
    made = get_proper_type(result)
    variables = made.type.defn.type_vars if isinstance(made, Instance) else ()
    is_invariant = any(is_size_variable(v) and v.variance == INVARIANT for v in variables)
    if is_invariant and _wanted(site, made) is None:
        for item in site.scope.later_items.get(site.node, ()):
            result = containers.in_common(site, result, site.infer(item)) or result
    return result


def check(site: Site, made: Type) -> None:
    untracked.check_construction(site, made)
    # A layer's plain signature is so vague that it passes for any `Layer[X, Y]`.
    expected = site.expected_type
    if isinstance(expected, Instance) and class_name(expected) == LAYER:
        given, promised = expected.args
        if result := site.try_call(made, [given], "__call__"):

            def attempt(world: World) -> None:
                binder = Binder(site, (), world)
                binder.value(promised, result, "the layer's result")
                binder.bindings.finish()

            if error := judge(site.anew(), attempt, "the layer").error:
                site.refuse(error)


def _wanted(site: Site, made: Type) -> Instance | None:
    """The instance of this very class that is expected here."""
    choices = arms(site.expected_type) if site.expected_type else []
    same = (arm for arm in choices if class_name(arm) == class_name(made))
    return next((arm for arm in same if isinstance(arm, Instance)), None)
