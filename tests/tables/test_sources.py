"""Finding, opening and combining the data of an ArrowDataset."""

import datetime
import gc
import json
import os
import resource
import struct
import weakref

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.table_files import FORMS, damage_row_group, numbers, write


def columns(source, selected=None, **arguments):
    (batch,) = elements(tfe.ArrowDataset(source, selected, batch_size=10**6, **arguments))
    return batch


@pytest.mark.parametrize("form", FORMS)
def test_batches_straddle_blocks_whatever_the_extension(tmp_path, form):
    dataset = tfe.ArrowDataset(write(numbers(10), tmp_path / "a.arrow", form, 3), "x", batch_size=4)
    assert len(dataset) == 3
    iterator = iter(dataset)
    assert elements(iterator) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    for _ in range(2):
        with pytest.raises(StopIteration):
            next(iterator)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_parquet_codecs(tmp_path, codec):
    pq.write_table(numbers(5), tmp_path / "a", compression=codec)
    assert columns(tmp_path / "a", "x") == [0, 1, 2, 3, 4]


def test_a_row_group_larger_than_one_piece(tmp_path):
    path = write(numbers(200_000), tmp_path / "a")
    assert columns(path, "x") == list(range(200_000))
    assert sorted(columns(path, "x", shuffle=True)) == list(range(200_000))


def test_int96_is_read_as_microseconds(tmp_path):
    times = pa.array([datetime.datetime(9999, 1, 1)], pa.timestamp("us"))
    pq.write_table(pa.table({"t": times}), tmp_path / "a", use_deprecated_int96_timestamps=True)
    assert columns(tmp_path / "a", "t") == [times[0].value]


def test_stream_from_before_arrow_0_15(tmp_path):
    options = pa.ipc.IpcWriteOptions(
        use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4
    )
    with pa.ipc.new_stream(str(tmp_path / "a"), numbers(0).schema, options=options) as writer:
        writer.write_table(numbers(5), 2)
    assert (tmp_path / "a").read_bytes()[:4] != b"\xff" * 4
    assert columns(tmp_path / "a", "x") == [0, 1, 2, 3, 4]


def test_big_endian_stream(tmp_path):
    # pyarrow writes none, so this is a schema of one int32 "x" with endianness set, by hand.
    message = struct.pack("<I5H2xihBxI", 16, 10, 12, 4, 6, 8, 12, 4, 1, 12)
    message += struct.pack("<4Hih2xI", 8, 12, 4, 8, 8, 1, 4) + struct.pack("<II", 1, 16)
    message += struct.pack("<6HiIBB2xI", 12, 16, 4, 8, 9, 12, 12, 12, 1, 2, 20)
    message += struct.pack("<I4s4HiiB", 1, b"x", 8, 12, 4, 8, 8, 32, 1).ljust(32, b"\0")
    message = message.ljust(-(-len(message) // 8) * 8, b"\0")
    batch = pa.record_batch({"x": np.array([1, 2, 70000], np.int32).byteswap()}).serialize()
    marker = b"\xff" * 4
    contents = marker + struct.pack("<i", len(message)) + message + batch.to_pybytes()
    (tmp_path / "a").write_bytes(contents + marker + bytes(4))
    assert pa.ipc.open_stream(tmp_path / "a").read_all()["x"].to_pylist() == [1, 2, 70000]
    assert columns(tmp_path / "a", "x") == [1, 2, 70000]


@pytest.mark.parametrize("deltas", [False, True])
def test_dictionaries_that_change_within_a_stream(tmp_path, deltas):
    words = [f"w{i}" for i in range(30)]
    schema = pa.schema({"x": pa.int64(), "word": pa.dictionary(pa.int32(), pa.string())})
    options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=deltas)
    with pa.ipc.new_stream(str(tmp_path / "a"), schema, options=options) as writer:
        for i in range(30):
            known = words[: i + 1] if deltas else [words[i]]
            word = pa.DictionaryArray.from_arrays(pa.array([len(known) - 1], "int32"), known)
            writer.write_batch(pa.record_batch([[i], word], schema=schema))
    rows = elements(tfe.ArrowDataset(tmp_path / "a", ("x", "word"), shuffle=True, seed=0))
    assert sorted(rows) == [(i, word.encode()) for i, word in enumerate(words)] != rows


def test_folder_in_natural_order_without_markers(tmp_path):
    write(numbers(2, 4), tmp_path / "part-10.parquet")
    write(numbers(2, 2), tmp_path / "part-2.parquet", "file")
    write(numbers(2, 0), tmp_path / "part-1" / "inner.parquet")
    write({"other": pa.array([], pa.string())}, tmp_path / "part-0.parquet")
    write(numbers(9), tmp_path / "_temporary" / "part-3.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-2.parquet.crc").write_text("crc")
    for source in (tmp_path, str(tmp_path), tmp_path / "*", tmp_path / "**"):
        assert columns(source) == {"x": [0, 1, 2, 3, 4, 5]}
    assert columns([tmp_path / "part-10.parquet", tmp_path / "part-2*"], "x") == [4, 5, 2, 3]


def test_a_path_that_exists_is_no_glob(tmp_path):
    write(numbers(1), tmp_path / "a1")
    assert columns(write(numbers(1, 7), tmp_path / "a[1]"), "x") == [7]


def test_relative_and_undecodable_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.rename(write(numbers(2), tmp_path / "a"), b"caf\xe9")
    dataset = tfe.ArrowDataset(".", "x")
    monkeypatch.chdir("/")
    assert elements(dataset) == [0, 1]


def test_more_files_than_descriptors(tmp_path):
    for i in range(300):
        write(numbers(1, i), tmp_path / f"{i}.arrow", "file" if i % 2 else "parquet")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 30, limits[1]))
    try:
        assert sorted(columns(tmp_path, "x", shuffle=True)) == list(range(300))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_files_with_no_rows_give_the_first_schema(tmp_path):
    write({"a": pa.array([], pa.int8())}, tmp_path / "0")
    write({"b": pa.array([], pa.string())}, tmp_path / "1")
    dataset = tfe.ArrowDataset(tmp_path, shuffle=True)
    assert dataset.element_spec == {"a": tf.TensorSpec([], tf.int8)}
    assert len(dataset) == 0 and elements(dataset) == []


def test_hive_partitions(tmp_path):
    folders = ["n=-3/zip=01234", "n=7/zip=1234", "n=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb%20c"]
    for i, folder in enumerate(folders):
        write(numbers(1, i), tmp_path / folder / "part.parquet")
    rows = elements(tfe.ArrowDataset(tmp_path, ("x", tfe.Column("n", fill=99), "zip")))
    assert sorted(rows) == [(0, -3, b"01234"), (1, 7, b"1234"), (2, 99, b"a/b c")]
    assert sorted(columns(tmp_path, tfe.IsNull("n"))) == [False, False, True]
    assert columns(tmp_path / "n=7") == {"x": [1], "zip": [1234]}
    assert columns(tmp_path / "n=7*" / "*" / "*.parquet") == {"x": [1], "n": [7], "zip": [1234]}
    assert columns(tmp_path, "x", filter=pa.dataset.field("zip") == "1234") == [1]


def test_partitions_as_libraries_write_them(tmp_path):
    data = {"key": ["1", "1", "2"], "x": [0, 1, 2]}
    pl.DataFrame(data).write_parquet(tmp_path / "polars", partition_by="key")
    assert columns(tmp_path / "polars") == {"key": [b"1", b"1", b"2"], "x": [0, 1, 2]}
    pd.DataFrame(data).to_parquet(tmp_path / "pandas", partition_cols=["key"])
    assert columns(tmp_path / "pandas") == {"key": [1, 1, 2], "x": [0, 1, 2]}


def test_pandas_files_whose_types_differ(tmp_path):
    times = pd.to_datetime(["2024-01-01"])
    first = {"x": [1], "t": times.as_unit("us"), "s": [None]}
    pd.DataFrame(first).to_parquet(tmp_path / "0")
    pd.DataFrame({"s": ["a"], "x": [np.nan], "t": times.as_unit("ns")}).to_parquet(tmp_path / "1")
    dataset = tfe.ArrowDataset(tmp_path, fill_nulls=True)
    assert dataset.element_spec["x"].dtype == tf.float64
    assert elements(dataset) == [
        {"x": 1.0, "t": times[0].value, "s": b""},
        {"x": 0.0, "t": times[0].value, "s": b"a"},
    ]


@pytest.mark.parametrize("form", ["parquet", "file"])
@pytest.mark.parametrize(
    ("first", "second", "dtype", "expected"),
    [
        (pa.array([-1], "int8"), pa.array([200], "uint8"), tf.int16, [-1, 200]),
        (pa.array([-1]), pa.array([2**53 + 1], "uint64"), tf.int64, [-1, 2**53 + 1]),
        (pa.array([1], "duration[s]"), pa.array([5], "duration[ms]"), tf.int64, [1000, 5]),
        (pa.array([1], "timestamp[s]"), pa.array([5], "timestamp[us]"), tf.int64, [10**6, 5]),
        (pa.array([1], "time32[s]"), pa.array([5], "time64[us]"), tf.int64, [10**6, 5]),
        (
            pa.array(["a"]).dictionary_encode(),
            pa.array(["b"], "large_string"),
            tf.string,
            [b"a", b"b"],
        ),
        (pa.array([[]]), pa.array([[1]], pa.large_list(pa.int8())), tf.int8, [[], [1]]),
        (pa.array([[1]]), pa.array([[0.5]]), tf.float64, [[1.0], [0.5]]),
    ],
)
def test_types_widen_across_files(tmp_path, form, first, second, dtype, expected):
    paths = [write({"c": c}, tmp_path / str(i), form) for i, c in enumerate((first, second))]
    assert tfe.ArrowDataset(paths, "c").element_spec.dtype == dtype
    assert columns(paths, "c") == expected


def test_a_time_that_overflows_the_finer_unit(tmp_path):
    write({"t": pa.array([2**62], "timestamp[us]")}, tmp_path / "0")
    write({"t": pa.array([1], "timestamp[ns]")}, tmp_path / "1")
    error, value = outcomes(tfe.ArrowDataset(tmp_path, "t"))
    assert "overflows" in error.message and value == 1


@pytest.mark.parametrize("second", [{"x": [1], "c": ["a"]}, {"x": [1], "c": [True]}, {"x": [1]}])
def test_files_that_disagree_only_matter_in_selected_columns(tmp_path, second):
    write({"x": [0], "c": [1]}, tmp_path / "first")
    write(second, tmp_path / "second")
    with pytest.raises(ValueError, match=r'"c".*first.*second'):
        tfe.ArrowDataset(tmp_path)
    assert columns(tmp_path, "x") == [0, 1]


def test_pandas_indexes(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=pd.RangeIndex(10, 16, 2, name="hour"))
    frame.to_parquet(tmp_path / "range", row_group_size=2)
    assert pq.read_schema(tmp_path / "range").names == ["x"]
    assert columns(tmp_path / "range") == columns(frame) == {"x": [1, 2, 3], "hour": [10, 12, 14]}
    assert columns(frame, "hour") == [10, 12, 14]
    assert columns(pa.table(frame).slice(1)) == {"x": [2, 3]}

    pd.DataFrame({"x": [1, 2, 3]}, index=[9, 4, 5]).to_parquet(tmp_path / "unnamed")
    assert columns(tmp_path / "unnamed") == {"x": [1, 2, 3]}
    assert columns(tmp_path / "unnamed", "__index_level_0__") == [9, 4, 5]


def test_dataframes_through_the_c_stream():
    data = {"n": [1, 2], "s": ["a", "a rather long string"], "l": [[1.5], []]}
    expected = {**data, "s": [text.encode() for text in data["s"]]}
    table = pa.table(data)
    for source in (
        table.to_batches()[0],
        table.to_reader(),
        pd.DataFrame(data).astype({"s": "category"}),
        pl.DataFrame(data),
        pl.DataFrame(data).cast({"s": pl.Categorical}),
        duckdb.from_arrow(table),
    ):
        dataset = tfe.ArrowDataset(source, batch_size=2)
        assert elements(dataset) == elements(dataset) == [expected]


def test_numpy_arrays():
    arrays = {
        "cube": np.arange(24, dtype=">i2").reshape(2, 4, 3).transpose(0, 2, 1),
        "none": np.zeros((2, 0)),
        "masked": np.ma.array([1.0, 2.0], mask=[False, True]),
        "bytes": np.array([b"a\0b", b""]),
        "text": np.array(["é", "b"]),
        "hour": np.array(["1970-01-01T01", "1970-01-01T02"], "datetime64[h]"),
    }
    assert tfe.ArrowDataset(arrays).element_spec["cube"] == tf.TensorSpec([3, 4], tf.int16)
    assert columns(arrays) == {
        "cube": arrays["cube"].tolist(),
        "none": [[], []],
        "masked": [1.0, None],
        "bytes": [b"a\0b", b""],
        "text": ["é".encode(), b"b"],
        "hour": [3600, 7200],
    }
    with pytest.raises(ValueError, match="one length"):
        tfe.ArrowDataset({"a": np.zeros(2), "b": np.zeros(3)})


def test_memory_is_shared_and_released_with_the_dataset():
    array = np.zeros((3, 2))
    dataset = tfe.ArrowDataset({"x": array}, "x").prefetch(1)
    array[1] = 5
    is_alive = weakref.ref(array)
    del array
    gc.collect()
    assert elements(dataset) == [[0, 0], [5, 5], [0, 0]]
    del dataset
    gc.collect()
    gc.collect()
    assert is_alive() is None


def test_no_python_runs_for_an_extension_type(tmp_path):
    calls = []

    class Counted(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.int64(), "test.counted")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage_type, serialized):
            calls.append(1)
            return cls()

    pa.register_extension_type(Counted())
    try:
        table = pa.table({"x": Counted().wrap_array(pa.array([1, 2]))})
        datasets = [tfe.ArrowDataset(write(table, tmp_path / form, form), "x") for form in FORMS]
        assert calls
        calls.clear()
        assert [elements(dataset) for dataset in datasets] == [[1, 2]] * len(FORMS)
        assert not calls
    finally:
        pa.unregister_extension_type("test.counted")


def test_missing_files(tmp_path):
    for source in (tmp_path / "nothing", tmp_path / "*.parquet", tmp_path, []):
        with pytest.raises(FileNotFoundError):
            tfe.ArrowDataset(source)
    (tmp_path / "state.json").write_text(json.dumps({"_data_files": [{"filename": "lost.arrow"}]}))
    with pytest.raises(FileNotFoundError, match=r"lost\.arrow"):
        tfe.ArrowDataset(tmp_path)


def test_a_symbolic_path_says_to_pass_the_list():
    with pytest.raises(TypeError, match="Pass the list"):
        tf.data.Dataset.from_tensor_slices(["a"]).flat_map(tfe.ArrowDataset)


@pytest.mark.parametrize("name", ["data.parquet", "data.arrow"])
@pytest.mark.parametrize(
    ("contents", "advice"),
    [
        (b"a,b\n1,2\n3,4\n5,6", "pyarrow.csv.read_csv"),
        (b'\xef\xbb\xbf{"a": 1}\n', "pyarrow.json.read_json"),
        (b"", "empty"),
        (b"\x08\0\0\0" + bytes(range(50)), "convert it"),
    ],
)
def test_other_formats(tmp_path, name, contents, advice):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=f"{name}.*{advice}"):
        tfe.ArrowDataset(tmp_path)


def test_stream_cut_at_a_message_boundary(tmp_path):
    path = write(numbers(4), tmp_path / "cut.arrow", "stream", 2)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(tf.errors.DataLossError, match=r"cut\.arrow.*no end marker.*4 rows"):
        tfe.ArrowDataset(path)
    assert columns(pa.ipc.open_stream(path).read_all(), "x") == [0, 1, 2, 3]


@pytest.mark.parametrize("form", FORMS[1:])
@pytest.mark.parametrize("lost", [1, 4, 13, 200])
def test_truncated_files(tmp_path, form, lost):
    path = write(numbers(100), tmp_path / "cut", form)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(tf.errors.DataLossError, match="cut is damaged"):
        tfe.ArrowDataset(path)


def test_two_streams_in_one_file(tmp_path):
    path = write(numbers(2), tmp_path / "joined", "stream")
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(tf.errors.DataLossError, match=r"joined.*end marker"):
        tfe.ArrowDataset(path)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_damaged_row_group_is_reported_once_and_loses_no_other_row(tmp_path, shuffle):
    path = write(numbers(30), tmp_path / "hurt.parquet", block_rows=10)
    damage_row_group(path, 1)
    dataset = tfe.ArrowDataset(path, "x", batch_size=7, shuffle=shuffle)
    for _ in range(2):
        seen = outcomes(dataset)
        (error,) = [item for item in seen if not isinstance(item, list)]
        assert isinstance(error, tf.errors.DataLossError)
        assert "hurt.parquet: row group 1 (rows 10 to 19)" in error.message
        seen.remove(error)
        assert [len(batch) for batch in seen] == [7, 7, 6]
        assert sorted(np.concatenate(seen)) == [*range(10), *range(20, 30)]


def test_only_selected_columns_are_checked(tmp_path):
    path = write({"s": ["abc", "de"], "x": [1, 2]}, tmp_path / "a", "file")
    offsets = struct.pack("<3i", 0, 3, 5)
    path.write_bytes(path.read_bytes().replace(offsets, struct.pack("<3i", 0, 2**30, 5)))
    assert columns(path, "x") == [1, 2]
    with pytest.raises(tf.errors.DataLossError, match="record batch 0"):
        columns(path, "s")


@pytest.mark.parametrize("form", ["parquet", "file"])
def test_a_file_changed_between_epochs(tmp_path, form):
    values = np.zeros(10_000, np.int64)
    path = write({"x": values}, tmp_path / "a", form)
    dataset = tfe.ArrowDataset(path, "x", batch_size=10_000)
    assert elements(dataset) == [values.tolist()]
    values[5000] = 1
    write({"x": values}, path, form)
    with pytest.raises(tf.errors.FailedPreconditionError, match="a has changed"):
        elements(dataset)
    path.unlink()
    with pytest.raises(tf.errors.NotFoundError, match=str(path)):
        elements(dataset)


def test_a_file_changed_before_the_first_epoch(tmp_path):
    values = np.zeros(10_000, np.int64)
    dataset = tfe.ArrowDataset(write({"x": values}, tmp_path / "a", "file"), "x")
    values[5000] = 1
    write({"x": values}, tmp_path / "a", "file")
    with pytest.raises(tf.errors.FailedPreconditionError, match="a has changed"):
        elements(dataset)


def test_a_column_with_no_arrow_type_fails_only_if_selected():
    frame = pd.DataFrame({"x": [1, 2], "mixed": [1, "a"]})
    assert columns(frame, "x") == [1, 2]
    with pytest.raises(ValueError, match='"mixed" has no Arrow type'):
        tfe.ArrowDataset(frame)


def test_what_is_no_table_is_told_how_to_become_one():
    for source in (pd.Series([1]), np.zeros(2), pl.LazyFrame({"x": [1]}), [numbers(1)], 3):
        with pytest.raises(TypeError, match="dict of arrays"):
            tfe.ArrowDataset(source)


def test_an_empty_part_does_not_make_a_partition_text(tmp_path):
    write(numbers(1), tmp_path / "k=1" / "a")
    write(numbers(0), tmp_path / "k=02" / "a")
    assert columns(tmp_path, "k") == [1]


def test_a_delta_lake_folder_with_an_empty_log_is_refused(tmp_path):
    write(numbers(1), tmp_path / "a")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="The log of the Delta table"):
        tfe.ArrowDataset(tmp_path)


@pytest.mark.parametrize(
    "stored, text",
    [
        (pa.binary(), pa.string()),
        (pa.large_binary(), pa.large_string()),
        (pa.binary_view(), pa.string_view()),
    ],
)
def test_a_filter_takes_strings_that_are_not_utf8(tmp_path, stored, text):
    path = write({"k": pa.array([b"\xff", b"a"], stored).view(text)}, tmp_path / "a", "file")
    kept = tfe.ArrowDataset(path, "k", filter=pc.field("k") != "a")
    assert list(kept.as_numpy_iterator()) == [b"\xff"]
