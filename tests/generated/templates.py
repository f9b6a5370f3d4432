"""The steps that random programs are made of. `Arguments` fills in the placeholders."""

from typing import NamedTuple


class Family(NamedTuple):
    """Steps of a kind, with the input that they are meant for.

    A family that is not `exact` has sizes that depend on data, so its results end the chain.
    """

    weight: int
    templates: list[str]
    ranks: range = range(7)
    floating: bool = False
    nonempty: bool = False
    exact: bool = True


def each(template, names):
    return [template.replace("OP", name) for name in names.split()]


UNARY = """negative positive reciprocal abs sign rint ceil floor trunc fix square sqrt cbrt exp
expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh
asin acos atan asinh acosh atanh degrees radians rad2deg deg2rad bitwise_not bitwise_invert
logical_not isnan isinf isposinf isneginf isfinite signbit around round copy conj real imag sigmoid
erf"""
BINARY = """add subtract multiply divide pow floor_divide remainder minimum maximum atan2 arctan2
hypot
logaddexp copysign nextafter bitwise_and bitwise_or bitwise_xor bitwise_left_shift
bitwise_right_shift equal not_equal less less_equal greater greater_equal logical_and logical_or
logical_xor"""
ARITHMETIC = "+ - * / // % ** & | ^ << >>"
COMPARISONS = "< <= > >= == !="

FAMILIES = [
    Family(5, [*each("tt.OP({x})", UNARY), *each("{x}.OP()", "exp abs sqrt floor isnan")]),
    Family(1, ["-{x}", "+{x}", "~{x}", "abs({x})", "tt.around({x}, {signed})", "{x}.detach()"]),
    Family(4, [*each("tt.OP({x}, {operand})", BINARY), *each("tt.OP({scalar}, {x})", "less pow")]),
    Family(
        5,
        [
            *each("{x} OP {operand}", f"{ARITHMETIC} {COMPARISONS}"),
            *each("{scalar} OP {x}", "+ - * / ** & < >="),
            *each("{x}.OP({operand})", "eq ne lt gt lte gte add pow maximum logical_or"),
            *each("{x} OP {array}", "+ / <"),
        ],
    ),
    Family(
        3,
        [
            *each("{x} OP= {narrower}", ARITHMETIC),
            "{x} @= {right_factor}",
            *each("{x} OP= {scalar}", "+ * /"),
            *each("tt.OP({x}, out={same})", "exp floor isnan"),
            *each("tt.OP({x}, {narrower}, out={same})", "add divide less"),
            *each("{x}.OP({narrower})", "clamp_ clamp_min_ clamp_max_"),
            "{x}[{basic_index}] = {scalar}",
            "{x}[{array_index}] = {vector}",
            "{x}[...] = {narrower}",
        ],
    ),
    Family(
        3,
        [
            "tt.clamp({x}, {operand}, {narrower})",
            "{x}.clamp(max={operand})",
            *each("tt.OP({x}, {operand})", "clamp_min clamp_max clip"),
            *each("tt.OP({x}, {other})", "min max"),
            "tt.where({mask}, {x}, {operand})",
            "{x}.astype({dtype})",
            "tt.astype({x}, {dtype})",
            "tt.isin({x}, {vector})",
            "tt.searchsorted({vector}, {x})",
            "tt.expect_shape({x}, {x}.shape)",
        ],
    ),
    Family(
        6,
        [
            *each(
                "tt.OP({x}, axis={axes}, keepdims={flag})",
                "sum prod mean var std min max all any count_nonzero logsumexp median",
            ),
            *each("{x}.OP(axis={axis})", "sum mean max argmax argmin any"),
            *each("{x}.OP()", "sum mean min argmax all"),
            *each("{x}.OP({axis})", "prod var std logsumexp softmax cumsum cumprod"),
            "tt.cumulative_sum({x})",
            "tt.sum({x}, axis={axis}, dtype=tt.complex128)",
            "tt.argmax({x}, axis={axis}, keepdims={flag})",
            *each(
                "tt.OP({x}, axis={axis}, include_initial={flag})", "cumulative_sum cumulative_prod"
            ),
            *each("tt.OP({x}, axis={axis})", "sort argsort softmax log_softmax"),
            "tt.topk({x}, {size}, axis={axis})[{flag:d}]",
            "tt.diff({x}, axis={axis}, n={small})",
            "tt.diff({x}, axis={axis}, prepend={joinable})",
        ],
    ),
    Family(
        8,
        [
            "tt.reshape({x}, {new_shape})",
            "{x}.reshape({new_shape})",
            "{x}.reshape(-1, {size})",
            "{x}.reshape(*{x}.shape[:1], -1)",
            "{x}.flatten()",
            "tt.flatten({x}, {axis}, {any_axis})",
            "tt.expand_dims({x}, axis={new_axis})",
            "tt.expand_dims({x}, axis=({new_axis}, {new_axis}))",
            "{x}.unsqueeze({new_axis})",
            "{x}.squeeze({unit_axis})",
            "tt.permute_dims({x}, {order})",
            "{x}.permute({order})",
            "{x}.swapaxes({axis}, {any_axis})",
            "tt.moveaxis({x}, {axis}, {any_axis})",
            *["{x}.T", "{x}.mT", "{x}.transpose()", "tt.matrix_transpose({x})"],
            "tt.moveaxis({x}, ({axis}, {any_axis}), (0, -1))",
            "tt.broadcast_to({x}, {wider_shape})",
            "tt.zeros(tt.broadcast_shapes({x}.shape, {wider_shape}))",
            "tt.broadcast_arrays({x}, {other})[{flag:d}]",
        ],
    ),
    Family(
        6,
        [
            "tt.concat([{x}, {joinable}], axis={axis})",
            "tt.concat(({joinable}, {x}, {x}), axis={axis})",
            "tt.concat([{x}, {other}], axis=None)",
            "tt.stack([{x}, {same}], axis={new_axis})",
            "tt.unstack({x}, axis={axis})[0]",
            "tt.split({x}, {stride}, axis={axis})[-1]",
            "tt.split({x}, [{small}, {size}], axis={axis})[{small}]",
            "tt.narrow({x}, {signed}, {small}, axis={axis})",
            "tt.pad({x}, {widths})",
            "tt.pad({x}, {widths}, mode={pad_mode})",
            "tt.pad({x}, {small}, constant_values={literal})",
            "tt.stack([row * 2 for row in {x}], axis={new_axis})",
            "tt.repeat({x}, {small}, axis={axis})",
            "tt.repeat({x}, {stride})",
            "tt.tile({x}, {counts})",
            "tt.flip({x}, axis={axes})",
            "tt.roll({x}, {signed}, axis={axis})",
            *each("tt.OP({x}, k={signed})", "tril triu"),
        ],
        nonempty=True,
    ),
    Family(8, ["{x}[{basic_index}]", "{x}[{array_index}]"]),
    Family(
        2,
        [
            "tt.take({x}, {positions}, axis={axis})",
            "tt.take({x}, {positions})",
            "tt.take_along_axis({x}, {positions_along}, axis={axis})",
            "tt.scatter_add({x}, {positions}, {scalar}, axis={axis})",
            "tt.scatter_add({x}, {positions_along}, {joinable}, axis={axis})",
            "tt.one_hot({labels}, {size})",
            "F.embedding({labels}, {matrix})",
            "nn.Embedding({size}, {size})({labels})",
        ],
        nonempty=True,
    ),
    Family(
        3,
        [
            *each("tt.OP({any_shape}, dtype={dtype})", "zeros ones rand"),
            "tt.empty({any_shape})",
            "tt.ones({size}, {size})",
            "tt.full({any_shape}, {scalar}, dtype={dtype})",
            "tt.full_like({x}, {scalar})",
            "tt.tensor({x}, dtype={dtype})",
            "tt.tensor([{scalar}, {scalar}], dtype={dtype})",
            "tt.tensor([[1, 2], [{scalar}] * {stride}])",
            "tt.from_dlpack({x}.astype(tt.complex64))",
            "tt.linspace(0, {literal}, {size}, dtype={dtype})",
            "tt.arange({size}, dtype={dtype})",
            "tt.randint(0, 3, {any_shape}, dtype={dtype})",
            *each("tt.OP({any_shape})", "zeros rand randn uniform"),
            *each(
                "tt.OP({x})", "zeros_like ones_like empty_like rand_like randn_like tensor asarray"
            ),
            "tt.full({any_shape}, {scalar})",
            "tt.full_like({x}, 1, dtype={dtype})",
            "tt.zeros({x}.shape)",
            "tt.randn({size}, {size})",
            "tt.eye({size}, {size}, k={signed})",
            "tt.arange({size})",
            "tt.arange({signed}, {size}, {stride})",
            "tt.arange({size}, {signed}, -0.5)",
            "tt.linspace(0, 1, {size})",
            "tt.randint(0, 3, {any_shape})",
            "tt.randperm({size})",
            "tt.multinomial(tt.ones(({size}, {size})), {small})",
            "tt.tensor([[{scalar}, {scalar}], [{scalar}, {scalar}]])",
            "tt.meshgrid({vector}, {vector})[{flag:d}]",
            "tt.meshgrid({vector}, {vector}, {vector}, indexing='ij')[{small}]",
        ],
    ),
    Family(
        1,
        [
            *each("tt.tensor(OP(tt.real({x})))", "bool int float complex"),
            "tt.tensor({x}.item() == 1, dtype=tt.bool).reshape(())",
            "tt.tensor(tt.allclose({x}, {other}))",
            "tt.tensor(1 if {x}.sum(axis={axes}) != 0 else 2)",
            "tt.zeros((len({x}), {x}.ndim, {x}.size % 5))",
        ],
        ranks=range(1, 3),
    ),
    Family(
        4,
        [
            "{x} @ {right_factor}",
            "tt.matmul({vector}, {x})",
            "tt.vecdot({x}, {same}, axis={axis})",
            "tt.vecdot({x}, {other})",
            "tt.tensordot({x}, {right_factor}, axes={small})",
            "tt.tensordot({x}, {same}, axes=([{axis}], [{axis}]))",
            "tt.einsum({subscripts})",
            "tt.einsum('...i,...i->...', {x}, {same})",
        ],
    ),
    Family(
        4,
        [
            *each("tt.linalg.OP({square})", "inv cholesky det eigvalsh eigvals"),
            *each("tt.linalg.OP({square})[{flag:d}]", "slogdet eigh eig"),
            *each("tt.linalg.OP({x})", "pinv svdvals matrix_rank trace det"),
            "tt.linalg.matrix_power({square}, {signed})",
            "tt.linalg.solve({square}, {x})",
            "tt.linalg.qr({x})[{flag:d}]",
            "tt.linalg.qr({x}, mode='complete').Q",
            "tt.linalg.svd({x}, full_matrices={flag})[{small}]",
            "tt.linalg.matrix_norm({x}, keepdims={flag})",
            "tt.linalg.vector_norm({x}, axis={axes}, keepdims={flag})",
            "tt.linalg.diagonal({x}, offset={signed})",
            *each("tt.diag(OP, k={signed})", "{x} {vector}"),
            "tt.linalg.outer({vector}, {vector})",
            "tt.linalg.cross({x}, {same})",
            "tt.linalg.cross({x}, {other}, axis={axis})",
            "tt.linalg.trace({x}, offset={signed}, dtype={dtype})",
        ],
        ranks=range(2, 5),
    ),
    Family(
        2,
        [
            *each("tt.fft.OP({x}, axis={axis})", "fft ifft rfft irfft hfft ihfft"),
            *each("tt.fft.OP({x}, n={size})", "fft rfft irfft"),
            *each("tt.fft.OP({x})", "fftn ifftn rfftn irfftn fftshift ifftshift"),
            *each("tt.fft.OP({x}, s=({size}, {size}), axes=(0, -1))", "fftn rfftn irfftn"),
            *each("tt.fft.OP({size})", "fftfreq rfftfreq"),
        ],
        ranks=range(2, 5),
    ),
    Family(
        2,
        [
            "({x}.with_mask({mask}) + {operand}).fill_masked(1)",
            "({operand} < {x}.nullable()).drop_mask()",
            "{x}.nullable().exp()[{basic_index}].valid",
            *each("{x}.with_mask({mask}).OP(axis={axes}).fill_masked(1)", "sum mean max"),
            *each("{x}.with_mask({mask}).OP(axis={axes})", "count any"),
            "{x}.nullable().reshape({new_shape}).drop_mask()",
            *each("{masked} OP {operand}", f"{ARITHMETIC} == >"),
            *each("{other} OP {masked}", "- * <="),
            *each("tt.OP({masked})", "sqrt abs negative isnan floor"),
            *each("tt.OP({masked}, axis={axes}, keepdims={flag})", "sum mean min all"),
            *each("{masked}.OP", "T mT flatten() values transpose()"),
            "{masked}[{array_index}]",
            "{masked}.astype({dtype})",
            "{masked}.fill_masked({narrower})",
            "{masked}.clamp({scalar}, {narrower})",
            "{masked}.swapaxes({axis}, {any_axis})",
            "{masked}.unsqueeze({new_axis})",
            "tt.where({mask}, {masked}, {operand})",
            "tt.masked([[{scalar}, None], [None, {scalar}]])",
        ],
        nonempty=True,
    ),
    Family(
        1,
        [
            "{x}[{leading_mask}]",
            "tt.nonzero({x})[0]",
            "tt.unique_values({x})",
            "tt.unique_all({x}).indices",
            "tt.unique_counts({x}).counts",
            "tt.unique_inverse({x}).inverse_indices",
            "{x}.with_mask({mask}).compress()",
        ],
        exact=False,
    ),
    Family(
        5,
        [
            *each("F.OP({x})", "relu relu6 leaky_relu elu gelu silu softplus logsigmoid dropout"),
            *each("nn.OP()({x})", "Identity Flatten ReLU ReLU6 LeakyReLU ELU GELU SiLU"),
            *each("nn.OP()({x})", "Softplus Sigmoid Tanh Dropout"),
            *each("nn.OP()({x}[None])", "Softmax LogSoftmax"),
            "nn.Flatten({axis}, {any_axis})({x})",
            "nn.Linear({last}, {size}, dtype=tt.float64)({x}.astype({dtype}))",
            "F.layer_norm({x}, {last}, {per_feature}, {per_feature})",
            "F.batch_norm({x}, {per_channel}, {per_channel}, {per_channel})",
            "F.linear({x}, {matrix}, {bias})",
            "nn.Linear({last}, {size})({x})",
            "nn.Sequential(nn.Linear({last}, {n}), nn.ReLU(), nn.Linear({size}, 2))({x})",
            *each("nn.OP({last})({x})", "LayerNorm RMSNorm"),
            *each("F.OP({x}, ({last},))", "layer_norm rms_norm"),
            "F.scaled_dot_product_attention({x}, {keys}, {values})",
            "F.scaled_dot_product_attention({x}, {keys}, {values}, {scores_mask})",
            *each("F.OP({x}, {labels}, reduction={reduction})", "cross_entropy nll_loss"),
            "F.cross_entropy({x}, {twin}, reduction={reduction})",
            "F.cross_entropy({x}, {labels}, {per_channel})",
            *each("nn.OP(reduction={reduction})({x}, {labels})", "CrossEntropyLoss NLLLoss"),
            *each("F.OP({x}, {same}, reduction={reduction})", "mse_loss l1_loss"),
            "F.binary_cross_entropy_with_logits({x}, {same}, {narrower})",
            "F.binary_cross_entropy({x}.sigmoid(), {twin}.sigmoid(), reduction={reduction})",
            "nn.BCELoss()({x}.sigmoid(), {twin}.sigmoid())",
            *each("nn.OP(reduction={reduction})({x}, {same})", "MSELoss L1Loss BCEWithLogitsLoss"),
        ],
        ranks=range(2, 5),
        floating=True,
        nonempty=True,
    ),
    Family(
        2,
        [
            "F.conv1d({x}, {kernels}, {bias}, {stride}, {small})",
            "nn.Conv1d({channels}, {size}, {stride}, padding='same')({x})",
            *each("F.OP({x}, {stride}, {stride}, ceil_mode={flag})", "max_pool1d avg_pool1d"),
            *each("nn.OP({stride})({x})", "MaxPool1d AvgPool1d AdaptiveAvgPool1d"),
            "F.conv1d({x}, {grouped_kernels})",
            "F.adaptive_avg_pool1d({x}, {size})",
            "F.max_pool1d({x}, {size}, {stride}, {small}, {stride}, {flag})",
            "nn.GRU({last}, {n})({x}, {state})[{flag:d}]",
            "nn.LSTM({last}, {n})({x}, ({state}, {state}))[0]",
            "nn.MultiheadAttention({last}, 1)({x}, {twin}, {twin})[0]",
            "nn.BatchNorm1d({channels}).eval()({x})",
            "nn.GRU({last}, {size}, {stride}, batch_first={flag})({x})[{flag:d}]",
            "nn.LSTM({last}, {size}, bidirectional={flag})({x})[0]",
            "nn.LSTM({last}, {size}, batch_first={flag})({x})[1][{flag:d}]",
            "nn.MultiheadAttention({last}, 1, batch_first=True)({x}, {keys}, {keys})[0]",
        ],
        ranks=range(3, 4),
        floating=True,
        nonempty=True,
    ),
    Family(
        3,
        [
            "F.conv2d({x}, {kernels}, {bias}, {pair}, {small}, {pair})",
            "nn.Conv2d({channels}, {size}, {pair}, stride={pair}, padding={small})({x})",
            *each("F.OP({x}, 3, {pair}, {flag:d}, ceil_mode={flag})", "max_pool2d avg_pool2d"),
            *each("nn.OP({pair})({x})", "MaxPool2d AvgPool2d AdaptiveAvgPool2d"),
            "F.conv2d({x}, {grouped_kernels})",
            "nn.Conv2d({channels}, {size}, {pair}, padding='same', dilation={pair})({x})",
            "F.adaptive_avg_pool2d({x}, {pair})",
            "nn.BatchNorm2d({channels}).eval()({x})",
        ],
        ranks=range(4, 5),
        floating=True,
        nonempty=True,
    ),
]
