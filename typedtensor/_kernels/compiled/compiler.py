"""How functions are compiled, and the few machine operations that Python cannot spell."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# A float32 or int32 inside compiled code, where Numba's types rule and not NumPy's stubs.
Scalar: TypeAlias = Any

LOOPS: dict[str, Callable[..., Any]] = {}

# Multiply-adds may fuse, but NaN, infinities and the order of operations are all respected.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_HELPER_OPTIONS = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


def loop(function: Function) -> Function:
    """Offer a function to `dispatch`. It is compiled on its first call, and cached on disk."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # nowhere to write, so each process compiles for itself
        compiled.enable_caching()
    LOOPS[function.__name__] = compiled
    return function


def inline(function: Function) -> Function:
    """A helper, which must vanish into its caller's loop for that to vectorise."""
    compiled: Function = numba.njit(**_HELPER_OPTIONS)(function)
    return compiled


def template(function: Function) -> Function:
    """A helper that takes other helpers. It is pasted in before typing, so callers can be cached."""
    compiled: Function = numba.njit(inline="always")(function)
    return compiled


def summation(function: Function) -> Function:
    """A helper whose additions may be reordered, to run in vector lanes."""
    options = _HELPER_OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}}
    compiled: Function = numba.njit(**options)(function)
    return compiled


def _instruction(signature: Any, emit: Callable[..., Any]) -> Callable[..., Scalar]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, context.get_value_type(signature.return_type), *arguments)

    def unary(context: Any, a: Any) -> Any:
        return signature, generate

    def ternary(context: Any, a: Any, b: Any, c: Any) -> Any:
        return signature, generate

    instruction: Callable[..., Scalar] = intrinsic(unary if len(signature.args) == 1 else ternary)
    return instruction


_int, _float = numba.int32, numba.float32
to_bits = _instruction(_int(_float), lambda builder, result, x: builder.bitcast(x, result))
from_bits = _instruction(_float(_int), lambda builder, result, x: builder.bitcast(x, result))
fma = _instruction(_float(_float, _float, _float), lambda builder, _, *abc: builder.fma(*abc))
