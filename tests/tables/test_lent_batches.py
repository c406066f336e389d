"""Batches in order point into decoded Parquet columns, and act as if they were copies."""

import ctypes
import gc
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import run_python

ROWS = 6000
# Too small to keep the rows for a later epoch.
STREAMED = {"shuffle_buffer_bytes": 1000}


def address(batch):
    return np.asarray(memoryview(batch)).ctypes.data


@settings(max_examples=40)
@given(
    dtype=st.sampled_from([np.int8, np.uint16, np.int32, np.int64, np.float32, np.float64]),
    group_rows=st.sampled_from([1000, 1024, 2064, ROWS]),
    batch_size=st.sampled_from([128, 200, 512]),
    use_dictionary=st.booleans(),
)
def test_batches_are_right_after_their_dataset_is_gone(
    tmp_path_factory, dtype, group_rows, batch_size, use_dictionary
):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("lent") / "a"
    numbers, grid = (rng.integers(0, 100, shape).astype(dtype) for shape in (ROWS, (ROWS, 4)))
    reals, is_short = np.where(numbers % 7 == 0, np.nan, numbers), numbers % 50 == 0
    lists = [row[: 4 - short] for row, short in zip(grid.tolist(), is_short, strict=True)]
    list_type = pa.list_(pa.from_numpy_dtype(dtype))
    table = {
        "number": numbers,
        "real": reals,
        "gappy": pa.array(numbers, mask=is_short),
        "grid": pa.array(grid.tolist(), list_type),
        "uneven": pa.array(lists, list_type),
    }
    pq.write_table(pa.table(table), path, group_rows, use_dictionary=use_dictionary)
    padded = grid.copy()
    padded[is_short, 3] = 101
    cases = [
        ("number", numbers),
        (tfe.Column("number", dtype=tf.float16), numbers),
        (tfe.Stack(["number", "number"]), np.stack([numbers, numbers], 1)),
        (tfe.Column("real", fill=-1), np.nan_to_num(reals, nan=-1)),
        (tfe.Column("gappy", fill=101), np.where(is_short, 101, numbers)),
        (tfe.Column("grid", shape=[4]), grid),
        (tfe.Column("grid", shape=[2], truncate=True), grid[:, :2]),
        (tfe.Column("uneven", shape=[4], pad=101), padded),
    ]
    columns = (*(column for column, _ in cases), "uneven")
    batches = list(tfe.ArrowDataset(path, columns, batch_size=batch_size, **STREAMED))
    gc.collect()
    list(tfe.ArrowDataset(path, "real", batch_size=batch_size, **STREAMED))  # Reuses what is freed.
    *dense, ragged = (tf.concat(own, 0) for own in zip(*batches, strict=True))
    for actual, (_, expected) in zip(dense, cases, strict=True):
        np.testing.assert_array_equal(actual, expected)
    assert ragged.to_list() == lists


@pytest.mark.parametrize("units", [["us", "ms"], ["ms", "ns"]])
def test_times_that_are_stored_in_another_unit(tmp_path, units):
    times = pa.array(np.arange(ROWS), pa.timestamp("s"))
    paths = [tmp_path / unit for unit in units]
    for unit, path in zip(units, paths, strict=True):
        pq.write_table(pa.table({"at": times.cast(pa.timestamp(unit))}), path, 2048)
    streamed, kept = (
        np.concatenate(list(tfe.ArrowDataset(paths, "at", batch_size=512, **options)))
        for options in (STREAMED, {})
    )
    np.testing.assert_array_equal(streamed, kept)
    np.testing.assert_array_equal(streamed, np.tile(np.arange(ROWS) * streamed[1], len(units)))


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.table({"x": np.arange(ROWS)}), tmp_path / "a", 2048)
    return tmp_path / "a"


@pytest.mark.parametrize("twin", ["x", tfe.Stack(["x"])])
@pytest.mark.parametrize("change", [lambda a: -a, lambda a: -a[:256]])
def test_an_op_on_one_output_leaves_another_of_its_column_alone(path, twin, change):
    dataset = tfe.ArrowDataset(path, (twin, "x"), batch_size=512, **STREAMED)
    plain = [own for _, own in dataset.map(lambda a, b: (change(a), b))]
    np.testing.assert_array_equal(np.concatenate(plain), np.arange(ROWS))


@pytest.mark.parametrize("options", [{}, STREAMED])
def test_a_write_to_a_batch_does_not_reach_the_next_epoch(path, options):
    dataset = tfe.ArrowDataset(path, "x", batch_size=512, **options)
    for batch in itertools.islice(dataset, 8):
        ctypes.memset(address(batch), 0, 512 * 8)
    np.testing.assert_array_equal(np.concatenate(list(dataset)), np.arange(ROWS))


def test_a_few_kept_batches_do_not_hold_the_whole_table(tmp_path):
    table = pa.table({"x": np.arange(48 * 129 * 4096)})
    pq.write_table(table, tmp_path / "a", 129 * 4096, use_dictionary=False)
    code = """
        import gc, sys
        import numpy as np, pyarrow as pa, tfdata_ext as tfe
        idle = iter(tfe.ArrowDataset(sys.argv[1], subset=(0, 0.001), batch_size=10))
        next(idle)  # While an epoch is under way, freed blocks are kept for it.
        before = pa.total_allocated_bytes()
        rows = tfe.ArrowDataset(sys.argv[1], "x", batch_size=4096, shuffle_buffer_bytes=50_000_000)
        kept = [batch for i, batch in enumerate(rows) if i % 129 == 0]
        del rows
        gc.collect()
        assert np.array_equal(kept, np.arange(48)[:, None] * 129 * 4096 + np.arange(4096))
        print((pa.total_allocated_bytes() - before) >> 20)
        del kept
        print(max(pa.total_allocated_bytes() - before, 0) >> 20)
    """
    held, after = map(int, run_python(code, tmp_path / "a").split())
    assert 0 < held <= 64 and after == 0
