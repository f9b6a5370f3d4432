"""Clean the readings of three thermometers, which have gaps and faults, and fit a daily cycle."""

import argparse
from pathlib import Path
from typing import Final, NamedTuple, TypeVar

from matplotlib.figure import Figure

import typedtensor as tt
from typedtensor import MaskedTensor, Shape, Tensor, TensorCompare, float32, nn

T = TypeVar("T", bound=int)
Sensors = TypeVar("Sensors", bound=int)
FlagsT = TypeVar("FlagsT")
Hours = Tensor[float32, Shape[T]]
Readings = MaskedTensor[float32, Shape[T, Sensors]]

ERROR_CODE: Final = -999.0


class Limits(NamedTuple):
    low: float
    high: float


def out_of_range(values: TensorCompare[float, FlagsT], limits: Limits) -> tuple[FlagsT, FlagsT]:
    """Where values are too low and too high: plain flags for a tensor, masked for a masked one."""
    return values.lt(limits.low), values.gt(limits.high)


@tt.checked
def clean(readings: Readings[T, Sensors]) -> Readings[T, Sensors]:
    """Hide what no thermometer could have measured."""
    too_low, too_high = out_of_range(readings, Limits(-40, 60))
    return readings.with_mask(~(too_low | too_high).fill_masked(True))


@tt.checked
class DailyCycle(nn.Module):
    def __init__(self) -> None:
        self.mean = nn.Parameter(tt.tensor(10.0))
        self.swing = nn.Parameter(tt.tensor(1.0))
        self.warmest_hour = nn.Parameter(tt.tensor(12.0))

    def __call__(self, hours: Hours[T]) -> Tensor[float32, Shape[T]]:
        return self.mean + self.swing * tt.cos(tt.radians(15 * (hours - self.warmest_hour)))


@tt.checked
def fit(hours: Hours[T], readings: Readings[T, Sensors]) -> DailyCycle:
    cycle = DailyCycle()
    optimizer = tt.optim.Adam(cycle.parameters(), lr=0.1)
    for _ in range(300):
        error = (readings - cycle(hours)[:, None]).abs()
        # Huber's loss: a spike that is within range pulls no harder than an error of one degree.
        near = error.clamp_max(1)
        optimizer.zero_grad()
        (near * (error - near / 2)).mean().backward()
        optimizer.step()
    return cycle


@tt.checked
def simulate(hours: Hours[T], sensors: Sensors) -> Readings[T, Sensors]:
    """Around 18 degrees, give or take 6, and warmest at 15:00."""
    shape = (hours.shape[0], sensors)
    truth = 18 + 6 * tt.cos(tt.radians(15 * (hours - 15)))
    values = truth[:, None] + 0.5 * tt.randn(shape) + 15 * (tt.rand(shape) < 0.03)
    values = tt.where(tt.rand(shape) < 0.05, ERROR_CODE, values)
    powered = (hours < 30) | (hours > 38)
    return values.with_mask(powered[:, None] & (tt.rand(shape) > 0.2))


@tt.no_grad()
def plot(hours: Hours[T], readings: Readings[T, Sensors], cycle: DailyCycle, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="hour", ylabel="°C", title="Three thermometers, cleaned")
    axes.plot(hours.numpy(), readings.numpy(), ".", markersize=4)
    axes.plot(hours.numpy(), cycle(hours).numpy(), "k", label="fitted cycle")
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Clean sensor readings and fit a curve to them.")
    parser.add_argument("--plot", type=Path, default=Path("sensors.png"))
    path = parser.parse_args().plot
    tt.manual_seed(0)
    hours = tt.linspace(0, 72, 145)
    raw = simulate(hours, 3)
    readings = clean(raw)
    print(f"{raw.count()} of {raw.size} readings arrived, and {readings.count()} are plausible")

    cycle = fit(hours, readings)
    print(f"{cycle.mean:.1f} ± {cycle.swing:.1f} °C, warmest at hour {cycle.warmest_hour:.1f}")
    frost, heat = out_of_range(cycle(hours), Limits(0, 23))
    print(f"the curve is below 0 °C {frost.mean():.0%} of the time, above 23 °C {heat.mean():.0%}")
    plot(hours, readings, cycle, path)
    print(f"the plot is in {path}")


if __name__ == "__main__":
    main()
