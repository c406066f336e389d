"""Data in memory as a pyarrow.Table that shares its buffers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf


def _flat_array(values: np.ndarray) -> pa.Array:
    kind = values.dtype.kind
    if kind in "SUT":  # pyarrow would cut these at a zero byte.
        return pa.array(
            values.astype(object), pa.large_binary() if kind == "S" else pa.large_string()
        )
    if kind in "mM" and np.datetime_data(values.dtype)[0] not in ("s", "ms", "us", "ns"):
        is_date = kind == "M" and np.datetime_data(values.dtype)[0] in "YMWD"
        values = values.astype(f"{kind}8[{'D' if is_date else 's'}]")
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    return pa.array(values, from_pandas=kind == "O")


def _column(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if tf.is_symbolic_tensor(values):
        raise TypeError("it is a symbolic tensor. Pass the NumPy array")
    if isinstance(values, tf.Tensor):
        values = values.numpy()
    if isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0:
        raise TypeError("it is a single value. Pass an array with a value for each row")
    if not isinstance(values, np.ndarray):
        return pa.array(values)
    shape = values.shape
    array = _flat_array(values.reshape(-1))
    for axis in range(len(shape) - 1, 0, -1):
        lists = pa.list_(array.type, shape[axis])
        array = pa.Array.from_buffers(lists, math.prod(shape[:axis]), [None], children=[array])
    return array


def _table_of_arrays(arrays: Mapping[Any, Any]) -> pa.Table:
    columns = {}
    for name, values in arrays.items():
        if not isinstance(name, str):
            raise TypeError(f"A column's name must be a string, got {name!r}.")
        try:
            columns[name] = _column(values)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise TypeError(f'"{name}" cannot be a column: {error}.') from None
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The arrays must have one length, got {lengths}.")
    return pa.table(columns)


def as_table(source: Any) -> pa.Table | None:
    """None if `source` is not data in memory."""
    if isinstance(source, pa.Table):
        return source
    if type(source).__module__.startswith("datasets."):
        raise TypeError(f"For a {type(source).__name__} of `datasets`, call from_huggingface.")
    if isinstance(source, Mapping):
        return _table_of_arrays(source)
    if hasattr(source, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(source).read_all()
    if isinstance(source, np.ndarray) and source.dtype.kind not in "SUO":
        raise TypeError('A NumPy array needs a column name: pass {"name": array}.')
    return None
