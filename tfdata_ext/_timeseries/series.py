"""Groups and orders the rows of a table into series."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.leaves import Leaf
from tfdata_ext._columns.written_times import written_times
from tfdata_ext._tables.grouping import group_rows, key_numbers, read_key_columns
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable
from tfdata_ext._timeseries.periods import Periods, PeriodTimes, periods_of
from tfdata_ext._timeseries.text_times import SortedText
from tfdata_ext._timeseries.times import Times
from tfdata_ext._timeseries.written import DateNumbers, TextWithOffsets, WrittenTimes

_NAMED_KEYS = 3


def _times_of(
    name: str, column: pa.ChunkedArray, periods: Periods | None, tz: str | None, freq: Any
) -> Times:
    if periods is not None:
        return PeriodTimes(name, column, periods)
    parsed = written_times(column)
    if arrow_types.is_string(column.type):
        if parsed is None:
            return SortedText(name, column)
        kind = TextWithOffsets if getattr(parsed.type, "tz", None) else WrittenTimes
        return kind(name, column, parsed, tz)
    if parsed is not None:
        least, most = (len(str(own)) for own in pc.min_max(column).values())
        # Years count as plain numbers do, so only a calendar needs them to be more.
        if least == most and (least > 4 or isinstance(freq, str)):
            return DateNumbers(name, column, parsed)
    return Times(name, column, tz)


class Series:
    """The selected rows in sorted order: key by key, and each key's by time.

    Attributes:
        order: For each sorted row, its place among the selected rows, or None if it is the same.
        key_starts: The first sorted row of each key.
        is_start: Whether a sorted row starts a series, after another key or a gap.
        times: Exists if `time` is not None.
    """

    def __init__(
        self,
        table: OpenTable,
        rows: Rows,
        by: list[str],
        time: str | None,
        max_gap: Any,
        tz: str | None,
        freq: Any,
    ) -> None:
        self.table, self.rows, self.by, self.time = table, rows, by, time
        names = by if time is None else [*by, time]
        self._columns = read_key_columns(table, names, rows)
        self._periods = {name: own for name in names if (own := periods_of(table.schema, name))}
        codes = key_numbers([self._columns[name] for name in by], len(rows))
        self.order = None if np.all(codes[1:] >= codes[:-1]) else group_rows(codes).order
        grouped = self.sorted(codes)
        self.is_start = np.append(True, grouped[1:] != grouped[:-1])
        self.key_starts = np.flatnonzero(self.is_start)
        if time is not None:
            self.times = self._checked_times(time, tz, freq)
            self._order_by_time(time, codes, max_gap)
        elif max_gap is not None:
            raise ValueError(f"max_gap={max_gap!r} needs a column of times: pass time=.")

    def measures(self, leaf: Leaf) -> bool:
        """Whether a leaf needs more of a row than its key and its time."""
        return any(path[0] not in (*self.by, self.time) for path in leaf.own_paths)

    def sorted(self, values: np.ndarray) -> np.ndarray:
        return values if self.order is None else values[self.order]

    def _checked_times(self, name: str, tz: str | None, freq: Any) -> Times:
        column = self._columns[name]
        if column.null_count:
            place = pc.index(column.is_null(), True).as_py()
            raise ValueError(
                f'"{name}" is null at {self._locate(place)}, in {self._label(place)}. Drop such '
                f'rows with filter=~pc.field("{name}").is_null(nan_is_null=True).'
            )
        times = _times_of(name, column, self._periods.get(name), tz, freq)
        if tz is not None and not times.has_zone and not pa.types.is_date(times.type):
            times.check_is_parsed("tz")
            held = "periods" if name in self._periods else column.type
            raise ValueError(
                f'tz={tz!r} needs timestamps, and "{name}" holds {held}. Convert it first, as by '
                "pandas.to_datetime."
            )
        return times

    def _order_by_time(self, name: str, codes: np.ndarray, max_gap: Any) -> None:
        column, continues = self._columns[name], ~self.is_start[1:]
        times = self.sorted(self.times.values)
        if np.any((times[1:] < times[:-1]) & continues):
            self.order = group_rows(codes, self.times.values).order
            times = self.sorted(self.times.values)
        if len(repeats := np.flatnonzero((times[1:] == times[:-1]) & continues)):
            places = np.sort(self._places(repeats[0] + np.arange(2)))
            first, second = map(self._locate, places)
            raise ValueError(
                f'"{name}" repeats the time {self.times.shown(column, places[0])} in '
                f"{self._label(places[0])}, at {first} and {second}. Drop one of them, or add the "
                "column that tells them apart to by=."
            )
        if max_gap is not None:
            order = slice(None) if self.order is None else self.order
            self.is_start[1:] |= self.times.gaps(max_gap, order)

    def _places(self, sorted_rows: np.ndarray) -> np.ndarray:
        return sorted_rows if self.order is None else self.order[sorted_rows]

    def _locate(self, place: int) -> str:
        return self.table.place_of(self.rows.numbers[place])

    def _key_text(self, place: int) -> str:
        return ", ".join(f"{name}={self._columns[name][place].as_py()!r:.100}" for name in self.by)

    def _label(self, place: int) -> str:
        return f"the series {self._key_text(place)}".rstrip()

    def name_some(self, keys: np.ndarray) -> str:
        """Such as "shop=1; shop=2; shop=3 and 4 more", for the keys with these numbers."""
        named = "; ".join(map(self._key_text, self._places(self.key_starts[keys[:_NAMED_KEYS]])))
        named = named or "the only series"
        return named if len(keys) <= _NAMED_KEYS else f"{named} and {len(keys) - _NAMED_KEYS} more"

    def label(self, sorted_row: int) -> str:
        """Such as "the series station='EWR'"."""
        return self._label(self._places(np.array([sorted_row]))[0])

    def source_row(self, sorted_row: int) -> int:
        return int(self.rows.numbers[self._places(np.array([sorted_row]))[0]])

    def shown_time(self, sorted_row: int) -> str:
        """Such as "2024-01-31 at row 3 of part-1.parquet"."""
        place = self._places(np.array([sorted_row]))[0]
        return f"{self.times.shown(self._columns[self.times.name], place)} at {self._locate(place)}"

    def is_before(self, bound: Any) -> np.ndarray:
        """For each sorted row, whether its time lies before this end of a `label_range`."""
        is_before = self.sorted(self.times.is_before(bound))
        if len(back := np.flatnonzero(is_before[1:] & ~is_before[:-1] & ~self.is_start[1:])):
            raise ValueError(
                f"label_range has {bound!r}, which the clock of {self.label(back[0])} passes "
                'twice. Add its offset from UTC, such as "+01:00".'
            )
        return is_before

    def missed(self, origins: list[Any], sorted_rows: np.ndarray) -> list[Any]:
        """The times that none of these rows is at."""
        return self.times.is_among(origins, self._places(sorted_rows))[1]

    def stored_times(self, sorted_rows: np.ndarray, is_absent: np.ndarray) -> pa.ChunkedArray:
        places = self._places(np.where(is_absent, 0, sorted_rows))
        return self._columns[self.times.name].take(pa.array(places, mask=is_absent))

    def keys(self, numbers: np.ndarray, clock: pa.Array | pa.ChunkedArray) -> pa.Table:
        """The `by` columns of the keys with these numbers, beside their times or row numbers."""
        firsts = self._places(self.key_starts)
        columns = [self._columns[name].take(firsts).take(numbers) for name in self.by]
        keys = pa.table([*columns, clock], [*self.by, "row" if self.time is None else self.time])
        for name, periods in self._periods.items():
            keys = periods.restore(keys, name)
        return keys
