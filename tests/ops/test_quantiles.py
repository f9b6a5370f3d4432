import typedtensor as tt
from tests.ops.laws import gradients


def test_the_median_of_a_nan_or_of_nothing_is_nan():
    assert tt.tensor([[1, tt.nan, 2], [3, 1, 2]]).median(1).isnan().tolist() == [True, False]
    assert tt.zeros(0).median().isnan()


def test_an_infinite_neighbour_counts_only_where_it_has_a_share():
    x = tt.tensor([-tt.inf, 1, tt.inf, tt.inf])
    assert x.quantile([0, 0.1, 1 / 3, 0.5, 0.9]).tolist() == [-tt.inf, -tt.inf, 1, tt.inf, tt.inf]
    assert gradients(tt.median, [-tt.inf, 1, tt.inf]) == [[0, 1, 0]]


def test_between_equal_values_is_that_value():
    x = tt.full(2, 0.1, dtype=tt.float64)
    assert (x.quantile(tt.linspace(0, 1, 99)) == 0.1).all()


def test_a_gap_that_overflows_does_no_harm():
    assert tt.tensor([-3e38, 3e38]).median() == 0
