"""Threads, packed pools and sliced row groups change no element, error or checkpoint."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, plain, run_python, with_threads
from tests.table_files import damage_row_group, write
from tfdata_ext._base.errors import fault_of

ROWS = 6000


def mixed(rows=ROWS):
    row = np.arange(rows)
    return pa.table(
        {
            "row": row,
            "flag": row % 3 == 0,
            "half": (row % 100).astype(np.int16),
            "real": pa.array(row / 4, mask=row % 7 == 0),
            "holed": pa.array(row, mask=np.isin(row, [17, 2500, 2501, 5990])),
            "city": pa.array(["Oslo", None, "Lima", ""]).take(row % 4),
            "ids": [[n] * (n % 3) for n in range(rows)],
        }
    )


COLUMNS = (
    "row",
    "flag",
    tfe.Stack(["half", "real"], fill=-1),
    "holed",
    tfe.Column("city", fill="?"),
    "ids",
)


def expected_row(row):
    return (
        row,
        row % 3 == 0,
        [row % 100, -1 if row % 7 == 0 else row / 4],
        row,
        [b"Oslo", b"?", b"Lima", b""][row % 4],
        [row] * (row % 3),
    )


def readable(steps):
    return [fault_of(step).message if isinstance(step, Exception) else step for step in steps]


@pytest.mark.parametrize("form", ["memory", "zstd file", "parquet"])
@pytest.mark.parametrize(
    "options",
    [{"batch_size": 50}, {"batch_size": 50, "shuffle": True}, {"shuffle": True, "shard": (6, 2)}],
)
def test_any_number_of_threads_gives_the_same(tmp_path, form, options):
    source = write(mixed(), tmp_path / "a", form, block_rows=230)
    if form == "parquet":
        damage_row_group(source, 9)

    def make(threads):
        dataset = tfe.ArrowDataset(source, COLUMNS, seed=1, shuffle_buffer_bytes=50_000, **options)
        return with_threads(dataset, threads)

    first, *others = (readable(outcomes(make(threads))) for threads in (1, 2, 8))
    assert others == [first, first]
    errors = [step for step in first if isinstance(step, str)]
    assert any("is null at row 2500" in error or "row 2501" in error for error in errors)
    assert sum("row group 9" in error for error in errors) == (form == "parquet")
    for step in (step for step in first if not isinstance(step, str)):
        rows = list(zip(*step, strict=True)) if "batch_size" in options else [step]
        assert rows == [expected_row(row[0]) for row in rows]

    running = iter(make(8).ignore_errors())
    good = [step for step in first if not isinstance(step, str)]
    assert [plain(next(running)) for _ in range(70)] == good[:70]
    path = tf.train.Checkpoint(it=running).write(tmp_path / "saved")
    restored = iter(make(8).ignore_errors())
    tf.train.Checkpoint(it=restored).read(path)
    assert elements(restored) == good[70:]


@pytest.mark.parametrize("has_bad_value", [False, True])
def test_a_large_table_in_memory_is_shuffled_in_the_order_of_one_column(has_bad_value):
    row = np.arange(800_000)
    table = pa.table(
        {"row": row, "a": row * 0.5, "b": pa.array(-row, mask=(row == 9) & has_bad_value)}
    )
    options = {"batch_size": 500, "shuffle": True, "seed": 2, "filter": pc.field("row") != 5}
    order = list(tfe.ArrowDataset(table, "row", **options).as_numpy_iterator())
    order = np.concatenate([batch for batch in order if not (has_bad_value and 9 in batch)])
    batches = tfe.ArrowDataset(table, ("row", "a", "b"), **options).ignore_errors()
    columns = [np.concatenate(own) for own in zip(*batches.as_numpy_iterator(), strict=True)]
    np.testing.assert_array_equal(columns, [order, order * 0.5, -order])


@pytest.mark.parametrize("form", ["memory", "parquet"])
@pytest.mark.parametrize("batch_size", [None, 7, 64])
def test_numbers_of_every_width_side_by_side(tmp_path, form, batch_size):
    kinds = ["f4", "i1", "i4", "f8", "f4", "u4", "i2", "f4", "i4", "f4", "f4", "i8", "f4", "f4"]
    table = pa.table(
        {
            str(i): ((np.arange(1001) + i) % 100 if i else np.arange(1001)).astype(kind)
            for i, kind in enumerate(kinds)
        }
    )
    source = write(table, tmp_path / "a", form, block_rows=400)
    rows = tfe.ArrowDataset(source, tuple(table.column_names), batch_size=batch_size, shuffle=True)
    rows = elements(rows.unbatch() if batch_size else rows)
    assert sorted(rows) == [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize("form, options", [("parquet", {"batch_size": 64}), ("memory", {})])
def test_packed_rows_are_scaled_and_coded(tmp_path, form, options):
    row = np.arange(512)
    scaled = tfe.Stack([tfe.Scale("x", 1, scale) for scale in (1, 2, 4, 8)])
    # Wide enough that the packed rows are no larger than the stored ones.
    more = {f"more{i}": row for i in range(3)}
    source = write(
        pa.table({"row": row, "x": row.astype("f4"), "code": row % 3, **more}), tmp_path / "a", form
    )
    columns = ("row", scaled, tfe.Category("code", [2, 0]), tfe.Stack(list(more)))
    rows = tfe.ArrowDataset(source, columns, shuffle=True, **options)
    assert sorted(elements(rows.unbatch() if options else rows)) == [
        (n, [(n - 1) / scale for scale in (1, 2, 4, 8)], [3, 1, 2][n % 3], [n] * 3)
        for n in range(512)
    ]


@pytest.fixture
def large_row_group(tmp_path):
    """Of 64 MB once it is decoded."""
    row = np.arange(4_000_000)
    table = pa.table({"row": row, "twice": 2 * row})
    options = {"use_dictionary": False, "compression": None, "write_page_checksum": True}
    pq.write_table(table, tmp_path / "a", row_group_size=len(row), **options)
    return tmp_path / "a"


def rows_of(dataset):
    rows, twice = map(np.concatenate, zip(*dataset.as_numpy_iterator(), strict=True))
    np.testing.assert_array_equal(twice, 2 * rows)
    return rows


@pytest.mark.parametrize("threads", [1, 8])
def test_a_large_row_group_is_read_in_slices(large_row_group, threads):
    def read(**options):
        dataset = tfe.ArrowDataset(large_row_group, ("row", "twice"), batch_size=9999, **options)
        return rows_of(with_threads(dataset, threads))

    np.testing.assert_array_equal(read(), np.arange(4_000_000))
    np.testing.assert_array_equal(read(shard=(4, 2)), np.arange(2_000_000, 3_000_000))
    ends = (pc.field("row") < 10) | (pc.field("row") >= 3_999_990)
    assert read(filter=ends).tolist() == [*range(10), *range(3_999_990, 4_000_000)]


def test_damage_in_a_large_row_group_costs_its_rest_and_says_so(large_row_group, tmp_path):
    contents = bytearray(large_row_group.read_bytes())
    contents[len(contents) // 4] ^= 0xFF
    large_row_group.write_bytes(contents)
    dataset = tfe.ArrowDataset(large_row_group, ("row", "twice"), batch_size=9999)
    rows = rows_of(dataset.ignore_errors())
    np.testing.assert_array_equal(rows, np.arange(len(rows)))
    assert 1_500_000 < len(rows) < 2_000_000
    with pytest.raises(tf.errors.DataLossError, match=f"rows {len(rows)} to 3999999"):
        list(dataset)


@pytest.mark.slow
def test_a_large_row_group_needs_little_memory(large_row_group):
    code = """
        import re, sys
        import tfdata_ext as tfe
        def megabytes(field):
            return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
        list(tfe.ArrowDataset(sys.argv[1], subset=(0, 0.001), batch_size=1000))
        open("/proc/self/clear_refs", "w").write("5")
        before = megabytes("VmRSS")
        # Rows that fit the buffer would be kept.
        rows = tfe.ArrowDataset(sys.argv[1], batch_size=1000, shuffle_buffer_bytes=60_000_000)
        rows.reduce(0, lambda count, _: count + 1)
        print(megabytes("VmHWM") - before)
    """
    assert int(run_python(code, large_row_group)) < 60


@pytest.mark.slow
def test_no_decoded_memory_outlasts_its_use(large_row_group):
    code = """
        import gc, sys
        import pyarrow as pa, tfdata_ext as tfe
        idle = iter(tfe.ArrowDataset(sys.argv[1], subset=(0, 0.001), batch_size=10))
        next(idle)
        before = pa.total_allocated_bytes()
        # The first keeps no rows for its next epoch, and the second keeps all.
        for buffer_bytes in (60_000_000, 200_000_000):
            rows = tfe.ArrowDataset(sys.argv[1], batch_size=9999, shuffle_buffer_bytes=buffer_bytes)
            sum(1 for _ in rows)
            print(max(pa.total_allocated_bytes() - before, 0) >> 20)
            del rows
            gc.collect()
            print(max(pa.total_allocated_bytes() - before, 0) >> 20)
    """
    streamed, after_streamed, kept, after_kept = map(int, run_python(code, large_row_group).split())
    assert kept > 55 and streamed == after_streamed == after_kept == 0


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize("limit", [100, 1 << 20])
def test_dictionary_pages_and_plain_pages_after_them(tmp_path, nullable, limit):
    words = [None if nullable and n % 5 == 0 else f"w{n * n % 97}" for n in range(70_000)]
    schema = pa.schema([pa.field("word", pa.string(), nullable)])
    pq.write_table(
        pa.table([words], schema=schema),
        tmp_path / "a",
        dictionary_pagesize_limit=limit,
        data_page_size=999,
    )
    batches = tfe.ArrowDataset(tmp_path / "a", tfe.Column("word", fill="-"), batch_size=9999)
    assert np.concatenate(list(batches.as_numpy_iterator())).tolist() == [
        (word or "-").encode() for word in words
    ]


def test_a_dictionary_page_that_repeats_a_value(tmp_path):
    pq.write_table(
        pa.table({"word": ["aaa", "bbb", "ccc", "bbb"]}), tmp_path / "a", compression=None
    )
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes().replace(b"bbb", b"aaa"))
    assert elements(tfe.ArrowDataset(tmp_path / "a", "word")) == [b"aaa", b"aaa", b"ccc", b"aaa"]
