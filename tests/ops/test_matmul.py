import numpy as np
import pytest

import typedtensor as tt
from typedtensor.testing import gradcheck


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_half_precision_accumulates_in_float32(dtype):
    product = tt.ones(2, 4096, dtype=dtype) @ tt.ones(4096, dtype=dtype)
    assert (product.dtype, product.tolist()) == (dtype, [4096] * 2)


def test_integers_stay_exact_and_never_widen_a_float():
    assert (tt.tensor([2**31, 1]) @ tt.tensor([2**31, 1])).item() == 2**62 + 1
    assert (tt.arange(2) @ tt.ones(2)).dtype is tt.float32


def test_an_array_on_either_side_gives_a_tensor_with_its_gradient():
    array = np.arange(4.0).reshape(2, 2)
    gradcheck(lambda x: array @ x @ array, tt.ones(2, 2), order=2)


def test_a_row_that_is_not_used_cannot_spoil_the_weights_gradient():
    x, weight = tt.tensor([[1, 2], [tt.nan, tt.inf]]), tt.ones(2, 1, requires_grad=True)
    (x @ weight)[0].sum().backward()
    assert weight.grad.tolist() == [[1], [2]]
    (x @ weight).sum().backward()
    assert not weight.grad.isfinite().any()
