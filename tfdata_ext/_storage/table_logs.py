"""Finds the logs of table formats, whose folders hold more rows than their tables do."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator

from tfdata_ext._storage.listing import FoundFile
from tfdata_ext._storage.location import Location

DELTA, ICEBERG = "Delta Lake", "Iceberg"
_LOG_FOLDERS = {"_delta_log": DELTA, ".hoodie": "Hudi", "_spark_metadata": "Spark streaming"}
_HUDI_PARTITION_MARKERS = (".hoodie_partition_metadata", ".hoodie_partition_metadata.parquet")
_ICEBERG_METADATA = re.compile(r"\.metadata\.json(\.gz)?$")


@dataclasses.dataclass(frozen=True)
class LoggedTable:
    format: str
    folder: Location


def is_delta_table(location: Location) -> bool:
    return location.is_folder() and (location / "_delta_log").is_folder()


def is_iceberg_metadata(location: Location) -> bool:
    return bool(_ICEBERG_METADATA.search(location.name)) and location.is_file()


def _is_iceberg_table(folder: Location) -> bool:
    metadata = folder / "metadata"
    return metadata.is_folder() and any(
        _ICEBERG_METADATA.search(entry.name) for entry in metadata.entries()
    )


def _format_of(folder: Location) -> str | None:
    for name, table_format in _LOG_FOLDERS.items():
        if (folder / name).is_folder():
            return table_format
    if any((folder / name).is_file() for name in _HUDI_PARTITION_MARKERS):
        return "Hudi"
    return ICEBERG if _is_iceberg_table(folder) else None


def tables_around(files: list[FoundFile]) -> Iterator[LoggedTable]:
    """The tables in whose folders a search has found these files."""
    searched: dict[Location, None] = {}
    starts: dict[Location, None] = {}
    for file in files:
        folder = file.location.parent
        for _ in file.folders:
            searched[folder], folder = None, folder.parent
        searched[folder] = starts[folder] = None
    for folder in searched:
        if table_format := _format_of(folder):
            yield LoggedTable(table_format, folder)
    # A search may start inside a table: in a partition, or in Iceberg's "data".
    for start in starts:
        top = start
        while "=" in top.name and top.parent != top:
            top = top.parent
        # Whoever may read a folder need not be allowed to see what is above it.
        with contextlib.suppress(PermissionError, FileNotFoundError):
            if top != start and (table_format := _format_of(top)):
                yield LoggedTable(table_format, top)
            if top.name == "data" and _is_iceberg_table(top.parent):
                yield LoggedTable(ICEBERG, top.parent)
