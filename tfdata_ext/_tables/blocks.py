"""Columns from the kernels' reader of blocks, for the decisions that Python makes from values."""

import copy
import ctypes
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base import bridge
from tfdata_ext._base.errors import reporting_damage
from tfdata_ext._base.native import library
from tfdata_ext._tables.parts import Format, Part
from tfdata_ext._tables.renaming import Renaming

_DERIVED_PIECE_ROWS = 64 << 10
# Room for an ArrowArray or an ArrowSchema of Arrow's C data interface.
_CStruct = ctypes.c_int64 * 10


def _imported(
    array: ctypes.Array, schema: ctypes.Array, renaming: Renaming | None = None
) -> pa.RecordBatch:
    fields = pa.Schema._import_from_c(ctypes.addressof(schema))
    if renaming:
        fields = pa.schema(renaming.renamed(list(fields)))
    return pa.RecordBatch._import_from_c(ctypes.addressof(array), fields)


def _stored_names(part: Part, names: list[str]) -> ctypes.Array:
    return bridge.strings([part.stored_name(name) for name in names])


def _file_pieces(
    part: Part, names: list[str], blocks: list[int], piece_rows: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    how = ctypes.c_bool(part.format == Format.PARQUET), _stored_names(part, names)
    # Parquet's plain types cast to the declared ones. pyarrow's cast of a list view is not valid.
    options = ctypes.c_bool(part.declared_schema is None), ctypes.c_int64(piece_rows)
    (address,) = bridge.call("open_table", part.for_kernel, *how, *options)
    table, array, schema = ctypes.c_void_p(int(address)), _CStruct(), _CStruct()
    try:
        for block in blocks:
            rows = part.rows_of(block)
            bridge.call("start_block", table, *map(ctypes.c_int64, (block, len(rows))))
            row = rows.start
            while bridge.call("next_piece", table, array, schema)[0]:
                piece = _imported(array, schema, part.renaming)
                yield row, piece
                row += piece.num_rows
    finally:
        library.tfdata_ext_close_table(table)


def _stored_pieces(
    part: Part, names: list[str], blocks: list[int], piece_rows: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    if not names:
        step = piece_rows or _DERIVED_PIECE_ROWS
        for rows in map(part.rows_of, blocks):
            for row in rows[::step]:
                yield row, pa.record_batch({"": pa.nulls(min(step, rows.stop - row))})
    elif part.table is not None:
        row = 0
        for piece in part.table.select(names).to_batches():
            yield row, piece
            row += piece.num_rows
    else:
        yield from _file_pieces(part, names, blocks, piece_rows)


def _pieces(
    part: Part, names: list[str], blocks: list[int], piece_rows: int = 0
) -> Iterator[tuple[int, pa.RecordBatch]]:
    stored = [name for name in names if name not in part.derived]
    with reporting_damage(part):
        for row, piece in _stored_pieces(part, stored, blocks, piece_rows) if blocks else ():
            columns = {
                name: piece.column(name)
                if name in stored
                else part.derived[name].array(row, piece.num_rows)
                for name in names
            }
            yield row, pa.record_batch(columns) if names else piece


def _as_declared(part: Part, field: pa.Field, column: pa.Array) -> pa.Array:
    options = pc.CastOptions(field.type, allow_time_truncate=True, allow_invalid_utf8=True)
    try:
        return column.cast(options=options)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise ValueError(
            f'Column "{field.name}" of {part} does not fit {field.type}, which its table declares: '
            f"{error}. Write the table again with a type that holds the values."
        ) from None


def read_blocks(
    part: Part, names: list[str], blocks: list[int]
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Pieces of these columns, each with its first row. Strings need not be UTF-8."""
    for row, piece in _pieces(part, names, blocks):
        if part.declared_schema is not None and names:
            fields = map(part.declared_schema.field, names)
            piece = pa.record_batch({f.name: _as_declared(part, f, piece[f.name]) for f in fields})
        yield row, piece


def read_columns(part: Part, names: list[str], piece_rows: int = 0) -> Iterator[pa.RecordBatch]:
    """The same for the whole part, in the file's types even where a table declares others."""
    blocks = np.flatnonzero(part.block_rows).tolist()
    alone = copy.copy(part)
    alone.declared_schema = None
    return (piece for _, piece in _pieces(alone, names, blocks, piece_rows))


class Statistics(NamedTuple):
    """Of one column, with an entry for each row group, which is null if it is not known."""

    least: pa.Array
    greatest: pa.Array
    nulls: pa.Array


def statistics(part: Part, names: list[str]) -> dict[str, Statistics]:
    """What a Parquet file's footer says. Any other file, or a damaged footer, says nothing."""
    if part.format != Format.PARQUET or not names:
        return {}
    array, schema = _CStruct(), _CStruct()
    try:
        bridge.call(
            "parquet_statistics", part.for_kernel, _stored_names(part, names), array, schema
        )
    except pa.ArrowException:
        return {}
    columns = _imported(array, schema).columns
    return {name: Statistics(*columns[3 * i : 3 * i + 3]) for i, name in enumerate(names)}


def encoded_bytes(part: Part, names: list[str]) -> np.ndarray:
    """For each of a Parquet file's row groups, the size of these columns before compression."""
    return bridge.call("parquet_bytes", part.for_kernel, _stored_names(part, names))


def decoded_bytes(part: Part, names: list[str]) -> np.ndarray:
    """For each of a Parquet file's row groups, the footer's estimate for these columns and all."""
    sizes = bridge.call("parquet_decoded_bytes", part.for_kernel, _stored_names(part, names))
    return sizes.reshape(-1, 2)
