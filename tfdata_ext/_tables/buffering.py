"""What a table's shuffle buffer holds: all chosen rows, or windows of them."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfdata_ext._base.reading import RELEASED_LANES, Reading
from tfdata_ext._columns.leaves import Output, all_leaves
from tfdata_ext._tables import block_sizes, released_sizes
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable


@dataclasses.dataclass
class Buffering:
    # For each block of each part: what it takes once decoded, and for a shuffle, what one of its
    # rows would with all columns.
    block_bytes: np.ndarray | int = 0
    row_bytes: np.ndarray | None = None
    # As in Items.
    fits_buffer: bool = True
    can_keep_rows: bool = False


def _packed_bytes(outputs: list[Output]) -> int:
    """A row's single numbers, as a shuffle lays them side by side."""
    leaves = [leaf for output in outputs for leaf in output.leaves if not leaf.levels]
    sizes = [leaf.dtype.size for leaf in leaves if leaf.dtype != tf.string]
    return sum(sizes) + -sum(sizes) % max(sizes, default=1)


def plan_buffering(
    table: OpenTable,
    outputs: list[Output],
    rows: Rows,
    own_rows: Rows,
    reading: Reading,
    buffer_bytes: int,
) -> Buffering:
    """`rows` are those of all shards, and `own_rows` this one's."""
    if table.is_addressable:
        return Buffering()
    stored = set(table.schema.names)
    paths = list(dict.fromkeys(leaf.path for leaf in all_leaves(outputs) if leaf.path[0] in stored))
    if reading.lanes == RELEASED_LANES:
        return Buffering(released_sizes.decoded_bytes(table, paths, sample=reading.shuffle))

    names = {path[0] for path in paths}
    may_fit = len(own_rows) * len(names) <= buffer_bytes
    sizes = block_sizes.estimate(table, names, reading.shuffle, may_fit)
    own_counts, held = own_rows.counts_between(sizes.bounds), sizes.selected_bytes
    buffering = Buffering(can_keep_rows=may_fit and bool(own_counts @ held <= buffer_bytes))
    if reading.shuffle:
        counts = own_counts if reading.shard_count == 1 else rows.counts_between(sizes.bounds)
        buffering.row_bytes = sizes.all_bytes
        buffering.fits_buffer = bool(counts @ sizes.all_bytes.astype(float) <= buffer_bytes)
        # Casts and ids can make packed rows larger. They are packed where there is room for that.
        packed = np.maximum(held, _packed_bytes(outputs))
        if own_counts @ packed <= buffer_bytes:
            held = packed
        elif not buffering.can_keep_rows:
            held = np.where(packed <= sizes.all_bytes, packed, held)
    buffering.block_bytes = np.minimum(held * sizes.rows, block_sizes.MAX_BYTES).astype(np.int64)
    return buffering
