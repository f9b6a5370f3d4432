"""PyTorch's ops along axes: reductions, scans, sorting and searching."""

from functools import partial
from typing import Final

from typedtensor._rules import reductions
from typedtensor._rules.dialect import Held
from typedtensor._rules.domains import ALL, REAL, REAL_NUMBERS, Domain, kept
from typedtensor._rules.elementwise import combined
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    is_ranked,
    locate_all,
    replace_axis,
    show,
    size_at,
    split_last,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN
from typedtensor._rules.specs import (
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    as_tensor,
    by_name,
    is_listed,
    require,
    scalar_kind,
)
from typedtensor._rules.torch.dtypes import (
    FLOATS,
    FRACTIONS,
    KEPT,
    MAGNITUDES,
    REAL_KEPT,
    TO_FRACTIONS,
    asked,
    dtype_of,
    in_domain,
    index,
    promoted,
    summed,
)

_SUMS: Final = Domain(ALL, summed)


def with_an_axis(shape: Shape) -> Shape:
    """PyTorch lets a tensor without axes be given the axis 0 or -1."""
    return shape or (1,)


def reduced(input: object, dim: object, keepdim: object) -> Shape:
    shape = as_tensor(input).shape
    dim = None if is_listed(dim) and not dim else dim
    if dim is None and keepdim is False:
        return ()
    result = reductions.reduced(with_an_axis(shape), dim, keepdim)
    return result if shape else ()


def reduction(
    domain: Domain,
    input: object,
    dim: object = None,
    keepdim: object = False,
    *,
    dtype: object = None,
) -> TensorSpec:
    result = in_domain(domain, dtype_of(input)) if dtype is None else asked(dtype, "")
    return TensorSpec(result, reduced(input, dim, keepdim))


def spread(
    input: object,
    dim: object = None,
    unbiased: object = None,
    keepdim: object = False,
    *,
    correction: object = None,
) -> TensorSpec:
    # `x.std(False)` gives `unbiased`.
    return reduction(MAGNITUDES, input, None if scalar_kind(dim) == "bool" else dim, keepdim)


def spread_and_mean(input: object, *args: object, **options: object) -> object:
    result = _spread(input, *args, **options)
    return result, result.with_dtype(dtype_of(input))


def norm(
    input: object,
    p: object = "fro",
    dim: object = None,
    keepdim: object = False,
    *,
    dtype: object = None,
) -> TensorSpec:
    given = TensorSpec(asked(dtype, dtype_of(input)), as_tensor(input).shape)
    return reduction(MAGNITUDES, given, dim, keepdim)


def picked(name: str, input: object, dim: object = None, keepdim: object = False) -> object:
    """`max`, `min` and `median`, which give indices too if they are given an axis."""
    if isinstance(dim, TensorSpec) and name != "median":
        return combined(in_domain(REAL_KEPT, promoted(input, dim)), input, dim)
    if dim is not None and scalar_kind(dim) != "integer":
        raise Untracked
    domain = Domain(REAL_NUMBERS, kept) if name == "median" else REAL_KEPT
    values = reduction(domain, input, dim, keepdim)
    return values if dim is None else _with_indices(name, values)


def aminmax(input: object, *, dim: object = None, keepdim: object = False) -> Held:
    return Held("torch.return_types.aminmax", (reduction(REAL_KEPT, input, dim, keepdim),) * 2)


def kthvalue(input: object, k: object, dim: object = -1, keepdim: object = False) -> Held:
    return _with_indices("kthvalue", reduction(REAL_KEPT, input, dim, keepdim))


def along(domain: Domain, input: object, dim: object, dtype: object = None) -> TensorSpec:
    """An op that works along an axis and keeps the shape."""
    tensor = as_tensor(input)
    locate_all(with_an_axis(tensor.shape), dim)
    return tensor.with_dtype(in_domain(domain, tensor.dtype) if dtype is None else asked(dtype, ""))


def ordered(
    name: str,
    input: object,
    dim: object = -1,
    descending: object = False,
    *,
    stable: object = False,
) -> Held:
    return _with_indices(name, along(REAL_KEPT, input, dim))


def argsort(
    input: object, dim: object = -1, descending: object = False, *, stable: object = False
) -> TensorSpec:
    return along(Domain(REAL, index), input, dim)


def topk(
    input: object, k: object, dim: object = -1, largest: object = True, sorted: object = True
) -> Held:
    tensor = as_tensor(input)
    values = reductions.topk(tensor.with_shape(with_an_axis(tensor.shape)), k, dim)[0]
    return _with_indices("topk", values if tensor.shape else tensor.with_shape(()))


def quantile(
    input: object, q: object, dim: object = None, keepdim: object = False, **options: object
) -> TensorSpec:
    result, fractions = reduction(FLOATS, input, dim, keepdim), as_tensor(q).shape
    return result.with_shape((*fractions, *result.shape) if is_ranked(fractions) else ANY_SHAPE)


def nonzero(input: object, *, as_tuple: object = False) -> object:
    shape, positions = as_tensor(input).shape, TensorSpec("int64", (UNKNOWN,))
    if as_tuple is False:
        return positions.with_shape((UNKNOWN, len(shape) if is_ranked(shape) else UNKNOWN))
    if as_tuple is not True:
        raise Untracked
    return (positions,) * len(with_an_axis(shape)) if is_ranked(shape) else Repeated(positions)


def searchsorted(
    sorted_sequence: object, input: object, *, out_int32: object = False, **options: object
) -> TensorSpec:
    split_last(as_tensor(sorted_sequence).shape, 1, "a sorted tensor")
    if out_int32 is not False:
        raise Untracked
    return TensorSpec("int64", as_tensor(input).shape)


def bucketize(input: object, boundaries: object, **options: object) -> TensorSpec:
    with_rank(as_tensor(boundaries).shape, 1, "boundaries")
    return searchsorted(boundaries, input, **options)


def isin(elements: object, test_elements: object, **options: object) -> TensorSpec:
    return TensorSpec("bool", as_tensor(elements).shape)


def unique(input: object, *, sorted: object = True) -> TensorSpec:
    return TensorSpec(dtype_of(input), (UNKNOWN,))


def bincount(input: object, *, minlength: object = 0) -> TensorSpec:
    require(dtype_of(input), ("integer",))
    with_rank(as_tensor(input).shape, 1)
    return TensorSpec("int64", (UNKNOWN,))


def multinomial(
    input: object, num_samples: object, replacement: object = False, *, generator: object = None
) -> TensorSpec:
    shape, count = as_tensor(input).shape, as_size(num_samples)
    require(dtype_of(input), ("floating",), "weights")
    if is_ranked(shape) and len(shape) not in (1, 2):
        raise refused("rank", f"needs weights with 1 axis or 2, not {show(shape)}")
    spare = size_at(shape, -1) - count
    if replacement is False and isinstance(spare, int) and spare < 0:
        raise refused("shape", f"cannot draw {count} from {show(shape)} without replacement")
    return TensorSpec("int64", replace_axis(shape, -1, count))


def _with_indices(name: str, values: TensorSpec) -> Held:
    return Held(f"torch.return_types.{name}", (values, values.with_dtype("int64")))


def _spread(input: object, *args: object, **options: object) -> TensorSpec:
    if len(args) > 3 or options.keys() - {"dim", "unbiased", "keepdim", "correction"}:
        raise Untracked
    return spread(input, *args, **options)


def _truth(dtype: str) -> str:
    return dtype if dtype == "uint8" else "bool"


def _each(rule: Rule, *groups: tuple[Domain, str]) -> dict[str, Rule]:
    return {name: partial(rule, domain) for domain, names in groups for name in names.split()}


SHARED: dict[str, Rule] = {
    **_each(
        reduction,
        (_SUMS, "sum nansum prod"),
        (FRACTIONS, "mean nanmean"),
        (REAL_KEPT, "amax amin"),
        (TO_FRACTIONS, "logsumexp"),
        (Domain(ALL, _truth), "all any"),
        (Domain(ALL, index), "count_nonzero"),
        (Domain(REAL_NUMBERS, index), "argmax argmin"),
    ),
    **_each(along, (_SUMS, "cumsum cumprod"), (FLOATS, "softmax log_softmax")),
    **_each(along, (FRACTIONS, "logcumsumexp")),
    **{name: partial(picked, name) for name in ("max", "min", "median")},
    **{name: partial(ordered, name) for name in ("sort", "cummax", "cummin")},
    **dict.fromkeys(("std", "var"), spread),
    **by_name(norm, aminmax, kthvalue, argsort, topk, quantile, nonzero, bincount),
    "multinomial": multinomial,
}
FUNCTIONS: dict[str, Rule] = {
    **by_name(searchsorted, bucketize, isin),
    **dict.fromkeys(("std_mean", "var_mean"), spread_and_mean),
}
METHODS: dict[str, Rule] = {"cumsum_": partial(along, KEPT), "unique": unique}
