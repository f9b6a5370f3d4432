"""`numpy.linalg` and `numpy.fft`."""

from functools import partial
from typing import Final

from typedtensor._rules import fft, joining, linalg
from typedtensor._rules.dialect import Held
from typedtensor._rules.domains import REAL
from typedtensor._rules.numpy import dtypes
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    choice,
    dtype_of,
    ranked,
    remaining,
    require_shape,
    typed,
)
from typedtensor._rules.promotion import real_part
from typedtensor._rules.reductions import reduced
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import is_ranked, show, with_rank
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    LOOSE,
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    by_name,
    count_given,
    may_be,
    require,
)

_RESULTS: Final = "numpy.linalg._linalg"


def inv(a: object, *, upper: object = False) -> TensorSpec:
    return typed(linalg.inv(bare(a)), dtype_of(a, rule=_factored))


def pinv(
    a: object, rcond: object = None, hermitian: object = False, *, rtol: object = None
) -> TensorSpec:
    return typed(linalg.pinv(bare(a)), dtype_of(a, rule=_factored))


def matrix_power(a: object, n: object) -> TensorSpec:
    is_inverted = not isinstance(n, int) or n < 0
    dtype, inverted = array(a).dtype, dtype_of(a, rule=dtypes.inexact)
    known = inverted if isinstance(n, int) or inverted == dtype else dtype_of(UNKNOWN)
    return typed(linalg.inv(bare(a)), known if is_inverted else dtype)


def det(a: object) -> object:
    return remaining(typed(linalg.det(bare(a)), dtype_of(a, rule=_factored)))


def slogdet(a: object) -> Held:
    logarithm = remaining(typed(linalg.det(bare(a)), dtype_of(a, rule=_real)))
    return Held(f"{_RESULTS}.SlogdetResult", (det(a), logarithm))


def solve(a: object, b: object) -> TensorSpec:
    return typed(linalg.solve(bare(a), bare(b)), dtype_of(a, b, rule=_factored))


def lstsq(a: object, b: object, rcond: object = None) -> object:
    rows, columns = with_rank(array(a).shape, 2, "a matrix")
    right = ranked(b)
    require_shape(right, (rows, *right[1:2]), "a right side")
    real = dtype_of(a, b, rule=_real)
    solution = TensorSpec(dtype_of(a, b, rule=_factored), (columns, *right[1:]))
    return solution, TensorSpec(real, (UNKNOWN,)), UNKNOWN, typed(linalg.svdvals(bare(a)), real)


def eigvalsh(a: object, UPLO: object = "L") -> TensorSpec:
    return typed(linalg.eigvalsh(bare(a)), dtype_of(a, rule=_real))


def eigh(a: object, UPLO: object = "L") -> Held:
    return Held(f"{_RESULTS}.EighResult", (eigvalsh(a), inv(a)))


def eigvals(a: object) -> TensorSpec:
    """Whether those of a real matrix are complex depends on its values."""
    dtype = dtype_of(a, rule=_factored)
    return typed(eigvalsh(a), LOOSE["Number"] if may_be(dtype, "floating") else dtype)


def eig(a: object) -> Held:
    return Held(f"{_RESULTS}.EigResult", (eigvals(a), typed(inv(a), eigvals(a).dtype)))


def qr(a: object, mode: object = "reduced") -> object:
    if mode not in ("reduced", "complete", "r"):
        raise Untracked
    factors = linalg.qr(bare(a), mode="reduced" if mode == "r" else mode)
    q, r = (typed(factor, dtype_of(a, rule=_factored)) for factor in factors)
    return r if mode == "r" else Held(f"{_RESULTS}.QRResult", (q, r))


def svdvals(x: object, /) -> TensorSpec:
    return typed(linalg.svdvals(bare(x)), dtype_of(x, rule=_real))


def svd(a: object, full_matrices: object = True, compute_uv: object = True) -> object:
    if not choice(compute_uv):
        return svdvals(a)
    is_full = bool(full_matrices) if isinstance(full_matrices, int) else UNKNOWN
    u, _, vh = linalg.svd(bare(a), full_matrices=is_full)
    dtype = dtype_of(a, rule=_factored)
    return Held(f"{_RESULTS}.SVDResult", (typed(u, dtype), svdvals(a), typed(vh, dtype)))


def matrix_rank(A: object, tol: object = None, hermitian: object = False) -> object:
    if len(ranked(A)) < 2:
        raise Untracked
    return remaining(linalg.matrix_rank(bare(A)))


def cond(x: object) -> object:
    return remaining(typed(linalg.matrix_rank(bare(x)), dtype_of(x, rule=_real)))


def norm(x: object, ord: object = None, axis: object = None, keepdims: object = False) -> object:
    shape = array(x).shape
    is_of_all = axis is None and is_ranked(shape) and isinstance(ord, int | float | str)
    if (len(shape) if is_of_all else count_given(axis)) not in (None, 1, 2):
        raise refused("rank", f"needs one axis or two of {show(shape)}")
    return vector_norm(x, axis=axis, keepdims=keepdims)


def vector_norm(
    x: object, /, *, axis: object = None, keepdims: object = False, ord: object = 2
) -> object:
    dtype = dtype_of(x, rule=dtypes.real_inexact)
    return remaining(TensorSpec(dtype, reduced(array(x).shape, axis, keepdims)))


def matrix_norm(x: object, /, *, keepdims: object = False, ord: object = "fro") -> object:
    return vector_norm(x, axis=(-2, -1), keepdims=keepdims)


def along_axes(
    name: str,
    default: object,
    a: object,
    s: object = None,
    axes: object = ...,
    norm: object = None,
) -> TensorSpec:
    result = fft.RULES[f"fft.{name}n"](bare(a), s=s, axes=default if axes is ... else axes)
    assert isinstance(result, TensorSpec)
    if name == "rfft":
        require(array(a).dtype, REAL)
    dtype = dtype_of(a, rule=_spectrum)
    if name != "irfft":
        return typed(result, dtype)
    # Halves stay halves only if just one axis is transformed.
    is_half = array(a).dtype == "float16"
    return typed(result, LOOSE["Floating"] if is_half else dtypes.resolved(real_part, dtype))


def along_axis(
    name: str, a: object, n: object = None, axis: object = -1, norm: object = None
) -> TensorSpec:
    return along_axes(name, None, a, (n,), (axis,))


def fftfreq(n: object, d: object = 1.0) -> TensorSpec:
    return TensorSpec("float64", (as_size(n),))


def rfftfreq(n: object, d: object = 1.0) -> TensorSpec:
    return fftfreq(as_size(n) // 2 + 1)


def fftshift(x: object, axes: object = None) -> TensorSpec:
    return joining.roll(array(x), 0, axes)


def _factored(*names: str) -> str:
    """LAPACK has no halves, and takes each integer for a double."""
    if "float16" in names:
        raise refused("dtype", "does not take float16")
    return dtypes.common(*map(dtypes.inexact, names))


def _real(*names: str) -> str:
    return real_part(_factored(*names))


def _spectrum(name: str) -> str:
    return dtypes.common(dtypes.inexact(name), "complex")


_TRANSFORMS: Final = ("fft", "ifft", "rfft", "irfft")
FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(inv, pinv, matrix_power, det, slogdet, solve, lstsq, cond, prefix="linalg."),
    **by_name(eigvalsh, eigh, eigvals, eig, qr, svdvals, svd, matrix_rank, prefix="linalg."),
    **by_name(norm, vector_norm, matrix_norm, prefix="linalg."),
    "linalg.cholesky": inv,
    **{f"fft.{name}": partial(along_axis, name) for name in _TRANSFORMS},
    **{f"fft.{name}2": partial(along_axes, name, (-2, -1)) for name in _TRANSFORMS},
    **{f"fft.{name}n": partial(along_axes, name, None) for name in _TRANSFORMS},
    **by_name(fftfreq, rfftfreq, fftshift, prefix="fft."),
    "fft.ifftshift": fftshift,
}
