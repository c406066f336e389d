"""Category: every encoding, lists, labels, checkpoints and graphs."""

import copy
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.columns import reference
from tests.helpers import check_checkpoints, elements, outcomes
from tests.table_files import FORMS, write
from tfdata_ext import Category, Scale, Stack

LONG = "longer than a view or a slot holds"
WORDS = ["b", None, "", LONG, "a", "b", "new", LONG + "!", "é", None, "a\0", "b"]
KNOWN = ["b", "", LONG, "é", "a"]


def dictionary_with_null_entries(words):
    entries = list(dict.fromkeys(words))
    indices = pa.array(map(entries.index, words), pa.uint8())
    return pa.DictionaryArray.from_arrays(indices, pa.array(["cut off", *entries])[1:])


def strings_as(arrow):
    return lambda words: pa.array(words, arrow)


ENCODINGS = {
    **{
        str(arrow): strings_as(arrow)
        for arrow in (
            *(pa.string(), pa.large_string(), pa.string_view()),
            *(pa.binary(), pa.large_binary(), pa.binary_view()),
            *(pa.dictionary(index, pa.string()) for index in (pa.int8(), pa.uint16(), pa.int64())),
        )
    },
    "dictionary of views": lambda words: pa.array(words, pa.string_view()).dictionary_encode(),
    "null entries": dictionary_with_null_entries,
    "run ends": lambda words: pc.run_end_encode(pa.array(words)),
}


def read(source, selector, **arguments):
    dataset = tfe.ArrowDataset(source, selector, batch_size=5, **arguments)
    return [row for batch in elements(dataset) for row in batch]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_ids_and_counts(encoding, tmp_path):
    table = pa.table({"c": ENCODINGS[encoding](["skipped", *WORDS])[1:]})
    for form in ("memory", "file", "zstd file"):
        source = write(table, tmp_path / form, form, block_rows=7)
        assert read(source, Category("c", KNOWN, unknown=9)) == reference.ids(WORDS, KNOWN, 9)
        values = tfe.adapt(Category("c", max_size=3), source).values
        assert list(map(tf.compat.as_str, values)) == ["b", "", "a"]
        assert read(source, tfe.Column("c", fill="?")) == [
            b"?" if word is None else word.encode() for word in WORDS
        ]


@pytest.mark.parametrize("form", FORMS)
def test_shuffled_rows_keep_their_ids_and_numbers(form, tmp_path):
    rng = np.random.default_rng(0)
    numbers = rng.zipf(1.3, 3000) % 500
    words = pa.array([f"w{number}" for number in numbers], mask=rng.random(3000) < 0.1)
    table = {"row": np.arange(3000), "plain": words, "coded": words.dictionary_encode()}
    source = write(table, tmp_path / "table", form, block_rows=700)
    known = [f"w{number}" for number in range(0, 500, 2)]
    ids = Stack([Category(name, known) for name in ("plain", "coded")], dtype=tf.int16)
    columns = ("row", ids, Scale("row", 10, 2))
    dataset = tfe.ArrowDataset(source, columns, batch_size=1000, shuffle=True, seed=1)
    rows, ids, scaled = map(np.concatenate, zip(*dataset, strict=True))
    places = pd.Index(known).get_indexer(words.to_pylist())
    expected = np.where(words.is_null(), 0, places + 2)
    assert sorted(rows) == list(range(3000)) != rows.tolist()
    np.testing.assert_array_equal(ids, np.stack([expected[rows]] * 2, axis=1))
    np.testing.assert_array_equal(scaled, (rows - 10) / 2)


def test_each_block_may_have_its_own_dictionary(tmp_path):
    pieces = [["a", "b", "a"], ["b", "c", "a"], ["c", "c", "b"]] * 20
    column = pa.chunked_array([pa.array(piece).dictionary_encode() for piece in pieces])
    columns = (Category("c", ["a", "b"]), Category("c", ["c", "b"]))
    for form in ("memory", "stream", "lz4 stream", "parquet"):
        source = write({"c": column}, tmp_path / form, form, block_rows=3)
        expected = [tuple(reference.ids(own, c.values) for c in columns) for own in pieces]
        assert elements(tfe.ArrowDataset(source, columns, batch_size=3)) == expected


def test_parquet_that_falls_back_to_plain_pages(tmp_path):
    words = [f"word {number % 900}" for number in range(2000)]
    options = {"dictionary_pagesize_limit": 500, "write_batch_size": 50}
    pq.write_table(pa.table({"c": words}), tmp_path / "t.parquet", **options)
    category = tfe.adapt(Category("c"), tmp_path / "t.parquet")
    assert category.values == sorted(words[:200]) + sorted(words[200:900])
    assert read(tmp_path / "t.parquet", category) == reference.ids(words, category.values)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_integers_count_by_their_decimal_form(dtype):
    limits = np.iinfo(dtype)
    numbers = [limits.max, 7, None, limits.min, 100, limits.max - 1]
    column = pa.array(numbers, dtype)
    for own in (column, column.dictionary_encode()):
        for known in ([], [7, limits.max]):
            category = Category("c", known, unknown=1_000_000)
            assert read({"c": own}, category) == reference.ids(numbers, known, 1_000_000)
        assert tfe.adapt(Category("c"), {"c": own}).values == sorted(set(numbers) - {None})


def test_booleans_and_fixed_bytes():
    table = {"flag": [True, None, False, True], "code": pa.array([b"\xff\0"] * 4, pa.binary(2))}
    flag, code = tfe.adapt((Category("flag"), Category("code")), table)
    assert repr(flag.values) == "[True, False]" and code.values == [b"\xff\0"]
    assert read(table, flag) == [2, 0, 3, 2] and read(table, code) == [2] * 4


def test_a_string_that_is_not_utf8_stays_bytes():
    table = {"c": pa.array([b"\xff", b"ok", b"\xff"]).view(pa.string())}
    category = tfe.adapt(Category("c"), table)
    assert category.values == [b"\xff", "ok"] and read(table, category) == [2, 3, 2]


@pytest.mark.parametrize("form", ["memory", "parquet"])
def test_lists_and_struct_members(form, tmp_path):
    tags = [["a", None, "x"], [], None, ["b"]]
    user = [{"city": "b", "seen": [{"page": "a"}]}, None, {"city": None, "seen": []}, {"city": "a"}]
    coded = pa.array(tags, pa.list_(pa.dictionary(pa.int8(), pa.string())))
    source = write({"tags": tags, "coded": coded, "user": user}, tmp_path / "t", form)
    for name in ("tags", "coded"):
        assert read(source, Category(name, ["a", "b"])) == [[2, 0, 1], [], [], [3]]
        assert read(source, Category(name, ["a", "b"], length=2)) == [
            [2, 0],
            [0, 0],
            [0, 0],
            [3, 0],
        ]
        assert tfe.adapt(Category(name), source).values == ["a", "b", "x"]
    assert read(source, Category("user.city", ["a", "b"])) == [3, 0, 0, 2]
    assert read(source, Category("user.seen.page", ["a"])) == [[2], [], [], []]
    assert elements(tfe.ArrowDataset(source, Category("tags", ["a"])))[0] == [2, 0, 1]
    padded = tfe.ArrowDataset(source, Category("tags", ["a"], length=4), batch_size=2)
    assert padded.element_spec == tf.TensorSpec([None, 4], tf.int64)


def test_lists_of_a_fixed_size():
    table = {"c": pa.array([[1, 2], None], pa.list_(pa.int8(), 2))}
    for length, first in [(None, [1, 2]), (1, [1]), (2, [1, 2]), (3, [1, 2, 0])]:
        assert read(table, Category("c", [2], length=length)) == [first, [0] * len(first)]


def test_partition_columns(tmp_path):
    table = pa.table({"x": [1, 2, 3], "city": ["b", None, "a"], "year": [2020, 2021, 2021]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["city", "year"])
    columns = tfe.adapt(("x", Category("city"), Category("year"), Scale("year")), tmp_path)
    assert (columns[1].values, columns[2].values) == (["a", "b"], [2021, 2020])
    rows = sorted(elements(tfe.ArrowDataset(tmp_path, columns)))
    assert [row[:3] for row in rows] == [(1, 3, 3), (2, 0, 2), (3, 2, 2)]
    assert [row[3] for row in rows] == pytest.approx([-(2**0.5), 0.5**0.5, 0.5**0.5])


def test_partitions_are_read_as_the_values_are_typed(tmp_path):
    for month, day in [("08", 1), ("11", 2)]:
        write({"x": [0]}, tmp_path / f"month={month}" / f"day={day}" / "0.parquet")
    columns = (Category("month", [11, 8]), Category("day", ["2"]), Scale("month", 8, 2))
    assert elements(tfe.ArrowDataset(tmp_path, columns)) == [(3, 1, 0), (2, 2, 1.5)]
    assert tfe.adapt(Scale("month"), tmp_path) == Scale("month", 9.5, 1.5)


def test_a_column_that_older_files_lack_is_null_there(tmp_path):
    write({"x": [0]}, tmp_path / "0.parquet")
    write({"x": [1, 2], "c": [5, 7]}, tmp_path / "1.parquet")
    columns = tfe.adapt((Category("c"), Scale("c")), tmp_path)
    assert elements(tfe.ArrowDataset(tmp_path, columns)) == [(0, 0), (2, -1), (3, 1)]


def test_labels_count_from_zero_and_refuse_other_values():
    label = Category("c", ["no", "yes"], unknown=0)
    column = pa.array(["yes", "no", "maybe", None])
    for own in (column, column.dictionary_encode()):
        yes, no, other, null = outcomes(tfe.ArrowDataset({"c": own}, label, fill_nulls=True))
        assert (yes, no, label.size) == (1, 0, 2)
        assert type(other) is type(null) is tf.errors.InvalidArgumentError
        assert 'has the value "maybe"' in other.message and "at row 2" in other.message
        assert "is null" in null.message and "at row 3" in null.message
    padded = Category("c", ["no", "yes"], unknown=0, length=3)
    assert read({"c": [["no", "yes"]]}, padded) == [[0, 1, -1]]


def test_a_fill_does_not_hide_a_null():
    stack = Stack([Category("c", [0, 5]), "c"], dtype=tf.int64, fill=5)
    assert read({"c": [None, 0]}, stack, fill_nulls=True) == [[0, 5], [2, 0]]


def test_hugging_face_and_time_series(tmp_path):
    import datasets

    table = {"shop": ["a", "a", "b", "b", "c"], "sales": [1, 3, 5, 7, 100]}
    live = datasets.Dataset.from_dict(table).select([3, 2, 0])
    shop, sales = tfe.adapt((Category("shop"), Scale("sales", scale=2)), live)
    assert (shop.values, sales.center) == (["b", "a"], pytest.approx(13 / 3))
    assert elements(tfe.from_huggingface(live, shop)) == [2, 2, 3]
    splits = datasets.DatasetDict(train=live, test=datasets.Dataset.from_dict(table))
    splits.save_to_disk(tmp_path)
    for source in (splits, tmp_path):
        assert tfe.adapt(Category("shop"), source, split="train") == shop
    inputs = (tfe.Static(shop), Scale("sales", 1, 2))
    series = tfe.TimeseriesDataset(pa.table(table).slice(0, 4), inputs, size=2, by="shop")
    assert elements(series) == [(3, [0, 1]), (2, [2, 3])]


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda: Category("c", "ab"), TypeError, "must be a list, got 'ab'"),
        (lambda: Category("c", {"a"}), TypeError, "must be a list"),
        (lambda: Category("c", ["a", None]), TypeError, "got None"),
        (lambda: Category("c", [1j]), TypeError, "got 1j"),
        (lambda: Category("c", [1, "a"]), TypeError, "one type"),
        (lambda: Category("c", ["a", b"a"]), ValueError, "'a' twice"),
        (lambda: Category("c", [], unknown=0), ValueError, "at least 1"),
        (lambda: Category("c", unknown=-1), ValueError, "unknown must be at least 0, got -1"),
        (lambda: Category("c").size, ValueError, "adapt"),
        (lambda: Category("c"), ValueError, "adapt"),
        (lambda: Category("c", [1]), ValueError, r"is string, so it has none of the values \[1\]"),
        (lambda: Category("real", ["a"]), ValueError, '"real" is double'),
        (lambda: Category("struct", []), ValueError, "struct.a"),
        (lambda: Category("c", [], length=2), ValueError, "length=2"),
        (lambda: Stack([Category("c", [])]), ValueError, "round large ids"),
        (lambda: Stack([Category("c", [], unknown=200)], dtype=tf.int8), ValueError, "201 ids"),
        (lambda: Stack([Category("list", [])], dtype=tf.int64), ValueError, "single numbers"),
    ],
)
def test_wrong_arguments(make, error, message):
    table = {"c": ["a"], "real": [0.5], "struct": [{"a": 1}], "list": [[1]]}
    with pytest.raises(error, match=message):
        tfe.ArrowDataset(table, make())


def test_values_may_come_from_any_array():
    expected = Category("c", ["a", "b"])
    for make in (tuple, iter, np.array, pa.array, pd.Series, pd.Index, tf.constant):
        assert read({"c": ["b"]}, Category("c", make(["a", "b"]))) == [3]
    assert copy.deepcopy(expected) == pickle.loads(pickle.dumps(expected)) == expected
    assert expected != Category("c", ["b", "a"]) and Category("c", ["1"]) != Category("c", [1])
    assert len(repr(Category("c", range(100_000)))) < 200


def shuffled(source, columns):
    return tfe.ArrowDataset(source, columns, batch_size=5, shuffle=True, seed=1)


@pytest.fixture
def words(tmp_path):
    return write({"c": WORDS, "x": np.arange(len(WORDS))}, tmp_path / "words", block_rows=4)


def test_checkpoints_know_the_values_and_statistics(words, tmp_path):
    columns = (Category("c", KNOWN), Scale("x", 1, 2))
    check_checkpoints(lambda: shuffled(words, copy.deepcopy(columns)))
    others = [
        (Category("c", KNOWN[::-1]), columns[1]),
        (Category("c", KNOWN, unknown=2), columns[1]),
        (columns[0], Scale("x", 1 + 1e-15, 2)),
        (columns[0], Scale("x", 1, 3)),
        (columns[0], Scale("x", 1, 2, log=True)),
    ]
    for make in (shuffled, lambda *given: tfe.TimeseriesDataset(*given, size=2)):
        path = tf.train.Checkpoint(it=iter(make(words, columns))).write(tmp_path / "saved")
        for other in others:
            with pytest.raises(tf.errors.FailedPreconditionError, match="other arguments"):
                tf.train.Checkpoint(it=iter(make(words, other))).read(path)


@pytest.mark.slow
def test_functions_export_and_the_service(words, tmp_path, service):
    columns = (Category("c", KNOWN, unknown=3), Scale("x", 1, 2))
    expected = elements(shuffled(words, columns))
    module = tf.Module()
    module.read = tf.function(lambda: shuffled(words, columns), input_signature=[])
    assert elements(module.read()) == expected
    tf.saved_model.save(module, str(tmp_path / "model"))
    assert elements(tf.saved_model.load(str(tmp_path / "model")).read()) == expected

    dispatcher = service.DispatchServer()
    worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.split("://")[1]))
    distribute = service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target)
    served = tfe.ArrowDataset(words, columns).apply(distribute)
    assert sorted(elements(served)) == sorted(elements(tfe.ArrowDataset(words, columns)))
    worker.stop()
    dispatcher.stop()


def test_values_keep_their_order_when_the_list_is_changed():
    category = Category("c", ["b", "a"])
    category.values.sort()
    assert category.values == ["b", "a"]
