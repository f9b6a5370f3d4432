"""`checked` on classes, coroutines and generators, all with postponed annotations."""

from __future__ import annotations

import asyncio
import inspect
import sys
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, NewType, Self, TypeVar

import pytest
from beartype.roar import BeartypeCallHintParamViolation as BadArgument
from beartype.roar import BeartypeCallHintReturnViolation as BadResult

import typedtensor as tt
from typedtensor import Shape, Tensor, float32

N = TypeVar("N", bound=int)
Batch = NewType("Batch", int)
Vector = Tensor[float32, Shape[N]]
TWO, THREE = tt.zeros((2,)), tt.zeros((3,))


@tt.checked
class Holder(Generic[N]):
    def __init__(self, x: Vector[N], y: Vector[N]) -> None:
        self.x = x

    def same(self, x: Vector[N], other: Holder[N] | None = None) -> Self:
        return other or self

    @classmethod
    def make(cls, x: Vector[N], n: N) -> Holder[N]:
        return cls(x, x)

    @staticmethod
    def list(x: Vector[N]) -> list[Vector[N]]:
        return [x, TWO]

    @property
    def size(self) -> int:
        return "many"

    @cached_property
    def total(self) -> Tensor[float32, Shape[()]]:
        return self.x

    @contextmanager
    def opened(self) -> Iterator[int]:
        yield 1

    def __add__(self, other: object) -> Holder[N]:
        return NotImplemented


@tt.checked
@dataclass(frozen=True, slots=True)
class Sample(Generic[N]):
    x: Vector[N]
    y: Vector[N] = field(default_factory=lambda: TWO)


def test_a_class_has_each_kind_of_method_checked():
    holder = Holder.make(TWO, 2)
    assert holder.same(THREE) is holder  # sizes are bound per call, not per instance
    assert len(Holder.list(TWO)) == 2
    with holder.opened() as value:
        assert value == 1
    assert holder.__add__(1) is NotImplemented
    for call in (lambda: Holder(TWO, THREE), lambda: Holder.make(TWO, 3), lambda: holder.same(1)):
        with pytest.raises(BadArgument):
            call()
    for call in (lambda: Holder.list(THREE), lambda: holder.size, lambda: holder.total):
        with pytest.raises(BadResult):
            call()


def test_fields_are_checked_together():
    assert Sample(THREE, y=THREE).y is THREE
    with pytest.raises(BadArgument, match='"y" has shape'):
        Sample(TWO, THREE)
    with pytest.raises(BadArgument, match='"y" has shape'):
        Sample(THREE)

    @tt.checked
    class Row(NamedTuple):
        x: Vector[N]
        y: Vector[N]

    assert Row(TWO, TWO).x is TWO
    with pytest.raises(BadArgument):
        Row(TWO, THREE)


@pytest.mark.parametrize("slots", [False, True])
def test_checked_may_stand_below_dataclass(slots):
    @dataclass(slots=slots)
    @tt.checked
    class Pair:
        x: Vector[N]
        y: Vector[N]
        length: InitVar[int]

        def __post_init__(self, length):
            self.y = self.y[:length]

    assert Pair(TWO, THREE, 2).y.shape == (2,)
    with pytest.raises(BadArgument, match='"y" has shape'):
        Pair(TWO, THREE, 3)


def test_a_class_that_never_becomes_a_dataclass_keeps_its_own_hook():
    @tt.checked
    class Plain:
        x: Vector[N]

        def __post_init__(self):
            self.x = TWO

    (plain := Plain()).__post_init__()
    assert plain.x is TWO


def test_a_generic_record_binds_its_sizes():
    @tt.checked
    def total(sample: Sample[N], weights: Vector[N]) -> float:
        return float(sample.x @ weights)

    assert total(Sample(TWO), TWO) == 0
    with pytest.raises(BadArgument, match='N is 2 from argument "sample"'):
        total(Sample(TWO), THREE)


def test_local_and_later_names_are_found():
    def define():
        K = TypeVar("K", bound=int)

        class Local:
            @tt.checked
            def pair(self, x: Vector[K], y: Later[K]) -> Local:
                return self

        Later = Vector  # noqa: F841, RUF100
        return Local()

    local = define()
    assert local.pair(TWO, TWO) is local
    with pytest.raises(BadArgument):
        local.pair(TWO, THREE)


def test_a_name_that_is_never_defined_is_an_error():
    @tt.checked
    def function(x: Missing): ...  # noqa: F821

    with pytest.raises(NameError, match=r"argument \"x\" of .*function.*'Missing'"):
        function(1)


def test_interleaved_coroutines_keep_their_own_sizes():
    @tt.checked
    async def echo(x: Vector[N], result) -> Vector[N]:
        await asyncio.sleep(0)
        return result

    async def both():
        return await asyncio.gather(echo(TWO, TWO), echo(THREE, THREE))

    assert inspect.iscoroutinefunction(echo)
    assert [x.shape for x in asyncio.run(both())] == [(2,), (3,)]
    with pytest.raises(BadResult):
        asyncio.run(echo(TWO, THREE))


@tt.checked
def relay(x: Vector[N], log) -> Generator[Vector[N], Vector[N] | str, Vector[N]]:
    try:
        while (sent := (yield x)) is not None:
            x = THREE if isinstance(sent, str) else sent
    except KeyError:
        yield x
    finally:
        log.append("closed")
    return log[0]


def test_generators_are_checked_at_each_step():
    def started(log):
        generator = relay(TWO, log)
        assert next(generator) is TWO
        return generator

    assert inspect.isgeneratorfunction(relay)
    assert started([]).send(TWO) is TWO
    assert started([]).throw(KeyError()) is TWO
    assert len(list(relay(TWO, [TWO]))) == 1
    with pytest.raises(BadResult, match="the result"):
        list(relay(TWO, [THREE]))
    with pytest.raises(BadArgument, match="the sent value"):
        started([]).send(THREE)
    log = []
    with pytest.raises(BadResult, match="the yielded value"):
        started(log).send("grow")
    assert log == ["closed"]


def test_batches_may_differ_in_a_named_axis():
    @tt.checked
    def batches(*pairs) -> Iterator[tuple[Vector[Batch], Vector[Batch]]]:
        yield from pairs

    assert len(list(batches((THREE, THREE), (TWO, TWO)))) == 2
    with pytest.raises(BadResult):
        list(batches((THREE, TWO)))


def test_asynchronous_generators():
    @tt.checked
    async def stream(x: Vector[N], last) -> AsyncGenerator[Vector[N], None]:
        yield x
        yield last

    async def collect(last):
        return [x async for x in stream(TWO, last)]

    assert len(asyncio.run(collect(TWO))) == 2
    with pytest.raises(BadResult):
        asyncio.run(collect(THREE))


def test_asynchronous_generators_take_what_is_sent_and_thrown():
    @tt.checked
    async def echo(x: Vector[N]) -> AsyncGenerator[Vector[N], Vector[N]]:
        while True:
            with suppress(KeyError):
                x = yield x

    async def converse():
        generator = echo(TWO)
        assert await anext(generator) is await generator.athrow(KeyError()) is TWO
        await generator.asend(THREE)

    with pytest.raises(BadArgument, match="the sent value"):
        asyncio.run(converse())


def test_what_cannot_be_checked_is_refused():
    def numbers() -> int:
        yield 1

    with pytest.raises(TypeError, match="a generator returns an Iterator, not int"):
        tt.checked(numbers)
    with pytest.raises(TypeError, match="a function or a class, not 3"):
        tt.checked(3)


PEP_695 = """
type Grid[*Axes, W: int] = Tensor[float32, Shape[*Axes, W]]

@tt.checked
def add[F: tt.Floating, K: int](x: Tensor[F, Shape[K]], y: Grid[K]) -> Grid[K]:
    return x

class Scale[K: int]:
    @tt.checked
    def apply[*Rest](self, x: Grid[*Rest, K], y: Grid[K]) -> Grid[*Rest, K]:
        return x

@tt.checked
class Box[K: int]:
    def __init__(self, x: Grid[K], y: Grid[K]): ...
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameter syntax came with 3.12")
@pytest.mark.parametrize("first_line", ["", "from __future__ import annotations"])
def test_type_parameter_syntax(first_line):
    names = dict(globals())
    exec(compile(first_line + PEP_695, "<test>", "exec", dont_inherit=True), names)
    for function in (names["add"], names["Scale"]().apply, names["Box"]):
        function(TWO, TWO)
        with pytest.raises(BadArgument, match="K is 2"):
            function(TWO, THREE)
