"""Optimizers and learning-rate schedules, with PyTorch's names and arguments."""

from typedtensor.optim import lr_scheduler
from typedtensor.optim._adam import Adam, AdamW
from typedtensor.optim._optimizer import Optimizer
from typedtensor.optim._rmsprop import RMSprop
from typedtensor.optim._sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
