import numpy as np
import pytest

import typedtensor as tt
from typedtensor.data import batches


@pytest.mark.parametrize(
    ("rows", "drop_last", "expected"),
    [
        (5, False, [[0, 1], [2, 3], [4]]),
        (5, True, [[0, 1], [2, 3]]),
        (2, True, [[0, 1]]),
        (0, False, []),
    ],
)
def test_batches_in_order(rows, drop_last, expected):
    cut = batches(tt.arange(rows), batch_size=2, drop_last=drop_last)
    assert [batch.tolist() for batch in cut] == expected
    assert len(cut) == len(expected)


def test_each_pass_has_every_row_once_in_a_new_order_with_its_label():
    tt.manual_seed(0)
    labels = tt.arange(50)
    cut = batches(labels[:, None] * 2, labels, batch_size=8, shuffle=True)
    first, second = (
        [(int(a), int(b)) for x, y in cut for a, b in zip(x[:, 0], y, strict=True)]
        for _ in range(2)
    )
    assert first != second
    assert sorted(first) == sorted(second) == [(2 * row, row) for row in range(50)]


def test_a_generator_of_its_own_decides_the_order():
    first, second = (
        next(iter(batches(tt.arange(20), batch_size=20, shuffle=True, rng=rng))).tolist()
        for rng in (np.random.default_rng(1), np.random.default_rng(1))
    )
    assert first == second != list(range(20))


@pytest.mark.parametrize(
    ("tensors", "batch_size", "error", "message"),
    [
        ((tt.ones(3), tt.ones((4, 3))), 2, tt.ShapeError, r"\(3,\), \(4, 3\)"),
        ((tt.tensor(1.0),), 2, tt.ShapeError, "same first axis"),
        ((np.ones(3),), 2, TypeError, "not a ndarray"),
        ((tt.ones(3),), 0, ValueError, "batch_size >= 1"),
    ],
)
def test_bad_arguments_are_refused_before_the_first_pass(tensors, batch_size, error, message):
    with pytest.raises(error, match=message):
        batches(*tensors, batch_size=batch_size)
