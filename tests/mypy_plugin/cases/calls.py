# ruff: noqa: B015
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, ParamSpec, TypedDict, TypeVar, assert_type, overload
from typing import Literal as L

from common import F64, S2, B, D, F, H, K, Mask, N, R, S, T, Ts

import typedtensor as tt
from typedtensor import Add, Broadcast, Div, Mul, Shape, Tensor, float32, float64, nn

P = ParamSpec("P")
X = TypeVar("X")


def project(x: F[B, D], w: F[D, K], bias: F[K] | None = None) -> F[B, K]:
    return x @ w if bias is None else x @ w + bias


def joined(a: F[N], b: F[K]) -> F[Add[N, K]]:
    return tt.concat([a, b])


def halved(x: F[Mul[L[2], N]]) -> F[N]:
    return x.reshape(-1, 2).sum(axis=1)


def identity(n: N) -> F[N, N]:
    return tt.eye(n)


def pooled(x: Tensor[R, Shape[*Ts, D]]) -> Tensor[R, Shape[*Ts]]:
    return x.mean(axis=-1)


def added(a: Tensor[R, S], b: Tensor[R, S2]) -> Tensor[R, Broadcast[S, S2]]:
    return a + b


def filled(shape: S, dtype: type[R]) -> Tensor[R, S]:
    return tt.ones(shape, dtype=dtype)


def total(items: Sequence[F[N]], *more: F[N]) -> F[N]:
    return tt.stack([*items, *more]).sum(axis=0)


def functions(x: F[L[2], L[3]], w: F[L[3], L[4]], v: F[L[4]], wide: F64[L[4]], n: N) -> None:
    assert_type(project(x, w), F[L[2], L[4]])
    assert_type(project(w=w, x=x, bias=v), F[L[2], L[4]])
    assert_type(project(*(x, w)), F[L[2], L[4]])
    assert_type(joined(*x), F[L[6]])
    assert_type(joined(v, x[0]), F[L[7]])
    assert_type(halved(v), F[L[2]])
    assert_type(identity(n + 1), F[Add[N, L[1]], Add[N, L[1]]])
    assert_type(pooled(wide), F64[()])
    assert_type(added(w, v), F[L[3], L[4]])
    assert_type(filled((n, 2), float64), F64[N, L[2]])
    assert_type(total([v, v], v), F[L[4]])
    project(w, x)  # error: tensor-shape
    project(x, w, x[0])  # error: tensor-shape
    project(x, v)  # error: tensor-shape
    project(x, w, wide)  # error: tensor-dtype
    project(x, "w")  # error: arg-type
    halved(x[0])  # error: tensor-shape
    identity("3")  # error: arg-type
    added(x, v)  # error: tensor-shape
    added(v, wide)  # error: tensor-dtype
    total([v, x[0]])  # error: tensor-shape
    total([v], x[0])  # error: tensor-shape


def swapped_names(x: F[D, B], w: F[B, T]) -> F[D, T]:
    return project(x, w)


def recursive(x: F[B, D], depth: int) -> F[B, D]:
    return recursive(x.T, depth - 1).T if depth else x


def nested(x: F[B, D]) -> F[Add[D, D]]:
    def twice(row: F[N]) -> F[Mul[L[2], N]]:
        return joined(row, row)

    return twice(x[0])


def logged(function: Callable[P, X]) -> Callable[P, X]:
    return functools.wraps(function)(lambda *args, **options: function(*args, **options))


@logged
@tt.checked
def decorated(a: F[N], b: F[N]) -> F[Add[N, N]]:
    return joined(a, b)


@overload
def flexible(x: F[N]) -> F[Add[N, L[1]]]: ...
@overload
def flexible(x: F[N, N]) -> F[N]: ...
def flexible(x: Tensor) -> Tensor:
    return x


def wrapped(three: F[L[3]], four: F[L[4]]) -> None:
    assert_type(decorated(three, three), F[L[6]])
    assert_type(flexible(three), F[L[4]])
    assert_type(flexible(identity(2)), F[L[2]])
    decorated(three, four)  # error: tensor-shape


@dataclass(frozen=True)
class Config(Generic[D, H]):
    width: D
    heads: H
    layers: int = 1


class Attention(nn.Module, Generic[D, H]):
    def __init__(self, config: Config[D, H]) -> None:
        self.head = tt.dim(config.width // config.heads)
        self.qkv = nn.Linear(config.width, 3 * config.width)

    def __call__(self, x: F[B, D]) -> F[B, Mul[L[3], D]]:
        return self.qkv(x)


class Doubled(Attention[L[8], L[2]]):
    def twice(self, x: F[B, L[8]]) -> F[B, L[24]]:
        return 2 * super().__call__(x)


class Base(Generic[D]):
    def __init__(self, width: D) -> None:
        self.width = width

    def fold(self, x: F[Mul[L[2], D]]) -> F[D]:
        return x[: self.width]


class Derived(Base[Mul[L[2], K]]):
    def __init__(self, half: K) -> None:
        super().__init__(2 * half)
        super().__init__(3 * half)  # error: arg-type

    def twice(self, x: F[Mul[L[2], K]]) -> F[Mul[L[2], K]]:
        super().fold(x)  # error: tensor-shape
        return super().fold(joined(x, x))


def from_a_list(x: F[L[6]]) -> F[L[3]]:
    functions = [halved]
    return functions[0](x)


class Batch(TypedDict, Generic[N]):
    x: F[N]


def unpacked(batch: Batch[N]) -> F[Add[N, N]]:
    return joined(batch["x"], batch["x"])


def from_a_dict(batch: Batch[L[3]]) -> None:
    assert_type(unpacked(batch), F[L[6]])


def run(model: Attention[D, H], x: F[B, D]) -> F[B, Mul[D, L[3]]]:
    return model(x)


def run_any(model: Attention[int, int]) -> None: ...


def classes(x: F[B, L[64]], count: int) -> None:
    model = Attention(Config(64, 4))
    assert_type(model, Attention[L[64], L[4]])
    assert_type(model.head, L[16])
    assert_type(model.qkv, nn.Linear[L[64], L[192]])
    assert_type(model(x), F[B, L[192]])
    assert_type(run(model, x), F[B, L[192]])
    assert_type(Config(count, 2 + 2), Config[int, L[4]])
    loose: Config[int, int] = Config(64, 4)
    assert_type(Attention(loose)(x), F[B, int])
    run_any(model)
    model(x.T)  # error: tensor-shape
    run(Attention(Config(32, 4)), x)  # error: tensor-shape


class Pair(NamedTuple, Generic[N]):
    mean: F[N]
    halves: F[Div[N, L[2]]]


def statistics(x: F[B, N]) -> Pair[N]:
    return Pair(x.mean(axis=0), x[0, : x.shape[1] // 2])


def step(state: tuple[F[N], F[N]]) -> tuple[F[N], F[()]]:
    return state[0] + state[1], state[0].sum()


def tuples(x: F[B, L[6]]) -> None:
    mean, halves = statistics(x)
    assert_type(halves, F[L[3]])
    assert_type(statistics(x).halves, F[L[3]])
    assert_type(step((mean, mean)), tuple[F[L[6]], F[()]])
    step((mean, halves))  # error: tensor-shape
    Pair(mean, mean)  # error: tensor-shape


def euler(slope: Callable[[F[N]], F[N]], y: F[N]) -> F[N]:
    return y + 0.1 * slope(y)


def grown(y: F[K]) -> F[Add[K, L[1]]]:
    return tt.concat([y, y[:1]])


def callbacks(y: F[L[3]], m: F[L[3], L[3]]) -> None:
    assert_type(euler(lambda v: m @ v, y), F[L[3]])
    assert_type(euler(tt.sin, y), F[L[3]])
    assert_type(euler(nn.Linear(3, 3), y), F[L[3]])
    euler(nn.Linear(3, 4), y)  # error: tensor-shape
    euler(grown, y)  # error: tensor-shape


Rhs = TypeVar("Rhs")


def below(a: tt.TensorCompare[Rhs, X], b: Rhs) -> X:
    return a.lt(b)


def positive(a: tt.TensorCompare[float, X]) -> X:
    return a.gt(0.0)


def comparing(x: F[L[3], L[1]], y: F[L[4]], gaps: tt.MaskedTensor[float32, Shape[L[4]]]) -> None:
    assert_type(below(x, y), Mask[L[3], L[4]])
    assert_type(below(x, 2.0), Mask[L[3], L[1]])
    assert_type(below(x, gaps), tt.MaskedTensor[tt.bool, Shape[L[3], L[4]]])
    assert_type(positive(gaps), tt.MaskedTensor[tt.bool, Shape[L[4]]])
    below(x.T, y)  # error: tensor-shape


def masked(gaps: tt.MaskedTensor[float32, Shape[B, D]], row: F[D], column: F[B]) -> None:
    assert_type(row + gaps, tt.MaskedTensor[float32, Shape[B, D]])
    assert_type(gaps.sqrt().mean(axis=0), tt.MaskedTensor[float32, Shape[D]])
    assert_type(gaps[0].fill_masked(0.0), F[D])
    assert_type(gaps.T.valid, Mask[D, B])
    assert_type(tt.masked([1.0, None]), tt.MaskedTensor[float32, Shape[L[2]]])
    assert_type(row.with_mask(row > 0), tt.MaskedTensor[float32, Shape[D]])
    project(gaps, identity(2))  # error: arg-type
    gaps > column  # error: tensor-shape
    row += gaps[0]  # error: tensor-dtype


def energy(w: F[D], x: F[N, D]) -> F[()]:
    return (x @ w).sum()


def residuals(w: F[L[3]]) -> F[L[2]]:
    return w[1:] - w[:-1]


def transforms(w: F[L[3]], x: F[B, L[3]]) -> None:
    assert_type(tt.grad(energy)(w, x), F[L[3]])
    assert_type(tt.value_and_grad(energy)(w, x), tuple[F[()], F[L[3]]])
    assert_type(tt.hessian(energy)(w, x), F[L[3], L[3]])
    assert_type(tt.jacobian(residuals)(w), F[L[2], L[3]])
    assert_type(tt.jacobian(grown)(w), F[L[4], L[3]])
    assert_type(tt.jvp(grown, w, w), tuple[F[L[4]], F[L[4]]])
    y, pullback = tt.vjp(grown, w)
    assert_type(pullback(y), F[L[3]])
    slope = tt.grad(energy)
    assert_type(slope(w, x), F[L[3]])
    assert_type(tt.jacobian(lambda v: x @ v)(w), F[B, L[3]])
    assert_type(tt.hessian(lambda v: (v**3).sum())(x), F[B, L[3], B, L[3]])
    assert_type(tt.grad(lambda p: p["a"].sum())({"a": w}), dict[str, F[L[3]]])
    tt.grad(lambda v: (v @ x).sum())(w)  # error: tensor-shape
    tt.grad(lambda v: v * v)(w)  # error: tensor-shape
    pullback(w)  # error: tensor-shape
    slope(w, x.T)  # error: tensor-shape
    tt.grad(energy)(y, x)  # error: tensor-shape


class Decorated(nn.Module, Generic[D]):
    @tt.checked
    def __call__(self, x: F[B, D]) -> F[B, L[1]]:
        return x[:, :1]

    @tt.no_grad()
    def gaps(self, x: Tensor[R, Shape[*Ts, D]], y: F[*Ts]) -> Tensor[R, Shape[*Ts]]:
        return x[..., 0]


def decorated_methods(net: Decorated[L[4]], x: F[B, L[4]], y: F[B]) -> None:
    assert_type(net(x), F[B, L[1]])
    assert_type(net.gaps(x, y), F[B])
    net(x) - y  # error: tensor-broadcast
    net.gaps(x, y[1:])  # error: tensor-shape
