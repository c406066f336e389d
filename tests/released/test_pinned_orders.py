"""What was saved in one of many pools still opens, and other sources keep a seed's order."""

import json
import pickle

import pyarrow as pa
import pytest
import tensorflow as tf

from tests.helpers import ROOT
from tests.released import pinned_orders

FIXTURES = ROOT / "tests" / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURES / "pools" / "expected.json").read_text())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    return folder, pinned_orders.write_files(folder)


@pytest.mark.parametrize("name", ["series", "text", "buckets"])
def test_two_epochs_have_the_released_order(files, name):
    assert pinned_orders.digest(pinned_orders.make(name, files[0])) == EXPECTED[name]["whole"]


@pytest.mark.parametrize("name", pinned_orders.NAMES)
def test_a_checkpoint_in_a_later_pool_restores(files, name):
    folder, written = files
    if written != EXPECTED["files"] and pa.__version__ != EXPECTED["pyarrow"]:
        pytest.skip(f"pyarrow {pa.__version__} writes other bytes than those that were read.")
    iterator = iter(pinned_orders.make(name, folder))
    status = tf.train.Checkpoint(**{name: iterator}).read(FIXTURES / "pools" / "checkpoint")
    status.expect_partial().assert_existing_objects_matched()
    assert pinned_orders.digest(iterator) == EXPECTED[name]["rest"]


def test_pickles():
    assert pickle.loads((FIXTURES / "objects.pickle").read_bytes()) == pinned_orders.PICKLED
