"""`torch.nn.functional`. The shared rules judge shapes, and dtypes are judged here."""

from functools import partial
from typing import Final

from typedtensor._rules import functional, losses, windows
from typedtensor._rules.domains import REAL_NUMBERS, Domain, kept
from typedtensor._rules.elementwise import combined
from typedtensor._rules.functional import require_shape
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    blurred,
    is_ranked,
    least_rank,
    replace_axis,
    show,
    size_at,
    split_last,
)
from typedtensor._rules.sizes import UNKNOWN, Size, are_distinct, divide, product, unless_rounded
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Rule,
    TensorSpec,
    Untracked,
    as_size,
    as_tensor,
    by_name,
    is_listed,
    may_be,
    members,
    require,
)
from typedtensor._rules.torch.dtypes import (
    FLOATS,
    FRACTIONS,
    KEPT,
    TO_FRACTIONS,
    covering,
    dtype_of,
    in_domain,
    promoted,
    require_index,
    shape_only,
    shared,
)
from typedtensor._rules.torch.elementwise import require_fits, unary
from typedtensor._rules.torch.reductions import along, reduced


def linear(input: object, weight: object, bias: object = None) -> TensorSpec:
    matrix = as_tensor(weight).shape
    dtype = shared(input=input, weight=weight, bias=bias)
    if not is_ranked(matrix) or len(matrix) == 1:
        # A vector will do as a weight, and leaves one axis less.
        return TensorSpec(dtype)
    result = functional.linear(shape_only(input), shape_only(weight)).with_dtype(dtype)
    if bias is not None:
        require_fits(bias, result)
    return result


def embedding(input: object, weight: object, *args: object, **options: object) -> TensorSpec:
    require_index(input)
    return functional.embedding(input, weight)


def one_hot(tensor: object, num_classes: object = -1) -> TensorSpec:
    require_index(tensor, "labels", narrow=False)
    count = UNKNOWN if num_classes == -1 else as_size(num_classes)
    return TensorSpec("int64", (*as_tensor(tensor).shape, count))


def softmax(
    input: object, dim: object = None, _stacklevel: object = 3, dtype: object = None
) -> TensorSpec:
    return along(FLOATS, input, dim, dtype)


def gumbel_softmax(
    logits: object, *args: object, dim: object = -1, **options: object
) -> TensorSpec:
    return along(FLOATS, logits, dim)


def glu(input: object, dim: object = -1) -> TensorSpec:
    shape = as_tensor(input).shape
    if not functional.divides(2, size := size_at(shape, dim)):
        raise refused("shape", f"cannot halve axis {dim} of {show(shape)}")
    return TensorSpec(_floating(input), replace_axis(shape, dim, divide(size, 2)))


def normalize(input: object, p: object = 2.0, dim: object = 1, eps: object = 0) -> TensorSpec:
    return along(FRACTIONS, input, dim)


def cosine_similarity(x1: object, x2: object, dim: object = 1, eps: object = 0) -> TensorSpec:
    both = combined(in_domain(FLOATS, promoted(x1, x2)), x1, x2)
    return both.with_shape(reduced(both, dim, False))


def pairwise_distance(
    x1: object, x2: object, p: object = 2.0, eps: object = 0, keepdim: object = False
) -> TensorSpec:
    both = combined(in_domain(FLOATS, promoted(x1, x2, 0.0)), x1, x2)
    return both.with_shape(reduced(both, -1, keepdim))


def layer_norm(
    input: object,
    normalized_shape: object,
    weight: object = None,
    bias: object = None,
    eps: object = None,
) -> TensorSpec:
    shaped = functional.layer_norm(shape_only(input), normalized_shape, *_shapes(weight, bias))
    return shaped.with_dtype(_floating(input))


def rms_norm(
    input: object, normalized_shape: object, weight: object = None, eps: object = None
) -> TensorSpec:
    return layer_norm(input, normalized_shape, weight)


def batch_norm(
    input: object,
    running_mean: object = None,
    running_var: object = None,
    weight: object = None,
    bias: object = None,
    *args: object,
    **options: object,
) -> TensorSpec:
    vectors = _shapes(running_mean, running_var, weight, bias)
    return functional.batch_norm(shape_only(input), *vectors).with_dtype(_floating(input))


def group_norm(
    input: object, num_groups: object, weight: object = None, bias: object = None, eps: object = 0
) -> TensorSpec:
    shaped = functional.group_norm(shape_only(input), num_groups, *_shapes(weight, bias))
    return shaped.with_dtype(_floating(input))


def scaled_dot_product_attention(
    query: object,
    key: object,
    value: object,
    attn_mask: object = None,
    dropout_p: object = 0.0,
    is_causal: object = False,
    *,
    scale: object = None,
    enable_gqa: object = False,
) -> TensorSpec:
    dtype = in_domain(FLOATS, shared(query=query, key=key, value=value))
    query, key, value = _shapes(query, key, value)
    return functional.scaled_dot_product_attention(
        query, key, value, attn_mask, enable_gqa=enable_gqa
    ).with_dtype(dtype)


def conv(
    rank: int,
    input: object,
    weight: object,
    bias: object = None,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: object = 1,
) -> TensorSpec:
    options = map(_once, (stride, padding, dilation, groups))
    shaped = windows.conv(rank, *_shapes(input, weight, bias), *options)
    return shaped.with_dtype(shared(input=input, weight=weight, bias=bias))


def conv_transpose(
    rank: int,
    input: object,
    weight: object,
    bias: object = None,
    stride: object = 1,
    padding: object = 0,
    output_padding: object = 0,
    groups: object = 1,
    dilation: object = 1,
) -> TensorSpec:
    options = map(_once, (stride, padding, output_padding, groups, dilation))
    shaped = windows.conv_transpose(rank, *_shapes(input, weight, bias), *options)
    return shaped.with_dtype(shared(input=input, weight=weight, bias=bias))


def max_pool(
    rank: int,
    input: object,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: object = False,
    return_indices: object = False,
) -> object:
    window = (kernel_size, None if stride in ((), []) else stride, padding, dilation, ceil_mode)
    shaped = windows.max_pool(rank, shape_only(input), *map(_once, window))
    return _pooled(shaped.with_dtype(dtype_of(input)), return_indices)


def avg_pool(
    rank: int,
    input: object,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    ceil_mode: object = False,
    count_include_pad: object = True,
    divisor_override: object = None,
) -> object:
    return max_pool(rank, input, kernel_size, stride, padding, 1, ceil_mode)


def adaptive_pool(
    name: str, rank: int, input: object, output_size: object, return_indices: object = False
) -> object:
    if least_rank(as_tensor(input).shape) > rank + 2 and name == "avg" and rank > 1:
        # Where the result is to have one element, it is a mean, which takes any rank.
        sizes = output_size if is_listed(output_size) else [output_size]
        if not any(are_distinct(as_size(size), 1) for size in sizes):
            raise Untracked
    shaped = windows.adaptive_avg_pool(rank, shape_only(input), output_size)
    return _pooled(shaped.with_dtype(_floating(input)), return_indices)


def interpolate(
    input: object,
    size: object = None,
    scale_factor: object = None,
    mode: object = "nearest",
    *args: object,
    **options: object,
) -> TensorSpec:
    shaped = windows.interpolate(shape_only(input), size, scale_factor, mode)
    return shaped.with_dtype(dtype_of(input))


def pad(input: object, pad: object, mode: object = "constant", value: object = None) -> TensorSpec:
    """The widths come in pairs, from the last axis backwards, and may be negative."""
    tensor = as_tensor(input)
    if not is_listed(pad):
        return tensor.with_shape(blurred(tensor.shape))
    if len(pad) % 2:
        raise refused("shape", f"needs two widths for each axis, not {show(pad)}")
    batch, sizes = split_last(tensor.shape, len(pad) // 2)
    added = [as_size(a) + as_size(b) for a, b in zip(pad[::2], pad[1::2], strict=True)]
    grown = (unless_rounded(size + more) for size, more in zip(sizes, added[::-1], strict=True))
    return tensor.with_shape((*batch, *grown))


def pixel_shuffle(input: object, upscale_factor: object) -> TensorSpec:
    tensor, factor = as_tensor(input), as_size(upscale_factor)
    batch, (channels, *sizes) = split_last(tensor.shape, 3)
    fewer = _share(channels, factor * factor, tensor.shape)
    return tensor.with_shape((*batch, fewer, *(unless_rounded(size * factor) for size in sizes)))


def pixel_unshuffle(input: object, downscale_factor: object) -> TensorSpec:
    tensor, factor = as_tensor(input), as_size(downscale_factor)
    batch, (channels, *sizes) = split_last(tensor.shape, 3)
    smaller = (_share(size, factor, tensor.shape) for size in sizes)
    return tensor.with_shape((*batch, channels * factor * factor, *smaller))


def unfold(
    input: object,
    kernel_size: object,
    dilation: object = 1,
    padding: object = 0,
    stride: object = 1,
) -> TensorSpec:
    kernel = windows.per_axis(2, kernel_size, "kernel size")
    weight = TensorSpec(shape=(1, UNKNOWN, *kernel))
    places = windows.conv(2, shape_only(input), weight, None, stride, padding, dilation).shape
    batch, (channels, _, _) = split_last(as_tensor(input).shape, 3)
    columns = product(split_last(places, 2)[1])
    return as_tensor(input).with_shape((*batch, channels * product(kernel), columns))


def grid_sample(input: object, grid: object, *args: object, **options: object) -> TensorSpec:
    shape, points = as_tensor(input).shape, as_tensor(grid).shape
    dtype = in_domain(FLOATS, shared(input=input, grid=grid))
    if not is_ranked(shape):
        return TensorSpec(dtype)
    if len(shape) not in (4, 5):
        raise refused("rank", f"needs input with 4 axes or 5, not {show(shape)}")
    points = require_shape((shape[0], *[UNKNOWN] * (len(shape) - 2), len(shape) - 2), grid=grid)
    return TensorSpec(dtype, (*shape[:2], *points[1:-1]))


def cross_entropy(
    input: object,
    target: object,
    weight: object = None,
    *,
    ignore_index: object = -100,
    reduction: object = "mean",
    label_smoothing: object = 0.0,
) -> TensorSpec:
    scores, labels = as_tensor(input).shape, as_tensor(target)
    dtype = _floating(input)
    if labels.dtype != "uint8" and not may_be(labels.dtype, "floating"):
        require_index(labels, "labels", narrow=False)
    if not may_be(labels.dtype, "integer"):
        require_shape(scores, **{"int64 labels, or probabilities": labels})
        dtype = promoted(input, target)
    elif len(scores) == 1 and labels.shape == (1,) != scores:
        labels = labels.with_shape(())
    loose = labels if labels.dtype == ANY_DTYPE or not may_be(labels.dtype, "floating") else None
    shaped = losses.cross_entropy(
        shape_only(input), loose or shape_only(labels), *_shapes(weight), reduction=reduction
    )
    return shaped.with_dtype(dtype)


def nll_loss(
    input: object,
    target: object,
    weight: object = None,
    *,
    ignore_index: object = -100,
    reduction: object = "mean",
) -> TensorSpec:
    require(dtype_of(target), ("integer",), "labels")
    return cross_entropy(input, target, weight, reduction=reduction)


def regression_loss(
    input: object, target: object, *, reduction: object = "mean", **options: object
) -> TensorSpec:
    """A loss that broadcasts its target, if with a warning."""
    if options.keys() & {"size_average", "reduce"}:
        raise Untracked
    both = combined(in_domain(FLOATS, promoted(input, target)), input, target)
    shape = _reduced_loss(both.shape, reduction)
    return TensorSpec(both.dtype, shape, findings=both.findings)


def binary_loss(
    input: object,
    target: object,
    weight: object = None,
    *,
    reduction: object = "mean",
    pos_weight: object = None,
) -> TensorSpec:
    require(dtype_of(target), ("floating",), "targets")
    shaped = losses.pairwise(
        *_shapes(input, target, weight), reduction=reduction, pos_weight=_shapes(pos_weight)[0]
    )
    return shaped.with_dtype(_either(input, target))


def triplet_margin_loss(
    anchor: object,
    positive: object,
    negative: object,
    *,
    reduction: object = "mean",
    **options: object,
) -> TensorSpec:
    if options.keys() & {"size_average", "reduce"}:
        raise Untracked
    near, far = (pairwise_distance(anchor, other) for other in (positive, negative))
    return regression_loss(near, far, reduction=reduction)


def fold(
    input: object, output_size: object, kernel_size: object, *args: object, **options: object
) -> TensorSpec:
    tensor, kernel = as_tensor(input), windows.per_axis(2, kernel_size, "kernel size")
    batch, (rows, _) = split_last(tensor.shape, 2)
    channels = _share(rows, product(kernel), tensor.shape)
    return tensor.with_shape((*batch, channels, *windows.per_axis(2, output_size, "output size")))


def _either(input: object, target: object) -> DTypeSpec:
    """The dtype of a result that has the input's or the target's."""
    return covering(name for x in (input, target) for name in members(_floating(x)))


def _reduced_loss(shape: Shape, reduction: object) -> Shape:
    return ANY_SHAPE if not isinstance(reduction, str) else shape if reduction == "none" else ()


def _floating(input: object) -> DTypeSpec:
    return in_domain(FLOATS, dtype_of(input))


def _shapes(*operands: object) -> list[TensorSpec | None]:
    return [None if operand is None else shape_only(operand) for operand in operands]


def _once(option: object) -> object:
    """A sequence of one serves every axis."""
    return option[0] if is_listed(option) and len(option) == 1 else option


def _pooled(values: TensorSpec, return_indices: object) -> object:
    if not isinstance(return_indices, bool):
        raise Untracked
    return (values, values.with_dtype("int64")) if return_indices else values


def _share(size: Size, count: Size, shape: Shape) -> Size:
    if not functional.divides(count, size):
        raise refused("shape", f"cannot divide the {size} of {show(shape)} by {count}")
    return divide(size, count)


ACTIVATIONS: Final[dict[str, Rule]] = {
    **dict.fromkeys(("relu", "relu6", "hardtanh"), partial(unary, Domain(REAL_NUMBERS, kept))),
    **dict.fromkeys(("sigmoid", "tanh", "softsign"), partial(unary, TO_FRACTIONS)),
    **dict.fromkeys(
        [
            "leaky_relu",
            "elu",
            "selu",
            "celu",
            "gelu",
            "mish",
            "softplus",
            "logsigmoid",
            "hardswish",
            "hardsigmoid",
        ],
        partial(unary, FLOATS),
    ),
    "silu": partial(unary, FRACTIONS),
    # Outside training it passes any dtype on.
    **dict.fromkeys(("dropout", "dropout1d", "dropout2d", "dropout3d"), partial(unary, KEPT)),
}
_RULES: Final[dict[str, Rule]] = {
    **ACTIVATIONS,
    **by_name(linear, embedding, one_hot, softmax, gumbel_softmax, glu, normalize),
    **by_name(cosine_similarity, pairwise_distance, layer_norm, rms_norm, batch_norm, group_norm),
    **by_name(scaled_dot_product_attention, interpolate, pad, pixel_shuffle, pixel_unshuffle),
    **by_name(unfold, fold, grid_sample, cross_entropy, nll_loss, triplet_margin_loss),
    **{
        f"{name}{rank}d": partial(rule, rank)
        for name, rule in by_name(conv, conv_transpose, max_pool, avg_pool).items()
        for rank in (1, 2, 3)
    },
    **{
        f"adaptive_{name}_pool{rank}d": partial(adaptive_pool, name, rank)
        for name in ("avg", "max")
        for rank in (1, 2, 3)
    },
    **dict.fromkeys(("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"), regression_loss),
    **dict.fromkeys(("binary_cross_entropy", "binary_cross_entropy_with_logits"), binary_loss),
    "kl_div": regression_loss,
    "log_softmax": softmax,
    "instance_norm": batch_norm,
}
FUNCTIONS: dict[str, Rule] = {f"nn.functional.{name}": rule for name, rule in _RULES.items()}
