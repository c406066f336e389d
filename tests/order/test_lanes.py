"""The order follows from the data, the seed and the lanes, and from nothing else."""

import itertools

import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, with_threads
from tests.table_files import FORMS, write

KINDS = [*FORMS, "huggingface", "series"]


def table_of(rows):
    ids = np.arange(rows)
    return pa.table({"id": ids, "text": [f"{i}" * (i % 7) for i in ids], "odd": ids % 3 > 0})


def maker(kind, folder, rows, block_rows, buffer_bytes, filtered=False):
    """Makes datasets of the column "id" and any others, from one source."""
    table = table_of(rows)
    chosen = {"filter": pc.field("odd")} if filtered else {}
    if kind == "series":
        return lambda others=(), **options: tfe.TimeseriesDataset(
            table, [tfe.Static(name) for name in ("id", *others)], size=1, **chosen, **options
        )
    chosen["shuffle_buffer_bytes"] = buffer_bytes
    if kind == "huggingface":
        path = [write(table, folder / "train.parquet", "parquet", block_rows)]
        return lambda others=(), **options: tfe.from_huggingface(
            path, ["id", *others], **chosen, **options
        )
    source = write(table, folder / "table", kind, block_rows)
    return lambda others=(), **options: tfe.ArrowDataset(
        source, ["id", *others], **chosen, **options
    )


def ids(dataset):
    return [i for batch in dataset.as_numpy_iterator() for i in np.ravel(batch["id"]).tolist()]


SOURCES = {
    "rows": st.integers(40, 700),
    "block_rows": st.integers(5, 300),
    "buffer_bytes": st.sampled_from([1, 600, 5000, 1 << 28]),
    "filtered": st.booleans(),
    "seed": st.integers(0, 99),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(**SOURCES, lanes=st.sampled_from([None, 1, 5]), batch_size=st.integers(1, 70))
def test_columns_batch_size_and_threads_leave_the_order(
    tmp_path_factory, kind, seed, lanes, batch_size, **source
):
    make = maker(kind, tmp_path_factory.mktemp("order"), **source)
    options = {"shuffle": True, "seed": seed, "lanes": lanes}
    expected = ids(with_threads(make(batch_size=64, **options).repeat(2), 1))
    assert sorted(expected) == sorted(ids(make(batch_size=64)) * 2)
    has_single_rows_as_windows = source["buffer_bytes"] == 1
    assert has_single_rows_as_windows or expected[len(expected) // 2 :] * 2 != expected
    other = make(["text"], batch_size=batch_size, **options).repeat(2)
    assert ids(with_threads(other, 8)) == expected


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=2)
@given(**SOURCES, remainder=st.sampled_from(["drop_remainder", "pad_remainder"]))
def test_a_step_holds_the_same_rows_on_any_number_of_workers(
    tmp_path_factory, kind, seed, remainder, **source
):
    make = maker(kind, tmp_path_factory.mktemp("order"), **source)

    def steps(count):
        options = {"shuffle": True, "seed": seed, "batch_size": 32 // count, remainder: True}
        shards = [make(shard=(count, index), **options) for index in range(count)]
        assert len({len(shard) for shard in shards}) == 1
        batches = zip(*(shard.as_numpy_iterator() for shard in shards), strict=True)
        return [sorted(i for batch in step for i in batch["id"].tolist()) for step in batches]

    expected = steps(1)
    if remainder == "pad_remainder":  # An added row is 0.
        assert sorted(filter(None, itertools.chain(*expected))) == list(
            filter(None, ids(make(batch_size=9)))
        )
    for count in (2, 4, 8, 16):
        assert steps(count) == expected, count


def test_a_job_goes_on_with_other_workers(tmp_path):
    make = maker("parquet", tmp_path, 1024, 100, 4000)

    def shards(count):
        options = {"shuffle": True, "seed": 3, "batch_size": 64 // count, "drop_remainder": True}
        return [make(shard=(count, index), **options) for index in range(count)]

    seen = [i for shard in shards(2) for i in ids(shard.take(7))]
    for shard in shards(4):
        shard.seek(batch=7)
        seen += ids(shard)
    assert sorted(seen) == list(range(1024))


@pytest.mark.parametrize("count, lanes", [(1, 16), (3, 18), (5, 20), (16, 16), (20, 20)])
def test_a_shard_is_a_range_of_rows_in_its_own_lanes(count, lanes):
    rows, owned = 50 * lanes, lanes // count
    shard = tfe.ArrowDataset(table_of(rows), ["id"], shuffle=True, shard=(count, count - 1))
    rounds = np.reshape(ids(shard.batch(100)), (-1, owned)) // 50
    assert (np.sort(rounds) == np.arange(lanes - owned, lanes)).all()
    assert owned == 1 or len(np.unique(rounds, axis=0)) > 1


@pytest.mark.parametrize("form", ["parquet", "zstd file"])
@pytest.mark.parametrize("groups, held", [(16, 3), (33, 32)])
def test_sorted_files_are_mixed_to_the_end(tmp_path, form, groups, held):
    labels = np.repeat(np.arange(groups), 2048)
    path = write({"label": labels}, tmp_path / "sorted", form, 2048)
    options = {"batch_size": 512, "drop_remainder": True, "shuffle": True, "seed": 1}
    dataset = tfe.ArrowDataset(path, "label", shuffle_buffer_bytes=held * 2048 * 8, **options)
    for batch in dataset.as_numpy_iterator():
        assert np.bincount(batch, minlength=groups).max() <= 512 / 8


def test_a_model_learns_from_sorted_files_as_from_a_full_shuffle(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(16), 1000)
    features = (rng.normal(size=(16, 8))[labels] + rng.normal(size=(16_000, 8))).astype("f4")
    table = {f"f{i}": features[:, i] for i in range(8)} | {"label": labels}
    columns = (tfe.Stack([f"f{i}" for i in range(8)]), "label")

    def accuracy(source, **options):
        dense = keras.layers.Dense(16, "softmax", kernel_initializer="zeros")
        model = keras.Sequential([keras.Input([8]), dense])
        model.compile(keras.optimizers.SGD(0.3), "sparse_categorical_crossentropy")
        rows = tfe.ArrowDataset(source, columns, batch_size=128, shuffle=True, seed=1, **options)
        model.fit(rows, shuffle=False, verbose=0)
        return np.mean(np.argmax(model(features), axis=1) == labels)

    path = write(table, tmp_path / "sorted.parquet", block_rows=1000)
    assert accuracy(path, shuffle_buffer_bytes=3 * 1000 * 40) > accuracy(table) - 0.02 > 0.5


def test_a_table_that_fits_has_one_lane_unless_other_columns_are_too_large(tmp_path):
    path = write(table_of(1600), tmp_path / "table.parquet", block_rows=100)

    def has_lanes(buffer_bytes, **options):
        rows = tfe.ArrowDataset(
            path, ["id"], shuffle=True, seed=1, shuffle_buffer_bytes=buffer_bytes, **options
        )
        return ids(rows) == ids(
            tfe.ArrowDataset(
                path,
                ["id"],
                shuffle=True,
                seed=1,
                shuffle_buffer_bytes=buffer_bytes,
                lanes=16,
                **options,
            )
        )

    assert not has_lanes(100_000)
    assert has_lanes(1600 * 8)
    assert not has_lanes(1600 * 8, filter=pc.bit_wise_and(pc.field("id"), 15) == 0)


@pytest.mark.parametrize("symbolic", [False, True])
def test_checkpoints_of_lanes(tmp_path, symbolic):
    make = maker("parquet", tmp_path, 90, 20, 900)
    options = {"shuffle": True, "seed": 1, "batch_size": 16, "pad_remainder": True}
    check_checkpoints(lambda: make(shard=(2, 1), **options).repeat(2), symbolic)


def test_a_checkpoint_of_other_lanes_is_refused(tmp_path):
    saved, other = (
        iter(tfe.ArrowDataset(table_of(9), "id", shuffle=True, seed=1, lanes=lanes))
        for lanes in (2, 3)
    )
    path = tf.train.Checkpoint(it=saved).write(tmp_path / "checkpoint")
    with pytest.raises(tf.errors.FailedPreconditionError, match="other arguments"):
        tf.train.Checkpoint(it=other).read(path)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"lanes": 0}, ValueError, "lanes must be at least 1, got 0"),
        ({"lanes": 2.5}, TypeError, "lanes must be an integer, got 2.5"),
        ({"lanes": 16, "shard": (3, 0)}, ValueError, "lanes=16 cannot be divided among 3"),
        ({"lanes": 10**9}, ValueError, "over the limit of 65,536"),
        ({"shard": "all"}, ValueError, "got 'all'"),
    ],
)
def test_wrong_arguments(options, error, message):
    with pytest.raises(error, match=message):
        tfe.ArrowDataset(table_of(9), shuffle=True, **options)


def test_more_lanes_than_rows():
    for rows, count in itertools.product((1, 5), (1, 8)):
        shards = [
            tfe.ArrowDataset(table_of(rows), "id", shuffle=True, shard=(count, index))
            for index in range(count)
        ]
        assert sorted(itertools.chain(*map(elements, shards))) == list(range(rows))
