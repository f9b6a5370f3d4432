"""Every entry of the NumPy dialect against NumPy itself."""

import pytest

from tests.dialects.numpy_examples import NUMPY, examples_of
from tests.dialects.table import check_entry
from typedtensor._rules.numpy import DIALECT


@pytest.mark.parametrize("path", DIALECT.rules)
def test_a_rule_agrees_with_numpy(path):
    check_entry(NUMPY, path, examples_of(path))
