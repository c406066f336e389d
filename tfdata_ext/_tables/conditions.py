"""Evaluates a `filter` over a table."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.schema import Schema, check_readable
from tfdata_ext._tables.dated_fields import as_dated, is_dated, with_dated_partitions, with_dates
from tfdata_ext._tables.expressions import applied, fits
from tfdata_ext._tables.parts import Derived, Part
from tfdata_ext._tables.pruning import settle, without_dictionary
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.table import OpenTable

_EVALUATED_ROWS = 64 << 10


def _common_field(fields: list[pa.Field]) -> pa.Field:
    """What holds every file's values, so that the condition means the same in all of them."""
    if len({field.type for field in fields}) > 1:
        schemas = [pa.schema([without_dictionary(field)]) for field in fields]
        with contextlib.suppress(pa.ArrowException):  # The table's schema will name the files.
            return pa.unify_schemas(schemas, promote_options="permissive")[0]
    return next((field for field in fields if field.type != pa.null()), fields[0])


def _with_absent_as_null(part: Part, fields: list[pa.Field]) -> Part:
    present = part.declared_schema or part.schema
    nulls = {
        field.name: Derived(field.type, None, is_partition=True)
        for field in fields
        if not present.get_all_field_indices(field.name)
    }
    part = copy.copy(part)
    part.derived = part.derived | nulls
    return part


def _referenced_fields(schema: Schema, expression: pc.Expression) -> list[pa.Field]:
    """pyarrow does not list them, so each candidate is left out in turn."""
    text = str(expression)
    stored: dict[str, list[pa.Field]] = {}
    for variant in schema.variants:
        for field in variant.schema:
            if field.name in text or "FieldPath" in text:
                plain = pa.field(field.name, arrow_types.without_views(field.type))
                stored.setdefault(field.name, []).append(plain)
    fields = {name: _common_field(own) for name, own in stored.items()}

    def bind(fields: list[pa.Field]) -> pa.DataType:
        return applied(expression, pa.Table.from_batches([], pa.schema(fields))).type

    needed = with_dates(list(fields.values()), text, lambda own: fits(expression, own, rows=1))
    try:
        result = bind(needed)
    except pa.ArrowException as error:
        reason = str(error).partition("\n")[0]
        texts = [
            name
            for name in fields
            if name in schema.partitions and fields[name].type == pa.string()
        ]
        advice = (
            f'. The partition "{texts[0]}" is text: compare it with text or a date, or cast it.'
            if texts
            else ""
        )
        raise ValueError(
            f"filter={text} does not fit the columns {schema.names!s:.500}: {reason}{advice}"
        ) from None
    if result != pa.bool_():
        raise ValueError(f"filter={text} gives {result}. It must be a condition.")
    for field in [] if "FieldPath" in text else list(needed):
        others = [other for other in needed if other is not field]
        if fits(expression, others):
            needed = others
    return needed


def _joined(pieces: Iterator[tuple[int, pa.RecordBatch]]) -> Iterator[tuple[int, pa.Table]]:
    """Small adjacent pieces together, since each evaluation has a cost of its own."""
    waiting: list[pa.RecordBatch] = []
    first = stop = 0
    for row, piece in pieces:
        is_full = stop - first >= _EVALUATED_ROWS
        if waiting and (is_full or row != stop or piece.schema != waiting[0].schema):
            yield first, pa.Table.from_batches(waiting)
            waiting = []
        first, stop = first if waiting else row, row + piece.num_rows
        waiting.append(piece)
    if waiting:
        yield first, pa.Table.from_batches(waiting)


def _widened(column: pa.ChunkedArray, arrow: pa.DataType) -> pa.ChunkedArray:
    if column.type == pa.null():
        return pa.chunked_array([pa.nulls(len(column), arrow)])
    column = column.cast(arrow_types.without_views(column.type))
    try:
        return column.cast(arrow)
    except pa.ArrowException:  # Values that the common type would round are compared as they are.
        return column


def _rows_that_meet(
    expression: pc.Expression, fields: list[pa.Field], piece: pa.Table
) -> np.ndarray:
    try:
        for index, field in enumerate(fields):
            if is_dated(field, (column := piece.column(index)).type):
                piece = piece.set_column(index, field.name, as_dated(field, column))
            elif column.type != field.type:
                piece = piece.set_column(index, field.name, _widened(column, field.type))
        return applied(expression, piece).fill_null(False).to_numpy()
    except pa.ArrowException as error:
        raise ValueError(f"filter={expression} cannot be evaluated: {error}") from None


def evaluate(table: OpenTable, expression: Any) -> RowFlags:
    """The rows for which the condition is true. Null is not."""
    if not isinstance(expression, pc.Expression):
        raise TypeError(
            'filter must be a pyarrow.compute.Expression such as pc.field("age") > 18, '
            f"got a {type(expression).__name__}."
        )
    fields = _referenced_fields(table.schema, expression)
    names = [field.name for field in fields]
    for name in names:
        check_readable(name, table.schema.type_at((name,), may_be_absent=True))
    parts = [_with_absent_as_null(part, fields) for part in table.parts]
    keep = RowFlags.none_of(table.rows)
    first, unsettled = 0, []
    settled = settle(with_dated_partitions(parts, fields), expression, fields)
    for part, verdicts in zip(parts, settled, strict=True):
        for rows in (part.rows_of(block) for block, is_met in enumerate(verdicts) if is_met):
            keep.add_all(range(first + rows.start, first + rows.stop))
        unsettled.append(
            [i for i, own in enumerate(verdicts) if own is None and part.block_rows[i]]
        )
        first += part.rows

    for row, piece in _joined(read_parts(parts, unsettled, names)):
        keep.add(row, _rows_that_meet(expression, fields, piece))
    return keep
