"""Sequences of different lengths."""

from typedtensor._ops.joining import pad_sequence

__all__ = ["pad_sequence"]
