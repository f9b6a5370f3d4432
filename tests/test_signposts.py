import pytest

import typedtensor as tt
from typedtensor._signposts import Signposts


def test_a_foreign_method_says_what_to_write():
    with pytest.raises(AttributeError, match=r"'masked_fill'; write tt.where\("):
        tt.ones(2).masked_fill(tt.ones(2) > 0, 0)


def test_a_foreign_name_stays_missing():
    x = tt.nn.Parameter(tt.ones(2))
    names = [name for name in vars(Signposts) if not name.startswith("_")]
    assert "view" in names
    assert not [name for name in names if hasattr(x, name) or name in dir(x)]


def test_a_subclass_may_use_a_foreign_name():
    buffer = tt.nn.Buffer(tt.ones(2))
    buffer.norm = 3
    assert buffer.norm == 3
