"""The products that sum over shared axes, with convolution and polynomials."""

from functools import reduce
from typing import Final

from typedtensor._rules import contraction, linalg
from typedtensor._rules.numpy.creation import at_least
from typedtensor._rules.numpy.dtypes import asked
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    count,
    dtype_of,
    flat,
    ranked,
    remaining,
    require_shape,
    stored,
    typed,
    unboxed,
)
from typedtensor._rules.numpy.reshaping import diagonal
from typedtensor._rules.numpy.ufuncs import into, operand, operators
from typedtensor._rules.promotion import accumulated
from typedtensor._rules.refusals import clash
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    broadcast,
    is_ranked,
    replace_axis,
    show,
    size_at,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN, Size, is_negative
from typedtensor._rules.specs import (
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    by_name,
    is_listed,
)


def matmul(x1: object, x2: object, /, out: object = None) -> object:
    result = typed(contraction.matmul(bare(operand(x1)), bare(operand(x2))), dtype_of(x1, x2))
    return into(result, out)


def dot(a: object, b: object, out: object = None) -> object:
    left, right = array(a).shape, array(b).shape
    if not left or not right:
        return stored(TensorSpec(dtype_of(a, b), left or right), out)
    if ANY_SHAPE in (left, right) or (len(left) == 1 and not is_ranked(left)):
        # Either may be a scalar.
        raise Untracked
    *others, columns = sizes = ranked(b)
    matrix = TensorSpec(shape=sizes[-2:])
    shape = contraction.matmul(bare(a), matrix).shape
    shape = (*shape[:-1], *others[:-1], columns) if others[1:] else shape
    return stored(TensorSpec(dtype_of(a, b), shape), out)


def multi_dot(arrays: object) -> object:
    if not is_listed(arrays) or len(arrays) < 2:
        raise Untracked
    return reduce(dot, arrays)


def inner(a: object, b: object, /) -> object:
    if not ranked(a) or not ranked(b):
        return dot(a, b)
    return tensordot(a, b, (-1, -1)) if len(ranked(a) + ranked(b)) > 2 else dot(a, b)


def vdot(a: object, b: object, /) -> object:
    return dot(flat(a), flat(b))


def vecdot(x1: object, x2: object, /, *, axis: object = -1) -> object:
    return remaining(typed(contraction.vecdot(bare(x1), bare(x2), axis=axis), dtype_of(x1, x2)))


def tensordot(a: object, b: object, axes: object = 2) -> TensorSpec:
    return typed(contraction.tensordot(bare(a), bare(b), axes=axes), dtype_of(a, b))


def einsum(
    subscripts: object,
    /,
    *operands: object,
    out: object = None,
    dtype: object = None,
    optimize: object = False,
) -> object:
    if not isinstance(subscripts, str):
        raise Untracked
    result = contraction.einsum(subscripts, *map(bare, operands))
    return stored(typed(result, asked(dtype, dtype_of(*operands))), out)


def outer(a: object, b: object) -> TensorSpec:
    return TensorSpec(dtype_of(a, b), (count(array(a).shape), count(array(b).shape)))


def kron(a: object, b: object) -> object:
    return unboxed(typed(linalg.kron(bare(a), bare(b)), dtype_of(a, b)))


def cross(a: object, b: object, *, axis: object = -1) -> TensorSpec:
    left, right = array(a).shape, array(b).shape
    sizes = size_at(left, axis), size_at(right, axis)
    for size in sizes:
        if isinstance(size, int) and size not in (2, 3):
            raise clash(f"needs vectors of 3, not {show(left)} and {show(right)}", size, 3)
    if 3 not in sizes or not isinstance(axis, int):
        # Two vectors in the plane give a scalar.
        return TensorSpec(dtype_of(a, b))
    others = broadcast(replace_axis(left, axis), replace_axis(right, axis))
    if axis == -1:
        return TensorSpec(dtype_of(a, b), (*others, 3))
    return TensorSpec(dtype_of(a, b), (3, *others) if axis == 0 else ANY_SHAPE)


def trace(
    a: object, offset: object = 0, axis1: object = 0, axis2: object = 1, dtype: object = None
) -> object:
    batch, _ = split_last(diagonal(a, offset, axis1, axis2).shape, 1)
    return remaining(TensorSpec(asked(dtype, dtype_of(a, rule=accumulated)), batch))


def convolve(a: object, v: object, mode: object = "full") -> TensorSpec:
    (first,), (second,) = (with_rank(at_least(1, x).shape, 1, "an array") for x in (a, v))
    length: Size = first + second - 1
    if mode != "full":
        # The result depends on which is longer.
        is_swapped = is_negative(first - second)
        long, short = (second, first) if is_swapped else (first, second)
        lengths = {"same": long, "valid": long - short + 1}
        length = UNKNOWN if is_swapped is None else lengths.get(str(mode), UNKNOWN)
    return TensorSpec(dtype_of(a, v), (length,))


def correlate(a: object, v: object, mode: object = "valid") -> TensorSpec:
    return convolve(a, v, mode)


def polyval(p: object, x: object) -> object:
    if len(ranked(p)) != 1:
        raise Untracked
    return unboxed(operand(x).with_dtype(dtype_of(p, x)))


def polyfit(x: object, y: object, deg: object, *, w: object = None) -> TensorSpec:
    (points,), values = with_rank(array(x).shape, 1, "points"), ranked(y)
    require_shape(values, (points, *values[1:2]), "values")
    if w is not None:
        require_shape(array(w).shape, (points,), "weights")
    dtype = "float64" if array(x).dtype == array(y).dtype == "float64" else dtype_of(UNKNOWN)
    return TensorSpec(dtype, (as_size(deg) + 1, *values[1:]))


FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(matmul, dot, inner, vdot, vecdot, tensordot, einsum, outer, kron, cross, trace),
    **by_name(convolve, correlate, polyval, polyfit),
    **by_name(matmul, multi_dot, vecdot, prefix="linalg."),
}
METHODS: Final[dict[str, Rule]] = {**by_name(dot, trace), **operators("matmul", matmul)}
