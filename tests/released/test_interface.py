"""Programs written against earlier releases still run."""

import json

import pytest

from tests import pipelines
from tests.helpers import ROOT
from tests.released import interface

RELEASED = json.loads((ROOT / "tests" / "fixtures" / "interface.json").read_text())
CURRENT = interface.describe()


@pytest.mark.parametrize("name", RELEASED)
def test_arguments_are_kept_and_new_ones_are_optional(name):
    released, now = RELEASED[name], CURRENT[name]
    in_place = [argument for argument in released if not argument.startswith(("keyword ", "**"))]
    assert now[: len(in_place)] == in_place
    assert set(released) <= set(now)
    assert all("=" in argument for argument in set(now) - set(released))


def test_every_public_name_is_listed():
    assert set(CURRENT) == set(RELEASED), "Run `python -m tests.released.interface`."


@pytest.mark.parametrize(
    "kind, expected",
    [
        ("parquet", "<ArrowDataset element_spec=TensorSpec(shape=(None,), dtype=tf.int64"),
        ("timeseries", "<TimeseriesDataset element_spec=TensorSpec(shape=(None,), dtype=tf.int64"),
        ("text", "<TokenizedTextDataset element_spec=TensorSpec(shape=(None, None), dtype=tf."),
        ("sliding_window", "<SlidingWindowDataset element_spec=TensorSpec(shape=(None,), dtype="),
    ],
)
def test_repr_gives_the_class_and_the_spec(folder, kind, expected):
    assert repr(pipelines.make(kind, folder, batch_size=5)).startswith(expected)
