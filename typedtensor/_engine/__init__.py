"""Reverse-mode differentiation: the tape, in-place writes and the backward pass."""
