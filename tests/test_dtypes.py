import pickle

import numpy as np
import pytest

import typedtensor as tt
from typedtensor._dtypes import ALL


@pytest.mark.parametrize("dtype", ALL)
def test_numpy_and_we_understand_each_others_dtypes(dtype):
    array = np.zeros(2, dtype)
    assert array.dtype.name == dtype.__name__
    assert tt.tensor(array).dtype is tt.zeros(2, dtype=array.dtype).dtype is dtype


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        (float, tt.float64),
        (complex, tt.complex128),
        (int, tt.int64),
        (bool, tt.bool_),
        ("uint8", tt.uint8),
        (">f8", tt.float64),
    ],
)
def test_other_spellings(spelling, dtype):
    assert tt.ones(1).astype(spelling).dtype is dtype
    assert tt.zeros(1, dtype=spelling).dtype is tt.tensor([1], dtype=spelling).dtype is dtype


@pytest.mark.parametrize("wrong", [None, str, tt.Floating, [], np.datetime64])
def test_what_is_no_dtype_is_refused(wrong):
    with pytest.raises(tt.DTypeError, match="not one of the dtypes"):
        tt.ones(1).astype(wrong)


def test_a_pickle_names_the_public_path():
    stored = pickle.dumps(tt.bfloat16)
    assert b"_dtypes" not in stored
    assert pickle.loads(stored) is tt.bfloat16
