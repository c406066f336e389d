"""One pass over a table's keys, which keeps one key for each run of equal ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_ext._tables.grouping import decoded, key_numbers, key_types, unified_column
from tfdata_ext._tables.reading_ahead import read_parts
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable

_PIECE_ROWS = 1 << 20


class KeyRuns(NamedTuple):
    """Runs of the chosen rows. Two that follow each other may have the same key.

    Attributes:
        starts: Each one's first row, counted among the chosen, and then the end of the last.
        keys: Counted from 0, by their first rows.
        is_inside: Whether its rows are among those that `find_runs` was asked about.
    """

    starts: np.ndarray
    keys: np.ndarray
    is_inside: np.ndarray


def flags_of(rows: Rows, span: range) -> np.ndarray:
    """For each row of `span`, whether it is one of `rows`."""
    flags, kept = np.zeros(len(span), bool), rows.kept
    if isinstance(kept, RowFlags):
        start = max(span.start, kept.first_row)
        stop = max(start, min(span.stop, kept.first_row + 8 * len(kept.bits)))
        byte, bit = divmod(start - kept.first_row, 8)
        bits = kept.bits[byte : byte + (stop - start) // 8 + 2]
        own = np.unpackbits(bits, bitorder="little")[bit : bit + stop - start]
        flags[start - span.start : stop - span.start] = own
    else:
        assert isinstance(kept, range)
        flags[max(kept.start - span.start, 0) : max(kept.stop - span.start, 0)] = True
    return flags


def _pieces(table: OpenTable, names: list[str], rows: Rows) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Of the blocks that have a chosen row, each with its first row."""
    block_rows = [part.block_rows for part in table.parts]
    counts = rows.counts_between(np.cumsum(np.concatenate([[0], *block_rows]), dtype=np.int64))
    by_part = np.split(counts, np.cumsum(list(map(len, block_rows)))[:-1])
    blocks = [np.flatnonzero(own).tolist() for own in by_part]
    for first, piece in read_parts(table.parts, blocks, names) if rows else ():
        for start in range(0, len(piece), _PIECE_ROWS):
            yield first + start, piece.slice(start, _PIECE_ROWS)


def _changes(column: pa.Array) -> np.ndarray:
    """For each row after the first: whether it may differ from the one before."""
    if pa.types.is_integer(column.type) and not column.null_count:
        values = column.to_numpy()
    else:
        values = key_numbers([pa.chunked_array([column])], len(column))
    return values[1:] != values[:-1]


def find_runs(table: OpenTable, names: list[str], rows: Rows, inside: Rows) -> KeyRuns:
    """A run also ends where its rows enter or leave `inside`."""
    types = key_types(table, names)
    table.check_readable(names)
    starts, is_inside, passed = [], [np.zeros(0, bool)], 0
    keys: list[list[pa.Array]] = [[] for _ in names]
    for first, piece in _pieces(table, names, rows):
        span = range(first, first + len(piece))
        is_chosen, flags = flags_of(rows, span), flags_of(inside, span)
        columns = [decoded(piece.column(name)) for name in names]
        if not is_chosen.all():
            columns, flags = [own.filter(is_chosen) for own in columns], flags[is_chosen]
        if not len(flags):
            continue
        changes = np.logical_or.reduce([flags[1:] != flags[:-1], *map(_changes, columns)])
        firsts = np.flatnonzero(np.append(True, changes))
        for chunks, column in zip(keys, columns, strict=True):
            chunks.append(column.take(firsts))
        starts.append(passed + firsts)
        is_inside.append(flags[firsts])
        passed += len(flags)
    whole = [unified_column(name, own, types[name]) for name, own in zip(names, keys, strict=True)]
    numbers = key_numbers(whole, len(whole[0])) if passed else np.zeros(0, np.int32)
    return KeyRuns(np.concatenate([*starts, [passed]]), numbers, np.concatenate(is_inside))
