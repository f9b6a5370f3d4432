import weakref

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import nn
from typedtensor.autograd import checkpoint
from typedtensor.testing import gradcheck


def test_captured_parameters_get_gradients_and_dropout_is_replayed():
    def train(call):
        tt.manual_seed(0)
        block = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.Tanh())
        (call(block, call(block, tt.randn(4, 8))) * tt.rand(4, 8)).sum().backward()
        return [p.grad.numpy() for p in block.parameters()] + [tt.rand(3).numpy()]

    for ours, plain in zip(train(checkpoint), train(lambda f, x: f(x)), strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-5)


def test_a_generator_among_the_arguments_is_replayed():
    x = tt.ones(5, requires_grad=True)
    y = checkpoint(lambda x, rng: x * tt.rand(5, rng=rng), x, rng=np.random.default_rng(0))
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()


def test_intermediate_tensors_are_not_kept():
    def function(x):
        hidden = x * 2
        seen.append(weakref.ref(hidden._data))
        return tt.sin(hidden)

    seen = []
    y = checkpoint(function, tt.ones(3, requires_grad=True))
    assert y.requires_grad
    assert seen[0]() is None


def test_related_sources_several_results_and_nesting_to_second_order():
    def function(x, w):
        captured = tt.tanh(x * w)

        def segment(x):
            return {"a": checkpoint(tt.sin, x) * captured, "same": x, "unused": x * w, "n": 2}

        result = checkpoint(segment, x)
        return result["a"] * result["same"] * result["n"] + captured

    gradcheck(function, tt.tensor([0.3, 0.8]), tt.tensor([1.2, -0.4]), order=2)


def test_nothing_is_recorded_without_need():
    x = tt.ones(2, requires_grad=True)
    with tt.no_grad():
        assert not checkpoint(tt.sin, x).requires_grad
    assert not checkpoint(tt.sin, x.detach()).requires_grad


def test_a_variable_that_was_rebound_is_refused():
    x, factor = tt.ones(2, requires_grad=True), 2
    y = checkpoint(lambda: x * factor)
    factor = 3
    with pytest.raises(tt.GradientError, match="checkpoint"):
        y.sum().backward()


def test_a_captured_tensor_that_changed_is_refused_even_if_the_result_is_the_same():
    x, factor = tt.zeros(2, requires_grad=True), tt.ones(2)
    y = checkpoint(lambda: x * factor)
    factor += 1
    with pytest.raises(tt.GradientError, match="checkpoint"):
        y.sum().backward()


@pytest.mark.parametrize("kind", [float, np.array, tt.tensor])
def test_a_rebound_variable_is_refused_even_if_the_result_is_the_same(kind):
    x, factor = tt.zeros(2, requires_grad=True), kind(2.0)
    y = checkpoint(lambda: x * factor)
    factor = kind(3.0)
    with pytest.raises(tt.GradientError, match="checkpoint"):
        y.sum().backward()
