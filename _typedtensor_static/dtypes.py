"""The dtypes in the type of a PyTorch tensor, which has no classes of its own for them.

The argument is a dtype's name, as a `Literal`, or `Untracked` for any dtype of the kind.
"""

from typing import Generic, TypeVar

Name_co = TypeVar("Name_co", covariant=True)


class Bool(Generic[Name_co]):
    """`torch.bool`."""


class Integer(Generic[Name_co]):
    """An integer dtype."""


class Floating(Generic[Name_co]):
    """A floating dtype."""


class Complex(Generic[Name_co]):
    """A complex dtype."""
