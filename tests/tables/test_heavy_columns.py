"""The columns that our own Parquet decoder takes equal what Arrow's gives."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe

ROWS = 2000


def heavy_table(seed, distinct, has_nulls):
    rng = np.random.default_rng(seed)

    def rare(count):
        return rng.random(count) < 0.005 * has_nulls

    def numbers(count, dtype):
        return pa.array(rng.integers(0, distinct, count).astype(dtype), mask=rare(count))

    def lists(dtype):
        ends = np.cumsum([0, *rng.choice([0, 1, 30, 90], ROWS)], dtype=np.int32)
        is_null = pa.array(rare(ROWS) & (np.diff(ends) == 0))
        return pa.ListArray.from_arrays(ends, numbers(ends[-1], dtype), mask=is_null)

    texts = [rng.bytes(size) for size in rng.choice([0, 5, 12, 13, 2000], min(distinct, ROWS))]
    picked = pa.array(rng.integers(0, len(texts), ROWS), mask=rare(ROWS))
    columns = {
        "id": np.arange(ROWS),
        **{dtype: numbers(ROWS, dtype) for dtype in ("i4", "u4", "u8", "f4", "f8", "M8[us]")},
        **{f"{dtype} lists": lists(dtype) for dtype in ("f4", "i8")},
        "bytes": pa.array(texts, pa.binary()).take(picked),
    }
    table = pa.table(columns)
    if has_nulls:
        return table
    item = {"f4 lists": pa.float32(), "i8 lists": pa.int64()}
    types = {name: pa.list_(pa.field("item", own, False)) for name, own in item.items()}
    fields = [pa.field(own.name, types.get(own.name, own.type), False) for own in table.schema]
    return table.cast(pa.schema(fields))


def sorted_parts(source, **options):
    (batch,) = tfe.ArrowDataset(source, batch_size=ROWS, fill_nulls=True, **options)
    order = tf.argsort(batch["id"])
    ordered = tf.nest.map_structure(lambda column: tf.gather(column, order), batch)
    return [part.numpy().tolist() for part in tf.nest.flatten(ordered, expand_composites=True)]


def check(path):
    stored, few = pq.read_table(path), pc.bit_wise_and(pc.field("id"), 7) == 0
    expected = sorted_parts(stored)
    assert sorted_parts(path) == expected
    assert sorted_parts(path, shuffle=True, shuffle_buffer_bytes=300_000, lanes=3) == expected
    assert sorted_parts(path, filter=few) == sorted_parts(stored, filter=few)


@settings(max_examples=12)
@given(
    table=st.builds(
        heavy_table, st.integers(0, 99), st.sampled_from([1, 3, 700, 10**9]), st.booleans()
    ),
    data_page_version=st.sampled_from(["1.0", "2.0"]),
    compression=st.sampled_from(["none", "snappy", "zstd"]),
    data_page_size=st.sampled_from([1, 20_000, 1 << 20]),
    dictionary_pagesize_limit=st.sampled_from([1, 3000, 1 << 20]),
    use_dictionary=st.booleans(),
    write_batch_size=st.sampled_from([37, 1024]),
)
def test_any_pages(tmp_path_factory, table, **options):
    pq.write_table(table, path := tmp_path_factory.mktemp("heavy") / "table.parquet", **options)
    check(path)


@pytest.mark.parametrize("distinct", [3, 10**9])
def test_other_writers(tmp_path, distinct):
    table = heavy_table(0, distinct, has_nulls=True)
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "duckdb.parquet"))
    pl.from_arrow(table).write_parquet(tmp_path / "polars.parquet", data_page_size=5000)
    check(tmp_path / "duckdb.parquet")
    check(tmp_path / "polars.parquet")


@pytest.mark.parametrize("batch_size", [17, 64, 1000])
def test_a_wide_stack_of_mixed_columns(batch_size):
    values = np.random.default_rng(0).integers(0, 99, (1003, 301))
    kinds = ["f4"] * 9 + ["f8", "i1"]
    table = pa.table({str(i): own.astype(kinds[i % 11]) for i, own in enumerate(values.T)})
    table = pa.Table.from_batches(table.to_batches(450))
    batches = tfe.ArrowDataset(table, tfe.Stack(table.column_names), batch_size=batch_size)
    np.testing.assert_array_equal(np.concatenate(list(batches)), values)


@pytest.mark.parametrize("shape", [(16_000, 800), (50_000, 300)], ids=["whole", "in slices"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_large_row_group_of_wide_rows(tmp_path, shape, shuffle):
    values = np.random.default_rng(0).random(shape, np.float32)
    values[:, 0] = np.arange(len(values))
    table = pa.table({str(i): own for i, own in enumerate(values.T)})
    pq.write_table(table, path := tmp_path / "wide.parquet")
    options = {"batch_size": 1000}
    if shuffle:
        options |= {"shuffle": True, "shuffle_buffer_bytes": 40 << 20, "lanes": 2}
    read = np.concatenate(list(tfe.ArrowDataset(path, tfe.Stack(table.column_names), **options)))
    assert np.array_equal(read[np.argsort(read[:, 0])] if shuffle else read, values)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.parametrize("options", [{}, {"shuffle": True, "shuffle_buffer_bytes": 1000}])
def test_deltas_that_arrow_cannot_decode_are_named_with_a_remedy(tmp_path, dtype, options):
    ids = np.random.default_rng(0).integers(0, 2**32, 12288).astype(dtype)
    connection = duckdb.connect()
    connection.register("ids", pa.table({"id": ids}))
    connection.sql(f"COPY ids TO '{tmp_path}/v2.parquet' (parquet_version v2)")
    connection.sql(f"COPY (FROM '{tmp_path}/v2.parquet') TO '{tmp_path}/again.parquet'")

    def read(name):
        return np.concatenate(
            list(tfe.ArrowDataset(tmp_path / name, "id", batch_size=512, **options))
        )

    with pytest.raises(tf.errors.DataLossError, match="again without DELTA_BINARY_PACKED"):
        read("v2.parquet")
    np.testing.assert_array_equal(np.sort(read("again.parquet")), np.sort(ids))
