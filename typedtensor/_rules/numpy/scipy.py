"""The part of SciPy that NumPy code leans on: dense matrices, a few special functions, distances.

Versions differ on batches of matrices and on small dtypes, so neither is tracked.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Final

from typedtensor._rules.dialect import Held
from typedtensor._rules.elementwise import combined
from typedtensor._rules.numpy import linalg
from typedtensor._rules.numpy.operands import bare, choice, own, ranked, remaining, require_shape
from typedtensor._rules.promotion import KIND
from typedtensor._rules.reductions import reduced
from typedtensor._rules.shapes import with_rank
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    ANY_DTYPE,
    LOOSE,
    DTypeSpec,
    Rule,
    TensorSpec,
    Untracked,
    by_name,
    is_listed,
    members,
)

# These change neither a shape nor a dtype.
_HARMLESS: Final = frozenset(
    ("check_finite", "overwrite_a", "overwrite_b", "assume_a", "lower", "trans", "atol", "rtol")
)


def square(a: object) -> TensorSpec:
    return linalg.inv(_matrix(a)).with_dtype(_real(a))


def pinv(a: object) -> TensorSpec:
    return linalg.pinv(_matrix(a)).with_dtype(_real(a))


def det(a: object) -> object:
    return remaining(TensorSpec(square(a).dtype, ()))


def solve(a: object, b: object) -> TensorSpec:
    if len(ranked(b)) not in (1, 2) or ranked(a) == (1, 1):
        raise Untracked
    return linalg.solve(_matrix(a), bare(b)).with_dtype(_real(a, b))


def cho_factor(a: object) -> object:
    return square(a), UNKNOWN


def lu_factor(a: object) -> object:
    return own(a).with_shape(_matrix(a).shape).with_dtype(_real(a)), TensorSpec(shape=(UNKNOWN,))


def solve_factored(factors: object, b: object, /) -> TensorSpec:
    if not is_listed(factors) or not factors:
        raise Untracked
    return solve(factors[0], b)


def eigvalsh(a: object) -> TensorSpec:
    return linalg.eigvalsh(_matrix(a)).with_dtype(_real(a))


def eigh(a: object) -> object:
    return eigvalsh(a), square(a)


def svd(a: object, full_matrices: object = True) -> object:
    return _with_dtype(linalg.svd(_matrix(a), full_matrices), _real(a))


def qr(a: object, *, mode: object = "full") -> object:
    if mode not in ("full", "economic"):
        raise Untracked
    return _with_dtype(linalg.qr(_matrix(a), "complete" if mode == "full" else "reduced"), _real(a))


def norm(a: object, ord: object = None, axis: object = None, keepdims: object = False) -> object:
    if axis is None and not choice(keepdims):
        # Whether this is one of Python's numbers depends on the array.
        raise Untracked
    return remaining(TensorSpec(_real(a), reduced(own(a).shape, axis, keepdims)))


def softmax(x: object, axis: object = None) -> TensorSpec:
    reduced(own(x).shape, axis, False)
    if not own(x).shape:
        raise Untracked
    return own(x).with_dtype(_real(x))


def logsumexp(a: object, axis: object = None, *, keepdims: object = False) -> object:
    if not own(a).shape:
        raise Untracked
    return remaining(TensorSpec(_real(a), reduced(own(a).shape, axis, keepdims)))


def elementwise(count: int, /, *args: object) -> object:
    if len(args) != count:
        raise Untracked
    return remaining(combined(_real(*args), *map(own, args)))


def cdist(XA: object, XB: object, metric: object = "euclidean") -> TensorSpec:
    (rows, width), (columns, _) = (with_rank(own(x).shape, 2, "points") for x in (XA, XB))
    require_shape(own(XB).shape, (columns, width), "points")
    return TensorSpec("float64", (rows, columns))


def _matrix(a: object) -> TensorSpec:
    if len(ranked(own(a))) != 2:
        raise Untracked
    return bare(a)


def _real(*operands: object) -> DTypeSpec:
    names = {name for operand in operands for name in members(own(operand).dtype)}
    if names == {"float64"}:
        return "float64"
    return LOOSE["Floating"] if {KIND[name] for name in names} == {"floating"} else ANY_DTYPE


def _with_dtype(factors: object, dtype: DTypeSpec) -> tuple[TensorSpec, ...]:
    assert isinstance(factors, Held)
    assert isinstance(factors.items, tuple)
    return tuple(bare(factor).with_dtype(dtype) for factor in factors.items)


def _of_options(rule: Callable[..., object], /, *args: object, **options: object) -> object:
    telling = {name: value for name, value in options.items() if name not in _HARMLESS}
    try:
        signature(rule).bind(*args, **telling)
    except TypeError:
        raise Untracked from None
    return rule(*args, **telling)


_LINALG: Final[dict[str, Rule]] = {
    **by_name(pinv, det, solve, cho_factor, lu_factor, eigvalsh, eigh, svd, qr, norm),
    **dict.fromkeys(("inv", "cholesky", "expm", "pinvh"), square),
    **dict.fromkeys(("cho_solve", "lu_solve"), solve_factored),
    "solve_triangular": solve,
}
FUNCTIONS: Final[dict[str, Rule]] = {
    **{f"scipy.linalg.{name}": partial(_of_options, rule) for name, rule in _LINALG.items()},
    **{
        f"scipy.special.{name}": partial(elementwise, 1)
        for name in ("expit", "logit", "erf", "erfc", "gamma", "gammaln", "psi")
    },
    **by_name(softmax, logsumexp, prefix="scipy.special."),
    "scipy.special.log_softmax": softmax,
    "scipy.special.xlogy": partial(elementwise, 2),
    "scipy.spatial.distance.cdist": cdist,
}
