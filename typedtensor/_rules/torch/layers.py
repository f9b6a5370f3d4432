"""The layers of `torch.nn`, and those that einops has for it.

A layer's constructor gives its *settings*: the arguments that bear on shapes, which its type then
holds. The rules of its call and of its attributes take those first.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Final, NamedTuple, TypeAlias

from typedtensor._rules import einops, layers, windows
from typedtensor._rules.dialect import map_tensors
from typedtensor._rules.functional import divides, ending_in, require_shape
from typedtensor._rules.refusals import refused
from typedtensor._rules.shapes import Shape
from typedtensor._rules.sizes import UNKNOWN, divide
from typedtensor._rules.specs import (
    ANY_DTYPE,
    DTypeSpec,
    Rule,
    TensorSpec,
    Untracked,
    as_shape,
    as_size,
    as_tensor,
    is_listed,
)
from typedtensor._rules.torch import functional, shaping
from typedtensor._rules.torch.dtypes import FLOATING, FRACTIONS, dtype_of, in_domain, shape_only

Settings: TypeAlias = Sequence[object]


class Layer(NamedTuple):
    """`parameters` are the constructor's first ones, in order; `=` marks one with a default."""

    parameters: str
    call: Rule
    weight: Callable[[Settings], Sequence[object]] | None = None
    check: Callable[[Settings], None] | None = None
    keeps_options: bool = False  # any other keywords, as a last setting of pairs

    @property
    def names(self) -> list[str]:
        return [word.partition("=")[0] for word in self.parameters.split()]

    def settings(self, /, *args: object, **options: object) -> tuple[object, ...]:
        """The value of each parameter in a call of the constructor."""
        given = {**dict(zip(self.names, args, strict=False)), **options}
        if given.get("size_average") is not None or given.get("reduce") is not None:
            raise Untracked
        found = []
        for name, _, default in (word.partition("=") for word in self.parameters.split()):
            if name not in given and not default:
                raise Untracked
            found.append(given[name] if name in given else _DEFAULTS[default])
        if self.check:
            self.check(found)
        if self.keeps_options:
            found.append(tuple(pair for pair in options.items() if pair[0] not in self.names))
        return tuple(found)


_DEFAULTS: Final[Mapping[str, object]] = {
    **{str(value): value for value in (None, True, False, -1, 0, 1)},
    **{word: word for word in ("mean", "nearest", "constant")},
}


def linear(settings: Settings, input: object) -> TensorSpec:
    inputs, outputs = as_shape(settings)
    return TensorSpec(_fractional(input), (*ending_in(as_tensor(input).shape, (inputs,)), outputs))


def bilinear(settings: Settings, input1: object, input2: object) -> TensorSpec:
    first, second, outputs = settings
    result = linear((first, outputs), input1)
    return result.with_shape(require_shape(result.shape, input2=linear((second, outputs), input2)))


def embedding(settings: Settings, input: object) -> TensorSpec:
    return functional.embedding(input, TensorSpec(FLOATING, as_shape(settings)))


def layer_norm(settings: Settings, input: object) -> TensorSpec:
    return functional.layer_norm(input, settings[0])


def batch_norm(extents: tuple[str, ...], settings: Settings, input: object) -> TensorSpec:
    shaped = layers.batch_norm(extents, (settings[0], None), shape_only(input))
    return shaped.with_dtype(_fractional(input))


def instance_norm(rank: int, settings: Settings, input: object) -> TensorSpec:
    """It minds its number of features only if it has weights."""
    features, _, _, affine = settings
    wanted = as_size(features) if affine is True else UNKNOWN
    windows.conv(rank, shape_only(input), TensorSpec(shape=(1, wanted, *(1,) * rank)))
    return as_tensor(input).with_dtype(_fractional(input))


def group_norm(settings: Settings, input: object) -> TensorSpec:
    groups, channels, _, affine = settings
    wanted = channels if affine is True else UNKNOWN
    shaped = layers.group_norm((groups, wanted, None), shape_only(input))
    return shaped.with_dtype(_fractional(input))


def conv(rank: int, settings: Settings, input: object) -> TensorSpec:
    inputs, outputs, kernel, stride, padding, dilation, _ = settings
    weight = _kernel(rank, outputs, inputs, kernel)
    shaped = functional.conv(rank, input, TensorSpec(shape=weight), None, stride, padding, dilation)
    return shaped.with_dtype(_fractional(input))


def conv_transpose(rank: int, settings: Settings, input: object) -> TensorSpec:
    inputs, outputs, kernel, stride, padding, extra, _, _, dilation = settings
    weight = TensorSpec(shape=_kernel(rank, inputs, outputs, kernel))
    shaped = functional.conv_transpose(
        rank, input, weight, None, stride, padding, extra, 1, dilation
    )
    return shaped.with_dtype(_fractional(input))


def max_pool(rank: int, settings: Settings, input: object) -> object:
    *window, return_indices, ceil_mode = settings
    return functional.max_pool(rank, input, *[*window, ceil_mode, return_indices])


def padding(rank: int, settings: Settings, input: object) -> TensorSpec:
    (widths,) = settings
    is_one = not is_listed(widths) and as_size(widths) is not UNKNOWN
    return functional.pad(input, [widths] * 2 * rank if is_one else widths)


def passing_on(rule: Rule, settings: Settings, input: object) -> object:
    """A layer whose settings are just its function's arguments."""
    return rule(input, *settings)


def identity(settings: Settings, input: object) -> object:
    return (
        as_tensor(input).with_dtype(dtype_of(input)) if isinstance(input, TensorSpec) else UNKNOWN
    )


def of_pair(rule: Rule, settings: Settings, x1: object, x2: object) -> object:
    return rule(x1, x2, *settings)


def loss(rule: Rule, settings: Settings, input: object, target: object) -> object:
    return rule(input, target, reduction=settings[-1])


def multihead_attention(
    settings: Settings,
    query: object,
    key: object,
    value: object,
    key_padding_mask: object = None,
    need_weights: object = True,
    attn_mask: object = None,
    average_attn_weights: object = True,
    is_causal: object = False,
) -> object:
    width, heads, _, _, bias_kv, zero_attn, key_width, value_width, batch_first = settings
    options = (key_padding_mask, need_weights, attn_mask, average_attn_weights)
    layer = (width, heads, batch_first, key_width, value_width, None)
    query, key, value = map(shape_only, (query, key, value))
    output, weights = layers.multihead_attention(layer, query, key, value, *options)
    has_more_keys = bias_kv is not False or zero_attn is not False
    return _in_dtype_of(query, (output, UNKNOWN if has_more_keys else weights))


def recurrent(rule: Rule, settings: Settings, input: object, hx: object = None) -> object:
    inputs, hidden, depth, *_, batch_first, _, bidirectional, projection = settings
    # It may be a packed sequence.
    if not isinstance(input, TensorSpec) or projection != 0:
        raise Untracked
    layer = (inputs, hidden, depth, batch_first, bidirectional, None)
    return _in_dtype_of(input, rule(layer, shape_only(input), map_tensors(shape_only, hx)))


def cell(rule: Rule, settings: Settings, input: object, hx: object = None) -> object:
    shaped = rule((*settings, None), shape_only(input), map_tensors(shape_only, hx))
    return _in_dtype_of(input, shaped)


def transformer_layer(
    settings: Settings, input: object, /, *args: object, **options: object
) -> object:
    width = settings[0]
    return linear((width, width), input)


def transformer(settings: Settings, input: object, /, *args: object, **options: object) -> object:
    return as_tensor(input).with_dtype(_fractional(input))


def regrouping(name: str, settings: Settings, input: object) -> object:
    """One of einops' layers."""
    *words, lengths = settings
    if not isinstance(lengths, tuple):
        raise Untracked
    return einops.RULES[f"einops.{name}"](input, *words, **dict(lengths))


def weight(layer: Layer, settings: Settings) -> TensorSpec:
    assert layer.weight is not None
    return TensorSpec(FLOATING, as_shape(layer.weight(settings)))


def _fractional(input: object) -> DTypeSpec:
    """A layer's weights are floating, unless its input shows that they were made complex."""
    dtype = dtype_of(input)
    return FLOATING if dtype == ANY_DTYPE else in_domain(FRACTIONS, dtype)


def _in_dtype_of(input: object, result: object) -> object:
    dtype = _fractional(input)
    return map_tensors(lambda spec: spec.with_dtype(dtype), result)


def _kernel(rank: int, first: object, second: object, kernel: object) -> Shape:
    return as_shape((first, second, *windows.per_axis(rank, kernel, "kernel size")))


def _conv_weight(rank: int, settings: Settings) -> Shape:
    inputs, outputs, kernel, *_, groups = settings
    return _kernel(rank, outputs, divide(as_size(inputs), as_size(groups)), kernel)


def _shares(count: int, *sizes: int) -> Callable[[Settings], None]:
    """A check that the setting in one place divides those in the others."""

    def check(settings: Settings) -> None:
        for place in sizes:
            if not divides(settings[count], as_size(settings[place])):
                raise refused("shape", f"cannot share {settings[place]} among {settings[count]}")

    return check


def _passing(parameters: str, name: str) -> Layer:
    return Layer(parameters, partial(passing_on, functional.FUNCTIONS[f"nn.functional.{name}"]))


def _ranked(rank: int) -> dict[str, Layer]:
    window = "kernel_size stride=None padding=0"
    channels = "in_channels out_channels kernel_size stride=1 padding=0"
    extents = {1: ("", "L"), 2: ("HW",), 3: ("DHW",)}[rank]
    return {
        "Conv": Layer(
            f"{channels} dilation=1 groups=1",
            partial(conv, rank),
            partial(_conv_weight, rank),
            _shares(6, 0, 1),
        ),
        "ConvTranspose": Layer(
            f"{channels} output_padding=0 groups=1 bias=True dilation=1",
            partial(conv_transpose, rank),
            check=_shares(6, 0, 1),
        ),
        "MaxPool": Layer(
            f"{window} dilation=1 return_indices=False ceil_mode=False", partial(max_pool, rank)
        ),
        "AvgPool": _passing(f"{window} ceil_mode=False", f"avg_pool{rank}d"),
        "AdaptiveAvgPool": _passing("output_size", f"adaptive_avg_pool{rank}d"),
        "AdaptiveMaxPool": _passing(
            "output_size return_indices=False", f"adaptive_max_pool{rank}d"
        ),
        "BatchNorm": Layer("num_features", partial(batch_norm, extents)),
        "InstanceNorm": Layer(
            "num_features eps=None momentum=None affine=False", partial(instance_norm, rank)
        ),
        "Dropout": _passing("", "dropout"),
        **{
            f"{name}Pad": Layer("padding", partial(padding, rank))
            for name in ("Zero", "Constant", "Reflection", "Replication")
        },
    }


_ACTIVATIONS: Final = (
    "ReLU ReLU6 Hardtanh Sigmoid Tanh Softsign ELU SELU CELU GELU Mish Softplus LogSigmoid "
    "Hardswish Hardsigmoid SiLU Dropout"
)
_RECURRENT: Final = (
    "input_size hidden_size num_layers=1 {}bias=True batch_first=False dropout=0 "
    "bidirectional=False proj_size=0"
)
_OLD_REDUCTION: Final = "size_average=None reduce=None reduction=mean"
_CLASS_LOSS: Final = "weight=None size_average=None ignore_index=None reduce=None reduction=mean"

EINOPS_LAYERS: Final = {
    "Rearrange": Layer("pattern", partial(regrouping, "rearrange"), keeps_options=True),
    "Reduce": Layer("pattern reduction", partial(regrouping, "reduce"), keeps_options=True),
}
LAYERS: Final[Mapping[str, Layer]] = {
    **EINOPS_LAYERS,
    "Linear": Layer("in_features out_features", linear, lambda settings: settings[::-1]),
    "Bilinear": Layer("in1_features in2_features out_features", bilinear),
    "Embedding": Layer("num_embeddings embedding_dim", embedding, lambda settings: settings),
    **dict.fromkeys(("LayerNorm", "RMSNorm"), Layer("normalized_shape", layer_norm)),
    "GroupNorm": Layer(
        "num_groups num_channels eps=None affine=True", group_norm, check=_shares(0, 1)
    ),
    **{f"{name}{rank}d": layer for rank in (1, 2, 3) for name, layer in _ranked(rank).items()},
    **{name: _passing("", name.lower()) for name in _ACTIVATIONS.split()},
    **dict.fromkeys(("LeakyReLU", "PReLU"), _passing("", "leaky_relu")),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _passing("dim=None", "softmax")),
    "GLU": _passing("dim=-1", "glu"),
    "Identity": Layer("", identity),
    "Flatten": Layer("start_dim=1 end_dim=-1", partial(passing_on, shaping.flatten)),
    "Unflatten": Layer("dim unflattened_size", partial(passing_on, shaping.unflatten)),
    "Upsample": _passing("size=None scale_factor=None mode=nearest", "interpolate"),
    "PixelShuffle": _passing("upscale_factor", "pixel_shuffle"),
    "PixelUnshuffle": _passing("downscale_factor", "pixel_unshuffle"),
    "Unfold": _passing("kernel_size dilation=1 padding=0 stride=1", "unfold"),
    "CosineSimilarity": Layer("dim=1", partial(of_pair, functional.cosine_similarity)),
    "MultiheadAttention": Layer(
        "embed_dim num_heads dropout=0 bias=True add_bias_kv=False add_zero_attn=False "
        "kdim=None vdim=None batch_first=False",
        multihead_attention,
        check=_shares(1, 0),
    ),
    **dict.fromkeys(
        ("TransformerEncoderLayer", "TransformerDecoderLayer"),
        Layer("d_model nhead", transformer_layer, check=_shares(1, 0)),
    ),
    **dict.fromkeys(("TransformerEncoder", "TransformerDecoder"), Layer("", transformer)),
    "RNN": Layer(_RECURRENT.format("nonlinearity=None "), partial(recurrent, layers.gru)),
    "GRU": Layer(_RECURRENT.format(""), partial(recurrent, layers.gru)),
    "LSTM": Layer(_RECURRENT.format(""), partial(recurrent, layers.lstm)),
    **dict.fromkeys(
        ("RNNCell", "GRUCell"), Layer("input_size hidden_size", partial(cell, layers.gru_cell))
    ),
    "LSTMCell": Layer("input_size hidden_size", partial(cell, layers.lstm_cell)),
    "CrossEntropyLoss": Layer(_CLASS_LOSS, partial(loss, functional.cross_entropy)),
    "NLLLoss": Layer(_CLASS_LOSS, partial(loss, functional.nll_loss)),
    **dict.fromkeys(
        ("MSELoss", "L1Loss", "SmoothL1Loss", "KLDivLoss"),
        Layer(_OLD_REDUCTION, partial(loss, functional.regression_loss)),
    ),
    "HuberLoss": Layer("reduction=mean", partial(loss, functional.regression_loss)),
    **dict.fromkeys(
        ("BCELoss", "BCEWithLogitsLoss"),
        Layer(f"weight=None {_OLD_REDUCTION}", partial(loss, functional.binary_loss)),
    ),
}
RULES: Final[dict[str, Rule]] = {
    **{f"nn.{name}": layer.settings for name, layer in LAYERS.items()},
    **{f"nn.{name}.forward": layer.call for name, layer in LAYERS.items()},
    **{f"nn.{n}.weight": partial(weight, layer) for n, layer in LAYERS.items() if layer.weight},
}
