"""The rows that windows are cut from, series by series."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base import checks
from tfdata_ext._timeseries.series import Series


def interval_of(starts: np.ndarray, rows: Any) -> np.ndarray:
    """For each row, the last of the sorted `starts` that is not after it."""
    return np.searchsorted(starts, rows, side="right") - 1


def counting(counts: np.ndarray, firsts: Any = 0) -> np.ndarray:
    """Runs of these lengths, end to end, that each count up from their first number."""
    numbers = np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    numbers += np.arange(len(numbers))
    return numbers


def row_number(argument: str, value: Any) -> int:
    return checks.integer(f"Without time=, a row number in {argument}", value, minimum=0)


class Timeline:
    """The stored rows in sorted order. `Grid` adds the missing ones.

    Attributes:
        size: The number of rows.
        starts: For each series, its first row. It ends where the next one starts.
        keys: For each series, the number of its key.
        history_stops: For each series, the row after the last that may be an input or a label.
        future_stops: Likewise for `Future` in a training window.
    """

    adds_rows = False

    def __init__(self, series: Series) -> None:
        self.series = series
        self.size = len(series.is_start)
        self.starts = np.flatnonzero(series.is_start)
        self.keys = interval_of(series.key_starts, self.starts)
        self.history_stops = self.future_stops = self.stops

    @property
    def stops(self) -> np.ndarray:
        return np.append(self.starts[1:], self.size)

    def is_start(self) -> np.ndarray:
        is_start = np.zeros(self.size, bool)
        is_start[self.starts] = True
        return is_start

    def is_before(self, stops: np.ndarray) -> np.ndarray:
        """For each row, whether it comes before the one of `stops` that is in its series."""
        lengths = np.column_stack([stops - self.starts, self.stops - stops])
        return np.repeat(np.tile([True, False], len(stops)), lengths.ravel())

    def label(self, row: int) -> str:
        """Such as "the series station='EWR'"."""
        return self.series.label(self.series.key_starts[self.keys[interval_of(self.starts, row)]])

    def place_of(self, row: int) -> str:
        """Such as "in the series shop=1, after 2024-01-31 at row 3"."""
        last, is_stored = self.last_stored(row)
        number, series = int(last), self.series
        shown = (
            series.shown_time(number)
            if series.time
            else series.table.place_of(series.source_row(number))
        )
        return f"in {self.label(row)}, {'at' if is_stored else 'after'} {shown}"

    def last_stored(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """For each row the sorted row that is stored at or before it, and whether it is at it."""
        return np.asarray(rows), np.ones_like(rows, bool)

    def spread(self, values: np.ndarray, added: np.ndarray) -> np.ndarray:
        """The values of the sorted rows in their places, with `added` in the rest."""
        return values

    def repeat(self, values: np.ndarray) -> np.ndarray:
        """The values of the sorted rows in their places, and in the added rows that follow."""
        return values

    def write(self, column: np.ndarray, values: Any) -> None:
        """Writes the values of the sorted rows (or one for all) into their places in a column."""
        column[...] = values

    def by_time(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """For each row, what `function` makes of its time. It may be asked of fewer times."""
        return function(self._stored_times())

    def clocks(self, times: np.ndarray) -> np.ndarray:
        """What the clock shows at the times that `by_time` gives."""
        return self.series.sorted(self.series.times.stored_clocks)

    def _stored_times(self) -> np.ndarray:
        return self.series.sorted(self.series.times.values)

    def rows_before(self, bound: Any) -> np.ndarray:
        """For each series, how many of its rows lie before this end of a `label_range`."""
        if self.series.time is None:
            return np.minimum(self.stops - self.starts, row_number("label_range", bound))
        return np.add.reduceat(self.series.is_before(bound), self.starts, dtype=np.int64)

    def rows_at(self, origins: list[Any]) -> np.ndarray:
        """The rows at these times, in rising order."""
        if self.series.time is not None:
            is_among, _ = self.series.times.is_among(origins, slice(None))
            return np.flatnonzero(self.series.sorted(is_among))
        numbers = [row_number("origins", origin) for origin in origins]
        return np.flatnonzero(np.isin(counting(self.stops - self.starts), numbers))

    def missed(self, origins: list[Any], rows: np.ndarray) -> list[Any]:
        """The times that none of these rows is at."""
        if self.series.time is not None:
            return self.series.missed(origins, rows)
        found = set(np.unique(rows - self.starts[interval_of(self.starts, rows)]).tolist())
        return [origin for origin in origins if row_number("origins", origin) not in found]

    def key_table(self, numbers: np.ndarray, rows: np.ndarray) -> pa.Table:
        """The keys and times of rows of the series with these numbers, which may lie past them."""
        if self.series.time is None:
            return self.series.keys(self.keys[numbers], pa.array(rows - self.starts[numbers]))
        times = self.series.stored_times(rows, is_absent=rows >= self.stops[numbers])
        return self.series.keys(self.keys[numbers], times)
