"""A timeline with a row for every step of `freq`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._timeseries import buffers
from tfdata_ext._timeseries.frequency import frequencies_of
from tfdata_ext._timeseries.series import Series
from tfdata_ext._timeseries.timeline import Timeline, counting, interval_of

# docs/timeseries.md states this limit: the larger of the two.
MAX_ADDED_ROWS = 100_000_000
MAX_ADDED_ROWS_FOR_EACH_STORED = 10


class Grid(Timeline):
    """Each key's history, and after it the plans that a forecast from its end can reach.

    Args:
        until: Where every history ends, or None.
        last_labels: Without `until`: for each key the sorted row that ends its history, or -1.
        horizon: The rows after a history that `Future` reads.
        trains_on_plans: Whether stored plans may be the `Future` of a training window.
    """

    adds_rows = True

    def __init__(
        self,
        series: Series,
        freq: Any,
        until: Any,
        last_labels: np.ndarray | None,
        horizon: int,
        trains_on_plans: bool,
    ) -> None:
        super().__init__(series)
        frequencies = frequencies_of(freq, series.times)
        self._frequency = frequencies[0]
        values = series.sorted(series.times.values)
        if last_labels is None:
            bound = self._checked_until(until)
            has_history = values[self.starts] <= bound + self._frequency.tolerance
        else:
            has_history = self.starts <= last_labels[self.keys]
        # No gap parts a plan from the history before it.
        is_own = has_history | (self.starts == series.key_starts[self.keys])
        starts, keys, has_history = self.starts[is_own], self.keys[is_own], has_history[is_own]
        counts = np.diff(starts, append=len(values))
        for frequency in frequencies:
            self._frequency, anchors = frequency, frequency.anchors(values, starts)
            steps, off_grid = frequency.steps(values, anchors, counts)
            if not len(off_grid):
                break
        else:
            raise self._off_grid_error(freq, off_grid[0], starts)

        # As floats until they are known to be within the limit.
        stored = steps[starts + counts - 1].astype(np.float64) + 1
        history = stored * has_history
        is_open = has_history & np.append(keys[1:] != keys[:-1], True)
        if last_labels is None:
            history[is_open] = self._frequency.estimate(anchors[is_open], bound)
        else:
            history[is_open] = steps[last_labels[keys[is_open]]].astype(np.float64) + 1
        limit = max(MAX_ADDED_ROWS, MAX_ADDED_ROWS_FOR_EACH_STORED * len(values))
        if (added := history.sum() + horizon * float(is_open.sum()) - len(values)) > limit:
            worst = (history - counts).argmax()
            raise ValueError(
                f"freq={freq!r} would add {added:,.0f} rows to {len(values):,}, over the limit of "
                f"{limit:,}. {history[worst] + horizon:,.0f} steps are in "
                f"{series.label(starts[worst])}. Check its times, until and label_size, or pass "
                "max_gap or a coarser freq."
            )
        if last_labels is None:
            history[is_open] = self._frequency.count(anchors[is_open], bound, 2**62, includes=True)
        lengths = (history + float(horizon) * is_open).astype(np.int64)
        places = np.cumsum(lengths) - lengths

        # Which sorted rows have a place, if not all, and those places.
        self._kept = None
        if np.any(stored > lengths):
            self._kept = np.flatnonzero(steps < np.repeat(lengths.astype(steps.dtype), counts))
            steps = steps[self._kept]
            counts = np.diff(np.searchsorted(self._kept, starts), append=len(steps))
        self._places = steps.view(np.int64) if steps.dtype == np.uint64 else steps.astype(np.int64)
        self._places += np.repeat(places, counts)

        future = np.clip(stored, history, lengths) if trains_on_plans else history
        self.size, self._anchors = int(lengths.sum()), anchors[has_history]
        self.starts, self.keys = places[has_history], keys[has_history]
        self.history_stops = self.starts + history[has_history].astype(np.int64)
        self.future_stops = self.starts + future[has_history].astype(np.int64)

    def _checked_until(self, until: Any) -> float:
        times = self.series.times
        bound = times.through(until)
        largest = math.inf if times.values.dtype.kind == "f" else np.iinfo(times.values.dtype).max
        if not abs(bound) + 2 * self._frequency.step < largest:
            raise ValueError(f'until={until!r} is beyond what "{times.name}" can hold.')
        return bound

    def _off_grid_error(self, freq: Any, row: int, starts: np.ndarray) -> ValueError:
        series, first = self.series, starts[interval_of(starts, row)]
        advice = self._frequency.advice
        if pa.types.is_timestamp(series.times.type) and series.times.zone_name in (None, "UTC"):
            advice += ' If they are local times that were stored as UTC, pass tz="Area/City".'
        return ValueError(
            f'"{series.time}" is off the grid of freq={freq!r} in {series.label(row)}, which '
            f"starts with {series.shown_time(first)} and has {series.shown_time(row)}. {advice}"
        )

    def _of_kept(self, values: np.ndarray) -> np.ndarray:
        return values if self._kept is None else values[self._kept]

    def last_stored(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        last = interval_of(self._places, rows)
        return last if self._kept is None else self._kept[last], self._places[last] == rows

    def write(self, column: np.ndarray, values: Any) -> None:
        column[self._places] = self._of_kept(values) if np.ndim(values) else values

    def spread(self, values: np.ndarray, added: np.ndarray) -> np.ndarray:
        column = buffers.empty((self.size, *values.shape[1:]), values.dtype)
        column[...] = added
        self.write(column, values)
        return column

    def repeat(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(self._of_kept(values), np.diff(self._places, append=self.size), axis=0)

    def by_time(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        # Series that start together share their times, which are then worked on once.
        anchors, groups = np.unique(self._anchors, return_inverse=True)
        lengths, longest = self.stops - self.starts, np.zeros(len(anchors), np.int64)
        np.maximum.at(longest, groups, lengths)
        times = self._frequency.times(np.repeat(anchors, longest), counting(longest))
        shared, begins = function(times), (np.cumsum(longest) - longest)[groups]
        column = buffers.empty((self.size, *shared.shape[1:]), shared.dtype)
        runs = zip(begins.tolist(), (begins + lengths).tolist(), strict=True)
        np.concatenate([shared[begin:end] for begin, end in runs], out=column)
        if not self._frequency.is_exact:
            stored = self._of_kept(self._stored_times())
            is_moved = times[counting(lengths, begins)[self._places]] != stored
            if is_moved.any():
                column[self._places[is_moved]] = function(stored[is_moved])
        return column

    def clocks(self, times: np.ndarray) -> np.ndarray:
        return self.series.times.clocks(times)

    def _count(self, bound: float, includes: bool) -> np.ndarray:
        return self._frequency.count(self._anchors, bound, self.stops - self.starts, includes)

    def rows_before(self, bound: Any) -> np.ndarray:
        return self._count(self.series.times.bound("label_range", bound), includes=False)

    def _rows_at(self, origin: Any) -> np.ndarray:
        before = self._count(self.series.times.bound("origins", origin), includes=False)
        up_to = self._count(self.series.times.floor("origins", origin), includes=True)
        return (self.starts + before)[up_to > before]

    def rows_at(self, origins: list[Any]) -> np.ndarray:
        return np.unique(np.concatenate([self._rows_at(origin) for origin in origins]))

    def missed(self, origins: list[Any], rows: np.ndarray) -> list[Any]:
        is_given = np.zeros(self.size, bool)
        is_given[rows] = True
        return [origin for origin in origins if not is_given[self._rows_at(origin)].any()]

    def key_table(self, numbers: np.ndarray, rows: np.ndarray) -> pa.Table:
        times = self._frequency.times(self._anchors[numbers], rows - self.starts[numbers])
        column = self.series.times.as_stored(times)
        # A join needs the very times that are stored.
        if not self._frequency.is_exact or self.series.times.is_written:
            last, is_stored = self.last_stored(rows)
            is_stored &= rows < self.stops[numbers]
            column = pc.coalesce(self.series.stored_times(last, is_absent=~is_stored), column)
        return self.series.keys(self.keys[numbers], column)
