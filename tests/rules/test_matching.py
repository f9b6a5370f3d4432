from itertools import permutations

import pytest

from typedtensor._errors import DTypeError, ShapeError
from typedtensor._rules.matching import Bindings
from typedtensor._rules.shapes import ANY_AXES, ANY_SHAPE, Broadcast, Variadic
from typedtensor._rules.sizes import SOME, UNKNOWN, named
from typedtensor._rules.specs import ABSTRACT, ANY_DTYPE, OpenDType, TensorSpec

B, D, K = map(named, "BDK")
S, R = Variadic("S"), Variadic("R")
F = OpenDType("F", ABSTRACT["Floating"].members, key="F")


def bind(*pairs, **options):
    bindings = Bindings(**options)
    for source, (declared, actual) in zip("xyz", pairs, strict=False):
        bindings.match_shape(declared, actual, source)
    bindings.finish()
    return bindings


@pytest.mark.parametrize(
    "pairs", list(permutations([((D + K,), (7,)), ((B, 2 * D), (5, 6)), ((B, K), (SOME, 4))]))
)
def test_the_order_of_arguments_does_not_matter(pairs):
    assert bind(*pairs).shape((B, D, K, B * D)) == (5, 3, 4, 15)


def test_a_mismatch_names_the_argument_that_fixed_the_size():
    with pytest.raises(ShapeError) as caught:
        bind(((B, D), (2, 3)), ((D, K), (4, 5)))
    assert str(caught.value) == "y has shape (4, 5), but (D, K) is expected: D is 3 from x"


def test_a_mismatch_is_told_in_the_callers_sizes_if_it_shares_the_names():
    with pytest.raises(ShapeError) as caught:
        bind(((B, D), (D, B)), ((B, D, K), (B, D, 3)))
    assert str(caught.value) == "y has shape (B, D, 3), but (D, B, K) is expected, to match x"


@pytest.mark.parametrize(
    "pairs",
    [
        [((B, D), (2,))],
        [((B, 3), (2, 4))],
        [((B, B), (D, K))],
        [((2 * D,), (7,))],
        [((D + 3,), (2,))],
        [((D, D // 2), (8, 3))],
        [((S, D, K), (2,))],
        [((B,), (S, 2, 3))],
        [((S,), (2, 3)), ((S, D), (2, 4, 5))],
        [((S,), (R,)), ((S,), (R, 2))],
        [((S,), (2, 1)), ((R,), (3,)), ((Broadcast(((S,), (R,))),), (2, 1))],
        [((S,), (2,)), ((R,), (3,)), ((Broadcast(((S,), (R,))),), (3,))],
    ],
)
def test_mismatches(pairs):
    with pytest.raises(ShapeError, match="is expected"):
        bind(*pairs)


def test_the_caller_may_use_the_names_of_the_signature():
    assert bind(((B, D + 1), (D, B))).shape((B, D)) == (D, B - 1)


def test_segments_take_what_is_left():
    assert bind(((B, S, D), (2, 3, 4, 5))).shape((S, B)) == (3, 4, 2)
    assert bind(((S, D), (R, 3, 4))).shape((S, 2 * D)) == (R, 3, 8)
    assert bind(((S,), (2, 1)), ((R,), (3,))).shape((Broadcast(((S,), (R,))),)) == (2, 3)


def test_what_is_not_bound_is_untracked():
    bindings = bind(((B, D), ANY_SHAPE), ((S, K), (ANY_AXES, 3)))
    assert bindings.shape((B, K, S)) == (UNKNOWN, 3, ANY_AXES)
    assert bindings.dtype(F) == ANY_DTYPE


def test_a_name_that_is_not_free_matches_only_itself():
    assert bind(((B, D), (B, 3)), is_free=lambda name: name != B.symbol).shape((D, B)) == (3, B)
    with pytest.raises(ShapeError):
        bind(((B,), (3,)), is_free=lambda name: False)


def test_a_copy_leaves_the_original_alone():
    bindings = bind(((B,), (2,)))
    bindings.copy().match_shape((D,), (3,), "y")
    assert bindings.shape((B, D)) == (2, UNKNOWN)


def test_dtype_variables_bind_once_and_within_their_bound():
    bindings = Bindings()
    with pytest.raises(DTypeError, match="x has dtype int64, but F is expected"):
        bindings.match_dtype(F, "int64", "x")
    bindings.match_dtype(F, "float32", "x")
    bindings.match_dtype(ABSTRACT["Floating"], "float64", "y")
    assert bindings.dtype(F) == "float32"
    with pytest.raises(DTypeError, match="F is float32 from x"):
        bindings.match_dtype(F, "float64", "y")


def test_a_base_dtype_agrees_with_its_members_and_an_untracked_one_with_all():
    bindings = Bindings()
    for dtype in ("float32", ABSTRACT["Floating"], ANY_DTYPE):
        bindings.match_dtype(F, dtype, "x")
    assert bindings.dtype(F) == "float32"
    with pytest.raises(DTypeError, match=r"but Integer is expected$"):
        bindings.match_dtype(ABSTRACT["Integer"], "float32", "y")


def test_a_dtype_that_is_not_free_matches_only_itself():
    bindings = Bindings(lambda variable: False)
    bindings.match_dtype(F, F, "x")
    assert bindings.dtype(F) == F
    with pytest.raises(DTypeError, match="x has dtype float32, but F is expected"):
        bindings.match_dtype(F, "float32", "x")


def test_tensors_and_sizes_bind_the_same_names():
    bindings = Bindings()
    bindings.match(TensorSpec(F, (B,)), TensorSpec("float64", (2,)), "x")
    bindings.match_size(D, 3, "d")
    assert bindings.tensor(TensorSpec(F, (B * D,))) == TensorSpec("float64", (6,))
    with pytest.raises(ShapeError, match=r"^n is 5, but B is expected: B is 2 from x$"):
        bindings.match_size(B, 5, "n")


def test_a_formula_with_no_one_solution_binds_nothing():
    assert bind(((D // 2,), (3,))).size(D) is UNKNOWN
