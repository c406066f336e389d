"""Folders as DuckDB, Spark, Polars and pandas write them, and as tables grow over time."""

import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, plain
from tests.table_files import FORMS, write


def _duckdb(table, folder, key):
    database = duckdb.connect().register("rows", table)
    database.sql(f"COPY (FROM rows) TO '{folder}' (FORMAT parquet, PARTITION_BY ({key}))")


WRITERS = {
    "duckdb": _duckdb,
    "polars": lambda table, folder, key: pl.from_arrow(table).write_parquet(
        folder, partition_by=key
    ),
    "pandas": lambda table, folder, key: table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(
        folder, partition_cols=[key]
    ),
    "pyarrow": lambda table, folder, key: pq.write_to_dataset(table, folder, [key]),
}


def by_x(dataset):
    return [value for _, value in sorted(elements(dataset))]


def in_folders(root, names):
    for number, name in enumerate(names):
        write({"x": [number]}, root / name / "a.parquet")
    return root


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "values, options, expected",
    [
        ([1, None, -3], {"fill": 9}, [1, 9, -3]),
        (["a b", None, "é/%="], {"fill": "?"}, [b"a b", b"?", "é/%=".encode()]),
        ([1.5, None, -2.0, 1e-7], {"dtype": tf.float64}, [1.5, None, -2.0, 1e-7]),
        ([True, False, None], {"dtype": tf.bool, "fill": True}, [True, False, True]),
        (["08", "09", "10"], {"dtype": tf.int64}, [8, 9, 10]),
        ([7, 11], {"dtype": tf.string}, [b"7", b"11"]),
    ],
)
def test_partitions_give_what_was_written(tmp_path, writer, values, options, expected):
    if writer == "polars" and options.get("dtype") in (tf.int64, tf.string):
        # It also stores the column, which is then no text to parse.
        options, expected = {}, plain(tf.constant(values))
    WRITERS[writer](pa.table({"x": range(len(values)), "_key": values}), tmp_path / "t", "_key")
    assert by_x(tfe.ArrowDataset(tmp_path / "t", ("x", tfe.Column("_key", **options)))) == expected


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "**/*.parquet"])
def test_a_key_may_start_with_an_underscore(tmp_path, pattern):
    in_folders(tmp_path, ["_day=1", "_day=2", "_temporary", "_temporary/0/_day=3", ".day=4"])
    (tmp_path / "_SUCCESS").touch()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert elements(tfe.ArrowDataset(tmp_path / pattern, ("x", "_day"))) == [(0, 1), (1, 2)]


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
@pytest.mark.parametrize("skipped", ["_old/a.parquet", "_b.parquet", "kept/_2024/a.parquet"])
def test_data_that_is_skipped_is_named(tmp_path, pattern, skipped):
    write({"x": [7]}, in_folders(tmp_path, ["kept"]) / skipped)
    with pytest.warns(UserWarning, match=f"{skipped.removesuffix('/a.parquet')} is left out"):
        assert elements(tfe.ArrowDataset(tmp_path / pattern, "x")) == [0]


@pytest.mark.parametrize("word", ["NULL", "null", "nan", "None", "<NA>"])
def test_a_word_for_null_is_named_and_is_null_in_a_number(tmp_path, word):
    in_folders(tmp_path, ["k=1", f"k={word}"])
    with pytest.warns(UserWarning, match=f"k={word} is read as text"):
        assert by_x(tfe.ArrowDataset(tmp_path, ("x", "k"))) == [b"1", word.encode()]
        typed = tfe.Column("k", dtype=tf.int64, fill=-1)
        assert by_x(tfe.ArrowDataset(tmp_path, ("x", typed))) == [1, -1]


def test_partitions_in_a_stack_and_ones_that_do_not_fit(tmp_path):
    in_folders(tmp_path, ["month=08/rate=0.5/city=None", "month=11/rate=2/city=Oslo"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert elements(tfe.ArrowDataset(tmp_path, tfe.Stack(["month", "rate"]))) == [
            [8, 0.5],
            [11, 2],
        ]
    with pytest.raises(ValueError, match=r"'Oslo' for .*a.parquet, which is not read as int32"):
        tfe.ArrowDataset(tmp_path, tfe.Column("city", dtype=tf.int32))
    with pytest.raises(ValueError, match=r"'0\.5' for .*, which is not read as int64"):
        list(tfe.ArrowDataset(tmp_path, tfe.Column("rate", dtype=tf.int64)))


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("shuffle", [False, True])
def test_columns_that_were_added_later(tmp_path, form, shuffle):
    write({"x": [0], "who": [{"age": 3}]}, tmp_path / "0.data", form)
    later = {"n": [5], "s": ["a"], "ids": [[1]], "who": [{"age": 4, "rank": 2}]}
    write({"x": [1], **later}, tmp_path / "k=7" / "1.data", form)

    def read(selector, **options):
        return by_x(tfe.ArrowDataset(tmp_path, ("x", selector), shuffle=shuffle, **options))

    assert read(tfe.Column("n", fill=0)) == [0, 5]
    assert read(tfe.Column("s", fill="")) == [b"", b"a"]
    assert read(tfe.Column("ids", fill=0)) == [[], [1]]
    assert read(tfe.Column("k", fill=-1)) == [-1, 7]
    assert read(tfe.Column("who", fill=0)) == [{"age": 3, "rank": 0}, {"age": 4, "rank": 2}]
    assert read(tfe.Stack(["n", "who.rank"], fill=9)) == [[9, 9], [5, 2]]
    assert read(tfe.IsNull("n")) == [True, False]
    assert read("s", fill_nulls=True) == [b"", b"a"]
    with pytest.raises(ValueError, match=r'"n" is in .*1.data but not in .*0.data. Give it a fill'):
        read("n")
    assert read("x", filter=pc.field("n") > 1) == [1]


def test_no_fill_is_advised_for_a_member_within_a_list(tmp_path):
    write({"items": [[{"a": 1}]]}, tmp_path / "0.data", "parquet")
    write({"items": [[{"a": 2, "b": 3}]]}, tmp_path / "1.data", "parquet")
    with pytest.raises(ValueError, match=r"not in .*0.data. Select only columns"):
        tfe.ArrowDataset(tmp_path, tfe.Column("items.b", fill=-1))


@pytest.mark.parametrize("form", FORMS)
def test_a_column_of_nothing_but_nulls_takes_the_type_of_its_fill(tmp_path, form):
    source = write({"s": [None, None], "words": [[None], []]}, tmp_path / "a", form)
    columns = (
        tfe.Column("s", fill=""),
        tfe.Column("s", fill=b"?"),
        tfe.Column("words", fill="x", pad=""),
        tfe.Column("s", fill=2),
    )
    batch = next(iter(tfe.ArrowDataset(source, columns, batch_size=2)))
    assert plain(batch) == ([b"", b""], [b"?", b"?"], [[b"x"], [b""]], [2.0, 2.0])
    assert batch[3].dtype == np.float32
