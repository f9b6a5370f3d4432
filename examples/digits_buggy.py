"""The classifier of digits.py with two bugs, for mypy to find without running it."""

from typing import Literal as L

from examples.digits import Images, Labels, N
from typedtensor import Shape, Tensor, float32, nn
from typedtensor.nn import functional as F


class Classifier(nn.Module):
    def __init__(self) -> None:
        self.hidden = nn.Linear(64, 128)
        self.output = nn.Linear(100, 10)  # the hidden layer gives 128 features, not 100

    def __call__(self, images: Images[N]) -> Tensor[float32, Shape[N, L[10]]]:
        pixels = images.flatten(1)
        return self.output(F.relu(self.hidden(pixels)))


def accuracy(model: Classifier, images: Images[N], labels: Labels[N]) -> float:
    # This one would never raise: it compares every guess with every label, and scores 10%.
    guesses = model(images).argmax(axis=1, keepdims=True)
    return float((guesses == labels).mean())
