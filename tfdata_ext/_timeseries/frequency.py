"""The steps of `freq`. Each series has its own grid, which runs through its first time."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._columns import arrow_types
from tfdata_ext._timeseries.moments import duration_nanoseconds, first_days, is_number, months_of
from tfdata_ext._timeseries.periods import PeriodTimes
from tfdata_ext._timeseries.times import Times, ticks_of

_DAY_NANOSECONDS = 86_400 * 10**9
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MEAN_MONTH_DAYS = 365.2425 / 12


class Frequency:
    """Steps of a whole number of ticks. Times are in the units of `Times.values`.

    Attributes:
        step: The length of a step, or its mean.
        tolerance: How far a time may lie from a step and still be on it.
        is_exact: Whether `times` gives each stored time back.
        advice: What to do about a time that is off the grid.
    """

    tolerance: float = 0
    is_exact = True
    advice = "Round the times, or pass a finer freq."

    def __init__(self, step: Any) -> None:
        self.step = step

    def steps(
        self, values: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each time its steps since its series' first, and the times that are off the grid."""
        elapsed = np.repeat(firsts, lengths)
        # The distance between two int64 times may need all 64 bits.
        elapsed = np.subtract(values, elapsed, out=elapsed).view(np.uint64)
        if self.step == 1:
            return elapsed, np.zeros(0, np.int64)
        steps = elapsed // np.uint64(self.step)
        return steps, np.flatnonzero(steps * np.uint64(self.step) != elapsed)

    def times(self, firsts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return firsts + (steps * self.step).astype(firsts.dtype)

    def estimate(self, firsts: np.ndarray, bound: float) -> np.ndarray:
        """About how many steps of each series come up to `bound`, as floats."""
        return np.floor((float(bound) - firsts.astype(np.float64)) / self.step) + 1

    def count(self, firsts: np.ndarray, bound: float, most: Any, includes: bool) -> np.ndarray:
        """How many of each series' first `most` steps lie before `bound`, or also at it."""

        def is_inside(steps: np.ndarray) -> np.ndarray:
            times = self.times(firsts, np.clip(steps, 0, np.maximum(most - 1, 0)))
            return times <= bound + self.tolerance if includes else times < bound - self.tolerance

        counts = np.clip(np.nan_to_num(self.estimate(firsts, bound)), 0, most).astype(np.int64)
        while (is_over := (counts > 0) & ~is_inside(counts - 1)).any():
            counts -= is_over
        while (is_under := (counts < most) & is_inside(counts)).any():
            counts += is_under
        return counts


def _repeated(steps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Whether a time is on the same step as the one before it in its series."""
    is_repeat = np.append(False, steps[1:] == steps[:-1])
    is_repeat[np.cumsum(lengths) - lengths] = False
    return is_repeat


class _FloatSteps(Frequency):
    is_exact = False

    def __init__(self, step: float, times: Times) -> None:
        super().__init__(step)
        is_float = pa.types.is_floating(times.type)
        epsilon = np.finfo(times.type.to_pandas_dtype() if is_float else np.float64).eps
        rounding = 2 * float(epsilon) * np.abs(times.values).max()
        self.tolerance = min(max(1e-6 * step, rounding), step / 4)

    def steps(
        self, values: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(invalid="ignore", over="ignore"):  # An infinite time is off the grid.
            elapsed = values - np.repeat(firsts, lengths)
            steps = np.rint(elapsed / self.step)
            is_on = np.abs(elapsed - steps * self.step) <= self.tolerance
        return steps, np.flatnonzero(~is_on | _repeated(steps, lengths))


class _PeriodSteps(Frequency):
    def __init__(self, count: int, times: PeriodTimes) -> None:
        super().__init__(count * times.mean_ticks)
        self._numbers, self._times = Frequency(count), times

    def steps(
        self, values: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        numbers_of = self._times.numbers_of
        return self._numbers.steps(numbers_of(values), numbers_of(firsts), lengths)

    def times(self, firsts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._times.starts_of(self._numbers.times(self._times.numbers_of(firsts), steps))


class _DaySteps(Frequency):
    """Steps of whole days by the clock on the wall, on which a day may have 23 or 25 hours."""

    def __init__(self, days: float, arrow: pa.DataType) -> None:
        self._day = _DAY_NANOSECONDS // arrow_types.tick_nanoseconds(arrow)
        super().__init__(days * self._day)
        self._type, self._zone = arrow, getattr(arrow, "tz", None)
        self.is_exact = self._zone is None

    def _clocks(self, values: np.ndarray) -> np.ndarray:
        if self._zone is None:
            return values
        return ticks_of(pc.local_timestamp(pa.array(values, self._type)))

    def _instants(self, clocks: np.ndarray) -> np.ndarray:
        if self._zone is None:
            return clocks
        stamps = pa.array(clocks, pa.timestamp(self._type.unit))
        return ticks_of(
            pc.assume_timezone(stamps, self._zone, ambiguous="earliest", nonexistent="latest")
        )

    def _first_clocks(self, firsts: np.ndarray) -> np.ndarray:
        if self._zone is None:
            return firsts
        # Where the clocks skip midnight, the first instant of the day stands for it.
        unchanged = self._clocks(firsts - 1) + 1
        clocks = self._clocks(firsts)
        return np.where((unchanged < clocks) & (unchanged % self._day == 0), unchanged, clocks)

    def _nearest_steps(self, firsts: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        return (clocks - firsts + self.step // 2) // self.step

    def _clocks_at(self, firsts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return firsts + steps * self.step

    def steps(
        self, values: np.ndarray, firsts: np.ndarray, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        clocks, first_clocks = self._clocks(values), np.repeat(self._first_clocks(firsts), lengths)
        steps = self._nearest_steps(first_clocks, clocks)
        expected = self._clocks_at(first_clocks, steps)
        is_off = clocks != expected
        # A time that the clocks skip is stored as one in the hour after the change.
        skipped, late = expected[is_off], (clocks - expected)[is_off]
        is_moved = self._clocks(self._instants(skipped)) != skipped
        is_off[is_off] = ~(is_moved & (late > 0) & (late <= self._day // 24))
        return steps, np.flatnonzero(is_off | _repeated(steps, lengths))

    def times(self, firsts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._instants(self._clocks_at(self._first_clocks(firsts), steps))


class _MonthSteps(_DaySteps):
    advice = "Date each by the first day of its month, or each by the last, at one time of day."

    def __init__(self, months: int, arrow: pa.DataType) -> None:
        super().__init__(months * _MEAN_MONTH_DAYS, arrow)
        self._months = months

    def _nearest_steps(self, firsts: np.ndarray, clocks: np.ndarray) -> np.ndarray:
        return (months_of(clocks // self._day) - months_of(firsts // self._day)) // self._months

    def _clocks_at(self, firsts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        days, time_of_day = np.divmod(firsts, self._day)
        months = months_of(days)
        is_last_day = first_days(months) != days
        dates = first_days(months + steps * self._months + is_last_day) - is_last_day
        return dates * self._day + time_of_day


def _whole(count: Any, freq: Any, unit: str) -> int:
    if count != int(count) or not 1 <= count <= INT64_MAX:
        raise ValueError(f"freq must be a whole number of {unit}, got {freq!r}.")
    return int(count)


def _of_periods(freq: Any, nanoseconds: int | None, times: PeriodTimes) -> Frequency:
    if is_number(freq):
        count = freq
    elif nanoseconds is None:
        count = _MONTHS[freq] / times.months if times.months else 0
    else:
        count = Fraction(nanoseconds, times.nanoseconds) if times.nanoseconds else 0
    return _PeriodSteps(_whole(count, freq, f'the periods of "{times.name}", such as 1'), times)


def frequency_of(freq: Any, times: Times) -> Frequency:
    is_word = isinstance(freq, str)
    if is_word and freq not in _DAYS | _MONTHS:
        raise ValueError(
            f"freq must be a timedelta, a number or one of {[*_DAYS, *_MONTHS]}, got {freq!r:.100}."
        )
    if isinstance(freq, np.timedelta64) and np.datetime_data(freq.dtype)[0] in "YM":
        raise ValueError(f'freq={freq!r} has no fixed length. Pass "month", "quarter" or "year".')
    nanoseconds = duration_nanoseconds(freq)
    if not is_word and nanoseconds is None and not is_number(freq):
        raise TypeError(f'freq must be a timedelta, a number or such as "day", got {freq!r:.100}.')
    if not is_word and not 0 < (freq if nanoseconds is None else nanoseconds) < math.inf:
        raise ValueError(f"freq must be positive and finite, got {freq!r}.")
    if is_word and freq in _DAYS:
        nanoseconds = _DAYS[freq] * _DAY_NANOSECONDS
    if isinstance(times, PeriodTimes):
        return _of_periods(freq, nanoseconds, times)

    arrow = times.stored_type
    if arrow_types.is_string(arrow):
        raise ValueError(
            f'freq needs times or numbers, and "{times.name}" is text. Parse it first, as by '
            "pyarrow.compute.strptime."
        )
    has_dates = pa.types.is_timestamp(arrow) or pa.types.is_date(arrow)
    if is_number(freq) == pa.types.is_temporal(arrow) or (is_word and not has_dates):
        wanted = "timedelta" if pa.types.is_temporal(arrow) else "number"
        wanted += ' or such as "day"' * has_dates
        raise TypeError(f'freq must be a {wanted}, as "{times.name}" is {arrow}, got {freq!r}.')
    if pa.types.is_integer(arrow):
        return Frequency(_whole(freq, freq, f'the integers of "{times.name}"'))
    if is_number(freq):
        return _FloatSteps(float(freq), times)
    if nanoseconds is None:
        return _MonthSteps(_MONTHS[freq], arrow)
    has_zone = getattr(arrow, "tz", None) is not None
    if is_word and has_zone:
        return _DaySteps(_DAYS[freq], arrow)
    tick = arrow_types.tick_nanoseconds(arrow)
    if pa.types.is_date(arrow):
        _whole(Fraction(nanoseconds, _DAY_NANOSECONDS), freq, f'days, as "{times.name}" has dates')
    fixed = Frequency(_whole(Fraction(nanoseconds, tick), freq, f"the ticks of {arrow}"))
    if has_zone and nanoseconds % _DAY_NANOSECONDS == 0:
        fixed.advice = 'For steps that follow the clock changes, pass "day" or "week".'
    return fixed
