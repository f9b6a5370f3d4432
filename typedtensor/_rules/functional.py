"""Rules of `nn.functional`'s activations, linear maps, norms and attention."""

from typedtensor._errors import ShapeError
from typedtensor._rules.domains import REAL
from typedtensor._rules.refusals import clash, mismatch, refused, reworded
from typedtensor._rules.shapes import (
    Shape,
    broadcast,
    fits_into,
    is_ranked,
    locate,
    locate_all,
    replace_axis,
    show,
    size_at,
    split_last,
    unify,
    with_rank,
)
from typedtensor._rules.sizes import Size, differ
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    OpenDType,
    Rule,
    TensorSpec,
    as_shape,
    as_tensor,
    by_name,
    is_mixed,
    members,
    require,
)


def floating(input: object, **others: object) -> DTypeSpec:
    """The one floating dtype of an input and the weights that it meets: layers never promote."""
    dtype = as_tensor(input).dtype
    require(dtype, ("floating",))
    for name, other in others.items():
        given = ANY_DTYPE if other is None else as_tensor(other).dtype
        if not {*members(dtype)} & {*members(given)} or _differ_at_times(dtype, given):
            raise refused(
                "dtype", f"got {dtype} input, but its {name} is {given}; convert with astype"
            )
        dtype = given if dtype == ANY_DTYPE else dtype
    return dtype


def _differ_at_times(*dtypes: DTypeSpec) -> bool:
    """Whether a variable meets a dtype that is not the same for each of its values."""
    variables = [d for d in dtypes if isinstance(d, OpenDType) and d.is_variable and d.members[1:]]
    is_fixed = any(isinstance(dtype, str) or is_mixed(dtype) for dtype in dtypes)
    return bool(variables) and is_fixed


def require_shape(wanted: Shape, **operands: object) -> Shape:
    """Refuse any operand that is given and has another shape."""
    for name, operand in operands.items():
        if operand is not None:
            given = as_tensor(operand).shape
            merged = unify(wanted, given)
            if merged is None:
                raise mismatch(
                    f"needs {name} of shape {show(wanted)}, not {show(given)}", given, wanted
                )
            wanted = merged
    return wanted


def ending_in(shape: Shape, sizes: Shape) -> Shape:
    """The batch axes of an input whose last axes must have these sizes."""
    batch, last = split_last(shape, len(sizes), "input")
    if unify(last, sizes) is None:
        raise mismatch(
            f"needs input of shape {show(('...', *sizes))}, not {show(shape)}", last, sizes
        )
    return batch


def relu(x: object, /, inplace: object = False) -> TensorSpec:
    tensor = as_tensor(x)
    require(tensor.dtype, REAL)
    return tensor.with_shape(tensor.shape)


def activation(input: object, *args: object, **options: object) -> TensorSpec:
    return TensorSpec(floating(input), as_tensor(input).shape)


def linear(input: object, weight: object, bias: object = None) -> TensorSpec:
    outputs, inputs = with_rank(as_tensor(weight).shape, 2, "a weight")
    require_shape((outputs,), bias=bias)
    batch = ending_in(as_tensor(input).shape, (inputs,))
    return TensorSpec(floating(input, weight=weight, bias=bias), (*batch, outputs))


def embedding(input: object, weight: object, padding_idx: object = None) -> TensorSpec:
    tokens, table = as_tensor(input), as_tensor(weight)
    require(tokens.dtype, ("integer",), "indices")
    return table.with_shape((*tokens.shape, with_rank(table.shape, 2, "a weight")[1]))


def layer_norm(
    input: object,
    normalized_shape: object,
    weight: object = None,
    bias: object = None,
    eps: object = None,
) -> TensorSpec:
    shape = as_tensor(input).shape
    sizes = require_shape(as_shape(normalized_shape), weight=weight, bias=bias)
    if is_ranked(sizes):
        ending_in(shape, sizes)
    return TensorSpec(floating(input, weight=weight, bias=bias), shape)


def rms_norm(
    input: object, normalized_shape: object, weight: object = None, eps: object = None
) -> TensorSpec:
    return layer_norm(input, normalized_shape, weight)


def batch_norm(
    input: object,
    running_mean: object,
    running_var: object,
    weight: object = None,
    bias: object = None,
    *args: object,
    **options: object,
) -> TensorSpec:
    shape = as_tensor(input).shape
    split_last(shape, 2, "input")
    vectors = {
        "running_mean": running_mean,
        "running_var": running_var,
        "weight": weight,
        "bias": bias,
    }
    require_shape((size_at(shape, 1),), **vectors)
    # The weight comes first, since it is all that a layer's type tells of.
    return TensorSpec(floating(input, **{"weight": weight, **vectors}), shape)


def group_norm(
    input: object,
    num_groups: object,
    weight: object = None,
    bias: object = None,
    eps: object = None,
) -> TensorSpec:
    result = batch_norm(input, None, None, weight, bias)
    if not divides(num_groups, channels := size_at(result.shape, 1)):
        raise refused(
            "shape",
            f"cannot share the {channels} channels of {show(result.shape)} "
            f"among {num_groups} groups",
        )
    return result


def divides(groups: object, size: Size) -> bool:
    """Whether there may be this many groups of one size."""
    if not isinstance(groups, int):
        return True
    return groups > 0 and not (isinstance(size, int) and size % groups)


def normalize(input: object, p: object = 2, axis: object = 1, eps: object = None) -> TensorSpec:
    locate_all(as_tensor(input).shape, axis)
    return activation(input)


def cosine_similarity(x1: object, x2: object, axis: object = 1, eps: object = None) -> TensorSpec:
    left, right = as_tensor(x1).shape, as_tensor(x2).shape
    shape = broadcast(left, right)
    place = locate(shape, axis)
    if place is not None and all(map(is_ranked, (left, right))):
        back = place - len(shape)
        words = f"needs vectors of one length along axis {axis}, not {show(left)} and {show(right)}"
        if -back > min(len(left), len(right)):
            raise refused("rank", words)
        if differ(size_at(left, back), size_at(right, back)):
            raise clash(words, size_at(left, back), size_at(right, back))
    return TensorSpec(floating(x1, x2=x2), replace_axis(shape, axis))


def scaled_dot_product_attention(
    query: object,
    key: object,
    value: object,
    attn_mask: object = None,
    dropout_p: object = 0.0,
    is_causal: object = False,
    *,
    enable_gqa: object = False,
    **options: object,
) -> TensorSpec:
    shapes = [as_tensor(operand).shape for operand in (query, key, value)]
    got = "got query {}, key {} and value {}".format(*map(show, shapes))
    batches, matrices = zip(*(split_last(shape, 2) for shape in shapes), strict=True)
    (queries, width), (keys, key_width), (values, value_width) = matrices
    if differ(width, key_width):
        raise clash(f"{got}: query and key must end in one size", width, key_width)
    if differ(keys, values):
        raise clash(f"{got}: key and value must have one length", keys, values)
    if enable_gqa is not False:
        batches = (batches[0], *(_shared_heads(batches[0], batch, got) for batch in batches[1:]))
    try:
        batch = broadcast(*batches)
    except ShapeError as error:
        raise reworded(error, f"{got}: their batch axes do not broadcast") from None
    if attn_mask is not None:
        mask, scores = as_tensor(attn_mask), (*batch, queries, keys)
        require(mask.dtype, ("bool", "floating"), "values as its mask")
        if not fits_into(mask.shape, scores):
            raise mismatch(
                f"cannot broadcast the mask {show(mask.shape)} to {show(scores)}",
                mask.shape,
                scores,
                broadcasts=True,
            )
    return TensorSpec(floating(query, key=key, value=value), (*batch, queries, value_width))


def _shared_heads(query: Shape, key: Shape, got: str) -> Shape:
    """The batch axes of keys once each head is repeated for its group of queries."""
    if not query or not key:
        return key
    (_, (heads,)), (batch, (groups,)) = split_last(query, 1), split_last(key, 1)
    if isinstance(heads, int) and isinstance(groups, int) and (not groups or heads % groups):
        raise refused("shape", f"{got}: {groups} heads do not divide {heads}")
    return (*batch, 1)


RULES: dict[str, Rule] = {
    **by_name(linear, embedding, layer_norm, rms_norm, batch_norm, scaled_dot_product_attention),
    **by_name(group_norm, normalize, cosine_similarity),
    **dict.fromkeys(("relu", "relu6"), relu),
    **dict.fromkeys(("leaky_relu", "elu", "gelu", "silu", "softplus", "logsigmoid"), activation),
    "dropout": activation,
}
