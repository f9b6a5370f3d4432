"""The plugin says the same however mypy is run, and whatever runs beside it."""

import pytest

import typedtensor as tt
from tests.mypy_plugin import harness
from tests.mypy_plugin.harness import CONFIG, check, found, marked

# It imports nothing of the library, which a warm run then checks it without.
CONFIGURATION = """\
from dataclasses import dataclass
from typing import Generic, TypeVar

D = TypeVar("D", bound=int)
H = TypeVar("H", bound=int)

@dataclass
class Config(Generic[D, H]):
    width: D
    heads: H = 2

def columns(count: D = 16) -> D:
    return count
"""
MODEL = """\
from typing import Final, Generic, TypeVar
import typedtensor as tt
from typedtensor import Mul, Shape, Tensor, float32, nn
from configuration import Config

B = TypeVar("B", bound=int)
D = TypeVar("D", bound=int)
H = TypeVar("H", bound=int)
WIDTH: Final = 8

class Net(nn.Module, Generic[D, H]):
    def __init__(self, config: Config[D, H]) -> None:
        wide = config.width * config.heads
        self.up = nn.Linear(config.width, wide)
        self.wide = wide

    def parts(self, x: Tensor[float32, Shape[B, D]]) -> Tensor[float32, Shape[B]]:
        found = [x]
        found.append(self.up(x))
        tt.concat(found, axis=1) @ tt.ones(self.wide)  # error: tensor-shape
        return found[1] @ tt.ones(self.wide)

    def __call__(self, x: Tensor[float32, Shape[B, D]]) -> Tensor[float32, Shape[B, Mul[D, H]]]:
        kept = x[x[:, 0] > 0]
        x = x + kept
        x @ x  # error: tensor-shape
        return self.up(x)

class Plain(nn.Module):
    def __init__(self, width: int) -> None:
        self.up = nn.Linear(width, 2 * width)

    def __call__(self, x: Tensor[float32, Shape[B, D]]) -> Tensor[float32, Shape[B, D]]:
        tt.ones(Config(WIDTH).heads)
        return self.up(x)  # error: return-value

def square(x: Tensor[float32, Shape[B, D]]) -> Tensor[float32, Shape[B, B]]:
    tt.ones(Config(WIDTH).heads)
    assert x.shape[0] == x.shape[1]
    return x
"""
MAIN = """\
import typedtensor as tt
from configuration import Config, columns
from model import WIDTH, Net

def main() -> None:
    net = Net(Config(WIDTH))
    rows = 2 + 3
    y = net(tt.ones((rows, WIDTH)))
    y @ net.up.weight
    y + tt.ones((5, 16))
    y + tt.ones(columns())
    y.sum(axis=1) - y[:, :1]  # error: tensor-broadcast
    net(y)  # error: tensor-shape
"""
PROGRAM = {"configuration": CONFIGURATION, "model": MODEL, "main": MAIN}
# Each edit changes the length, or mypy may overlook one made within a second of the last.
EDITED = {
    "configuration": CONFIGURATION.replace("D = 16", "D = 2 * 10"),
    "model": MODEL.replace("Final = 8", "Final = 10"),
    "main": MAIN.replace("(5, 16))", "(5, 16))  # error: tensor-shape"),
}


def assert_as_marked(sources, errors):
    assert {name: found(errors[name]) for name in sources} == {
        name: marked(source) for name, source in sources.items()
    }


def test_a_warm_cache_gives_what_a_cold_one_does(tmp_path):
    harness.copy_cache(tmp_path)
    touched = {**PROGRAM, "main": MAIN + "# Only this module is checked again.\n"}
    for sources in (PROGRAM, touched, EDITED):
        harness.write(tmp_path, sources)
        output = harness.run(tmp_path, "mypy", "--output=json", *harness.files(sources))
        assert_as_marked(sources, harness.parse(sources, output))


def test_the_daemon_follows_edits(tmp_path):
    def errors_after(sources):
        harness.write(tmp_path, sources, CONFIG.replace("follow_imports = silent", ""))
        arguments = ("run", "--timeout=120", "--", "--output=json", *harness.files(sources))
        return harness.parse(sources, harness.run(tmp_path, "mypy.dmypy", *arguments))

    other_rows = {**PROGRAM, "main": EDITED["main"].replace("2 + 3", "2 + 30")}
    try:
        for sources in (PROGRAM, EDITED, other_rows, PROGRAM):  # the last edits only `main`
            assert_as_marked(sources, errors_after(sources))
        # A new default reaches a caller that is not edited.
        for edit, count in ((("H = 2", "H = 20"), 2), (("D = 16", "D = 4 + 1"), 1)):
            errors = errors_after({**PROGRAM, "configuration": CONFIGURATION.replace(*edit)})
            assert len(found(errors["main"]) - marked(MAIN)) == count
    finally:
        harness.run(tmp_path, "mypy.dmypy", "stop")


def test_parallel_workers():
    assert_as_marked(PROGRAM, check(PROGRAM, "--num-workers=2"))


SETTINGS = """\
import pydantic
import typedtensor as tt
from configuration import Config
from model import Net

class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True)
    width: int

class Sizes[D: int, H: int](pydantic.BaseModel):
    width: D = 8
    heads: H = pydantic.Field(default=2, gt=0)

def main(settings: Settings) -> None:
    Sizes()
    settings.width = 3  # error: misc
    Settings()  # error: call-arg
    Net(Config(settings.width, 2))(tt.ones((5, 8)))
    tt.ones((settings.width, 2)) + tt.ones(3)  # error: tensor-shape
"""
NEW_SYNTAX = """\
from typing import Literal, assert_type
from jaxtyping import Float
import typedtensor as tt
from typedtensor import Add, Shape, Tensor, float32, nn

type Vector[N: int] = Tensor[float32, Shape[N]]
type Longer[N: int] = Vector[Add[N, Literal[1]]]

def grow[N: int](x: Vector[N]) -> Longer[N]:
    return tt.concat([x, x[:1]])

def last[*Ts, N: int](x: Tensor[float32, Shape[*Ts, N]]) -> Tensor[float32, Shape[*Ts]]:
    return x[..., -1]

class Net[D: int](nn.Module):
    def __init__(self, width: D = 4) -> None:
        self.out = nn.Linear(width, width + 1)

    def __call__(self, x: Vector[D]) -> Longer[D]:
        return self.out(x)

def eye[N: int](n: N = 3) -> Tensor[float32, Shape[N, N]]:
    return tt.eye(n)

assert_type(eye()[0], Vector[Literal[3]])
four: Longer[Literal[3]] = grow(tt.ones(3))
assert_type(Net()(four), Vector[Literal[5]])
assert_type(last(tt.ones((2, 3))), Vector[Literal[2]])
Net(3)(four)  # error: tensor-shape

type Pose = Float[Tensor, "joints 3"]

def centres(clip: Float[Pose, "frames"]) -> Float[Tensor, "frames 3"]:
    return clip.mean(1)

centres(tt.ones((7, 3)))  # error: tensor-shape
"""


def test_beside_pydantic_and_in_the_syntax_of_python_312():
    """In one run, since either option makes mypy check the library anew."""
    pytest.importorskip("pydantic")
    sources = {**PROGRAM, "settings": SETTINGS, "new": NEW_SYNTAX}
    config = CONFIG.replace("plugins = ", "plugins = pydantic.mypy, ")
    assert_as_marked(sources, check(sources, "--python-version=3.12", config=config))


def test_plain_code_is_untouched_and_no_method_is_lost_in_an_import_cycle():
    plain = """\
import dataclasses, enum, functools
from typing import Generic, TypeVar, assert_type

N = TypeVar("N", bound=int)

@dataclasses.dataclass
class Box(Generic[N]):
    value: N

class Colour(enum.Enum):
    RED = 1

def larger(a: N, b: N) -> N:
    return max(a, b)

box = Box(3)
box.value = larger(4, 5)
assert_type(Colour.RED.value + 1, int)
dataclasses.replace(box, other=1)  # error: call-arg
functools.partial(larger, 1)("b")  # error: arg-type
"""
    methods = [
        name
        for name in dir(tt.Tensor)
        if name[0] != "_" and callable(getattr(tt.Tensor, name, None))
    ]
    uses = "".join(f"    x.{name}.no_such_attribute  # error: attr-defined\n" for name in methods)
    sources = {
        "plain": plain,
        "methods": f"import typedtensor as tt\ndef f(x: tt.Tensor) -> None:\n{uses}",
    }
    assert_as_marked(sources, check(sources))
