"""Evaluates a `filter` over a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.schema import Schema
from tfdata_ext._tables.table import OpenTable

_EVALUATED_ROWS = 64 << 10


def _apply(expression: pc.Expression, piece: pa.Table) -> pa.ChunkedArray:
    import pyarrow.dataset  # Slow to import, and only a filter needs it.

    scanner = pyarrow.dataset.dataset(piece).scanner({"keep": expression}, use_threads=False)
    return scanner.to_table()["keep"]


def _referenced_fields(schema: Schema, expression: pc.Expression) -> list[pa.Field]:
    """pyarrow does not list them, so each candidate is left out in turn."""
    text = str(expression)
    fields: dict[str, pa.Field] = {}
    for variant in schema.variants:
        for field in variant.schema:
            is_known = field.name in fields and fields[field.name].type != pa.null()
            if not is_known and (field.name in text or "FieldPath" in text):
                fields[field.name] = pa.field(field.name, arrow_types.without_views(field.type))

    def bind(fields: list[pa.Field]) -> pa.DataType:
        return _apply(expression, pa.Table.from_batches([], pa.schema(fields))).type

    needed = list(fields.values())
    try:
        result = bind(needed)
    except pa.ArrowException as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"filter={text} does not fit the columns {schema.names!s:.500}: {reason}"
        ) from None
    if result != pa.bool_():
        raise ValueError(f"filter={text} gives {result}. It must be a condition.")
    for field in [] if "FieldPath" in text else list(needed):
        others = [other for other in needed if other is not field]
        try:
            bind(others)
        except pa.ArrowException:
            continue
        needed = others
    return needed


def _joined(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Small batches together, since each evaluation has a cost of its own."""
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        if waiting and (rows >= _EVALUATED_ROWS or batch.schema != waiting[0].schema):
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += batch.num_rows
    if waiting:
        yield pa.Table.from_batches(waiting)


def evaluate(table: OpenTable, expression: Any) -> np.ndarray:
    """For each row, whether the condition is true. Null is not."""
    if not isinstance(expression, pc.Expression):
        raise TypeError(
            'filter must be a pyarrow.compute.Expression such as pc.field("age") > 18, '
            f"got a {type(expression).__name__}."
        )
    fields = _referenced_fields(table.schema, expression)
    keep = np.empty(table.rows, bool)
    row = 0
    for piece in _joined(table.read([field.name for field in fields])):
        try:
            for index, field in enumerate(fields):
                column = piece.column(index)
                wanted = (
                    field.type
                    if column.type == pa.null()
                    else arrow_types.without_views(column.type)
                )
                if wanted != column.type:
                    piece = piece.set_column(index, field.name, column.cast(wanted))
            result = _apply(expression, piece)
        except pa.ArrowException as error:
            raise ValueError(f"filter={expression} cannot be evaluated: {error}") from None
        keep[row : row + piece.num_rows] = result.fill_null(False).to_numpy()
        row += piece.num_rows
    return keep
