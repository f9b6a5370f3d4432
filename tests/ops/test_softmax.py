import math

import numpy as np
import pytest

import typedtensor as tt

FAMILY = [tt.softmax, tt.log_softmax, tt.logsumexp]


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32, tt.float64])
@pytest.mark.parametrize("rows", [1, 20_000])
def test_finite_input_neither_overflows_nor_warns(dtype, rows):
    top = tt.finfo(dtype).max
    x = tt.tensor([top, top, -top], dtype).tile((rows, 1))
    assert x.softmax()[-1].tolist() == [0.5, 0.5, 0]
    assert x[:, :2].log_softmax()[-1].tolist() == pytest.approx([-math.log(2)] * 2, rel=1e-2)
    assert x.logsumexp(1)[-1].item() == top
    assert x.sigmoid()[-1].tolist() == [1, 1, 0]


@pytest.mark.parametrize("recorded", [False, True])
def test_large_logits_keep_their_gradient(recorded):
    x = tt.tensor([1e8, 1e8], requires_grad=True)
    (g,) = tt.autograd.grad(x.logsumexp(), x, create_graph=recorded)
    assert g.tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("rows", [1, 20_000])
@pytest.mark.parametrize(
    ("function", "value"), list(zip(FAMILY, [0, -tt.inf, -tt.inf], strict=True))
)
def test_a_row_with_nothing_allowed_has_gradient_zero(function, value, rows, recorded):
    x = tt.full((rows, 2), -tt.inf, requires_grad=True)
    y = function(x, 1)
    assert (y == value).all()
    assert not tt.autograd.grad(y, x, tt.ones_like(y), create_graph=recorded)[0].any()


@pytest.mark.parametrize("function", FAMILY)
@pytest.mark.parametrize("rows", [2, 20_000])
@pytest.mark.parametrize("wild", [tt.nan, tt.inf])
def test_a_wild_row_spoils_the_gradient_only_if_it_is_used(function, rows, wild):
    x = tt.zeros(rows, 3)
    x[-1, -1] = wild
    with np.errstate(invalid="ignore"):
        assert tt.grad(lambda x: function(x, 1)[0].sum())(x).isfinite().all()
        assert tt.grad(lambda x: function(x, 1).sum())(x)[-1].isnan().any()


def test_empty_axes():
    assert tt.zeros(2, 0).softmax().shape == (2, 0)
    assert tt.zeros(2, 0).logsumexp(1).tolist() == [-tt.inf] * 2
