import pytest

import typedtensor as tt
from tests.generated.programs import Line, disagreements, generate

PLANTED = [
    Line("def wrong_shape() -> None:"),
    Line("    assert_type(tt.zeros((2,)), Tensor[tt.float32, tuple[L[3]]])"),
    Line("def false_alarm() -> None:"),
    Line("    tt.zeros((2,)) + tt.zeros((3,))"),
    Line("def miss() -> None:"),
    Line("    tt.zeros((2,))", tt.ShapeError()),
]


@pytest.fixture(scope="module")
def lines():
    return generate(range(500))


def test_mypy_agrees_with_the_run_but_for_planted_faults(lines, tmp_path):
    found = disagreements(lines + PLANTED, tmp_path)
    assert found[:-3] == []
    assert [problem.splitlines()[0] for problem in found] == [line.code for line in PLANTED[::2]]


def test_programs_both_succeed_and_fail(lines):
    raised = [type(line.raised) for line in lines]
    assert sum("assert_type" in line.code for line in lines) > 2000
    assert min(map(raised.count, (tt.ShapeError, tt.DTypeError, IndexError))) > 10
