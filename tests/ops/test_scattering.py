import math

import typedtensor as tt
from tests.ops.laws import gradients

PLACES = tt.tensor([0, 0, 1])


def test_ties_share_the_gradient():
    def largest(x, values):
        return tt.scatter_max(x, PLACES, values)

    assert gradients(largest, [1, 5, 0], [2, 2, 5]) == [[0, 0.5, 1], [0.5, 0.5, 0.5]]


def test_nan_wins():
    smallest = tt.scatter_min(tt.zeros(2), PLACES, tt.tensor([-1.0, math.nan, -2.0]))
    assert math.isnan(smallest[0].item())
    assert smallest[1].item() == -2
