"""What people write in a first draft of a training program."""

from collections import deque
from typing import Any, Generic, NamedTuple, assert_type
from typing import Literal as L

from common import B, D, F, H, Ints, K, Mask, N, T

import typedtensor as tt
from typedtensor import Div, Mul, Shape, Tensor, nn


def tensors_as_numbers(x: F[B, D], lengths: Ints[B], loose: Tensor) -> None:
    longest = lengths.max()
    assert_type((tt.arange(longest) < lengths[:, None]).any(axis=1), Mask[B])
    assert_type(tt.linspace(x.min(), x.max(), 5), F[L[5]])
    assert_type(tt.zeros((longest + 1, 2)).sum(axis=0), F[L[2]])
    assert_type(tt.one_hot(lengths, longest + 1).sum(axis=1), F[B])
    assert_type(tt.narrow(x, lengths[0], 3), F[L[3], D])
    assert_type(tt.full((3,), x.mean()), F[L[3]])
    tt.zeros(longest) + tt.eye(longest) + tt.randn(longest, 2) + tt.eye(loose)
    x.reshape(longest, -1) + x.sum(axis=longest) + x.topk(longest).values + tt.roll(x, longest)
    (
        tt.randint(0, longest, (2,))
        + tt.tile(x, (longest,))
        + tt.pad(x, longest)
        + x.unsqueeze(longest)
    )
    tt.split(x, longest)
    tt.eye(x.max())  # error: arg-type
    tt.eye(lengths)  # error: arg-type


class Step(NamedTuple):
    state: F[L[4]]
    reward: float


def replay(steps: deque[Step], critic: nn.Linear[L[4], L[1]], pairs: list[tuple[int, str]]) -> None:
    states, rewards = zip(*steps, strict=True)
    assert_type(tt.stack(states).sum(axis=0), F[L[4]])
    values = critic(tt.stack(states))
    values.squeeze(1) - tt.tensor(rewards)
    tt.tensor(rewards)[:, None] - tt.tensor(rewards)
    values - tt.tensor(rewards)  # error: tensor-broadcast
    numbers, _ = zip(*pairs, strict=True)
    assert_type(numbers, tuple[Any, ...])


def selected(x: F[B, D], y: F[B], keep: Mask[B], net: nn.Linear[D, L[1]]) -> None:
    x[keep].sum(axis=1, keepdims=True) - y[keep]
    y[keep] - net(x)[keep]  # error: tensor-broadcast


def detached(rnn: nn.LSTM[D, H, L[1], L[False], L[False]], x: F[T, B, D], k: K) -> None:
    _, state = rnn(x)
    state = tuple(part.detach() for part in state)
    assert_type(rnn(x, state)[0], F[T, B, H])
    assert_type(tt.stack([x[0]] * k), F[K, B, D])


def mlp(d: D, k: K, hidden: tuple[int, ...]) -> nn.Layer[F[B, D], F[B, K]]:
    sizes = [d, *hidden]
    anything: list[object] = [d, 64]
    layers = [nn.Linear(a, b) for a, b in zip(sizes, [d, 64, 64], strict=False)]
    anything.append(layers)
    return nn.Sequential(*layers, nn.Linear(sizes[-1], k))


def broken_chain(d: D, k: K) -> nn.Layer[F[B, D], F[B, K]]:
    return nn.Sequential(nn.Linear(d, 64), nn.Tanh(), nn.Linear(32, k))  # error: tensor-shape


def wrong_width(d: D, k: K) -> nn.Layer[F[B, D], F[B, K]]:
    return nn.Linear(d, k + 1)  # error: tensor-shape


def predict(net: nn.Layer[F[B, D], F[B, K]], x: F[B, D]) -> F[B, K]:
    return net(x)


def made_by_a_function(x: F[N, L[4]], y: F[N]) -> None:
    net = mlp(4, 1, (8, 8))
    assert_type(net(x), F[N, L[1]])
    assert_type(net(x[:2]), F[L[2], L[1]])
    assert_type(predict(net, x), F[N, L[1]])
    _: nn.Layer[F[L[3], L[4]], F[L[3], L[1]]] = net
    net(x) - y  # error: tensor-broadcast
    net(x.T)  # error: tensor-shape


def summed_in_a_loop(xs: list[F[B, D]]) -> F[D]:
    total, loss, count = 0, 0.0, 0
    for x in xs:
        if len(x) < 2:
            continue
        total += x.sum(axis=0)
        for row in x:
            loss = 0.9 * loss + row.sum()
        count += len(x)
    loss.backward()
    assert_type(count, int)
    total @ xs[0]  # error: tensor-shape
    return total / count


def evens(x: F[N]) -> F[Div[N, L[2]]]:
    return x[::2]


def halved(x: F[B, L[3], H, H]) -> F[B, L[8], Div[H, L[2]], Div[H, L[2]]]:
    return nn.Conv2d(3, 8, 3, stride=2, padding=1)(x)


def not_padded(x: F[B, L[3], H, H]) -> F[B, L[8], Div[H, L[2]], Div[H, L[2]]]:
    return nn.Conv2d(3, 8, 3, stride=2)(x)  # error: return-value


def one_error(x: F[B, D], y: Tensor[tt.int64, Shape[B]]) -> float:
    return (x.argmax(axis=0) == y).mean().item()  # error: tensor-shape


def down(x: F[B, D, H]) -> F[B, D, Div[H, L[2]]]:
    return x[..., ::2]


def up(x: F[B, D, H]) -> F[B, D, Mul[L[2], H]]:
    return tt.repeat(x, 2, axis=-1)


def down_and_up(x: F[B, D, H]) -> F[B, D, H]:
    assert_type(nn.functional.interpolate(down(x), scale_factor=2), F[B, D, H])
    assert_type(up(up(down(down(x)))), F[B, D, H])
    exact: F[B, D, Mul[L[2], Div[H, L[2]]]] = up(down(x))
    tt.concat([x, up(down(down(exact)))], axis=1)  # error: tensor-shape
    return up(down(x))


def embedded(t: F[B], d: D) -> F[B, D]:
    angles = t[:, None] * tt.arange(d // 2)
    if d > 64:
        return tt.concat([angles[:, ::2], angles[:, ::2]], axis=-1)  # error: return-value
    return tt.concat([angles.sin(), angles.cos()], axis=-1)


class Residual(nn.Module, Generic[D, K]):
    def __init__(self, d: D, k: K, is_same: bool) -> None:
        self.unpadded = nn.Identity() if is_same else nn.Conv1d(d, k, 3)
        if is_same:
            self.skip = nn.Identity()
        else:
            self.skip = nn.Conv1d(d, k, 1)

    def __call__(self, x: F[B, D, L[8]], y: F[B, K, L[8]]) -> None:
        assert_type(y + self.skip(x), F[B, K, L[8]])
        y + self.unpadded(x)  # error: tensor-shape


def either_on_the_right(x: F[B, D], y: F[B, D] | F[L[1], D], w: F[D, K] | F[D, N]) -> None:
    assert_type(x - y, F[B, D])
    assert_type(x < y, Mask[B, D])
    assert_type((x @ w).sum(axis=1), F[B])
    x.T + y  # error: tensor-shape


def count(x: F[B, D]) -> B:
    assert_type(len(x) + 1, int)
    return len(x)


def as_in_pytorch(x: F[B, D]) -> None:
    x.max(1)  # error: call-overload


def python_classes_as_dtypes(x: F[B, D]) -> None:
    assert_type(x.astype(float), Tensor[tt.float64, Shape[B, D]])
    assert_type(x.sum(axis=0, dtype=float), Tensor[tt.float64, Shape[D]])
    assert_type(tt.zeros(2, dtype=complex), Tensor[tt.complex128, Shape[L[2]]])
    assert_type(tt.ones_like(x, dtype=int), Ints[B, D])
    assert_type(tt.ones_like(x, dtype=bool), Mask[B, D])
    assert_type(tt.full((2,), 0.5), F[L[2]])


class Logged(tt.optim.SGD):
    def step(self) -> None:
        super().step()


def pytorchs_options(x: F[B, D, L[8], L[6]], optimizer: tt.optim.Adam) -> None:
    assert_type(nn.functional.relu(x, inplace=True), F[B, D, L[8], L[6]])
    assert_type(nn.functional.dropout(x, 0.1, True, True), F[B, D, L[8], L[6]])
    assert_type(nn.functional.interpolate(x, 3, mode="area"), F[B, D, L[3], L[3]])
    halved = nn.functional.interpolate(x, scale_factor=0.5, mode="bilinear", antialias=True)
    assert_type(halved, F[B, D, L[4], L[3]])
    assert_type(nn.Identity(64, unused=True)(x), F[B, D, L[8], L[6]])
    optimizer.step(lambda: x.sum())
