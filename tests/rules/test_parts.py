"""Chains of reshapes and permutations, judged as the plugin does."""

import math
import random

import numpy as np
import pytest

from typedtensor._rules import parts
from typedtensor._rules.sizes import SOME, UNKNOWN, named, product

CHAINS = 300


def runs_of(rng, items):
    runs = []
    for item in items:
        if runs and rng.random() < 0.5:
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def split_and_permuted(rng, pieces):
    source = [product(run) for run in runs_of(rng, pieces)]
    layout = parts.reshaped(tuple(map(parts.whole, source)), tuple(pieces))
    order = rng.sample(range(len(pieces)), len(pieces))
    return tuple(layout[i] for i in order), tuple(pieces[i] for i in order)


def test_any_order_of_parts_may_be_merged():
    rng = random.Random(0)
    sizes = [1, 2, 2, 3, 4, 8, named("N"), named("N"), named("P"), named("H") // 2]
    for _ in range(CHAINS):
        layout, before = split_and_permuted(rng, rng.choices(sizes, k=rng.randint(2, 6)))
        after = tuple(product(run) for run in runs_of(rng, before))
        assert not parts.check(layout, before, after), (before, after)


def test_what_is_reported_is_no_merge_of_neighbours():
    rng, reported = random.Random(1), 0
    for _ in range(CHAINS):
        layout, before = split_and_permuted(rng, rng.choices([2, 3, 4, 5], k=rng.randint(4, 6)))
        after = tuple(math.prod(run) for run in runs_of(rng, rng.sample(before, len(before))))
        if parts.check(layout, before, after):
            reported += 1
            assert not {*np.cumprod(after)} <= {*np.cumprod(before)}, (before, after)
    assert reported > CHAINS / 5


@pytest.mark.parametrize(
    ("after", "is_reported"),
    [
        ((SOME, 56, 56, UNKNOWN), True),
        ((SOME, 64, 49, UNKNOWN), False),
        ((SOME, 56, UNKNOWN), False),
        ((SOME, UNKNOWN), False),
    ],
)
def test_untracked_ends_hide_nothing_and_prove_nothing(after, is_reported):
    before = (SOME, 8, 8, 7, 7, UNKNOWN)
    layout = parts.reshaped(tuple(map(parts.whole, (SOME, 64, 7, 7, UNKNOWN))), before)
    assert bool(parts.check(layout, before, after)) == is_reported
