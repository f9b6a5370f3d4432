"""`checked` binds one name across NumPy's arrays, PyTorch's tensors and ours."""

import numpy as np
import pytest
import torch
from beartype.roar import BeartypeCallHintViolation
from jaxtyping import Float

import typedtensor as tt

ARRAY, THEIRS, OURS = (Float[cls, "n"] for cls in (np.ndarray, torch.Tensor, tt.Tensor))


@tt.checked
def lengths(array: ARRAY, theirs: THEIRS, ours: OURS):
    return len(array), len(theirs), len(ours)


def test_equal_sizes_pass():
    assert lengths(np.zeros(2), torch.zeros(2), tt.zeros(2)) == (2, 2, 2)


@pytest.mark.parametrize("sizes", [(3, 2, 2), (2, 3, 2), (2, 2, 3)])
def test_one_that_differs_is_refused(sizes):
    with pytest.raises(BeartypeCallHintViolation, match="is expected: n is"):
        lengths(np.zeros(sizes[0]), torch.zeros(sizes[1]), tt.zeros(sizes[2]))
