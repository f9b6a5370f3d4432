"""What the property tests of the elementwise ops share."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import typedtensor as tt
from typedtensor.testing import strategies

law = settings(
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
)

INTEGERS = [tt.int8, tt.int16, tt.int32, tt.int64, tt.uint8, tt.uint16, tt.uint32, tt.uint64]
FLOATS = [tt.float16, tt.bfloat16, tt.float32, tt.float64]
REALS = [tt.bool, *INTEGERS, *FLOATS]


@st.composite
def broadcasting(draw, count, dtypes=REALS, same_dtype=False):
    """Tensors that broadcast together: 0-d, empty and strided ones too."""
    shapes = draw(strategies.broadcastable_shapes(count, max_size=3)).input_shapes
    dtype = draw(st.sampled_from(dtypes)) if same_dtype else st.sampled_from(dtypes)
    tensors = [draw(strategies.tensors(dtype, shape)) for shape in shapes]
    return [tt.flip(x) if draw(st.booleans()) else x for x in tensors]


def assert_is(actual, values, dtype):
    """Exactly these values, NaN included, in this dtype."""
    assert actual.dtype is dtype
    np.testing.assert_array_equal(np.array(actual.tolist()), np.array(values))
    assert actual.shape == np.shape(values)


def assert_same(actual, expected):
    assert (type(actual), actual.dtype, actual.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    np.testing.assert_equal(actual.tolist(), expected.tolist())


def gradients(function, *values):
    """The gradient of the function's sum by each argument, as lists."""
    leaves = [tt.tensor(value, dtype=tt.float64, requires_grad=True) for value in values]
    with np.errstate(all="ignore"):
        result = function(*leaves)
    result.sum().backward()
    return [leaf.grad.tolist() for leaf in leaves]
