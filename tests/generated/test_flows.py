"""Generated functions on symbolic sizes, and proof that each check of them can fail."""

import re
from types import SimpleNamespace

import pytest

from tests.generated.flows import reproducers
from tests.generated.flows.libraries import TYPEDTENSOR
from tests.generated.flows.scope import Function, Line
from tests.generated.flows.statements import Program
from tests.generated.flows.verdicts import RAISED, REFUSED, ROUNDED, SILENT, WRONG, Call, judge

LIBRARY = TYPEDTENSOR._replace(header=TYPEDTENSOR.header + "from typing import cast\n")
# Each makes `y` from `x` of shape (A, B), and has one fault or none. A cast is a lie to mypy.
PLANTED = {
    "swapped_names": (WRONG, "y = cast(Tensor[float32, tuple[B, A]], x)"),
    "wrong_formula": (WRONG, "y = cast(Tensor[float32, tuple[Add[A, L[1]], B]], x)"),
    "wrong_rank": (WRONG, "y = cast(Tensor[float32, tuple[A]], x)"),
    "wrong_dtype": (WRONG, "y = cast(Tensor[tt.float64, tuple[A, B]], x)"),
    "wrong_on_one_path": (WRONG, "y = cast(Tensor[float32, tuple[A, B]], x[1:] if flag else x)"),
    "no_arm_fits": (WRONG, "y = x[1:] if flag else cast(Tensor[float32, tuple[B, B]], x)"),
    "taken_for_unreachable": (WRONG, "y = x; assert cast(L[False], True)"),
    "rounded": (ROUNDED, "y = tt.repeat(x[: len(x) // 2], 2, axis=0)"),
    "one_arm_fits": (None, "y = x[1:] if flag else x.T"),
    "refusal": (REFUSED, "y = x + cast(Tensor[float32, tuple[B, A]], x)"),
    "lost_size": (SILENT, "y = cast(Tensor[float32, tuple[A, Any]], x)"),
    "lost_name": (SILENT, "y = cast(Tensor[float32, tuple[A, int]], x)"),
    "lost_rank": (SILENT, "y = cast(Tensor[float32, tuple[Any, ...]], x)"),
    "lost_tensor": (SILENT, "y = cast(Any, x)"),
    "reported_loss": (None, "y = x[x > 0]"),
    "does_not_run": (RAISED, "y = x[9]"),
}


def planted(name, code):
    made = Line(f"    {code}", name)
    main = Function(
        name,
        hints={"x": "Tensor[float32, tuple[A, B]]", "flag": "bool"},
        anchors={"A": "x.shape[0]", "B": "x.shape[1]"},
        body=[made, Line("    reveal_type(y)", name, made_by=(made,))],
    )
    calls = [{"x": (3, 5), "flag": flag} for flag in (False, True)]
    return SimpleNamespace(main=main, functions=[main], lines=main.lines(), calls=lambda: calls)


@pytest.fixture(scope="module")
def programs():
    return [Program(seed, LIBRARY) for seed in range(150)]


def test_nothing_is_found_but_the_planted_faults(programs):
    faulty = [planted(name, code) for name, (_, code) in PLANTED.items()]
    findings, counts = judge(programs + faulty, LIBRARY)
    found = [(f.program.main.name, f.check) for f in findings if f.program in faulty]
    assert found == [(name, check) for name, (check, _) in PLANTED.items() if check]
    real = [reproducers.reduced(f) for f in findings if f.program not in faulty]
    real = [finding for finding in real if finding.check != ROUNDED]
    assert "\n".join(map(reproducers.text, real)) == ""
    # Giving up on every shape, and saying so, would pass the three checks too.
    assert counts["exact types"] > 0.7 * counts["types"] > 700


@pytest.mark.parametrize(
    "construct",
    [
        r"if flag\d+:",
        r"if \w+\.ndim ==",
        r"if \w+\.shape\[0\] ==",
        r"assert \w+\.shape",
        r"(if flag\d+:)[\s\S]*\1",
        r"for \w+ in range",
        r"while ",
        r"= helper_",
        r"n\d+: int",
        r"n\d+: [A-Z]\b",
        r"cfg\.width",
        r"(i\d+) : \1 \+ 1",
        r"rearrange\(",
    ],
)
def test_programs_have(programs, construct):
    sources = ("\n".join(line.code for line in program.lines) for program in programs)
    assert any(re.search(construct, source) for source in sources)


def test_a_plain_size_is_evaluated_or_else_keeps_its_first_value():
    function = Function("f", hints={"n": "int", "m": "int"}, body=[Line("    m += 1", "size")])
    call = Call(SimpleNamespace(f_locals={"n": 3, "m": 4}), function)

    def match(axis, size):
        return call.match([["float32"], [axis]], "float32", (size,), {})

    assert match("2*size('n@f')", 6) == {}
    assert match("2*size('n@f')", 7) is None
    call.known |= match("size('m@f')", 9)
    assert match("size('m@f') + 1", 10) == {}
    assert match("size('m@f')", 4) is None


def test_a_reduced_program_keeps_only_what_its_line_depends_on():
    codes = [
        "v1 = x0.T",
        "v2 = -x0",
        "if flag3:",
        "    v4 = v2",
        "else:",
        "    v1 = -v1",
        "v5 = v1",
    ]
    body = [Line(f"    {code}", "step") for code in codes]
    function = Function("f", hints={"x0": "Tensor", "flag3": "bool", "n6": "int"}, body=body)
    assert [line.code.strip() for line in reproducers.sliced(function, body[-1]).lines()] == [
        "def f(x0: Tensor, flag3: bool) -> None:",
        *["v1 = x0.T", "if flag3:", "pass", "else:", "v1 = -v1", "v5 = v1"],
    ]
