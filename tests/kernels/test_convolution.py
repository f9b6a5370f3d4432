"""Every method of convolution gives a plain sum's results, within a bounded workspace."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import typedtensor as tt
from typedtensor._kernels import (
    Convolution,
    banded_convolution,
    convolution,
    direct_convolution,
    dispatch,
    stencil_convolution,
    unfolded_convolution,
)
from typedtensor.nn import functional as F

pytestmark = pytest.mark.usefixtures("path")


def by_taps(x, weight, grad, stride, padding, dilation, groups):
    """The outputs and both gradients, a tap at a time."""
    padded = np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)])
    padded, grad = (a.reshape(len(x), groups, -1, *a.shape[2:]) for a in (padded, grad))
    weights = weight.reshape(groups, -1, *weight.shape[1:])
    out, x_grad, weight_grad = map(np.zeros_like, (grad, padded, weights))
    for tap in np.ndindex(weight.shape[2:]):
        sides = zip(tap, dilation, stride, grad.shape[3:], strict=True)
        read = ..., *(slice(i * gap, i * gap + n * step, step) for i, gap, step, n in sides)
        out += np.einsum("ngchw,goc->ngohw", padded[read], weights[..., *tap])
        x_grad[read] += np.einsum("ngohw,goc->ngchw", grad, weights[..., *tap])
        weight_grad[..., *tap] = np.einsum("ngohw,ngchw->goc", grad, padded[read])
    inside = (slice(edge, edge + size) for edge, size in zip(padding, x.shape[2:], strict=True))
    return out, x_grad[..., *inside], weight_grad


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("budget", [150, 1 << 20])
def test_random_geometries_cut_into_tiles(budget, rng, monkeypatch):
    monkeypatch.setattr(dispatch, "_THREAD_WORK", 1)
    monkeypatch.setattr(banded_convolution, "_PIECE_ELEMENTS", budget)
    monkeypatch.setattr(banded_convolution, "WORKSPACE", budget)
    monkeypatch.setattr(convolution, "_SMALL_PLANE", min(budget, convolution._SMALL_PLANE))
    monkeypatch.setattr(direct_convolution, "WORKSPACE", budget)
    monkeypatch.setattr(stencil_convolution, "_TILE_ELEMENTS", budget)
    monkeypatch.setattr(stencil_convolution, "_FEWEST_COLUMNS", 1)
    monkeypatch.setattr(unfolded_convolution, "WORKSPACE", 20 * budget)
    for trial in range(32):
        kernel, stride, padding, dilation = (
            rng.integers(*bounds, 2) for bounds in [(1, 7), (1, 4), (0, 5), (1, 3)]
        )
        size = np.maximum(dilation * (kernel - 1) + 1 - 2 * padding, 1) + rng.integers([9, 30])
        batch, groups = rng.choice([1, 1, 3], 2).tolist()
        channels, filters = (groups * rng.choice([1, 2, 9, 17], 2)).tolist()
        if trial % 4 == 0:
            groups = channels = filters = int(rng.integers(16, 40))
        window = tuple(tuple(pair.tolist()) for pair in (kernel, stride, padding, dilation))
        method = Convolution((batch, channels, *size.tolist()), filters, window, groups)
        # Sums of small integers are exact in any order.
        x, weight, grad, bias = (
            rng.integers(-3, 4, shape).astype(np.float32)
            for shape in (method.images, method.weights, method.outputs, filters)
        )
        results = (
            method.forward(x, weight, bias) - bias[:, None, None],
            method.input_gradient(grad, weight),
            method.weight_gradient(grad, x),
        )
        expected = by_taps(x, weight, grad, *window[1:], groups)
        for result, wanted in zip(results, expected, strict=True):
            assert_array_equal(result.ravel(), wanted.ravel(), f"{method.weights} {window}")


# The shapes of the input and the weight, and options. Unfolding any at once takes over 50 MiB.
HUNGRY = {
    "blur": ((1, 1, 200, 200), (1, 1, 21, 21), {}),
    "dilated": ((1, 1, 560, 560), (1, 1, 7, 7), {"dilation": 2}),
    "depthwise": ((1, 16, 84, 84), (16, 1, 13, 13), {"groups": 16}),
    "many filters": ((1, 2, 180, 180), (8, 2, 15, 15), {"padding": 7}),
    "one long row": ((1, 1, 1, 50_000), (1, 1, 1, 301), {}),
    "a vast dilation": ((1, 1, 64, 64), (8, 1, 3, 3), {"dilation": 4000, "padding": 4000}),
}


@pytest.mark.parametrize("case", HUNGRY)
def test_the_transpose_and_second_derivatives_have_a_bounded_workspace_too(case, monkeypatch):
    images, weights, options = HUNGRY[case]
    x, weight = (tt.ones(shape, requires_grad=True) for shape in (images, weights))
    tt.set_num_threads(1)
    # Recycled buffers would go uncounted. So that the compiler's memory does, it runs first.
    monkeypatch.setattr("typedtensor._runtime.buffers._SMALLEST_BYTES", 1 << 60)
    y = F.conv2d(x, weight, **options)
    tt.autograd.grad(y.sum(), [x, weight])
    tracemalloc.start()
    try:
        F.conv_transpose2d(y, weight, **options)
        (slope,) = tt.autograd.grad(F.conv2d(x, weight, **options).sum(), weight, create_graph=True)
        slope.sum().backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 << 20
