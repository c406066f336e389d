"""Delta tables are read by snapshot, and the folders of other table formats are refused."""

import datetime
import decimal
import shutil
import sys
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.storage import servers
from tests.storage.helpers import PATIENCE, numbered, parquet, write
from tfdata_ext.__main__ import main

deltalake = pytest.importorskip("deltalake")
pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine:DeprecationWarning")


def sales(start, stop):
    ids = range(start, stop)
    return pa.table(
        {
            "id": ids,
            "price": [i / 2 for i in ids],
            "city": [["New York", "a%20b/é", "007"][i % 3] for i in ids],
        }
    )


def assert_reads_as(source, snapshot, **options):
    """`deltalake` has the files in another order."""
    ours = elements(tfe.ArrowDataset(source, **options))
    theirs = elements(tfe.ArrowDataset(snapshot.to_pyarrow_table(), **options))
    assert sorted(ours, key=str) == sorted(theirs, key=str)
    return ours


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delta") / "a table"
    for start in (0, 10, 20):
        deltalake.write_deltalake(
            folder, sales(start, start + 10), mode="append", partition_by="city"
        )
    table = deltalake.DeltaTable(folder)
    table.delete("id % 4 = 0")
    table.update({"price": "-price"}, predicate="id > 15")
    table.create_checkpoint()
    deltalake.write_deltalake(table, sales(40, 43), mode="append")
    assert table.optimize.compact()["numFilesRemoved"]
    table.delete()
    deltalake.write_deltalake(folder, sales(30, 35), mode="append")
    return folder


def test_each_version(history):
    sizes = []
    for version in range(deltalake.DeltaTable(history).version() + 1):
        snapshot = deltalake.DeltaTable(history, version)
        sizes.append(len(assert_reads_as(snapshot, snapshot)))
    assert sizes == [10, 20, 30, 22, 22, 25, 25, 0, 5]
    assert_reads_as(history, snapshot)
    assert_reads_as(history.as_uri(), snapshot)
    both = tfe.ArrowDataset([deltalake.DeltaTable(history, 0), history], "id")
    assert sorted(elements(both)) == [*range(10), *range(30, 35)]


@pytest.mark.slow
def test_in_a_store(history, place):
    if isinstance(place.server, servers.Gcs):
        pytest.skip("deltalake speaks GCS's XML API, which the stand-in lacks.")
    assert_reads_as(place.upload(history), deltalake.DeltaTable(history))


@pytest.mark.slow
def test_an_old_version_in_a_store(history, s3):
    s3.upload(history)
    options = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.proxy.port}",
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": servers.ENVIRONMENT["AWS_ACCESS_KEY_ID"],
        "AWS_SECRET_ACCESS_KEY": servers.ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
    }
    snapshot = deltalake.DeltaTable(f"s3://data/{s3.prefix}", 4, options)
    assert_reads_as(snapshot, deltalake.DeltaTable(history, 4))
    graph = tfe.ArrowDataset(snapshot)._as_serialized_graph().numpy()
    assert s3.prefix.encode() in graph and options["AWS_SECRET_ACCESS_KEY"].encode() not in graph


@pytest.mark.slow
def test_an_old_version_in_azure(history, azurite):
    azurite.upload(history, "history")
    options = {
        "account_name": "account",
        "endpoint": f"http://127.0.0.1:{azurite.port}/account",
        "allow_http": "true",
    }
    snapshot = deltalake.DeltaTable("az://data/history", 4, options)
    assert_reads_as(snapshot, deltalake.DeltaTable(history, 4))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t#1", "t?1", "5%", "t é"])
def test_an_odd_name_does_not_lead_to_another_log(s3, tmp_path, name):
    deltalake.write_deltalake(tmp_path / "new", numbered(0, 3))
    shutil.copytree(tmp_path / "new", tmp_path / "t")
    deltalake.DeltaTable(tmp_path / "new").delete("id = 0")
    (tmp_path / "new").rename(tmp_path / name)
    s3.upload(tmp_path)
    assert elements(tfe.ArrowDataset(s3.url(quote(name)), "id")) == [1, 2]


def test_an_escape_in_the_path_is_refused(tmp_path):
    deltalake.write_deltalake(tmp_path / "t", numbered(0, 3))
    shutil.copytree(tmp_path / "t", tmp_path / "%74")
    for source in (tmp_path / "%74", deltalake.DeltaTable(tmp_path / "%74")):
        with pytest.raises(ValueError, match="another folder's log"):
            tfe.ArrowDataset(source)


@pytest.mark.slow
def test_a_log_that_is_denied(history, s3):
    url = s3.upload(history)
    s3.proxy.fault = lambda request: 403 if b"object_store" in request.head else None
    with pytest.raises(PermissionError, match="Check the credentials") as raised:
        tfe.ArrowDataset(url)
    assert "\x1b" not in str(raised.value)


@pytest.mark.slow
def test_the_log_is_retried_for_as_long_as_any_object(history, s3, monkeypatch):
    url, faults = s3.upload(history), iter([503] * 12)
    s3.proxy.fault = lambda own: next(faults, None) if b"_last_checkpoint" in own.head else None
    monkeypatch.setenv(PATIENCE, "0")
    with pytest.raises(tf.errors.UnavailableError, match="The log of the Delta table"):
        tfe.ArrowDataset(url)
    monkeypatch.setenv(PATIENCE, "inf")
    assert_reads_as(url, deltalake.DeltaTable(history))


def test_partitions_have_their_declared_types(tmp_path):
    moment = datetime.datetime(2020, 1, 2, 3, 4, 5)
    partitions = {
        "text": pa.array(["08", "1", None]),
        "small": pa.array([-1, 2, None], pa.int8()),
        "int": pa.array([-1, 2, None], pa.int32()),
        "flag": pa.array([True, False, None]),
        "real": pa.array([1.5, -0.1, None], pa.float32()),
        "money": pa.array([decimal.Decimal("1.25"), decimal.Decimal("0.10"), None]),
        "day": pa.array([moment.date(), datetime.date(1969, 1, 1), None]),
        "time": pa.array([moment, moment.replace(year=2021), None], pa.timestamp("us", "UTC")),
    }
    rows = pa.table({"id": [0, 1, 2], **partitions})
    deltalake.write_deltalake(tmp_path, rows, partition_by=list(partitions))
    snapshot = deltalake.DeltaTable(tmp_path)
    assert tfe.ArrowDataset(tmp_path).element_spec == tfe.ArrowDataset(rows).element_spec
    assert_reads_as(tmp_path, snapshot, fill_nulls=True)
    for name, column in partitions.items():
        assert elements(tfe.ArrowDataset(tmp_path, "id", filter=pc.field(name) == column[1])) == [1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="null"):
        elements(tfe.ArrowDataset(tmp_path, "day"))


def test_a_decimal_partition_is_not_rounded(tmp_path):
    keys = pa.array([2**53 + 1, 2**53 + 1, 2**53], pa.decimal128(22, 2))
    deltalake.write_deltalake(tmp_path, pa.table({"id": [0, 1, 2], "k": keys}), partition_by="k")
    exact = tfe.ArrowDataset(tmp_path, tfe.Column("k", dtype=tf.int64), batch_size=3)
    assert sorted(*elements(exact)) == [2**53, 2**53 + 1, 2**53 + 1]
    assert_reads_as(tmp_path, deltalake.DeltaTable(tmp_path))


def test_a_partition_of_nan_counts_as_null(tmp_path):
    rows = pa.table({"id": [0, 1, 2], "k": [float("nan"), 1.5, None]})
    deltalake.write_deltalake(tmp_path, rows, partition_by="k")
    marks = elements(tfe.ArrowDataset(tmp_path, {"id": "id", "is_null": tfe.IsNull("k")}))
    assert sorted(row["id"] for row in marks if row["is_null"]) == [0, 2]
    assert elements(tfe.ArrowDataset(tmp_path, "id", filter=pc.field("k").is_nan())) == [0]


def test_a_column_that_was_added_is_null_in_older_rows(tmp_path):
    deltalake.write_deltalake(tmp_path, numbered(0, 2))
    newer = pa.table({"id": [2], "note": ["new"], "tags": [[1, 2]]})
    deltalake.write_deltalake(tmp_path, newer, mode="append", schema_mode="merge")
    snapshot = deltalake.DeltaTable(tmp_path)
    assert_reads_as(tmp_path, snapshot, fill_nulls=True)
    shuffled = tfe.ArrowDataset(tmp_path, ["note", "tags"], fill_nulls=True, shuffle=True)
    assert sorted(row["note"] for row in elements(shuffled)) == [b"", b"", b"new"]
    assert elements(tfe.ArrowDataset(tmp_path, "id", filter=pc.field("note").is_null())) == [0, 1]


def test_a_member_that_was_added_is_null_in_older_rows(tmp_path):
    for member in ({"a": 1}, {"a": 2, "b": 0.5}):
        rows = pa.table({"id": [member["a"]], "s": [member], "items": [[member]]})
        deltalake.write_deltalake(tmp_path, rows, mode="append", schema_mode="merge")
    assert_reads_as(tmp_path, deltalake.DeltaTable(tmp_path), columns="s", fill_nulls=True)
    assert elements(tfe.ArrowDataset(tmp_path, "id", filter=pc.field("s", "b").is_null())) == [1]
    assert elements(tfe.ArrowDataset(tmp_path, "items.a")) == [[1], [2]]
    assert elements(tfe.ArrowDataset(tmp_path, "items.b")) == [[None], [0.5]]
    assert elements(tfe.ArrowDataset(tmp_path, tfe.IsNull("items.b"))) == [[True], [False]]
    deltalake.DeltaTable(tmp_path).delete("id = 2")
    assert elements(tfe.ArrowDataset(tmp_path, "s", fill_nulls=True)) == elements(
        tfe.ArrowDataset(deltalake.DeltaTable(tmp_path).to_pyarrow_table(), "s", fill_nulls=True)
    )


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_converted_file_has_the_declared_types_at_each_version(tmp_path, unit):
    times = pa.array([-1, 2], pa.timestamp("s", "UTC")).cast(pa.timestamp(unit, "UTC"))
    rows = pa.table({"t": times, "small": pa.array([1, 2], pa.uint8())})
    pq.write_table(rows, tmp_path / "a.parquet")
    deltalake.convert_to_deltalake(tmp_path)
    deltalake.write_deltalake(tmp_path, rows, mode="append")
    deltalake.DeltaTable(tmp_path).optimize.compact()
    for version, copies in enumerate([1, 2, 2]):
        snapshot = deltalake.DeltaTable(tmp_path, version)
        assert tfe.ArrowDataset(snapshot, "small").element_spec.dtype == tf.int8
        later = tfe.ArrowDataset(snapshot, "t", filter=pc.field("t") > times[0], shuffle=True)
        assert elements(later) == [2_000_000] * copies
        assert_reads_as(snapshot, snapshot)


def test_a_filter_sees_the_declared_types_within_lists(tmp_path):
    times = pa.array([[1000], [3000]], pa.list_(pa.timestamp("ms", "UTC")))
    older = pa.table({"id": [0, 1], "t": times, "l": [[{"a": 1}]] * 2})
    pq.write_table(older, tmp_path / "a.parquet")
    deltalake.convert_to_deltalake(tmp_path)
    newer = pa.table({"id": [2], "t": times[:1], "l": [[{"a": 2, "b": 5}]]})
    deltalake.write_deltalake(tmp_path, newer, mode="append", schema_mode="merge")
    is_late = pc.list_element(pc.field("t"), 0).cast(pa.int64()) > 2_000_000
    assert elements(tfe.ArrowDataset(tmp_path, "id", filter=is_late)) == [1]
    has_b = pc.struct_field(pc.list_element(pc.field("l"), 0), "b") == 5
    assert elements(tfe.ArrowDataset(tmp_path, "id", filter=has_b)) == [2]


@pytest.mark.parametrize("list_type", [pa.large_list, pa.list_view])
def test_a_filter_on_encodings_that_the_table_does_not_declare(tmp_path, list_type):
    lists = pa.array([[1], [2, 3]], list_type(pa.int64()))
    members = pa.StructArray.from_arrays([pa.array([5, 6]), lists], ["a", "lists"])
    rows = pa.table({"id": [0, 1], "s": members, "word": pa.array(["a", "b"]).dictionary_encode()})
    plain = pa.struct({"a": pa.int64(), "lists": pa.list_(pa.int64())})
    declared = pa.schema({"id": pa.int64(), "s": plain, "word": pa.string()})
    deltalake.write_deltalake(tmp_path, pa.Table.from_pylist(rows.to_pylist(), declared))
    try:
        pq.write_table(rows, *tmp_path.glob("*.parquet"))
    except pa.ArrowNotImplementedError:
        pytest.skip(f"pyarrow {pa.__version__} cannot write {lists.type} to Parquet.")
    for condition in (pc.field("s", "a") == 6, pc.field("word") == "b"):
        assert elements(tfe.ArrowDataset(tmp_path, "id", filter=condition)) == [1]


def test_a_value_that_its_declared_type_cannot_hold_is_no_damage(tmp_path):
    small = pa.array([1, 200], pa.uint8())
    pq.write_table(pa.table({"id": [0, 1], "small": small}), tmp_path / "a.parquet")
    deltalake.convert_to_deltalake(tmp_path)
    with pytest.raises(ValueError, match=r'"small" of .*a.parquet does not fit int8'):
        tfe.ArrowDataset(tmp_path, "id", filter=pc.field("small") > 1)


def test_series_and_inspect_see_text_as_text(tmp_path, capsys):
    rows = sales(0, 30)
    deltalake.write_deltalake(tmp_path, rows)
    ours, expected = (
        tfe.TimeseriesDataset(source, ("city", "price"), size=3, by="city", time="id")
        for source in (tmp_path, rows)
    )
    assert len(ours) == 24 and elements(ours) == elements(expected)
    main(["inspect", str(tmp_path)])
    assert " 'New York' " in capsys.readouterr().out.replace("\n", " ")


def test_an_extension_type_is_read_as_the_table_stores_it(tmp_path):
    images = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    rows = pa.table({"image": pa.FixedShapeTensorArray.from_numpy_ndarray(images)})
    deltalake.write_deltalake(tmp_path, rows)
    assert elements(tfe.ArrowDataset(tmp_path, "image")) == images.reshape(2, 4).tolist()


def test_lists_have_the_declared_type_at_each_version(tmp_path):
    pairs = pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2))
    rows = pa.table({"e": pairs, "s": pa.StructArray.from_arrays([pairs], ["e"])})
    for _ in range(2):
        deltalake.write_deltalake(tmp_path, rows, mode="append")
    deltalake.DeltaTable(tmp_path).optimize.compact()
    snapshots = [deltalake.DeltaTable(tmp_path, version) for version in range(3)]
    for snapshot in snapshots:
        assert_reads_as(snapshot, snapshot)
        assert tfe.ArrowDataset(snapshot).element_spec == tfe.ArrowDataset(tmp_path).element_spec
    dense = tfe.ArrowDataset(snapshots[1], tfe.Column("e", shape=[2]), shuffle=True)
    assert sorted(elements(dense)) == [[1, 2], [1, 2], [3, 4], [3, 4]]


def test_times_as_spark_writes_them_have_the_declared_zone(tmp_path):
    times = pa.table({"t": pa.array([1, 2, 3, 4], pa.timestamp("us", "UTC"))})
    deltalake.write_deltalake(tmp_path, times[:2])
    (first,) = tmp_path.glob("*.parquet")
    pq.write_table(times[:2], first, use_deprecated_int96_timestamps=True, store_schema=False)
    deltalake.write_deltalake(tmp_path, times[2:], mode="append")
    later = tfe.ArrowDataset(tmp_path, "t", filter=pc.field("t") > times["t"][0])
    assert elements(later) == [2, 3, 4]


def test_a_search_inside_a_delta_table_may_not_match_old_files(tmp_path):
    deltalake.write_deltalake(tmp_path / "t", sales(0, 9), partition_by="city")
    deltalake.DeltaTable(tmp_path / "t").delete("id = 2")
    assert elements(tfe.ArrowDataset(tmp_path / "t/city=New%20York", "id")) == [0, 3, 6]
    for source in ("t/city=007", "t/*/*.parquet", "t/city=007/*", ""):
        with pytest.raises(ValueError, match="no current file of the Delta table"):
            tfe.ArrowDataset(tmp_path / source)
    assert len(tfe.ArrowDataset(list(tmp_path.glob("t/city=007/*")))) == 5


def test_a_vacuumed_version_a_bad_log_and_no_deltalake(tmp_path, monkeypatch):
    for mode in ("error", "overwrite"):
        deltalake.write_deltalake(tmp_path / "t", numbered(0, 2), mode=mode)
    deltalake.DeltaTable(tmp_path / "t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(FileNotFoundError, match=r"Version 0 .* after a vacuum"):
        tfe.ArrowDataset(deltalake.DeltaTable(tmp_path / "t", 0))
    write(tmp_path, {f"bad/_delta_log/{0:020}.json": b"{"})
    with pytest.raises(ValueError, match=r"The log of the Delta table .* cannot be read"):
        tfe.ArrowDataset(tmp_path / "bad")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(ImportError, match="pip install deltalake"):
        tfe.ArrowDataset(tmp_path / "t")


@pytest.mark.parametrize("where", ["local", pytest.param("s3", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("name", "marker", "inner"),
    [
        ("Iceberg", "metadata/00001-a.metadata.json", "data/k=1"),
        ("Hudi", ".hoodie/hoodie.properties", "k=1"),
        ("Hudi", "2020/01/.hoodie_partition_metadata", "2020/01"),
        ("Spark streaming", "_spark_metadata/0", "k=1"),
    ],
)
def test_other_table_formats_are_refused(request, tmp_path, where, name, marker, inner):
    write(tmp_path / "t", {marker: b"{}", f"{inner}/a.parquet": parquet(numbered(0, 2))})
    locate = tmp_path.joinpath
    if where == "s3":
        request.getfixturevalue("s3").upload(tmp_path)
        locate = request.getfixturevalue("s3").url
    for source in ("", "t", "t/**/*.parquet", f"t/{inner}", f"t/{inner}/*.parquet"):
        with pytest.raises(ValueError, match=f"the {name} table"):
            tfe.ArrowDataset(locate(source))
    assert elements(tfe.ArrowDataset([locate(f"t/{inner}/a.parquet")], "id")) == [0, 1]
