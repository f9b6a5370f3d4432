import numpy as np
import pytest

import typedtensor as tt


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(tt=tt, np=np)
