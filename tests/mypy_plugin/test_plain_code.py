"""Code without tensors gets the verdict that it gets from mypy alone."""

from tests.mypy_plugin import harness
from tests.mypy_plugin.harness import CONFIG, found, marked

DEFAULTS = """\
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

N = TypeVar("N", bound=int)

def port(number: N = 80) -> N:  # error: assignment
    return number

def pair(ends: tuple[N, N] = (1, 2)) -> None: ...  # error: assignment

@dataclass
class Range(Generic[N]):
    low: N = 0  # error: assignment
    high: N = field(default=9)  # error: assignment

class Slot(NamedTuple, Generic[N]):
    place: N = 0  # error: assignment
"""
# Something for each name that the plugin claims.
CLAIMED = """\
import ctypes, dataclasses, enum, functools, sys
from typing import Annotated, Any, Generic, Literal, NoReturn, TypeVar, assert_type, reveal_type
import mypy_extensions
import user

N = TypeVar("N", bound=int)

@dataclasses.dataclass
class Range(Generic[N]):
    low: N
    high: N

def port(number: N | None = None) -> list[N]:
    return []

class Port(int): ...

class Table(mypy_extensions.TypedDict, total=False):
    rows: int

@dataclasses.dataclass
class Span(Generic[N]):
    whole: Range[N]

    def grown(self, by: N) -> N:
        return by

class Longer(Span[Port]):
    def grown(self, by: Port) -> Port:
        return super().grown(3)

def returns(whole: Range[N], anything: Any, case: int) -> Range[N]:
    if case == 0:
        return anything
    if case == 1:
        return Range(1, 2)
    if case == 2:
        return print()
    if case == 3:
        return (
            whole.low
        )
    if case == 4:
        return ""  # type: ignore[return-value]
    return Range(whole.high, whole.low)

def never() -> Annotated[NoReturn, "exits"]:
    return sys.exit()

def nothing(whole: Range[int]) -> Annotated[None, "prints"]:
    return print(whole)

def pairs(size: N, rows: list[int]) -> Annotated[tuple[list[float], N], "both"]:
    assert_type(len(rows), int)
    assert_type(size, int)
    return ([], size) if rows else ([1], 2)

def powers(n: int, two: Literal[2], either: int | bool, size: N, x: float) -> None:
    reveal_type((n ** 30, n ** -30, n ** n, two ** 30, two ** -30, either ** 30, size ** 30))
    reveal_type((x ** x, 2 ** x, 30 ** n, pow(x, x), n * 2 + 1, 4 // two))

def containers(size: N, pairs: list[tuple[int, str]], table: Table) -> None:
    reveal_type(([size, 3], [Range(1, 2), Range(Port(1), Port(2))], sum([size]), abs(size)))
    reveal_type((zip(*pairs), tuple(p for p in pairs[0]), [*enumerate(reversed(pairs))]))
    reveal_type((len(pairs), table.pop("rows", ""), table.setdefault("rows", "")))
    found = []
    found.append(size)
    found.append("")
    names = {}
    names["a"] = 1
    reveal_type((found[0], names.pop("a")))

def records(span: Span[Port], count: Annotated[int, "n"], cls: type[N]) -> None:
    reveal_type((port(), Range(), Span(), Span[Port](), dataclasses.replace(span.whole, low=1)))
    reveal_type((functools.partial(port, 3)(), (ctypes.c_int * 2)()[0], count))

    class Mode(enum.Enum):
        FAST = 1

        class Inner(enum.Enum):
            SLOW = 2

    mode: Literal[Mode.FAST] = Mode.FAST
    inner: Literal[Mode.Inner.SLOW]
    wrong: Mode.FAST
    reveal_type((mode.value, mode.name))
"""
USER = "import typedtensor as tt\nx = tt.ones(3)\n"


def test_mypy_says_the_same_with_the_plugin_as_without(tmp_path):
    def output(folder, sources, config):
        harness.write(folder, sources, config)
        return sorted(
            harness.run(folder, "mypy", "--no-error-summary", *harness.files(sources)).splitlines()
        )

    sources = {"defaults": DEFAULTS, "claimed": CLAIMED, "user": ""}
    (alone := tmp_path / "alone").mkdir()
    expected = output(alone, sources, CONFIG.replace("plugins = typedtensor.mypy_plugin", ""))
    assert sum("Revealed type" in line for line in expected) == CLAIMED.count("reveal_type(")
    harness.copy_cache(tmp_path)
    # Most hooks wake only once some module has imported the library.
    assert output(tmp_path, {**sources, "user": USER}, CONFIG) == expected


def test_settings_have_defaults_for_as_long_as_tensor_code_imports_them(tmp_path):
    harness.copy_cache(tmp_path)
    for imports, expected in (
        ("", marked(DEFAULTS)),
        ("import presets\n", set()),
        ("", marked(DEFAULTS)),
    ):
        sources = {"defaults": DEFAULTS, "presets": "import defaults\n", "user": imports + USER}
        harness.write(tmp_path, sources)
        output = harness.run(tmp_path, "mypy", "--output=json", *harness.files(sources))
        assert found(harness.parse(sources, output)["defaults"]) == expected
