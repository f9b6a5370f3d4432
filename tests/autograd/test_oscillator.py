import typedtensor as tt
from examples import oscillator


def test_the_exact_solution_satisfies_the_equation():
    t = tt.linspace(0, oscillator.DURATION, 20)
    assert abs(oscillator.residual(oscillator.exact, t)).max() < 1e-5
    assert abs(oscillator.residual(tt.cos, t)).max() > 1


def test_the_network_learns_the_solution(tmp_path):
    tt.manual_seed(0)
    assert oscillator.plot(oscillator.solve(steps=300), tmp_path / "plot.png") < 0.05
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
