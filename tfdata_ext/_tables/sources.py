"""Opens the files that paths, globs, folders and Delta tables stand for."""

from typing import Any

from tfdata_ext._storage.folders import table_entries
from tfdata_ext._storage.listing import FoundFile, find_files, given_locations, look_for
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.table_logs import DELTA, is_delta_table, tables_around
from tfdata_ext._tables.delta import Snapshot, is_delta_object
from tfdata_ext._tables.formats import open_parts
from tfdata_ext._tables.partitions import add_partition_columns
from tfdata_ext._tables.parts import Part


def has_delta_object(source: Any) -> bool:
    return any(map(is_delta_object, source if isinstance(source, list | tuple) else [source]))


def _refuse_stale_files(given: Location, files: list[FoundFile]) -> None:
    for table in tables_around(files):
        if table.format != DELTA:
            raise ValueError(
                f"{given} reads the folder of the {table.format} table {table.folder}, whose files "
                "include old or uncommitted rows. Pass the list of its current files, as its own "
                "library gives them, or the pyarrow.Table that it reads."
            )
        current, above = set(Snapshot(table.folder).files), table.folder.names
        for location in (file.location for file in files):
            if location.names[: len(above)] == above and location not in current:
                raise ValueError(
                    f"{given} matches {location}, which is no current file of the Delta table "
                    f"{table.folder}. Pass that folder, and choose rows with filter=."
                )


def _search(given: Location) -> list[FoundFile]:
    files = find_files("source", given, table_entries)
    if not given.is_file():
        _refuse_stale_files(given, files)
    return files


def open_files(source: Any) -> list[Part]:
    """At least one part, in reading order."""
    if has_delta_object(source):
        items = source if isinstance(source, list | tuple) else [source]
        items = [
            own if is_delta_object(own) else given_locations("source", own)[0] for own in items
        ]
    else:
        items = look_for(given_locations("source", source))
    groups = [
        Snapshot(own) if is_delta_object(own) or is_delta_table(own) else _search(own)
        for own in items
    ]
    files = [file for group in groups if isinstance(group, list) for file in group]
    plain = open_parts([file.location for file in files])
    if files:
        add_partition_columns(files, plain)

    parts, unplaced = [], iter(plain)
    for group in groups:
        parts += group.open() if isinstance(group, Snapshot) else [next(unplaced) for _ in group]
    return parts or [next(own for own in groups if isinstance(own, Snapshot)).empty_part()]
