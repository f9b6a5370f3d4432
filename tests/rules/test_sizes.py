import itertools
import operator
import random

import pytest

from typedtensor._rules.sizes import (
    SOME,
    UNKNOWN,
    assume_exact,
    differ,
    divide,
    is_negative,
    named,
    substitute,
    unless_rounded,
)

B, D, H, T = map(named, "BDHT")


def expression(rng, depth):
    """A random computation, as a function of the values of three names."""
    if depth == 0:
        name, constant = rng.choice("BDH__"), rng.randint(1, 6)
        return lambda values: values.get(name, constant)
    left, right = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    op = rng.choice([operator.add, operator.sub, operator.mul, operator.floordiv])
    return lambda values: op(left(values), right(values))


def cases(seed, count):
    rng = random.Random(seed)
    while count:
        compute = expression(rng, rng.randint(1, 4))
        values = {name: rng.randint(1, 40) for name in "BDH"}
        try:
            number = compute(values)
        except ZeroDivisionError:
            continue
        count -= 1
        yield compute({"B": B, "D": D, "H": H}), values, number


def test_formulas_agree_with_integers():
    for formula, values, number in cases(0, 3000):
        assert substitute(formula, lambda symbol, values=values: values[symbol.name]) == number


def test_printed_formulas_are_python_that_gives_the_same_number():
    for formula, values, number in cases(1, 1500):
        assert eval(str(formula), values) == number


def test_rebuilding_a_formula_changes_nothing():
    for formula, _, _ in cases(2, 1500):
        assert substitute(formula, lambda symbol: named(symbol.name)) == formula


def test_sums_and_products_do_not_depend_on_order():
    formulas = [formula for formula, _, _ in cases(3, 600)]
    for a, b, c in zip(formulas[::3], formulas[1::3], formulas[2::3], strict=True):
        assert (a + b) + c == (c + a) + b
        assert a * b == b * a
        assert a - a == 0


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((B + T) * D, D * T + B * D),
        (H // 2 // 2, H // 4),
        (((H - 1) // 2 + 1 - 1) // 2 + 1, (H - 1) // 4 + 1),
        ((H + 2 - 3) // 2 + 1, (H - 1) // 2 + 1),
        ((2 * D + 1) // 4, D // 2),
        (T // 2 + (T + 1) // 2, T),
        (B * T * D // (B * T * H), D // H),
        (B * (T - 1) * D // (T - 1), B * D),
        (3 * D // 3, D),
        (D // H // H, D // (H * H)),
        (D // 2 // H, D // H // 2),
        (D // (2 * H), D // H // 2),
    ],
)
def test_equal_sizes_have_one_form(left, right):
    assert left == right


@pytest.mark.parametrize(
    ("size", "text"),
    [(D * 4, "4*D"), (T - 1, "T - 1"), (3 - T, "3 - T"), (H * (D // H), "H*(D//H)")],
)
def test_printing(size, text):
    assert str(size) == text


def test_names_differ_unless_their_keys_agree():
    assert differ(B, T)
    assert differ(B, 3)
    assert differ(T, T - 1)
    assert differ(named("N", 1), named("N", 2))
    assert not differ(named("N", 1), named("N", 1))


def test_sizes_that_agree_when_divisions_are_even_do_not_differ():
    assert not differ(H * (D // H), D)
    assert not differ(D - D // 2, D // 2)
    assert differ(D // 2, D // 2 + 1)
    assert differ(D // 2, D // 4)
    assert assume_exact(B * H * (D // H)) == B * D
    assert assume_exact(2 * (D // 2) * (T // 2)) == 2 * (D // 2) * (T // 2)
    assert assume_exact(3 * (D // 2)) == 3 * (D // 2)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (2 * ((T - 1) // 2), T - 1),
        (H * ((T - 1) // H), T - 1),
        (2 * ((T + 1) // 2), T),
        ((T + H - 1) // H, T // H),
        (T + 2 * (H // 2) - H + 1, T),
        (T + 2 * ((H - 1) // 2) - H + 1, T),
        ((T + 2 * (H // 2) - H) // 2 + 1, (T + 1) // 2),
        (T + 4 * (H // 2) - 2 * H + 2, T + 2 * (H // 2) - H + 1),
        ((T - 1) // 2, T // 2),
        (2 * (T // 2) + 1, T),
        ((D // H + 1) // 2, D // (2 * H)),
        (T // 3 + (T + 1) // 3 + (T + 2) // 3, T),
    ],
)
def test_sizes_that_working_code_takes_to_be_equal_do_not_differ(left, right):
    assert not differ(left, right)
    assert not differ(right, left)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((T - 1) // 2, (T + 1) // 2),
        (T // 2 + 1, T // 2),
        (T - H + 1, T),
        (T + H // 2 - H + 1, T),
        (T // H + 1, T // H),
        (H * (D // H), D + 2),
    ],
)
def test_sizes_that_are_off_by_a_little_differ(left, right):
    assert differ(left, right)


def test_sizes_differ_only_if_their_values_do_where_all_divides():
    rng, values = random.Random(4), {}
    steps = [(op, n) for op in (operator.add, operator.mul, operator.floordiv) for n in (2, 3, 4)]
    for _ in range(1500):
        size, number = T, 12**12
        for op, operand in rng.choices([*steps, (operator.sub, 1), (operator.sub, 3)], k=4):
            size, number = op(size, operand), op(number, operand)
        values[size] = number
    neighbours = list(itertools.pairwise(sorted(values, key=values.get)))
    alike = [(a, b) for a, b in neighbours if values[a] == values[b]]
    assert len(alike) > 100
    assert not any(itertools.starmap(differ, alike))
    assert all(differ(a, b) for a, b in neighbours if values[b] - values[a] > 100)


def test_vague_sizes_absorb_arithmetic_and_never_differ():
    assert SOME + B is SOME
    assert 2 * SOME // 3 is SOME
    assert SOME * UNKNOWN is UNKNOWN
    assert divide(B, 0) is UNKNOWN
    assert not differ(SOME, 3)
    assert not differ(B, UNKNOWN)


def test_signs():
    signs = [is_negative(size) for size in (T - 5, 5 - T, T - B, D - D // H, SOME, -1)]
    assert signs == [False, True, None, False, None, True]
    assert [is_negative(T // 2 - T // 4), is_negative(T // 4 - T // 3)] == [False, True]
    assert [is_negative(T - 2 * (T // 2)), is_negative(2 * (T // 2) - T)] == [False, None]


def test_sizes_that_only_round_another_are_untracked():
    rounded = (3 * D // 4 - D // 4, H * (D // H), T + 2 * (H // 2) - H)
    assert {*map(unless_rounded, rounded)} == {UNKNOWN}
    kept = (D // 2, 2 * (D // 2), 8 * (D // 2), T + 2 * (H // 2), 2 * D, 7)
    assert tuple(map(unless_rounded, kept)) == kept
