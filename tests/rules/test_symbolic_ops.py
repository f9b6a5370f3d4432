"""Every recorded call of every op, with names for its sizes and with less and less known of it."""

import itertools

import pytest

from tests.op_table.table import NAMES, OPS, TYPICAL_SIZES, Sample, each_op
from tests.rules.vagueness import consistent, vaguer, variants, with_numbers
from typedtensor._ops.refusal import describe
from typedtensor._rules.catalog import REFUSALS, apply
from typedtensor._rules.shapes import ANY_AXES, Variadic
from typedtensor._rules.sizes import SOME, UNKNOWN, Formula, named
from typedtensor._rules.specs import ABSTRACT, Repeated, Scalar, TensorSpec

N = named("N")
JUNK = [
    *(None, ..., "abc", 1.5, 1j, True, -7, 0, 10**12, N, -N, SOME, Scalar("floating"), slice(N)),
    *((), (0, 0), (1.5, None), (N, Variadic("S")), (ANY_AXES,), [[1], [2, 3]], ("a", "b")),
    *(Repeated(UNKNOWN), Repeated(3, N), "int8", ABSTRACT["Integer"]),
    *(TensorSpec("bool", ()), TensorSpec("int64", (0, N)), TensorSpec(shape=(N, Variadic("S")))),
]


def in_terms_of_rules(value):
    if isinstance(value, slice):
        return slice(*in_terms_of_rules((value.start, value.stop, value.step)))
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(in_terms_of_rules, value))
    return value if isinstance(value, TensorSpec | Formula) else describe(value)


def symbolic_calls(op):
    """Each of an op's calls that can be written with names, as arguments for its rule."""

    def maker(operand):
        return lambda *shape, dtype=operand.dtype, **_: TensorSpec(dtype or op.usual_dtype, shape)

    scope = {**NAMES, **{name: named(name) for name in TYPICAL_SIZES}}
    scope |= {letter: maker(operand) for letter, operand in op.operands.items()}
    for call in op.calls:
        try:
            args, options = eval(f"(lambda *args, **options: (args, options))({call})", scope)
        except (TypeError, AttributeError):
            continue  # it computes with the sizes, or with a tensor
        yield call, in_terms_of_rules(args), {k: in_terms_of_rules(v) for k, v in options.items()}


def test_most_calls_can_be_written_with_names():
    named_calls = sum(len(list(symbolic_calls(op))) for op in OPS)
    assert named_calls > 0.9 * sum(len(op.calls) for op in OPS)


@each_op(OPS)
def test_formulas_give_the_real_shapes(op):
    for call, args, options in symbolic_calls(op):
        formulas = apply(op.rule_name, args, options)
        for sizes in (TYPICAL_SIZES, {"a": 5, "b": 4, "c": 7, "d": 6}):
            real = describe(Sample(op, call, op.usual_dtype, sizes).run())
            assert consistent(with_numbers(formulas, sizes), real), (call, formulas)


@each_op(OPS)
def test_knowing_less_never_raises_an_alarm_or_changes_the_answer(op):
    for _, args, options in symbolic_calls(op):
        exact = apply(op.rule_name, args, options)
        for less in variants(args, options, vaguer):
            assert consistent(apply(op.rule_name, *less), exact), less


@each_op(OPS)
def test_no_argument_crashes_a_rule(op):
    """mypy calls the plugin on ill-typed code too, so a rule may refuse it but no more."""
    for _, args, options in itertools.islice(symbolic_calls(op), 2):
        for junk in variants(args, options, lambda value: JUNK):
            try:
                apply(op.rule_name, *junk)
            except REFUSALS as error:
                assert "out of range" not in str(error), junk  # noqa: PT017
            except Exception as error:
                pytest.fail(f"{error!r} for {junk}")
