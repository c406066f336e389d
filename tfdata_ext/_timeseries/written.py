"""Times that are written out, as text or as integers such as 20240128. They keep that form."""

import bisect
import datetime
import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.zones import Zone
from tfdata_ext._columns.written_times import OFFSET, as_iso, written_times
from tfdata_ext._timeseries.moments import SECOND, Moment, is_number, months_of
from tfdata_ext._timeseries.times import Times

_SUFFIX = rf" ?(UTC$|{OFFSET})"
# The digits of a year's first nanosecond, which a shorter form leaves out.
_LEFT_OUT = np.frombuffer(b"YYYY0101000000000000000", np.uint8)
_FULL_FORMS = {
    "D": "0000-00-00",
    "us": "0000-00-00 00:00:00.000000",
    "ns": "0000-00-00 00:00:00.000000000",
}
_LEAST_SECONDS_BETWEEN_CHANGES = 2 * 86_400
# By an integer's digits: what it may spell, how many digits follow its year or date, and what the
# first two of those may be.
_SMALLER_UNITS = {
    6: ("weeks", 2, range(54)),
    10: ("hours", 2, range(25)),
    12: ("minutes", 4, range(25)),
    14: ("seconds", 6, range(25)),
}


def _digit_places(form: str) -> list[int]:
    return [place for place, character in enumerate(form) if character.isdigit()]


def _in_form(clocks: np.ndarray, unit: str, form: str) -> np.ndarray:
    """Bytes that have the times' digits in place of the form's. If that loses any, it is ISO."""
    full = _FULL_FORMS[unit]
    texts = clocks.astype(f"M8[{unit}]").astype("S32").view(np.uint8).reshape(-1, 32)
    digits, places = texts[:, _digit_places(full)], _digit_places(form)
    if np.any(digits[:, len(places) :] != _LEFT_OUT[len(places) : digits.shape[1]]):
        return _in_form(clocks, unit, "00000000" if unit == "D" and form.isdigit() else full)
    written = np.tile(np.frombuffer(form.encode(), np.uint8), (len(clocks), 1))
    written[:, places] = digits[:, : len(places)]
    return written.view(f"S{len(form)}")[:, 0]


class WrittenTimes(Times):
    is_written = True

    def __init__(
        self, name: str, column: pa.ChunkedArray, parsed: pa.ChunkedArray, tz: str | None
    ) -> None:
        super().__init__(name, parsed, tz)
        self._column, self._unit = column, getattr(self.type, "unit", "D")

    @functools.cached_property
    def _texts(self) -> pa.Array:
        return self._column.unique().cast(pa.large_string())

    @functools.cached_property
    def _longest(self) -> str:
        return self._texts[pc.binary_length(self._texts).to_numpy().argmax()].as_py()

    def _written(self, values: np.ndarray) -> np.ndarray:
        return _in_form(values, self._unit, self._longest)

    def as_stored(self, values: np.ndarray) -> pa.Array:
        distinct, places = np.unique(values, return_inverse=True)
        texts = pa.array(self._written(distinct).tolist(), pa.large_binary())
        return texts.cast(pa.large_string()).cast(self._column.type).take(places)


class DateNumbers(WrittenTimes):
    """Integers such as 20240128 or 202401. A user's number is one of them, or counts their steps.

    Attributes:
        months: The length of a step, or 0 for a day.
    """

    def __init__(self, name: str, column: pa.ChunkedArray, parsed: pa.ChunkedArray) -> None:
        super().__init__(name, column, parsed, None)
        self._digits = len(str(column[0]))
        self.months = {8: 0, 6: 1, 4: 12}[self._digits]

    def gaps(self, max_gap: Any, order: np.ndarray | slice) -> np.ndarray:
        if not is_number(max_gap):
            return super().gaps(max_gap, order)
        steps = months_of(self.values) // self.months if self.months else self.values
        return Times(self.name, pa.array(steps)).gaps(max_gap, order)

    def _number_at(self, ordinal: int) -> int:
        date = datetime.date.fromordinal(ordinal)
        return (date.year * 10_000 + date.month * 100 + date.day) // 10 ** (8 - self._digits)

    def _number(self, argument: str, value: Any, rounds_up: bool) -> float:
        if not is_number(value):
            return super()._number(argument, value, rounds_up)
        ordinals = range(1, datetime.date.max.toordinal())
        search = bisect.bisect_left if rounds_up else bisect.bisect_right
        before = search(ordinals, value, key=self._number_at)
        return before + rounds_up - datetime.date(1970, 1, 1).toordinal()

    def exact(self, origin: Any) -> float | None:
        if not is_number(origin):
            return super().exact(origin)
        first = self.bound("origins", origin)
        return first if first <= self.floor("origins", origin) else None


def check_counts_evenly(name: str, numbers: np.ndarray) -> None:
    """Refuses integers such as 2024013123 or 202452, where `freq` would fill each carry's jump."""
    least, most = int(numbers.min()), int(numbers.max())
    digits = len(str(least))
    if digits != len(str(most)) or digits not in _SMALLER_UNITS or least // 100 == most // 100:
        return
    unit, last_digits, allowed = _SMALLER_UNITS[digits]
    larger, smaller = np.divmod(pc.unique(numbers).to_numpy(), 10**last_digits)
    if (
        # Counters in steps of 100 would all seem to be of one week.
        (unit != "weeks" or np.ptp(smaller) > 0)
        and np.isin(smaller // 10 ** (last_digits - 2), allowed).all()
        and written_times(pa.array(larger)) is not None
    ):
        raise ValueError(
            f'The digits of "{name}" spell {unit}, as in {least}, so freq would add rows for times '
            "that do not exist. Parse them first, as by pandas.to_datetime(column, format=...). If "
            "they are plain numbers, store them as floats."
        )


class TextWithOffsets(WrittenTimes):
    """Text whose offsets from UTC may differ from row to row. Without `tz` they are its zone."""

    def __init__(
        self, name: str, column: pa.ChunkedArray, parsed: pa.ChunkedArray, tz: str | None
    ) -> None:
        super().__init__(name, column, parsed, tz)
        self._tz = tz

    @functools.cached_property
    def _written_clocks(self) -> Times:
        clocks = pc.replace_substring_regex(as_iso(self._texts), OFFSET, "")
        places = pc.index_in(self._column.cast(pa.large_string()), self._texts)
        return Times(self.name, clocks.cast(pa.timestamp(self._unit)).take(places))

    @functools.cached_property
    def _written_zone(self) -> Zone | None:
        """The zone that changes just after each last row of an offset, if one zone can."""
        order, per_second = np.argsort(self.values), SECOND // self.tick
        seconds = self.values[order] // per_second
        offsets = (self._written_clocks.values - self.values)[order] // per_second
        lasts = np.flatnonzero(np.diff(offsets))
        changes = seconds[lasts] + 1
        is_dense = np.any(np.diff(changes) < _LEAST_SECONDS_BETWEEN_CHANGES)
        if is_dense or np.any(changes > seconds[lasts + 1]):
            return None
        return Zone(changes, offsets[np.append(0, lasts + 1)])

    @property
    def zone(self) -> Zone | None:
        if self._tz is not None:
            return super().zone
        if self._written_zone is None:
            raise ValueError(
                f'"{self.name}" has the offsets of several time zones, so there is no one clock '
                'to go by. Pass tz=, such as "UTC", or cut off the offsets to keep local times.'
            )
        return self._written_zone

    @functools.cached_property
    def stored_clocks(self) -> np.ndarray:
        return self.clocks(self.values) if self._tz else self._written_clocks.values

    def _written(self, values: np.ndarray) -> np.ndarray:
        form, zone = re.sub(_SUFFIX, "", self._longest), self._written_zone
        per_second = SECOND // self.tick
        if zone is not None and not len(zone.changes):
            clocks, suffixes = zone.clocks(values, per_second), self._longest[len(form) :].encode()
            return np.char.add(_in_form(clocks, self._unit, form), suffixes)
        clocks = values if zone is None else self.clocks(values)
        minutes, places = np.unique((clocks - values) // (60 * per_second), return_inverse=True)
        offsets = [f"{'+-'[m < 0]}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes.tolist()]
        return np.char.add(_in_form(clocks, self._unit, form), np.array(offsets, "S6")[places])

    def _is_on_clock(self, argument: str, value: Any) -> bool:
        """A user's time with no offset is on the clock that each row was written by."""
        moment = Moment.of(argument, value)
        return self._tz is None and moment is not None and moment.offset is None

    def is_before(self, value: Any) -> np.ndarray:
        is_on_clock = self._is_on_clock("label_range", value)
        return self._written_clocks.is_before(value) if is_on_clock else super().is_before(value)

    def is_among(self, origins: list[Any], rows: Any) -> tuple[np.ndarray, list[Any]]:
        on_clock = [own for own in origins if self._is_on_clock("origins", own)]
        is_among, absent = super().is_among([own for own in origins if own not in on_clock], rows)
        if not on_clock:
            return is_among, absent
        is_on_clock, also_absent = self._written_clocks.is_among(on_clock, rows)
        return is_among | is_on_clock, absent + also_absent
