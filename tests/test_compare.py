import pytest

import typedtensor as tt


class Interval:
    """Compares as a whole: it is below a number only if all of it is."""

    def __init__(self, low, high):
        self.low, self.high = low, high

    def eq(self, x):
        return (x >= self.low) & (x <= self.high)

    def ne(self, x):
        return ~self.eq(x)

    def lt(self, x):
        return x > self.high

    def gt(self, x):
        return x < self.low

    def lte(self, x):
        return x >= self.high

    def gte(self, x):
        return x <= self.low


def test_who_implements_the_protocol():
    for implementer in (tt.ones(1), tt.masked([None]), Interval(0, 1)):
        assert isinstance(implementer, tt.TensorCompare)
    assert not isinstance(tt.ones(1).numpy(), tt.TensorCompare)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("eq", "01110"),
        ("ne", "10001"),
        ("lt", "10000"),
        ("lte", "11000"),
        ("gt", "00001"),
        ("gte", "00011"),
    ],
)
def test_a_users_class_stands_on_the_right(method, expected):
    flags = [digit == "1" for digit in expected]
    assert getattr(tt.arange(5), method)(Interval(1, 3)).tolist() == flags
    assert getattr(tt.masked([0, 1, 2, 3, 4, None]), method)(Interval(1, 3)).tolist() == [
        *flags,
        None,
    ]


def test_anything_else_is_named():
    with pytest.raises(TypeError, match=r"less.*not str"):
        tt.ones(1).lt("a")
