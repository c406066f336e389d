"""Iceberg tables, against `pyiceberg`'s own scans."""

import datetime
import decimal
import gzip
import json
import os
import sys
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyiceberg
import pytest
from pyiceberg import transforms, types
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import StaticTable
from pyiceberg.typedef import Record

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements
from tests.storage.helpers import assert_same_rows, ids, numbered, with_seeds
from tests.storage.iceberg_writer import catalog, delete_rows
from tfdata_ext.__main__ import main

pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def new_table(folder, *appends, **options):
    table = catalog(folder).create_table("shop.t", appends[0].schema, **options)
    for rows in appends:
        table.append(rows)
    return table


def data_files(table):
    """By their least ids."""
    files = [task.file for task in table.scan().plan_files()]
    return sorted(files, key=lambda own: int.from_bytes(own.lower_bounds[1], "little"))


def local(path):
    return Path(path.removeprefix("file://"))


def test_a_table_a_scan_and_a_metadata_file(tmp_path, capsys):
    (folder := tmp_path / "a %20 b").mkdir()
    table = new_table(folder, *(numbered(start, start + 3) for start in range(0, 36, 3)))
    path = local(table.metadata_location)
    zipped = path.with_name("1.gz.metadata.json")
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    for source in (table, table.scan(), path, path.as_uri(), zipped, [table]):
        assert ids(source) == list(range(36))
    assert ids(table.scan(snapshot_id=table.history()[1].snapshot_id)) == list(range(6))
    assert ids(table, subset=(0.75, 1)) == list(range(27, 36))
    check_checkpoints(lambda: tfe.ArrowDataset(table, batch_size=20, shuffle=True, seed=1))
    main(["inspect", str(path)])
    assert f"Snapshot {table.current_snapshot().snapshot_id} of" in capsys.readouterr().out
    with pytest.raises(ValueError, match=r"its current \*.metadata.json"):
        tfe.ArrowDataset(local(table.location()))


def test_a_table_with_no_rows(tmp_path):
    table = catalog(tmp_path).create_table("shop.t", numbered(0, 1).schema)
    assert ids(table) == []
    table.append(numbered(0, 2))
    table.delete()
    assert ids(table) == []


def test_every_type(tmp_path):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
    row = {
        "id": 0,
        "flag": True,
        "money": decimal.Decimal("1.25"),
        "day": moment.date(),
        "clock": moment.time(),
        "naive": moment,
        "zoned": moment.replace(tzinfo=datetime.timezone.utc),
        "text": "é",
        "bytes": b"\xff",
        "lists": [[1.5], []],
        "s": {"a": [{"b": 1}]},
    }
    rows = pa.Table.from_pylist([row, {"id": 1}])
    rows = rows.append_column("key", pa.array([uuid.uuid4().bytes, None], pa.uuid()))
    rows = rows.append_column("m", pa.array([[("k", 1)], None], pa.map_("str", "i8")))
    table = new_table(tmp_path, rows)
    assert tfe.ArrowDataset(table).element_spec == tfe.ArrowDataset(rows).element_spec
    assert_same_rows(table, rows)
    for name in ("flag", "money", "day", "clock", "naive", "zoned", "text", "bytes"):
        assert ids(table, filter=pc.field(name) == rows[name][0]) == [0]
        assert ids(table, filter=pc.field(name).is_null()) == [1]


@pytest.mark.parametrize("kind", ["positions", "vectors"])
def test_deleted_rows_are_left_out(tmp_path, kind):
    table = new_table(tmp_path, numbered(0, 5), numbered(5, 10), numbered(10, 12))
    before = table.current_snapshot().snapshot_id
    first, second, third = data_files(table)
    delete_rows(table, {first: [0, 4], second: [2]}, kind)
    delete_rows(table, {first: [0, 1, 4], third: [0, 1]}, kind)
    table.append(numbered(12, 13))
    live = [2, 3, 5, 6, 8, 9, 12]
    assert ids(table) == live == sorted(table.scan().to_arrow()["id"].to_pylist())
    assert len(tfe.ArrowDataset(table.metadata_location)) == len(live)
    assert ids(table, filter=pc.field("id") < 8) == ids(table.scan("id < 8")) == live[:4]
    assert ids(table.scan(snapshot_id=before)) == list(range(12))


def _with_file(table, path, partition=(), **fields):
    file = DataFile.from_args(
        **{"file_format": FileFormat.PARQUET, **fields},
        content=DataFileContent.DATA,
        file_path=str(path),
        partition=Record(*partition),
        record_count=2,
        file_size_in_bytes=1,
    )
    file.spec_id = table.spec().spec_id
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(file)
    return table


def test_what_is_not_implemented_is_named(tmp_path):
    def fresh():
        return new_table(tmp_path, numbered(0, 2))

    table = fresh()
    refused = {
        "limit=1": table.scan(limit=1),
        "IncrementalAppendScan": table.incremental_append_scan(),
        "ORC": _with_file(fresh(), tmp_path / "a", file_format=FileFormat.ORC),
        "encrypted": _with_file(fresh(), tmp_path / "a", key_metadata=b"key"),
        "hdfs": _with_file(fresh(), "hdfs://127.0.0.1/a"),
        "equality deletes": table,
    }
    delete_rows(table, {data_files(table)[0]: [0]}, "equality")
    for feature, source in refused.items():
        with pytest.raises(ValueError, match=feature):
            tfe.ArrowDataset(source)


def test_an_equality_delete_counts_for_older_files_whatever_the_filter(tmp_path):
    table = new_table(tmp_path, pa.table({"id": [0, 1], "x": [5, 5]}))
    newer = {2: (9).to_bytes(8, "little")}  # As an upsert leaves the new row's values in it.
    delete_rows(table, {data_files(table)[0]: [0]}, "equality", lower_bounds=newer)
    with pytest.raises(ValueError, match="equality deletes"):
        tfe.ArrowDataset(table.scan("x = 5"))
    table.append(pa.table({"id": [2], "x": [7]}))
    assert ids(table.scan("id = 2")) == [2]


def test_missing_and_damaged_files_and_no_pyiceberg(tmp_path, monkeypatch):
    table = new_table(tmp_path, numbered(0, 2))
    os.remove(local(data_files(table)[0].file_path))
    with pytest.raises(FileNotFoundError, match=r"Snapshot \d+ of the Iceberg .* lacks a file"):
        tfe.ArrowDataset(table)
    snapshot = table.current_snapshot()
    manifest = snapshot.manifests(table.io)[0].manifest_path
    for path in map(local, (manifest, snapshot.manifest_list, table.metadata_location)):
        whole = path.read_bytes()
        for data in (
            whole[:-40],
            whole[: min(whole.index(whole[-16:]) + 16, len(whole) - 1)],
            b"nonsense",
        ):
            path.write_bytes(data)
            with pytest.raises(ValueError, match="Restore the table's metadata"):
                tfe.ArrowDataset(table.metadata_location)
        path.write_bytes(whole)
    monkeypatch.setattr(pyiceberg, "__version__", "0.11.1")
    with pytest.raises(ImportError, match=r"pyiceberg 0.12 or later, and 0.11.1 is"):
        tfe.ArrowDataset(table)
    monkeypatch.setitem(sys.modules, "pyiceberg", None)
    with pytest.raises(ImportError, match="pip install pyiceberg"):
        tfe.ArrowDataset(table.metadata_location)


def test_a_scan_has_its_snapshots_schema_its_filter_and_its_fields(tmp_path):
    rows = pa.table(
        {"id": [0, 1, 2], "a": [5, 6, None], "b": [6, 5, 4], "s": [{"x": 1, "y": 2}] * 3}
    )
    table = new_table(tmp_path, rows)
    old = table.current_snapshot().snapshot_id
    for name, new in (("a", "c"), ("b", "a"), ("c", "b")):
        table.update_schema().rename_column(name, new).commit()
    assert ids(table.scan("a = 6")) == ids(table, filter=pc.field("a") == 6) == [0]
    assert ids(table.scan("a = 6", snapshot_id=old)) == [1]
    assert ids(table.scan("a = 4", snapshot_id=old)) == []
    assert ids(table.scan("a is null", snapshot_id=old)) == [2]
    chosen = table.scan("A > 4 and s.x = 1", ("ID", "s.y"), case_sensitive=False)
    assert elements(tfe.ArrowDataset(chosen)) == [{"id": own, "s": {"y": 2}} for own in (0, 1)]
    assert ids(chosen, filter=pc.field("id") > 0) == [1]


def test_files_with_no_ids_go_by_the_name_mapping(tmp_path):
    rows = pa.table({"id": [0, 1], "s": [{"a": 1}, {"a": 2}]})
    pq.write_table(rows, tmp_path / "a.parquet")
    table = catalog(tmp_path).create_table("shop.t", rows.schema)
    with pytest.raises(ValueError, match="has no field ids"):
        tfe.ArrowDataset(_with_file(table, tmp_path / "a.parquet"))
    table = catalog(tmp_path).create_table("shop.t", rows.schema)
    table.add_files([str(tmp_path / "a.parquet")])
    table.update_schema().rename_column("s.a", "b").commit()
    assert elements(tfe.ArrowDataset(table, "s.b")) == [1, 2]


def test_an_absent_column_has_its_partitions_value_or_its_default(tmp_path):
    table = new_table(tmp_path, numbered(0, 1))
    (file,) = data_files(table)
    table.delete()
    with table.update_schema() as change:
        change.add_column("day", types.DateType()).add_column("note", types.StringType())
    table.update_spec().add_identity("day").commit()
    _with_file(table, file.file_path, [19000])
    metadata = json.loads(local(table.metadata_location).read_text())
    metadata["schemas"][-1]["fields"][-1]["initial-default"] = "old"
    metadata |= {"format-version": 3, "next-row-id": 0}
    (path := tmp_path / "3.metadata.json").write_text(json.dumps(metadata))
    for source in (path, StaticTable.from_metadata(str(path))):
        assert elements(tfe.ArrowDataset(source)) == [{"id": 0, "day": 19000, "note": b"old"}]
    assert ids(path, filter=pc.field("note") == "old") == [0]


def _hours(start, stop):
    times = pa.array(np.arange(start, stop) * 12 * 3600 + 10**9 // 86400 * 86400, "timestamp[s]")
    return numbered(start, stop).append_column("at", times.cast("timestamp[us]"))


@pytest.mark.parametrize("by", ["statistics", "day", "identity"])
def test_a_filter_opens_only_the_files_that_it_may_keep(tmp_path, by):
    metrics = {"write.metadata.metrics.column.at": "full" if by == "statistics" else "none"}
    table = catalog(tmp_path).create_table("shop.t", _hours(0, 1).schema, properties=metrics)
    if by != "statistics":
        transform = transforms.DayTransform() if by == "day" else transforms.IdentityTransform()
        table.update_spec().add_field("at", transform, "part").commit()
    for start in (0, 2, 4):
        table.append(_hours(start, start + 2))
    files = data_files(table)
    for file in files[: len(files) // 3] + files[-len(files) // 3 :]:
        os.remove(local(file.file_path))
    if by != "statistics":
        os.remove(local(table.current_snapshot().manifests(table.io)[0].manifest_path))
    start, _, stop = _hours(2, 5)["at"]
    assert ids(table, filter=(pc.field("at") >= start) & (pc.field("at") < stop)) == [2, 3]


def _random_value(random, kind):
    if random.random() < 0.15:
        return None
    if isinstance(kind, types.StructType):
        return {field.name: _random_value(random, field.field_type) for field in kind.fields}
    if isinstance(kind, types.ListType):  # pyiceberg reads a null list of structs as empty.
        return [_random_value(random, kind.element_type) for _ in range(random.integers(3))]
    number = int(random.integers(4))
    return f"a/ %{number}" if isinstance(kind, types.StringType) else number


def _change_at_random(random, table, step):
    def any_of(options):
        return options[random.integers(len(options))]

    schema = table.schema()
    names = sorted(own for own in schema.column_names if own != "id" and own[-7:] != "element")
    column = any_of(names)
    field, (*above, _) = schema.find_field(column), column.split(".")
    name = next(own for own in "abcdefghijklmnopq" if ".".join([*above, own]) not in names)
    sources = {own.source_id for spec in table.specs().values() for own in spec.fields}
    wider = {types.IntegerType(): types.LongType(), types.FloatType(): types.DoubleType()}
    is_single = field.field_type.is_primitive
    change = any_of(["append", "delete", "rename", "add", "drop", "widen", "part", "rewrite"])
    files = data_files(table) if change == "delete" else []
    if files:
        file = any_of(files)
        rows = random.integers(file.record_count, size=2).tolist()
        delete_rows(table, {file: rows}, any_of(["positions", "vectors"]))
    elif change == "rewrite" and table.current_snapshot():
        table.delete(f"id = {random.integers(step + 1) * 10}")
    elif change == "rename":
        table.update_schema().rename_column(column, name).commit()
    elif change == "add":
        kind = any_of([types.IntegerType(), types.StringType()])
        table.update_schema().add_column((*above, name), kind).commit()
    elif change == "drop" and is_single and not above and field.field_id not in sources:
        table.update_schema().delete_column(column).commit()
    elif change == "widen" and is_single and field.field_type in wider:
        table.update_schema().update_column(column, wider[field.field_type]).commit()
    elif change == "part" and table.spec().fields:
        table.update_spec().remove_field(table.spec().fields[0].name).commit()
    elif change == "part" and not above and str(field.field_type) in ("int", "long", "string"):
        kind = any_of([transforms.IdentityTransform(), transforms.BucketTransform(2)])
        table.update_spec().add_field(column, kind, f"part{step}").commit()
    if change == "append" or step % 3 == 0:
        schema = table.schema()
        rows = [
            {own.name: _random_value(random, own.field_type) for own in schema.fields} | {"id": i}
            for i in range(10 * step, 10 * step + random.integers(1, 7))
        ]
        table.append(pa.Table.from_pylist(rows, schema.as_arrow()))


@with_seeds(local=4, remote=2)
def test_random_histories_equal_pyicebergs_scan(request, tmp_path, seed, where):
    random = np.random.default_rng(seed)
    member = pa.struct({"a": pa.int32(), "b": pa.string()})
    schema = {"id": "i8", "a": "i4", "b": "f4", "c": "str", "d": member, "e": pa.list_(member)}
    store = request.getfixturevalue("minio") if where == "s3" else None
    table = catalog(tmp_path, store).create_table("shop.t", pa.schema(schema))
    for step in range(20):
        _change_at_random(random, table, step)
    expected = table.scan().to_arrow()
    assert_same_rows(table, expected, conditions=random)
    path = table.metadata_location
    assert ids(store.url(path.split("/", 3)[3]) if store else path) == ids(table)
    early = table.scan(snapshot_id=table.history()[len(table.history()) // 2].snapshot_id)
    assert_same_rows(early, early.to_arrow())


def test_the_partitions_of_one_append_come_in_natural_order(tmp_path):
    months = pa.table({"month": range(1, 13)})
    table = catalog(tmp_path).create_table("shop.t", months.schema)
    with table.update_spec() as update:
        update.add_identity("month")
    table.append(months)
    assert elements(tfe.ArrowDataset(table, "month")) == list(range(1, 13))
