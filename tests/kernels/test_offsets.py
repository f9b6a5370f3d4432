"""Norms, pooling and reductions keep their precision far from zero, in every layout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import typedtensor as tt
from typedtensor.nn import functional as F

pytestmark = pytest.mark.usefixtures("path")

SHAPE = 2, 4, 90, 100
LAYOUTS = [
    lambda x: x,
    lambda x: np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1),
    lambda x: np.repeat(x, 2, -1)[..., ::-2][..., ::-1],
]


def masked(x):
    return x.with_mask(np.arange(x.size).reshape(x.shape) % 11 > 0)


# Each gives 0 for a constant input, and the same for an input that is shifted.
CENTERED = {
    "layer norm": lambda x: F.layer_norm(x, x.shape[-1]),
    "layer norm of images": lambda x: F.layer_norm(x, x.shape[1:]),
    "group norm": lambda x: F.group_norm(x, 2),
    "batch norm": lambda x: F.batch_norm(x, None, None, training=True),
    "var": lambda x: x.var((0, 2)),
    "std": lambda x: x.std(),
    "masked var": lambda x: masked(x).var((0, 2)).values,
    "cov": lambda x: tt.cov(x[0].flatten(1)),
}
SUMS = {
    "mean": lambda x: x.mean((2, 3)),
    "adaptive pooling": lambda x: F.adaptive_avg_pool2d(x, 1),
    "pooling": lambda x: F.avg_pool2d(x, 30),
    "rms norm": lambda x: F.rms_norm(x, x.shape[1:], eps=0),
    "vecdot": lambda x: tt.vecdot(*[x.reshape(-1, 2)] * 2, axis=0),
    "vector norm": lambda x: tt.linalg.vector_norm(x, axis=(2, 3)),
    "bincount": lambda x: tt.bincount(tt.arange(x.size) % 2, x.flatten()),
    "scatter_add": lambda x: tt.scatter_add(
        x[0, 0, 0, :4], -tt.ones(x.size, dtype=int), x.flatten()
    ),
    "masked mean": lambda x: masked(x).mean((2, 3)).values,
    "cumulative sum": lambda x: tt.cumulative_sum(x.flatten(1), 1),
}


@pytest.mark.parametrize("name", CENTERED)
def test_a_constant_input_gives_zeros(name):
    for value in 1e-3, 255.3, 101325.3, -1.234e17:
        for layout in LAYOUTS:
            assert_array_equal(CENTERED[name](tt.asarray(layout(np.full(SHAPE, value, "f")))), 0)
        for dtype in tt.float32, tt.float64, tt.bfloat16:
            assert_array_equal(CENTERED[name](tt.full((3, 2, 3, 7), value, dtype=dtype)) == 0, True)


@pytest.mark.parametrize("name", [name for name in CENTERED if "norm" in name])
def test_a_norm_takes_a_constant_whose_sum_overflows(name):
    assert_array_equal(CENTERED[name](tt.full(SHAPE, 3e38)), 0)


@pytest.mark.parametrize("name", CENTERED)
@pytest.mark.parametrize("create_graph", [False, True])
def test_an_offset_changes_neither_values_nor_gradients(name, create_graph, rng):
    def outcome(array):
        x = tt.asarray(array).requires_grad_()
        result = CENTERED[name](x)
        (grad,) = tt.autograd.grad(result.sin().sum(), x, create_graph=create_graph)
        return result.detach().numpy(), grad.detach().numpy()

    far = (1e5 + rng.standard_normal(SHAPE)).astype(np.float32)
    expected = outcome(far.astype(np.float64) - 1e5)
    for layout in LAYOUTS:
        for result, wanted in zip(outcome(layout(far)), expected, strict=True):
            assert_allclose(result, wanted, 0, 5e-6 * np.abs(wanted).max())


def test_a_far_row_leaves_the_others_as_they_were(rng):
    x = tt.asarray(rng.standard_normal((9, 100), np.float32))
    expected = F.layer_norm(x, 100)
    x[0] += 1e6
    assert_array_equal(F.layer_norm(x, 100)[1:], expected[1:])


def test_running_moments_keep_the_offset():
    mean, variance = tt.zeros(2), tt.ones(2)
    x = tt.tensor([[1e6 - 1, 1.0], [1e6 + 1, 3.0]])
    F.batch_norm(x, mean, variance, training=True, momentum=1.0)
    assert (mean.tolist(), variance.tolist()) == ([1e6, 2], [2, 2])


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum_does_not_drift(name):
    x = np.full(SHAPE, 0.1, np.float32)
    expected = SUMS[name](tt.asarray(x.astype(np.float64)))
    for layout in LAYOUTS:
        assert_allclose(SUMS[name](tt.asarray(layout(x))), expected, 2e-6)
