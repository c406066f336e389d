"""Checkpoints, graphs and vocabularies that earlier releases stored still open."""

import json
from pathlib import Path

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT, elements
from tests.released import stored


@pytest.fixture(params=["format-1"])
def expected(request, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "fixtures" / request.param)
    return json.loads(Path("expected.json").read_text())


@pytest.mark.parametrize("name", ["explicit", "symbolic"])
def test_checkpoint(expected, name):
    iterator = stored.iterator(symbolic=name == "symbolic")
    tf.train.Checkpoint(it=iterator).read(name).assert_consumed()
    assert elements(iterator) == expected[name] != []


def test_saved_graph(expected):
    assert elements(tf.saved_model.load("saved_model").read()) == expected["saved_model"] != []


def test_a_seed_gives_the_same_order(expected):
    # But for the table that is larger than its buffer, which now has lanes.
    small = {"parquet": None}
    now = [element | small for element in elements(stored.every_kind(seed=1))]
    assert now == [element | small for element in expected["saved_model"]]


def test_vocabulary(expected):
    assert list(tfe.Vocab.from_file("vocab.txt").tokens[4:]) == stored.WORDS
