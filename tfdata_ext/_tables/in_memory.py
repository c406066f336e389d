"""Data in memory as a pyarrow.Table that shares its buffers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns.arrays import as_column
from tfdata_ext._columns.arrow_types import UNREADABLE_KEY
from tfdata_ext._storage.location import Location, is_path

_CONVERSION_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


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
        return _table_of_frame(source)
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
