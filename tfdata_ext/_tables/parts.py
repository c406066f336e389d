"""One file, or one table in memory, as Python sees it before any row is converted."""

import dataclasses
import decimal
import enum
import itertools
import json

import numpy as np
import pyarrow as pa

from tfdata_ext._base.errors import parsing
from tfdata_ext._storage.location import Location
from tfdata_ext._storage.table_logs import DELTA
from tfdata_ext._tables.renaming import Renaming

# Columns that a plan can name and a user cannot: each row's file, and its number there.
FILE_COLUMN, ROW_COLUMN = "__tfdata_ext_file__", "__tfdata_ext_row__"
ABSENT = "__tfdata_ext_absent__"


class Format(enum.IntEnum):
    """As FileInfo::Format in the kernels."""

    MEMORY = 0
    IPC = 1
    PARQUET = 2


@dataclasses.dataclass(frozen=True)
class Derived:
    """A column that is not stored: one value, or integers from `value` by `step`."""

    type: pa.DataType
    value: int | float | decimal.Decimal | bytes | None
    step: int = 0
    is_partition: bool = False

    def array(self, first_row: int, rows: int) -> pa.Array:
        if isinstance(self.value, int):
            return pa.array(self.value + self.step * np.arange(first_row, first_row + rows))
        return pa.repeat(pa.scalar(self.value, self.type), rows)


@dataclasses.dataclass(frozen=True)
class TableVersion:
    """The state of a Delta or Iceberg table that is read."""

    format: str
    place: str
    # Iceberg's is a snapshot's id, and None before the first snapshot.
    version: int | None
    # Whether the same source means this version in a later run too.
    is_pinned: bool

    def __str__(self) -> str:
        if self.format == DELTA:
            return f"Version {self.version} of the Delta table {self.place}"
        return f"Snapshot {self.version} of the Iceberg table {self.place}"

    def how_to_pin(self) -> str:
        if self.format == DELTA:
            return f"DeltaTable({self.place!r}, version={self.version})"
        return f"table.scan(snapshot_id={self.version})"


@dataclasses.dataclass
class Part:
    location: Location | None  # None in memory.
    format: Format
    stored_schema: pa.Schema
    block_rows: np.ndarray
    is_addressable: bool
    digest: int = 0
    # Whether their sizes matter when they are read in order.
    has_large_blocks: bool = False
    # For each of an IPC file's record batches, a floor for its decoded size.
    least_block_bytes: np.ndarray | None = None
    # By a table's log. The file is converted to it.
    declared_schema: pa.Schema | None = None
    # How its fields become the declared ones. `stored_schema` already has their names.
    renaming: Renaming | None = None
    # A bit for each row, set unless its table has deleted it. None if all are there.
    live_bits: np.ndarray | None = None
    table: pa.Table | None = None
    derived: dict[str, Derived] = dataclasses.field(default_factory=dict)
    # Columns that are read only when they are selected by name.
    hidden: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def in_memory(cls, table: pa.Table) -> "Part":
        rows = np.array([table.num_rows])
        return cls(None, Format.MEMORY, table.schema, rows, is_addressable=True, table=table)

    def __post_init__(self) -> None:
        self._block_starts = [0, *itertools.accumulate(self.block_rows.tolist())]
        self.rows = self._block_starts[-1]
        metadata = (self.stored_schema.metadata or {}).get(b"pandas")
        if metadata:
            with parsing("its pandas metadata"):
                self._add_pandas_index(json.loads(metadata).get("index_columns", []))

    def _add_pandas_index(self, levels: list[str | dict]) -> None:
        for level in levels:
            name = level if isinstance(level, str) else level["name"]
            name = "__index_level_0__" if name is None else str(name)
            if name.startswith("__index_level_"):
                self.hidden.add(name)
            if isinstance(level, dict):
                numbers = range(level["start"], level["stop"], level["step"])
                # The metadata outlives a slice or a filter, and then describes other rows.
                if len(numbers) == self.rows:
                    self.derive(name, Derived(pa.int64(), numbers.start, numbers.step))

    def rows_of(self, block: int) -> range:
        return range(self._block_starts[block], self._block_starts[block + 1])

    def live(self) -> np.ndarray:
        """For each row, whether it is part of the table."""
        if self.live_bits is None:
            return np.ones(self.rows, bool)
        return np.unpackbits(self.live_bits, count=self.rows).view(bool)

    def keep_only(self, keep: np.ndarray) -> None:
        if not keep.all():
            self.live_bits = np.packbits(self.live() & keep)

    def stored_name(self, name: str) -> str:
        """What the file calls a column. One that it lacks gets a name that it has not."""
        if self.renaming is None:
            return name
        return next(iter(self.renaming.stored_path((name,))), ABSENT)

    def derive(self, name: str, column: Derived) -> None:
        if not self.stored_schema.get_all_field_indices(name):
            self.derived[name] = column

    @property
    def schema(self) -> pa.Schema:
        schema = self.stored_schema
        for name, column in self.derived.items():
            schema = schema.append(pa.field(name, column.type))
        return schema

    def unstored(self, name: str) -> Derived | None:
        """Where a column's values come from, if not from the file."""
        if name == FILE_COLUMN:
            own = self.location.name if self.location else str(self)
            return Derived(pa.string(), own.encode(errors="replace"))
        return Derived(pa.int64(), 0, step=1) if name == ROW_COLUMN else self.derived.get(name)

    def __str__(self) -> str:
        return str(self.location or "<table>")

    @property
    def for_kernel(self) -> bytes:
        return self.location.for_kernel if self.location else str(self).encode()
