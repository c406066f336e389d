"""A table's columns as an Encoder takes them. The kernels convert them, as for a dataset."""

import dataclasses
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn
from tfdata_ext._columns.selectors import Column, IsNull
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._tables.items import load
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable, open_table


def raw_columns(table: OpenTable, name: str, rows: Rows, dtype: tf.DType | None = None) -> Any:
    """A RawColumn or, for a struct, dicts of them. For no rows, it has one that is null."""
    if not rows:
        schema = table.parts[0].schema
        table = open_table(pa.table([pa.nulls(1, field.type) for field in schema], schema))
        rows = Rows(range(1))
    structure = Planner(table.schema, fill_nulls=True).plan(Column(name, dtype=dtype))
    return tf.nest.map_structure(lambda own: _raw_column(table, own.leaves[0], rows), structure)


def _raw_column(table: OpenTable, leaf: Leaf, rows: Rows) -> RawColumn:
    null_rows = marks = Planner(table.schema).plan(IsNull(leaf.label)).leaves[0]
    if null_rows.levels:  # Of a member of a list of structs: the list is what a row may lack.
        null_rows = dataclasses.replace(null_rows, path=leaf.path[:1], levels=())
    outputs = tuple(Output((own,)) for own in (leaf, leaf.null_marks(), null_rows))
    scalar = arrow_types.innermost(table.schema.type_at(leaf.path, may_be_absent=True))
    assert isinstance(scalar, arrow_types.Scalar)
    with eagerly():
        values, is_null, is_null_row = load(table, outputs, rows)
        is_null_member = load(table, Output((marks,)), rows) if marks.levels else None
        is_all_null = bool(tf.reduce_all(getattr(is_null, "flat_values", is_null)))
    return RawColumn(
        leaf.label,
        values,
        is_null,
        is_null_row if leaf.levels else None,
        TimeType.of(scalar.arrow),
        is_all_null,
        is_null_member,
    )
