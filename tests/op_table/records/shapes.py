import math
import operator
from functools import partial

import numpy as np

from tests.op_table.record import REAL, Op


def same(name, *calls, **options):
    return Op(name, getattr(np, name), *calls, **options)


def flatten(x, start_axis=0, end_axis=-1):
    end = end_axis % x.ndim + 1
    return x.reshape(*x.shape[:start_axis], math.prod(x.shape[start_axis:end]), *x.shape[end:])


def narrow(x, start, length, axis=0):
    return np.take(x, np.arange(start, start + length), axis)


def scatter(combine, x, indices, values, axis=0):
    """Without a ufunc to `combine` with, the values replace what is there."""
    result, index = x.copy(), [slice(None)] * x.ndim
    if indices.ndim > 1:
        index = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    (combine.at if combine else operator.setitem)(result, tuple(index), values)
    return result


def unflatten(x, axis, shape):
    axis %= x.ndim
    parts = np.empty(x.shape[axis]).reshape(shape).shape
    return x.reshape((*x.shape[:axis], *parts, *x.shape[axis + 1 :]))


def pad_sequence(sequences, batch_first=False, padding_value=0, padding_side="right"):
    longest, first = max(map(len, sequences)), sequences[0]
    batch = np.full((len(sequences), longest, *first.shape[1:]), padding_value, first.dtype)
    for row, x in zip(batch, sequences, strict=True):
        row[slice(len(x)) if padding_side == "right" else slice(longest - len(x), None)] = x
    return batch if batch_first else batch.swapaxes(0, 1)


OPS = [
    same("reshape", "X(a, b, c), (a * b, c)", "X(a, b), (-1,)", "X(), (1, 1)", bad=["X(6), (4,)"]),
    same("permute_dims", "X(a, b, c), (2, 0, 1)", "X(), ()", bad=["X(2, 3), (0, 0)"]),
    same("matrix_transpose", "X(a, b, c)", bad=["X(3)"]),
    same("swapaxes", "X(a, b, c), 0, -1", bad=["X(2, 3), 0, 2"]),
    same("moveaxis", "X(a, b, c), 0, -1", "X(a, b, c), (0, 1), (2, 0)", bad=["X(2), 0, 1"]),
    same("expand_dims", "X(a, b), axis=1", "X(), axis=0", "X(a), (0, -1)", bad=["X(2), axis=3"]),
    Op("unsqueeze", np.expand_dims, "X(a, b), -1", bad=["X(2), 3"]),
    same("squeeze", "X(a, 1, b), 1", "X(1, a, 1), axis=(0, 2)", bad=["X(2, 3), 0"]),
    Op("flatten", flatten, "X(a, b, c)", "X(a, b, c), 1", "X(a, b, c), 0, 1", bad=["X(2), 3"]),
    same("broadcast_to", "X(a, 1), (c, a, b)", "X(), (a,)", bad=["X(2), (3,)"]),
    same("broadcast_arrays", "X(a, 1), X(b), X()", bad=["X(2), X(3)"]),
    same("flip", "X(a, b)", "X(a, b), axis=1", "X()", bad=["X(2), axis=1"]),
    same("roll", "X(a, b), 1", "X(a, b), (1, -2), axis=(0, 1)", bad=["X(2), 1, axis=1"]),
    same(
        "repeat",
        *("X(a, b), 2", "X(a, b), 3, axis=0", "X(a, b), I(b, high=3), axis=1"),
        bad=["X(2), 2, axis=1"],
    ),
    same("tile", "X(a, b), (2,)", "X(a), (2, 3)", "X(), (2,)"),
    same("tril", "X(a, b, c)", "X(a, b), k=1", bad=["X(3)"]),
    same("triu", "X(a, b, c)", "X(a, b), k=-1", bad=["X(3)"]),
    same("diag", "X(a, b)", "X(a)", "X(a), -2", "X(a, b), k=1", bad=["X()", "X(2, 2, 2)"]),
    same("meshgrid", "X(a), X(b)", "X(a), X(b), X(c), indexing='ij'", bad=["X(2, 3), X(2)"]),
    same(
        "concat",
        *(
            "[X(a, b), X(c, b)]",
            "(X(a, b), X(a, 1), X(a, c)), axis=-1",
            "[X(a, b), X()], axis=None",
        ),
        bad=["[X(2, 3), X(2, 4)]"],
    ),
    same("stack", "[X(a, b), X(a, b)], axis=1", "(X(), X(), X())", bad=["[X(2), X(3)]"]),
    same("unstack", "X(2, a)", "X(a, 3, b), axis=1", bad=["X()"]),
    same("split", "X(2 * a, b), 2", "X(a, b + 3), (1, 3), axis=1", bad=["X(5), 2"]),
    Op("narrow", narrow, "X(a + 2, b), 1, a", "X(a, 3), 0, 2, axis=1", bad=["X(3), 2, 2"]),
    same(
        "pad",
        *("X(a, b), 1", "X(a, b), ((1, 0), (2, 3)), constant_values=True"),
        *(f"X(a + 2, b + 2), (1, 3), mode={mode!r}" for mode in ("edge", "reflect", "wrap")),
        bad=["X(2), ((1, 1), (1, 1))"],
    ),
    same(
        "take",
        *("X(a + 1), I(b, high=a)", "X(a, b + 1), I(c, low=-1, high=b), axis=1"),
        bad=["X(2, 3), I(2), axis=2"],
        raises={"X(2), I(1, low=2)": IndexError},
    ),
    same(
        "take_along_axis",
        *("X(a, b + 1), I(a, c, high=b), axis=-1", "X(a + 1, b), I(c, 1, high=a), axis=0"),
        bad=["X(2, 3), I(2), axis=1"],
    ),
    Op(
        "scatter_add",
        partial(scatter, np.add),
        *("X(a + 1, b), I(c, high=a), X(c, b)", "X(a, b + 1), I(a, c, high=b), X(c), axis=1"),
        bad=["X(2, 3), I(4), X(4, 2)"],
        slack=3,
    ),
    *(
        Op(
            f"scatter_{name}",
            partial(scatter, combine),
            *("X(a + 1, b), I(c, high=a), X(c, b)", "X(a, b + 1), I(a, c, high=b), X(c), axis=1"),
            bad=["X(2, 3), I(4), X(4, 2)"],
            kinds=REAL,
        )
        for name, combine in (("max", np.maximum), ("min", np.minimum))
    ),
    Op(
        "scatter",
        partial(scatter, None),
        *("X(a + 1, b), I(1, high=a), X(1, b)", "X(a, b + 1), I(a, 1, high=b), X(), axis=1"),
        bad=["X(2, 3), I(4), X(4, 2)"],
    ),
    Op(
        "unflatten",
        unflatten,
        *("X(a, b * c), 1, (b, c)", "X(2 * a, b), -2, (-1, 2)"),
        bad=["X(2, 3), 1, (2, 2)", "X(0, 3), 1, (2, 2)", "X(2), 1, (2,)"],
    ),
    Op(
        "nn.utils.rnn.pad_sequence",
        pad_sequence,
        *("[X(a, c), X(b, c)]", "(X(a), X(b), X(c)), True, 1, 'left'"),
        bad=["[X(2, 3), X(2, 4)]", "[X(), X()]", "[]"],
        raises={"[X(2)], padding_side='both'": ValueError},
    ),
    Op(
        "one_hot",
        lambda x, num_classes: np.eye(num_classes)[x],
        *("I(a, b, high=c), c + 1", "I(), 2"),
        bad=["X(2), 3"],
        raises={"I(2, low=3), 3": IndexError, "I(2, low=-1, high=-1), 3": IndexError},
    ),
    Op(
        "getitem",
        operator.getitem,
        *("X(a + 1, b), np.s_[-1]", "X(a + 1, b, c), np.s_[1:, ..., None, ::-1]", "X(), np.s_[()]"),
        *("X(a + 1, b), np.s_[I(c, 2, high=a)]", "X(a, b, c), np.s_[M(a, b)]"),
        "X(a + 1, b, c + 1), np.s_[I(d, 1, high=a), :, I(2, high=c)]",
        bad=["X(2), np.s_[2]", "X(2), np.s_[0, 0]", "X(2), np.s_[M(3)]"],
        function=operator.getitem,
    ),
]
