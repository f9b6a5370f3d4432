import math

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.testing import gradcheck


def test_too_few_observations_give_nan():
    assert tt.cov(tt.ones((2, 1))).isnan().all()
    assert tt.cov(tt.ones((2, 1)), correction=0).tolist() == [[0, 0], [0, 0]]


def test_one_variable_keeps_its_axes():
    assert tt.cov(tt.tensor([[1.0, 3.0]])).tolist() == [[2]]


def test_a_large_mean_does_not_cancel_the_covariance():
    assert tt.cov(tt.tensor([0.0, 1.0, 2.0]) + 1e6).item() == 1


def test_weights_get_a_gradient():
    x = tt.tensor(np.random.default_rng(0).normal(size=(2, 5)))
    weights = tt.linspace(1, 2, 5, dtype=tt.float64).requires_grad_()
    gradcheck(lambda w: tt.cov(x, aweights=w), weights)


@pytest.mark.parametrize("dtype", [tt.uint8, tt.int8])
def test_the_largest_value_of_a_dtype_has_a_bin(dtype):
    largest = tt.iinfo(dtype).max
    assert tt.bincount(tt.tensor([largest], dtype=dtype)).tolist() == [0] * largest + [1]


def test_a_nan_weight_stays_in_its_bin():
    sums = tt.bincount(tt.tensor([0, 1]), tt.tensor([math.nan, 2.0]))
    assert sums.isnan().tolist() == [True, False]
