"""Sorts rows by key, and each key's by time, as the kernels do for a history."""

import ctypes
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base import bridge, interruptible
from tfdata_ext._columns import arrow_types
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable

MAX_GROUPED_ROWS = 2_000_000_000  # As kMaxGroupedRows in the kernels.


def decoded(array: pa.Array) -> pa.Array:
    """The values in an encoding that pyarrow can take from."""
    if isinstance(array, pa.ExtensionArray):
        return decoded(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return decoded(array.dictionary).take(array.indices)
    if isinstance(array, pa.RunEndEncodedArray):
        return decoded(pc.run_end_decode(array))
    return array.cast(arrow_types.without_views(array.type))


def key_types(table: OpenTable, names: list[str]) -> dict[str, pa.DataType]:
    """Those that hold the values of all files."""
    unified = {}
    for name in names:
        logical = table.schema.type_at(table.schema.find(name))
        if name not in table.schema.names or not isinstance(logical, arrow_types.Scalar):
            raise ValueError(f'by and time take plain columns of the table, and "{name}" is not.')
        unified[name] = logical.arrow
    return unified


def unified_column(name: str, chunks: list[pa.Array], unified: pa.DataType) -> pa.ChunkedArray:
    """Decoded chunks in the type that they have, or else in the one that holds them all."""
    types = {chunk.type for chunk in chunks} - {pa.null()}
    # Only the schema knows a zone that pandas' metadata names.
    is_own = len(types) == 1 and not pa.types.is_timestamp(unified)
    arrow = types.pop() if is_own else unified
    try:
        column = pa.chunked_array([chunk.cast(arrow) for chunk in chunks], arrow)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f'"{name}" differs in type between files: {error}. Store it as one type.'
        ) from None
    if not pa.types.is_floating(arrow):
        return column
    # NaN is null, and -0.0 is 0.0.
    return pa.chunked_array([pa.array(column.to_numpy() + 0.0, from_pandas=True)])


def read_key_columns(table: OpenTable, names: list[str], rows: Rows) -> dict[str, pa.ChunkedArray]:
    types = key_types(table, names)
    batches = list(table.read(names)) if names else []
    columns = {}
    for name in names:
        column = unified_column(name, [decoded(own.column(name)) for own in batches], types[name])
        columns[name] = column if isinstance(rows.numbers, range) else column.take(rows.numbers)
    return columns


def _first_appearance_codes(values: pa.ChunkedArray) -> np.ndarray:
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    indices = pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32())
    return (indices.fill_null(0) if indices.null_count else indices).to_numpy()


def key_numbers(columns: list[pa.ChunkedArray], rows: int) -> np.ndarray:
    """Counts the keys from 0, by their first rows. Null is a value like any other."""
    codes = _first_appearance_codes(columns[0]) if columns else np.zeros(rows, np.int32)
    for column in columns[1:]:
        pairs = codes.astype(np.int64) * rows + _first_appearance_codes(column)
        codes = _first_appearance_codes(pa.chunked_array([pairs]))
    return codes


class Groups(NamedTuple):
    """The rows of key `k` are `order[starts[k] : starts[k + 1]]`."""

    order: np.ndarray
    starts: np.ndarray


def _sortable(times: np.ndarray) -> np.ndarray:
    if times.dtype == np.uint64:
        return (times ^ np.uint64(1 << 63)).view(np.int64)
    return np.ascontiguousarray(times, np.float64 if times.dtype.kind == "f" else np.int64)


def group_rows(keys: np.ndarray, times: np.ndarray | None = None) -> Groups:
    """`keys` count from 0, and a row with a negative one is left out. Ties keep their order."""
    if len(keys) > MAX_GROUPED_ROWS:
        raise ValueError(
            f"There are {len(keys):,} rows to sort by key, and the limit is {MAX_GROUPED_ROWS:,}. "
            "Choose fewer, by filter."
        )
    keys = np.ascontiguousarray(keys, np.int32)
    times = None if times is None else _sortable(times)
    key_count = int(keys.max(initial=-1)) + 1
    order, starts = np.empty(len(keys), np.int64), np.empty(key_count + 1, np.int64)
    arguments = (
        keys.ctypes,
        None if times is None else times.ctypes,
        ctypes.c_bool(times is not None and times.dtype.kind == "f"),
        *map(ctypes.c_int64, (len(keys), key_count)),
        order.ctypes,
        starts.ctypes,
    )
    interruptible.call(lambda: bridge.call("group_rows", *arguments))
    return Groups(order[: starts[-1]], starts)
