"""What `freq` means for each kind of time."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._timeseries.clock_steps import BusinessDaySteps, ClockSteps, MonthSteps
from tfdata_ext._timeseries.moments import DAY, duration_nanoseconds, is_number
from tfdata_ext._timeseries.periods import PeriodTimes
from tfdata_ext._timeseries.steps import FloatSteps, Frequency, PeriodSteps
from tfdata_ext._timeseries.times import Times
from tfdata_ext._timeseries.written import DateNumbers, check_counts_evenly

_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_WORDS = ["business_day", *_DAYS, *_MONTHS]


def _whole(count: Any, freq: Any, unit: str) -> int:
    if count != int(count) or not 1 <= count <= INT64_MAX:
        raise ValueError(f"freq must be a whole number of {unit}, got {freq!r}.")
    return int(count)


def _checked_nanoseconds(freq: Any) -> int | None:
    """The length of a step, if it has one."""
    if isinstance(freq, str):
        if freq not in _WORDS:
            raise ValueError(
                f"freq must be a timedelta, a number or one of {_WORDS}, got {freq!r:.100}."
            )
        return _DAYS[freq] * DAY if freq in _DAYS else None
    if isinstance(freq, np.timedelta64) and np.datetime_data(freq.dtype)[0] in "YM":
        raise ValueError(f'freq={freq!r} has no fixed length. Pass "month", "quarter" or "year".')
    nanoseconds = duration_nanoseconds(freq)
    if nanoseconds is None and not is_number(freq):
        raise TypeError(f'freq must be a timedelta, a number or such as "day", got {freq!r:.100}.')
    if not 0 < (freq if nanoseconds is None else nanoseconds) < math.inf:
        raise ValueError(f"freq must be positive and finite, got {freq!r}.")
    return nanoseconds


def _of_periods(freq: Any, nanoseconds: int | None, times: PeriodTimes) -> Frequency:
    if is_number(freq):
        count = freq
    elif nanoseconds is not None:
        count = Fraction(nanoseconds, times.nanoseconds) if times.nanoseconds else 0
    elif freq in _MONTHS:
        count = _MONTHS[freq] / times.months if times.months else 0
    elif times.unit in ("B", "D"):
        return BusinessDaySteps(times)
    else:
        count = 0
    return PeriodSteps(_whole(count, freq, f'the periods of "{times.name}", such as 1'), times)


def frequencies_of(freq: Any, times: Times) -> list[Frequency]:
    """What `freq` may mean. The first whose grid has all the times counts."""
    nanoseconds, is_word, arrow = _checked_nanoseconds(freq), isinstance(freq, str), times.type
    if isinstance(times, PeriodTimes):
        return [_of_periods(freq, nanoseconds, times)]
    if isinstance(times, DateNumbers) and is_number(freq):
        count = _whole(freq, freq, f'the days, months or years of "{times.name}"')
        return [MonthSteps(count * times.months, times) if times.months else Frequency(count)]

    times.check_is_parsed("freq")
    if is_number(freq) == pa.types.is_temporal(arrow) or (is_word and not times.has_dates):
        wanted = "timedelta" if pa.types.is_temporal(arrow) else "number"
        wanted += ' or such as "day"' * times.has_dates
        advice = " If its digits spell hours or weeks, parse it first." * pa.types.is_integer(arrow)
        raise TypeError(
            f'freq must be a {wanted}, as "{times.name}" is {arrow}, got {freq!r}.{advice}'
        )
    if pa.types.is_integer(arrow):
        check_counts_evenly(times.name, times.values)
        return [Frequency(_whole(freq, freq, f'the integers of "{times.name}"'))]
    if is_number(freq):
        return [FloatSteps(float(freq), times)]
    if nanoseconds is None:
        return [MonthSteps(_MONTHS[freq], times) if freq in _MONTHS else BusinessDaySteps(times)]
    if pa.types.is_date(arrow):
        _whole(Fraction(nanoseconds, DAY), freq, f'days, as "{times.name}" has dates')
    ticks = _whole(Fraction(nanoseconds, times.tick), freq, f"the ticks of {arrow}")
    if not times.has_zone:
        return [Frequency(ticks)]
    return [ClockSteps(ticks, times)] if is_word else [Frequency(ticks), ClockSteps(ticks, times)]
