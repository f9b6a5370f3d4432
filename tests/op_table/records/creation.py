import numpy as np

from tests.op_table.record import POSITIVE, REAL, Op

NEGATIVE = ["(2, -1)"]

OPS = [
    Op("tensor", np.array, "[[1.0, 2.0]]", "3", "[1, 2], dtype=int8", bad=["[[1], [2, 3]]"]),
    Op("asarray", np.asarray, "X(a, b)", "[True]", bad=["[[1], [2, 3]]"]),
    Op("from_dlpack", np.asarray, "X(a, b)", gradient=False),
    Op("astype", np.astype, "X(a, b), float64", "X(), float64, copy=False", kinds=REAL),
    Op(
        "zeros",
        lambda shape, *more, **how: np.zeros((shape, *more) if more else shape, **how),
        "(a, b)",
        "a, dtype=int16",
        "a, b",
        "()",
        bad=NEGATIVE,
    ),
    Op("ones", np.ones, "(a, b)", "a, dtype=bool", bad=NEGATIVE),
    Op("empty", None, "(a, b)", "a, dtype=float64", bad=NEGATIVE),
    Op("full", np.full, "(a, b), 1.5", "(a,), 2", "(), 2, dtype=float16", bad=["(-1,), 0"]),
    Op("zeros_like", np.zeros_like, "X(a, b)", "X(), dtype=int8", gradient=None),
    Op("ones_like", np.ones_like, "X(a, b)", "X(), dtype=int8", gradient=None),
    Op("empty_like", None, "X(a, b)", gradient=None),
    Op("full_like", np.full_like, "X(a, b), True", "X(a), 2.5, dtype=float32", gradient=None),
    Op("arange", np.arange, "a", "1, a + 1", "0, 7, 2", "0.0, 1.0, 0.25"),
    Op("linspace", np.linspace, "0, 1, a", "-1.0, 1.0, b, endpoint=False, dtype=float64"),
    Op("eye", np.eye, "a", "a, b, k=1, dtype=int32", bad=["-1"]),
    Op("rand", None, "(a, b)", "a, b, dtype=float64", bad=NEGATIVE),
    Op("randn", None, "(a, b)", "a, b, dtype=float64", bad=NEGATIVE),
    Op("rand_like", None, "X(a, b)", "X()", kinds="floating", gradient=None),
    Op("randn_like", None, "X(a, b)", "I(a), dtype=float64", kinds="floating", gradient=None),
    Op("uniform", None, "(a, b)", "(a,), -1.0, 1.0", bad=NEGATIVE),
    Op("randint", None, "0, 5, (a, b)", raises={"3, 3, (2,)": ValueError}),
    Op("randperm", None, "a", bad=["-1"]),
    Op(
        "multinomial",
        None,
        *("X(a + 2), 2", "X(a, b + 1), c, replacement=True"),
        bad=["X(), 1", "X(2), 3"],
        kinds=REAL,
        X=POSITIVE,
    ),
]
