"""einops takes our tensors, through its back ends and through the array API."""

import subprocess
import sys

import einops
import einops.array_api
import numpy as np
import pytest

import typedtensor as tt
from typedtensor.testing import gradcheck

CALLS = {
    "rearrange": lambda e, x: e.rearrange(x, "b (h w) c -> h b (c w)", h=2),
    "list": lambda e, x: e.rearrange([x, 2 * x], "k b ... -> b (k ...)"),
    "mean": lambda e, x: e.reduce(x, "b (n k) c -> c n", "mean", k=2),
    "max": lambda e, x: e.reduce(x, "b n c -> b", "max"),
    "prod": lambda e, x: e.reduce(x, "b n c -> () c", "prod"),
    "repeat": lambda e, x: e.repeat(x, "b n c -> 2 b (r n) c", r=2),
    "pack": lambda e, x: e.pack([x, x[:, 0, :]], "b * c")[0],
    "unpack": lambda e, x: e.unpack(x, [(), (3,)], "b * c")[1],
    "einsum": lambda e, x: einops.einsum(x, x, "b row c, b column c -> b row column"),
}


@pytest.mark.parametrize("module", [einops, einops.array_api], ids=["back end", "array API"])
@pytest.mark.parametrize("name", CALLS)
def test_values_and_gradients(name, module):
    values = np.random.default_rng(0).normal(size=(2, 4, 3))
    found = CALLS[name](module, tt.tensor(values))
    assert isinstance(found, tt.Tensor)
    np.testing.assert_allclose(found.numpy(), CALLS[name](einops, values), strict=True)
    gradcheck(lambda x: CALLS[name](module, x), tt.tensor(values, requires_grad=True))


def test_the_ways_out():
    weight = tt.nn.Linear(3, 2).weight
    assert einops.parse_shape(weight, "rows _") == {"rows": weight.shape[0]}
    array = einops.asnumpy(weight)
    np.testing.assert_array_equal(array, weight.numpy(), strict=True)
    assert not np.shares_memory(array, weight.numpy())


def test_missing_values_stay_missing():
    x = tt.tensor([[1.0, 9.0], [3.0, 5.0]])
    means = einops.reduce(x.with_mask(x < 9), "n d -> d", "mean")
    assert means.fill_masked(0).tolist() == [2.0, 5.0]


@pytest.mark.parametrize(
    "imports",
    [
        "import einops\nfrom typedtensor import ones",
        "from typedtensor import ones\nimport einops",
        # Two finders that each ask the others.
        "from typedtensor import check_package, ones\ncheck_package('einops._backends')\n"
        "import einops",
    ],
)
def test_either_may_be_imported_first(imports):
    call = "einops.rearrange(ones(2, 3), 'a b -> b a')"
    code = f"{imports}\nimport gc\ngc.collect()\nprint({call}.shape)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(3, 2)"
