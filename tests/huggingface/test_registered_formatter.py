"""TFFormatter in the place of the "tensorflow" format of `datasets`."""

import pickle

import datasets
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.huggingface.test_huggingface import described, images, pixels

ROWS = [
    {"n": n, "f": n / 2, "s": "ab"[: n % 3], "even": [n, n], "uneven": [0.5] * (n + 1)}
    for n in range(4)
]


def generate():
    yield from ROWS


SOURCES = {
    "generator": lambda: datasets.IterableDataset.from_generator(generate),
    "table": lambda: datasets.Dataset.from_list(ROWS).to_iterable_dataset(),
    "mapped": lambda: SOURCES["table"]().map(lambda row: {"more": {"x": [row["n"]]}}),
    "images": lambda: images(pixels(2), pixels(2, seed=1)).to_iterable_dataset().map(dict),
}
USES = {
    "rows": list,
    "batches": lambda data: list(data.iter(3)),
    "map": lambda data: list(data.map(lambda row: {"seen": tf.is_tensor(tf.nest.flatten(row)[0])})),
    "batched map": lambda data: list(data.map(dict, batched=True, batch_size=1)),
    "filter": lambda data: list(data.filter(lambda row: tf.is_tensor(tf.nest.flatten(row)[0]))),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("source", SOURCES)
def test_a_streamed_dataset_gives_the_same_tensors(source, use, monkeypatch):
    theirs = USES[use](SOURCES[source]().with_format("tensorflow"))
    monkeypatch.setitem(datasets.formatting._FORMAT_TYPES, "tensorflow", tfe.TFFormatter)
    ours = USES[use](SOURCES[source]().with_format("tensorflow"))
    assert theirs and described(ours) == described(theirs)


def test_a_formatter_is_pickled():
    formatter = pickle.loads(pickle.dumps(tfe.TFFormatter(dtype=tf.float16)))
    assert isinstance(formatter, tfe.TFFormatter)
    assert isinstance(formatter, datasets.formatting.TensorFormatter)
    assert formatter.recursive_tensorize({"x": [0.5]})["x"].dtype == tf.float16
