"""Warns where a shuffle's pools cannot mix sorted files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.errors import warn
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._tables.blocks import statistics
from tfdata_ext._tables.parts import Part
from tfdata_ext._tables.table import OpenTable

# Fewer row groups than this are too few, and twice as many are advised.
_ENOUGH_GROUPS = 32
_SAMPLED_FILES = 32
# The share of pairs of row groups with no value in common, above which a column is sorted.
_SORTED_SHARE = 0.25


def _bounds(part: Part, names: list[str]) -> dict[str, tuple[pa.Array, pa.Array]]:
    """For each column, the least and the greatest value of each row group."""
    stored = statistics(part, [name for name in names if name not in part.derived])
    bounds = {name: (own.least, own.greatest) for name, own in stored.items()}
    for name, column in part.derived.items():
        if column.is_partition and name in names:
            bounds[name] = (column.array(0, len(part.block_rows)),) * 2
    return bounds


def _is_sorted(bounds: list[tuple[pa.Array, pa.Array]]) -> bool:
    known = [pair for pair in bounds if pair[0].null_count < len(pair[0])]
    known = [pair for pair in known if pair[0].type == known[0][0].type]
    if not known:
        return False
    both = pa.concat_arrays([pair[end] for end in (0, 1) for pair in known]).drop_null()
    try:
        least, greatest = np.split(pc.rank(both, tiebreaker="dense").to_numpy(), 2)
    except pa.ArrowNotImplementedError:
        return False
    apart = np.searchsorted(np.sort(greatest), least).sum()
    return apart > _SORTED_SHARE * len(least) * (len(least) - 1) / 2


def warn_if_sorted(
    table: OpenTable, paths: list[ColumnPath], block_bytes: list[np.ndarray], buffer_bytes: int
) -> None:
    sizes = np.concatenate(block_bytes).astype(float)
    sizes = sizes[sizes > 0]
    if len(sizes) < 2 or sizes.sum() <= buffer_bytes:
        return
    in_pool = max(int(buffer_bytes // sizes.mean()), 1)
    if in_pool >= _ENOUGH_GROUPS:
        return
    names = [path[0] for path in paths if len(path) == 1]
    sampled = table.parts[:: -(-len(table.parts) // _SAMPLED_FILES)]
    with ThreadPoolExecutor(_SAMPLED_FILES) as pool:
        bounds = list(pool.map(lambda part: _bounds(part, names), sampled))
    if found := [
        name for name in names if _is_sorted([own[name] for own in bounds if name in own])
    ]:
        advised = int(min(sizes.sum(), 2 * _ENOUGH_GROUPS * sizes.mean()))
        warn(
            f"The rows are sorted by {found!s:.200}, and only {in_pool} of {len(sizes)} row groups "
            "are shuffled together, so a batch holds few of those values. Pass "
            f"shuffle_buffer_bytes={advised}, or write the rows in random order."
        )
