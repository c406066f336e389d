"""Lookups and histories in every source, and in checkpoints, graphs and mixtures."""

import datetime
import io
import os
import signal
import sys
import threading

import datasets
import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests import table_files
from tests.helpers import check_checkpoints, elements, plain, with_threads
from tests.storage.delta_writer import DeltaWriter

COUNT = 24
EVENTS = pa.table(
    {"at": np.arange(COUNT), "user": np.arange(COUNT) % 3, "item": np.arange(COUNT) % 5}
)
ITEMS = pa.table({"item": np.arange(5), "price": 10 * np.arange(5)})
PRICE = tfe.Lookup("items", "price", on="item")
COLUMNS = ("at", PRICE, tfe.History(PRICE, 2, by="user", time="at"))
EXPECTED = [
    (at, at % 5 * 10, [*(own % 5 * 10 for own in (at - 6, at - 3) if own >= 0), 0, 0][:2])
    for at in range(COUNT)
]


@pytest.fixture(params=["memory", "parquet"])
def make(request, tmp_path):
    events = table_files.write(EVENTS, tmp_path / "events", request.param, block_rows=5)

    def make(items=ITEMS, name="items", **options):
        if not (path := tmp_path / name).exists():
            path = table_files.write(items, path, request.param)
        return tfe.ArrowDataset(events, COLUMNS, tables={"items": path}, **options)

    return make


def rows_of(batches):
    return sorted(row for batch in elements(batches) for row in zip(*batch, strict=True))


def test_checkpoints_at_every_position(make):
    check_checkpoints(lambda: make(batch_size=7, shuffle=True, seed=1))


def test_a_checkpoint_refuses_other_side_tables(make, tmp_path):
    path = tf.train.Checkpoint(it=iter(make())).write(str(tmp_path / "checkpoint"))
    other = make(ITEMS.set_column(1, "price", [[0, 10, 21, 30, 40]]), "other")
    with pytest.raises(tf.errors.OpError, match="checkpoint"):
        tf.train.Checkpoint(it=iter(other)).read(path)


def test_a_table_in_memory_is_known_by_every_value(tmp_path):
    def make(prices, chunk_rows):
        items = pa.table({"item": np.arange(len(prices)), "price": prices})
        items = table_files.write(items, None, "memory", chunk_rows)
        return iter(tfe.ArrowDataset(EVENTS, PRICE, tables={"items": items}))

    prices = np.arange(50_000)
    path = tf.train.Checkpoint(it=make(prices, None)).write(str(tmp_path / "checkpoint"))
    tf.train.Checkpoint(it=make(prices, 777)).read(path).assert_consumed()
    with pytest.raises(tf.errors.OpError, match="checkpoint"):
        tf.train.Checkpoint(it=make(prices + (prices == 33_333), None)).read(path)


def test_graphs_threads_and_seeks(make, tmp_path):
    dataset = make(batch_size=2)
    graph = dataset._as_serialized_graph()
    imported = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    assert rows_of(tf.data.experimental.from_variant(imported, dataset.element_spec)) == EXPECTED
    assert rows_of(with_threads(make(shuffle=True).batch(1), 4)) == EXPECTED
    dataset.seek(batch=11)
    assert rows_of(dataset) == EXPECTED[22:]

    module = tf.Module()
    module.last = tf.function(
        lambda: make(batch_size=COUNT).get_single_element(), input_signature=[]
    )
    assert rows_of([module.last()]) == EXPECTED
    tf.saved_model.save(module, str(tmp_path / "saved"))
    assert rows_of([tf.saved_model.load(str(tmp_path / "saved")).last()]) == EXPECTED


def test_a_graph_has_the_paths_of_files_and_copies_load_nothing(tmp_path):
    items = pa.table({"item": np.arange(100_000), "price": np.arange(100_000) * 10})
    path = table_files.write(items, tmp_path / "items.parquet")
    dataset = tfe.ArrowDataset(EVENTS, COLUMNS, tables={"items": path})
    graph = dataset._as_serialized_graph().numpy()
    assert len(graph) < 20_000 and bytes(path) in graph
    path.unlink()
    assert rows_of(dataset.batch(5).map(lambda *own: own).prefetch(1)) == EXPECTED
    imported = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    with pytest.raises(tf.errors.OpError, match=r"items\.parquet"):
        elements(tf.data.experimental.from_variant(imported, dataset.element_spec))


def test_damage_in_a_side_table_is_reported_at_once(tmp_path):
    path = table_files.write(ITEMS, tmp_path / "items.parquet", block_rows=2)
    table_files.damage_row_group(path, 1)
    with pytest.raises(tf.errors.DataLossError, match=r"items\.parquet"):
        tfe.ArrowDataset(EVENTS, PRICE, tables={"items": path})


def test_delta_tables_and_partitions(tmp_path):
    deltalake.write_deltalake(tmp_path / "events", EVENTS, partition_by=["user"])
    deltalake.write_deltalake(tmp_path / "items", ITEMS.set_column(1, "price", [[1] * 5]))
    deltalake.write_deltalake(tmp_path / "items", ITEMS, mode="overwrite")
    tables = {"items": tmp_path / "items"}
    assert (
        sorted(elements(tfe.ArrowDataset(tmp_path / "events", COLUMNS, tables=tables))) == EXPECTED
    )


def test_a_history_has_the_files_that_a_filter_prunes_and_no_deleted_row(tmp_path):
    writer = DeltaWriter(tmp_path, EVENTS.schema, partition_by=["item"])
    paths = [writer.append(EVENTS.filter(pc.field("item") == item)) for item in range(5)]
    writer.delete(paths[2], [1])  # The event at 7.
    past = tfe.History("at", 3, by="user", time="at")
    dataset = tfe.ArrowDataset(tmp_path, ("at", past), filter=pc.field("item") == 3)
    assert dict(elements(dataset)) == {
        3: [0, 0, 0],
        8: [2, 5, 0],
        13: [1, 4, 10],
        18: [9, 12, 15],
        23: [14, 17, 20],
    }


def test_padded_rows_are_zero_and_a_mask_is_no_weight():
    tags = tfe.History(
        (tfe.Category("user", [0, 1, 2], unknown=0), tfe.Observed()), 1, by="item", time="at"
    )
    options = {"tables": {"items": ITEMS}, "batch_size": COUNT + 1, "pad_remainder": True}
    ((past, prices, weights),) = elements(
        tfe.ArrowDataset(EVENTS, (tags, PRICE, tfe.Observed()), **options)
    )
    assert [own[-2:] for own in (*past, prices, weights)] == [
        [[0], [0]],
        [[True], [False]],
        [30, 0],
        [True, False],
    ]
    with pytest.raises(ValueError, match="Observed"):
        tfe.ArrowDataset(EVENTS, (tags, PRICE), **options)
    # This shard has no row.
    options |= {"batch_size": 1, "shard": (2, 0)}
    assert elements(tfe.ArrowDataset(EVENTS[:1], [tags, PRICE], **options)) == [
        {"history": ([[0]], [[False]]), "price": [0]}
    ]


def test_derived_columns_of_a_side_table():
    times = np.array([0, 3600, 7200, 0, 0], "M8[s]")
    tables = {"items": ITEMS.append_column("listed", pa.array(times))}
    bucket, hour = tfe.Bucket("price", count=2), tfe.Calendar("hour", of="listed")
    columns = (bucket, hour, tfe.Cross([bucket, hour], 1000))
    joined = EVENTS.join(tables["items"], "item").sort_by("at")
    (expected,) = elements(tfe.ArrowDataset(joined, tfe.adapt(columns, joined), batch_size=99))
    lookup = tfe.adapt(tfe.Lookup("items", columns, on="item"), EVENTS, tables=tables)
    assert elements(tfe.ArrowDataset(EVENTS, lookup, tables=tables, batch_size=99)) == [expected]
    assert plain(tfe.Encoder(lookup, tables=tables)(EVENTS)) == expected


def test_hugging_face_rows_count_as_they_were_selected():
    events = datasets.Dataset(EVENTS).shuffle(seed=1).filter(lambda row: row["user"] != 1)
    tables = {"items": datasets.Dataset(ITEMS).select([4, 3, 2, 1, 0])}
    dataset = tfe.from_huggingface(events, COLUMNS, tables=tables, batch_size=5)
    assert rows_of(dataset) == [row for row in EXPECTED if row[0] % 3 != 1]
    tied = datasets.Dataset.from_dict({"user": [1] * 3, "at": [0, 0, 1], "item": [5, 6, 7]})
    past = tfe.History("item", 2, by="user", time="at")
    assert elements(tfe.from_huggingface(tied.select([2, 1, 0]), past))[0] == [6, 5]


def days(*numbers):
    return [datetime.date(2024, 1, number) for number in numbers]


SALES = pa.table({"shop": ["a", "a", "a", "b", "b"], "day": days(1, 2, 4, 1, 3), "sold": [1.0] * 5})
SERIES_TABLES = {
    "shops": pa.table({"shop": ["b", "a"], "area": [20, 10]}),
    "prices": pa.table({"shop": ["a", "a", "b"], "day": days(1, 3, 2), "price": [1.0, 3.0, 2.0]}),
}
SERIES_PRICE = tfe.Lookup("prices", "price", on="shop", time="day")


def series(inputs, **options):
    options = {"by": "shop", "time": "day", "tables": SERIES_TABLES, "size": 2, **options}
    return tfe.TimeseriesDataset(SALES, inputs, **options)


def test_a_lookup_in_a_time_series():
    area = tfe.Static(tfe.Lookup("shops", "area", on="shop"))
    matched = tfe.Lookup("prices", tfe.Observed(), on=["shop", "day"])
    assert elements(series((SERIES_PRICE, area, matched))) == [
        ([1, 1], 10, [True, False]),
        ([1, 3], 10, [False, False]),
        ([None, 2], 20, [False, False]),
    ]
    with pytest.raises(ValueError, match="cannot stand in a TimeseriesDataset"):
        series(tfe.History("sold", 1, by="shop", time="day"))


def test_rows_that_freq_adds_are_looked_up_too():
    stack = tfe.Stack(["sold", SERIES_PRICE, tfe.Lookup("shops", "area", on="shop")], fill=0)
    assert elements(series(stack, size=3, freq="day")) == [
        [[1, 1, 10], [1, 1, 10], [0, 3, 10]],
        [[1, 1, 10], [0, 3, 10], [1, 3, 10]],
        [[1, 0, 20], [0, 2, 20], [1, 2, 20]],
    ]
    sold = tfe.Column("sold", fill=0)
    planned = series((sold, tfe.Future(SERIES_PRICE)), labels=sold, freq="day").latest()
    assert elements(planned) == [([0, 1], 3), ([0, 1], 2)]


def test_loading_shows_progress_and_can_be_interrupted(monkeypatch, tmp_path):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "loading the source" in text and not shown.is_set():
                shown.set()
                os.kill(os.getpid(), signal.SIGINT)
            return super().write(text)

    # The same file many times over, which takes far longer than the first report.
    rows = {"user": np.arange(10**6) % 1000, "at": np.arange(10**6)}
    paths = [table_files.write(rows, tmp_path / "events.parquet")] * 100
    shown, handler = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(sys, "stderr", Terminal())
    try:
        with pytest.raises(KeyboardInterrupt):
            tfe.ArrowDataset(paths, tfe.History("at", 5, by="user", time="at"))
    finally:
        signal.signal(signal.SIGINT, handler)
    for thread in threading.enumerate():
        if thread.name == "tfdata_ext call":
            thread.join(1)
            assert not thread.is_alive()


def test_a_served_lookup_is_saved_with_its_table(tmp_path):
    served = tf.Module()
    served.encode = tfe.Encoder(SERIES_PRICE, tables=SERIES_TABLES)
    with pytest.raises(ValueError, match="adapt"):
        served.encode({"shop": ["a"], "day": tf.constant([19_725])})
    served.encode = tfe.Encoder(
        tfe.adapt(SERIES_PRICE, SALES, tables=SERIES_TABLES), tables=SERIES_TABLES
    )
    spec = {"shop": tf.TensorSpec([None], tf.string), "day": tf.TensorSpec([None], tf.int32)}
    served.price = tf.function(lambda rows: served.encode(rows), input_signature=[spec])
    tf.saved_model.save(served, str(tmp_path))
    request = {"shop": SALES["shop"], "day": SALES["day"].cast("int32")}
    request = {name: tf.constant(own.to_pylist()) for name, own in request.items()}
    loaded = tf.saved_model.load(str(tmp_path))
    assert plain(loaded.price(request)) == [1, 1, 3, None, 2]
