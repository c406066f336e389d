"""Which rows each list has, and which lists are read."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tfdata_ext._base.errors import warn
from tfdata_ext._lists.key_runs import KeyRuns, find_runs, flags_of
from tfdata_ext._tables.grouping import group_rows
from tfdata_ext._tables.in_memory import check_order_repeats
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.rows import Rows, checked_fractions
from tfdata_ext._tables.stored_columns import stored_columns
from tfdata_ext._tables.subsets import subset_of
from tfdata_ext._tables.table import OpenTable

_PIECE_ROWS = 1 << 20


def _rows_where(table: OpenTable, rows: Rows, keep: Callable[[int, int], np.ndarray]) -> Rows:
    """`keep(start, stop)` gives a flag for each of those of the rows."""
    kept, passed = RowFlags.none_of(table.rows), 0
    for first in range(0, table.rows, _PIECE_ROWS):
        flags = flags_of(rows, range(first, min(first + _PIECE_ROWS, table.rows)))
        if count := int(np.count_nonzero(flags)):
            flags[flags.copy()] = keep(passed, passed + count)
            kept.add(first, flags)
            passed += count
    return Rows(kept)


def _by_row(starts: np.ndarray, of_runs: np.ndarray, start: int, stop: int) -> np.ndarray:
    first, end = np.searchsorted(starts, start, "right") - 1, np.searchsorted(starts, stop)
    return np.repeat(of_runs[first:end], np.diff(np.clip(starts[first : end + 1], start, stop)))


def _row_numbers(rows: Rows, places: np.ndarray) -> np.ndarray:
    """Those of the rows at these rising places, without listing all the rows."""
    if not isinstance(rows.kept, RowFlags):
        return places + (rows.kept[0] if rows else 0)
    found, passed = [places[:0]], 0
    for numbers in rows.kept.pieces():
        start, stop = np.searchsorted(places, [passed, passed + len(numbers)])
        found.append(numbers[places[start:stop] - passed])
        passed += len(numbers)
    return np.concatenate(found)


@dataclasses.dataclass(frozen=True)
class Lists:
    """As ListRows in the kernels.

    Attributes:
        rows: Those of all the lists, in stored order.
        starts: The rows of the lists before each one, and then of all.
        members: The rows, counted among `rows`, list by list. None if that is the stored order.
    """

    table: OpenTable
    by: list[str]
    rows: Rows
    starts: np.ndarray
    members: np.ndarray | None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def slice(self, start: int, stop: int) -> "Lists":
        if (start, stop) == (0, len(self)):
            return self
        first, end = map(int, self.starts[[start, stop]])
        starts = self.starts[start : stop + 1] - first
        if self.members is None:
            return Lists(self.table, self.by, self.rows.slice(first, end), starts, None)
        is_own = np.zeros(len(self.rows), bool)
        is_own[self.members[first:end]] = True
        rows = _rows_where(self.table, self.rows, lambda low, high: is_own[low:high])
        members = np.cumsum(is_own, dtype=np.int32)[self.members[first:end]] - np.int32(1)
        return Lists(self.table, self.by, rows, starts, members)

    def first_rows(self, start: int, stop: int) -> Rows:
        """The one that is stored first of each of these lists."""
        places = self.starts[start:stop]
        if self.members is not None:
            places = self.members[places].astype(np.int64)
        return Rows(_row_numbers(self.rows, places))

    @functools.cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.starts.data)
        digest.update(b"" if self.members is None else self.members.data)
        return digest.hexdigest()

    def check_fit(self, size: int) -> None:
        lengths = np.diff(self.starts)
        if over := np.count_nonzero(lengths > size):
            longest = int(lengths.argmax())
            key = _shown_key(self.table, self.by, self.first_rows(longest, longest + 1))
            raise ValueError(
                f"size={size} is too small for {over:,} of the {len(self):,} lists. The longest, "
                f"of {key}, has {lengths[longest]} rows. Pass size={lengths[longest]}, or "
                f"sample=True to draw {size} rows of each longer list."
            )


def _shown_key(table: OpenTable, by: list[str], row: Rows) -> str:
    key = stored_columns(table, by, row)
    return ", ".join(f"{name}={key[name][0].as_py()!r:.100}" for name in by)


def _kept_lists(table: OpenTable, by: list[str], rows: Rows, runs: KeyRuns, keep: Any) -> Lists:
    """`keep` has a flag for each key."""
    lengths, keys, is_kept = np.diff(runs.starts), runs.keys, keep[runs.keys]
    if not is_kept.all():
        rows = _rows_where(table, rows, functools.partial(_by_row, runs.starts, is_kept))
        lengths, keys = lengths[is_kept], (np.cumsum(keep, dtype=np.int32) - 1)[keys[is_kept]]
    if np.all(keys[1:] >= keys[:-1]):
        ends = np.cumsum(lengths)[np.diff(keys, append=-1) != 0]
        return Lists(table, by, rows, np.append(0, ends), None)
    groups = group_rows(np.repeat(keys, lengths))
    return Lists(table, by, rows, groups.starts, groups.order.astype(np.int32))


def _is_inside(table: OpenTable, by: list[str], rows: Rows, runs: KeyRuns, subset_by: Any) -> Any:
    """For each key, whether `subset_by` keeps its rows."""
    is_inside = np.zeros(runs.keys.max(initial=-1) + 1, bool)
    is_inside[runs.keys[runs.is_inside]] = True
    if len(torn := np.flatnonzero(is_inside[runs.keys] != runs.is_inside)):
        key = _shown_key(table, by, Rows(_row_numbers(rows, runs.starts[torn[:1]])))
        raise ValueError(
            f"subset_by={subset_by!r} would split the list of {key}, whose rows differ in it. "
            f"Pass columns that have one value in each list, such as subset_by={by!r}."
        )
    return is_inside


def find_lists(
    table: OpenTable, by: list[str], rows: Rows, min_size: int, subset: Any, subset_by: Any
) -> Lists:
    """Of all shards. Without `subset_by`, `subset` is of the lists that are long enough."""
    fractions = None if subset is None else checked_fractions(subset)
    inside = rows if subset_by is None else subset_of(table, rows, subset, subset_by)
    runs = find_runs(table, by, rows, inside)
    lengths = np.bincount(runs.keys, np.diff(runs.starts))
    keep = lengths >= min_size
    if len(keep) and not keep.any():
        warn(
            f"min_size={min_size} keeps none of the {len(keep):,} lists. The longest has "
            f"{int(lengths.max())} rows."
        )
    if subset_by is not None:
        keep &= _is_inside(table, by, rows, runs, subset_by)
    elif fractions is not None:
        numbers = np.flatnonzero(keep)
        start, stop = (int(own * len(numbers)) for own in fractions)
        keep[numbers[:start]] = keep[numbers[stop:]] = False
        if stop - start < len(numbers):
            advice = f"Add subset_by={by!r}, or give each call one pyarrow.table(query)."
            check_order_repeats(table.in_memory, f"subset={subset}", advice)
    return _kept_lists(table, by, rows, runs, keep)
