"""Which rows of a source are read: `filter`, `subset` and `shard`."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from tfdata_ext._base import checks
from tfdata_ext._tables.conditions import evaluate
from tfdata_ext._tables.table import OpenTable


@dataclasses.dataclass(frozen=True)
class Rows:
    """Row numbers across all files. A range takes no memory."""

    numbers: range | np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, start: int, stop: int) -> "Rows":
        return Rows(self.numbers[start:stop])

    def subset(self, fractions: Any) -> "Rows":
        if fractions is None:
            return self
        start, stop = checks.pair("subset", fractions, "(start, stop)")
        if not isinstance(start, numbers.Real) or not isinstance(stop, numbers.Real):
            raise TypeError(f"subset must be two numbers such as (0, 0.9), got {fractions!r}.")
        if not 0 <= float(start) <= float(stop) <= 1:
            raise ValueError(f"subset needs 0 <= start <= stop <= 1, got {fractions!r}.")
        return self.slice(int(float(start) * len(self)), int(float(stop) * len(self)))

    def where(self, keep: np.ndarray) -> "Rows":
        """`keep` has a flag for each row of the table."""
        if isinstance(self.numbers, range):
            first = self.numbers.start
            return Rows(np.flatnonzero(keep[first : self.numbers.stop]) + first)
        return Rows(self.numbers[keep[self.numbers]])


def filtered_rows(table: OpenTable, expression: Any) -> Rows:
    rows = Rows(table.order)
    return rows if expression is None else rows.where(evaluate(table, expression))
