"""Train a classifier of handwritten digits, with every shape in its types."""

from typing import Literal as L
from typing import TypeVar

from sklearn.datasets import load_digits
from tqdm import trange

import typedtensor as tt
from typedtensor import Shape, Tensor, float32, int64, nn
from typedtensor.nn import functional as F

N = TypeVar("N", bound=int)
Images = Tensor[float32, Shape[N, L[8], L[8]]]
Labels = Tensor[int64, Shape[N]]


@tt.checked
class Classifier(nn.Module):
    def __init__(self) -> None:
        self.hidden = nn.Linear(64, 128)
        self.output = nn.Linear(128, 10)

    def __call__(self, images: Images[N]) -> Tensor[float32, Shape[N, L[10]]]:
        pixels = images.flatten(1)
        return self.output(F.relu(self.hidden(pixels)))


@tt.checked
def accuracy(model: Classifier, images: Images[N], labels: Labels[N]) -> float:
    guesses = model(images).argmax(axis=1)
    return float((guesses == labels).mean())


@tt.checked
def train(model: Classifier, images: Images[N], labels: Labels[N], epochs: int = 40) -> None:
    optimizer = tt.optim.Adam(model.parameters(), lr=0.01)
    schedule = tt.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    batches = tt.data.batches(images, labels, batch_size=64, shuffle=True)
    for _ in (progress := trange(epochs, desc="training", unit="epoch")):
        for x, y in batches:
            loss = F.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
        progress.set_postfix(loss=float(loss), refresh=False)


def main() -> None:
    tt.manual_seed(0)
    digits = load_digits()
    # mypy cannot know what a file holds, so `expect` checks it as it comes in.
    images = tt.expect(tt.tensor(digits.images / 16, dtype=float32), Images[L[1797]])
    labels = tt.expect(tt.tensor(digits.target, dtype=int64), Labels[L[1797]])
    order = tt.randperm(1797)
    held_out, seen = order[:360], order[360:]

    model = Classifier()
    train(model, images[seen], labels[seen])
    score = accuracy(model, images[held_out], labels[held_out])
    print(f"accuracy on {len(held_out)} held-out images: {score:.1%}")


if __name__ == "__main__":
    main()
