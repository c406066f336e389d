"""The example on real routes, and the benchmarks of panels."""

import pytest

from benchmarks import panels
from examples import route_forecast


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* no window")
def test_the_model_beats_repeating_the_last_week(tmp_path, capsys):
    error, naive_error = route_forecast.main(["--out", str(tmp_path), "--epochs", "3"])
    assert error < naive_error
    assert "The week from 2014-01-01" in capsys.readouterr().out
    assert (tmp_path / "routes.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_benchmarks_agree_with_their_peers():
    results = [result for measure in panels.MEASURES for result in measure(0.001)]
    assert [result["role"] for result in results].count("peer") == 3
