"""`checked` on functions: how names bind, and what a violation says."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple, NewType, Protocol, TypedDict, TypeVar, TypeVarTuple, Union
from typing import Literal as L

import pytest
from beartype.roar import BeartypeCallHintParamViolation as BadArgument
from beartype.roar import BeartypeCallHintReturnViolation as BadResult
from beartype.vale import Is
from typing_extensions import TypeAliasType

import typedtensor as tt
from typedtensor import Add, Broadcast, Div, MaskedTensor, Mul, Shape, Sub, Tensor, float32, nn

N, M = TypeVar("N", bound=int), TypeVar("M", bound=int)
Loose = TypeVar("Loose")
F = TypeVar("F", bound=tt.Floating)
S, S2 = TypeVar("S", bound=tuple[int, ...]), TypeVar("S2", bound=tuple[int, ...])
Ts = TypeVarTuple("Ts")
Length = NewType("Length", int)
Vector, Matrix = Tensor[float32, Shape[N]], Tensor[float32, Shape[N, M]]
Flipped = TypeAliasType("Flipped", Matrix[M, N], type_params=(N, M))
Tree = Union[Vector, list["Tree"]]  # noqa: UP007


class Row(NamedTuple):
    x: Vector
    label: int


class Keyed(TypedDict):
    x: Vector


class Sized(Protocol):
    def __len__(self) -> int: ...


def z(*shape, dtype=float32):
    return tt.zeros(shape, dtype=dtype)


def taking(first, second):
    @tt.checked
    def function(a: first, b: second):
        return "ran"

    return function


# Two hints, a first argument, a second that fits, and a second that does not.
PAIRS = {
    "size": (Vector, Matrix, z(2), z(2, 3), z(3, 2)),
    "named axis": (Vector[Length], Vector[Length], z(2), z(2), z(3)),
    "whole shape": (Tensor[float32, S], Tensor[float32, S], z(2, 3), z(2, 3), z(2, 1)),
    "variadic": (Tensor[F, Shape[*Ts, N]], Tensor[F, Shape[*Ts]], z(2, 3), z(2), z(2, 3)),
    "dtype": (Tensor[F], Tensor[F], z(1), z(2), z(1, dtype=tt.float64)),
    "masked": (Vector, MaskedTensor[F, Shape[N]], z(2), z(2).nullable(), z(3).nullable()),
    "product": (Vector[Mul[N, M]], Matrix, z(6), z(2, 3), z(2, 2)),
    "sum": (Vector[Add[N, L[1]]], Vector, z(3), z(2), z(3)),
    "difference": (Vector[Sub[N, M]], Matrix, z(3), z(5, 2), z(2, 5)),
    "quotient": (Vector[Div[N, L[2]]], Vector, z(2), z(5), z(6)),
    "size value": (Vector, N, z(2), 2, 3),
    "unbounded size value": (Vector[Loose], Loose, z(2), 2, 3),
    "named axis value": (Vector[Length], Length, z(2), 2, 3),
    "computed value": (Vector, Mul[L[2], N], z(2), 4, 2),
    "shape value": (Tensor[float32, S], S, z(2, 3), (2, 3), (3, 2)),
    "sizes value": (Matrix, Shape[M, N], z(2, 3), (3, 2), (2, 3)),
    "variadic value": (Tensor[F, Shape[*Ts]], Shape[*Ts, int], z(2), (2, 5), (3, 5)),
    "dtype value": (Tensor[F], type[F], z(1), float32, tt.float64),
    "optional": (Vector, Vector | None, z(2), None, z(3)),
    "union": (Matrix[N, int] | Matrix[int, N], Vector, z(2, 3), z(3), z(4)),
    "failed arm": (Matrix[N, L[9]] | Matrix[int, N], Vector, z(2, 3), z(3), z(2)),
    "alias": (Flipped[N, M], Matrix, z(2, 3), z(3, 2), z(2, 3)),
    "recursive alias": (Vector, Tree, z(2), [[z(2)], z(2)], [[[z(3)]]]),
    "list": (Vector, list[Vector], z(2), [], [z(2), z(3)]),
    "sequence": (Vector, Sequence[Vector], z(2), (z(2),), (z(2), 1)),
    "iterable": (Vector, Iterable[Vector], z(2), {1: z(2)}.values(), [z(3)]),
    "mapping": (Vector, Mapping[str, Vector], z(2), {"a": z(2)}, {1: z(2)}),
    "tuple": (Vector, tuple[int, Vector], z(2), (1, z(2)), (1, z(2), z(2))),
    "long tuple": (Vector, tuple[int, *tuple[Vector, ...]], z(2), (1,), (1, z(2), z(3))),
    "named tuple": (Vector, Row, z(2), Row(z(2), 0), Row(z(3), 0)),
    "typed dict": (Vector, Keyed, z(2), {"x": z(2)}, {}),
    "ragged": (Vector, list[Matrix[Length, N]], z(2), [z(1, 2), z(5, 2)], [z(1, 2), z(1, 3)]),
    "ragged item": (int, list[Matrix[Length, Length]], 0, [z(1, 1), z(2, 2)], [z(1, 2)]),
    "validator": (Vector, Annotated[Vector, Is[lambda x: not x.any()]], z(1), z(1), z(1) + 1),
    "linear": (Vector, nn.Linear[L[4], N], z(2), nn.Linear(4, 2), nn.Linear(4, 3)),
    "weights": (int, nn.Linear[N, N], 0, nn.Linear(2, 2), nn.Linear(2, 2, dtype=tt.float64)),
    "norm": (Vector, nn.LayerNorm[N], z(2), nn.LayerNorm(2), nn.LayerNorm(3)),
    "conv": (int, nn.Conv2d[N, N, L[3]], 0, nn.Conv2d(2, 2, 3), nn.Conv2d(2, 2, 1)),
    "sequential": (
        Vector,
        nn.Sequential[nn.Linear[N, M], nn.ReLU],
        z(2),
        nn.Sequential(nn.Linear(2, 3), nn.ReLU()),
        nn.Sequential(nn.Linear(3, 3), nn.ReLU()),
    ),
    "module list": (
        Vector,
        nn.ModuleList[nn.Linear[N, N]],
        z(2),
        nn.ModuleList([nn.Linear(2, 2)]),
        nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 3)]),
    ),
    "any layer": (int, nn.Layer[Vector, Vector], 0, nn.ReLU(), len),
    "callable": (int, Callable[[Vector], Vector], 0, tt.exp, z(1)),
    "protocol": (int, Sized | None, 0, [], 3),
    "float": (int, float, 0, 1, "1"),
    "literal": (int, L["sum", "mean"], 0, "sum", "max"),
    "plain list": (int, list[str], 0, ["a"], ["a"] * 999 + [1]),
    "plain dict": (int, dict[str, float], 0, {"a": 1}, {"a": 1.0, "b": "2"}),
    "plain tuple": (int, tuple[int, str], 0, (1, "a"), [1, "a"]),
    "plain named size": (int, Length, 0, 2, "2"),
    "not a size": (Vector, N, z(2), 2, 2.0),
    "not a shape": (Tensor[float32, S], S, z(2), (2,), [2]),
    "not a dtype": (Tensor[F], type[F], z(1), float32, "float32"),
    "not a dict": (Vector, Keyed, z(2), {"x": z(2)}, [z(2)]),
    "module dict": (Vector, nn.ModuleDict[nn.Linear[N, N]], z(2), nn.ModuleDict(), {}),
    "plain union": (int, int | L["same"], 0, "same", "valid"),
    "lazy sequence": (int, Sequence[int], 0, range(10**15), 3),
    "norm's dtype": (
        Tensor[F],
        nn.LayerNorm[N, F],
        z(2),
        nn.LayerNorm(2, bias=False),
        nn.LayerNorm(2, dtype=tt.float64),
    ),
}


@pytest.mark.parametrize("case", PAIRS)
def test_arguments_bind_together_in_either_order(case):
    first, second, given, fits, does_not = PAIRS[case]
    forward, backward = taking(first, second), taking(second, first)
    assert forward(given, fits) == forward(b=fits, a=given) == backward(fits, given) == "ran"
    with pytest.raises(BadArgument):
        forward(given, does_not)
    with pytest.raises(BadArgument):
        backward(does_not, b=given)


def test_a_violation_says_what_was_expected_and_where_names_came_from():
    with pytest.raises(BadArgument) as caught:
        taking(Matrix, Vector[M])(z(2, 3), z(2))
    assert str(caught.value).splitlines() == [
        'In taking.<locals>.function(), argument "b" has shape (2,), but (M,) is expected: '
        'M is 3 from argument "a"',
        "  a: expected Tensor[float32, Shape[N, M]], got Tensor[float32, (2, 3)]",
        "  b: expected Tensor[float32, Shape[M]], got Tensor[float32, (2,)]",
        '  where N is 2 from argument "a", M is 3 from argument "a"',
    ]


@pytest.mark.parametrize("place", range(10))
def test_every_item_is_checked_and_named(place):
    items = [z(3) if index == place else z(2) for index in range(10)]
    with pytest.raises(BadArgument, match=rf"argument \"b\"\['k'\]\[{place}\] has shape \(3,\)"):
        taking(Vector, dict[str, list[Vector]])(z(2), {"k": items})


def test_an_iterator_is_not_used_up():
    items = iter([z(2)])
    taking(int, Iterable[Vector])(0, items)
    assert len(list(items)) == 1


def test_the_result_is_held_to_the_arguments():
    @tt.checked
    def compare(x: Tensor[F, S], y: Tensor[F, S2], op) -> Tensor[tt.bool, Broadcast[S, S2]]:
        return op(x, y)

    assert compare(z(3, 1), z(4), tt.less).shape == (3, 4)
    with pytest.raises(BadResult, match=r"the result has shape \(3, 1\).*\(3, 4\)"):
        compare(z(3, 1), z(4), lambda x, y: x > 0)
    with pytest.raises(BadResult, match="dtype float32"):
        compare(z(3, 1), z(4), tt.add)


def test_every_kind_of_parameter():
    def function(a: Vector, /, *rest: Vector, b: Vector = None, **named: Vector) -> None:
        """Documented."""

    wrapped = tt.checked(function)
    assert inspect.signature(wrapped) == inspect.signature(function)
    assert (wrapped.__name__, wrapped.__doc__) == ("function", "Documented.")
    assert tt.checked(wrapped) is wrapped
    wrapped(z(2), z(2), a=z(2))
    for args, kwargs in (([z(3)], {}), ([], {"b": z(3)}), ([], {"a": z(3)})):
        with pytest.raises(BadArgument):
            wrapped(z(2), *args, **kwargs)
    with pytest.raises(TypeError, match="missing 1 required"):
        wrapped()
    with pytest.raises(TypeError, match=r"function\(\), too many"):
        taking(Vector, Vector)(z(2), z(3), z(4))


def test_recursion_shares_no_bindings():
    @tt.checked
    def count(x: Vector) -> Vector:
        return tt.concat([x[:1], count(x[1:]) + 1]) if len(x) else x

    assert count(z(3)).tolist() == [0, 1, 2]


def test_threads_share_no_bindings():
    all_inside, sizes = threading.Barrier(4, timeout=30), []

    @tt.checked
    def wait(x: Vector) -> Vector:
        all_inside.wait()
        return x

    threads = [threading.Thread(target=lambda n=n: sizes.append(len(wait(z(n))))) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(sizes) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("hint", "reason"),
    [
        (Tensor[float32, Shape[3]], r"3 is not a size: write Literal\[3\]"),
        (Tensor[float32, Shape[str]], "str is not a size"),
        (Tensor[float32, Shape[N, ...]], "is not a shape"),
        (Tensor[float32, N], "is not a shape"),
        (Tensor[float32, Shape[*Ts, *Ts]], "only one part"),
        (list[Tensor[float]], "float is not a dtype"),
        (Tensor[bool], "builtins.bool is not a dtype"),
        (Tensor[float32, Shape[L[-1]]], "is not a size"),
        ("Tensor[float32, [2, 3]]", "takes a dtype and a shape"),
        ("two words", "invalid syntax"),
        (3, "does not support 3"),
    ],
    ids=str,
)
def test_an_annotation_that_cannot_be_read_is_an_error(hint, reason):
    with pytest.raises(TypeError, match=f'cannot check argument "b".*({reason})'):
        taking(int, hint)


def test_a_default_binds_its_size_or_dtype():
    @tt.checked
    def filled(
        x: Tensor[tt.Floating, Shape[M]], n: N = 3, *, m: M = 2, dtype: type[F] = float32
    ) -> Tensor[F, Shape[N]]:
        return tt.ones(3, dtype=x.dtype)

    filled(tt.ones(2))
    filled(tt.ones(5, dtype=tt.float64), m=5, dtype=tt.float64)
    with pytest.raises(BadArgument, match='"m" is 2'):
        filled(tt.ones(5))
    with pytest.raises(BadResult, match="N is 4"):
        filled(tt.ones(2), 4)
    with pytest.raises(BadResult, match="F is float32"):
        filled(tt.ones(2, dtype=tt.float64))
