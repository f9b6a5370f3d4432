"""PyTorch's indexing, `gather` and `scatter`."""

from typedtensor._rules import indexing
from typedtensor._rules.functional import require_shape
from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    is_ranked,
    locate,
    replace_axis,
    show,
    with_rank,
)
from typedtensor._rules.sizes import UNKNOWN, is_negative, product
from typedtensor._rules.specs import (
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    as_tensor,
    by_name,
    may_be,
    scalar_kind,
)
from typedtensor._rules.torch.dtypes import dtype_of, require_index, shape_only, shared
from typedtensor._rules.torch.reductions import with_an_axis


def getitem(input: object, index: object, /) -> TensorSpec:
    """Unlike NumPy, PyTorch applies integers first, so that they never move an array's axes."""
    tensor = as_tensor(input)
    try:
        items = [*map(_as_index, index if isinstance(index, tuple) else [index])]
    except Untracked:
        return tensor.with_shape(ANY_SHAPE)
    arrays = [item for item in items if _is_array(item)]
    whole, has_integers = indexing.getitem(tensor, tuple(items)), any(map(_is_integer, items))
    # An array of unknown rank may have no axes, and then counts as an integer.
    if len(arrays) + has_integers > 1 and not all(is_ranked(as_tensor(a).shape) for a in arrays):
        return tensor.with_shape(ANY_SHAPE)
    if not (arrays and has_integers):
        return whole
    selected = indexing.getitem(tensor, tuple(kept for item in items for kept in _selecting(item)))
    return indexing.getitem(selected, tuple(item for item in items if not _is_integer(item)))


def setitem(input: object, index: object, value: object, /) -> None:
    indexing.setitem(shape_only(getitem(input, index)), ..., shape_only(value))


def select(input: object, dim: object, index: object) -> TensorSpec:
    return indexing.take(input, index if scalar_kind(index) else as_size(0), as_size(dim))


def index_select(input: object, dim: object, index: object) -> TensorSpec:
    tensor = as_tensor(input)
    require_index(index)
    if not tensor.shape:
        raise Untracked
    (count,) = with_rank(with_an_axis(as_tensor(index).shape), 1, "indices")
    return tensor.with_shape(replace_axis(tensor.shape, dim, count))


def gather(input: object, dim: object, index: object, *, sparse_grad: object = False) -> TensorSpec:
    tensor, positions = as_tensor(input), as_tensor(index).shape
    require_index(index)
    _require_within(positions, tensor.shape, "input", dim)
    if not is_ranked(positions) and is_ranked(tensor.shape) and len(tensor.shape) > 1:
        positions = with_rank(positions, len(tensor.shape), "indices")
    return tensor.with_shape(positions)


def take_along_dim(input: object, indices: object, dim: object = None) -> TensorSpec:
    require_index(indices, narrow=False)
    if dim is None:
        shape = as_tensor(indices).shape
        return TensorSpec(dtype_of(input), (product(shape) if is_ranked(shape) else UNKNOWN,))
    if dim is UNKNOWN:
        raise Untracked
    return indexing.take_along_axis(input, indices, dim)


def scatter(
    input: object, dim: object, index: object, src: object = None, *args: object, **options: object
) -> TensorSpec:
    tensor, positions = as_tensor(input), as_tensor(index).shape
    require_index(index)
    _require_within(positions, tensor.shape, "input", dim)
    if isinstance(src, TensorSpec):
        shared(input=input, src=src)
        _require_within(positions, src.shape, "src", None)
    return tensor.with_shape(tensor.shape)


def index_add(
    input: object, dim: object, index: object, source: object, *, alpha: object = 1
) -> TensorSpec:
    tensor, picked = as_tensor(input), index_select(input, dim, index)
    shared(input=input, source=source)
    if as_tensor(source).shape:
        require_shape(picked.shape, source=source)
    return tensor.with_shape(tensor.shape)


def index_fill(input: object, dim: object, index: object, value: object) -> TensorSpec:
    return index_select(input, dim, index).with_shape(as_tensor(input).shape)


def _as_index(item: object) -> object:
    if isinstance(item, slice) and item.step is not None and is_negative(as_size(item.step)):
        raise refused("shape", "cannot take a slice with a negative step; use flip")
    if isinstance(item, list | tuple | Repeated):
        inner = [item.item] if isinstance(item, Repeated) else item
        # Any other sequence may stand for a tuple of indices.
        if not all(map(scalar_kind, inner)):
            raise Untracked
        return list(item) if isinstance(item, tuple) else item
    if scalar_kind(item) == "bool":
        raise Untracked
    if isinstance(item, TensorSpec):
        if item.dtype == "uint8":
            return item.with_dtype("bool")
        if not may_be(item.dtype, "integer", "bool"):
            raise refused("dtype", f"needs integer or bool indices, not {item.dtype}")
        if item.dtype == "bool" and not item.shape:
            raise Untracked
    return item


def _is_integer(item: object) -> bool:
    return bool(scalar_kind(item)) or (isinstance(item, TensorSpec) and not item.shape)


def _is_array(item: object) -> bool:
    return not (item is None or item is ... or isinstance(item, slice) or _is_integer(item))


def _selecting(item: object) -> list[object]:
    """An item's part in an index that applies the integers alone."""
    if item is None:
        return []
    if item is ... or _is_integer(item):
        return [item]
    is_mask = _is_array(item) and dtype_of(item) == "bool"
    return [slice(None)] * (len(as_tensor(item).shape) if is_mask else 1)


def _require_within(positions: Shape, shape: Shape, name: str, dim: object) -> None:
    """Indices have the rank of their tensor, and outside `dim` no larger sizes."""
    place = locate(with_an_axis(shape), dim)
    if not (is_ranked(positions) and is_ranked(shape)):
        return
    if len(with_an_axis(positions)) != len(with_an_axis(shape)):
        words = f"needs indices with as many axes as its {name} {show(shape)}"
        raise refused("rank", f"{words}, not {show(positions)}")
    for axis, (count, size) in enumerate(zip(positions, shape, strict=False)):
        if axis == place or (dim is not None and place is None):
            continue
        spare = size - count
        if isinstance(spare, int) and spare < 0:
            words = f"got indices {show(positions)} that exceed its {name} {show(shape)}"
            raise clash(f"{words} on axis {axis}", count, size)


SHARED: dict[str, Rule] = {
    **by_name(select, index_select, gather, take_along_dim, scatter, index_add, index_fill),
    **dict.fromkeys(("scatter_add", "scatter_reduce"), scatter),
    "index_copy": index_add,
}
METHODS: dict[str, Rule] = {
    **{
        f"{name}_": rule
        for name, rule in SHARED.items()
        if rule in (scatter, index_add, index_fill)
    },
    "__getitem__": getitem,
    "__setitem__": setitem,
}
