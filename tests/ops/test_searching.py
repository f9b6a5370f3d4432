from itertools import product

import numpy as np
import pytest

import typedtensor as tt


def test_unique_values_ascend():
    x = tt.tensor(np.random.default_rng(0).permutation(500) % 250)
    parts = tt.unique_all(x), tt.unique_counts(x), tt.unique_inverse(x)
    for values in (tt.unique_values(x), *(part.values for part in parts)):
        assert values.tolist() == list(range(250))


def test_each_nan_is_a_value_of_its_own():
    assert tt.unique_counts(tt.tensor([tt.nan, 0.0, tt.nan, -0.0])).counts.tolist() == [2, 1, 1]


@pytest.mark.parametrize(("tracked", "descending"), list(product([False, True], repeat=2)))
def test_nan_sorts_as_the_largest_and_zeros_keep_their_order(tracked, descending):
    x = tt.tensor([tt.nan, 1.0, -tt.inf], requires_grad=tracked)
    found = tt.sort(x, descending=descending).numpy()
    np.testing.assert_array_equal(found[::-1] if descending else found, [-np.inf, 1, np.nan])
    zeros = tt.tensor([0.0, -0.0, -0.0] * 50, requires_grad=tracked)
    assert tt.sort(zeros, descending=descending).signbit().tolist() == zeros.signbit().tolist()


def test_a_descending_sort_of_unsigned_integers_does_not_wrap():
    assert tt.tensor([0, 255, 1], tt.uint8).argsort(descending=True).tolist() == [1, 2, 0]


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("kind", ["distinct", "tied", "one nan", "mostly nan"])
def test_topk_is_the_start_of_a_stable_sort(kind, largest):
    x = tt.randn(40, 3, rng=np.random.default_rng(0))
    if kind == "tied":
        x = x.round()
    x[: {"one nan": 1, "mostly nan": 38}.get(kind, 0)] = tt.nan
    for k in (0, 1, 4, 40):
        assert (
            x.topk(k, 0, largest).indices.tolist() == x.argsort(0, descending=largest)[:k].tolist()
        )


def test_searchsorted_takes_a_scalar_and_a_sorter():
    x = tt.tensor([5, 1, 3])
    assert tt.searchsorted(x, 3.5, sorter=x.argsort()).item() == 2


def test_searches_compare_integers_exactly():
    assert not tt.isin(tt.tensor([2**63], tt.uint64), tt.tensor([2**63 - 1]))
    assert not tt.isin(tt.tensor([0], tt.uint8), 256)
    assert tt.searchsorted(tt.tensor([0, 255], tt.uint8), -1).item() == 0
    assert not tt.allclose(tt.tensor([0], tt.uint8), tt.tensor([255], tt.uint8), atol=2)


def test_allclose_takes_tracked_tensors_and_may_match_nans():
    x = tt.tensor([1, tt.nan], requires_grad=True)
    assert (tt.allclose(x, x), tt.allclose(x, x, equal_nan=True)) == (False, True)
