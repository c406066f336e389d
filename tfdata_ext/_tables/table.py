"""Files or data in memory, opened as one table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._columns.schema import Schema, Variant, check_readable
from tfdata_ext._tables.in_memory import as_table
from tfdata_ext._tables.parts import Format, Part
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.sources import has_delta_object, open_files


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
    return Schema(list(variants.values()), hidden, partitions - stored)


class OpenTable:
    """What has been learnt from footers and headers. No row has been read.

    Attributes:
        parts: Those of `all_parts` that count, which are the ones with rows.
        order: The numbers of the rows that the table stands for, counted across `parts`.
        in_memory: None for files.
        versions: One for each Delta or Iceberg table in the source.
    """

    def __init__(self, parts: list[Part]) -> None:
        self.all_parts = parts
        self.parts = [part for part in parts if part.rows] or parts[:1]
        self.rows = sum(part.rows for part in self.parts)
        self.order: range | np.ndarray = range(self.rows)
        self.in_memory = parts[0].table
        self.versions = list(dict.fromkeys(part.version for part in parts if part.version))
        self.is_addressable = all(part.is_addressable for part in self.parts)
        self.schema = _schema_of(self.parts)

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


def open_table(source: Any) -> OpenTable:
    """Locates and opens anything that ArrowDataset takes. No later step sees `source`."""
    if isinstance(source, OpenTable):
        return source
    table = None if has_delta_object(source) else as_table(source)
    if table is not None:
        rows = np.array([table.num_rows])
        return OpenTable([Part(None, Format.MEMORY, table.schema, rows, True, table=table)])
    return OpenTable(open_files(source))
