"""What selectors give in a list, how it is served, and what is refused."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, plain
from tests.table_files import write

EVENTS = pa.table(
    {
        "query": [1, 1, 2, 2, 2, 3],
        "user": [7, 7, 7, 7, 7, 8],
        "at": [11, 10, 22, 20, 21, 30],
        "item": ["pen", "ink", "cap", "pen", "ink", "pen"],
        "tags": [[1], [], [2, 3], [4], [5], [6]],
        "only_first": [5, None, 6, None, None, 7],
    }
)
TABLES = {
    "items": pa.table({"item": ["pen", "ink", "cap"], "price": [2.0, 5.0, 1.0]}),
    "levels": pa.table({"user": [7, 7], "at": [0, 21], "level": [1.0, 2.0]}),
}
ITEM = tfe.Category("item", ["pen", "ink", "cap"], unknown=0)
PAST = tfe.History({"item": ITEM, "age": tfe.Age()}, 2, by="user", time="at")


def lists(columns, source=EVENTS, **options):
    return tfe.ListDataset(source, columns, **{"by": "query", "tables": TABLES} | options)


def test_padding_is_that_of_a_history():
    columns = ITEM, tfe.Stack([ITEM, "at"], dtype=tf.int64), tfe.Column("tags", pad=9), "item"
    assert elements(lists(columns, size=3))[0] == (
        [0, 1, -1],
        [[0, 11], [1, 10], [-1, 0]],
        [[1], [9], [0]],
        [b"pen", b"ink", b""],
    )


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize("size", [None, 4])
def test_elements_have_their_spec(batch_size, size):
    past_tags = tfe.History("tags", 2, by="user", time="at")
    rows = ("at", "tags", tfe.Column("tags", shape=[None]), past_tags, PAST)
    dataset = lists((rows, tfe.Static(rows)), size=size, batch_size=batch_size)
    batch = [None] * bool(batch_size)
    assert dataset.element_spec[0][0].shape.as_list() == [*batch, size]
    assert dataset.element_spec[0][3].shape.as_list() == [*batch, size, 2, None]
    assert dataset.element_spec[1][0].shape.as_list() == batch
    for element in dataset:
        for spec, tensor in zip(
            *map(tf.nest.flatten, (dataset.element_spec, element)), strict=True
        ):
            assert spec.is_compatible_with(tensor)
    last = elements(dataset.unbatch() if batch_size else dataset)[-1]
    assert last[0][3] == [[[], []]] * (size or 1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_static_reads_no_other_row(shuffle, tmp_path):
    source = write(EVENTS, tmp_path / "t.parquet", block_rows=4)
    dataset = lists((tfe.Static("only_first"), "at"), source, shuffle=shuffle)
    assert sorted(elements(dataset)) == [(5, [11, 10]), (6, [22, 20, 21]), (7, [30])]


def test_a_history_ends_before_the_list_and_a_lookup_goes_by_its_row():
    level = tfe.Lookup("levels", "level", on="user", time="at")
    past, first, levels = elements(lists((PAST, tfe.Static(PAST), level), size=4))[1]
    assert first == {"item": [1, 0], "age": [10, 9]}
    assert past == {"item": [[1, 0]] * 3 + [[-1, -1]], "age": [[10, 9]] * 3 + [[0, 0]]}
    assert levels == [2, 1, 2, 0]


def test_a_history_ends_before_the_rows_that_were_not_drawn():
    dataset = lists(("at", PAST), size=1, sample=True, seed=0, filter=pc.field("query") == 2)
    drawn = elements(dataset.repeat(30))
    assert {at for (at,), _ in drawn} == {20, 21, 22}
    assert all(past == {"item": [[1, 0]], "age": [[10, 9]]} for _, past in drawn)


def test_real_times_order_a_list_with_nulls_last():
    table = {"query": [1] * 5, "at": [np.nan, 0.5, -2.0, None, -0.5], "row": range(5)}
    assert elements(lists("row", pa.table(table), time="at")) == [[2, 4, 1, 0, 3]]


@pytest.mark.parametrize("size", [None, 5])
def test_an_encoder_serves_the_candidates_of_a_list(size, tmp_path):
    price = tfe.Lookup("items", tfe.Scale("price"), on="item")
    inputs = {
        "numbers": tfe.Stack([price, "at"]),
        "item": ITEM,
        "tags": "tags",
        "mask": tfe.Observed(),
        "past": PAST,
        "query": tfe.Static((tfe.Category("user"), PAST)),
    }
    inputs = tfe.adapt(inputs, EVENTS, tables=TABLES)
    expected = elements(lists(inputs, size=size, batch_size=1))[1]
    served = tf.Module()
    served.encode = tfe.Encoder(inputs, tables=TABLES)
    served.rank = tf.function(lambda request: served.encode.as_list(request, size))

    # The history has the list's own events too, which must not count.
    rows, events = EVENTS[2:5].to_pydict(), EVENTS[:5].to_pydict()
    request = {name: tf.constant(rows[name], tf.int64) for name in ("user", "at")}
    request |= {"item": tf.constant(rows["item"]), "tags": tf.ragged.constant(rows["tags"])}
    request["history"] = {name: tf.ragged.constant([events[name]]) for name in ("item", "at")}
    assert plain(served.encode.as_list(request, size)) == plain(served.rank(request)) == expected
    graph = served.rank.get_concrete_function(request).graph
    assert not [op for op in graph.get_operations() if op.type.startswith(("Ext>", "Py"))]
    tf.saved_model.save(served, str(tmp_path))
    assert plain(tf.saved_model.load(str(tmp_path)).rank(request)) == expected


@pytest.mark.parametrize(
    "request_, size, message",
    [({"a": [1, 2], "b": [1, 2, 3]}, None, "differ"), ({"a": [1, 2], "b": [1]}, 1, "size=1")],
)
def test_a_request_that_is_no_list(request_, size, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tfe.Encoder(["a", "b"]).as_list(request_, size)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"size": 1}, ValueError, "2 of the 3 lists. The longest, of query=2, has 3 rows"),
        ({"size": 2, "shard": (3, 0)}, ValueError, "has 3 rows"),
        ({"size": 0}, ValueError, "size"),
        ({"size": 2**40}, ValueError, "at most"),
        ({"sample": True}, ValueError, "size is None"),
        ({"sample": 5, "size": 2}, TypeError, "sample"),
        ({"min_size": 0}, ValueError, "min_size"),
        ({"by": None}, TypeError, "by must be"),
        ({"by": []}, ValueError, "at least one"),
        ({"by": "quer"}, ValueError, "query"),
        ({"by": "tags"}, ValueError, "plain columns"),
        ({"time": "item"}, ValueError, "parse text"),
        ({"time": "tags"}, ValueError, "holds lists"),
        ({"time": 3}, TypeError, "time must be"),
        ({"subset": (0, 0.5), "subset_by": "at"}, ValueError, "would split the list of query="),
        ({"subset_by": "query"}, ValueError, "needs the part to keep"),
        ({"columns": tfe.Future("at")}, ValueError, "Future belongs"),
        ({"columns": tfe.Static(tfe.Static("at"))}, ValueError, "nested"),
        ({"columns": ("at", "at"), "batch_size": 2, "pad_remainder": True}, ValueError, "Observed"),
    ],
)
def test_wrong_arguments(options, error, message):
    with pytest.raises(error, match=message):
        lists(**{"columns": "at"} | options)


def test_no_list_is_long_enough():
    with pytest.warns(UserWarning, match="none of the 3 lists. The longest has 3 rows"):
        assert not elements(lists("at", min_size=4))


def test_an_empty_table():
    dataset = lists("at", EVENTS[:0], size=2)
    assert not elements(dataset) and dataset.keys().to_pydict() == {"query": [], "length": []}


def test_keys_of_other_types_and_of_folders_are_one_list(tmp_path):
    write({"key": pa.array([1, 2], pa.int8()), "x": [0, 1]}, tmp_path / "length=3/a.parquet")
    write({"key": [2, 1], "x": [2, 3]}, tmp_path / "length=4/a.parquet")
    assert elements(lists("x", tmp_path, by="key")) == [[0, 3], [1, 2]]
    by_folder = lists("x", tmp_path, by="length")
    assert elements(by_folder) == [[0, 1], [2, 3]]
    assert by_folder.keys().to_pydict() == {"length": [3, 4], "list_length": [2, 2]}


def test_a_following_batch_is_fused():
    batched = lists("at", size=3).batch(2)
    assert isinstance(batched, tfe.ListDataset) and batched.keys().num_rows == 3
    assert elements(batched) == [[[11, 10, 0], [22, 20, 21]], [[30, 0, 0]]]


def test_a_value_that_is_passed_once_serves_each_candidate():
    tables = {"likes": {"user": [1, 1], "item": ["ink", "pen"], "score": [3.0, 4.0]}}
    score = tfe.Encoder(tfe.Lookup("likes", "score", on=["user", "item"]), tables=tables)
    assert plain(score.as_list({"user": [1], "item": ["pen", "ink"]})) == [[4, 3]]

    past = tfe.Encoder(tfe.History("y", 2, by="item", time="at"))
    history = {"y": [[1.0], [2.0, 3.0]], "at": [[1], [2, 30]]}
    request = {"at": [30], "item": ["pen", "ink"], "history": history}
    assert plain(past.as_list(request)) == [[[1, 0], [2, 0]]]


def test_a_request_with_no_candidate_is_all_padding():
    encode = tfe.Encoder(("user", "y", tfe.Observed()))
    assert plain(encode.as_list({"user": [1], "y": tf.zeros([0])}, size=2))[2] == [[False, False]]
