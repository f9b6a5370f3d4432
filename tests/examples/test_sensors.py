import pytest

import typedtensor as tt
from examples.sensors import ERROR_CODE, clean, main


def test_cleaning_adds_gaps_and_keeps_the_old_ones():
    raw = tt.masked([[20.0, None], [ERROR_CODE, 85.0]])
    assert clean(raw).tolist() == [[20, None], [None, None]]


def test_the_fit_finds_the_simulated_cycle(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["sensors", "--plot", str(tmp_path / "plot.png")])
    main()
    mean, _, swing, *_, hour = capsys.readouterr().out.splitlines()[1].split()
    assert [float(mean), float(swing), float(hour)] == pytest.approx([18, 6, 15], abs=0.25)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
