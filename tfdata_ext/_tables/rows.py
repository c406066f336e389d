"""Which rows of a table are read: `filter`, `subset` and `shard`."""

import dataclasses
import functools
import hashlib
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfdata_ext._base import checks
from tfdata_ext._tables.conditions import evaluate
from tfdata_ext._tables.row_flags import RowFlags
from tfdata_ext._tables.table import OpenTable

_NO_ROWS = np.zeros(0, np.int64)


def checked_fractions(fractions: Any) -> tuple[float, float]:
    start, stop = checks.pair("subset", fractions, "(start, stop)")
    if not isinstance(start, numbers.Real) or not isinstance(stop, numbers.Real):
        raise TypeError(f"subset must be two numbers such as (0, 0.9), got {fractions!r}.")
    if not 0 <= float(start) <= float(stop) <= 1:
        raise ValueError(f"subset needs 0 <= start <= stop <= 1, got {fractions!r}.")
    return float(start), float(stop)


@dataclasses.dataclass(frozen=True)
class Rows:
    """Rows across all files. A range takes no memory, and flags take a bit for each row."""

    kept: range | RowFlags | np.ndarray

    def __len__(self) -> int:
        return len(self.kept)

    @functools.cached_property
    def numbers(self) -> range | np.ndarray:
        return (
            self.kept
            if isinstance(self.kept, range)
            else np.concatenate([_NO_ROWS, *self._pieces()])
        )

    def _pieces(self) -> Iterable[np.ndarray]:
        if isinstance(self.kept, RowFlags):
            return self.kept.pieces()
        return [np.ascontiguousarray(self.kept, np.int64)]

    def slice(self, start: int, stop: int) -> "Rows":
        return Rows(self.kept[start:stop])

    def counts_between(self, bounds: np.ndarray) -> np.ndarray:
        """How many lie from each of these rows up to the next. They must be sorted."""
        if isinstance(self.kept, range):
            return np.diff(np.clip(bounds, self.kept.start, max(self.kept.start, self.kept.stop)))
        before = np.zeros_like(bounds)
        for piece in self._pieces():
            before += np.searchsorted(piece, bounds)
        return np.diff(before)

    def subset(self, fractions: Any) -> "Rows":
        if fractions is None:
            return self
        start, stop = checked_fractions(fractions)
        return self.slice(int(start * len(self)), int(stop * len(self)))

    def where(self, keep: RowFlags) -> "Rows":
        """`keep` spans the whole table, as these rows do unless they are listed."""
        if isinstance(self.kept, np.ndarray):
            return Rows(self.kept[keep.contains(self.kept)])
        if isinstance(self.kept, range):
            return Rows(keep)
        both = RowFlags(self.kept.bits & keep.bits)
        return Rows(RowFlags(both.bits, count=sum(map(len, both.pieces()))))

    def signature_parts(self) -> list[Any]:
        """As format 1 has them, however the rows are held."""
        digest = hashlib.sha256()
        if isinstance(self.kept, range):
            return [self.kept.start if self.kept else 0, len(self), digest.hexdigest()]
        for piece in self._pieces():
            digest.update(piece.data)
        return [0, len(self), digest.hexdigest()]

    def op_arguments(self) -> dict[str, Any]:
        """The smallest of the forms that Ext>ArrowDataset takes."""
        kept, first_row, row_map, is_flags = self.kept, 0, _NO_ROWS, False
        if isinstance(kept, RowFlags) and len(span := kept.span(0, len(kept))) == len(kept):
            kept = span
        if isinstance(kept, range):
            first_row = kept.start if kept else 0
        elif isinstance(kept, RowFlags) and kept.bits.nbytes < 8 * len(kept):
            first_row, row_map, is_flags = kept.first_row, kept.bits.view(np.int64), True
        else:
            row_map = np.asarray(self.numbers)
        return {
            "first_row": first_row,
            "row_count": len(self),
            "row_map": row_map,
            "row_map_is_flags": is_flags,
        }


def filtered_rows(table: OpenTable, expression: Any) -> Rows:
    rows = Rows(table.order)
    return rows if expression is None else rows.where(evaluate(table, expression))
