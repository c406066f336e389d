"""Deletion vectors, column mapping, the order of files, and the files that a filter skips."""

import datetime
import json
import math
import shutil

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements
from tests.storage.delta_writer import DeltaWriter
from tests.storage.helpers import assert_same_rows, ids, numbered, with_seeds
from tfdata_ext.__main__ import main

IDS = pa.schema({"id": pa.int64()})


def scanned(folder):
    """With the declared types, since pyarrow cannot filter the views that it gives."""
    table = deltalake.DeltaTable(folder)
    rows = pa.table(table.scan()).to_pylist()
    return pa.Table.from_pylist(rows, pa.schema(table.schema().to_arrow())).sort_by("id")


@pytest.fixture
def thinned(tmp_path):
    """The ids 0 to 29, less those that 3 divides."""
    writer = DeltaWriter(tmp_path / "t", IDS)
    for start, storage in ((0, "i"), (10, "u"), (20, "p")):
        rows = [row for row in range(10) if (start + row) % 3 == 0]
        path = writer.append(numbered(start, start + 10), f"a b%20#é {start}.parquet")
        writer.delete(path, rows, storage)
    return writer


LIVE = [number for number in range(30) if number % 3]


def test_vectors_inline_and_in_files(thinned):
    folder = thinned.folder
    assert ids(folder) == LIVE == scanned(folder)["id"].to_pylist()
    assert len(tfe.ArrowDataset(folder)) == len(LIVE)
    assert ids(deltalake.DeltaTable(folder, 1)) == list(range(10))
    assert ids([folder, deltalake.DeltaTable(folder, 2)]) == LIVE + LIVE[:6]
    (folder.parent / "link").symlink_to(folder)
    assert ids(folder.parent / "link") == LIVE
    deltalake.DeltaTable(folder).create_checkpoint()
    assert ids(folder) == LIVE


def test_no_choice_of_rows_brings_a_deleted_one_back(thinned):
    folder = thinned.folder
    assert ids(folder, filter=pc.field("id") > 11) == [own for own in LIVE if own > 11]
    assert ids(folder, subset=(0.8, 1)) == LIVE[16:]
    assert [own for i in range(3) for own in ids(folder, shard=(3, i))] == LIVE
    halves = [ids(folder, subset=own, subset_by="id") for own in ((0, 0.5), (0.5, 1))]
    assert all(halves) and sorted(halves[0] + halves[1]) == LIVE
    for size in (16, 1 << 20):
        assert sorted(ids(folder, shuffle=True, shuffle_buffer_bytes=size)) == LIVE
    assert sorted(tfe.adapt(tfe.Category("id"), folder).values) == LIVE
    windows = tfe.TimeseriesDataset(folder, "id", size=2, time="id")
    assert elements(windows) == [LIVE[at : at + 2] for at in range(len(LIVE) - 1)]
    check_checkpoints(lambda: tfe.ArrowDataset(folder, batch_size=8, shuffle=True, seed=1))


def test_as_a_side_table_and_as_its_own_history(thinned, tmp_path):
    found = tfe.Lookup("side", tfe.Observed(), on="id")
    rows = tfe.ArrowDataset(numbered(0, 30), found, tables={"side": thinned.folder})
    assert elements(rows) == [number in LIVE for number in range(30)]
    writer = DeltaWriter(tmp_path / "events", IDS.append(pa.field("day", "i8")), "name", ["day"])
    for day in (0, 1):
        writer.delete(writer.append([{"id": 7, "day": day}, {"id": 7, "day": day}]), [0])
    past = tfe.History(tfe.Observed(), 3, by="id", time="day")
    last_day = tfe.ArrowDataset(writer.folder, past, filter=pc.field("day") == 1)
    assert elements(last_day) == [[True, False, False]]


def test_a_deleted_row_is_no_fault_and_a_file_may_lose_all(tmp_path):
    writer = DeltaWriter(tmp_path, IDS)
    writer.delete(writer.append(numbered(0, 2)), [0, 1])
    assert ids(tmp_path) == []
    writer.delete(writer.append([{"id": None}, {"id": 5}]), [0], "i")
    assert ids(tmp_path) == ids(tmp_path, shuffle=True) == [5]


def test_inspect_shows_the_version_and_the_live_rows(thinned, capsys):
    main(["inspect", str(thinned.folder)])
    shown = capsys.readouterr().out
    assert "Version 6 of the Delta table" in shown and "Rows: 20\n" in shown
    assert shown.split("First rows:")[1].split()[:4] == ["id", "1", "2", "4"]


def test_a_vector_that_is_lost_or_wrong_is_an_error(thinned):
    last = thinned.files[list(thinned.files)[-1]]
    thinned.commit({"remove": last}, {"add": last | {"deletionVector": thinned._vector([99], "i")}})
    with pytest.raises(ValueError, match=r"deletion vector|Deletion vector|selection"):
        tfe.ArrowDataset(thinned.folder)
    for file in thinned.folder.glob("*.bin"):
        file.unlink()
    with pytest.raises((FileNotFoundError, ValueError), match="deletion_vector_"):
        tfe.ArrowDataset(deltalake.DeltaTable(thinned.folder, 6))


def test_a_glob_may_not_match_files_that_need_the_log(thinned, tmp_path):
    DeltaWriter(tmp_path / "mapped", IDS, "name").append(numbered(0, 2))
    for folder in (thinned.folder, tmp_path / "mapped"):
        with pytest.raises(ValueError, match="deleted rows or mapped columns"):
            tfe.ArrowDataset(folder / "*.parquet")


@pytest.mark.parametrize("feature", ["variantShredding", "somethingNew"])
def test_a_feature_that_is_not_implemented_is_named(tmp_path, feature):
    DeltaWriter(tmp_path, IDS, features=["variantType", feature]).append(numbered(0, 2))
    with pytest.raises(ValueError, match=f"(?i){feature}"):
        tfe.ArrowDataset(tmp_path)


def test_an_old_deltalake_is_named(thinned, monkeypatch):
    for found, least in (("1.1.4", "1.2"), ("1.6.0", "1.7")):
        monkeypatch.setattr(deltalake, "__version__", found)
        for source in (thinned.folder, deltalake.DeltaTable(thinned.folder)):
            with pytest.raises(ImportError, match=f"deltalake {least} or later, and {found} is"):
                tfe.ArrowDataset(source)


@pytest.mark.parametrize("mapping", ["name", "id"])
def test_columns_that_deltalake_has_mapped(tmp_path, mapping):
    rows = pa.table(
        {
            "id": [0, 1, 2],
            "day": ["a", "b", "a"],
            "word": ["x", None, "z"],
            "s": [{"a": 1, "b": {"c": 0.5}}, None, {"a": 3, "b": None}],
            "items": [[{"n": 1}], [], [{"n": 2}, {"n": 3}]],
            "pairs": pa.array(
                [[("k", {"v": 1})], [], None], pa.map_(pa.string(), pa.struct({"v": "i8"}))
            ),
        }
    )
    configuration = {"delta.columnMapping.mode": mapping}
    deltalake.write_deltalake(tmp_path, rows, partition_by="day", configuration=configuration)
    assert_same_rows(tmp_path, rows)
    for condition in (
        pc.field("word") == "z",
        pc.field("s", "a") == 3,
        (pc.field("day") == "a") & (pc.field("id") > 0),
    ):
        assert ids(tmp_path, filter=condition) == [2]


@pytest.mark.parametrize("mapping", ["name", "id"])
def test_swapped_names_and_a_name_that_is_used_again(tmp_path, mapping, capsys):
    member = pa.struct({"x": pa.int64(), "y": pa.string()})
    schema = pa.schema({"id": "i8", "a": "i8", "b": "str", "l": pa.list_(member)})
    writer = DeltaWriter(tmp_path, schema, mapping)
    writer.append([{"id": 0, "a": 1, "b": "two", "l": [{"x": 3, "y": "four"}]}])
    for old, new in (("a", "c"), ("b", "a"), ("c", "b")):
        writer.rename((old,), new)
    writer.drop(("l", "x"))
    writer.add_column(("l", "x"), pa.float64())
    expected = {"id": 0, "a": b"two", "b": 1, "l": {"x": [None], "y": [b"four"]}}
    assert elements(tfe.ArrowDataset(tmp_path, shuffle=True)) == [expected]
    assert ids(tmp_path, filter=(pc.field("a") == "two") & (pc.field("b") == 1)) == [0]
    main(["inspect", str(tmp_path)])
    assert "[{'y': 'four', 'x': None}]" in capsys.readouterr().out


def test_a_checkpoint_is_refused_once_a_name_means_another_column(tmp_path):
    writer = DeltaWriter(tmp_path / "t", pa.schema({"a": "i8", "b": "i8"}), "name")
    writer.append([{"a": 1, "b": 2}])
    saved = tf.train.Checkpoint(it=iter(tfe.ArrowDataset(writer.folder, "a"))).write(tmp_path / "c")
    writer.rename(("a",), "c")
    writer.rename(("b",), "a")
    with pytest.raises(tf.errors.FailedPreconditionError):
        tf.train.Checkpoint(it=iter(tfe.ArrowDataset(writer.folder, "a"))).read(saved)


def test_the_log_decides_on_spelling_and_partitions(tmp_path):
    schema = pa.schema({"id": "i8", "Price": "f8", "S": pa.struct({"A": "i8"}), "day": "i8"})
    writer = DeltaWriter(tmp_path, schema, partition_by=["day"])
    stored = pa.table({"ID": [0], "price": [2.5], "s": [{"a": 7}], "day": [99]})
    pq.write_table(stored, tmp_path / "a.parquet")
    writer.add("a.parquet", {"day": "3"})
    assert elements(tfe.ArrowDataset(tmp_path)) == [
        {"id": 0, "Price": 2.5, "S": {"A": 7}, "day": 3}
    ]
    assert ids(tmp_path, filter=(pc.field("day") + pc.field("Price") == 5.5)) == [0]
    assert ids(tmp_path, filter=(pc.field("day") == 3) & (pc.field("id") == 0)) == [0]


def test_widened_types(tmp_path):
    old = pa.table(
        {
            "id": pa.array([0], "i1"),
            "real": pa.array([0.1], "f4"),
            "whole": pa.array([7], "i4"),
            "money": pa.array([3], "i4").cast(pa.decimal128(12, 1)),
            "day": [datetime.date(2024, 1, 2)],
        }
    )
    writer = DeltaWriter(tmp_path, old.schema, features=["typeWidening", "timestampNtz"])
    writer.append(old)
    wider = ("long", "double", "double", "decimal(20,4)", "timestamp_ntz")
    for name, kind in zip(old.column_names, wider, strict=True):
        writer.widen((name,), kind)
    expected = old.cast(writer.schema)
    assert_same_rows(tmp_path, expected)
    for name in old.column_names:
        assert ids(tmp_path, filter=pc.field(name) == expected[name][0]) == [0]


@pytest.mark.parametrize("start", ["file:", "file://"])
def test_a_shallow_clone(tmp_path, start):
    pq.write_table(numbered(0, 4), tmp_path / "a b.parquet")
    writer = DeltaWriter(tmp_path / "clone", IDS)
    writer.add(path := f"{start}{tmp_path}/a%20b.parquet", rows=4)
    assert ids(writer.folder) == [0, 1, 2, 3]
    writer.delete(path, [1])
    assert ids(writer.folder) == [0, 2, 3]


def test_an_append_moves_no_row(tmp_path):
    seen = []
    for start in range(0, 24, 4):
        rows = numbered(start, start + 4).append_column("k", [[1, 1, 0, 0]])
        deltalake.write_deltalake(tmp_path, rows, mode="append", partition_by="k")
        if start == 8:
            deltalake.DeltaTable(tmp_path).create_checkpoint()
        now = ids(tmp_path)
        assert now[:start] == seen and sorted(now[start:]) == list(range(start, start + 4))
        seen = now
    assert sorted(ids(tmp_path, subset=(5 / 6, 1))) == [20, 21, 22, 23]
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    assert ids(tmp_path) == seen


def _days(folder, **options):
    for day in range(4):
        noon = datetime.datetime(2024, 1, day + 1, 12, 0, 0, 500, datetime.timezone.utc)
        rows = {"id": [day], "day": [noon.date()], "at": [noon], "x": pa.array([day + 0.1], "f4")}
        rows |= {"word": ["w" * 70 + str(day)], "gap": pa.array([day or None], "i8")}
        deltalake.write_deltalake(folder, pa.table(rows), mode="append", **options)
    return scanned(folder)


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_filter_opens_only_the_files_that_it_may_keep(tmp_path, mapping):
    configuration = {"delta.columnMapping.mode": mapping}
    rows = _days(tmp_path / "t", partition_by="day", configuration=configuration)
    for number, name in enumerate(("day", "id", "at", "x", "gap")):
        folder = shutil.copytree(tmp_path / "t", tmp_path / name)
        kept = number % 4
        actions = pa.table(deltalake.DeltaTable(folder).get_add_actions()).to_pylist()
        for action in actions:
            if action["partition"]["day"].day != kept + 1:
                (folder / action["path"]).unlink()
        value = rows[name][kept]
        condition = pc.field(name) == value if value.is_valid else pc.field(name).is_null()
        assert ids(folder, filter=condition) == [kept]
        with pytest.raises(FileNotFoundError, match="lacks a file"):
            tfe.ArrowDataset(folder)


@pytest.mark.parametrize("days", [["2024-01-01", "2024-01-02"], [20240101, 20240102]])
def test_a_date_skips_partitions_that_write_it_out(tmp_path, days):
    deltalake.write_deltalake(tmp_path, pa.table({"id": [0, 1], "day": days}), partition_by="day")
    shutil.rmtree(tmp_path / f"day={days[0]}")
    day = datetime.datetime(2024, 1, 2)
    for condition in (pc.field("day") >= day.date(), pc.field("day").isin([day])):
        assert ids(tmp_path, filter=condition) == [1]


def test_statistics_that_are_cut_short_lose_no_row(tmp_path):
    rows = _days(tmp_path)
    deltalake.write_deltalake(
        tmp_path,
        pa.Table.from_pylist([{"id": 4, "x": math.nan}, {"id": 5, "x": 1}], rows.schema),
        mode="append",
    )
    for log in tmp_path.glob("_delta_log/*.json"):  # As a writer that only cuts would have it.
        log.write_text(log.read_text().replace("w" * 63 + "x", "w" * 32))
    rows = scanned(tmp_path)
    for name in ("at", "x", "word", "gap"):
        column, value = pc.field(name), rows[name][1]
        for condition in (column == value, column >= value, column != value, ~(column <= value)):
            assert ids(tmp_path, filter=condition) == rows.filter(condition)["id"].to_pylist()
    assert ids(tmp_path, filter=pc.field("x").is_nan()) == [4]
    assert ids(tmp_path, filter=pc.field("x") != 1) == [0, 1, 2, 3, 4]
    assert ids(tmp_path, filter=pc.field("id").cast(pa.string()) > "3") == [4, 5]


@pytest.mark.slow
def test_only_one_days_files_are_requested(s3, tmp_path):
    rows = pa.table({"id": np.arange(20), "day": np.arange(20) // 2})
    deltalake.write_deltalake(tmp_path, rows, partition_by="day")
    assert ids(s3.upload(tmp_path), filter=pc.field("day") == 7) == [14, 15]
    fetched = {own.target for own in s3.proxy.requests if "day" in own.target}
    assert len(fetched) == 1


def _random_rows(random, writer, first):
    def value(arrow):
        if random.random() < 0.15:
            return None
        if pa.types.is_struct(arrow):
            return {field.name: value(field.type) for field in arrow}
        if pa.types.is_list(arrow):
            return [value(arrow.value_type) for _ in range(random.integers(3))]
        number = int(random.integers(100))
        return str(number) if pa.types.is_string(arrow) else number

    partitions = dict.fromkeys(writer.partition_by, int(random.integers(3)))
    return [
        {field.name: value(field.type) for field in writer.schema} | partitions | {"id": number}
        for number in range(first, first + random.integers(1, 9))
    ]


def _paths(fields, above=()):
    for field in fields:
        yield (*above, field.name), field.type, len(fields)
        inner = field.type.value_type if pa.types.is_list(field.type) else field.type
        if pa.types.is_struct(inner):
            yield from _paths(list(inner), (*above, field.name))


def _change_at_random(random, writer, step):
    def any_of(options):
        return options[random.integers(len(options))]

    fields = [own for own in _paths(list(writer.schema)) if own[0] != ("id",)]
    path, arrow, siblings = any_of(fields)
    taken = {own[-1] for own, *_ in fields if own[:-1] == path[:-1]}
    name = any_of([own for own in "abcdefghijklmnopq" if own not in taken][:2])
    is_mapped = writer.mapping != "none"
    change = any_of(["append", "delete"] * 3 + ["rename", "add", "drop", "widen"] * 2 + ["part"])
    if change == "delete" and writer.files:
        file = any_of(list(writer.files))
        count = json.loads(writer.files[file]["stats"])["numRecords"]
        writer.delete(file, random.integers(count, size=2), any_of("iu"))
    elif change == "rename" and is_mapped:
        writer.rename(path, name)
    elif change == "add":
        writer.add_column(
            (*path[:-1], name), any_of([pa.int32(), pa.string(), pa.list_(pa.float32())])
        )
    elif change == "drop" and is_mapped and siblings > 2 and path[0] not in writer.partition_by:
        writer.drop(path)
    elif change == "widen" and arrow in (pa.int32(), pa.float32()):
        writer.widen(path, "long" if arrow == pa.int32() else "double")
    else:
        if change == "part" and len(path) == 1 and pa.types.is_integer(arrow):
            writer.repartition(path)
        writer.append(_random_rows(random, writer, 10 * step))


@with_seeds(local=6, remote=2)
def test_random_histories_equal_deltalakes_scan(request, tmp_path, seed, where):
    random = np.random.default_rng(seed)
    member = pa.struct({"a": pa.int32(), "b": pa.string()})
    schema = pa.schema({"id": "i8", "a": "i4", "b": "f4", "c": member, "d": pa.list_(member)})
    writer = DeltaWriter(tmp_path, schema, ("none", "name", "id")[seed % 3], ["a"] * (seed % 2))
    for step in range(24):
        _change_at_random(random, writer, step)
        if step % 12 == 11:
            source = (
                tmp_path if where == "local" else request.getfixturevalue("s3").upload(tmp_path)
            )
            expected = scanned(tmp_path)
            assert ids(source) == expected["id"].to_pylist()
            assert_same_rows(source, expected, conditions=random)
