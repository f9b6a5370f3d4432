"""Fit a Gaussian process to noisy samples by maximising its marginal likelihood.

The gradient for the kernel's three settings passes through a Cholesky factor and a linear solve.
"""

import argparse
import math
from pathlib import Path
from typing import Generic, TypeVar

from matplotlib.figure import Figure

import typedtensor as tt
from typedtensor import Shape, Tensor, float64, linalg, nn

N = TypeVar("N", bound=int)
M = TypeVar("M", bound=int)
Vector = Tensor[float64, Shape[N]]
Matrix = Tensor[float64, Shape[N, M]]


@tt.checked
class GaussianProcess(nn.Module, Generic[N]):
    """Values `y` seen at `N` points `x`, under a squared exponential kernel."""

    def __init__(self, x: Vector[N], y: Vector[N]) -> None:
        self.x, self.y = x, y
        # Logarithms, so that no step of the optimizer can make a setting negative.
        self.log_length = nn.Parameter(tt.zeros((), dtype=float64))
        self.log_height = nn.Parameter(tt.zeros((), dtype=float64))
        self.log_noise = nn.Parameter(tt.zeros((), dtype=float64))

    def covariance(self, points: Vector[M]) -> Matrix[N, M]:
        distances = (self.x[:, None] - points[None, :]) / self.log_length.exp()
        return tt.exp(2 * self.log_height - distances**2 / 2)

    def factor(self) -> Matrix[N, N]:
        noise = tt.exp(2 * self.log_noise) * tt.eye(self.x.shape[0], dtype=float64)
        return linalg.cholesky(self.covariance(self.x) + noise)

    def log_likelihood(self) -> Tensor[float64, Shape[()]]:
        factor = self.factor()
        whitened = linalg.solve(factor, self.y)
        misfit = (whitened**2 + math.log(2 * math.pi)).sum() / 2
        return -misfit - linalg.diagonal(factor).log().sum()

    def __call__(self, points: Vector[M]) -> tuple[Vector[M], Vector[M]]:
        """The mean and the standard deviation of the noiseless function at `points`."""
        factor = self.factor()
        links = linalg.solve(factor, self.covariance(points))
        variance = tt.exp(2 * self.log_height) - (links**2).sum(axis=0)
        return linalg.solve(factor, self.y) @ links, variance.clamp_min(0).sqrt()


@tt.checked
def truth(x: Vector[N]) -> Vector[N]:
    return tt.sin(3 * x) + x / 2


def fit(noise: float) -> GaussianProcess[int]:
    # Nothing is seen between 0 and 1.2, where the process should admit that it does not know.
    x = tt.concat([tt.uniform(35, -3, 0, dtype=float64), tt.uniform(25, 1.2, 3, dtype=float64)])
    process: GaussianProcess[int] = GaussianProcess(x, truth(x) + noise * tt.randn(60))
    optimizer = tt.optim.Adam(process.parameters(), lr=0.1)
    for _ in range(200):
        optimizer.zero_grad()
        (-process.log_likelihood()).backward()
        optimizer.step()
    return process


@tt.no_grad()
def plot(process: GaussianProcess[N], path: Path) -> None:
    grid = tt.linspace(-3.5, 3.5, 300, dtype=float64)
    mean, deviation = process(grid)
    low, high = mean - 2 * deviation, mean + 2 * deviation
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="x", ylabel="y", title="Gaussian process regression")
    axes.plot(process.x.numpy(), process.y.numpy(), "k.", label="samples", zorder=3)
    axes.plot(grid.numpy(), truth(grid).numpy(), "--", color="0.4", label="true function")
    axes.plot(grid.numpy(), mean.numpy(), label="posterior mean")
    axes.fill_between(grid.numpy(), low.numpy(), high.numpy(), alpha=0.2, label="± 2 deviations")
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit a Gaussian process to noisy samples.")
    parser.add_argument("--plot", type=Path, default=Path("gaussian_process.png"))
    path = parser.parse_args().plot
    tt.manual_seed(0)
    process = fit(noise=0.2)
    for name, setting in process.named_parameters():
        print(f"{name.removeprefix('log_')}: {setting.exp():.2f}")
    plot(process, path)
    print(f"log marginal likelihood: {process.log_likelihood():.1f}; the plot is in {path}")


if __name__ == "__main__":
    main()
