"""Solve a differential equation with a network that is trained on the equation alone.

A damped spring obeys u'' + DAMPING u' + STIFFNESS u = 0, from u(0) = 1 at rest. The loss holds the
network's second derivative in time, so each step of training takes a third derivative.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Final, TypeVar

from matplotlib.figure import Figure
from tqdm import trange

import typedtensor as tt
from typedtensor import Shape, Tensor, float32, nn

DAMPING: Final = 0.5
STIFFNESS: Final = 4.0
DURATION: Final = 8.0

N = TypeVar("N", bound=int)
Series = Tensor[float32, Shape[N]]


@tt.checked
class Solution(nn.Module):
    def __init__(self) -> None:
        self.first = nn.Linear(1, 32)
        self.second = nn.Linear(32, 32)
        self.output = nn.Linear(32, 1)

    def __call__(self, t: Series[N]) -> Series[N]:
        hidden = tt.sin(self.first(t[:, None] - DURATION / 2))
        free = self.output(tt.tanh(self.second(hidden))).squeeze(1)
        # The factor and its slope vanish at 0, so the initial conditions hold for any weights.
        return 1 + tt.tanh(2 * t) ** 2 * (free - 1)


def derivative(u: Callable[[Series[N]], Series[N]]) -> Callable[[Series[N]], Series[N]]:
    """Each value of `u` depends on its own time only, so the gradient of their sum holds u'."""

    def total(t: Series[N]) -> Tensor[float32, Shape[()]]:
        return u(t).sum()

    return tt.grad(total)


@tt.checked
def residual(u: Callable[[Series[N]], Series[N]], t: Series[N]) -> Series[N]:
    velocity = derivative(u)
    acceleration = derivative(velocity)
    return acceleration(t) + DAMPING * velocity(t) + STIFFNESS * u(t)


@tt.checked
def exact(t: Series[N]) -> Series[N]:
    decay = DAMPING / 2
    frequency = math.sqrt(STIFFNESS - decay**2)
    return tt.exp(-decay * t) * (tt.cos(frequency * t) + decay / frequency * tt.sin(frequency * t))


def solve(steps: int) -> Solution:
    u = Solution()
    t = tt.linspace(0, DURATION, 64)
    optimizer = tt.optim.Adam(u.parameters(), lr=0.01)
    schedule = tt.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in (progress := trange(steps, desc="solving", unit="step")):
        loss = (residual(u, t) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        progress.set_postfix(loss=float(loss), refresh=False)
    return u


@tt.no_grad()
def plot(u: Solution, path: Path) -> float:
    """Draw the solution beside the exact one, and return their greatest distance."""
    t = tt.linspace(0, DURATION, 400)
    error = u(t) - exact(t)
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    above = figure.add_subplot(3, 1, (1, 2))
    above.set(title=f"u'' + {DAMPING:g} u' + {STIFFNESS:g} u = 0", ylabel="displacement u")
    above.plot(t.numpy(), exact(t).numpy(), color="0.75", linewidth=5, label="exact")
    above.plot(t.numpy(), u(t).numpy(), label="network")
    above.legend()
    below = figure.add_subplot(3, 1, 3)
    below.set(xlabel="time t", ylabel="error")
    below.plot(t.numpy(), error.numpy())
    figure.savefig(path)
    return float(abs(error).max())


def main() -> None:
    parser = argparse.ArgumentParser(description="Solve a damped spring's equation of motion.")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--plot", type=Path, default=Path("oscillator.png"))
    options = parser.parse_args()
    tt.manual_seed(0)
    error = plot(solve(options.steps), options.plot)
    print(f"greatest error: {error:.1e}; the plot is in {options.plot}")


if __name__ == "__main__":
    main()
