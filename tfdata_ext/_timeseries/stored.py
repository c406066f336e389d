"""Reads the stored rows of a time series in sorted order."""

import dataclasses
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import open_table
from tfdata_ext._timeseries.series import Series


def load_sorted(series: Series, outputs: Iterable[Output]) -> dict[Output, tf.Tensor]:
    """A tensor `[rows, ...]` for each output, in one pass over the table."""
    distinct = tuple(dict.fromkeys(outputs))
    if not distinct:
        return {}
    tensors = dict(zip(distinct, load(series.table, distinct, series.rows), strict=True))
    if series.order is not None:
        with eagerly():
            order = tf.constant(series.order)
            for output in distinct:  # In place, to hold one column twice at most.
                tensors[output] = tf.gather(tensors[output], order)
    return tensors


def convert(output: Output, column: pa.Array) -> np.ndarray:
    """What the output gives for rows that have these values in each of its columns."""
    table = pa.table({path[0]: column for leaf in output.leaves for path in leaf.own_paths})
    return load(open_table(table), output, Rows(range(len(column)))).numpy()


def derive(leaf: Leaf, operands: np.ndarray) -> np.ndarray:
    """What a leaf gives where its operands have these values, `[rows, operands]`."""
    table = pa.table({str(place): own for place, own in enumerate(operands.T)})
    dtype = tf.as_dtype(operands.dtype)
    plain = tuple(Leaf(name, (name,), dtype) for name in table.column_names)
    output = Output((dataclasses.replace(leaf, operands=plain),))
    return load(open_table(table), output, Rows(range(len(operands)))).numpy()


def null_marks(series: Series, leaves: list[Leaf]) -> list[np.ndarray]:
    """For each leaf, which values of each sorted row are null, as `[rows, values]`."""
    outputs = [Output((leaf.null_marks(),)) for leaf in leaves]
    marks = load_sorted(series, outputs)
    return [marks[output].numpy().reshape(len(series.rows), -1) for output in outputs]


def last_labels(series: Series, labels: list[Leaf]) -> np.ndarray:
    """For each key, the last sorted row that stores a label, or -1. With no labels: its last."""
    key_lasts = np.append(series.key_starts[1:], len(series.rows)) - 1
    measured = list(filter(series.measures, labels))
    if not measured:
        return key_lasts
    is_bare = np.all([marks.all(axis=1) for marks in null_marks(series, measured)], axis=0)
    if not is_bare[key_lasts].any():
        return key_lasts
    labelled = np.append(-1, np.flatnonzero(~is_bare))
    lasts = labelled[np.searchsorted(labelled, key_lasts, side="right") - 1]
    return np.where(lasts >= series.key_starts, lasts, -1)
