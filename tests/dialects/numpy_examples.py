"""Arguments for each entry of the NumPy dialect, in the notation of `table.Draw`."""

import numpy as np

from tests.dialects.table import Library, Loose
from typedtensor._rules.numpy import DIALECT, random, ufuncs
from typedtensor._rules.promotion import KIND
from typedtensor._rules.specs import PythonType, Scalar, TensorSpec


def _describe(value):
    if isinstance(value, np.ndarray):
        return TensorSpec(value.dtype.name, value.shape, library="numpy")
    if isinstance(value, np.generic):
        return Scalar(KIND[value.dtype.name], value.dtype.name)
    if isinstance(value, type) and issubclass(value, np.generic):
        return np.dtype(value).name
    return PythonType("float64") if value is float else value


NUMPY = Library(
    DIALECT,
    np,
    tuple(name for name in KIND if name != "bfloat16"),
    lambda values: values,
    _describe,
    {
        "np": np,
        "rng": np.random.default_rng(0),
        "state": np.random.RandomState(0),
        # Arrays whose values no function objects to.
        "d": lambda *shape: np.full(shape, 0.5),
        "ones": lambda *shape: np.ones(shape, np.int64),
        "spd": lambda *shape: np.eye(*shape[-2:]) + np.zeros(shape),
    },
)

_ANY = "one_of(a(s), a(s, s), a(s, s, s))"
_REGULAR = "spd(*one_of((n, n), (n, s), (m, n, n))).astype(one_of(dtype, float))"
_MATRIX = "one_of(a(n), a(n, m), a(k, n, m))"
_UNARY = ["x", "number", "a()[()]", "[number, number]", "one_of(f, i)(s, n), out=a(m, n)"]
_BINARY = ["x, x", "x, number", "number, x", "a(s), a()[()]", "a(s), [number] * n"]
_REDUCING = ["x", f"{_ANY}, axes, keepdims=flag"]
_ALONG = f"{_ANY}, axis=one_of(None, axis)"
_PAIR = "[a(s, s), one_of(a(s), a(s, s))]"
_JOINING = [_PAIR, "[x, x]", "(a(n), [number] * s, number)[: s + 1]", "a(n, m)"]
_SIZE = "one_of(None, s, shape)"
_INDEX = (
    "one_of(axis, slice(None), slice(1, None), slice(None, -1, 2), None, ..., i(s), i(s, 1),"
    " [0] * s)"
)
_EXAMPLES = {
    "array": ["x, dtype=one_of(None, dtype, float, 'f4', 'int')", "[[number] * s] * n, ndmin=s"],
    "asarray asanyarray asarray_chkfinite ascontiguousarray asfortranarray": [
        *("x", "x, dtype", "[a(s), a(n)]", "[a()[()], number]", "[]", "number"),
    ],
    "copy from_dlpack atleast_1d atleast_2d atleast_3d ravel diagflat": "x",
    "flipud fliplr matrix_transpose linalg.matrix_transpose tril triu diag": "x",
    "isposinf isneginf": "one_of(f, i)(*shape)",
    "isreal iscomplex real imag angle nan_to_num round around": ["x", "a()[()]"],
    "sinc": "one_of(f(*shape), ones(n), c(n))",
    "ndarray.T ndarray.mT ndarray.real ndarray.imag ndarray.copy ndarray.flatten": "x",
    "ndarray.conj ndarray.conjugate": _ANY,
    "astype": "x, dtype",
    "zeros ones empty": ["one_of(s, shape, [n, m], -1)", "shape, one_of(dtype, float)"],
    "zeros_like ones_like empty_like": ["x", "x, dtype, shape=shape"],
    "full": ["shape, number", "(n, m), one_of(a(s), a(s, s))", "s, 2, dtype=dtype"],
    "full_like": ["x, 2", "f(n, m), f(s), dtype=dtype"],
    "eye tri": ["n", "n, m, k=axis, dtype=dtype"],
    "identity hanning hamming blackman bartlett diag_indices fft.fftfreq fft.rfftfreq": "n",
    "kaiser": "n, 2.0",
    "triu_indices tril_indices": Loose("n, axis"),
    "arange": ["n", "axis, n", "axis, n, one_of(2, -1, 0.5)", "n, dtype=float", "stop=n"],
    "linspace logspace": ["number, 2, n", "0, f()[()]", "f(s), one_of(2, f(s, s)), n"],
    "geomspace": ["1, 8, n", "f(s), f(s), n"],
    "fromiter": "[1] * n, dtype, n",
    "vander": ["x", "a(n), m"],
    "meshgrid": "a(n), a(m), *[a(k)][:flag], sparse=flag, indexing=one_of('xy', 'ij')",
    "indices": "shape",
    "ix_": ["i(n), one_of(i(m), i(m, k))", Loose("b(n), [0] * m")],
    "mgrid.__getitem__ ogrid.__getitem__": [
        "grid, one_of(slice(n), slice(0, 1, 3j), (slice(n), slice(axis, 5, one_of(2, 0.5, 4j))))"
    ],
    "r_.__getitem__": ["grid, (one_of(number, a(s), a(s, s)), x)", "grid, (slice(n), f(m), 0)"],
    "c_.__getitem__": "grid, (one_of(number, a(s), a(s, s)), one_of(a(s), a(s, s)))",
    "ndarray.__getitem__": [
        *(f"x, {_INDEX}", f"x, ({_INDEX}, {_INDEX})", f"a(n, m, k), ({_INDEX}, {_INDEX}, i(s))"),
        *("a(n, m), one_of(i, f)(k)", Loose("a(n, m), b(n)"), Loose("a(n, m), (0, b(m))")),
    ],
    "ndarray.__setitem__": [f"a(n, m, k), {_INDEX}, one_of(2, 1.5, f(s), i(s, s), [0] * s)"],
    "add.at subtract.at maximum.at minimum.at": "d(n, m), i(k), one_of(2, d(s), d(s, s))",
    "ndarray.__iter__": "x",
    "ndarray.item": "x",
    "take": [f"{_ANY}, one_of(axis, i(s), i(s, s)), one_of(None, axis)"],
    "take_along_axis": "a(n, m), one_of(i(s), i(s, s)), one_of(None, axis)",
    "put_along_axis": "f(n, m), i(s, s), one_of(0, f(s), f(s, s)), axis",
    "compress": Loose("b(n), a(n, n), one_of(None, axis)"),
    "extract": Loose("b(n, m), a(n, m)"),
    "delete": [f"{_ANY}, axis, one_of(None, axis)", Loose("a(n, m), [0, 0], axis")],
    "insert": ["a(n, m), 0, 1, axis", "f(n, m), 0, f(m), 0", Loose("f(n), [0, 0], f(2)")],
    "nonzero flatnonzero argwhere": Loose("x"),
    "unravel_index": "one_of(0, i(s), i(s, s)), (n, m)",
    "where": [f"b(s), {_ANY}, one_of(number, a(s))", "True, 1, number", Loose("x")],
    "select": "[b(s), b(n)], [f(s), i(s, n), i(n)][:s + 1], 0",
    "clip": ["x, one_of(None, 0, 0.5, f(s)), one_of(1, i(s, s))", "f(n), 0, 1, out=a(s)"],
    "isclose allclose": "x, one_of(x, number)",
    "divmod": "x, one_of(x, number)",
    "matmul linalg.matmul dot inner vdot kron outer": "x, x",
    "ndarray.__matmul__ ndarray.__rmatmul__": "x, x",
    "ndarray.__imatmul__": "f(n, m), a(s, one_of(m, 5))",
    "linalg.multi_dot": "[f(n, s), f(s, m), one_of(f(s), f(s, k))]",
    "vecdot linalg.vecdot": "a(s, s), one_of(a(s), a(s, s)), axis=one_of(-1, -2)",
    "tensordot": [f"{_ANY}, {_ANY}, one_of(0, 1, 2)", "a(s, s), a(s, s), ([axis], [axis])"],
    "einsum": ["one_of('ij,jk', 'ij,j->i', '...i,...i->...', 'ij,ij->'), x, x", "'ii->i', x"],
    "cross": ["f(s, one_of(3, 4)), one_of(i(3), f(s, 3), f(5))", "f(3, s), f(3, s), axis=0"],
    "trace diagonal": ["x", "a(n, m, k), axis, axis, axis"],
    "convolve correlate": "a(n), one_of(a(m), a(m, k)), one_of('full', 'same', 'valid')",
    "polyval": f"f(n), {_ANY}",
    "polyfit": "d(s) + 1, one_of(d(s), d(s, k)), m",
    "sum prod mean nansum nanprod nanmean": [*_REDUCING, "f(n, m), 0, float, one_of(None, d(s))"],
    "std var nanstd nanvar min max amin amax nanmin nanmax all any": _REDUCING,
    "ptp median nanmedian": ["f(*shape)", "one_of(f, i)(n, m), axes, keepdims=flag"],
    "argmin argmax nanargmin nanargmax": [f"{_ALONG}, keepdims=flag", "f(n, 0), axis"],
    "count_nonzero": f"{_ANY}, (axis,), keepdims=flag",
    "cumsum cumprod nancumsum nancumprod sort argsort": [_ANY, _ALONG],
    "partition argpartition": f"{_ANY}, 0, one_of(None, axis)",
    "quantile percentile nanquantile nanpercentile": [
        "d(n, m), one_of(0.5, [0.5] * k), axes, keepdims=flag",
        Loose("one_of(f, i)(n, m), one_of(0.5, [0.5], d())"),
    ],
    "average": [_ALONG, "a(n, m), one_of(None, axis), one_of(d(s), d(s, s))"],
    "searchsorted": "one_of(f(n), f(n, m)), one_of(x, 2)",
    "digitize": "f(*shape), one_of(d(n), d(n, m))",
    "isin": "x, x",
    "unique": Loose(f"{_ANY}, flag, flag, flag, one_of(None, axis)"),
    "union1d intersect1d setdiff1d": Loose("x, x"),
    "bincount": Loose("ones(n), one_of(None, f(s)), minlength=m"),
    "histogram": Loose("f(n), one_of(m, d(m + 1)), density=flag"),
    "cov corrcoef": [
        "a(n + 1, m + 1), rowvar=flag",
        "x",
        "f(s + 1), one_of(f(s + 1), f(2, s + 1))",
    ],
    "gradient": ["f(n + 1, m + 1), axis=axes", "i(n + 1), one_of(2.0, np.arange(s + 1))"],
    "trapezoid": ["f(n, m), axis=axis", "f(n + 2, m + 2), d(s + 2), axis=axis"],
    "interp": "f(*shape), d(s), one_of(a(s), a(s, s))",
    "unwrap": "f(n, m), axis=axis",
    "reshape": [f"{_ANY}, one_of(shape, -1, (-1, s), (s, -1, 1))", "a(n, m), (m, n), 'F'"],
    "ndarray.reshape": [f"{_ANY}, s, one_of(s, -1)", "x, shape"],
    "resize broadcast_to": "x, shape",
    "transpose permute_dims": ["x", "x, one_of((1, 0), (2, 0, 1), (axis, axis))"],
    "ndarray.transpose": ["x", "x, axis, axis", "x, (2, 0, 1)"],
    "swapaxes moveaxis": "x, axis, axis",
    "rollaxis": f"{_ANY}, axis, axis",
    "ndarray.sort": f"{_ANY}, axis",
    "lexsort": "one_of((f(n), f(s)), f(k, n), f(k, n, m))",
    "histogram2d": Loose("d(n), d(s), one_of(m, (m, k))"),
    "apply_along_axis": Loose("one_of(np.sum, np.sort, np.diag), axis, f(n, m)"),
    "diag_indices_from": "one_of(a(n), a(n, s), a(n, n, s))",
    "frombuffer": "bytes(64), dtype, n",
    "copyto": "d(n, m), one_of(2, f(s), f(s, s)), where=one_of(True, b(s))",
    "ediff1d": "one_of(f, i)(n, m)",
    "expand_dims": "x, one_of(axis, (axis, axis))",
    "squeeze": ["x", f"{_ANY}, axes"],
    "broadcast_arrays": "x, x",
    "flip fft.fftshift fft.ifftshift": f"{_ANY}, axes",
    "roll": f"{_ANY}, 1, axes",
    "rot90": ["x, s", "a(n, m, k), s, (axis, axis)"],
    "repeat": ["x, s, one_of(None, axis)", Loose("a(n, m), ones(s), axis")],
    "tile": "x, one_of(s, shape)",
    "pad": f"{_ANY}, one_of(s, (1, s), ((0, 1), (s, 2))), one_of('constant', 'edge')",
    "fill_diagonal": "one_of(a(n), a(n, m)), 0",
    "lib.stride_tricks.sliding_window_view": ["x, one_of(s, (s, s))", "a(n, m), s, axis"],
    "concatenate concat": [f"{_PAIR}, one_of(None, axis)", "a(n, m, k), axis"],
    "stack": ["[x, x], axis", "[f(n), i(n)], dtype=float", "a(n, m), axis"],
    "vstack hstack dstack column_stack": _JOINING,
    "append": "x, one_of(x, number), one_of(None, axis)",
    "block": ["[[a(n, s), a(s, m)], [a(k, s), a(k, m)]]", "[x, number]", "[[a(s)], [a(s)]]"],
    "split array_split": f"{_ANY}, one_of(s, [1], [0, 1]), axis",
    "hsplit vsplit": "x, one_of(s, [1])",
    "unstack": "a(n, m, *shape), axis=axis",
    "diff": [f"{_ANY}, s, axis", "f(n, m), axis=axis, prepend=one_of(0, f(s, s))"],
    "linalg.inv linalg.cholesky linalg.det linalg.slogdet linalg.eigh linalg.eigvalsh": _REGULAR,
    "linalg.eig linalg.eigvals": [Loose(_REGULAR), "one_of(c(n, s), c(m, n, n))"],
    "linalg.matrix_power": "one_of(spd(n, s), spd(m, n, n), spd(n, n).astype('int8')), axis",
    "linalg.solve": f"{_REGULAR}, one_of(a(s), a(s, k), a(s, s, k))",
    "linalg.lstsq": Loose("a(n, m), one_of(a(s), a(s, k))"),
    "linalg.pinv linalg.svdvals linalg.cond": _MATRIX,
    "linalg.matrix_rank": "one_of(d(n, m), i(k, n, m))",
    "linalg.qr": f"{_MATRIX}, one_of('reduced', 'complete', 'r')",
    "linalg.svd": f"{_MATRIX}, flag, flag",
    "linalg.norm": ["x", "x, 1", f"{_ANY}, axis=axes, keepdims=flag"],
    "linalg.vector_norm": f"{_ANY}, axis=axes, keepdims=flag",
    "linalg.matrix_norm": "x, keepdims=flag",
    "fft.fft fft.ifft fft.rfft": f"{_ANY}, one_of(None, s), axis",
    "fft.irfft": ["one_of(c, i, d)(n, m), one_of(None, s), axis", Loose("f(n, m + 1)")],
    "fft.fft2 fft.ifft2 fft.rfft2 fft.fftn fft.ifftn fft.rfftn": [
        _ANY,
        "a(n, m, k), (s, s), (0, 2)",
    ],
    "fft.irfft2 fft.irfftn": ["c(*shape)", "c(n, m, k), (s, s), (0, 2)", Loose("f(n, m + 1)")],
}
_SCIPY = {
    "linalg.inv linalg.cholesky linalg.pinvh linalg.det linalg.eigh linalg.eigvalsh": [
        "spd(n, s), check_finite=flag"
    ],
    "linalg.expm": "spd(n + 1, s + 1)",
    "linalg.cho_factor": "spd(n, s), lower=flag",
    "linalg.pinv": ["d(n, m)", Loose("a(n, m)")],
    "linalg.lu_factor": Loose("spd(n, n)"),
    "linalg.solve linalg.solve_triangular": "spd(n + 1, s + 1), one_of(d(s + 1), d(s + 1, k))",
    "linalg.cho_solve": "(spd(n + 1, n + 1), flag), one_of(d(s + 1), d(s + 1, k))",
    "linalg.lu_solve": "(spd(n + 1, n + 1), np.arange(n + 1)), one_of(d(s + 1), d(s + 1, k))",
    "linalg.svd": "d(n, m), flag",
    "linalg.qr": "d(n, m), mode=one_of('full', 'economic')",
    "linalg.norm": "d(n, m), axis=axis, keepdims=flag",
    "special.expit special.logit special.erf special.erfc special.gamma special.gammaln": [
        *("d(n, *shape)", Loose("a(n)")),
    ],
    "special.psi": "d(n, *shape)",
    "special.xlogy": "d(s, s), d(s)",
    "special.softmax special.log_softmax": ["d(n, m), axes", Loose("a(n, m)")],
    "special.logsumexp": ["d(n, m), axes, keepdims=flag", Loose("a(n, m), 0")],
    "spatial.distance.cdist": "one_of(d(n), f(n, s)), f(m, s)",
}
_RANDOM = {
    "random standard_normal standard_exponential random_sample": _SIZE,
    "rand randn": "*shape",
    "randint integers": ["2, size=shape, dtype=one_of(np.int8, np.int64)", "i(s), ones(s, s)"],
    "choice": ["one_of(n, a(n)), one_of(s, (s, s))", "n + 1, k, p=d(s + 1) * 2 / (n + 1)", "f(n)"],
    "permutation": f"one_of(n, {_ANY})",
    "permuted": _ALONG,
    "multivariate_normal": f"d(s), spd(s, s), {_SIZE}",
    "dirichlet": f"one_of(d(n), d(n, m)), {_SIZE}",
    "multinomial": f"m, d(n) / n, {_SIZE}",
    "triangular": f"0, d(s), 1, {_SIZE}",
}


def _of_distribution(description):
    parameters = ["2" if name == "n" else "one_of(0.5, d(s), d(s, 1))" for name in description[1:]]
    return ", ".join([*parameters, f"size={_SIZE}"])


def _of_ufunc(ufunc):
    return _UNARY if ufunc.inputs == 1 else _BINARY


def _spread(table):
    return {path: examples for paths, examples in table.items() for path in paths.split()}


_NAMED = _spread(_EXAMPLES) | {f"scipy.{path}": found for path, found in _spread(_SCIPY).items()}
_DRAWS = {
    **{name: _of_distribution(text.split()) for name, text in random.DISTRIBUTIONS.items()},
    **_spread(_RANDOM),
}


def examples_of(path):
    """The examples of an entry. A method has those of its function, unless it has its own."""
    owner, _, name = path.rpartition(".")
    if path in _NAMED:
        found = _NAMED[path]
    elif owner.startswith("random"):
        found = _DRAWS[name]
    elif name in ("outer", "reduce", "accumulate"):
        found = "x, x" if name == "outer" else "one_of(f(n), d(n, m), f(n, m, k)), axis"
    elif name in ("__neg__", "__pos__", "__abs__", "__invert__"):
        found = ["x", "a()[()]"]
    elif name in ("__pow__", "__rpow__", "__ipow__"):
        found = [f"{_ANY}, {_ANY}", "one_of(f, i, c)(s, s), number", Loose("f(s), a()[()]")]
    elif name.startswith("__"):
        found = [f"{_ANY}, x", "one_of(f, i, c)(s, s), number", "a(s), a()[()]"]
    else:
        found = _NAMED.get(name) or _of_ufunc(ufuncs.UFUNCS[name])
    receiver = {"random.Generator": "rng, ", "random.RandomState": "state, "}.get(owner, "")
    return [
        type(example)(receiver + example.replace("grid, ", f"np.{owner}, "))
        for example in ([found] if isinstance(found, str) else found)
    ]
