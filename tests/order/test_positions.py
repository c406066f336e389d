"""`seek`, serialized graphs and the service's splits count in one order."""

import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests import pipelines
from tests.helpers import elements, plain

OPTIONS = {"shuffle": True, "seed": 1}


def reloaded(dataset):
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(dataset))
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


@pytest.mark.parametrize("kind", pipelines.SOURCES)
def test_a_serialized_graph_starts_where_seek_has_said(folder, kind):
    source = pipelines.make(kind, folder, batch_size=5, **OPTIONS)
    unbroken = elements(source.repeat(3))
    assert elements(reloaded(source.repeat(3))) == unbroken
    source.seek(epoch=1, batch=2)
    assert elements(reloaded(source.repeat(2))) == unbroken[7:]


@pytest.mark.parametrize("kind", pipelines.SOURCES)
def test_other_readers_do_not_move_a_pipeline(folder, kind):
    unbroken = elements(pipelines.make(kind, folder, batch_size=5, **OPTIONS).repeat(4))
    source = pipelines.make(kind, folder, batch_size=5, **OPTIONS)
    seen = []
    for batch in source.repeat(4):
        seen.append(plain(batch))
        elements(source.take(2))
    assert seen == unbroken


@pytest.mark.parametrize("kind", pipelines.SOURCES)
def test_an_older_iterator_leaves_the_place_that_was_sought(folder, kind):
    source = pipelines.make(kind, folder, batch_size=5, **OPTIONS)
    older = iter(source.repeat(3))
    first = plain(next(older))
    source.seek(epoch=1, batch=2)
    unbroken = [first, *elements(older)]
    assert len(unbroken) == 15
    assert elements(source) == unbroken[7:10]


@pytest.mark.parametrize("ahead", [0, 1])
def test_a_zip_stays_paired_after_one_input_was_read_alone(ahead):
    table = {"x": list(range(50)), "y": list(range(50))}
    inputs = [tfe.ArrowDataset(table, name, batch_size=50, **OPTIONS) for name in "xy"]
    next(iter(inputs[ahead]))
    zipped = tf.data.Dataset.zip(*inputs)
    epochs = [
        (x.tolist(), y.tolist()) for _ in "12" for x, y in zipped.repeat(2).as_numpy_iterator()
    ]
    assert all(x == y for x, y in epochs)
    assert len({tuple(x) for x, _ in epochs}) == 4
