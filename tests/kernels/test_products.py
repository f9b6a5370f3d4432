import numpy as np
import pytest
from numpy.testing import assert_array_equal

from typedtensor import _kernels

SHAPES = [
    [(900,), (900,)],
    [(1000,), (1000, 700)],
    [(700, 1000), (1000,)],
    [(400,), (3, 400, 50)],
    [(301, 200), (200, 150)],
    [(20, 700), (700, 900)],
    [(1000, 1), (1, 700)],
    [(5, 61, 200), (200, 300)],
    [(100, 200), (4, 200, 110)],
    [(2, 1, 50, 200), (5, 200, 60)],
    [(1, 100, 200), (1, 200, 300)],
    [(0, 30, 20), (20, 900)],
]


def unaligned_columns(x):
    stored = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape, order="F")
    stored[...] = x
    return stored


def read_only(x):
    return np.broadcast_to(x, x.shape)


def repeated_column(x):
    return np.broadcast_to(x[..., :1], x.shape)


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize(
    "layout",
    [np.asarray, np.asfortranarray, np.flip, read_only, repeated_column, unaligned_columns],
)
def test_matmul_is_numpys(shapes, layout, rng):
    a, b = (layout(rng.integers(-4, 5, shape).astype(np.float32)) for shape in shapes)
    assert_array_equal(_kernels.matmul(a, b), a.copy() @ b.copy(), strict=True)
