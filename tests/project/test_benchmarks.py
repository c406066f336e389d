"""The benchmarks run, and their check of the peers can fail."""

import json

import pytest
import tensorflow as tf

from benchmarks import harness
from benchmarks.__main__ import main


def test_a_small_run_writes_its_results(tmp_path, capsys):
    main(["forecast", "parquet", "text", "--scale", "0.001", "--out", str(tmp_path)])
    results = json.loads((tmp_path / "benchmarks.json").read_text())["speed"]
    assert {result["workload"] for result in results} == {"forecast", "parquet", "text"}
    assert "| forecast | tfe.TimeseriesDataset |" in capsys.readouterr().out
    assert (tmp_path / "benchmarks.png").read_bytes().startswith(b"\x89PNG")


def test_a_peer_with_other_data_is_refused():
    ours, peer = (tf.data.Dataset.range(first, first + 4).batch(2) for first in (1, 2))
    contenders = [harness.Contender("ours", ours, "ours"), harness.Contender("peer", peer)]
    with pytest.raises(AssertionError, match="peer gives other data"):
        harness.check_agreement(harness.Workload("rows", 4, 2, contenders))
