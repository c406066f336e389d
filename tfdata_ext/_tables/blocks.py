"""Columns from the kernels' reader of blocks, for the decisions that Python makes from values."""

import ctypes
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tfdata_ext._base import bridge
from tfdata_ext._base.errors import reporting_damage
from tfdata_ext._base.native import library
from tfdata_ext._tables.parts import Format, Part

_DERIVED_PIECE_ROWS = 64 << 10
# Room for an ArrowArray or an ArrowSchema of Arrow's C data interface.
_CStruct = ctypes.c_int64 * 10


def _file_pieces(
    part: Part, names: list[str], blocks: Iterable[int], piece_rows: int
) -> Iterator[pa.RecordBatch]:
    how = ctypes.c_bool(part.format == Format.PARQUET), bridge.strings(names)
    (address,) = bridge.call("open_table", part.for_kernel, *how, ctypes.c_int64(piece_rows))
    table, array, schema = ctypes.c_void_p(int(address)), _CStruct(), _CStruct()
    try:
        for block in blocks:
            bridge.call("start_block", table, *map(ctypes.c_int64, (block, part.block_rows[block])))
            while bridge.call("next_piece", table, array, schema)[0]:
                yield pa.RecordBatch._import_from_c(*map(ctypes.addressof, (array, schema)))
    finally:
        library.tfdata_ext_close_table(table)


def _stored_pieces(part: Part, names: list[str], piece_rows: int) -> Iterator[pa.RecordBatch]:
    if not names:
        step = piece_rows or _DERIVED_PIECE_ROWS
        for start in range(0, part.rows, step):
            yield pa.record_batch({"": pa.nulls(min(step, part.rows - start))})
    elif part.table is not None:
        yield from part.table.select(names).to_batches()
    else:
        yield from _file_pieces(part, names, np.flatnonzero(part.block_rows).tolist(), piece_rows)


def read_columns(part: Part, names: list[str], piece_rows: int = 0) -> Iterator[pa.RecordBatch]:
    """These columns in order. Their buffers are sound, but strings need not be UTF-8."""
    stored = [name for name in names if name not in part.derived]
    first_row = 0
    with reporting_damage(part):
        for piece in _stored_pieces(part, stored, piece_rows):
            columns = {
                name: piece.column(name)
                if name in stored
                else part.derived[name].array(first_row, piece.num_rows)
                for name in names
            }
            first_row += piece.num_rows
            yield pa.record_batch(columns) if names else piece


def encoded_bytes(part: Part, names: list[str]) -> np.ndarray:
    """For each of a Parquet file's row groups, the size of these columns before compression."""
    return bridge.call("parquet_bytes", part.for_kernel, bridge.strings(names))
