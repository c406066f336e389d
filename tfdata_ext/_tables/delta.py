"""A Delta Lake table as the Parquet files of one snapshot. `deltalake` reads the log."""

import dataclasses
import decimal
import json
import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._storage.delta_urls import delta_address, delta_file, delta_folder
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.store import without_secrets
from tfdata_ext._storage.table_logs import DELTA
from tfdata_ext._tables.formats import open_parts
from tfdata_ext._tables.parts import Derived, Format, Part, TableVersion

# Those that leave the rows of each file as they are.
_HARMLESS_FEATURES = {
    "columnMapping",  # Until a mode is set.
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_MAX_READER_VERSION = 3
# `deltalake` gives a refusal as a plain OSError, so only the words tell.
_REFUSAL = re.compile("lacked (the necessary privileges|valid authentication)")


@dataclasses.dataclass(frozen=True)
class _Constant(Derived):
    """One value of any declared type. The kernel has it as a plain number or as bytes."""

    scalar: pa.Scalar | None = None

    @classmethod
    def of(cls, scalar: pa.Scalar, is_partition: bool) -> "_Constant":
        value = scalar.as_py()
        if value is None or isinstance(value, bytes | float | decimal.Decimal):
            pass
        elif isinstance(value, str):
            value = value.encode()
        else:
            value = scalar.value if pa.types.is_temporal(scalar.type) else int(value)
        return cls(scalar.type, value, 0, is_partition, scalar)

    def array(self, first_row: int, rows: int) -> pa.Array:
        return pa.repeat(self.scalar, rows)


def _declared_schema(table: Any) -> pa.Schema:
    """Without the fields' metadata, which may name an extension type that no longer fits."""
    fields = json.loads(table.schema().to_json(), object_hook=lambda own: own | {"metadata": {}})
    return pa.schema(type(table.schema()).from_json(json.dumps(fields)).to_arrow())


def is_delta_object(source: Any) -> bool:
    return isinstance(source, getattr(sys.modules.get("deltalake"), "DeltaTable", ()))


def _refuse_unreadable(table: Any, folder: Location) -> None:
    protocol = table.protocol()
    features = set(protocol.reader_features or ()) - _HARMLESS_FEATURES
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        need = "column mapping"
    elif "deletionVectors" in features:
        need = "deletion vectors"
    elif features or protocol.min_reader_version > _MAX_READER_VERSION:
        need = ", ".join(sorted(features)) or f"reader version {protocol.min_reader_version}"
    else:
        return
    raise ValueError(
        f"{folder} is a Delta table that needs {need}, so its files alone would give wrong rows. "
        "Write a copy without that feature, or pass the table that DeltaTable.scan() reads."
    )


def _reason(error: Exception) -> str:
    without_colors = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    return without_secrets(" ".join(without_colors.split()))[:500].rstrip(".")


def _load(folder: Location) -> Any:
    try:
        import deltalake
    except ImportError:
        raise ImportError(
            f"{folder} is a Delta Lake table, whose log says which files count. Run `pip install "
            "deltalake`, or pass the list of its current files."
        ) from None
    uri, options = delta_address(folder)
    try:
        return interruptible.call(lambda: deltalake.DeltaTable(uri, storage_options=options))
    except (deltalake.exceptions.DeltaError, OSError) as error:
        reason = _reason(error)
        message = f"The log of the Delta table {folder} cannot be read: {reason}."
        if isinstance(error, FileNotFoundError | PermissionError):
            raise type(error)(message) from None
        if _REFUSAL.search(reason):
            raise PermissionError(f"{message} Check the credentials.") from None
        if isinstance(error, OSError) and folder.is_remote:
            raise tf.errors.UnavailableError(None, None, f"{message} Try again.") from None
        raise ValueError(f"{message} Restore it, or pass a list of files.") from None


class Snapshot:
    """From a DeltaTable at any version, or from a folder at its latest."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, Location):
            table, folder = _load(source), source.absolute()
        else:
            table, folder = source, delta_folder(source.table_uri, source._storage_options)
        _refuse_unreadable(table, folder)
        self._folder = folder
        self._version = TableVersion(DELTA, str(folder), table.version(), table is source)
        self._schema = _declared_schema(table)
        self._partition_names = table.metadata().partition_columns
        self._actions = pa.table(table.get_add_actions())
        paths = self._actions["path"].to_pylist() if self._actions.num_rows else []
        self.files = [delta_file(folder, path) for path in paths]

    def open(self) -> list[Part]:
        try:
            parts = open_parts(self.files)
        except FileNotFoundError as error:
            raise FileNotFoundError(
                f"Version {self._version.version} of the Delta table {self._folder} lacks a file, "
                f"as after a vacuum. Read a later version. ({error})"
            ) from None
        for index, part in enumerate(parts):
            part.declared_schema, part.version = self._schema, self._version
            for field in self._schema:
                is_partition = field.name in self._partition_names
                # A column that was added later is null in the older files.
                value = pa.scalar(None, field.type)
                if is_partition:
                    value = self._actions["partition"][index][field.name].cast(field.type)
                part.derive(field.name, _Constant.of(value, is_partition))
        return parts

    def empty_part(self) -> Part:
        table = self._schema.empty_table()
        return Part(
            None,
            Format.MEMORY,
            self._schema,
            np.array([0]),
            True,
            version=self._version,
            table=table,
        )
