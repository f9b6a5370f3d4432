"""The functions that make arrays, and those that change only a dtype."""

from functools import partial
from typing import Final

from typedtensor._rules import creation, joining
from typedtensor._rules.numpy import dtypes
from typedtensor._rules.numpy.dtypes import asked, resolved
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    choice,
    dtype_of,
    flat,
    own,
    ranked,
    require_shape,
    unboxed,
    weak_dtype,
)
from typedtensor._rules.reshaping import broadcast_to, expand_dims, require_sizes
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    broadcast,
    is_ranked,
    replace_axis,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    ANY_DTYPE,
    Rule,
    Scalar,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    by_name,
    is_listed,
    may_be,
    scalar_kind,
)


def array_(
    object: object,
    dtype: object = None,
    *,
    copy: object = True,
    order: object = "K",
    ndmin: object = 0,
) -> TensorSpec:
    if not isinstance(ndmin, int):
        raise Untracked
    if asked(dtype, "float64") == ANY_DTYPE and not isinstance(object, TensorSpec):
        # Objects may be ragged, and a record is written as a tuple.
        raise Untracked
    made = array(object)
    return at_least(ndmin, made.with_dtype(asked(dtype, made.dtype)))


def asarray(
    a: object, dtype: object = None, order: object = None, *, copy: object = None
) -> TensorSpec:
    return array_(a, dtype)


def asanyarray(a: object, dtype: object = None, order: object = None) -> TensorSpec:
    return own(a) and array_(a, dtype)


def contiguous(a: object, dtype: object = None) -> TensorSpec:
    return array_(a, dtype, ndmin=1)


def copy(a: object, order: object = "K") -> TensorSpec:
    return array(a)


def copy_method(a: object, /, order: object = "C") -> object:
    return own(a) and a


def astype(
    x: object,
    /,
    dtype: object,
    order: object = "K",
    casting: object = "unsafe",
    subok: object = True,
    copy: object = True,
) -> object:
    result = own(x).with_dtype(asked(dtype, "float64"))
    return unboxed(result) if isinstance(x, Scalar) else result


def at_least(rank: int, value: object) -> TensorSpec:
    """The array with unit axes in front, up to this rank."""
    made = array(value)
    if is_ranked(made.shape):
        return made.with_shape((1,) * (rank - len(made.shape)) + made.shape)
    is_enough = len(made.shape) > rank or not rank
    return made.with_shape(made.shape if is_enough else (*ANY_SHAPE, *[UNKNOWN] * rank))


def at_least_3d(value: object) -> TensorSpec:
    made = at_least(2, value)
    if not is_ranked(made.shape):
        return at_least(3, value)
    return made.with_shape((*made.shape, 1)) if len(made.shape) == 2 else made


def each_at_least(raised: Rule, /, *arys: object) -> object:
    results = tuple(map(raised, arys))
    return results[0] if len(results) == 1 else results


def filled(shape: object, dtype: object = None, order: object = "C") -> TensorSpec:
    return TensorSpec(asked(dtype, "float64"), require_sizes(as_shape(shape)))


def full(
    shape: object, fill_value: object, dtype: object = None, order: object = "C"
) -> TensorSpec:
    return _holding(filled(shape, asked(dtype, array(fill_value).dtype)), fill_value)


def like(
    a: object, /, dtype: object = None, order: object = "K", *, shape: object = None
) -> TensorSpec:
    made = array(a)
    sizes = made.shape if shape is None else require_sizes(as_shape(shape))
    return TensorSpec(asked(dtype, made.dtype), sizes)


def full_like(
    a: object, fill_value: object, dtype: object = None, *, shape: object = None
) -> TensorSpec:
    return _holding(like(a, dtype, shape=shape), fill_value)


def eye(N: object, M: object = None, k: object = 0, dtype: object = None) -> TensorSpec:
    return filled((N, N if M is None else M), dtype)


def identity(n: object, dtype: object = None) -> TensorSpec:
    return eye(n, dtype=dtype)


def arange(
    start: object = 0, stop: object = None, step: object = 1, dtype: object = None
) -> TensorSpec:
    bounds = [bound for bound in (start, stop, step) if bound is not None]
    known = [bound if scalar_kind(bound) else UNKNOWN for bound in bounds]
    first, last = (0, known[0]) if stop is None else known[:2]
    shape = creation.arange(first, last, 1 if step is None else known[-1]).shape
    return TensorSpec(asked(dtype, dtype_of(0, *bounds)), shape)


def linspace(
    start: object,
    stop: object,
    num: object = 50,
    endpoint: object = True,
    retstep: object = False,
    dtype: object = None,
    axis: object = 0,
) -> object:
    ends = TensorSpec(shape=broadcast(array(start).shape, array(stop).shape))
    (length,) = require_sizes((as_size(num),))
    natural = resolved(dtypes.inexact, weak_dtype(start), weak_dtype(stop))
    shape = replace_axis(expand_dims(ends, axis).shape, axis, length)
    points = TensorSpec(asked(dtype, natural), shape)
    return (points, UNKNOWN) if choice(retstep) else points


def logspace(
    start: object,
    stop: object,
    num: object = 50,
    endpoint: object = True,
    base: object = 10.0,
    dtype: object = None,
) -> object:
    if not scalar_kind(base):
        raise Untracked
    natural = resolved(dtypes.inexact, *map(weak_dtype, (start, stop, base)))
    return linspace(start, stop, num, dtype=asked(dtype, natural))


def geomspace(
    start: object, stop: object, num: object = 50, endpoint: object = True, dtype: object = None
) -> object:
    natural = dtype_of(start, stop, rule=dtypes.double)
    return linspace(start, stop, num, dtype=asked(dtype, natural))


def window(M: object, beta: object = None) -> TensorSpec:
    length = as_size(M)
    return TensorSpec("float64", (max(length, 0) if isinstance(length, int) else length,))


def fromiter(iter: object, dtype: object, count: object = -1) -> TensorSpec:
    if (kind := asked(dtype, "float64")) == ANY_DTYPE:
        raise Untracked
    return TensorSpec(kind, (UNKNOWN if count == -1 else as_size(count),))


def vander(x: object, N: object = None, increasing: object = False) -> TensorSpec:
    (rows,) = with_rank(array(x).shape, 1, "an array")
    return filled((rows, rows if N is None else N), dtype_of(x, 0))


def meshgrid(
    *xi: object, copy: object = True, sparse: object = False, indexing: object = "xy"
) -> object:
    grids = joining.meshgrid(*map(flat, xi), indexing=indexing)
    if not choice(sparse):
        return grids
    if indexing not in ("xy", "ij"):
        raise Untracked
    places = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    return tuple(map(_along, grids, places))


def indices(dimensions: object, dtype: object = None) -> TensorSpec:
    shape = require_sizes(as_shape(dimensions))
    rank = len(shape) if is_ranked(shape) else UNKNOWN
    return TensorSpec(asked(dtype, "int64"), (rank, *shape))


def ix_(*args: object) -> object:
    vectors = [TensorSpec(array(a).dtype, with_rank(array(a).shape, 1, "an array")) for a in args]
    # A mask becomes the positions at which it is true.
    is_counted = [not may_be(vector.dtype, "bool") for vector in vectors]
    shape = tuple(v.shape[0] if ok else UNKNOWN for v, ok in zip(vectors, is_counted, strict=True))
    return tuple(
        _along(TensorSpec("int64" if vector.dtype == "bool" else vector.dtype, shape), place)
        for place, vector in enumerate(vectors)
    )


def triangle_indices(n: object, k: object = 0, m: object = None) -> object:
    return (TensorSpec("int64", (UNKNOWN,)),) * 2


def diag_indices(n: object) -> object:
    return (TensorSpec("int64", (as_size(n),)),) * 2


def diag_indices_from(arr: object) -> object:
    shape = ranked(arr)
    (size,) = split_last(shape, 2, "an array")[1][:1]
    require_shape(shape, (size,) * len(shape), "an array")
    return (TensorSpec("int64", (size,)),) * len(shape)


def from_bytes(
    source: object, /, dtype: object = None, count: object = -1, *, offset: object = 0
) -> TensorSpec:
    return fromiter(source, dtype, count)


def dense_grid(maker: object, key: object, /) -> TensorSpec:
    """`mgrid[...]`."""
    grid = _grid(key)
    return grid.with_shape((len(key), *grid.shape)) if is_listed(key) else grid


def open_grid(maker: object, key: object, /) -> object:
    """`ogrid[...]`."""
    grid = _grid(key)
    return tuple(_along(grid, place) for place in range(len(key))) if is_listed(key) else grid


def spaced(part: slice) -> TensorSpec:
    """What a slice stands for in `r_` and `mgrid`. An imaginary step is a number of points."""
    if isinstance(part.step, complex):
        return TensorSpec("float64", (int(abs(part.step)),))
    if part.step is not None and scalar_kind(part.step) not in ("integer", "floating"):
        return TensorSpec(shape=(UNKNOWN,))
    return arange(0 if part.start is None else part.start, part.stop, part.step)


def _grid(key: object) -> TensorSpec:
    parts = key if is_listed(key) else [key]
    axes = [spaced(part) for part in parts if isinstance(part, slice)]
    if len(axes) < len(parts) or not axes:
        raise Untracked
    return TensorSpec(dtype_of(*axes), tuple(ranked(axis)[0] for axis in axes))


def _along(grid: TensorSpec, place: int) -> TensorSpec:
    return grid.with_shape(tuple(size if i == place else 1 for i, size in enumerate(grid.shape)))


def _holding(result: TensorSpec, fill_value: object) -> TensorSpec:
    if result.dtype != ANY_DTYPE:
        shape = bare(fill_value).shape
        broadcast_to(
            TensorSpec(shape=shape[max(len(shape) - len(result.shape), 0) :]), result.shape
        )
    return result


FUNCTIONS: Final[dict[str, Rule]] = {
    **by_name(array_, asarray, asanyarray, copy, astype, full, full_like, eye, identity, arange),
    **by_name(linspace, logspace, geomspace, fromiter, vander, meshgrid, indices, diag_indices),
    **dict.fromkeys(("zeros", "ones", "empty"), filled),
    **dict.fromkeys(("zeros_like", "ones_like", "empty_like"), like),
    **dict.fromkeys(("ascontiguousarray", "asfortranarray"), contiguous),
    **dict.fromkeys(("hanning", "hamming", "blackman", "bartlett", "kaiser"), window),
    **dict.fromkeys(("triu_indices", "tril_indices"), triangle_indices),
    **{f"atleast_{rank}d": partial(each_at_least, partial(at_least, rank)) for rank in (1, 2)},
    "atleast_3d": partial(each_at_least, at_least_3d),
    "asarray_chkfinite": asarray,
    "diag_indices_from": diag_indices_from,
    "frombuffer": from_bytes,
    "from_dlpack": copy,
    "ix_": ix_,
    "tri": eye,
}
METHODS: Final[dict[str, Rule]] = {"astype": astype, "copy": copy_method}
INDEXERS: Final[dict[str, Rule]] = {"mgrid": dense_grid, "ogrid": open_grid}
