"""How functions are compiled, and the few machine operations that Python cannot spell."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# A float32 or int32 inside compiled code, where Numba's types rule and not NumPy's stubs.
Scalar: TypeAlias = Any

LOOPS: dict[str, Callable[..., Any]] = {}


def _compile(function: Function, **options: Any) -> Function:
    # Multiply-adds may fuse, but NaN, infinities and the order of operations are all respected.
    options = {"error_model": "numpy", "fastmath": {"contract"}} | options
    return cast(Function, numba.njit(**options)(function))


def loop(function: Function) -> Function:
    """Offer a function to `dispatch`. It is compiled on its first call, and cached on disk."""
    try:
        LOOPS[function.__name__] = _compile(function, nogil=True, cache=True)
    except RuntimeError:  # nowhere to write, so each process compiles for itself
        LOOPS[function.__name__] = _compile(function, nogil=True)
    return function


def inline(function: Function, **options: Any) -> Function:
    """A helper, which must vanish into its caller's loop for that to vectorise."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, **options)


def summation(function: Function) -> Function:
    """A helper whose additions may be reordered, to run in vector lanes."""
    return inline(function, fastmath={"reassoc", "nsz"})


def template(function: Function) -> Function:
    """A helper that takes other helpers. Pasted in before typing, it lets callers be cached."""
    return _compile(function, inline="always")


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
