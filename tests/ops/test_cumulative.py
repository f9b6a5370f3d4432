import pytest

import typedtensor as tt
from typedtensor.testing import gradcheck


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_half_precision_does_not_stall(dtype):
    assert tt.ones(4096, dtype=dtype).cumsum()[-1].item() == 4096


def test_a_long_running_sum_and_its_gradient_keep_their_digits():
    x = tt.full(1_000_000, 0.1, requires_grad=True)
    totals = x.cumsum()
    totals.backward(x.detach())
    assert (totals[-1].item(), x.grad[0].item()) == pytest.approx((100_000, 100_000), rel=1e-6)


def test_running_products_have_exact_derivatives_at_zeros():
    gradcheck(tt.cumulative_prod, tt.tensor([2.0, 0.0, 3.0, 0.0, 5.0]), order=2)


def test_diff_of_order_zero_copies_and_of_a_high_order_is_empty():
    x = tt.arange(3)
    tt.diff(x, n=0)[0] = 9
    assert x.tolist() == [0, 1, 2]
    assert tt.diff(x, n=10**12).shape == (0,)
    with pytest.raises(ValueError, match="diff"):
        tt.diff(x, n=-1)
