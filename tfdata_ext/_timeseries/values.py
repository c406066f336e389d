"""Loads the columns of a time series in sorted order, and applies the null rules."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.leaves import Leaf, Output, zero_of
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable
from tfdata_ext._timeseries.series import Series


def _load_sorted(
    table: OpenTable, outputs: list[Output], rows: Rows, series: Series
) -> list[tf.Tensor]:
    tensors = list(load(table, tuple(outputs), rows))
    if series.order is not None:
        order = tf.constant(series.order)
        for index, tensor in enumerate(tensors):  # In place, to hold one column twice at most.
            tensors[index] = tf.gather(tensor, order)
    return tensors


def _with_stand_in(leaf: Leaf) -> Leaf:
    """Lets nulls load, as values that no window will hold unless they are NaN."""
    if leaf.fill is not None:
        return leaf
    nan = np.array(np.nan, leaf.dtype.as_numpy_dtype).tobytes() if leaf.dtype.is_floating else None
    return dataclasses.replace(leaf, fill=nan or zero_of(leaf.dtype))


def _fill_forward(tensor: tf.Tensor, is_null: np.ndarray, is_start: np.ndarray) -> tf.Tensor:
    """Works value by value across a row, and clears `is_null` where it fills."""
    values = tensor.numpy().reshape(is_null.shape)
    numbers = np.arange(len(values))
    for column in np.flatnonzero(is_null.any(axis=0)):
        missing = is_null[:, column]
        # The start of a series stops the search, whether or not it has a value.
        last = np.maximum.accumulate(np.where(missing & ~is_start, 0, numbers))
        rows = np.flatnonzero(missing & ~missing[last])
        values[rows, column] = values[last[rows], column]
        is_null[rows, column] = False
    return tf.constant(values.reshape(tensor.shape), tensor.dtype)


def load_series(
    table: OpenTable,
    outputs: list[Output],
    rows: Rows,
    series: Series,
    ffill: bool,
    skip_nulls: bool,
) -> tuple[list[tf.Tensor], np.ndarray]:
    """A tensor `[rows, ...]` for each output, and whether each row is skipped."""
    is_skipped = np.zeros(len(rows), bool)
    if not ffill and not skip_nulls:
        return _load_sorted(table, outputs, rows, series), is_skipped

    tensors = _load_sorted(table, [o.map_leaves(_with_stand_in) for o in outputs], rows, series)
    marks = _load_sorted(table, [o.map_leaves(Leaf.null_marks) for o in outputs], rows, series)
    for index, output in enumerate(outputs):
        is_null = marks[index].numpy().reshape(len(rows), -1)
        if output.leaves[0].marks_nulls or not is_null.any():
            continue
        if ffill:
            tensors[index] = _fill_forward(tensors[index], is_null, series.is_start)
        lacks_fill = np.array([leaf.fill is None for leaf in output.leaves])
        still_null = (is_null & lacks_fill).any(axis=1)
        if skip_nulls:
            is_skipped |= still_null
        elif still_null.any():
            # Without its stand-in, the row gives NaN or the error that names it.
            row = series.source_row(int(still_null.argmax()))
            load(table, output, Rows(range(row, row + 1)))
    return tensors, is_skipped
