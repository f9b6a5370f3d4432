"""Sizes that mypy inferred, or that come from a plain `int`, are nobody's claim."""

from typing import Any, Generic, assert_type
from typing import Literal as L

from common import B, D, F, H, Ints, K, N, T

import typedtensor as tt
from typedtensor import Add, Div, Mul, Sub, Tensor, nn


class Plain(nn.Module):
    def __init__(self, width: int, classes: int = 10) -> None:
        self.out = nn.Linear(width, classes)

    def __call__(self, x: F[B, D]) -> F[B, L[10]]:
        y = self.out(x)
        assert_type(y, F[B, int])
        assert_type(y.shape, tuple[B, int])
        return y

    def transposed(self, x: F[B, D]) -> F[B, L[10]]:
        return self.out(x).T  # error: return-value


class Estimator:
    def fit(self, x: F[N, D], y: F[N], width: D) -> None:
        self.weights = tt.linalg.pinv(x) @ y
        self.twice = 2 * width

    def predict(self, x: F[N, D]) -> F[N]:
        x @ self.weights[:, None, None]  # error: tensor-shape
        return x @ self.weights


class Heads(Generic[D, H]):
    def __init__(self, width: D, heads: H, other: K) -> None:
        head = width // heads
        self.head = head
        self.unrelated = 2 * other
        self.steps = 3
        self.keys = tt.zeros((0, width))

    def use(self, new: F[K, D]) -> F[Mul[L[2], K]]:
        assert_type(tt.zeros(self.head), F[Div[D, H]])
        self.steps += 1
        tt.zeros(self.steps) + tt.zeros(4)
        self.keys = tt.concat([self.keys, new])
        return tt.zeros(self.unrelated)


class Either(Generic[D]):
    def __init__(self, width: D, both: bool) -> None:
        if both:
            self.out = nn.Linear(2 * width, 3)
        else:
            self.out = nn.Linear(width, 3)

    def use(self, x: F[B, D]) -> F[B, L[3]]:
        self.out = nn.Linear(5, 4)  # error: assignment
        return self.out(x)


def lists_that_grow(x: F[B, D], w: F[D, K], inputs: F[T, B, D]) -> None:
    features = [x]
    features.append(x @ w)
    assert_type(tt.concat(features, axis=1), F[B, Add[D, K]])
    assert_type(features[1], F[B, K])
    tt.concat(features)  # error: tensor-shape
    states = [x]
    for step in inputs:
        states.append(states[-1] + step)
    assert_type(tt.stack(states), F[Add[T, L[1]], B, D])
    later = []
    for t in range(1, len(inputs)):
        later.append(inputs[t])
    assert_type(tt.stack(later, axis=1), F[B, Sub[T, L[1]], D])
    rows = [x]
    rows.append(x.T)  # error: arg-type
    tt.stack(rows[::-1])  # error: tensor-shape


def lists_of_unknown_length(inputs: F[T, D]) -> tuple[F[K, D], F[K, D], F[K, D]]:
    some, early, popped = [inputs[0]], [inputs[0]], [inputs[0], inputs[1]]
    for step in inputs:
        if step.sum() > 0:
            some.append(step)
    for step in inputs:
        early.append(step)
        break
    popped.pop()
    return tt.stack(some), tt.stack(early), tt.stack(popped)


def unlike_items(x: F[B, D], w: F[D, K]) -> F[B, K]:
    saved = {"x": x}
    saved["y"] = x @ w
    pairs = [(x, 1)]
    pairs += [(x.T, 2)]
    layers = nn.ModuleList([nn.Linear(3, 4)])
    layers.append(nn.Linear(4, 5))
    declared: list[F[B, D]] = []
    declared.append(x @ w)  # error: arg-type
    joined = {"x": x, "y": x @ w}
    return joined["y"] if len(x) else saved["y"]


def rebound_to_an_unknown_rank(x: F[D, K], loose: Tensor) -> F[B, K]:
    x = loose @ x
    return x  # noqa: RET504


def compared(x: F[N, D], y: F[K], square: F[B, T]) -> F[D]:
    square @ square  # error: tensor-shape
    if len(x) != len(y):
        raise ValueError
    assert square.shape == square.shape[::-1]
    square @ square
    x + x.T  # error: tensor-shape
    return y @ x


def same_padding(x: F[B, L[1], T], taps: F[K]) -> F[B, L[1], T]:
    return nn.functional.conv1d(x, taps[None, None], padding=len(taps) // 2)


def defaults(x: F[B, D], state: F[B, D] | None, gain: F[D] | None, grid: F[K] | None) -> None:
    if state is None:
        state = tt.zeros(x.shape[::-1])  # error: tensor-shape
    tt.ones(len(x)) if gain is None else gain  # error: tensor-shape
    gain if gain is not None else tt.ones(())
    if grid is None:
        grid = tt.linspace(0, 1, 100)


def python_values(x: F[B, D], ids: Ints[B], loose: Tensor, scale: float) -> None:
    assert_type(x.sum().item(), float)
    assert_type(ids[0].item(), int)
    assert_type((x > 0).tolist(), list[list[bool]])
    assert_type(x / x.max().item() * pow(scale, 0.5), F[B, D])
    assert_type(sum(row * 2 for row in x), F[D])
    assert_type(next(iter(x)), F[D])
    assert_type(tt.stack([x[0], *x]), F[Add[B, L[1]], D])
    assert_type(tt.tensor([[i * j for i in range(3)] for j in range(4)]), Ints[L[4], L[3]])
    assert_type(loose.item(), Any)
    assert_type(loose.tolist(), Any)
    len(x.sum())  # error: tensor-shape


def columns(x: F[N], y: F[N]) -> None:
    column, steps = x[:, None], tt.arange(len(x))
    rows = steps.unsqueeze(1)
    own = x[:, None]
    assert_type(rows * y, F[N, N])
    assert_type(own - x, F[N, N])
    column - y  # error: tensor-broadcast
    nn.Linear(1, 1)(x[:, None]) - y  # error: tensor-broadcast


def a_branch_that_breaks_the_shape(x: F[B, D], w: F[B], reset: bool) -> None:
    v = w.copy()
    if reset:
        v = tt.zeros_like(x)
    v - w  # error: tensor-shape


def a_loop_that_breaks_the_shape(x: F[B, D], layer: nn.Linear[D, K]) -> None:
    for _ in range(3):
        x = layer(x)  # error: tensor-shape


def a_branch_that_mends_the_shape(x: F[B, D], w: F[D, K], project: bool) -> None:
    shortcut = x
    if project:
        shortcut = x @ w
    x @ w + shortcut


def branches_that_go_together(x: F[B, D], w: F[D, K], flip: bool) -> None:
    undone = tested = left = x
    if flip:
        undone = tested = left = x.T
    if flip:
        undone = undone.T
    else:
        tested @ w
    undone @ w
    if flip:
        return
    left @ w
