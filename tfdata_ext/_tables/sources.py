"""Opens the files that paths, globs, folders and tables stand for."""

import sys
from collections.abc import Callable
from typing import Any

from tfdata_ext._storage.folders import table_entries
from tfdata_ext._storage.listing import FoundFile, find_files, given_locations, look_for
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.table_logs import (
    DELTA,
    ICEBERG,
    is_delta_table,
    is_iceberg_metadata,
    tables_around,
)
from tfdata_ext._tables.formats import open_parts
from tfdata_ext._tables.partitions import add_partition_columns
from tfdata_ext._tables.parts import Part
from tfdata_ext._tables.snapshots.arrow_dataset import DatasetSnapshot, is_arrow_dataset
from tfdata_ext._tables.snapshots.delta import DeltaSnapshot, is_delta_object
from tfdata_ext._tables.snapshots.snapshot import Snapshot, check_version

_LEAST_PYICEBERG = (0, 12)


def _is_iceberg_object(source: Any) -> bool:
    module = sys.modules.get("pyiceberg.table")
    kinds = (getattr(module, name, ()) for name in ("Table", "TableScan", "BaseScan"))
    return isinstance(source, tuple(kinds))


def _is_table_object(source: Any) -> bool:
    return is_delta_object(source) or _is_iceberg_object(source) or is_arrow_dataset(source)


def has_table_object(source: Any) -> bool:
    return any(map(_is_table_object, source if isinstance(source, list | tuple) else [source]))


def _iceberg_snapshot(source: Any) -> Snapshot:
    try:
        import pyiceberg
    except ImportError:
        raise ImportError(
            f"{source} is the metadata of an Iceberg table. Run `pip install pyiceberg`."
        ) from None
    check_version(pyiceberg, _LEAST_PYICEBERG, "Reading an Iceberg table")
    from tfdata_ext._tables.snapshots.iceberg import IcebergSnapshot

    return IcebergSnapshot(source)


def _refuse_stale_files(given: Location, files: list[FoundFile]) -> None:
    for table in tables_around(files):
        if table.format != DELTA:
            advice = (
                "Pass the table that its catalog loads, or its current *.metadata.json."
                if table.format == ICEBERG
                else "Pass the list of its current files, or the pyarrow.Table that it reads."
            )
            raise ValueError(
                f"{given} reads the folder of the {table.format} table {table.folder}, whose files "
                f"include old or uncommitted rows. {advice}"
            )
        snapshot, above = DeltaSnapshot(table.folder), table.folder.names
        current, plain = set(snapshot.files), snapshot.plain_files()
        for location in (file.location for file in files):
            if location.names[: len(above)] == above and location not in plain:
                kind = "a file with deleted rows or mapped columns" if location in current else ""
                raise ValueError(
                    f"{given} matches {location}, which is {kind or 'no current file'} of the "
                    f"Delta table {table.folder}. Pass that folder, and choose rows with filter=."
                )


def _located(given: Any) -> Snapshot | list[FoundFile]:
    if is_arrow_dataset(given):
        return DatasetSnapshot(given)
    if _is_iceberg_object(given):
        return _iceberg_snapshot(given)
    if is_delta_object(given) or is_delta_table(given):
        return DeltaSnapshot(given)
    if is_iceberg_metadata(given):
        return _iceberg_snapshot(given.absolute())
    files = find_files("source", given, table_entries)
    if not given.is_file():
        _refuse_stale_files(given, files)
    return files


class Files:
    """What a source stood for when it was located. Each opening gives at least one part."""

    def __init__(self, source: Any) -> None:
        if has_table_object(source):
            items = source if isinstance(source, list | tuple) else [source]
            items = [
                own if _is_table_object(own) else given_locations("source", own)[0] for own in items
            ]
        else:
            items = look_for(given_locations("source", source))
        self._groups = [_located(own) for own in items]
        self._snapshots = [own for own in self._groups if isinstance(own, Snapshot)]
        self.versions = list(dict.fromkeys(own.version for own in self._snapshots if own.version))
        self.has_released_delta = bool(self._snapshots) and all(
            isinstance(own, DeltaSnapshot) and own.was_readable for own in self._snapshots
        )

    @property
    def skipped_any(self) -> bool:
        """In the latest opening."""
        return any(own.skipped_files for own in self._snapshots)

    def open(self, condition: Any) -> list[Part]:
        return self._parts(lambda snapshot: snapshot.open(condition))

    def open_as_released(self) -> list[Part]:
        return self._parts(lambda snapshot: snapshot.open_as_released())

    def _parts(self, open_snapshot: Callable[[Any], list[Part]]) -> list[Part]:
        files = [file for group in self._groups if isinstance(group, list) for file in group]
        plain = open_parts([file.location for file in files])
        if files:
            add_partition_columns(files, plain)
        parts, unplaced = [], iter(plain)
        for group in self._groups:
            if isinstance(group, list):
                parts += [next(unplaced) for _ in group]
            else:
                parts += open_snapshot(group)
        return parts or [self._snapshots[0].empty_part()]
