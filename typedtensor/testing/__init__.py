"""Helpers for testing code that uses tensors."""

from typedtensor.testing._closeness import assert_close
from typedtensor.testing._gradcheck import gradcheck

__all__ = ["assert_close", "gradcheck"]
