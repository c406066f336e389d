"""A Delta Lake table as the Parquet files of one snapshot. `deltalake` reads the log."""

import functools
import json
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._storage.delta_urls import delta_address, delta_file, delta_folder
from tfdata_ext._storage.listing import natural_key
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.store import without_secrets
from tfdata_ext._storage.table_logs import DELTA
from tfdata_ext._tables.parts import Part, TableVersion
from tfdata_ext._tables.renaming import FieldKey
from tfdata_ext._tables.snapshots.skipping import Bounds, not_ruled_out
from tfdata_ext._tables.snapshots.snapshot import Constant, Snapshot, check_version

_Result = TypeVar("_Result")

_LEAST_VERSION, _LEAST_FOR_VECTORS = (1, 2), (1, 7)
_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_MAX_READER_VERSION = 3
_ID, _PHYSICAL_NAME = "delta.columnMapping.id", "delta.columnMapping.physicalName"
# Statistics cut a time to its millisecond, and text to a prefix.
_MICROSECONDS_CUT, _PREFIX_CHARACTERS = 999, 32
# `deltalake` gives a refusal as a plain OSError, so only the words tell.
_REFUSAL = re.compile("lacked (the necessary privileges|valid authentication)")


def is_delta_object(source: Any) -> bool:
    return isinstance(source, getattr(sys.modules.get("deltalake"), "DeltaTable", ()))


def _declared_schema(table: Any) -> pa.Schema:
    """The fields' other metadata may name an extension type that no longer fits."""

    def with_mapping_only(own: dict[str, Any]) -> dict[str, Any]:
        metadata = own.get("metadata", {})
        kept = {key: metadata[key] for key in (_ID, _PHYSICAL_NAME) if key in metadata}
        return own | {"metadata": kept} if "nullable" in own else own

    fields = json.loads(table.schema().to_json(), object_hook=with_mapping_only)
    return pa.schema(type(table.schema()).from_json(json.dumps(fields)).to_arrow())


def _check_features(table: Any, folder: Location) -> None:
    protocol = table.protocol()
    features = set(protocol.reader_features or ())
    if "deletionVectors" in features:
        check_version(sys.modules["deltalake"], _LEAST_FOR_VECTORS, "Reading deletion vectors")
    if features - _READER_FEATURES or protocol.min_reader_version > _MAX_READER_VERSION:
        need = ", ".join(sorted(features - _READER_FEATURES))
        raise ValueError(
            f"{folder} is a Delta table that needs "
            f"{need or f'reader version {protocol.min_reader_version}'}, which is not implemented. "
            "Write a copy without that feature, or pass the table that DeltaTable.scan() reads."
        )


def _reason(error: Exception) -> str:
    without_colors = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    return without_secrets(" ".join(without_colors.split()))[:500].rstrip(".")


def _from_log(folder: Location, read: Callable[[], _Result]) -> _Result:
    """Gives the faults of `deltalake` the types that our own have."""
    try:
        return interruptible.call(read)
    except (sys.modules["deltalake"].exceptions.DeltaError, OSError, pa.ArrowException) as error:
        reason = _reason(error)
        message = f"The log of the Delta table {folder} cannot be read: {reason}."
        if isinstance(error, FileNotFoundError | PermissionError):
            raise type(error)(message) from None
        if _REFUSAL.search(reason):
            raise PermissionError(f"{message} Check the credentials.") from None
        if isinstance(error, OSError) and folder.is_remote:
            raise tf.errors.UnavailableError(None, None, f"{message} Try again.") from None
        raise ValueError(f"{message} Restore it, or pass a list of files.") from None


def _library(folder: Location) -> Any:
    try:
        import deltalake
    except ImportError:
        raise ImportError(
            f"{folder} is a Delta Lake table, whose log says which files count. Run `pip install "
            "deltalake`, or pass the list of its current files."
        ) from None
    check_version(deltalake, _LEAST_VERSION, "Reading a Delta table")
    return deltalake


class DeltaSnapshot(Snapshot):
    """From a DeltaTable at any version, or from a folder at its latest.

    A file is known by its number among the log's actions.
    """

    def __init__(self, source: Any) -> None:
        super().__init__()
        if isinstance(source, Location):
            folder, load = source.absolute(), _library(source).DeltaTable
            uri, options = delta_address(folder)
            table = _from_log(folder, lambda: load(uri, storage_options=options))
        else:
            table, folder = source, delta_folder(source.table_uri, source._storage_options)
            _library(folder)
        _check_features(table, folder)
        self._table, self._folder = table, folder
        self.version = TableVersion(DELTA, str(folder), table.version(), table is source)
        self.schema = _declared_schema(table)
        metadata = table.metadata()
        self._mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        self._partition_names = metadata.partition_columns
        self._actions = _from_log(folder, lambda: pa.table(table.get_add_actions()))
        self._paths = self._listed("path")
        self.files = [delta_file(folder, path) for path in self._paths]
        self._deleted_counts = self._listed("deletion_vector", "cardinality")
        self._bounds: dict[str, list[Bounds]] = {}

    @property
    def was_readable(self) -> bool:
        """By release 0.1."""
        return self._mapping == "none" and not any(self._deleted_counts)

    def plain_files(self) -> set[Location]:
        """Those that hold only live rows, under the table's names."""
        pairs = zip(self.files, self._deleted_counts, strict=True)
        return {file for file, deleted in pairs if not deleted and self._mapping == "none"}

    def _column(self, name: str, *member: str) -> pa.ChunkedArray | None:
        if name not in self._actions.column_names:
            return None
        column = self._actions[name]
        if member and member[0] not in column.type.names:
            return None
        return pc.struct_field(column, column.type.get_field_index(*member)) if member else column

    def _listed(self, name: str, *member: str) -> list[Any]:
        column = self._column(name, *member)
        return [None] * self._actions.num_rows if column is None else column.to_pylist()

    def _key_of(self, field: pa.Field) -> FieldKey:
        metadata = (field.metadata or {}) if self._mapping != "none" else {}
        name = metadata.get(_PHYSICAL_NAME.encode(), field.name.encode()).decode()
        number = metadata.get(_ID.encode()) if self._mapping == "id" else None
        return FieldKey(number, [name], ignores_case=True)

    @functools.cached_property
    def _partitions(self) -> dict[str, pa.ChunkedArray]:
        return {
            name: self._actions["partition"].combine_chunks().field(name).cast(field.type)
            for name in (self._partition_names if self.files else ())
            for field in [self.schema.field(name)]
        }

    def _oldest_first(self) -> list[int]:
        """By what a checkpoint of the log keeps too, unlike the order of the commits."""
        if not self.files:
            return []
        by_path = sorted(range(len(self.files)), key=lambda file: natural_key(self.files[file]))
        columns = [self._actions["modification_time"], *self._partitions.values()]
        keys = pa.table({str(i): column for i, column in enumerate(columns)}).take(by_path)
        order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        return [by_path[place] for place in order.to_pylist()]

    def _ends(self, side: str, field: pa.Field) -> list[Any]:
        column = self._column(side, self._key_of(field).names[0])
        if column is None or column.type != field.type:
            return [None] * len(self.files)
        if pa.types.is_temporal(field.type):
            column = column.cast(pa.int64() if field.type.bit_width == 64 else pa.int32())
        ends = column.to_pylist()
        if side == "max" and pa.types.is_timestamp(field.type):
            return [end if end is None else end + _MICROSECONDS_CUT for end in ends]
        if side == "max" and field.type == pa.string():
            last = _PREFIX_CHARACTERS - 1
            return [end[:last] + chr(sys.maxunicode) if end and end[last:] else end for end in ends]
        return ends

    def _column_bounds(self, field: pa.Field) -> list[Bounds]:
        if field.name in self._partitions:
            return list(map(Bounds.of_constant, self._partitions[field.name]))
        nulls = self._listed("null_count", self._key_of(field).names[0])
        ends = self._ends("min", field), self._ends("max", field)
        return [
            Bounds(least, greatest, count != 0, count is None or count != rows)
            for least, greatest, count, rows in zip(
                *ends, nulls, self._listed("num_records"), strict=True
            )
        ]

    def _bounds_of(self, file: int, field: pa.Field) -> Iterator[Bounds]:
        if field.name not in self._bounds:
            self._bounds[field.name] = self._column_bounds(field)
        yield self._bounds[field.name][file]

    def _apply_vectors(self, parts: dict[int, Part]) -> None:
        wanted = [file for file in parts if self._deleted_counts[file]]
        if not wanted:
            return
        vectors = _from_log(self._folder, lambda: pa.table(self._table.deletion_vectors()))
        root = self._table.table_uri.rstrip("/") + "/"
        masks = {
            delta_file(self._folder, uri[len(root) :] if uri.startswith(root) else uri): mask
            for uri, mask in zip(
                vectors["filepath"].to_pylist(), vectors["selection_vector"], strict=True
            )
        }
        for file in wanted:
            part, mask = parts[file], masks.get(self.files[file])
            keep = np.ones(part.rows, bool)
            if mask is not None and len(mask) <= part.rows:
                keep[: len(mask)] = mask.values.to_numpy(zero_copy_only=False)
            if part.rows - np.count_nonzero(keep) != self._deleted_counts[file]:
                raise ValueError(
                    f"{self.version} deletes {self._deleted_counts[file]} rows of {part}, but its "
                    "deletion vector does not fit that. Restore the table's files."
                )
            part.keep_only(keep)

    def open(self, condition: Any) -> list[Part]:
        files = not_ruled_out(condition, self.schema, self._oldest_first(), self._bounds_of)
        self.skipped_files = len(files) < len(self.files)
        parts = self._open_files([self.files[file] for file in files])
        for file, part in zip(files, parts, strict=True):
            self._declare(part, {name: own[file] for name, own in self._partitions.items()})
        self._apply_vectors(dict(zip(files, parts, strict=True)))
        return parts

    def open_as_released(self) -> list[Part]:
        """For stored checkpoints: in the log's order, and with columns by their exact names."""
        parts = self._open_files(self.files)
        for file, part in enumerate(parts):
            part.declared_schema = self.schema
            for field in self.schema:
                values = self._partitions.get(field.name)
                value = self._default_of(field) if values is None else values[file]
                part.derive(field.name, Constant.of(value, values is not None))
        return parts
