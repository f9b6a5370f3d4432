import numpy as np
import pytest
from numpy import s_

import typedtensor as tt
from typedtensor.testing import gradcheck

VALUES = np.random.default_rng(0).normal(size=(3, 4, 2))
VIEWS = [1, np.int8(-1), s_[1, 2, 0], s_[()], s_[...], s_[::-1, None, 1:9], s_[..., 0], s_[2:2]]
COPIES = [
    [2, 0],
    [],
    True,
    range(2),
    np.array(1),
    np.array([2, 0], np.uint64),
    VALUES > 0,
    s_[:, [True, False, True, False]],
    s_[[0, 2], :, [1, 0]],
    s_[1, :, [1, 0]],
    s_[(0, 1), (3, 1)],
    s_[np.array([[0], [-1]]), None, np.array([1, 2]), ::-1],
    s_[..., VALUES[0] > 0],
]


def in_tensors(key):
    if isinstance(key, tuple):
        return tuple(map(in_tensors, key))
    return tt.tensor(key) if isinstance(key, np.ndarray) else key


@pytest.mark.parametrize("key", VIEWS + COPIES, ids=str)
def test_reading_is_numpys(key):
    x = tt.tensor(VALUES)
    for part in (x[key], x[in_tensors(key)]):
        np.testing.assert_array_equal(part.numpy(), VALUES[key], strict=True)
        assert np.shares_memory(part, x) == (part.size > 0 and any(key is view for view in VIEWS))
    gradcheck(lambda x: x[key] ** 2, x, order=2)


@pytest.mark.parametrize("key", VIEWS + COPIES, ids=str)
def test_writing_is_numpys(key):
    def written(x, value):
        x = x * 1
        x[key] = value
        return x * x

    shape = VALUES[key].shape
    for value in (
        np.array(7.0),
        np.ones(shape[-1:]),
        np.arange(VALUES[key].size).reshape(shape) / 9,
    ):
        assert written(tt.tensor(VALUES), value).tolist() == written(VALUES, value).tolist()
    gradcheck(written, tt.tensor(VALUES), tt.ones(shape[-1:]), order=2)


def test_integers_of_any_type_can_bound_a_slice_or_pick_an_item():
    class Two:
        def __index__(self):
            return 2

    x = tt.arange(5)
    assert (x[tt.tensor(1) : np.int8(4) : Two()].tolist(), x[Two()].item()) == ([1, 3], 2)


@pytest.mark.parametrize(
    "key",
    [3, -4, [0, 3], 0.0, tt.tensor([0.0]), "a", {0}, s_[0, 0], tt.tensor([2**64 - 1], tt.uint64)],
    ids=str,
)
def test_a_bad_index_is_an_index_error(key):
    x = tt.zeros(3)
    with pytest.raises(IndexError, match="indexing"):
        x[key]
    with pytest.raises(IndexError, match="assignment"):
        x[key] = 1
    assert not x.any()


def test_a_mask_with_gaps_must_be_filled_first():
    with pytest.raises(IndexError, match="fill_masked"):
        tt.zeros(2)[tt.masked([True, None])]


@pytest.mark.parametrize("width", [1, 20_000])
def test_a_repeated_index_adds_its_gradients(width):
    x = tt.zeros(3, width, requires_grad=True)
    x[[0, 0, -1]].sum().backward()
    x.T[:, [0, 0, -1]].sum().backward()
    assert x.grad.mean(1).tolist() == [4, 0, 2]


@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        (tt.int64, 0.5, tt.DTypeError),
        (tt.int64, tt.ones(2), tt.DTypeError),
        (tt.float32, [1, 1j], tt.DTypeError),
        (tt.bool, 2, tt.DTypeError),
        (tt.uint8, 256, OverflowError),
        (tt.uint8, [1, -1], OverflowError),
        (tt.float32, [1, 2, 3], tt.ShapeError),
        (tt.float32, tt.ones(2, 2), tt.ShapeError),
        (tt.float32, None, TypeError),
    ],
)
def test_a_value_that_does_not_fit_is_refused_before_any_write(dtype, value, error):
    x = tt.zeros(2, dtype=dtype)
    with pytest.raises(error, match="assignment"):
        x[:] = value
    assert not x.any()


@pytest.mark.parametrize("dtype", [tt.float64, tt.complex128])
def test_assigned_numbers_keep_every_digit(dtype):
    x = tt.zeros(3, dtype=dtype)
    x[0], x[1:] = 0.1, [0.2, 0.3]
    assert x.tolist() == [0.1, 0.2, 0.3]


def test_a_mask_takes_zero_and_one():
    mask = tt.tensor([True, False])
    mask[0], mask[1] = 0, 1
    assert mask.tolist() == [False, True]


def test_a_value_may_overlap_its_target_or_have_spare_unit_axes():
    x = tt.arange(4)
    x[1:] = x[None, :-1]
    assert x.tolist() == [0, 0, 1, 2]


def test_a_broadcast_view_cannot_be_written():
    with pytest.raises(ValueError, match="read-only"):
        tt.ones(2).broadcast_to((2, 2))[0] = 3


def test_take_needs_positions_and_an_axis():
    with pytest.raises(IndexError, match="take"):
        tt.ones(2).take(tt.tensor([True, False]))
    with pytest.raises(tt.ShapeError, match="axis"):
        tt.ones(2, 2).take(tt.tensor([0]))


def test_split_takes_its_cuts_from_a_vector():
    assert [len(part) for part in tt.split(tt.arange(6), np.cumsum([1, 2]))] == [1, 2, 3]


def test_narrow_counts_from_the_end_and_never_comes_short():
    assert tt.arange(5).narrow(-2, 2).tolist() == [3, 4]
    with pytest.raises(tt.ShapeError, match="narrow"):
        tt.arange(5).narrow(-2, 3)


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_scatter_add_accumulates_half_precision_in_float32(dtype):
    total = tt.zeros(1, dtype=dtype).scatter_add(tt.zeros(4096, dtype=tt.int64), 1)
    assert (total.dtype, total.item()) == (dtype, 4096)
