"""Chosen rows of a table's columns, in Arrow's types."""

import numpy as np
import pyarrow as pa

from tfdata_ext._tables.grouping import decoded
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable


def _member(table: pa.Table, path: tuple[str, ...]) -> pa.ChunkedArray:
    column = table[path[0]]
    for name in path[1:]:
        column = column.flatten()[column.type.get_field_index(name)]
    return column


def _decoded(table: pa.Table) -> pa.Table:
    """Arrow can neither take rows from views and runs, nor join dictionaries with plain columns."""
    for i, field in enumerate(table.schema):
        if table[i].chunks and not isinstance(field.type, pa.BaseExtensionType):
            chunks = [decoded(chunk) for chunk in table[i].chunks]
            table = table.set_column(i, field.name, pa.chunked_array(chunks))
    return table


def stored_columns(table: OpenTable, names: list[str], rows: Rows) -> pa.Table:
    """A column that older files lack is null there."""
    paths = {name: table.schema.find(name) for name in names}
    columns = list(dict.fromkeys(path[0] for path in paths.values()))
    numbers = np.asarray(rows.numbers, np.int64)
    rising, places = np.unique(numbers, return_inverse=True)
    pieces, first = [], 0
    for part in table.parts:
        present = [name for name in columns if name in part.schema.names]
        bounds = first + np.cumsum([0, *part.block_rows])
        blocks = np.flatnonzero(np.diff(np.searchsorted(rising, bounds))).tolist()
        pieces.append(_decoded(part.schema.empty_table().select(present)))
        for row, piece in read_parts([part], [blocks], present):
            start, stop = np.searchsorted(rising, [first + row, first + row + len(piece)])
            # `pa.table` would export the piece, which crashes pyarrow 24 on some views.
            plain = _decoded(pa.Table.from_batches([piece]))
            pieces.append(plain.take(rising[start:stop] - first - row))
        first += part.rows
    filled = [piece for piece in pieces if len(piece)] or pieces
    whole = pa.concat_tables(filled, promote_options="permissive")
    for name in set(columns) - set(whole.column_names):
        whole = whole.append_column(name, pa.nulls(len(whole)))
    if not np.array_equal(rising, numbers):
        whole = whole.take(places)
    return pa.table({name: _member(whole, path) for name, path in paths.items()})
