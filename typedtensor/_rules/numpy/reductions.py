"""The functions that work along axes: reductions, scans, sorting, searching and statistics."""

from collections.abc import Callable
from functools import partial
from typing import Final

from typedtensor._rules import reductions
from typedtensor._rules.domains import ALL, Domain, kept
from typedtensor._rules.numpy import dtypes
from typedtensor._rules.numpy.creation import at_least
from typedtensor._rules.numpy.dtypes import asked, common, resolved
from typedtensor._rules.numpy.operands import (
    array,
    bare,
    choice,
    count,
    dtype_of,
    own,
    ranked,
    remaining,
    require_shape,
    stored,
    weak_dtype,
)
from typedtensor._rules.numpy.ufuncs import UFUNCS
from typedtensor._rules.promotion import accumulated
from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.reshaping import broadcast_to
from typedtensor._rules.shapes import (
    ANY_AXES,
    ANY_SHAPE,
    Shape,
    broadcast,
    is_ranked,
    locate,
    locate_all,
    replace_axis,
    show,
    size_at,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN, Size, Vague, differ
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    by_name,
    is_listed,
    require,
    scalar_kind,
)

_PICKING: Final = Domain(ALL, kept)


def total(
    gives: Callable[..., str],
    a: object,
    axis: object = None,
    dtype: object = None,
    out: object = None,
    keepdims: object = False,
    *,
    initial: object = None,
    where: object = True,
) -> object:
    shape = _reduced(a, axis, keepdims)
    broadcast_to(bare(where), own(a).shape)
    return stored(TensorSpec(asked(dtype, dtype_of(a, rule=gives)), shape), out)


def spread(
    a: object,
    axis: object = None,
    dtype: object = None,
    out: object = None,
    ddof: object = 0,
    keepdims: object = False,
    *,
    correction: object = 0,
) -> object:
    return total(dtypes.real_inexact, a, axis, None if dtype is None else UNKNOWN, out, keepdims)


def extreme(
    a: object,
    axis: object = None,
    out: object = None,
    keepdims: object = False,
    initial: object = None,
    where: object = True,
) -> object:
    if initial is None and array(a).shape:
        reductions.selection(_PICKING, bare(a), axis, keepdims)
    return total(common, a, axis, None, out, keepdims, where=where)


def position(
    a: object, axis: object = None, out: object = None, *, keepdims: object = False
) -> object:
    return extreme(own(a).with_dtype("int64"), axis, out, keepdims)


def truth(a: object, axis: object = None, out: object = None, keepdims: object = False) -> object:
    return total(common, a, axis, "bool", out, keepdims)


def count_nonzero(a: object, axis: object = None, *, keepdims: object = False) -> object:
    if axis is None and not keepdims:
        # A Python `int` in some versions of NumPy.
        raise Untracked
    return total(common, a, axis, "int64", None, keepdims)


def median(
    a: object,
    axis: object = None,
    out: object = None,
    overwrite_input: object = False,
    keepdims: object = False,
) -> object:
    return total(dtypes.inexact, a, axis, None, out, keepdims)


def quantile(
    a: object,
    q: object,
    axis: object = None,
    *,
    method: object = "linear",
    keepdims: object = False,
) -> object:
    # How the dtype of `q` counts has changed between versions of NumPy.
    is_plain = method == "linear" and own(a).dtype in ("float64", "int64")
    is_kept = method == "linear" and own(a).dtype == "float32" and weak_dtype(q) == "float"
    dtype = "float64" if is_plain else "float32" if is_kept else ANY_DTYPE
    return remaining(TensorSpec(dtype, (*array(q).shape, *_reduced(a, axis, keepdims))))


def average(
    a: object, axis: object = None, weights: object = None, *, keepdims: object = False
) -> object:
    if weights is None:
        return total(dtypes.inexact, a, axis, keepdims=keepdims)
    shape, given = own(a).shape, array(weights).shape
    if is_ranked(shape) and is_ranked(given) and (axis is None or isinstance(axis, int)):
        is_along = axis is not None and len(given) != len(shape)
        require_shape(given, (size_at(shape, axis),) if is_along else shape, "weights")
    dtype = resolved(common, dtype_of(a, rule=dtypes.inexact), array(weights).dtype)
    return total(common, a, axis, dtype, keepdims=keepdims)


def reduce(
    name: str,
    array_: object,
    /,
    axis: object = 0,
    dtype: object = None,
    out: object = None,
    keepdims: object = False,
) -> object:
    return total(common, array_, axis, asked(dtype, _folded(name, array_)), out, keepdims)


def accumulate(name: str, array_: object, /, axis: object = 0, dtype: object = None) -> TensorSpec:
    locate(own(array_).shape, axis)
    return array(array_).with_dtype(asked(dtype, _folded(name, array_)))


def cumulative(a: object, axis: object = None, dtype: object = None, out: object = None) -> object:
    result = TensorSpec(asked(dtype, dtype_of(a, rule=accumulated)), _along(a, axis))
    return result if out is None else stored(result, out)


def sort(a: object, axis: object = -1, kind: object = None, *, stable: object = None) -> TensorSpec:
    if axis is not None:
        locate(own(a).shape, axis)
    return array(a).with_shape(_along(a, axis))


def sort_in_place(a: object, axis: object = -1, kind: object = None) -> None:
    locate(own(a).shape, axis)


def lexsort(keys: object) -> object:
    shape = array(keys).shape
    if len(ranked(keys)) < 2:
        raise Untracked
    return TensorSpec("int64", shape[1:])


def argsort(
    a: object, axis: object = -1, kind: object = None, *, stable: object = None
) -> TensorSpec:
    return TensorSpec("int64", _along(a, axis))


def partition(a: object, kth: object, axis: object = -1) -> TensorSpec:
    return sort(a, axis)


def argpartition(a: object, kth: object, axis: object = -1) -> TensorSpec:
    return argsort(a, axis)


def searchsorted(a: object, v: object, side: object = "left", sorter: object = None) -> object:
    with_rank(array(a).shape, 1, "a sorted array")
    return remaining(array(v).with_dtype("int64"))


def digitize(x: object, bins: object, right: object = False) -> object:
    return searchsorted(bins, x)


def isin(
    element: object, test_elements: object, assume_unique: object = False, invert: object = False
) -> TensorSpec:
    return array(element).with_dtype("bool")


def unique(
    ar: object,
    return_index: object = False,
    return_inverse: object = False,
    return_counts: object = False,
    axis: object = None,
) -> object:
    source, per_value = array(ar), TensorSpec("int64", (UNKNOWN,))
    if axis is None:
        values, inverse = source.with_shape((UNKNOWN,)), source.shape
    elif scalar_kind(axis):
        values = source.with_shape(replace_axis(source.shape, axis, UNKNOWN))
        inverse = (size_at(source.shape, axis),)
    else:
        raise Untracked
    extras = (per_value, TensorSpec("int64", inverse), per_value)
    wanted = map(choice, (return_index, return_inverse, return_counts))
    more = [extra for extra, is_wanted in zip(extras, wanted, strict=True) if is_wanted]
    return (values, *more) if more else values


def combined_set(ar1: object, ar2: object) -> TensorSpec:
    return TensorSpec(dtype_of(ar1, ar2), (UNKNOWN,))


def setdiff1d(ar1: object, ar2: object, assume_unique: object = False) -> TensorSpec:
    return array(ar1).with_shape((UNKNOWN,))


def bincount(x: object, /, weights: object = None, minlength: object = 0) -> TensorSpec:
    shape = with_rank(array(x).shape, 1, "an array")
    if isinstance(x, TensorSpec):
        require(x.dtype, ("bool", "integer"))
    if weights is not None:
        require_shape(array(weights).shape, shape, "weights")
    # `minlength` is only a lower bound.
    dtype = "int64" if weights is None else "float64" if weights is not UNKNOWN else ANY_DTYPE
    return TensorSpec(dtype, (UNKNOWN,))


def histogram(
    a: object,
    bins: object = 10,
    range: object = None,
    density: object = None,
    weights: object = None,
) -> object:
    if weights is not None:
        require_shape(array(weights).shape, array(a).shape, "weights")
    edges = array(bins).shape
    number = as_size(bins) if not edges else size_at(edges, 0) - 1 if len(edges) == 1 else UNKNOWN
    dtype = "int64" if weights is None and density in (None, False) else ANY_DTYPE
    return TensorSpec(dtype, (number,)), TensorSpec(shape=(number + 1,))


def histogram2d(
    x: object, y: object, bins: object = 10, range: object = None, density: object = None
) -> object:
    require_shape(array(y).shape, with_rank(array(x).shape, 1, "an array"), "coordinates")
    counts = bins if is_listed(bins) and len(bins) == 2 else (bins, bins)
    sizes = tuple(map(as_size, counts))
    return TensorSpec("float64", sizes), *(TensorSpec(shape=(size + 1,)) for size in sizes)


def apply_along_axis(
    func1d: object, axis: object, arr: object, *args: object, **options: object
) -> TensorSpec:
    """The axes of what the function returns take the place of the one that it is given."""
    shape = ranked(arr)
    if not isinstance(axis, int):
        raise Untracked
    return TensorSpec(shape=replace_axis(shape, axis, ANY_AXES))


def cov(
    m: object,
    y: object = None,
    rowvar: object = True,
    bias: object = False,
    ddof: object = None,
    fweights: object = None,
    aweights: object = None,
) -> TensorSpec:
    given = [m] if y is None else [m, y]
    tables = [_variables(part, choice(rowvar)) for part in given]
    observations = tables[0][1]
    if differ(observations, tables[-1][1]):
        shown = " and ".join(show(array(part).shape) for part in given)
        raise clash(f"needs as many observations in each of {shown}", observations, tables[-1][1])
    for weights in (fweights, aweights):
        if weights is not None:
            require_shape(array(weights).shape, (observations,), "weights")
    size = sum(table[0] for table in tables)
    shape: Shape = () if size == 1 else ANY_SHAPE if isinstance(size, Vague) else (size, size)
    return TensorSpec(dtype_of(*given, rule=dtypes.double), shape)


def corrcoef(x: object, y: object = None, rowvar: object = True) -> object:
    return remaining(cov(x, y, rowvar))


def gradient(f: object, /, *spacing: object, axis: object = None, edge_order: object = 1) -> object:
    slope = own(f).with_dtype(dtype_of(f, rule=dtypes.inexact))
    places = range(len(ranked(f))) if axis is None else locate_all(slope.shape, axis)
    if not places:
        raise Untracked
    for place, step in zip(places, spacing, strict=False):
        if array(step).shape not in ((), ANY_SHAPE) and len(spacing) == len(places):
            broadcast_to(bare(step), slope.shape[place : place + 1])
    return slope if len(places) == 1 else (slope,) * len(places)


def trapezoid(y: object, x: object = None, dx: object = 1.0, axis: object = -1) -> object:
    shape, points = own(y).shape, () if x is None else array(x).shape
    if len(points) == 1 and is_ranked(points):
        require_shape(points, (size_at(shape, axis),), "points")
    elif points and is_ranked(points):
        shape = broadcast(shape, points)
    elif points:
        raise Untracked
    dtype = resolved(dtypes.inexact, array(y).dtype, weak_dtype(dx if x is None else x))
    return remaining(TensorSpec(dtype, replace_axis(shape, axis)))


def interp(
    x: object,
    xp: object,
    fp: object,
    left: object = None,
    right: object = None,
    period: object = None,
) -> object:
    require_shape(array(fp).shape, with_rank(array(xp).shape, 1, "points"), "values")
    return remaining(array(x).with_dtype(dtype_of(fp, rule=dtypes.double)))


def unwrap(p: object, discont: object = None, axis: object = -1) -> TensorSpec:
    locate(array(p).shape, axis)
    return array(p).with_dtype(dtype_of(p, rule=dtypes.inexact))


def _reduced(a: object, axis: object, keepdims: object) -> Shape:
    shape = own(a).shape
    # A scalar may be reduced along an axis that it does not have.
    return () if not shape and axis in (0, -1) else reductions.reduced(shape, axis, keepdims)


def _along(a: object, axis: object) -> Shape:
    """The shape that a scan keeps: without an axis, it works on the flattened array."""
    if axis is None:
        return (count(own(a).shape),)
    shape = at_least(1, own(a)).shape
    locate(shape, axis)
    return shape if scalar_kind(axis) else ANY_SHAPE


def _folded(name: str, value: object) -> DTypeSpec:
    dtype = own(value).dtype
    if name in ("add", "multiply"):
        return resolved(accumulated, dtype)
    return UFUNCS[name].dtype(dtype, dtype)


def _variables(table: object, are_rows: bool) -> tuple[Size, Size]:
    """How many variables a table holds, and how many observations."""
    shape = ranked(table)
    if len(shape) > 2:
        raise refused("rank", f"needs at most 2 axes, not {show(shape)}")
    rows, columns = (1, 1, *shape)[-2:]
    if not are_rows and len(shape) == 2 and rows == 1:
        # Versions of NumPy differ on a single row.
        raise Untracked
    return (rows, columns) if are_rows or len(shape) < 2 else (columns, rows)


_FOLDING: Final = (
    *("add", "subtract", "multiply", "maximum", "minimum", "logaddexp"),
    *("logical_and", "logical_or"),
)
_SHARED: Final[dict[str, Rule]] = {
    **by_name(argsort, argpartition, searchsorted),
    **dict.fromkeys(("sum", "prod"), partial(total, accumulated)),
    **dict.fromkeys(("std", "var"), spread),
    **dict.fromkeys(("min", "max"), extreme),
    **dict.fromkeys(("argmin", "argmax"), position),
    **dict.fromkeys(("all", "any"), truth),
    **dict.fromkeys(("cumsum", "cumprod"), cumulative),
    "mean": partial(total, dtypes.inexact),
}
METHODS: Final[dict[str, Rule]] = {**_SHARED, "sort": sort_in_place}
_SKIPPING_NAN: Final = "sum prod mean std var min max argmin argmax cumsum cumprod"
FUNCTIONS: Final[dict[str, Rule]] = {
    **_SHARED,
    **{f"nan{name}": _SHARED[name] for name in _SKIPPING_NAN.split()},
    **{f"{name}.reduce": partial(reduce, name) for name in _FOLDING},
    **{f"{name}.accumulate": partial(accumulate, name) for name in _FOLDING},
    **by_name(count_nonzero, average, sort, partition, digitize, isin, unique, setdiff1d),
    **by_name(lexsort, histogram2d, apply_along_axis),
    **by_name(bincount, histogram, cov, corrcoef, gradient, trapezoid, interp, unwrap),
    **dict.fromkeys(("amin", "amax", "ptp"), extreme),
    **dict.fromkeys(("median", "nanmedian"), median),
    **dict.fromkeys(("quantile", "percentile", "nanquantile", "nanpercentile"), quantile),
    **dict.fromkeys(("union1d", "intersect1d"), combined_set),
}
