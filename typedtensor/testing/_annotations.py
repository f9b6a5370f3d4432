"""Property tests whose inputs and whose property both come from annotations."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from inspect import Parameter
from typing import Any, TypeAlias, overload

import hypothesis
from hypothesis import strategies as st

from typedtensor import MaskedTensor, Tensor, nn
from typedtensor._checking.builder import Builder
from typedtensor._checking.checks import describe
from typedtensor._checking.contract import Contract
from typedtensor._checking.decorator import enforce
from typedtensor._checking.scopes import Scope
from typedtensor._hints.hint import tensor_class
from typedtensor._hints.states import START
from typedtensor.testing._drawing import Drawer

Test: TypeAlias = Callable[..., None]
Sizes: TypeAlias = Mapping[Any, int | st.SearchStrategy[int]]
Strategies: TypeAlias = Mapping[str, st.SearchStrategy[Any]]


@overload
def from_annotations(
    function: Callable[..., object],
    /,
    *,
    min_size: int = 0,
    max_size: int = 6,
    sizes: Sizes | None = None,
    elements: Strategies | None = None,
    arguments: Strategies | None = None,
) -> Test: ...
@overload
def from_annotations(
    *,
    min_size: int = 0,
    max_size: int = 6,
    sizes: Sizes | None = None,
    elements: Strategies | None = None,
    arguments: Strategies | None = None,
) -> Callable[[Callable[..., object]], Test]: ...
def from_annotations(
    function: Callable[..., object] | None = None,
    /,
    *,
    min_size: int = 0,
    max_size: int = 6,
    sizes: Sizes | None = None,
    elements: Strategies | None = None,
    arguments: Strategies | None = None,
) -> Any:
    """Make a Hypothesis test that calls `function` with arguments drawn from its annotations.

    Each name has one size across the arguments, and the result is checked against the return
    annotation. Sizes 0 and 1 and all-different sizes are favoured, and a failure shrinks to the
    smallest shapes. Parameters with neither an annotation nor a default, such as `self` and
    pytest's fixtures, stay parameters of the test.

    Parameters
    ----------
    function
        The function or module to test, or a test with annotated parameters.
    min_size, max_size
        The range of each size that is drawn.
    sizes
        A size or a strategy for some names, as in `{Heads: 4}`. jaxtyping's names are strings.
    elements
        A strategy for the values in some parameters' tensors: `{"labels": st.integers(0, 9)}`.
    arguments
        A strategy for some parameters as a whole. The other arguments follow their sizes.

    Examples
    --------
    >>> from typing import TypeVar
    >>> N, M = TypeVar("N", bound=int), TypeVar("M", bound=int)
    >>> def flip(x: tt.Tensor[tt.int8, tt.Shape[N, M]]) -> tt.Tensor[tt.int8, tt.Shape[M, N]]:
    ...     return x.T
    >>> test_flip = from_annotations(flip)
    >>> test_flip()
    """
    if not 0 <= min_size <= max_size:
        raise ValueError(
            f"from_annotations needs 0 <= min_size <= max_size, not {min_size} and {max_size}"
        )
    drawer = partial(Drawer, min_size=min_size, max_size=max_size, given=sizes or {})
    decorate = partial(_make_test, drawer=drawer, elements=elements or {}, given=arguments or {})
    return decorate if function is None else decorate(function)


def _make_test(
    function: Callable[..., object],
    drawer: Callable[[st.DrawFn], Drawer],
    elements: Strategies,
    given: Strategies,
) -> Test:
    if isinstance(function, nn.Module):
        function = function.__call__
    contract = Contract(function, Scope(function))
    parameters = contract.signature.parameters
    if unknown := (elements.keys() | given.keys()) - parameters.keys():
        raise TypeError(f"{contract.name}() has no parameter {', '.join(sorted(unknown))}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"from_annotations cannot run the asynchronous {contract.name}()")
    checked_function = enforce(function, lambda: contract)

    @st.composite
    def drawn_arguments(draw: st.DrawFn) -> dict[str, Any]:
        values = {name: draw(strategy) for name, strategy in given.items()}
        state = START
        for name in values:
            if name in contract.parameters:
                state = contract.parameters[name].apply(values[name], state)
        example = drawer(draw)
        example.sizes |= state.choices[0].sizes
        example.segments |= state.choices[0].segments
        example.dtypes |= state.choices[0].dtypes
        example.prepare_broadcasts(contract.shapes)
        for name, check in contract.parameters.items():
            if name not in values:
                example.elements = elements.get(name)
                values[name] = example.value(check)
        return values

    def test(*args: object, arguments: dict[str, Any], **fixtures: object) -> None:
        __tracebackhide__ = True
        hypothesis.note(", ".join(f"{name}: {describe(arguments[name])}" for name in arguments))
        call = contract.signature.bind_partial()
        call.arguments.update(zip((item.name for item in left), args, strict=False))
        call.arguments.update(fixtures | arguments)
        call.apply_defaults()
        result: Any = checked_function(*call.args, **call.kwargs)
        if inspect.isgeneratorfunction(function):
            list(result)

    update_wrapper(test, function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
    left = [
        parameter.replace(kind=Parameter.POSITIONAL_OR_KEYWORD)
        for name, parameter in parameters.items()
        if name not in (*contract.parameters, *given)
        and parameter.default is Parameter.empty
        and parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    ]
    drawn = Parameter("arguments", Parameter.KEYWORD_ONLY)
    vars(test)["__signature__"] = inspect.Signature([*left, drawn])
    return hypothesis.given(arguments=drawn_arguments())(test)


@st.composite
def _from_hint(draw: st.DrawFn, hint: object) -> Any:
    return Drawer(draw).value(Builder().check(hint, "the value"))


def _resolver(cls: type) -> Callable[[Any], Any]:
    """Hypothesis offers a hint to every registered class that may fit it, `object` included."""

    def resolve(hint: Any) -> Any:
        is_ours = (tensor_class(hint) or hint) is cls
        return _from_hint(hint) if is_ours else NotImplemented

    return resolve


st.register_type_strategy(Tensor, _resolver(Tensor))
st.register_type_strategy(MaskedTensor, _resolver(MaskedTensor))
