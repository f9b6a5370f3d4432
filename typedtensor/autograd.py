"""Gradients as values, checkpoints, ops with their own gradients, and the hunt for NaNs.

The function transforms (`grad`, `vjp`, `jacobian`, ...) are at the top level of `typedtensor`.
"""

from typedtensor._autograd.gradients import grad
from typedtensor._engine.mode import detect_anomaly

__all__ = ["detect_anomaly", "grad"]
