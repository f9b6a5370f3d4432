"""PyTorch's products, `torch.linalg` and `torch.fft`. Products never promote."""

from functools import partial, reduce

from typedtensor._rules import contraction, fft, linalg
from typedtensor._rules.dialect import Held
from typedtensor._rules.domains import ALL, NUMBERS, REAL, Domain
from typedtensor._rules.elementwise import combined
from typedtensor._rules.functional import require_shape
from typedtensor._rules.promotion import inexact, real_part
from typedtensor._rules.refusals import clash
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    broadcast,
    is_ranked,
    show,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import Vague, are_distinct, differ
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Rule,
    TensorSpec,
    Untracked,
    as_tensor,
    by_name,
    is_listed,
)
from typedtensor._rules.torch.dtypes import (
    FLOATS,
    FRACTIONS,
    as_complex,
    asked,
    dtype_of,
    in_domain,
    joined,
    shape_only,
    shared,
    summed,
)
from typedtensor._rules.torch.elementwise import require_fits
from typedtensor._rules.torch.reductions import norm, reduced

RESULTS = "_typedtensor_static.linalg"


def matmul(input: object, other: object) -> TensorSpec:
    shape = contraction.matmul(shape_only(input), shape_only(other)).shape
    return TensorSpec(shared(input=input, other=other), shape)


def product_of(ranks: tuple[int, int], input: object, mat2: object) -> TensorSpec:
    """`mm`, `bmm`, `mv` and `dot`, which fix the ranks and do not broadcast."""
    left, right = (
        as_tensor(x).with_shape(with_rank(as_tensor(x).shape, rank))
        for x, rank in zip((input, mat2), ranks, strict=True)
    )
    if ranks[0] == 3:
        require_shape((left.shape[0], *ANY_SHAPE), mat2=right)
    return matmul(left, right)


def added_product(
    rank: int, input: object, first: object, second: object, /, **scales: object
) -> TensorSpec:
    result = product_of((rank, rank), first, second)
    require_fits(input, result)
    return result.with_dtype(shared(input=input, product=result))


def outer(input: object, vec2: object) -> TensorSpec:
    return linalg.outer(shape_only(input), shape_only(vec2)).with_dtype(joined(input, vec2))


def kron(input: object, other: object) -> TensorSpec:
    return linalg.kron(shape_only(input), shape_only(other)).with_dtype(joined(input, other))


def einsum(equation: object, *operands: object) -> TensorSpec:
    if len(operands) == 1 and not isinstance(operands[0], TensorSpec):
        if not is_listed(operands[0]):
            raise Untracked
        operands = tuple(operands[0])
    if not isinstance(equation, str):
        raise Untracked
    shape = contraction.einsum(equation, *map(shape_only, operands)).shape
    dtypes = {dtype_of(operand) for operand in operands}
    # Whether it promotes, and sums integers in 64 bits, depends on the path that it takes.
    is_plain = len(dtypes) == 1 or ANY_DTYPE not in dtypes
    dtype = joined(*operands) if is_plain else ANY_DTYPE
    return TensorSpec(dtype if _is_fractional(dtype) else ANY_DTYPE, shape)


def tensordot(a: object, b: object, dims: object = 2) -> TensorSpec:
    left, right = as_tensor(a).shape, as_tensor(b).shape
    if 1 in left or 1 in right:
        # It broadcasts a unit axis that it sums over.
        return TensorSpec(shared(a=a, b=b))
    shape = contraction.tensordot(shape_only(a), shape_only(b), axes=dims).shape
    return TensorSpec(shared(a=a, b=b), shape)


def cdist(x1: object, x2: object, p: object = 2.0, compute_mode: object = "") -> TensorSpec:
    left, right = as_tensor(x1).shape, as_tensor(x2).shape
    (first, (rows, width)), (second, (columns, other)) = split_last(left, 2), split_last(right, 2)
    if differ(width, other):
        raise clash(f"needs points of one size, not {show(left)} and {show(right)}", width, other)
    dtype = in_domain(FLOATS, shared(x1=x1, x2=x2))
    return TensorSpec(dtype, (*broadcast(first, second), rows, columns))


def cross(input: object, other: object, dim: object = None) -> TensorSpec:
    left, right = shape_only(input), shape_only(other)
    if dim is None:
        # It takes the first axis of size 3.
        return TensorSpec(shared(input=input, other=other), broadcast(left.shape, right.shape))
    return linalg.cross(left, right, axis=dim).with_dtype(shared(input=input, other=other))


def trace(input: object) -> TensorSpec:
    with_rank(as_tensor(input).shape, 2)
    return TensorSpec(in_domain(Domain(NUMBERS, summed), dtype_of(input)), ())


def cov(input: object, **options: object) -> TensorSpec:
    """A row is a variable, and one variable gives a number."""
    shape = as_tensor(input).shape
    if is_ranked(shape) and len(shape) > 1:
        rows = with_rank(shape, 2)[0]
        shape = (rows, rows) if are_distinct(rows, 1) else () if rows == 1 else ANY_SHAPE
    elif is_ranked(shape):
        shape = ()
    else:
        shape = ANY_SHAPE
    return TensorSpec(in_domain(Domain(NUMBERS, inexact), dtype_of(input)), shape)


def addmv(input: object, mat: object, vec: object, **scales: object) -> TensorSpec:
    result = product_of((2, 1), mat, vec)
    require_fits(input, result)
    return result


def vecdot(x: object, y: object, *, dim: object = -1) -> TensorSpec:
    both = combined(in_domain(FRACTIONS, shared(x=x, y=y)), x, y)
    # For two vectors it does not look at `dim`.
    return both.with_shape(
        reduced(both, -1 if len(both.shape) == 1 and is_ranked(both.shape) else dim, False)
    )


def multi_dot(tensors: object) -> object:
    if not is_listed(tensors) or len(tensors) < 2:
        raise Untracked
    return reduce(matmul, tensors)


def of_matrices(rule: Rule, A: object, /, *args: object, **options: object) -> object:
    """A shared rule, whose options here have no bearing on the result."""
    return rule(_fractional(A))


def factors(name: str, rule: Rule, A: object, /, *args: object, **options: object) -> Held:
    parts = of_matrices(rule, A)
    assert isinstance(parts, tuple)
    return Held(f"{RESULTS}.{name.replace('eigh', 'eig').capitalize()}", parts)


def qr(A: object, mode: object = "reduced") -> Held:
    if mode not in ("reduced", "complete"):
        raise Untracked
    return factors("qr", partial(linalg.qr, mode=mode), A)


def svd(A: object, full_matrices: object = True, *, driver: object = None) -> Held:
    return factors("svd", partial(linalg.svd, full_matrices=full_matrices), A)


def solve(A: object, B: object) -> TensorSpec:
    left, right = as_tensor(A).shape, as_tensor(B).shape
    dtype = in_domain(FRACTIONS, shared(A=A, B=B))
    # `B` is a batch of vectors if it has the shape of `A` without the last axis.
    rows = split_last(left, 1)[0]
    if is_ranked(rows) and is_ranked(right):
        may_be_vectors = len(rows) == len(right) and not any(map(are_distinct, rows, right))
    else:
        may_be_vectors = True
    if may_be_vectors and (len(right) > 1 or not is_ranked(right)):
        linalg.inv(A)
        is_sure = right == rows and not {*right} & {*Vague, *ANY_SHAPE}
        return TensorSpec(dtype, right if is_sure else ANY_SHAPE)
    return linalg.solve(shape_only(A), shape_only(B)).with_dtype(dtype)


def solve_triangular(
    A: object, B: object, *, upper: object, unitriangular: object = False
) -> TensorSpec:
    split_last(as_tensor(B).shape, 2)
    return linalg.solve(shape_only(A), shape_only(B)).with_dtype(in_domain(FRACTIONS, joined(A, B)))


def lstsq(A: object, B: object, rcond: object = None, *, driver: object = None) -> Held:
    left, right = as_tensor(A).shape, as_tensor(B).shape
    dtype, shape = in_domain(FRACTIONS, shared(A=A, B=B)), ANY_SHAPE
    if is_ranked(left) and is_ranked(right) and len(left) == 2 and len(right) in (1, 2):
        require_shape((left[0], *right[1:]), B=B)
        shape = (left[1], *right[1:])
    others = (TensorSpec(),) * 3
    return Held(f"{RESULTS}.Lstsq", (TensorSpec(dtype, shape), *others))


def cholesky_solve(input: object, input2: object, upper: object = False) -> TensorSpec:
    return solve_triangular(input2, input, upper=upper).with_dtype(shared(b=input, factor=input2))


def matrix_power(input: object, n: object) -> TensorSpec:
    return linalg.inv(shape_only(input)).with_dtype(dtype_of(input))


def vector_norm(
    x: object, ord: object = 2, dim: object = None, keepdim: object = False, *, dtype: object = None
) -> TensorSpec:
    return norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    x: object, /, ord: object = "fro", dim: object = (-2, -1), keepdim: object = False
) -> TensorSpec:
    split_last(as_tensor(x).shape, 2)
    return norm(x, ord, dim, keepdim)


def transform(
    name: str, input: object, n: object = None, dim: object = -1, norm: object = None
) -> TensorSpec:
    return _spectrum(name, input, fft.RULES[f"fft.{name}"](shape_only(input), n=n, axis=dim))


def transform_axes(
    name: str,
    last: object,
    input: object,
    s: object = None,
    dim: object = None,
    norm: object = None,
) -> TensorSpec:
    axes = last if dim is None else (dim,) if isinstance(dim, int) else dim
    return _spectrum(name, input, fft.RULES[f"fft.{name}n"](shape_only(input), s=s, axes=axes))


def frequencies(
    rule: Rule, n: object, d: object = 1, *, dtype: object = None, **options: object
) -> TensorSpec:
    return as_tensor(rule(n)).with_dtype(asked(dtype, "float32"))


def fftshift(input: object, dim: object = None) -> TensorSpec:
    return fft.fftshift(input, axes=dim)


def _spectrum(name: str, input: object, shaped: object) -> TensorSpec:
    if name == "irfft":
        domain = Domain(ALL, lambda dtype: real_part(as_complex(dtype)))
    else:
        domain = Domain(REAL if name == "rfft" else ALL, as_complex)
    return as_tensor(shaped).with_dtype(in_domain(domain, dtype_of(input)))


def _fractional(value: object) -> TensorSpec:
    return as_tensor(value).with_dtype(in_domain(FRACTIONS, dtype_of(value)))


def _is_fractional(dtype: DTypeSpec) -> bool:
    return str(dtype).lower().startswith(("float", "bfloat", "complex"))


_TRANSFORMS = ("fft", "ifft", "rfft", "irfft")
_OF_MATRICES = ("inv", "det", "cholesky", "pinv", "eigvalsh", "eigvals", "svdvals", "matrix_rank")

SHARED: dict[str, Rule] = {
    **by_name(matmul, outer, kron, cross, trace, cholesky_solve, matrix_power),
    **by_name(cov, addmv),
    "corrcoef": cov,
    "pinverse": partial(of_matrices, linalg.RULES["linalg.pinv"]),
    "matrix_exp": partial(of_matrices, linalg.inv),
    "mm": partial(product_of, (2, 2)),
    "bmm": partial(product_of, (3, 3)),
    "mv": partial(product_of, (2, 1)),
    "dot": partial(product_of, (1, 1)),
    "addmm": partial(added_product, 2),
    "baddbmm": partial(added_product, 3),
    "inverse": partial(of_matrices, linalg.inv),
    **dict.fromkeys(("det", "logdet"), partial(of_matrices, linalg.det)),
}
FUNCTIONS: dict[str, Rule] = {
    **by_name(einsum, tensordot, cdist),
    **by_name(matmul, qr, svd, solve, solve_triangular, lstsq, matrix_power, prefix="linalg."),
    **by_name(vector_norm, matrix_norm, vecdot, multi_dot, prefix="linalg."),
    **{f"linalg.{n}": partial(of_matrices, linalg.RULES[f"linalg.{n}"]) for n in _OF_MATRICES},
    **{
        f"linalg.{name}": partial(factors, name, linalg.RULES[f"linalg.{name}"])
        for name in ("eigh", "eig", "slogdet")
    },
    "linalg.matrix_exp": partial(of_matrices, linalg.inv),
    "linalg.norm": vector_norm,
    "linalg.cross": partial(cross, dim=-1),
    **{f"fft.{name}": partial(transform, name) for name in _TRANSFORMS},
    **{f"fft.{name}2": partial(transform_axes, name, (-2, -1)) for name in _TRANSFORMS},
    **{f"fft.{name}n": partial(transform_axes, name, None) for name in _TRANSFORMS},
    **dict.fromkeys(("fft.fftshift", "fft.ifftshift"), fftshift),
    "fft.fftfreq": partial(frequencies, fft.fftfreq),
    "fft.rfftfreq": partial(frequencies, fft.rfftfreq),
}
METHODS: dict[str, Rule] = {
    "__matmul__": matmul,
    "__rmatmul__": lambda input, other: matmul(other, input),
}
