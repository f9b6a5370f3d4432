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
        ((np.ones(3),), 2, TypeError, "not ndarray; convert it"),
        ((tt.ones(3),), 0, ValueError, "batch_size >= 1"),
        ((tt.ones(3),), 2.0, ValueError, "whole batch_size"),
    ],
)
def test_bad_arguments_are_refused_before_the_first_pass(tensors, batch_size, error, message):
    with pytest.raises(error, match=message):
        batches(*tensors, batch_size=batch_size)


def passes(cut, count):
    return [[batch.tolist() for batch in cut] for _ in range(count)]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", [np.random.PCG64, np.random.MT19937])
@pytest.mark.parametrize("done", [1, 3])
def test_a_loaded_pass_goes_on_where_it_was_saved(tmp_path, shuffle, kind, done):
    first, second = (
        batches(tt.arange(5), batch_size=2, shuffle=shuffle, rng=np.random.Generator(kind(seed)))
        for seed in (0, 1)
    )
    loop = iter(first)
    for _ in range(done):
        next(loop)
    tt.save_checkpoint(tmp_path / "run", batches=first)
    tt.load_checkpoint(tmp_path / "run", batches=second)
    assert second.state_dict()["pass"]["done"] == done
    assert passes(second, 3) == passes(loop, 1) + passes(first, 2)


def test_a_loop_that_was_left_is_not_resumed():
    cut = batches(tt.arange(4), batch_size=2)
    for _ in cut:
        cut.load_state_dict(cut.state_dict())
    next(iter(cut))
    cut.load_state_dict(cut.state_dict())
    assert passes(cut, 1) == [[[0, 1], [2, 3]]]


def test_the_state_of_other_batches_is_refused():
    state = batches(tt.arange(4), batch_size=2).state_dict()
    with pytest.raises(ValueError, match=r"'batch_size': 2.*not.*'batch_size': 3"):
        batches(tt.arange(4), batch_size=3).load_state_dict(state)
