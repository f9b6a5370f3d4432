"""PyTorch's ops that regroup, reorder, join, cut or repeat."""

from functools import partial

from typedtensor._rules import joining, linalg, reshaping
from typedtensor._rules.domains import Domain
from typedtensor._rules.promotion import real_part
from typedtensor._rules.refusals import clash, refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Segment,
    count_axes,
    is_ranked,
    least_rank,
    locate_all,
    replace_axis,
    show,
    size_at,
    split_last,
)
from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    Size,
    Vague,
    are_distinct,
    differ,
    divide,
    unless_rounded,
)
from typedtensor._rules.specs import (
    OpenDType,
    Repeated,
    Rule,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    as_tensor,
    by_name,
    is_listed,
    spelled_shape,
)
from typedtensor._rules.torch.dtypes import (
    as_complex,
    dtype_of,
    in_domain,
    joined,
    shape_only,
    shared,
)
from typedtensor._rules.torch.reductions import with_an_axis

_MOST_PIECES = 64


def reshape(input: object, *sizes: object, shape: object = None) -> TensorSpec:
    return reshaping.reshape(input, *sizes, shape=shape)


def view(input: object, *sizes: object, size: object = None) -> TensorSpec:
    # With a dtype, it reads the same bytes as other numbers.
    if len(sizes) == 1 and (sizes[0] is UNKNOWN or isinstance(sizes[0], str | OpenDType)):
        return TensorSpec()
    return reshaping.reshape(input, *sizes, shape=size)


def reshape_as(input: object, other: object) -> TensorSpec:
    return reshaping.reshape(input, as_tensor(other).shape)


def flatten(input: object, start_dim: object = 0, end_dim: object = -1) -> TensorSpec:
    return reshaping.flatten(input, start_dim, end_dim)


def unflatten(input: object, dim: object, sizes: object) -> TensorSpec:
    return reshaping.unflatten(input, dim, sizes)


def unsqueeze(input: object, dim: object) -> TensorSpec:
    return reshaping.expand_dims(input, as_size(dim))


def squeeze(input: object, dim: object = None) -> TensorSpec:
    """An axis that is not 1 stays. A named one counts as such only beside a real unit axis."""
    tensor = as_tensor(input)
    shape = tensor.shape
    places = range(len(shape)) if dim is None else locate_all(with_an_axis(shape), dim)
    if not shape:
        return tensor.with_shape(())
    sizes = [UNKNOWN] if places is None else [shape[place] for place in places]
    is_open = any(
        isinstance(size, Segment) or (size != 1 and not are_distinct(size, 1)) for size in sizes
    )
    if places is None or is_open or (1 not in shape and not all(isinstance(s, int) for s in sizes)):
        return tensor.with_shape(ANY_SHAPE)
    return tensor.with_shape(tuple(s for i, s in enumerate(shape) if s != 1 or i not in places))


def permute(input: object, *order: object, dims: object = None) -> TensorSpec:
    return reshaping.permute(input, *order, axes=dims)


def transpose(input: object, dim0: object, dim1: object) -> TensorSpec:
    tensor = as_tensor(input)
    swapped = reshaping.swapaxes(tensor.with_shape(with_an_axis(tensor.shape)), dim0, dim1)
    return swapped if tensor.shape else tensor.with_shape(())


def t(input: object) -> TensorSpec:
    if least_rank(shape := as_tensor(input).shape) > 2:
        raise refused("rank", f"needs at most 2 axes, not {show(shape)}; use transpose")
    return reshaping.transpose(input)


def matrix_transpose(input: object) -> TensorSpec:
    if not as_tensor(input).shape:
        raise Untracked
    return reshaping.matrix_transpose(input)


def movedim(input: object, source: object, destination: object) -> TensorSpec:
    if not as_tensor(input).shape:
        raise Untracked
    return reshaping.moveaxis(input, source, destination)


def expand(input: object, *sizes: object, size: object = None) -> TensorSpec:
    """-1 keeps the size of an axis."""
    tensor = as_tensor(input)
    wanted = spelled_shape(sizes) if size is None else as_shape(size)
    if is_ranked(tensor.shape) and is_ranked(wanted) and -1 in wanted[::-1][len(tensor.shape) :]:
        raise refused("rank", f"has no axis of {show(tensor.shape)} for the -1 in {show(wanted)}")
    result = list(wanted)
    for back in range(-len(wanted), 0):
        # A size that is not known may be -1.
        if wanted[back] == -1:
            is_aligned = is_ranked(wanted[back:])
            has_axis = len(tensor.shape) >= -back or not is_ranked(tensor.shape)
            result[back] = size_at(tensor.shape, back) if is_aligned and has_axis else UNKNOWN
    return reshaping.broadcast_to(input, tuple(result))


def expand_as(input: object, other: object) -> TensorSpec:
    return reshaping.broadcast_to(input, as_tensor(other).shape)


def repeat(input: object, *repeats: object) -> TensorSpec:
    tensor, counts = as_tensor(input), spelled_shape(repeats)
    if is_ranked(counts) and len(counts) < least_rank(tensor.shape):
        raise refused(
            "rank",
            f"needs a count for each of the {count_axes(least_rank(tensor.shape))} "
            f"of {show(tensor.shape)}, not {show(counts)}",
        )
    result = joining.tile(input, counts)
    return (
        result.with_shape(split_last(result.shape, len(counts))[1]) if is_ranked(counts) else result
    )


def tile(input: object, *counts: object, dims: object = None) -> TensorSpec:
    return joining.tile(input, spelled_shape(counts) if dims is None else dims)


def repeat_interleave(
    input: object, repeats: object, dim: object = None, *, output_size: object = None
) -> TensorSpec:
    if not as_tensor(input).shape:
        raise Untracked
    return joining.repeat(input, repeats, dim)


def cat(tensors: object, dim: object = 0) -> TensorSpec:
    parts = _shapes_only(tensors)
    if is_listed(parts):
        shapes = [as_tensor(part).shape for part in parts]
        # An empty vector joins tensors of any shape.
        empty = [
            (0,),
            *([(SOME,), (UNKNOWN,)] if max(map(least_rank, shapes), default=0) > 1 else []),
        ]
        parts = [TensorSpec(shape=shape) for shape in shapes if shape not in empty] or parts
    result = joining.concat(parts, dim if isinstance(dim, int) else SOME)
    return result.with_dtype(joined(*_items(tensors)))


def stack(tensors: object, dim: object = 0) -> TensorSpec:
    result = joining.stack(_shapes_only(tensors), as_size(dim))
    return result.with_dtype(joined(*_items(tensors)))


def hstack(tensors: object) -> TensorSpec:
    first = as_tensor(next(iter(_items(tensors)), UNKNOWN)).shape
    if not is_ranked(first):
        raise Untracked
    return cat(_at_least(1, tensors), int(len(first) > 1))


def vstack(tensors: object) -> TensorSpec:
    return cat(_at_least(2, tensors))


def column_stack(tensors: object) -> TensorSpec:
    def column(value: object) -> TensorSpec:
        shape = as_tensor(value).shape
        if not is_ranked(shape):
            return as_tensor(value).with_shape(ANY_SHAPE)
        return as_tensor(value).with_shape(shape + (1,) * (2 - len(shape)))

    return cat(_changed(column, tensors), 1)


def atleast(rank: int, input: object, /) -> object:
    return _items(_at_least(rank, [input]))[0] if isinstance(input, TensorSpec) else UNKNOWN


def unbind(input: object, dim: object = 0) -> object:
    return joining.unstack(input, dim)


def split(input: object, split_size: object, dim: object = 0) -> object:
    tensor = as_tensor(input)
    size = size_at(tensor.shape, dim)
    if is_listed(split_size):
        lengths = [as_size(length) for length in split_size]
        if differ(total := sum(lengths), size):
            words = f"cannot cut axis {dim} of {show(tensor.shape)} into {show(lengths)}"
            raise clash(f"{words}: they add up to {total}", size, total)
        return _pieces(tensor, dim, lengths)
    length = as_size(split_size)
    count = divide(size, length)
    if isinstance(count, int) and 0 <= count <= _MOST_PIECES:
        rest = size - count * length
        if isinstance(rest, int):
            return _pieces(tensor, dim, [length] * count + [rest] * (rest > 0 or not count))
    is_even = not isinstance(count, Vague) and count * length == size
    return Repeated(_pieces(tensor, dim, [length if is_even else UNKNOWN])[0])


def split_function(tensor: object, split_size_or_sections: object, dim: object = 0) -> object:
    return split(tensor, split_size_or_sections, dim)


def chunk(input: object, chunks: object, dim: object = 0) -> object:
    """A named size is taken to divide evenly."""
    tensor = as_tensor(input)
    size = size_at(tensor.shape, dim)
    if not isinstance(chunks, int) or not 0 < chunks <= _MOST_PIECES:
        return Repeated(_pieces(tensor, dim, [UNKNOWN])[0])
    if isinstance(size, int) and size:
        return split(input, -(-size // chunks), dim)
    return _pieces(tensor, dim, [divide(size, chunks)] * chunks)


def tensor_split(input: object, sections: object, dim: object = 0) -> object:
    tensor = as_tensor(input)
    size = size_at(tensor.shape, dim)
    if not isinstance(sections, int) or not 0 < sections <= _MOST_PIECES:
        return Repeated(_pieces(tensor, dim, [UNKNOWN])[0])
    if isinstance(size, int):
        return _pieces(tensor, dim, [len(range(i, size, sections)) for i in range(sections)])
    return chunk(input, sections, dim)


def narrow(input: object, dim: object, start: object, length: object) -> TensorSpec:
    return joining.narrow(input, start, length, dim)


def unfold(input: object, dimension: object, size: object, step: object) -> TensorSpec:
    tensor = as_tensor(input)
    if not tensor.shape:
        raise Untracked
    room = size_at(tensor.shape, dimension) - as_size(size)
    if isinstance(room, int) and room < 0:
        words = f"cannot fit a window of {size} into axis {dimension} of {show(tensor.shape)}"
        raise refused("shape", words)
    count = unless_rounded(divide(room, as_size(step)) + 1)
    return tensor.with_shape((*replace_axis(tensor.shape, dimension, count), as_size(size)))


def flip(input: object, *axes: object, dims: object = None) -> TensorSpec:
    tensor = as_tensor(input)
    locate_all(with_an_axis(tensor.shape), spelled_shape(axes) if dims is None else dims)
    return tensor.with_shape(tensor.shape)


def roll(input: object, shifts: object, dims: object = None) -> TensorSpec:
    return joining.roll(input, shifts, dims)


def diff(
    input: object, n: object = 1, dim: object = -1, prepend: object = None, append: object = None
) -> TensorSpec:
    whole = cat([part for part in (prepend, input, append) if part is not None], dim)
    return joining.diff(shape_only(whole), axis=as_size(dim), n=n).with_dtype(whole.dtype)


def meshgrid(*tensors: object, indexing: object = None) -> object:
    vectors = (
        tensors[0] if len(tensors) == 1 and not isinstance(tensors[0], TensorSpec) else tensors
    )
    if not is_listed(vectors):
        raise Untracked
    shared(**{f"tensor {place}": vector for place, vector in enumerate(vectors)})
    specs = (spec.with_shape(with_an_axis(spec.shape)) for spec in map(as_tensor, vectors))
    return joining.meshgrid(*specs, indexing=indexing or "ij")


def tril(input: object, diagonal: object = 0) -> TensorSpec:
    return joining.tril(input)


def diag(input: object, diagonal: object = 0) -> TensorSpec:
    return linalg.diag(input, diagonal)


def diagonal(input: object, offset: object = 0, dim1: object = 0, dim2: object = 1) -> TensorSpec:
    matrices = reshaping.moveaxis(input, (dim1, dim2), (-2, -1))
    return linalg.diagonal(matrices, offset=offset)


def diag_embed(input: object) -> TensorSpec:
    tensor = as_tensor(input)
    if not tensor.shape:
        raise Untracked
    batch, last = split_last(tensor.shape, 1)
    return tensor.with_shape((*batch, *last, *last))


def view_as_real(input: object) -> TensorSpec:
    dtype = in_domain(Domain(("complex",), real_part), dtype_of(input))
    return TensorSpec(dtype, (*as_tensor(input).shape, 2))


def view_as_complex(input: object) -> TensorSpec:
    batch, (last,) = split_last(shape := as_tensor(input).shape, 1)
    if differ(last, 2):
        raise clash(f"needs a last axis of 2, not {show(shape)}", last, 2)
    return TensorSpec(in_domain(Domain(("floating",), as_complex), dtype_of(input)), batch)


def pad_sequence(
    sequences: object, batch_first: object = False, *args: object, **options: object
) -> TensorSpec:
    padded = joining.pad_sequence(_shapes_only(sequences), batch_first)
    return padded.with_dtype(dtype_of(_items(sequences)[0]))


def _items(tensors: object) -> list[object]:
    if isinstance(tensors, Repeated):
        return [tensors.item]
    if not is_listed(tensors):
        return [UNKNOWN]
    return list(tensors)


def _changed(change: Rule, tensors: object) -> object:
    if is_listed(tensors):
        return [*map(change, tensors)]
    return Repeated(change(_items(tensors)[0]), getattr(tensors, "length", UNKNOWN))


def _shapes_only(tensors: object) -> object:
    return _changed(shape_only, tensors)


def _at_least(rank: int, tensors: object) -> object:
    def padded(value: object) -> TensorSpec:
        shape = as_tensor(value).shape
        if not is_ranked(shape) and least_rank(shape) < rank:
            return as_tensor(value).with_shape(ANY_SHAPE)
        return as_tensor(value).with_shape((1,) * (rank - len(shape)) + shape)

    return _changed(padded, tensors)


def _pieces(tensor: TensorSpec, dim: object, lengths: list[Size]) -> tuple[TensorSpec, ...]:
    return tuple(tensor.with_shape(replace_axis(tensor.shape, dim, length)) for length in lengths)


SHARED: dict[str, Rule] = {
    **by_name(reshape, flatten, unflatten, unsqueeze, squeeze, permute, transpose, t, movedim),
    **by_name(tile, repeat_interleave, unbind, chunk, tensor_split, narrow, flip, roll, diff),
    **by_name(tril, diag, diagonal, diag_embed),
    "swapaxes": transpose,
    "swapdims": transpose,
    "moveaxis": movedim,
    "broadcast_to": expand,
    "ravel": flatten,
    "triu": tril,
}
FUNCTIONS: dict[str, Rule] = {
    **by_name(stack, hstack, vstack, meshgrid, view_as_real, view_as_complex),
    **dict.fromkeys(("cat", "concat", "concatenate"), cat),
    "column_stack": column_stack,
    **{f"atleast_{rank}d": partial(atleast, rank) for rank in (1, 2)},
    "split": split_function,
    "broadcast_tensors": reshaping.broadcast_arrays,
    "nn.utils.rnn.pad_sequence": pad_sequence,
}
_IN_PLACE = by_name(unsqueeze, squeeze, transpose, t, tril)
METHODS: dict[str, Rule] = {
    **by_name(view, reshape_as, expand, expand_as, repeat, split, unfold),
    **{f"{name}_": rule for name, rule in _IN_PLACE.items()},
}
METHODS.update(triu_=tril, view_as=reshape_as, split_with_sizes=split)
ATTRIBUTES: dict[str, Rule] = {
    "T": reshaping.transpose,
    **dict.fromkeys(("mT", "mH"), matrix_transpose),
}
