"""Iceberg catalogs for tests, and the delete files that `pyiceberg` can only read.

Those follow Iceberg's specification.
"""

import json
import struct
import uuid
import zlib

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyroaring import BitMap

from tests.storage.helpers import parquet
from tests.storage.servers import BUCKET

_PATH_ID, _POSITION_ID = 2147483546, 2147483545


def catalog(folder, store=None, port=None, prefix=None):
    """With `store`, a MinIO server, the tables lie there."""
    properties = {"warehouse": f"file://{folder}"}
    if store:
        properties = {
            "warehouse": f"s3://{BUCKET}/{prefix or uuid.uuid4().hex}",
            "s3.endpoint": f"http://127.0.0.1:{port or store.port}",
            "s3.region": "us-east-1",
        }
    own = SqlCatalog("test", uri="sqlite:///:memory:", **properties)
    own.create_namespace("shop")
    return own


class _DeletesWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


def _positions(rows):
    schema = pa.schema(
        pa.field(name, arrow, False, {"PARQUET:field_id": str(number)})
        for name, arrow, number in (
            ("file_path", pa.string(), _PATH_ID),
            ("pos", pa.int64(), _POSITION_ID),
        )
    )
    pairs = sorted((path, int(row)) for path, own in rows.items() for row in own)
    return parquet(pa.table(list(zip(*pairs, strict=True)), schema=schema), 2)


def _puffin(rows):
    data, blobs = b"PFA1", []
    for path, own in rows.items():
        vector = b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + BitMap(own).serialize()
        blob = struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
        blobs.append(
            {
                "type": "deletion-vector-v1",
                "fields": [_POSITION_ID],
                "snapshot-id": -1,
                "sequence-number": -1,
                "offset": len(data),
                "length": len(blob),
                "properties": {"referenced-data-file": path, "cardinality": str(len(own))},
            }
        )
        data += blob
    footer = json.dumps({"blobs": blobs}).encode()
    return data + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"


def delete_rows(table, rows, kind="positions", **bounds):
    """Commits one delete file, of "positions", "vectors" or "equality".

    `rows` has the places to delete for each data file. Those must be of one partition.
    """
    first = next(iter(rows))
    by_path = {file.file_path: own for file, own in rows.items()}
    data = _puffin(by_path) if kind == "vectors" else _positions(by_path)
    stem, number = f"{table.location()}/metadata/{uuid.uuid4()}", table.metadata.new_snapshot_id()
    with table.io.new_output(f"{stem}.deletes").create() as file:
        file.write(data)
    contents = DataFileContent
    deletes = DataFile.from_args(
        content=contents.EQUALITY_DELETES if kind == "equality" else contents.POSITION_DELETES,
        file_path=f"{stem}.deletes",
        file_format=FileFormat.PUFFIN if kind == "vectors" else FileFormat.PARQUET,
        partition=first.partition,
        record_count=sum(map(len, rows.values())),
        file_size_in_bytes=len(data),
        **bounds,
    )
    spec, output = table.specs()[first.spec_id], table.io.new_output(f"{stem}-m.avro")
    with _DeletesWriter(spec, table.schema(), output, number, "deflate") as manifest:
        added = ManifestEntryStatus.ADDED
        manifest.add_entry(
            ManifestEntry.from_args(status=added, snapshot_id=number, data_file=deletes)
        )
    parent, sequence = table.current_snapshot(), table.metadata.next_sequence_number()
    output = table.io.new_output(f"{stem}-list.avro")
    with write_manifest_list(2, output, number, parent.snapshot_id, sequence, "deflate") as listed:
        listed.add_manifests([manifest.to_manifest_file(), *parent.manifests(table.io)])
    totals = {
        key: own for key, own in parent.summary.additional_properties.items() if "total" in key
    }
    snapshot = Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent.snapshot_id,
        sequence_number=sequence,
        manifest_list=f"{stem}-list.avro",
        summary=Summary(Operation.DELETE, **totals),
        schema_id=table.schema().schema_id,
    )
    head = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=number)
    table._do_commit((AddSnapshotUpdate(snapshot=snapshot), head), ())
