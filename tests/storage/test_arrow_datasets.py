"""A `pyarrow.dataset` as a source, against its own `to_table()`."""

import datetime
import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import tfdata_ext as tfe
from tests.storage import servers
from tests.storage.helpers import assert_same_rows, ids, numbered

DAYS = ds.partitioning(pa.schema({"day": pa.date32(), "shop": pa.string()}))
ROWS = pa.table(
    {
        "id": range(6),
        "word": pa.array(list("abcabc")).dictionary_encode(),
        "pair": pa.array([[1, 2]] * 6, pa.list_(pa.float32(), 2)),
        "day": [datetime.date(2024, 1, 1 + i // 2) for i in range(6)],
        "shop": ["007"] * 6,
    }
)


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_its_partitions_and_filter_apply(tmp_path, kind):
    ds.write_dataset(ROWS, tmp_path, format=kind, partitioning=DAYS)
    dataset = ds.dataset(tmp_path, format=kind, partitioning=DAYS)
    assert tfe.ArrowDataset(dataset).element_spec == tfe.ArrowDataset(ROWS).element_spec
    assert_same_rows(dataset, ROWS)
    assert ids(dataset.filter(pc.field("word") == "b"), filter=pc.field("id") > 1) == [4]
    shutil.rmtree(tmp_path / "2024-01-01")
    later = pc.field("day") > datetime.date(2024, 1, 1)
    assert ids(dataset, filter=later) == ids(dataset.filter(later)) == [2, 3, 4, 5]


def test_its_schema_its_order_and_its_row_groups_hold(tmp_path):
    pq.write_table(numbered(0, 6), tmp_path / "a.parquet", row_group_size=2)
    pq.write_table(pa.table({"id": [9], "x": [1.5], "y": [1]}), tmp_path / "b.parquet")
    schema = pa.schema({"id": pa.int32(), "x": pa.float64()})
    files = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    dataset = ds.dataset(["b.parquet", "a.parquet"], schema, filesystem=files)
    assert_same_rows(dataset, dataset.to_table())
    assert ids(dataset) == [9, 0, 1, 2, 3, 4, 5]
    groups = list(dataset.get_fragments())[1].split_by_row_group()
    assert ids(ds.FileSystemDataset(groups[::-2], schema, dataset.format, files)) == [4, 5, 0, 1]
    with pytest.raises(ValueError, match=r'"id" of .*b.parquet .* declares'):
        tfe.ArrowDataset(ds.dataset(tmp_path / "b.parquet", pa.schema({"id": pa.string()})))


def test_other_datasets_are_refused(tmp_path):
    ds.write_dataset(numbered(0, 2), tmp_path / "csv", format="csv")
    write_deltalake(tmp_path / "delta", numbered(0, 2))
    for source, reason in (
        (ds.dataset(tmp_path / "csv", format="csv"), "CsvFileFormat"),
        (ds.dataset(ROWS), "InMemoryDataset"),
        (DeltaTable(tmp_path / "delta").to_pyarrow_dataset(), "such as a DeltaTable"),
    ):
        with pytest.raises(ValueError, match=reason):
            tfe.ArrowDataset(source)


@pytest.mark.slow
def test_in_a_store(s3, tmp_path):
    rows = ROWS.set_column(4, "shop", [["a%20b?"] * 6])
    ds.write_dataset(
        rows, tmp_path, format="parquet", partitioning=["shop"], partitioning_flavor="hive"
    )
    s3.upload(tmp_path)
    hive = ds.HivePartitioning.discover(infer_dictionary=True)
    files = s3.server.file_system()
    dataset = ds.dataset(f"{servers.BUCKET}/{s3.prefix}", filesystem=files, partitioning=hive)
    assert_same_rows(dataset, rows)
    graph = tfe.ArrowDataset(dataset)._as_serialized_graph().numpy()
    assert servers.ENVIRONMENT["AWS_SECRET_ACCESS_KEY"].encode() not in graph
