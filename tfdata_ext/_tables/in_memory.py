"""Data in memory as a pyarrow.Table that shares its buffers."""

import weakref
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.arrow_types import UNREADABLE_KEY
from tfdata_ext._storage.location import Location, is_path

_CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)
# In a table's metadata: the kind of query that gave its rows, in an order that it need not repeat.
_QUERY_KEY = b"tfdata_ext:query"
# A reader gives its rows once, so they are kept for as long as it could be passed again. None
# stands for a read that has not finished.
_READ: weakref.WeakKeyDictionary[pa.RecordBatchReader, pa.Table | None] = (
    weakref.WeakKeyDictionary()
)


def _table_of_arrays(arrays: Mapping[Any, Any]) -> pa.Table:
    columns = {}
    for name, values in arrays.items():
        if not isinstance(name, str):
            raise TypeError(f"A column's name must be a string, got {name!r}.")
        try:
            columns[name] = as_column(values)
        except _CONVERSION_ERRORS as error:
            raise TypeError(f'"{name}" cannot be a column: {error}.') from None
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The arrays must have one length, got {lengths}.")
    return pa.table(columns)


def _read_stream(source: Any) -> pa.Table:
    return pa.RecordBatchReader.from_stream(source).read_all()


def _table_of_frame(frame: Any) -> pa.Table:
    """A column that Arrow cannot hold, such as one of mixed objects, fails only if selected."""
    try:
        return _read_stream(frame)
    except _CONVERSION_ERRORS:
        if not hasattr(frame, "columns") or not hasattr(frame, "__getitem__"):
            raise
    reasons = {}
    for name in frame.columns:
        try:
            _read_stream(frame[[name]])
        except _CONVERSION_ERRORS as error:
            reasons[name] = f"has no Arrow type ({error!s:.200})"
    table = _read_stream(frame[[name for name in frame.columns if name not in reasons]])
    for name, reason in reasons.items():
        field = pa.field(str(name), pa.null(), metadata={UNREADABLE_KEY: reason})
        table = table.append_column(field, pa.nulls(table.num_rows))
    return table


def _table_of_stream(stream: Any) -> pa.Table:
    """For what may give its rows only once, and then looks empty."""
    if not isinstance(stream, pa.RecordBatchReader):
        table = _read_stream(stream)
    elif stream in _READ:
        table = _READ[stream]
    else:
        _READ[stream] = None
        table = _READ[stream] = _read_stream(stream)
    if table is None or not table.num_rows:
        raise ValueError(
            f"The {type(stream).__name__} is empty, or has been read before. Make a table of it "
            "once, by pyarrow.table(stream), and pass that table each time."
        )
    return table


def _table_of_query(query: Any) -> pa.Table:
    table = _read_stream(query)
    metadata = {**(table.schema.metadata or {}), _QUERY_KEY: type(query).__name__}
    return table.replace_schema_metadata(metadata)


def check_order_repeats(table: pa.Table | None, argument: str, advice: str) -> None:
    """For an argument that takes a range of rows, while another call takes the rest."""
    if table is not None and (kind := (table.schema.metadata or {}).get(_QUERY_KEY)):
        raise ValueError(
            f"{argument} takes a range of rows, but a {kind.decode()} runs its query anew for each "
            f"call and may give another order, so that the parts overlap. {advice}"
        )


def check_can_be_sharded(table: pa.Table | None, shard_count: int, shard: Any) -> None:
    if shard_count > 1:
        advice = "Write its rows to a file once, and read that."
        check_order_repeats(table, f"shard={shard}", advice)


def is_array(source: Any) -> bool:
    """Whether this is the values of one column, with no name to select it by."""
    is_series = type(source).__name__ == "Series" or isinstance(source, pa.Array | pa.ChunkedArray)
    return is_series or isinstance(source, np.ndarray | tf.Tensor)


def as_table(source: Any) -> pa.Table | None:
    """None for what may be paths."""
    if isinstance(source, pa.Table):
        return source
    if type(source).__module__.startswith("datasets."):
        raise TypeError(f"For a {type(source).__name__} of `datasets`, call from_huggingface.")
    if isinstance(source, Mapping):
        return _table_of_arrays(source)
    if hasattr(source, "__arrow_c_stream__") and not is_array(source):
        if hasattr(type(source), "explain"):  # As DuckDB's, DataFusion's and Spark's do.
            return _table_of_query(source)
        return _table_of_frame(source) if isinstance(source, Sized) else _table_of_stream(source)
    first = source[0] if isinstance(source, list | tuple) and source else source
    is_text = isinstance(first, np.ndarray) and first.dtype.kind in "SUO"
    if (
        is_path(first)
        or is_text
        or tf.is_tensor(first)
        or isinstance(first, list | tuple | Location)
    ):
        return None
    raise TypeError(
        "source must be paths, a pyarrow.Table, a DataFrame or a dict of arrays, got "
        f'{type(first).__name__}. Name an array as {{"name": array}}, collect() a lazy frame, and '
        "join tables by pyarrow.concat_tables."
    )
