"""Reads the blocks of several files for Python, some at a time where they are in a store."""

from collections.abc import Iterator

import pyarrow as pa

from tfdata_ext._storage.side_by_side import side_by_side
from tfdata_ext._tables.blocks import read_blocks
from tfdata_ext._tables.parts import Part

_BLOCKS_AT_ONCE = 16


def read_parts(
    parts: list[Part], blocks: list[list[int]], names: list[str]
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Pieces of these blocks of each part, each with its first row counted across the parts."""
    is_remote = any(part.location and part.location.is_remote for part in parts)
    tasks, first = [], 0
    for part, chosen in zip(parts, blocks, strict=True):
        step = 1 if is_remote else max(len(chosen), 1)
        tasks += [(first, part, chosen[at : at + step]) for at in range(0, len(chosen), step)]
        first += part.rows

    def read(task: tuple[int, Part, list[int]]) -> Iterator[tuple[int, pa.RecordBatch]]:
        first, part, chosen = task
        return ((first + row, piece) for row, piece in read_blocks(part, names, chosen))

    if not is_remote:
        return (piece for task in tasks for piece in read(task))
    done = side_by_side(lambda task: list(read(task)), tasks, _BLOCKS_AT_ONCE, _BLOCKS_AT_ONCE)
    return (piece for pieces in done for piece in pieces)
