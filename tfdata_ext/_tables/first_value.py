"""A look at a column whose type does not say what it holds, such as text that may be times."""

import contextlib

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._tables.blocks import read_columns
from tfdata_ext._tables.parts import Part

_ROWS = 1024


def first_value(parts: list[Part], path: ColumnPath) -> pa.Array:
    """The first that is not null, in the first rows of a plain column. Otherwise it is empty."""
    name = path[0]
    part = next((own for own in parts if name in own.schema.names), None)
    # Damage is the iterator's to report, since that can go on without it.
    with contextlib.suppress(tf.errors.DataLossError):
        for piece in read_columns(part, [name], _ROWS) if part else ():
            column = piece[name][:_ROWS]
            if isinstance(arrow_types.logical_type(column.type), arrow_types.Scalar):
                return pa.array([own for own in column.to_pylist() if own is not None][:1])
            break
    return pa.nulls(0)
