"""Example calls for each entry of the PyTorch dialect. `tests.dialects.table` explains them."""

from tests.dialects.table import Loose

# An op that is both a function and a method, or has a form in place, goes by its bare name.
_ROWS = {
    # Elementwise
    """acos acosh asin asinh atan atanh arccos arcsin arctan arctanh cos cosh sin sinc sinh tan tanh
    exp exp2 expm1 log log10 log1p log2 reciprocal rsqrt sigmoid sqrt deg2rad rad2deg digamma lgamma
    erf erfc erfinv logit ceil floor trunc relu neg negative bitwise_not logical_not square
    nan_to_num sgn sign frac clone conj detach bernoulli angle isfinite isinf isnan isneginf
    isposinf signbit real imag data special.expit special.erf special.gammaln special.ndtr
    special.ndtri __neg__ __pos__ __invert__""": "x",
    "abs __abs__ round": "r(*shape)",
    "mul multiply true_divide eq ne not_equal __add__ __radd__ __mul__ __rmul__ __truediv__"
    " __eq__ __ne__ add div divide": ("x, x", "x, number"),
    "__rtruediv__": ("r(*shape), one_of(2, 1.5)", "f(n, 1), f(m)"),
    "__iadd__ __imul__ __itruediv__": ("x, x", "x, number"),
    "sub subtract __sub__ __rsub__ __isub__": ("x, x", "x, number"),
    "logical_and logical_or logical_xor": "x, x",
    "lt le gt ge less less_equal greater greater_equal __lt__ __le__ __gt__ __ge__": (
        "r(*shape), r(*shape)",
        "r(*shape), 1.5",
    ),
    "pow __pow__ __ipow__": ("r(*shape), r(*shape)", "r(*shape), one_of(2, 0.5, -1)"),
    "__rpow__": "r(*shape), one_of(2, 1.5)",
    """floor_divide remainder fmod __floordiv__ __ifloordiv__ __mod__ __imod__""": (
        "x, r(*shape) + 1",
        "x, one_of(2, 1.5)",
    ),
    "__rfloordiv__ __rmod__": "r(*shape) + 1, one_of(2, 1.5)",
    "atan2 arctan2 copysign xlogy hypot maximum minimum fmax fmin logaddexp": "x, x",
    """bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift __and__ __or__
    __xor__ __iand__ __ior__ __ixor__ __lshift__ __rshift__ __ilshift__ __irshift__""": (
        "x, x",
        "i(*shape), 2",
    ),
    "__rand__ __ror__ __rxor__ __rlshift__ __rrshift__": "r(*shape), 2",
    "clamp clip": ("r(*shape), 0, 1.5", "r(*shape), max=r(*shape)"),
    "clamp_min clamp_max": "r(*shape), one_of(0, 1.5, r(*shape))",
    "lerp": "g(*shape), g(*shape), one_of(0.5, g(*shape))",
    "addcmul addcdiv": "f(*shape), f(*shape), f(*shape), value=2",
    "masked_fill": "x, one_of(b, b, a)(*shape), 1",
    "masked_select": Loose("x, b(*shape)"),
    "isclose allclose": "x, x",
    "where": ("b(*shape), x, one_of(x, number)", "one_of(b, f)(n), f(n), 0", Loose("b(*shape)")),
    "Tensor.where": "x, b(*shape), x",
    "complex polar": "r(*shape), r(*shape)",
    # Reductions
    "sum nansum mean nanmean amax amin all any": (
        "r(*shape)",
        "x, dim=axis, keepdim=flag",
        "f(n, m, k), (axis, axis)",
    ),
    "nansum nanmean": "r(*shape), axis, flag",
    "sum": ("x, axis=axis, keepdims=flag", "x, axes", "r(*shape), dtype=torch.float64"),
    "prod argmax argmin": ("x", "x, axis, flag"),
    "logsumexp": "x, axis, keepdim=flag",
    "count_nonzero": ("x", "x, axis"),
    "std var std_mean var_mean": (
        "x",
        "f(n), flag",
        "x, axes, keepdim=flag",
        "x, axis, False, True",
    ),
    "norm": ("x", "x, 2, axis, flag", "f(*shape), dim=axis"),
    "max min median": ("x", "x, axis", "x, dim=axis, keepdim=flag"),
    "max min": ("x", "x, axis", "x, dim=axis, keepdim=flag", "x, x"),
    "aminmax": "x, dim=one_of(None, axis), keepdim=False",
    "kthvalue": "r(*shape), 1, axis, flag",
    "cumsum cumprod softmax log_softmax logcumsumexp": "one_of(r, c, b)(s, s), axis",
    "Tensor.cumsum_": "f(*shape), axis",
    "sort argsort cummax cummin": "r(*shape), dim=axis",
    "topk": "r(s, s), s, axis",
    "quantile": "r(*shape), 0.5, one_of(None, axis), flag",
    "nonzero": (Loose("x"), Loose("x, as_tuple=True")),
    "unique": Loose("r(*shape)"),
    "bincount": Loose("r(*shape)"),
    "multinomial": "r(*shape), s, flag",
    "searchsorted": "f(n), f(*shape)",
    "bucketize": "f(*shape), f(*shape)",
    "isin": "r(*shape), r(n)",
    # Creation and conversion
    "zeros ones empty rand randn": ("n, m", "shape, dtype=dtype", "size=shape", "n, dtype=float"),
    "zeros_like ones_like empty_like rand_like randn_like": ("x", "x, dtype=dtype"),
    "full": ("shape, number", "shape, 1, dtype=dtype"),
    "full_like": "x, 1",
    "tensor as_tensor asarray": ("number", "[[number, 1]] * n", "x", "[1, 2], dtype=dtype", "[]"),
    "from_numpy": "x.numpy()",
    "Tensor FloatTensor DoubleTensor LongTensor IntTensor": ("n, m", "[[1, 2]] * n"),
    "eye": ("n", "n, m, dtype=dtype"),
    "arange": ("n", "1, n + 4, 2", "0, n, 0.5", "end=n", "n, dtype=torch.float64"),
    "linspace logspace": ("0, 1, n", "0, 1.5, steps=n"),
    "randint": ("3, shape", "0, 3, shape", "low=0, high=3, size=shape"),
    "randperm hann_window hamming_window": "n",
    "normal": ("0.0, 1.0, shape", Loose("g(n, m), 1.0")),
    "nn.Parameter nn.Buffer": (Loose("x"), "c(*shape)"),
    "Tensor.to": (
        "x, dtype",
        "x, 'cpu'",
        "x, x",
        "x, 'cpu', dtype",
        "x, device='cpu', dtype=dtype",
    ),
    "type": "x, dtype",
    "type_as": "x, x",
    """Tensor.half Tensor.float Tensor.double Tensor.short Tensor.int Tensor.long Tensor.bool
    Tensor.bfloat16 byte char contiguous cpu detach_ zero_ numpy numel nelement dim
    ndimension ndim shape dtype __iter__""": "x",
    "size": ("x", "x, axis"),
    "item": Loose("a(s, 1)"),
    "backward": "f(s, 1).requires_grad_()",
    """requires_grad_ normal_ uniform_ bernoulli_ exponential_ random_ nn.init.zeros_ nn.init.ones_
    nn.init.normal_ nn.init.uniform_ nn.init.trunc_normal_ nn.init.orthogonal_
    nn.init.xavier_uniform_ nn.init.xavier_normal_ nn.init.kaiming_uniform_
    nn.init.kaiming_normal_""": "f(n, m)",
    "fill_ fill_diagonal_ nn.init.constant_": "a(n, m), 1",
    "copy_": "x, x",
    "new_zeros new_ones new_empty": ("x, n, m", "x, shape, dtype=dtype"),
    "new_full": "x, shape, 1",
    "new_tensor": "x, [[1, 0]] * n",
    # Shapes
    "reshape": ("x, shape", "x, (s, -1)"),
    "Tensor.reshape view": ("x, shape", "x, s, -1", "x, -1"),
    "reshape_as view_as expand_as": "x, x",
    "flatten": ("x", "x, axis", "a(n, m, k), axis, axis"),
    "ravel t T diag_embed": "a(s, *shape)",
    "mT mH": "a(s, *shape)",
    "unflatten": "a(n * m, s), axis, (n, one_of(m, -1))",
    "unsqueeze": "x, axis",
    "squeeze": ("x", "x, axis", "a(s, s, s), (axis, axis)"),
    "permute": "x, one_of((1, 0), (2, 0, 1), (0, -1), (0, 0), (0,))",
    "Tensor.permute": ("x, 1, 0", "x, (2, 0, 1)"),
    "transpose swapaxes swapdims": "x, axis, axis",
    "movedim moveaxis": "a(s, *shape), axis, axis",
    "broadcast_to": "x, shape",
    "expand": ("x, shape", "x, s, -1", "x, -1, s, -1"),
    "repeat": ("x, s, s", "x, (s, *shape)"),
    "tile": "x, (s, *shape)",
    "repeat_interleave": ("a(s, *shape), s", "a(s, *shape), s, dim=axis"),
    "cat concat concatenate": ("[x, x], axis", "(a(n, s), a(n, s)), dim=-1", "[a(0), a(n, m)]"),
    "stack": ("[x, x], axis", "(a(n, m), a(n, s), a(n, m))"),
    "hstack vstack": ("[x, x]", "[a(n, s), a(n, s)]"),
    "column_stack": ("[x, x]", "[a(n), a(n, s)]"),
    "atleast_1d atleast_2d": "x",
    "unbind": "x, axis",
    "split": ("x, s, axis", "a(n + m, s), [n, s], axis"),
    "split_with_sizes": "a(n + m, s), [n, s], axis",
    "chunk": ("a(n + 1, m + 1), 2, axis", "a(n * m, s), n", "a(7, 5), 3, axis"),
    "tensor_split": "a(n + 1, m), s, axis",
    "narrow": "x, axis, one_of(0, 1, -1), s",
    "Tensor.unfold": "a(n + 2, s), axis, s, one_of(1, 2)",
    "flip": "x, (axis,)",
    "roll": ("x, 1", "a(s, *shape), 1, axis", "a(n, m), (1, 1), (0, 1)"),
    "diff": ("x, dim=axis", "f(n, m), prepend=f(s, 1)"),
    "meshgrid": ("g(n), g(m), indexing=one_of('ij', 'xy')", "[g(n), r(m)]"),
    "tril triu diag": ("x", "x, 1"),
    "diagonal": ("x", "a(n, m, k), one_of(0, 1, -1), axis, axis"),
    "view_as_real": "x",
    "view_as_complex": "r(n, one_of(2, s))",
    "broadcast_tensors": "x, x",
    "nn.utils.rnn.pad_sequence": "[g(n, k), g(m, k)], batch_first=flag",
    # Indexing
    "__getitem__": (
        "x, one_of(0, -1, 2, None, ..., np.s_[1:], np.s_[::2], np.s_[::-1])",
        "x, np.s_[..., None, :-1]",
        "x, np.s_[:, 0]",
        "a(n, m, k), np.s_[0, :, ix(s, s)]",
        "a(n, m, k), np.s_[ix(s), :, ix(s)]",
        "a(n, m, k), np.s_[None, ix(), ..., [0, 0]]",
        "x, one_of(ix, f)(*shape)",
        Loose("a(n, m, k), np.s_[0, :, b(k)]"),
    ),
    "__setitem__": ("r(*shape), 0, r(*shape)", "f(n, m), np.s_[:, 1:], f(s, s)", "x, ..., 1"),
    "select": "x, axis, one_of(0, 2)",
    "index_select": "a(s, *shape), axis, one_of(ix, ix, f)(*shape)",
    "gather": ("x, axis, ix(*shape)", "a(n, m), 1, one_of(ix, f)(s, s)"),
    "take_along_dim": "a(n, m), ix(s, s), one_of(None, 0, 1)",
    "scatter": (
        "g(*shape), axis, ix(*shape), g(*shape)",
        "f(n, m), 1, ix(s, 1), one_of(1, f(n, m))",
    ),
    "scatter_add": "g(n, m), axis, ix(s, s), g(s, s)",
    "scatter_reduce": "g(n, m), axis, ix(s, s), g(s, s), 'amax'",
    "index_add index_copy": "g(n, m), 0, ix(s), g(s, s)",
    "index_fill": "a(n, m), axis, ix(s), 1",
    # Products and linear algebra
    "matmul linalg.matmul __matmul__": ("g(*shape), g(*shape)", "r(n, k), r(k, m)"),
    "__rmatmul__ mm mv dot": "g(*shape), g(*shape)",
    "bmm": "g(s, n, s), g(s, s, m)",
    "addmm": "g(*shape), g(n, s), g(s, m), alpha=2",
    "baddbmm": "g(*shape), g(k, n, s), g(k, s, m)",
    "outer kron": "x, x",
    "einsum": (
        "'ij,jk->ik', g(n, s), g(s, m)",
        "'...d, ...d -> ...', [g(*shape), g(*shape)]",
        "'ii', f(s, s)",
    ),
    "tensordot": ("g(2, 3, s + 1), g(s + 1, 5), 1", "g(2, 3), g(2, 3), dims=([0], [one_of(0, 1)])"),
    "cdist": "g(*shape), g(*shape)",
    "cross linalg.cross": "g(n, one_of(2, 3)), g(s, 3), dim=-1",
    "cov corrcoef": "one_of(r, c, b)(*shape)",
    "addmv": "g(*shape), g(n, s), g(s)",
    "linalg.vecdot": "g(s, *shape), g(s, *shape), dim=axis",
    "linalg.multi_dot": "[g(n, s), g(s, s), one_of(g(s, k), g(s))]",
    "pinverse matrix_exp": ("g(*shape)", "f(k, n, n)"),
    "trace": "x",
    """inverse det logdet linalg.inv linalg.det linalg.pinv linalg.eigvalsh linalg.eigvals
    linalg.svdvals linalg.matrix_rank linalg.eigh linalg.eig linalg.slogdet linalg.matrix_exp
    linalg.qr linalg.svd""": ("x", "f(k, n, n)"),
    "linalg.svd": "f(k, n, m), full_matrices=flag",
    "linalg.qr": "f(n, m), one_of('reduced', 'complete')",
    "linalg.cholesky": "one_of(torch.eye(n), torch.eye(n).expand(k, n, n), f(n, n + 1), i(n, n))",
    "linalg.solve": ("g(n, s), g(*shape)", "g(k, n, n), one_of(g(k, n), g(k, n, 5), f(n))"),
    "linalg.solve_triangular": "g(n, s), g(*shape), upper=flag",
    "linalg.lstsq": Loose("g(n, m), one_of(g(s), g(s, k))"),
    "cholesky_solve": "g(*shape), g(n, s)",
    "matrix_power linalg.matrix_power": "r(*shape), 2",
    "linalg.norm": ("x", "f(*shape), dim=axis, keepdim=flag"),
    "linalg.vector_norm": "x, 2, axes, flag",
    "linalg.matrix_norm": "x, keepdim=flag",
    "fft.fft fft.ifft fft.rfft fft.irfft": ("x", "x, n + 1, axis"),
    "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn": (
        "a(s + 1, s + 1, s + 1)",
        "f(n, m, k), s=(4, 6), dim=(0, 1)",
    ),
    "fft.fftshift fft.ifftshift": "a(s, *shape), one_of(None, axis)",
    "fft.fftfreq fft.rfftfreq": "n, d=0.5",
}
_FUNCTIONAL = {
    """relu relu6 hardtanh sigmoid tanh softsign leaky_relu elu selu celu gelu mish softplus
    logsigmoid hardswish hardsigmoid silu""": "r(*shape)",
    "dropout": "f(*shape), 0.5",
    "dropout1d dropout2d dropout3d": "f(n, m, k), 0.5",
    "linear": ("g(*shape), g(m, s), one_of(None, g(m))", "r(n, k), r(m, k)"),
    "embedding": "one_of(ix, f)(*shape), f(n, m)",
    "one_hot": ("one_of(ix, r)(*shape), n + 1", Loose("ix(n)")),
    "softmax log_softmax": "x, dim=axis",
    "gumbel_softmax normalize glu": "f(s, *shape), dim=axis",
    "cosine_similarity": "f(s, *shape), f(s, *shape), dim=axis",
    "pairwise_distance": "f(s, *shape), f(*shape), keepdim=flag",
    "layer_norm rms_norm": ("r(*shape), (s,)", "g(n, m, k), (m, s), g(m, s)"),
    "batch_norm": "g(*shape), g(s), g(n)",
    "instance_norm": "g(n, m, 5), weight=g(s)",
    "group_norm": "g(2, n * 2, 3), s",
    "scaled_dot_product_attention": (
        "g(k, n, s), g(k, s, s), g(k, s, m)",
        "g(k, n, 4), g(k, m, 4), g(k, m, 2), b(s, s)",
        "f(1, n, 2), f(1, n, 2), f(1, n, 2), is_causal=True",
    ),
    "interpolate": (
        "f(s, *shape), size=n",
        "f(n, m, 4, 6), scale_factor=one_of(2, 0.5, 1.5), mode=one_of('bilinear', 'linear')",
        "f(n, m, 4, 6), (k, s)",
    ),
    "pad": ("x, (1, s)", "x, (0, 0, s, -1)", "x, one_of((1, 2, 3), (1, 2))"),
    "pixel_shuffle": "a(n * m, s, s), s",
    "pixel_unshuffle": "a(k, n * m, 2 * n), s",
    "unfold": "f(n, m, k + 2, 5), s, padding=one_of(0, 1), stride=one_of(1, 2)",
    "fold": "g(n, one_of(4, 8, 6), 6), (3, 4), 2",
    "triplet_margin_loss": "g(s, s), g(s, s), g(s, s), reduction=one_of('mean', 'none')",
    "grid_sample": "g(n, m, 4, 5), g(s, k, 3, one_of(2, 2, 3)), align_corners=True",
    "cross_entropy": (
        "g(s, *shape), ix(*shape), reduction=one_of('mean', 'none')",
        "f(n, m), one_of(f, i)(s, s)",
        "f(n, m + 1), r(n)",
    ),
    "nll_loss": "g(s, s, *shape), one_of(ix, f)(s, *shape), reduction=one_of('sum', 'none')",
    "mse_loss l1_loss smooth_l1_loss huber_loss kl_div": (
        "g(*shape), g(*shape), reduction=one_of('mean', 'none')"
    ),
    "binary_cross_entropy binary_cross_entropy_with_logits": (
        "g(*shape), one_of(g, g, ix)(*shape), reduction=one_of('mean', 'none')"
    ),
}
for _rank in (1, 2, 3):
    _image, _kernel = ", ".join(["n + 2"] * _rank), ", ".join(["s"] * _rank)
    _input = f"g(*one_of((), (k,), (k, k)), m, {_image})"
    _FUNCTIONAL |= {
        f"conv{_rank}d conv_transpose{_rank}d": (
            f"{_input}, g(s, s, {_kernel}), None, one_of(1, 2), one_of(0, 1)",
            f"g(1, 4, {_image}), g(4, 2, {_kernel}), groups=2, dilation=(2,) * {_rank}",
        ),
        f"max_pool{_rank}d avg_pool{_rank}d": (
            f"{_input}, s, one_of(1, 2), one_of(0, 1), ceil_mode=flag",
            f"{_input}, 2",
        ),
        f"adaptive_avg_pool{_rank}d adaptive_max_pool{_rank}d": (
            f"{_input}, s + 1",
            Loose(f"{_input}, 1"),
        ),
    }

EXAMPLES = {
    **{name: row for names, row in _ROWS.items() for name in names.split()},
    **{f"nn.functional.{n}": row for names, row in _FUNCTIONAL.items() for n in names.split()},
}

# For each layer: its constructor's arguments, and those of a call.
_LAYERS = {
    "Linear": ("s, m", "one_of(g, g, ix)(*shape)"),
    "Bilinear": ("s, s, k", "g(s, n), g(s, m)"),
    "Embedding": ("n, m", "one_of(ix, g)(*shape)"),
    "LayerNorm RMSNorm": ("one_of(s, (s, s), [s])", "g(*shape)"),
    "GroupNorm": ("s, 2 * n, affine=flag", "g(2, 2 * n, 3)"),
    """ReLU ReLU6 Hardtanh Sigmoid Tanh Softsign ELU SELU CELU GELU Mish Softplus LogSigmoid
    Hardswish Hardsigmoid SiLU Dropout LeakyReLU PReLU Identity""": ("", "g(*shape)"),
    "Dropout1d Dropout2d Dropout3d": ("", "g(n, m, k)"),
    "Softmax LogSoftmax GLU": ("dim=axis", "g(s, *shape)"),
    "Flatten": ("*one_of((), (0, 1), (axis,))", "g(*shape)"),
    "Unflatten": ("axis, (n, s)", "g(n * m, s)"),
    "Upsample": ("**one_of({'size': n}, {'scale_factor': 2.0})", "g(s, *shape)"),
    "PixelShuffle PixelUnshuffle": ("s", "g(n * n, n, n * m)"),
    "Unfold": ("s, stride=2", "g(n, m, 4, 5)"),
    "CosineSimilarity": ("dim=axis", "g(s, s), g(s, s)"),
    "MultiheadAttention": (
        "one_of(4, 6), one_of(2, 4), batch_first=flag",
        "g(n, m, 4), g(s, s, 4), g(n, m, 4), average_attn_weights=flag",
    ),
    "TransformerEncoderLayer": ("one_of(4, 6), one_of(2, 4), 8", "g(n, m, 4)"),
    "TransformerDecoderLayer": ("one_of(4, 6), one_of(2, 4), 8", "g(n, m, 4), g(k, m, 4)"),
    "TransformerEncoder": (
        "torch.nn.TransformerEncoderLayer(4, 2, 8), 1, None, False",
        "g(n, m, 4)",
    ),
    "TransformerDecoder": (
        "torch.nn.TransformerDecoderLayer(4, 2, 8), 1",
        "g(n, m, 4), g(k, m, 4)",
    ),
    "Rearrange": ("'b (h d) -> h b d', h=s", "one_of(g(k, n * m), g(*shape))"),
    "Reduce": ("'b (h d) -> b d', 'max', h=s", "one_of(g(k, n * m), g(*shape))"),
    "RNN GRU": ("s, m, one_of(1, 2), batch_first=flag", "g(n, k, s), one_of(None, g(1, k, m))"),
    "LSTM": ("s, m, bidirectional=flag", "g(*shape), one_of(None, None, (g(1, s, m),) * 2)"),
    "RNNCell GRUCell": ("s, m", "g(k, s), one_of(None, g(k, s))"),
    "LSTMCell": ("s, m", "g(k, s), one_of(None, (g(k, s),) * 2)"),
    "CrossEntropyLoss NLLLoss": ("reduction=one_of('mean', 'none')", "g(n, m), ix(*shape)"),
    "MSELoss L1Loss SmoothL1Loss KLDivLoss HuberLoss BCELoss BCEWithLogitsLoss": (
        "reduction=one_of('sum', 'none')",
        "g(*shape), g(*shape)",
    ),
}
for _rank in (1, 2, 3):
    _input = f"g(*one_of((), (2,), (2,), (2, 2)), n, {', '.join(['m + 2'] * _rank)})"
    _LAYERS |= {
        f"Conv{_rank}d": ("s, k, s, one_of(1, 2), one_of(0, 1), groups=one_of(1, 1, 2)", _input),
        f"ConvTranspose{_rank}d": ("s, k, 3, 2, one_of(0, 1), one_of(0, 1)", _input),
        f"MaxPool{_rank}d AvgPool{_rank}d": ("2, one_of(None, 1), ceil_mode=flag", _input),
        f"AdaptiveAvgPool{_rank}d AdaptiveMaxPool{_rank}d": ("s + 1", _input),
        f"BatchNorm{_rank}d": ("s", _input),
        f"InstanceNorm{_rank}d": ("s, affine=flag", _input),
        f"ZeroPad{_rank}d": (f"one_of(s, (0, 1) * {_rank})", _input),
        f"ConstantPad{_rank}d": ("s, 1.5", _input),
        f"ReflectionPad{_rank}d ReplicationPad{_rank}d": ("1", _input.replace(", (2, 2)", "")),
    }
LAYER_EXAMPLES = {name: row for names, row in _LAYERS.items() for name in names.split()}


def examples_of(path):
    """The examples of a function, a method or an attribute."""
    name = path.removeprefix("Tensor.")
    return EXAMPLES.get(path) or EXAMPLES.get(name) or EXAMPLES.get(name.removesuffix("_"))
