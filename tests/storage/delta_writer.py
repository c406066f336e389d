"""Writes what `deltalake` can only read: deletion vectors, renames and widened types.

It follows Delta's PROTOCOL.md, and leaves the statistics to `deltalake`'s own tables.
"""

import itertools
import json
import struct
import uuid
import zlib
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import Schema
from pyroaring import BitMap

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_PORTABLE_BITMAPS = 1681511377
_ID, _NAME = "delta.columnMapping.id", "delta.columnMapping.physicalName"


def _z85(data):
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(_Z85[word // 85**power % 85] for (word,) in words for power in (4, 3, 2, 1, 0))


def _struct_in(kind):
    while isinstance(kind, dict) and kind["type"] != "struct":
        kind = kind.get("elementType") or kind["valueType"]
    return kind if isinstance(kind, dict) else None


def _arrow(schema):
    return pa.schema(Schema.from_json(json.dumps(schema)).to_arrow())


class DeltaWriter:
    """`mapping` is "none", "name" or "id". With "id", the files' names say nothing."""

    def __init__(self, folder, schema, mapping="none", partition_by=(), features=()):
        self.folder, self.mapping, self.partition_by = folder, mapping, list(partition_by)
        self._numbers, self._versions = itertools.count(1), itertools.count()
        self._struct = {"type": "struct", "fields": self._numbered(schema)}
        self.files, self._deleted = {}, {}
        (folder / "_delta_log").mkdir(parents=True)
        features = ["deletionVectors", *["columnMapping"] * (mapping != "none"), *features]
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": features, "writerFeatures": features}
        self.commit({"protocol": protocol}, self._metadata())

    @property
    def schema(self):
        return _arrow(self._struct)

    def _numbered(self, schema):
        def number(field):
            if "nullable" in field and self.mapping != "none":
                own = next(self._numbers)
                field["metadata"] = {_ID: own, _NAME: f"col-{own}"}
            return field

        return json.loads(Schema.from_arrow(schema).to_json(), object_hook=number)["fields"]

    def _metadata(self):
        return {
            "metaData": {
                "id": "table",
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps(self._struct),
                "partitionColumns": self.partition_by,
                "configuration": {
                    "delta.columnMapping.mode": self.mapping,
                    "delta.columnMapping.maxColumnId": str(next(self._numbers)),
                },
            }
        }

    def commit(self, *actions):
        log = self.folder / f"_delta_log/{next(self._versions):020}.json"
        log.write_text("\n".join(map(json.dumps, actions)))

    def _stored_field(self, field):
        metadata, arrow = field.metadata or {}, field.type
        if pa.types.is_struct(arrow):
            arrow = pa.struct(map(self._stored_field, arrow))
        elif pa.types.is_map(arrow):
            arrow = pa.map_(arrow.key_type, self._stored_field(arrow.item_field))
        elif pa.types.is_list(arrow):
            arrow = pa.list_(self._stored_field(arrow.value_field))
        if _NAME.encode() not in metadata:
            return field.with_type(arrow)
        name = metadata[_NAME.encode()].decode()
        name = name if self.mapping == "name" else f"other-{name}"
        return pa.field(name, arrow, metadata={"PARQUET:field_id": metadata[_ID.encode()]})

    def _partition_key(self, name):
        return self._find(name)[1]["metadata"].get(_NAME, name)

    def add(self, path, partitions=None, rows=None, size=1):
        values = {self._partition_key(name): own for name, own in (partitions or {}).items()}
        action = {"path": path, "partitionValues": values, "size": size, "dataChange": True}
        action |= {"modificationTime": next(self._numbers)}
        self.files[path] = action | ({"stats": json.dumps({"numRecords": rows})} if rows else {})
        self.commit({"add": self.files[path]})

    def append(self, rows, name=None, group_rows=3):
        """A table, or a list of dicts. They must be of one partition. Gives the file's path."""
        if isinstance(rows, list):
            rows = pa.Table.from_pylist(rows, self.schema)
        partitions = {name: str(rows[name][0]) for name in self.partition_by}
        declared = [field for field in self.schema if field.name not in partitions]
        stored = pa.schema(map(self._stored_field, declared))
        pairs = zip(declared, stored, strict=True)
        columns = [rows[own.name].combine_chunks().view(kept.type) for own, kept in pairs]
        name = name or f"{uuid.uuid4()}.parquet"
        pq.write_table(
            pa.table(columns, stored), self.folder / name, group_rows, store_schema=False
        )
        self.add(quote(name), partitions, len(rows), (self.folder / name).stat().st_size)
        return quote(name)

    def _vector(self, rows, storage):
        data = struct.pack("<IQI", _PORTABLE_BITMAPS, 1, 0) + BitMap(rows).serialize()
        vector = {"storageType": storage, "sizeInBytes": len(data), "cardinality": len(rows)}
        if storage == "i":
            return vector | {"pathOrInlineDv": _z85(data)}
        name = uuid.uuid4()
        file = self.folder / f"deletion_vector_{name}.bin"
        size, checksum = (struct.pack(">I", own) for own in (len(data), zlib.crc32(data)))
        file.write_bytes(b"\x01" + size + data + checksum)
        place = _z85(name.bytes) if storage == "u" else file.as_uri()
        return vector | {"pathOrInlineDv": place, "offset": 1}

    def delete(self, path, rows, storage="u"):
        """`storage` is "i" for inline, "u" for a file by its id, or "p" for one by its path."""
        old = self.files[path]
        self._deleted[path] = sorted({*self._deleted.get(path, ()), *map(int, rows)})
        self.files[path] = old | {"deletionVector": self._vector(self._deleted[path], storage)}
        self.commit({"remove": old}, {"add": self.files[path]})

    def _find(self, *path):
        """The list that holds a field, and the field."""
        fields = self._struct["fields"]
        if len(path) > 1:
            fields = _struct_in(self._find(*path[:-1])[1]["type"])["fields"]
        return fields, next((own for own in fields if own["name"] == path[-1]), None)

    def add_column(self, path, arrow):
        self._find(*path)[0].extend(self._numbered(pa.schema({path[-1]: arrow})))
        self.commit(self._metadata())

    def drop(self, path):
        fields, field = self._find(*path)
        fields.remove(field)
        self.commit(self._metadata())

    def rename(self, path, name):
        self._find(*path)[1]["name"] = name
        self.partition_by = [name if (own,) == path else own for own in self.partition_by]
        self.commit(self._metadata())

    def widen(self, path, kind):
        field = self._find(*path)[1]
        changes = field["metadata"].setdefault("delta.typeChanges", [])
        changes.append({"fromType": field["type"], "toType": kind})
        field["type"] = kind
        self.commit(self._metadata())

    def repartition(self, partition_by):
        """Delta allows it only with an overwrite."""
        self.partition_by = list(partition_by)
        self.commit(*({"remove": own} for own in self.files.values()), self._metadata())
        self.files = {}
