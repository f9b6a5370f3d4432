"""The formulas that slices, windows and reshapes give for named sizes, against real lengths."""

import itertools
import math
import random

import pytest

import typedtensor as tt
from tests.rules.vagueness import with_numbers
from typedtensor._rules.catalog import apply
from typedtensor._rules.indexing import sliced
from typedtensor._rules.sizes import UNKNOWN, named, product
from typedtensor._rules.specs import TensorSpec
from typedtensor.nn import functional

N, K = named("N"), named("K")
# Kernel, stride, padding and dilation.
WINDOWS = [
    w for w in itertools.product((1, 2, 3, 5), (1, 2, 3), (0, 1, 2), (1, 2)) if w[0] >= 2 * w[2]
]


def floats(*shape):
    return TensorSpec("float32", shape)


def pooled(size, window, ceil_mode=False):
    return apply("max_pool1d", [floats(1, size), *window, ceil_mode], {}).shape[-1]


def test_a_slice_has_its_real_length_or_is_untracked():
    bounds = [
        None,
        0,
        1,
        4,
        -1,
        -3,
        N,
        N - 1,
        N + 1,
        N // 2,
        (N + 1) // 2,
        N // 3 + 1,
        -N // 2,
        K,
        -K,
    ]
    tracked = 0
    for part in itertools.starmap(
        slice, itertools.product(bounds, bounds, (None, 2, 3, -1, -2, K))
    ):
        if (length := sliced(N, part)) is not UNKNOWN:
            tracked += 1
            for numbers in ({"N": n, "K": k} for n in (30, 31, 35) for k in (1, 4)):
                real = len(range(numbers["N"])[with_numbers(part, numbers)])
                assert with_numbers(length, numbers) == real, (part, length, numbers)
    assert tracked > 300


def test_constant_slices_of_equal_length_have_one_form():
    forms = {}
    for first, second in itertools.product(
        itertools.product((None, 1, 2), (None, -1), (1, 2, 3)), repeat=2
    ):
        lengths = tuple(len(range(n)[slice(*first)][slice(*second)]) for n in range(40, 80))
        forms.setdefault(lengths, set()).add(sliced(sliced(N, slice(*first)), slice(*second)))
    assert [group for group in forms.values() if len(group) > 1] == []


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_a_window_formula_gives_the_real_length(ceil_mode):
    for window, size in itertools.product(WINDOWS, (12, 13, 17)):
        real = functional.max_pool1d(tt.zeros((1, size)), *window, ceil_mode).shape[-1]
        assert with_numbers(pooled(N, window, ceil_mode), {"N": size}) == real, window


def test_strided_paths_of_equal_length_have_one_form():
    rng, forms = random.Random(0), {}
    for _ in range(1000):
        size = N
        for _ in range(rng.randint(1, 3)):
            size = pooled(size, rng.choice(WINDOWS), rng.random() < 0.3)
        lengths = tuple(eval(str(size), {"N": n}) for n in range(300, 330))
        forms.setdefault(lengths, set()).add(size)
    assert len(forms) < 500
    assert [group for group in forms.values() if len(group) > 1] == []


def test_minus_one_stands_for_the_real_size():
    rng, numbers = random.Random(0), {"B": 5, "T": 7, "D": 24, "H": 4}
    b, t, d, h = map(named, "BTDH")
    wholes = [([b], [b]), ([t - 1], [t - 1]), ([6], [2, 3]), ([d], [h, d // h]), ([d], [d // 2, 2])]

    def regrouped(factors):
        rng.shuffle(factors)
        cuts = [0, *sorted(rng.sample(range(1, len(factors)), len(factors) // 2)), len(factors)]
        return [product(factors[start:stop]) for start, stop in itertools.pairwise(cuts)]

    for _ in range(1000):
        chosen = rng.sample(wholes, rng.randint(1, 4))
        before, after = (regrouped([f for w in chosen for f in rng.choice(w)]) for _ in range(2))
        assert apply("reshape", [floats(*before), after], {}).shape == tuple(after)
        after[rng.randrange(len(after))] = -1
        shape = with_numbers(apply("reshape", [floats(*before), after], {}).shape, numbers)
        assert math.prod(shape) == math.prod(with_numbers(before, numbers)), (before, after)
