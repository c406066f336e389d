"""Parts of row groups give the rows that pyarrow reads, whoever wrote the pages."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, plain, run_python
from tests.table_files import damage_row_group, write

ROWS = 9000
# So that each row group is read in many ranges.
SMALL = {"shuffle": True, "seed": 2, "shuffle_buffer_bytes": 1 << 20}


def nested_table():
    rng = np.random.default_rng(0)

    def lists(values):
        ends = np.cumsum([0, *rng.integers(0, 4, ROWS)], dtype=np.int32)
        return ends, pa.array(values(ends[-1]))

    def words(count):
        return np.char.mod("word %d", rng.integers(0, 50, count))

    ends, keys = lists(words)
    numbers = pa.array(rng.random(len(keys)), mask=rng.random(len(keys)) < 0.1)
    pairs = pa.StructArray.from_arrays([keys, numbers], ["name", "score"])
    return pa.table(
        {
            "id": np.arange(ROWS),
            "real": pa.array(rng.random(ROWS), mask=rng.random(ROWS) < 0.1),
            "flag": rng.random(ROWS) < 0.5,
            "city": words(ROWS),
            "unique": np.char.mod("%030d", rng.permutation(ROWS)),
            "ids": pa.ListArray.from_arrays(*lists(lambda count: rng.integers(0, 9**9, count))),
            "pairs": pa.ListArray.from_arrays(ends, pairs),
            "map": pa.MapArray.from_arrays(ends, np.arange(len(keys)) % 9, numbers),
            "who": pa.StructArray.from_arrays([words(ROWS), rng.random(ROWS)], ["name", "age"]),
        }
    )


def _by_duckdb(table, path):
    duckdb.from_arrow(table).write_parquet(str(path))


def _by_pyarrow(**options):
    return lambda table, path: pq.write_table(table, path, row_group_size=6000, **options)


SMALL_PAGES = {"data_page_size": 3000, "write_batch_size": 100, "data_page_version": "1.0"}
WRITERS = {
    "pyarrow": _by_pyarrow(),
    "small pages": _by_pyarrow(**SMALL_PAGES, dictionary_pagesize_limit=20_000),
    "version 2": _by_pyarrow(
        **SMALL_PAGES | {"data_page_version": "2.0"}, write_page_checksum=True
    ),
    "plain": _by_pyarrow(**SMALL_PAGES, use_dictionary=False, compression="none"),
    "duckdb": _by_duckdb,
    "polars": lambda table, path: pl.from_arrow(table).write_parquet(path, data_page_size=5000),
    "compressed ipc": lambda table, path: write(table, path, "zstd file", 2000),
}


@pytest.fixture(scope="module")
def table():
    return nested_table()


def by_id(dataset):
    """Its rows as columns, sorted by "id"."""
    (batch,) = dataset
    order = tf.argsort(batch["id"])
    return plain(tf.nest.map_structure(lambda column: tf.gather(column, order), batch))


@pytest.mark.parametrize("writer", WRITERS)
def test_every_kind_of_column(tmp_path, table, writer):
    WRITERS[writer](table, path := tmp_path / "table")
    stored = table if "ipc" in writer else pq.read_table(path)
    for chosen in ({}, {"filter": pc.field("real") < 0.2, "shard": (3, 1)}):
        expected = by_id(tfe.ArrowDataset(stored, batch_size=ROWS, **chosen))
        assert by_id(tfe.ArrowDataset(path, batch_size=ROWS, **chosen, **SMALL)) == expected


def test_a_bad_value_among_few_chosen_rows_is_named_by_its_row(tmp_path):
    ids = np.arange(200_000)
    table = {"id": ids, "x": pa.array(ids, mask=(ids == 123_400) | (ids == 123_401))}
    path = write(table, tmp_path / "table.parquet")
    chosen = pc.bit_wise_and(pc.field("id"), 7) == 0
    for options in (SMALL, {}):
        seen = outcomes(tfe.ArrowDataset(path, "x", filter=chosen, batch_size=5000, **options))
        (error,) = [own for own in seen if isinstance(own, Exception)]
        assert "is null at row 123400" in error.message


def test_pandas_row_numbers_follow_few_chosen_rows(tmp_path):
    frame = pa.table({"x": np.arange(1000)}).to_pandas().rename_axis("number")
    frame.to_parquet(path := tmp_path / "table.parquet")
    chosen = pc.bit_wise_and(pc.field("x"), 7) == 0
    ((numbers, x),) = tfe.ArrowDataset(path, ("number", "x"), filter=chosen, batch_size=999)
    assert plain(numbers) == plain(x) == list(range(0, 1000, 8))


def test_damage_takes_only_the_rows_that_its_error_names(tmp_path):
    path = tmp_path / "table.parquet"
    options = {"use_dictionary": False, "write_page_checksum": True, "data_page_size": 50_000}
    pq.write_table(pa.table({"x": np.arange(400_000)}), path, row_group_size=200_000, **options)
    damage_row_group(path, 0)
    seen = outcomes(tfe.ArrowDataset(path, "x", batch_size=10_000, **SMALL))
    lost = sorted(set(range(400_000)).difference(*(own for own in seen if isinstance(own, list))))
    (error,) = [own for own in seen if isinstance(own, tf.errors.DataLossError)]
    assert lost == list(range(175_000, 200_000))
    assert "row group 0 (rows 175000 to 199999) cannot be read" in error.message


def test_a_wrong_count_in_a_page_header_shifts_no_row(tmp_path):
    path, ids = tmp_path / "table.parquet", np.arange(100_000)
    options = {"use_dictionary": False, "compression": "none", "write_batch_size": 1000}
    pq.write_table(
        pa.table({"a": ids, "b": ids}), path, data_page_size=1, data_page_version="1.0", **options
    )
    # Thrift's form of 1,000 values, and of 999.
    path.write_bytes(path.read_bytes().replace(b"\x2c\x15\xd0\x0f", b"\x2c\x15\xce\x0f", 1))
    seen = outcomes(tfe.ArrowDataset(path, ("a", "b"), batch_size=10_000, **SMALL))
    assert seen and all(isinstance(own, tf.errors.DataLossError) for own in seen)


@pytest.mark.slow
def test_the_buffer_holds_where_the_first_lists_are_empty(tmp_path):
    lengths = np.append(np.zeros(1024), np.full(50_000, 1000))
    ends = np.cumsum([0, *lengths], dtype=np.int32)
    lists = pa.ListArray.from_arrays(ends, np.zeros(ends[-1], np.float32))
    path = write({"x": lists}, tmp_path / "table.parquet", block_rows=2000)
    grown = run_python(
        """
        import re, sys, tfdata_ext as tfe
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        list(tfe.ArrowDataset({"x": [[1.0]]}, "x", batch_size=1))
        before = peak()
        options = {"batch_size": 64, "shuffle": True, "shuffle_buffer_bytes": 32 << 20}
        rows = tfe.ArrowDataset(sys.argv[1:] * 4, "x", **options)
        assert sum(int(batch.nrows()) for batch in rows) == 4 * 51_024
        print((peak() - before) >> 10)
        """,
        path,
    )
    assert int(grown) < 220  # Of 800 MB.


def test_repeated_text_in_lists_counts_as_it_is_decoded(tmp_path):
    """It is 10 MB, of which DuckDB stores a dictionary and no size."""
    words = pa.array([f"{'y' * 100}{i % 50}" for i in range(100_000)])
    lists = pa.ListArray.from_arrays(np.arange(10_001) * 10, words)
    _by_duckdb(pa.table({"id": np.arange(10_000), "words": lists}), tmp_path / "a.parquet")

    def ids(**options):
        options |= {"shuffle": True, "seed": 1, "shuffle_buffer_bytes": 4 << 20}
        return elements(tfe.ArrowDataset(tmp_path, "id", batch_size=10_000, **options))

    assert ids() == ids(lanes=16) != ids(lanes=1)
