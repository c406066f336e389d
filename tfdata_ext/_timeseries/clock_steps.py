"""Steps by the clock and the calendar on the wall, on which a day may have 23 or 25 hours."""

import numpy as np

from tfdata_ext._timeseries.moments import (
    DAY,
    business_days_of,
    days_of_business,
    first_days,
    months_of,
)
from tfdata_ext._timeseries.steps import Frequency, repeated
from tfdata_ext._timeseries.times import Times

_MEAN_MONTH_DAYS = 365.2425 / 12
# A month's day is 1 to 31, which is its last if it has fewer, or one of these.
_FIRST_BUSINESS_DAY, _LAST_BUSINESS_DAY = -1, -2
_MONTH_ANCHOR = np.dtype([("month", np.int64), ("day", np.int64), ("time_of_day", np.int64)])


class ClockSteps(Frequency):
    """An anchor is what the clock shows at a series' first time."""

    def __init__(self, ticks: float, times: Times) -> None:
        super().__init__(ticks)
        self._times, self._day = times, DAY // times.tick
        self.is_exact = not times.has_zone

    def anchors(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        # Where the clocks skip midnight, the first instant of the day stands for it.
        unchanged = self._times.clocks(values[starts] - 1) + 1
        clocks = self._times.clocks(values[starts])
        return np.where((unchanged < clocks) & (unchanged % self._day == 0), unchanged, clocks)

    def _steps_at(self, anchors: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        return (clocks - anchors) // self.step

    def _clocks_at(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return anchors + steps * self.step

    def steps(
        self, values: np.ndarray, anchors: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        clocks, anchors = self._times.clocks(values), np.repeat(anchors, lengths)
        steps = self._steps_at(anchors, clocks)
        expected = self._clocks_at(anchors, steps)
        is_off = clocks != expected
        # A time that the clocks skip is stored as one in the hour after the change.
        skipped, late = expected[is_off], (clocks - expected)[is_off]
        is_moved = self._times.clocks(self._times.instants(skipped)) != skipped
        is_off[is_off] = ~(is_moved & (late > 0) & (late <= self._day // 24))
        # In the hour that the clocks repeat, a later time may be on an earlier step.
        latest = np.maximum(steps, np.append(0, steps[:-1]))
        latest[np.cumsum(lengths) - lengths] = 0
        return steps, np.flatnonzero(is_off | repeated(steps, lengths) | (steps < latest))

    def times(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._times.instants(self._clocks_at(anchors, steps))


class BusinessDaySteps(ClockSteps):
    advice = 'Keep only Monday to Friday, at one time of day, or pass freq="day".'

    def __init__(self, times: Times) -> None:
        super().__init__(7 / 5 * (DAY // times.tick), times)

    def _steps_at(self, anchors: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        return business_days_of(clocks // self._day) - business_days_of(anchors // self._day)

    def _clocks_at(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        days, time_of_day = np.divmod(anchors, self._day)
        return days_of_business(business_days_of(days) + steps) * self._day + time_of_day


def _dates(months: np.ndarray, day: np.ndarray | int) -> np.ndarray:
    """That day of each month, counted from 1970."""
    firsts, stops = first_days(months), first_days(months + 1)
    dates = np.minimum(firsts + day, stops) - 1
    if np.all(day > 0):
        return dates
    is_first = day == _FIRST_BUSINESS_DAY
    numbers = np.where(is_first, business_days_of(firsts), business_days_of(stops) - 1)
    return np.where(day > 0, dates, days_of_business(numbers))


class MonthSteps(ClockSteps):
    advice = (
        "Date each by one day of its month, or by the last, or by the first or last business day, "
        "at one time of day."
    )

    def __init__(self, months: int, times: Times) -> None:
        super().__init__(months * _MEAN_MONTH_DAYS * (DAY // times.tick), times)
        self._months = months

    def anchors(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """April 30 may be a 30th or a month's end, so all of a series' dates have a say."""
        dates = self._times.clocks(values) // self._day
        months, lengths = months_of(dates), np.diff(starts, append=len(values))

        def fits(day: np.ndarray | int) -> np.ndarray:
            return np.logical_and.reduceat(_dates(months, day) == dates, starts)

        days = np.maximum.reduceat(dates - first_days(months) + 1, starts)
        is_plain, is_end = fits(np.repeat(days, lengths)), fits(31)
        # A series of nothing but ends goes by the others, if it can.
        told = days[is_plain & (~is_end | (days == 31))]
        usual = np.bincount(told).argmax() if len(told) else 31
        days = np.where(is_end, np.where(usual >= days, usual, 31), days)
        for day in () if is_plain.all() else (_FIRST_BUSINESS_DAY, _LAST_BUSINESS_DAY):
            is_business = fits(day)
            if np.any(is_business & ~is_plain):
                days[is_business] = day

        anchors = np.empty(len(starts), _MONTH_ANCHOR)
        anchors["month"], anchors["day"] = months[starts], days
        anchors["time_of_day"] = super().anchors(values, starts) % self._day
        # The first date sets the day of a series that fits none, so that a later one is named.
        is_odd = ~is_plain & (days > 0)
        anchors["day"][is_odd] = (dates[starts] - first_days(months[starts]) + 1)[is_odd]
        return anchors

    def _steps_at(self, anchors: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        return (months_of(clocks // self._day) - anchors["month"]) // self._months

    def _clocks_at(self, anchors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        dates = _dates(anchors["month"] + steps * self._months, anchors["day"])
        return dates * self._day + anchors["time_of_day"]
