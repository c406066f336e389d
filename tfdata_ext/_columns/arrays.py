"""NumPy arrays and lists as Arrow columns that share their memory."""

import math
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
    if kind in "mM":  # Arrow has few units, and no multiples of one.
        unit = np.datetime_data(values.dtype)[0]
        if unit not in ("s", "ms", "us", "ns"):
            unit = "D" if kind == "M" and unit in "YMWD" else "s" if unit in "YMWDhm" else "ns"
        values = values.astype(f"{kind}8[{unit}]", copy=False)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    return pa.array(values, from_pandas=kind == "O")


def as_column(values: Any) -> pa.Array | pa.ChunkedArray:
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
