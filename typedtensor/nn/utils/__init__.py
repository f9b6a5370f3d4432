"""Gradient clipping, and batches of sequences."""

from typedtensor.nn.utils import rnn
from typedtensor.nn.utils._clipping import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]
