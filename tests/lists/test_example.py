"""The example beats a random order."""

import pytest


@pytest.mark.slow
def test_a_listwise_ranker_on_movielens(tmp_path):
    pytest.importorskip("keras_rs")
    from examples import ranker

    ndcg, by_chance = ranker.main(["--out", str(tmp_path), "--epochs", "2"])
    assert ndcg > by_chance + 0.1
