# ruff: noqa: B008
import enum
from dataclasses import InitVar, dataclass, field, replace
from typing import Final, Generic, NamedTuple, NewType, Optional, assert_type
from typing import Literal as L

from common import F64, B, D, F, H, K, N, R
from typing_extensions import TypeVar

import typedtensor as tt
from typedtensor import Div, Mul, Shape, Tensor, float32, float64, int64, nn

WIDTH: Final = 16
HEADS = 2
Steps = NewType("Steps", int)
Eight = TypeVar("Eight", bound=int, default=L[8])


def filled(n: N = 3, *, d: D = 2 * WIDTH, dtype: type[R] = float32) -> Tensor[R, Shape[N, D]]:
    assert_type(n, N)
    return tt.ones((n, d), dtype=dtype)


@tt.checked
def image(size: tuple[H, K] = (28, 14), heads: N = HEADS) -> F[N, H, K]:
    return tt.zeros((heads, *size))


def first(x: F[N], count: N = 3) -> F[N]:
    return x[:count]


def optional(n: N | None = 3, k: Optional[K] = None, h: H | str = "auto") -> F[N]:  # noqa: UP045
    return tt.ones(n or 1)


def named(n: N = Steps(3), k: K = int("4"), e: Eight = 8) -> F[N, K, Eight]:
    def inner(m: H = n) -> F[H]:
        return tt.ones(m)

    assert_type(inner(), F[N])
    return tt.ones((n, k, e))


def no_size(n: N = "3") -> None: ...  # error: arg-type
def no_none(n: N = None) -> None: ...  # error: assignment
def no_float(dtype: type[R] = int64) -> None: ...  # error: arg-type


def functions(five: F[L[5]], options: dict[str, int]) -> None:
    assert_type(filled(), F[L[3], L[32]])
    assert_type(filled(5, dtype=float64), F64[L[5], L[32]])
    assert_type(filled(d=1), F[L[3], L[1]])
    assert_type(image(), F[L[2], L[28], L[14]])
    assert_type(image((4, 5)), F[L[2], L[4], L[5]])
    assert_type(first(five, 5), F[L[5]])
    assert_type(optional(), F[L[3]])
    assert_type(named()[:, 0], F[Steps, L[8]])
    named()[0, :, 0] + five
    optional(**options) + five
    first(five)  # error: tensor-shape


@dataclass(frozen=True)
class Config(Generic[D, H, K]):
    width: D = WIDTH
    heads: H = field(default=4, repr=False)
    classes: InitVar[K] = 10
    rate: float = 0.1


@dataclass(frozen=True)
class Deeper(Config[D, L[4], L[10]], Generic[D, N]):
    layers: N = 6


class Window(NamedTuple, Generic[N]):
    length: N = 7
    step: int = 1


class NoRecord(Generic[N]):
    size: N = 3  # error: assignment


@dataclass
class NoParameter(Generic[N]):
    size: N = field(default=3, init=False)  # error: assignment


class Net(nn.Module, Generic[D, K]):
    def __init__(self, width: D = 64, classes: K = 10) -> None:
        self.width = width
        self.out = nn.Linear(width, classes)

    def __call__(self, x: F[B, D]) -> F[B, K]:
        return self.out(x)

    def sample(self, count: N = 1) -> F[N, D]:
        return tt.randn((count, self.width))

    def widen(self, width: D = 64) -> None: ...


class Narrow(Net[L[8], L[10]]):
    def __init__(self) -> None:
        super().__init__(8)
        super().__init__()  # error: tensor-shape


def classes(x: F[B, L[64]]) -> None:
    assert_type(Config(), Config[L[16], L[4], L[10]])
    assert_type(Config(heads=8).heads, L[8])
    assert_type(Deeper(), Deeper[L[16], L[6]])
    assert_type(Window(), Window[L[7]])
    assert_type(Window(5)._replace(step=2), Window[L[5]])
    assert_type(Net()(x), F[B, L[10]])
    assert_type(Net(8).sample(), F[L[1], L[8]])
    assert_type(Net[L[64], L[10]](), Net[L[64], L[10]])
    _: Net[int, int] = Net()
    Net().widen()
    Net(8).widen()  # error: tensor-shape
    Net(classes=3)(x.T)  # error: tensor-shape
    Net[L[8], L[10]]()  # error: tensor-shape


def local_names() -> None:
    class Mode(enum.Enum):
        FAST = 1

    _: L[Mode.FAST] = Mode.FAST


@dataclass(frozen=True)
class Sizes(Generic[D, H]):
    width: D = 64
    heads: H = 4
    layers: int = 2

    @property
    def hidden(self) -> Mul[L[4], D]:
        return 4 * self.width

    def head(self) -> Div[D, H]:
        return self.width // self.heads

    def wrong(self) -> Mul[L[4], D]:
        return self.width + 4  # error: return-value


@dataclass
class Training(Generic[D, H, K, N]):
    model: Sizes[D, H] = field(default_factory=Sizes)
    teacher: Sizes[K, N] = Sizes(128)


class Model(nn.Module, Generic[D, H]):
    def __init__(self, sizes: Sizes[D, H] = Sizes()) -> None:
        self.up = nn.Linear(sizes.width, sizes.hidden)

    def __call__(self, x: F[B, D]) -> F[B, D]:
        return x


@dataclass
class Table(Generic[N]):
    rows: N
    values: F[N]


def no_record(sizes: Sizes[D, H] = Window()) -> None: ...  # error: arg-type


def records_as_defaults(x: F[B, L[64]]) -> None:
    assert_type(Model().up, nn.Linear[L[64], L[256]])
    assert_type(Model(Training().model), Model[L[64], L[4]])
    Model(Training().teacher)(x)
    Model()(x.T)  # error: tensor-shape


def replaced(table: Table[L[3]]) -> None:
    assert_type(replace(Sizes(heads=8), layers=3), Sizes[L[64], L[8]])
    assert_type(replace(Sizes(heads=8), width=2 * 64), Sizes[L[128], L[8]])
    assert_type(replace(table, rows=5, values=tt.ones(5)), Table[L[5]])
    replace(Sizes(), width=3, depth=1)  # error: call-arg
    replace(table, rows=5)  # error: arg-type
    replace(table, rows=5, values=tt.ones(4))  # error: tensor-shape


def presets(name: str, x: F[B, L[8]]) -> None:
    known = {"small": Sizes(8), "medium": Sizes(16), "large": Sizes(32)}
    assert_type(known[name].heads, L[4])
    for model in nn.ModuleList([Model(Sizes(8)), Model(known[name]), Model()]):
        model(x)
    _: list[Sizes[L[8], L[4]]] = [Sizes(4), Sizes(8)]  # error: list-item
