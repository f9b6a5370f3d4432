import numpy as np
import pytest

import typedtensor as tt


@pytest.mark.parametrize("side", [3, 300])
def test_reshape_is_a_view_where_the_layout_allows(side):
    # A large product lies in recycled memory, which no array owns.
    x = tt.arange(side * side).reshape(side, side) * 1.0
    view, copy, forced = x.reshape(-1), x.T.reshape(-1), x.reshape(-1, copy=True)
    x[0, 1] = -1
    assert (view[1].item(), copy[side].item(), forced[1].item()) == (-1, 1, 1)
    assert view._memory is x._memory is not copy._memory
    with pytest.raises(ValueError, match="reshape"):
        x.T.reshape(-1, copy=False)


@pytest.mark.parametrize("side", [3, 300])
def test_a_gradient_finds_its_way_back_through_a_copying_reshape(side):
    weights = tt.tensor(np.random.default_rng(0).normal(size=(side, side)))
    g = tt.grad(lambda x: (x.T.reshape(-1).reshape(side, side).T * weights).sum())(weights)
    assert (g == weights).all()


def test_flatten_gives_a_scalar_an_axis_and_needs_its_axes_in_order():
    assert tt.tensor(1).flatten().shape == (1,)
    assert tt.zeros(0, 2, 3).flatten(1).shape == (0, 6)
    with pytest.raises(tt.ShapeError, match="flatten"):
        tt.zeros(2, 3).flatten(1, 0)


def test_reshape_takes_no_negative_size_but_one():
    with pytest.raises(tt.ShapeError, match="-2"):
        tt.zeros(4).reshape(-2, 2)
