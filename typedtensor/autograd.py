"""Gradients as values, checkpoints, ops with their own gradients, and the hunt for NaNs.

The function transforms (`grad`, `vjp`, `jacobian`, ...) are at the top level of `typedtensor`.
"""

from typedtensor._autograd.custom import custom_op
from typedtensor._autograd.gradients import grad
from typedtensor._autograd.recompute import checkpoint
from typedtensor._engine.mode import detect_anomaly

__all__ = ["checkpoint", "custom_op", "detect_anomaly", "grad"]
