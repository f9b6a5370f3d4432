import numpy as np
import pytest

import typedtensor as tt


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        ((tt.uint8, tt.int8), tt.int16),
        ((tt.float64, tt.complex64), tt.complex128),
        ((tt.int64, tt.float32), tt.float32),
        ((tt.float16, tt.bfloat16), tt.float32),
        ((tt.ones(2, dtype=tt.float16), 1.5), tt.float16),
        ((tt.ones(2), np.sqrt(2)), tt.float32),
        ((tt.ones(2), np.ones(2)), tt.float64),
        ((tt.float64, 1j), tt.complex128),
        ((tt.int8, 1.5), tt.float32),
    ],
)
def test_result_type_is_what_ops_give(operands, expected):
    assert tt.result_type(*operands) is expected
    left, right = (tt.ones(2, dtype=x) if isinstance(x, type) else x for x in operands)
    assert (left * right).dtype is expected


def test_result_type_refuses_what_has_no_common_dtype():
    with pytest.raises(tt.DTypeError, match="uint64"):
        tt.result_type(tt.uint64, tt.int64)
    with pytest.raises(TypeError, match="at least one"):
        tt.result_type()


def test_can_cast_only_where_every_value_survives():
    assert tt.can_cast(tt.uint8, tt.int16)
    assert tt.can_cast(tt.ones(1), tt.complex64)
    lossy = [(tt.int16, tt.int8), (tt.uint64, tt.int64), (tt.float16, tt.bfloat16)]
    assert not any(tt.can_cast(*pair) for pair in lossy)


def test_isdtype_takes_dtypes_and_the_names_of_groups():
    assert tt.isdtype(tt.uint8, (tt.float32, "unsigned integer"))
    assert not tt.isdtype(tt.uint8, "signed integer")
    assert not tt.isdtype(tt.bool, "numeric")
    with pytest.raises(ValueError, match="'floating'"):
        tt.isdtype(tt.float32, "floating")


def test_limits_are_python_numbers():
    assert tt.finfo(tt.bfloat16).eps == 2**-7
    assert tt.finfo(tt.complex128).dtype is tt.float64
    assert type(tt.finfo(tt.ones(1)).max) is float
    assert tt.iinfo(tt.uint64).max == 2**64 - 1
    for limits, dtype in [(tt.finfo, tt.int8), (tt.iinfo, tt.float32)]:
        with pytest.raises(tt.DTypeError, match=limits.__name__):
            limits(dtype)


@pytest.mark.parametrize("size", [3, 100_000])
def test_astype_copies_unless_told_that_it_need_not(size):
    x = tt.ones(size)
    assert x.astype(tt.float32, copy=False) is x
    for dtype in (tt.float32, tt.float64, tt.bfloat16, tt.int8):
        y = x.astype(dtype)
        assert (y.dtype, y.sum(dtype=tt.int64).item()) == (dtype, size)
        assert not np.shares_memory(x, y)


def test_astype_never_drops_an_imaginary_part():
    with pytest.raises(tt.DTypeError, match="imaginary"):
        tt.tensor([1j]).astype(tt.float32)
    assert tt.tensor([1j, 0]).astype(tt.bool).tolist() == [True, False]


def test_a_gradient_passes_between_floats_only():
    x = tt.ones(2, requires_grad=True)
    (x.astype(tt.float64) * 3).sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (tt.float32, [3, 3])
    assert not x.astype(tt.int32).requires_grad


@pytest.mark.parametrize("function", [tt.result_type, tt.finfo, tt.iinfo])
def test_what_is_no_dtype_is_refused_by_name(function):
    with pytest.raises(tt.DTypeError, match=f"^{function.__name__}: 'text' is not one of"):
        function("text")
