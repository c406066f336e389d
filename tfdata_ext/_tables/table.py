"""Files or data in memory, opened as one table."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._columns.schema import Schema, Variant, check_readable
from tfdata_ext._tables.first_value import first_value
from tfdata_ext._tables.in_memory import as_table
from tfdata_ext._tables.parts import Part
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.sources import Files, has_table_object


def _identity(schema: pa.Schema) -> bytes:
    return schema.remove_metadata().serialize().to_pybytes()


def _schema_of(parts: list[Part]) -> Schema:
    variants: dict[tuple[bytes, ...], Variant] = {}
    for index, part in enumerate(parts):
        schemas = [own for own in (part.schema, part.declared_schema) if own is not None]
        key = tuple(map(_identity, schemas)) if len(parts) > 1 else ()
        if key not in variants:
            variants[key] = Variant(str(part), part.schema, [])
            if part.declared_schema is not None:
                variants[key] = Variant(str(part), part.declared_schema, [], stored=variants[key])
        variants[key].parts.append(index)
    hidden = set().union(*(part.hidden for part in parts))
    partitions = {name for part in parts for name, own in part.derived.items() if own.is_partition}
    stored = {name for own in variants.values() for name in parts[own.parts[0]].stored_schema.names}
    schema = Schema(list(variants.values()), hidden, partitions - stored)
    schema.first_value = functools.partial(first_value, parts)
    return schema


def _live_rows(parts: list[Part], rows: int) -> range | RowFlags:
    if all(part.live_bits is None for part in parts):
        return range(rows)
    flags, first = RowFlags.none_of(rows), 0
    for part in parts:
        flags.add(first, part.live())
        first += part.rows
    return flags


class OpenTable:
    """What has been learnt from footers and headers. No row has been read.

    Attributes:
        parts: Those of `all_parts` that count, which are the ones with rows.
        rows: How many they store, deleted ones included.
        order: The numbers of the rows that the table stands for, counted across `parts`.
        is_pruned: Whether files were left out for a filter.
        differs_from_released: Whether stored checkpoints may need `as_released`.
        in_memory: None for files.
        versions: One for each Delta or Iceberg table in the source.
    """

    def __init__(self, parts: list[Part], files: Files | None = None) -> None:
        self._files = files
        self.all_parts = parts
        self.parts = [part for part in parts if part.rows] or parts[:1]
        self.rows = sum(part.rows for part in self.parts)
        self.order: range | RowFlags | np.ndarray = _live_rows(self.parts, self.rows)
        self.in_memory = parts[0].table
        self.versions = files.versions if files else []
        self.is_pruned = False
        self.differs_from_released = files is not None and files.has_released_delta
        self.is_addressable = all(part.is_addressable for part in self.parts)
        self.schema = _schema_of(self.parts)

    @functools.cached_property
    def _unpruned(self) -> "OpenTable":
        assert self._files
        return _opened(self._files, None)

    def unpruned(self) -> "OpenTable":
        """With all files of the same snapshot. Its rows have other numbers."""
        return self._unpruned if self.is_pruned else self

    def as_released(self) -> "OpenTable":
        """For the checkpoints of release 0.1, which read a Delta table's newest file first."""
        if not (self._files and self.differs_from_released):
            return self
        return OpenTable(self._files.open_as_released())

    def place_of(self, row: int) -> str:
        """Such as "row 3 of part-1.parquet"."""
        for part in self.parts:
            if row < part.rows:
                break
            row -= part.rows
        return f"row {row}" if self.in_memory is not None else f"row {row} of {part}"

    def check_readable(self, names: list[str]) -> None:
        for name in names:
            check_readable(name, self.schema.type_at((name,)))

    def read(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """Whole columns, in the types that their table declares or else in each file's own."""
        self.check_readable(names)
        blocks = [np.flatnonzero(part.block_rows).tolist() for part in self.parts]
        yield from (piece for _, piece in read_parts(self.parts, blocks, names))


def _opened(files: Files, condition: Any) -> OpenTable:
    table = OpenTable(files.open(condition), files)
    table.is_pruned = files.skipped_any
    return table


def open_table(source: Any, condition: Any = None) -> OpenTable:
    """Locates and opens anything that ArrowDataset takes. No later step sees `source`.

    A table that lists its own files leaves out those in which no row can meet `condition`. The
    caller must still apply it.
    """
    if isinstance(source, OpenTable):
        return source
    table = None if has_table_object(source) else as_table(source)
    return (
        _opened(Files(source), condition) if table is None else OpenTable([Part.in_memory(table)])
    )
