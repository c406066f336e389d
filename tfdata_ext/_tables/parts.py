"""One file, or one table in memory, as Python sees it before any row is converted."""

import contextlib
import dataclasses
import enum
import json
import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

IPC_FILE_MAGIC = b"ARROW1"
_PIECE_ROWS = 64 << 10
_TEXT_AS_BYTES = {
    pa.string(): pa.binary(),
    pa.large_string(): pa.large_binary(),
    pa.string_view(): pa.binary_view(),
}


class Format(enum.IntEnum):
    """As FileInfo::Format in the kernels."""

    MEMORY = 0
    IPC = 1
    PARQUET = 2


@dataclasses.dataclass(frozen=True)
class Derived:
    """A column that is not stored: one value, or integers from `value` by `step`."""

    type: pa.DataType
    value: int | bytes | None
    step: int = 0

    def array(self, first_row: int, rows: int) -> pa.Array:
        if isinstance(self.value, int):
            return pa.array(self.value + self.step * np.arange(first_row, first_row + rows))
        return pa.repeat(pa.scalar(self.value, self.type), rows)


@contextlib.contextmanager
def reporting_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        # The reason may quote the damaged bytes.
        reason = ascii(str(error).strip().rstrip("."))[1:-1][:500]
        message = f"{path} is damaged: {reason}. Restore the file, or leave it out."
        raise tf.errors.DataLossError(None, None, message) from None


def _addresses(array: pa.Array) -> list[int]:
    return [len(array), array.offset, *(buffer.address for buffer in array.buffers() if buffer)]


def _validate(
    array: pa.Array, any_bytes: Sequence[pa.DataType], previous: pa.Array | None = None
) -> None:
    """Checks all that keeps pyarrow's compute functions within their buffers."""
    if isinstance(array, pa.DictionaryArray):
        # Batches share a dictionary, which is checked once.
        if previous is None or _addresses(previous.dictionary) != _addresses(array.dictionary):
            _validate(array.dictionary, any_bytes)
        _validate(array.indices, any_bytes)
        array = pa.DictionaryArray.from_arrays(array.indices, pa.nulls(len(array.dictionary)))
    elif pa.types.is_temporal(array.type) or pa.types.is_decimal(array.type):
        array = array.view(pa.binary(array.type.byte_width))  # Their ranges are not checked.
    elif array.type in any_bytes:
        array = array.view(_TEXT_AS_BYTES[array.type])
    array.validate(full=True)


def parquet_reader(file: pa.NativeFile) -> pq.ParquetFile:
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us", page_checksum_verification=True)


def ipc_reader(path: str, fields: list[int] | None = None) -> pa.ipc.RecordBatchFileReader:
    contents = pa.memory_map(os.fsencode(path)).read_buffer()
    is_file = contents[: len(IPC_FILE_MAGIC)].to_pybytes() == IPC_FILE_MAGIC
    options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(contents, options=options)


@dataclasses.dataclass
class Part:
    path: str
    format: Format
    stored_schema: pa.Schema
    block_rows: np.ndarray
    is_addressable: bool
    digest: int = 0
    table: pa.Table | None = None
    derived: dict[str, Derived] = dataclasses.field(default_factory=dict)
    # Columns that are read only when they are selected by name.
    hidden: set[str] = dataclasses.field(default_factory=set)

    def __post_init__(self) -> None:
        self.rows = sum(self.block_rows.tolist())
        metadata = (self.stored_schema.metadata or {}).get(b"pandas")
        if metadata:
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

    def derive(self, name: str, column: Derived) -> None:
        if not self.stored_schema.get_all_field_indices(name):
            self.derived[name] = column

    @property
    def schema(self) -> pa.Schema:
        schema = self.stored_schema
        for name, column in self.derived.items():
            schema = schema.append(pa.field(name, column.type))
        return schema

    def read(
        self,
        names: list[str],
        piece_rows: int = _PIECE_ROWS,
        any_bytes: Sequence[pa.DataType] = tuple(_TEXT_AS_BYTES),
    ) -> Iterator[pa.RecordBatch]:
        """These columns, validated, for the decisions that Python makes from values.

        Strings of the types in `any_bytes` need not be UTF-8.
        """
        stored = [name for name in names if name not in self.derived]
        first_row = 0
        columns: dict[str, pa.Array] = {}
        with reporting_damage(self.path):
            for batch in self._read_stored(stored, piece_rows):
                previous, columns = columns, {name: batch.column(name) for name in stored}
                for name in stored:
                    _validate(columns[name], any_bytes, previous.get(name))
                for name in set(names) - set(stored):
                    columns[name] = self.derived[name].array(first_row, batch.num_rows)
                first_row += batch.num_rows
                yield pa.record_batch({name: columns[name] for name in names}) if names else batch
            if first_row != self.rows:
                raise ValueError(f"it has {first_row} rows, and its headers say {self.rows}")

    def _read_stored(self, names: list[str], piece_rows: int) -> Iterator[pa.RecordBatch]:
        if not names:
            for start in range(0, self.rows, piece_rows):
                yield pa.record_batch({"": pa.nulls(min(piece_rows, self.rows - start))})
        elif self.table is not None:
            yield from self.table.select(names).to_batches()
        elif self.format == Format.PARQUET:
            with pa.OSFile(os.fsencode(self.path)) as file:
                reader = parquet_reader(file)
                # One at a time: pyarrow cannot join the nested dictionaries of two row groups.
                for group in np.flatnonzero(self.block_rows).tolist():
                    yield from reader.iter_batches(piece_rows, [group], names, use_threads=False)
        else:
            reader = ipc_reader(self.path, sorted(map(self.stored_schema.get_field_index, names)))
            if isinstance(reader, pa.RecordBatchReader):
                yield from reader
            else:
                yield from map(reader.get_batch, range(reader.num_record_batches))
