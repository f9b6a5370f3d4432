"""From arguments to the arrays that NumPy makes of them, and from results to what it returns."""

from collections.abc import Callable
from dataclasses import replace

from typedtensor._rules.numpy.dtypes import DEFAULT, WEAK, common, resolved
from typedtensor._rules.promotion import KIND, RANK
from typedtensor._rules.refusals import mismatch
from typedtensor._rules.shapes import ANY_SHAPE, Shape, Sizes, is_ranked, show, unify
from typedtensor._rules.sizes import UNKNOWN, Size, product
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Repeated,
    Scalar,
    TensorSpec,
    Untracked,
    as_tensor,
    is_listed,
    members,
    scalar_kind,
)


def array(value: object) -> TensorSpec:
    """The array that `asarray` makes of a value."""
    if isinstance(value, TensorSpec):
        if value.masked:
            raise Untracked
        return replace(value, dtype=ANY_DTYPE) if value.dtype == "bfloat16" else value
    if kind := scalar_kind(value):
        return TensorSpec(getattr(value, "dtype", None) or DEFAULT[kind], ())
    if isinstance(value, Repeated):
        item = array(value.item)
        return item.with_shape((value.length, *item.shape))
    if not is_listed(value):
        return TensorSpec()
    items = [array(item) for item in value]
    dtypes = dict.fromkeys(item.dtype for item in items) or ["float64"]
    return TensorSpec(resolved(common, *dtypes), as_tensor([*map(bare, items)]).shape)


def own(value: object) -> TensorSpec:
    """As `array`, for a call that another class may take over, as a `DataFrame` does `exp`."""
    if isinstance(value, TensorSpec):
        is_known = value.library != "torch"
    else:
        is_known = isinstance(value, list | tuple | Repeated) or scalar_kind(value) is not None
    if not is_known:
        raise Untracked
    return array(value)


def bare(value: object) -> TensorSpec:
    """An array without its dtype, so that a shared rule applies no promotion of its own."""
    return replace(array(value), dtype=ANY_DTYPE)


def flat(value: object) -> TensorSpec:
    return array(value).with_shape((count(array(value).shape),))


def count(shape: Shape) -> Size:
    return product(shape) if is_ranked(shape) else UNKNOWN


def ranked(value: object) -> Sizes:
    """The shape of an operand whose rank decides what the call means."""
    shape = array(value).shape
    if not is_ranked(shape):
        raise Untracked
    return shape


def weak_dtype(value: object) -> DTypeSpec:
    """What an operand brings to a ufunc's promotion."""
    kind = scalar_kind(value)
    return WEAK[kind] if kind and not getattr(value, "dtype", None) else array(value).dtype


def dtype_of(*values: object, rule: Callable[..., str] = common) -> DTypeSpec:
    """The dtype that these give once each is an array."""
    return resolved(rule, *dict.fromkeys(array(value).dtype for value in values))


def typed(result: TensorSpec, dtype: DTypeSpec) -> TensorSpec:
    """A shared rule's result, findings and all, with NumPy's dtype."""
    return replace(result, dtype=dtype)


def unboxed(result: TensorSpec) -> TensorSpec | Scalar:
    """NumPy returns a scalar in place of most arrays without axes."""
    if result.shape:
        return result
    kind = max((KIND[name] for name in members(result.dtype)), key=RANK.__getitem__)
    return Scalar(kind, result.dtype)


def remaining(result: TensorSpec) -> TensorSpec | Scalar:
    """As `unboxed`, for an op that drops axes: of an unknown rank it may leave either."""
    if result.shape == ANY_SHAPE:
        raise Untracked
    return unboxed(result)


def stored(result: TensorSpec, out: object) -> TensorSpec | Scalar:
    """What a reduction or a product returns, given its `out=`."""
    if out is None:
        return remaining(result)
    require_shape(own(out).shape, result.shape, "an output")
    return own(out)


def require_shape(shape: Shape, wanted: Shape, what: str) -> Shape:
    if (both := unify(shape, wanted)) is None:
        raise mismatch(f"needs {what} of shape {show(wanted)}, not {show(shape)}", shape, wanted)
    return both


def choice(option: object) -> bool:
    """An option that decides what is returned."""
    if not isinstance(option, int):
        raise Untracked
    return bool(option)
