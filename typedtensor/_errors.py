"""The exceptions that the library raises."""


class ShapeError(ValueError):
    """An op was given shapes or axes that it cannot work on."""

    __module__ = "typedtensor"


class DTypeError(TypeError):
    """An op was given a dtype that it cannot work on."""

    __module__ = "typedtensor"


class GradientError(RuntimeError):
    """A gradient was refused because it could not be computed correctly."""

    __module__ = "typedtensor"
