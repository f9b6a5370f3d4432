import numpy as np
import pytest

import typedtensor as tt

DRAWS = {
    "rand": lambda **how: tt.rand(9, **how),
    "randn": lambda **how: tt.randn(9, **how),
    "rand_like": lambda **how: tt.rand_like(tt.ones(9), **how),
    "randn_like": lambda **how: tt.randn_like(tt.ones(9), **how),
    "uniform": lambda **how: tt.uniform(9, -1, 1, **how),
    "randint": lambda **how: tt.randint(0, 99, 9, **how),
    "randperm": lambda **how: tt.randperm(9, **how),
    "multinomial": lambda **how: tt.multinomial(tt.ones(20), 9, **how),
    "with replacement": lambda **how: tt.multinomial(tt.ones(20), 9, True, **how),
}


@pytest.fixture(autouse=True)
def seeded():
    tt.manual_seed(0)


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_or_a_state_repeats_the_draws(name):
    first, state, second = DRAWS[name]().tolist(), tt.get_rng_state(), DRAWS[name]().tolist()
    assert first != second
    tt.set_rng_state(state)
    assert DRAWS[name]().tolist() == second
    tt.manual_seed(0)
    assert DRAWS[name]().tolist() == first


@pytest.mark.parametrize("name", DRAWS)
def test_a_generator_of_ones_own_leaves_the_librarys_alone(name):
    state = tt.get_rng_state().tolist()
    first, second = (DRAWS[name](rng=np.random.default_rng(1)).tolist() for _ in range(2))
    assert (first, tt.get_rng_state().tolist()) == (second, state)


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32, tt.float64])
def test_floats_have_their_distribution_and_never_reach_the_upper_bound(dtype):
    for x, low, high in [
        (tt.rand(20_000, dtype=dtype), 0, 1),
        (tt.uniform(20_000, 2, 4, dtype=dtype), 2, 4),
    ]:
        assert x.dtype is dtype
        assert low <= x.min() <= x.max() < high
        assert x.mean().item() == pytest.approx((low + high) / 2, abs=0.03)
    x = tt.randn(20_000, dtype=dtype)
    assert (x.mean().item(), x.std().item()) == pytest.approx((0, 1), abs=0.03)


def test_integers_cover_their_range():
    assert tt.unique_values(tt.randint(-2, 2, 200, dtype=tt.int8)).tolist() == [-2, -1, 0, 1]


@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize("scale", [1e-310, 1, 5e307])
def test_multinomial_draws_in_proportion(scale, replacement):
    weights = tt.tensor([[1, 0, 3]] * 1000, tt.float64) * scale
    first = tt.multinomial(weights, 2, replacement)[:, 0]
    assert tt.one_hot(first, 3).mean(0).tolist() == pytest.approx([0.25, 0, 0.75], abs=0.05)


def test_multinomial_without_replacement_never_repeats():
    assert tt.sort(tt.multinomial(tt.tensor([1, 0, 1000, 2]), 3)).tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tt.rand(2, rng=0), TypeError, "rand.*Generator"),
        (lambda: tt.randn(2, dtype=tt.int32), tt.DTypeError, "randn"),
        (lambda: tt.uniform(2, 1, 0), ValueError, "uniform.*1 and 0"),
        (lambda: tt.randint(5, 3, 2), ValueError, "randint.*5 and 3"),
        (lambda: tt.multinomial(tt.tensor([1, -1]), 1), ValueError, "negative"),
        (lambda: tt.multinomial(tt.tensor([1, tt.nan]), 1), ValueError, "finite"),
        (lambda: tt.multinomial(tt.tensor([1, 0]), 2), ValueError, "2 positive"),
        (lambda: tt.manual_seed(None), TypeError, "manual_seed"),
        (lambda: tt.set_rng_state(tt.ones(6)), ValueError, "get_rng_state"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
