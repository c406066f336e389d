"""What `adapt` takes, as the columns of a request: the kernels convert it, as for a dataset."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn
from tfdata_ext._columns.selectors import IsNull
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._tables.in_memory import as_table, is_array
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable, open_table


def as_features(given: Any) -> Mapping[str, Any]:
    """A table becomes a table for each column, so that only those that are used are converted."""
    if isinstance(given, Mapping):
        return given
    if not hasattr(given, "__arrow_c_stream__") or is_array(given):
        raise TypeError(
            f"An Encoder takes a dict of tensors by column, or a table, got {given!r:.200}."
        )
    table = as_table(given)
    assert table is not None
    names = table.column_names
    return {name: table.select([i for i, own in enumerate(names) if own == name]) for name in names}


def converted(name: str, values: Any) -> Any:
    """A RawColumn or, for a struct, dicts of them."""
    table = values if isinstance(values, pa.Table) else as_table({name: values})
    assert table is not None
    rows = table.num_rows
    if rows == 0:  # The kernels need a row.
        table = pa.table([pa.nulls(1, field.type) for field in table.schema], table.schema)
    opened = open_table(table)
    structure = Planner(opened.schema, fill_nulls=True).plan(name)
    return tf.nest.map_structure(lambda own: _raw_column(opened, own.leaves[0], rows), structure)


def _raw_column(table: OpenTable, leaf: Leaf, rows: int) -> RawColumn:
    (null_rows,) = Planner(table.schema).plan(IsNull(leaf.label)).leaves
    if null_rows.levels:  # Of a member of a list of structs: the list is what a row may lack.
        null_rows = dataclasses.replace(null_rows, path=leaf.path[:1], levels=())
    outputs = tuple(Output((own,)) for own in (leaf, leaf.null_marks(), null_rows))
    scalar = arrow_types.innermost(table.schema.type_at(leaf.path))
    assert isinstance(scalar, arrow_types.Scalar)
    with eagerly():
        loaded = load(table, outputs, Rows(range(table.rows)))
        values, is_null, is_null_row = loaded if rows else (own[:0] for own in loaded)
        is_all_null = bool(tf.reduce_all(getattr(is_null, "flat_values", is_null)))
    return RawColumn(
        leaf.label,
        values,
        is_null,
        is_null_row if leaf.levels else None,
        TimeType.of(scalar.arrow),
        is_all_null,
    )
