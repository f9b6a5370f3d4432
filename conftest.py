from importlib.util import find_spec

import numpy as np
import pytest

import typedtensor as tt

# Looking for doctests imports each module, and these need Numba.
collect_ignore = [] if find_spec("numba") else ["typedtensor/_kernels/compiled"]


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(tt=tt, np=np)
