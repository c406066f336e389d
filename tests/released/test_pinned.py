"""What release 0.1 stored, of every kind of source, goes on as it did there."""

import gzip
import itertools
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT
from tests.released import pinned, pinned_cases

FIXTURES = ROOT / "tests" / "fixtures" / "release-0.1"
EXPECTED = json.loads(gzip.decompress((FIXTURES / "expected.json.gz").read_bytes()))
# The tiny, sorted tables draw advice that is beside the point here.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch):
    monkeypatch.chdir(FIXTURES)


@pytest.mark.parametrize("kind", pinned.CHECKPOINTS)
@pytest.mark.parametrize("name", pinned_cases.DATASETS)
def test_a_checkpoint_gives_the_rest_of_its_epoch_and_the_next(name, kind):
    iterator = pinned.iterator(name, symbolic=pinned.CHECKPOINTS[kind][0])
    status = tf.train.Checkpoint(**{name: iterator}).read(kind)
    status.expect_partial().assert_existing_objects_matched()
    for part, expected in EXPECTED[kind][name].items():
        given = [pinned.as_json(own) for own in itertools.islice(iterator, len(expected))]
        assert given == expected != [], part


@pytest.mark.parametrize("name", pinned_cases.DATASETS)
def test_a_saved_graph_gives_its_epochs(name):
    with zipfile.ZipFile("graphs.zip") as graphs:
        loaded = pinned.from_graph(graphs.read(name), pinned_cases.DATASETS[name]().element_spec)
    for expected in EXPECTED["graphs"][name]:
        assert [pinned.as_json(element) for element in loaded] == expected != []


def _unpickled(path):
    return pickle.loads(Path(path).read_bytes())


@pytest.mark.parametrize("stored", ["saved", "pickled", "pickled before adapt"])
@pytest.mark.parametrize("source", pinned_cases.COLUMNS)
def test_stored_columns_give_the_same_ids_and_numbers(source, stored):
    if stored == "saved":
        columns = tfe.load_columns(Path("columns", source).with_suffix(".json"))
    elif stored == "pickled":
        columns = _unpickled(Path("columns", source).with_suffix(".pickle"))
    else:
        columns = tfe.adapt(_unpickled("columns/unadapted.pickle")[source], f"data/{source}")
    given = pinned.numbers(pinned_cases.read_columns(source, columns))
    for own, expected in zip(given, EXPECTED["columns"][source], strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("source", pinned_cases.COLUMNS)
def test_stored_columns_can_be_stored_again(source, tmp_path):
    saved = tfe.load_columns(Path("columns", source).with_suffix(".json"))
    pickled = _unpickled(Path("columns", source).with_suffix(".pickle"))
    tfe.save_columns(pickled, tmp_path / "again.json")
    assert tfe.load_columns(tmp_path / "again.json") == saved == pickle.loads(pickle.dumps(pickled))


def test_pickled_selectors_equal_new_ones():
    made = {source: columns for source, (columns, _) in pinned_cases.COLUMNS.items()}
    assert _unpickled("columns/unadapted.pickle") == made


def test_a_pickled_vocabulary():
    vocab = _unpickled("vocab.pickle")
    assert vocab == pinned_cases.vocab()
    lines = tfe.TokenizedTextDataset("data/text/0.txt", vocab=vocab).take(2)
    assert [line.numpy().tolist() for line in lines] == [[4], [5, 64]]
