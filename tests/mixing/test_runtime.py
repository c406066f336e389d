"""Mixtures in checkpoints, graphs and the service's splits, and at passing faults."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, no_file_descriptors, plain
from tests.mixing.plain import numbered
from tests.pipelines import make
from tests.table_files import numbers, write

SHUFFLED = {"shuffle": True, "seed": 5}


def of_every_kind(folder, batch_size):
    """Ragged rows of a table, of text, of a map and of another mixture."""

    def table(pad=0):
        lists = [[i] * (i % 3) for i in range(7)]
        return tfe.ArrowDataset({"ids": lists}, tfe.Column("ids", pad=pad), **SHUFFLED)

    inner = tfe.mix([table(), make("text", folder, **SHUFFLED)])
    return tfe.mix([table(), inner], [1, 2], batch_size=batch_size)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("batch_size, sought", [(None, 5), (7, 0), (7, 5)])
def test_every_position_of_a_checkpoint(folder, symbolic, batch_size, sought):
    places = iter([sought])  # Only the first is sought: a checkpoint holds the place.

    def make_dataset():
        mixture = of_every_kind(folder, batch_size)
        mixture.seek(next(places, 1))
        return mixture.take(4)

    check_checkpoints(make_dataset, symbolic)


def test_a_checkpoint_of_other_weights_is_refused(tmp_path):
    def iterator(weights):
        return iter(tfe.mix([numbered(0, 3), numbered(1, 3)], weights))

    path = tf.train.Checkpoint(it=iterator([1, 2])).write(tmp_path / "saved")
    tf.train.Checkpoint(it=iterator([2, 4])).read(path).assert_consumed()
    with pytest.raises(tf.errors.FailedPreconditionError, match="other arguments"):
        tf.train.Checkpoint(it=iterator([2, 1])).read(path)


def packed_and_batched():
    def packed(source):
        return numbered(source, 5, batch_size=2, **SHUFFLED).repeat().apply(tfe.pack(3))

    inputs = [packed(1).map(lambda row: row["values"]), numbered(2, 7).repeat().batch(3, True)]
    return tfe.mix([tfe.mix(inputs), packed(3).map(lambda row: row["values"])])


@pytest.mark.parametrize(
    "make_dataset", [lambda f: of_every_kind(f, 4), lambda _: packed_and_batched()]
)
def test_in_a_function_and_a_saved_model(folder, tmp_path, make_dataset):
    expected = elements(make_dataset(folder).take(9))
    module = tf.Module()
    module.read = tf.function(lambda: make_dataset(folder).take(9), input_signature=[])
    assert elements(module.read()) == expected
    tf.saved_model.save(module, tmp_path)
    assert elements(tf.saved_model.load(tmp_path).read()) == expected


def test_a_serialized_graph_begins_at_the_place_that_was_sought(folder):
    expected, sought = elements(of_every_kind(folder, 4).take(30)), of_every_kind(folder, 4)
    sought.seek(25)
    graph = sought.take(5)._as_serialized_graph()
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    assert (
        elements(tf.data.experimental.from_variant(variant, sought.element_spec)) == expected[25:]
    )


def test_automatic_sharding_gives_each_row_once():
    def share(index):
        batches = tfe.mix([numbered(0, 12, **SHUFFLED), numbered(1, 12, **SHUFFLED)], batch_size=4)
        return elements(_AutoShardDataset(batches, 2, index).take(3))

    assert Counter(np.ravel([share(0), share(1)])) == Counter([*range(12), *range(1000, 1012)])


def test_a_passing_fault_costs_no_row(tmp_path):
    for part in range(100):
        write(numbers(5, 5 * part), tmp_path / f"{part:02}.parquet")

    def mixture():
        options = tf.data.Options()
        options.autotune.enabled = False  # The prefetch that it adds would hold errors.
        files = tfe.ArrowDataset(tmp_path, "x", shuffle_buffer_bytes=100)
        return tfe.mix([numbered(1, 50), files], batch_size=6).take(150).with_options(options)

    expected, iterator = elements(mixture()), iter(mixture())
    seen = [plain(next(iterator))]
    with no_file_descriptors(), pytest.raises(tf.errors.ResourceExhaustedError):
        seen.extend(map(plain, iterator))
    assert seen + elements(iterator) == expected
