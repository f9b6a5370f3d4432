import numpy as np
import pytest
from numpy.testing import assert_allclose

from typedtensor import _kernels

pytestmark = [
    pytest.mark.usefixtures("path"),
    pytest.mark.parametrize(("shape", "order"), [((), "C"), ((400, 350), "C"), ((400, 350), "F")]),
]


def start(rng, shape, order, buffers):
    parameter = np.array(rng.standard_normal(shape), np.float32, order=order)
    return (
        parameter,
        parameter.astype(np.float64),
        *(np.zeros_like(parameter) for _ in range(buffers)),
    )


@pytest.mark.parametrize("nesterov", [False, True])
def test_sgd(shape, order, nesterov, rng):
    parameter, expected, velocity = start(rng, shape, order, 1)
    settings = {"lr": 0.1, "momentum": 0.9, "dampening": 0.25, "weight_decay": 0.01}
    settings["among"] = parameter.size
    speed = 0
    for _ in range(3):
        grad = rng.standard_normal(shape, np.float32)
        _kernels.sgd_step(parameter, grad, velocity, nesterov=nesterov, **settings)
        slope = grad + 0.01 * expected
        speed = 0.9 * speed + 0.75 * slope
        expected -= 0.1 * (slope + 0.9 * speed if nesterov else speed)
    assert_allclose(parameter, expected, atol=2e-6)


@pytest.mark.parametrize(("decoupled", "amsgrad"), [(True, False), (False, True)])
def test_adam(shape, order, decoupled, amsgrad, rng):
    parameter, expected, mean, square, peak = start(rng, shape, order, 3)
    settings = {"lr": 0.1, "beta1": 0.9, "beta2": 0.5, "eps": 0.01, "weight_decay": 0.2}
    settings["among"] = parameter.size
    first = second = highest = 0
    for step in 1, 2, 3:
        grad = rng.standard_normal(shape, np.float32)
        state = mean, square, peak if amsgrad else None
        _kernels.adam_step(parameter, grad, *state, step=step, decoupled=decoupled, **settings)
        slope = grad if decoupled else grad + 0.2 * expected
        first, second = 0.9 * first + 0.1 * slope, 0.5 * second + 0.5 * slope**2
        highest = np.maximum(highest, second) if amsgrad else second
        expected *= 0.98 if decoupled else 1
        expected -= 0.1 * first / (1 - 0.9**step) / (np.sqrt(highest / (1 - 0.5**step)) + 0.01)
    assert_allclose(parameter, expected, atol=5e-6)
