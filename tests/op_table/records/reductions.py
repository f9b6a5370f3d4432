import numpy as np

from tests.op_table.record import REAL, Op, Operand

NO_SUCH_AXIS = "X(2, 3), axis=2"
ONE_AXIS = ("X(a, b)", "X(a, b), axis=0", "X(a, b, c), axis=-2, keepdims=True", "X()")
AXES = (*ONE_AXIS, "X(a, b, c), axis=(0, 2)")


def reductions(names, *calls, bad=(), **options):
    bad = [NO_SUCH_AXIS, *bad]
    return [Op(name, getattr(np, name), *calls, bad=bad, **options) for name in names.split()]


def extreme(reduce, pairwise):
    return lambda x, other=None, **how: reduce(x, **how) if other is None else pairwise(x, other)


def argsort(x, axis=-1, descending=False):
    return np.argsort(-x.astype(float) if descending else x, axis, stable=True)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x, argsort(x, axis, descending), axis)


def topk(x, k, axis=-1, largest=True):
    indices = np.take(argsort(x, axis, largest), range(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def unique(*fields):
    def reference(x):
        values, *rest = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
        found = dict(zip(("indices", "inverse", "counts"), rest, strict=True))
        return values, *(found[field] for field in fields)

    return reference


def cov(x, rowvar=True, correction=1, aweights=None):
    if x.ndim > 2:
        return np.stack([cov(matrix, rowvar, correction, aweights) for matrix in x])
    return np.cov(x, rowvar=rowvar, ddof=correction, aweights=aweights)


def bincount(x, weights=None, minlength=0, length=0):
    counted = np.arange(max(x.max(initial=-1) + 1, minlength, length))[:, None] == x
    return (counted if weights is None else counted * weights).sum(-1)


SORTED = ("X(a, b)", "X(a, b, c), axis=1, descending=True")
EXTREMES = {"bad": [NO_SUCH_AXIS, "X(0, 2), axis=0"], "kinds": REAL, "least": 1}
SPREADS = (*AXES[:3], "X(a, b, c), axis=(0, 2), correction=1")
RUNNING = ("X(a)", "X(a, b), axis=0", "X(a, b), axis=-1, include_initial=True")

OPS = [
    *reductions("sum prod all any count_nonzero", *AXES, bad=["X(2, 3), axis=(0, 0)"]),
    *reductions("mean", *AXES, least=1),
    *reductions("median", *AXES, least=1, kinds=REAL),
    Op(
        "quantile",
        np.quantile,
        *("X(a, b), 0.3", "X(a, b, c), [0.0, 0.55, 1.0], axis=(0, 2), keepdims=True"),
        "X(a, b), Q(c, 2), 1",
        bad=["X(2, 3), 0.5, axis=2", "X(3), X(2, dtype='complex64')"],
        raises={"X(3), 1.5": ValueError, "X(3), [0.5, np.nan]": ValueError},
        least=1,
        kinds=REAL,
        Q=Operand(0, 1, dtype="float64"),
    ),
    *reductions("var std", *SPREADS, least=2),
    *reductions("argmax argmin", *ONE_AXIS, bad=["X(0, 2), axis=0"], kinds=REAL, least=1),
    *reductions("cumulative_sum cumulative_prod", *RUNNING, bad=["X(2, 3)"], slack=3),
    Op("max", extreme(np.max, np.maximum), *AXES, "X(a, b), X(b)", **EXTREMES),
    Op("min", extreme(np.min, np.minimum), *AXES, "X(a, b), X(b)", **EXTREMES),
    Op(
        "diff",
        np.diff,
        *("X(a, b + 1)", "X(a + 2, b), axis=0, n=2", "X(a), prepend=X(2), append=X(b)"),
        bad=[NO_SUCH_AXIS],
        slack=3,
    ),
    Op("sort", sort, *SORTED, bad=[NO_SUCH_AXIS], kinds=REAL),
    Op("argsort", argsort, *SORTED, bad=[NO_SUCH_AXIS], kinds=REAL),
    Op(
        "topk",
        topk,
        *("X(a, b + 2), 2", "X(a + 1, b), 1, axis=0, largest=False"),
        bad=["X(2), 3"],
        kinds=REAL,
    ),
    Op(
        "searchsorted",
        np.searchsorted,
        *("X(a, then=np.sort), X(b, c)", "X(a, then=np.sort), X(b), side='right'"),
        bad=["X(2, 3), X(2)"],
        kinds=REAL,
    ),
    Op(
        "cov",
        cov,
        "X(a, b)",
        "X(a), correction=0",
        "X(c, a, b), rowvar=False, aweights=P(a)",
        bad=["X()", "X(2, 3), aweights=P(2)", "X(3), aweights=P(3, dtype='complex64')"],
        raises={"X(2, 3), aweights=X(3, low=-2, high=-1)": ValueError},
        least=2,
        slack=4,
        P=Operand(1, 3, dtype="float32"),
    ),
    Op(
        "bincount",
        bincount,
        "I(a, high=b), X(a), length=b + 1",
        "I(a, high=3)",
        "I(a, high=3), minlength=b",
        bad=["X(3)", "I(2, 3)", "I(3), X(2)", "I(3), length=-1", "I(3), minlength=3, length=2"],
        raises={"I(2, low=-1, high=-1)": IndexError, "I(2, low=3), length=3": IndexError},
    ),
    Op("nonzero", np.nonzero, "X(a, b)", "X(a)", bad=["X()"]),
    Op("unique_values", unique(), "X(a, b)", "X()"),
    Op("unique_counts", unique("counts"), "X(a, b)"),
    Op("unique_inverse", unique("inverse"), "X(a, b)"),
    Op("unique_all", unique("indices", "inverse", "counts"), "X(a, b)"),
]
