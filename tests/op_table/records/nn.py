"""Records of softmax and `nn.functional`. References follow the definitions, one loop at a time."""

import math
from functools import partial

import numpy as np

from tests.op_table.record import POSITIVE, REAL, Op, Operand

UNIT = Operand(0.05, 0.95)


def function(name, *args, kinds="floating", **options):
    return Op(f"nn.functional.{name}", *args, kinds=kinds, **options)


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.exp(x).sum(axis, keepdims=keepdims))


def log_softmax(x, axis=-1):
    return x - logsumexp(x, axis, keepdims=True)


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2)))


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


def rms_norm(x, shape, weight=1, eps=0):
    axes = tuple(range(-np.size(shape), 0))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps) * weight


def layer_norm(x, shape, weight=1, bias=0, eps=1e-5):
    centered = x - x.mean(tuple(range(-np.size(shape), 0)), keepdims=True)
    return rms_norm(centered, shape, weight, eps) + bias


def batch_norm(x, mean, variance, weight=1, bias=0, training=False, eps=1e-5):
    x, others = np.moveaxis(x, 1, -1), tuple(range(x.ndim - 1))
    if training:
        mean, variance = x.mean(others), x.var(others)
    return np.moveaxis((x - mean) / np.sqrt(variance + eps) * weight + bias, -1, 1)


def group_norm(x, groups, weight=1, bias=0, eps=1e-5):
    parts = [layer_norm(part, part.shape[1:], eps=eps) for part in np.split(x, groups, 1)]
    return (np.concat(parts, 1).swapaxes(1, -1) * weight + bias).swapaxes(1, -1)


def normalize(x, p=2, axis=1, eps=1e-12):
    return x / np.maximum(np.linalg.vector_norm(x, ord=p, axis=axis, keepdims=True), eps)


def cosine_similarity(x1, x2, axis=1):
    return np.vecdot(*(normalize(x, axis=axis) for x in np.broadcast_arrays(x1, x2)), axis=axis)


def each_window(rank, x, visit, kernel, stride, padding, dilation, fill, overhang=False):
    """Apply `visit` to every window of the last `rank` axes, which the results then replace."""
    kernel, stride, padding, dilation = (
        np.broadcast_to(option, rank) for option in (kernel, stride, padding, dilation)
    )
    lengths, span = np.array(x.shape[-rank:]), dilation * (kernel - 1) + 1
    x = np.pad(x, [(0, 0)] * (x.ndim - rank) + [(p, p) for p in padding], constant_values=fill)
    counts = (np.ceil if overhang else np.floor)((lengths + 2 * padding - span) / stride) + 1
    counts = (counts - (overhang & ((counts - 1) * stride >= lengths + padding))).astype(int)
    results = [
        visit(x[..., *map(slice, place * stride, place * stride + span, dilation)])
        for place in np.ndindex(*counts)
    ]
    return np.stack(results, -1).reshape(*results[0].shape, *counts)


def conv(rank, x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1):
    kernel, axes = weight.shape[2:], tuple(range(-rank - 1, 0))
    if padding == "same":
        totals = dilation * (np.array(kernel) - 1)
        x = np.pad(x, [(0, 0)] * (x.ndim - rank) + [(t // 2, t - t // 2) for t in totals])
        padding = 0

    def visit(window):
        parts = zip(np.split(window, groups, axes[0]), np.split(weight, groups), strict=True)
        return np.concat([np.tensordot(*pair, (axes, axes)) for pair in parts], -1) + bias

    return each_window(rank, x, visit, kernel, stride, padding, dilation, 0)


def conv_transpose(
    rank, x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    stride, padding, extra, dilation = (
        np.broadcast_to(option, rank) for option in (stride, padding, output_padding, dilation)
    )
    lengths, span = np.array(x.shape[-rank:]), dilation * (np.array(weight.shape[2:]) - 1) + 1
    whole = (lengths - 1) * stride + span + extra
    out = np.zeros((*x.shape[: -rank - 1], weight.shape[1] * groups, *whole))
    for place in np.ndindex(*lengths):
        parts = zip(np.split(x[..., *place], groups, -1), np.split(weight, groups), strict=True)
        patch = np.concat([np.tensordot(*pair, 1) for pair in parts], -rank - 1)
        out[..., *map(slice, place * stride, place * stride + span, dilation)] += patch
    out = out[..., *map(slice, padding, whole - padding)]
    return out if bias is None else out + bias.reshape(-1, *[1] * rank)


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=False):
    if mode == "area":
        return adaptive_avg_pool(x.ndim - 2, x, size)
    for axis, option in enumerate(np.broadcast_to(size or scale_factor, x.ndim - 2), 2):
        old = x.shape[axis]
        new = option if size else math.floor(old * option)
        places = np.arange(new) + (0 if mode == "nearest" else 0.5)
        places = places * old / new if size else places / option
        if mode.startswith("nearest"):
            x = x.take(places.astype(int), axis)
        else:
            centres = np.linspace(0, old - 1, new) if align_corners else places - 0.5
            x = np.apply_along_axis(partial(np.interp, centres, range(old)), axis, x)
    return x


def max_pool(rank, x, kernel, stride=None, padding=0, dilation=1, ceil_mode=False):
    visit = partial(np.max, axis=tuple(range(-rank, 0)))
    return each_window(
        rank, x, visit, kernel, stride or kernel, padding, dilation, -np.inf, ceil_mode
    )


def avg_pool(rank, x, kernel, stride=None, padding=0, ceil_mode=False, count_include_pad=True):
    visit = partial(np.nanmean, axis=tuple(range(-rank, 0)))
    fill = 0 if count_include_pad else np.nan
    return each_window(rank, x, visit, kernel, stride or kernel, padding, 1, fill, ceil_mode)


def adaptive_avg_pool(rank, x, size):
    for axis, cells in enumerate(np.broadcast_to(size, rank), -rank):
        edges = np.arange((cells or x.shape[axis]) + 1) * x.shape[axis] / (cells or x.shape[axis])
        spans = map(range, np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int))
        x = np.stack([x.take(span, axis).mean(axis) for span in spans], axis)
    return x


def attention(q, k, v, mask=0, dropout_p=0, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = np.exp(q @ k.mT * (scale or max(q.shape[-1], 1) ** -0.5))
    scores = scores * (mask if np.asarray(mask).dtype == bool else np.exp(mask))
    scores = np.tril(scores) if is_causal else scores
    return np.nan_to_num(scores / scores.sum(-1, keepdims=True)) @ v


def reduced(losses, reduction, count=None):
    if reduction == "mean":
        return losses.sum() / np.float64(losses.size if count is None else count)
    return losses.sum() if reduction == "sum" else losses


def nll_loss(x, target, weight=1, ignore_index=-100, reduction="mean", label_smoothing=0):
    axis = min(1, x.ndim - 1)
    x, classes = np.moveaxis(x, axis, -1), np.arange(x.shape[axis])
    counted, count = True, None
    if target.dtype.kind == "f":
        shares = np.moveaxis(target, axis, -1)
    else:
        counted = (target != ignore_index)[..., None]
        shares = (target[..., None] == classes) & counted
        count = (shares * weight).sum()
    shares = shares * (1 - label_smoothing) + counted * label_smoothing / len(classes)
    return reduced(-(shares * weight * x).sum(-1), reduction, count)


def cross_entropy(x, *args, **options):
    return nll_loss(log_softmax(x, min(1, x.ndim - 1)), *args, **options)


def binary_cross_entropy(x, target, weight=1, reduction="mean", pos_weight=1):
    losses = pos_weight * target * np.log(x) + (1 - target) * np.log(1 - x)
    return reduced(-weight * losses, reduction)


def huber_loss(x, y, reduction="mean", delta=1):
    errors = abs(x - y)
    return reduced(np.where(errors < delta, errors**2 / 2, delta * (errors - delta / 2)), reduction)


def smooth_l1_loss(x, y, reduction="mean", beta=1):
    return huber_loss(x, y, reduction, beta) / beta if beta else reduced(abs(x - y), reduction)


def kl_div(x, y, reduction="mean", log_target=False):
    y = np.exp(y) if log_target else y
    losses = y * (np.log(y) - x)
    return losses.sum() / len(x) if reduction == "batchmean" else reduced(losses, reduction)


ALONG = {"bad": ["X(2, 3), axis=2"], "kinds": REAL}
LABELLED = (
    "X(a, b), I(a, high=b - 1)",
    "X(a, b), I(a, high=b - 1), P(b), reduction='sum', ignore_index=0",
    "X(a, b, c), I(a, c, high=b - 1), P(b, constant=True), reduction='none', ignore_index=1",
    "X(b), I(high=b - 1), reduction='none'",
)
CLASSES = {
    "bad": ["X(2, 3), I(3)", "X(2, 3), X(2)", "X(2, 3), I(2), X(2)", "X(2, 3, 4), I(2, 3)"],
    "raises": {
        "X(2, 3), I(2, low=3)": IndexError,
        "X(2, 3), I(2, low=-1, high=-1)": IndexError,
        "X(2, 3), I(2), reduction='average'": ValueError,
    },
    "least": 1,
    "P": POSITIVE,
}
PAIRS = ("X(a, b), X(a, b)", "X(a), X(a), reduction='none'", "X(), X(), reduction='sum'")
UNPAIRED = {"bad": ["X(3, 1), X(3)"], "least": 1}

OPS = [
    Op(
        "softmax",
        lambda x, axis=-1: np.exp(log_softmax(x, axis)),
        "X(a, b)",
        "X(a, b, c), axis=1",
        **ALONG,
    ),
    Op("log_softmax", log_softmax, "X(a, b)", "X(a, b, c), axis=0", **ALONG),
    Op(
        "logsumexp",
        logsumexp,
        "X(a, b)",
        "X()",
        "X(a, b), 1",
        "X(a, b, c), axis=(0, -1), keepdims=True",
        **ALONG,
    ),
    function("relu", lambda x: np.maximum(x, 0), "X(a, b)", "X()", kinds=REAL),
    function("relu6", lambda x: np.clip(x, 0, 6), "X(a, b, high=9)", "X()", kinds=REAL),
    function("leaky_relu", lambda x, slope=0.01: np.maximum(x, slope * x), "X(a, b)", "X(), 0.3"),
    function("elu", lambda x, alpha=1: np.where(x > 0, x, alpha * np.expm1(x)), "X(a), 2", "X()"),
    function("gelu", gelu, "X(a, b)", "X(a), 'tanh'", "X()", raises={"X(2), 'exact'": ValueError}),
    function("silu", lambda x: x / (1 + np.exp(-x)), "X(a, b)", "X()"),
    function("softplus", softplus, "X(a, b), 2, 1", "X()", raises={"X(2), 0": ValueError}),
    function("logsigmoid", lambda x: -softplus(-x), "X(a, b)", "X()"),
    function("dropout", None, "X(a, b)", "X(), 0.1", "X(a), 1.0", raises={"X(2), 1.5": ValueError}),
    function(
        "linear",
        lambda x, weight, bias=0: x @ weight.T + bias,
        "X(a, b), X(c, b), X(c)",
        "X(b), X(c, b)",
        "X(a, d, b), X(c, b), X(c)",
        bad=["X(2, 3), X(4, 5)", "X(2, 3), X(4, 3), X(1)", "X(3), X(4, 3, dtype='float64')"],
    ),
    function(
        "embedding",
        lambda indices, weight: weight[indices],
        "I(a, d, high=b - 1), X(b, c)",
        "I(high=b - 1), X(b, c)",
        bad=["X(2), X(3, 4)", "I(2), X(3)"],
        raises={
            "I(2, low=3), X(3, 4)": IndexError,
            "I(2, low=-1, high=-1), X(3, 4)": IndexError,
            "I(2), X(3, 4), 3": IndexError,
        },
        kinds=f"{REAL} complex",
        least=1,
    ),
    function(
        "layer_norm",
        layer_norm,
        "X(a, b), b, X(b), X(b), eps=0.1",
        "X(a, b, c), (b, c), X(b, c), eps=0.1",
        "X(b + 3), [b + 3]",
        bad=["X(2, 3), 2", "X(2, 3), 3, X(1)", "X(3), (1, 3)"],
        least=1,
    ),
    function(
        "rms_norm",
        rms_norm,
        "X(a, b), b, X(b), eps=0.1",
        "X(a, b, c + 2), (b, c + 2)",
        bad=["X(2, 3), 2", "X(2, 3), 3, X(3, dtype='float64')"],
        least=1,
    ),
    function(
        "batch_norm",
        batch_norm,
        "X(a + 1, b, c), None, None, X(b), X(b), training=True, eps=0.1",
        "X(a, b), X(b, constant=True), P(b, constant=True), X(b), X(b)",
        bad=["X(2, 3), X(2), X(2)", "X(3), None, None, training=True"],
        raises={
            "X(1, 3), None, None, training=True": ValueError,
            "X(2, 3), None, None": ValueError,
        },
        least=1,
        P=POSITIVE,
    ),
    function(
        "group_norm",
        group_norm,
        "X(a, 4, b, c), 2, X(4), X(4), eps=0.1",
        "X(a, b + 3), 1",
        bad=["X(2, 3), 2", "X(2, 4), 0", "X(4), 2", "X(2, 4), 2, X(2)"],
        least=1,
    ),
    function(
        "normalize",
        normalize,
        "X(a, b)",
        "X(a, b, c), 1, axis=(0, -1)",
        "X(a), axis=0, eps=20.0",
        bad=["X(3)"],
        least=2,
    ),
    function(
        "cosine_similarity",
        cosine_similarity,
        "X(a, b), X(a, b)",
        "X(a, 1, c), X(b, c), axis=-1",
        "X(a, b), X(b)",
        bad=["X(2, 3), X(2, 4)", "X(2, 3), X(2, 1)", "X(3), X(3)", "X(2, 3), X(3), axis=0"],
        least=2,
    ),
    function(
        "conv_transpose1d",
        partial(conv_transpose, 1),
        "X(a, b, c), X(b, d, 3), X(d), stride=2, padding=1, output_padding=1",
        "X(b, c), X(b, d, 2), output_padding=2, dilation=3",
        bad=["X(1, 2, 5), X(4, 2, 2)", "X(1, 2, 1), X(2, 2, 2), padding=1"],
        least=1,
        slack=4,
    ),
    function(
        "conv_transpose2d",
        partial(conv_transpose, 2),
        "X(a, 2, b, c), X(2, 3, 4, 4), X(3), 2, 1",
        "X(4, b, c + 2), X(4, 1, 2, 1), None, (1, 3), (0, 1), (1, 2), 2, 2",
        bad=[
            "X(1, 2, 5, 5), X(3, 2, 2, 2)",
            "X(5, 5), X(1, 1, 2, 2)",
            "X(2, 3, 3), X(2, 3, 2, 2), X(2)",
            "X(3, 3, 3), X(3, 1, 2, 2), groups=2",
            "X(1, 3, 3), X(1, 1, 2, 2), stride=2, output_padding=2",
            "X(1, 0, 3), X(1, 1, 2, 2)",
        ],
        least=1,
        slack=4,
    ),
    function(
        "interpolate",
        interpolate,
        "X(a, 2, b, c), scale_factor=2",
        "X(a, b, c + 1), scale_factor=0.75, mode='nearest-exact'",
        "X(a, b, c), d, mode='linear', align_corners=True",
        "X(1, a, b, c), (d, 3), mode='bilinear'",
        "X(1, a, b + 3, c), (d, 3), mode='area'",
        "X(1, 1, a, b + 1, c), scale_factor=(2.0, 0.5, 1.0), mode='trilinear'",
        bad=[
            "X(2, 3), 4",
            "X(1, 2, 3)",
            "X(1, 2, 3), 4, 2",
            "X(1, 2, 3), (4, 4)",
            "X(1, 2, 3), 4, mode='bilinear'",
            "X(1, 2, 3), scale_factor=0.25",
            "X(1, 2, 3), scale_factor=-2.0",
            "X(1, 2, 3), scale_factor=(2, 2)",
        ],
        raises={
            "X(1, 2, 3), 4, mode='cubic'": ValueError,
            "X(1, 2, 3), 4, mode='linear', antialias=True": ValueError,
            "X(1, 2, 3), 4, recompute_scale_factor=True": ValueError,
            "X(1, 2, 3), 4, align_corners=True": ValueError,
        },
        least=1,
    ),
    function(
        "conv1d",
        partial(conv, 1),
        "X(a, b, c + 2), X(d, b, 2), X(d), stride=2, padding=1",
        "X(b, c), X(d, b, 2), padding='same'",
        bad=["X(1, 2, 5), X(3, 4, 2)", "X(1, 2, 2), X(3, 2, 3)"],
        least=1,
        slack=4,
    ),
    function(
        "conv2d",
        partial(conv, 2),
        "X(a, 2, b + 1, c + 1), X(3, 2, 2, 2), X(3)",
        "X(4, b + 2, c), X(2, 2, 2, 1), stride=(1, 2), padding=(0, 1), dilation=2, groups=2",
        "X(1, 1, b, c), X(2, 1, 2, 3), padding='same'",
        bad=[
            "X(1, 2, 5, 5), X(3, 4, 2, 2)",
            "X(5, 5), X(3, 1, 2, 2)",
            "X(1, 2, 2), X(1, 1, 3, 3)",
            "X(1, 3, 3), X(1, 1, 2, 2), stride=0",
        ],
        raises={"X(1, 3, 3), X(1, 1, 2, 2), stride=2, padding='same'": ValueError},
        least=1,
        slack=4,
    ),
    function(
        "max_pool1d",
        partial(max_pool, 1),
        "X(a, b, c + 2), 2",
        "X(b, c + 2), 2, 1, 1, 2",
        bad=["X(1, 2), 3"],
    ),
    function(
        "max_pool2d",
        partial(max_pool, 2),
        "X(a, 2, b + 2, c + 2), 2",
        "X(1, b + 2, c + 3), (2, 3), 2, 1, ceil_mode=True",
        bad=["X(4, 4), 2", "X(1, 2, 2), 3"],
        raises={"X(1, 4, 4), 2, padding=2": ValueError},
    ),
    function("avg_pool1d", partial(avg_pool, 1), "X(a, b, c + 2), 2, 1, 1", bad=["X(4), 2"]),
    function(
        "avg_pool2d",
        partial(avg_pool, 2),
        "X(a, 2, b + 2, c + 2), 2",
        "X(1, b + 2, c + 3), (2, 3), 2, 1, True",
        "X(1, b + 2, c + 3), 3, 2, 1, True, False",
        bad=["X(1, 2, 2), 3"],
    ),
    function(
        "adaptive_avg_pool1d",
        partial(adaptive_avg_pool, 1),
        "X(a, b, c), d",
        bad=["X(4), 2"],
        least=1,
    ),
    function(
        "adaptive_avg_pool2d",
        partial(adaptive_avg_pool, 2),
        "X(a, 2, b, c), 2",
        "X(1, b, c), (None, d)",
        bad=["X(4, 4), 2"],
        least=1,
    ),
    function(
        "scaled_dot_product_attention",
        attention,
        "X(2, a, b), X(2, c, b), X(2, c, 2), is_causal=True",
        "X(a, b), X(c, b), X(c, d), M(a, c), scale=0.3",
        "X(2, 1, a, 2), X(2, b, 2), X(b, 2), X(b)",
        "X(4, a, 2), X(2, b, 2), X(2, b, 1), enable_gqa=True",
        bad=[
            "X(2, 3), X(2, 4), X(2, 4)",
            "X(2, 3), X(2, 3), X(3, 3)",
            "X(2, 3), X(4, 3), X(4, 3), M(4, 2)",
            "X(2, 3), X(2, 3), X(2, 3), I(2, 2)",
        ],
    ),
    function("nll_loss", nll_loss, *LABELLED, **CLASSES),
    function(
        "cross_entropy",
        cross_entropy,
        *LABELLED,
        "X(a, b), I(a, high=b - 1), P(b, constant=True), label_smoothing=0.2",
        "X(a, b, c), U(a, b, c), P(b), label_smoothing=0.2",
        "X(b), U(b), reduction='none'",
        U=UNIT,
        **CLASSES,
    ),
    function(
        "mse_loss",
        lambda x, y, reduction="mean": reduced((x - y) ** 2, reduction),
        *PAIRS,
        **UNPAIRED,
    ),
    function(
        "l1_loss", lambda x, y, reduction="mean": reduced(abs(x - y), reduction), *PAIRS, **UNPAIRED
    ),
    function(
        "huber_loss",
        huber_loss,
        *PAIRS,
        "X(a), X(a), delta=2.5",
        raises={"X(2), X(2), delta=0": ValueError},
        **UNPAIRED,
    ),
    function(
        "smooth_l1_loss",
        smooth_l1_loss,
        *PAIRS,
        "X(a), X(a), beta=2.5",
        "X(a), X(a), beta=0",
        raises={"X(2), X(2), beta=-1": ValueError},
        **UNPAIRED,
    ),
    function(
        "kl_div",
        kl_div,
        *PAIRS,
        "X(a, b), X(a, b), reduction='batchmean', log_target=True",
        X=UNIT,
        **UNPAIRED,
    ),
    function(
        "binary_cross_entropy",
        binary_cross_entropy,
        *PAIRS,
        "X(a, b), X(a, b), X(b)",
        raises={"X(2, low=2, high=3), X(2)": ValueError},
        X=UNIT,
        **UNPAIRED,
    ),
    function(
        "binary_cross_entropy_with_logits",
        lambda x, *args, **options: binary_cross_entropy(1 / (1 + np.exp(-x)), *args, **options),
        *PAIRS,
        "X(a, b), X(a, b), X(a, 1), pos_weight=X(b)",
        **UNPAIRED,
    ),
]
