"""Rules of the loss functions."""

from typedtensor._rules.domains import REAL
from typedtensor._rules.functional import floating, require_shape
from typedtensor._rules.refusals import mismatch, refused
from typedtensor._rules.shapes import (
    ANY_SHAPE,
    Shape,
    fits_into,
    replace_axis,
    show,
    size_at,
    split_last,
    unify,
)
from typedtensor._rules.specs import (
    DTypeSpec,
    Rule,
    TensorSpec,
    as_tensor,
    by_name,
    may_be,
    promoted,
    require,
)


def cross_entropy(
    input: object,
    target: object,
    weight: object = None,
    *,
    reduction: object = "mean",
    **options: object,
) -> TensorSpec:
    scores, labels = as_tensor(input).shape, as_tensor(target)
    split_last(scores, 1, "input")
    class_axis = 0 if len(scores) == 1 else 1
    examples = replace_axis(scores, class_axis)
    require_shape((size_at(scores, class_axis),), weight=weight)
    dtype = floating(input, weight=weight)
    are_probabilities = may_be(labels.dtype, "floating") and unify(scores, labels.shape) is not None
    if not may_be(labels.dtype, "integer"):
        if not are_probabilities:
            raise refused(
                "dtype",
                f"needs integer labels {show(examples)} or probabilities {show(scores)}, "
                f"not {labels}; convert labels with astype",
            )
        dtype = floating(input, target=target)
    elif not are_probabilities:
        merged = unify(examples, labels.shape)
        if merged is None:
            raise mismatch(
                f"takes axis {class_axis} of {show(scores)} as the classes, "
                f"so it needs labels {show(examples)}, not {show(labels.shape)}",
                labels.shape,
                examples,
            )
        examples = merged
    return _loss(dtype, examples, reduction)


def nll_loss(input: object, target: object, weight: object = None, **options: object) -> TensorSpec:
    require(as_tensor(target).dtype, ("integer",), "labels")
    return cross_entropy(input, target, weight, **options)


def pairwise(
    input: object,
    target: object,
    weight: object = None,
    *,
    reduction: object = "mean",
    pos_weight: object = None,
    **options: object,
) -> TensorSpec:
    """A loss between each element and its own target."""
    floating(input)
    shape = require_shape(as_tensor(input).shape, target=target)
    weights = [as_tensor(given) for given in (weight, pos_weight) if given is not None]
    for given in weights:
        if not fits_into(given.shape, shape):
            raise mismatch(
                f"cannot broadcast the weights {show(given.shape)} to {show(shape)}",
                given.shape,
                shape,
                broadcasts=True,
            )
    dtype = promoted(input, target, *weights)
    require(dtype, REAL)
    return _loss(dtype, shape, reduction)


def _loss(dtype: DTypeSpec, examples: Shape, reduction: object) -> TensorSpec:
    if not isinstance(reduction, str):
        return TensorSpec(dtype, ANY_SHAPE)
    return TensorSpec(dtype, examples if reduction == "none" else ())


RULES: dict[str, Rule] = {
    **by_name(cross_entropy, nll_loss),
    **dict.fromkeys(("mse_loss", "l1_loss", "huber_loss", "smooth_l1_loss", "kl_div"), pairwise),
    **dict.fromkeys(("binary_cross_entropy", "binary_cross_entropy_with_logits"), pairwise),
}
