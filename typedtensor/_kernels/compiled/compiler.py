"""How functions are compiled."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

Function = TypeVar("Function", bound=Callable[..., Any])

# A float32 or int32 inside compiled code, where Numba's types rule and not NumPy's stubs.
Scalar: TypeAlias = Any

LOOPS: dict[str, Callable[..., Any]] = {}

_HERE = Path(__file__).parent
# The modules outside this package whose values may be compiled into a loop.
SHARED_MODULES = ["arrays", "board", "constants", "windows"]
_SOURCES = [*sorted(_HERE.glob("*.py")), *(_HERE.with_name(f"{m}.py") for m in SHARED_MODULES)]
_SOURCES_DIGEST = sha256(b"".join(map(Path.read_bytes, _SOURCES))).digest()


class _WideLower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()  # type: ignore[no-untyped-call]
        # LLVM leaves half of each AVX-512 register unused unless a function asks. Numba's own
        # switch would change the user's functions too, and llvmlite's `add` lacks this attribute.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')
        if self.flags.no_cpython_wrapper and not self.flags.forceinline:
            self.function.attributes.add("noinline")
            self.function.attributes.add("optsize")

    def post_lower(self) -> None:
        super().post_lower()  # type: ignore[no-untyped-call]
        for block in self.function.blocks:
            if hint := getattr(block, "loop_hint", None):
                block.terminator.set_metadata("llvm.loop", hint)


@register_pass(mutates_CFG=True, analysis_only=False)  # type: ignore[no-untyped-call]
class _WideLowering(NativeLowering):
    _name = "typedtensor_wide_lowering"
    lowering_class = _WideLower


class _Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        builder: Any = DefaultPassBuilder
        pipeline = builder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_WideLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


def _compile(function: Function, **options: Any) -> Function:
    # Multiply-adds may fuse, but NaN, infinities and the order of operations are all respected.
    defaults: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
    defaults |= {"pipeline_class": _Pipeline, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**defaults | options)(function))


def loop(function: Function) -> Function:
    """Offer a function to `dispatch`. It is compiled on its first call, and cached on disk."""
    try:
        compiled: Any = _compile(function, nogil=True, cache=True)
        # Numba watches only the loop's own file, and would miss a change to a helper.
        compiled._cache._cache_file._source_stamp = _SOURCES_DIGEST
    except RuntimeError:  # nowhere to write, so each process compiles for itself
        compiled = _compile(function, nogil=True)
    LOOPS[function.__name__] = compiled
    return function


def routine(function: Function) -> Function:
    """A helper that brings its own vector instructions and allocates nothing.

    It is neither unrolled nor pasted into its callers, which would take seconds to compile.
    """
    # Left unsaid, `forceinline` would be inherited from whichever caller is compiled first.
    return _compile(function, forceinline=False, no_cpython_wrapper=True, _nrt=False)


def inline(function: Function, **options: Any) -> Function:
    """A helper, which must vanish into its caller's loop for that to vectorise."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, **options)


def summation(function: Function) -> Function:
    """A helper whose additions may be reordered, to run in vector lanes."""
    return inline(function, fastmath={"reassoc", "nsz"})


def template(function: Function) -> Function:
    """A helper that takes other helpers. Pasted in before typing, it lets callers be cached."""
    return _compile(function, inline="always")
