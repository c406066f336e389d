"""The times and durations that users pass, as nanoseconds."""

import dataclasses
import datetime
import decimal
import numbers
import re
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._columns.written_times import as_iso

SECOND = 10**9
DAY = 86_400 * SECOND
_MICROSECOND = datetime.timedelta(microseconds=1)
_EPOCH = datetime.datetime(1970, 1, 1)
# "2024", "2024-05" or "2024Q2".
_MONTHS = re.compile(r"(\d{4})(?:-?(0[1-9]|1[0-2])|-?Q([1-4]))?")
_BEFORE_OFFSET = re.compile(r"^[^T ]*([T ][\d:.,]*)?")
# By the digits of a text, how long what it names is. Six are a week, as in "2024-W05".
_LENGTHS = {6: 7 * DAY, 7: DAY, 8: DAY, 10: 3600 * SECOND, 12: 60 * SECOND, 14: SECOND}


def is_number(value: Any) -> bool:
    is_real = isinstance(value, numbers.Real | decimal.Decimal)
    return is_real and not isinstance(value, bool | np.timedelta64)


def duration_nanoseconds(value: Any) -> int | None:
    if isinstance(value, np.timedelta64):
        if np.datetime_data(value.dtype)[0] in "YM":
            raise ValueError(
                f"{value!r} has no fixed length. Pass the longest, such as timedelta(days=31)."
            )
        return int(value.astype("m8[ns]").astype(np.int64))
    if isinstance(value, datetime.timedelta):
        return int(value // _MICROSECOND) * 1000 + getattr(value, "nanoseconds", 0)
    return None


def _clock_of(time: datetime.datetime) -> int:
    plain = datetime.datetime.combine(time.date(), time.time())
    return (plain - _EPOCH) // _MICROSECOND * 1000 + getattr(time, "nanosecond", 0)


def _numpy_clock(time: np.datetime64) -> int:
    whole = time.astype("M8[us]")
    return int(whole.astype(np.int64)) * 1000 + (duration_nanoseconds(time - whole) or 0)


@dataclasses.dataclass(frozen=True)
class Moment:
    """What a user's time names, such as an instant, a day or a month, in nanoseconds on its clock.

    Attributes:
        stop: The first nanosecond after it.
        offset: How far its clock is ahead of UTC, or None if it has no zone.
    """

    start: int
    stop: int
    offset: int | None = None

    @classmethod
    def of(cls, argument: str, value: Any) -> "Moment | None":
        """None for what is no time."""
        value = value.as_py() if isinstance(value, pa.Scalar) else value
        if isinstance(value, str):
            return cls._of_text(argument, value)
        if isinstance(value, np.datetime64):
            return None if np.isnat(value) else cls(_numpy_clock(value), _numpy_clock(value + 1))
        if hasattr(value, "end_time"):  # A pandas.Period.
            return cls(_clock_of(value.start_time), _clock_of(value.end_time) + 1)
        if not isinstance(value, datetime.date) or value != value:  # NaT is a datetime.
            return None
        if isinstance(value, datetime.datetime):
            return cls._lasting(value, 1)
        return cls._lasting(datetime.datetime.combine(value, datetime.time()), DAY)

    @classmethod
    def _lasting(cls, time: datetime.datetime, length: int) -> "Moment":
        start = _clock_of(time)
        return cls(start, start + length, duration_nanoseconds(time.utcoffset()))

    @classmethod
    def _of_text(cls, argument: str, text: str) -> "Moment":
        if months := _MONTHS.fullmatch(text):
            year, month, quarter = months.groups()
            first = (int(year) - 1970) * 12 + int(month or 3 * int(quarter or 1) - 2) - 1
            count = 1 if month else 3 if quarter else 12
            return cls(int(first_days(first)) * DAY, int(first_days(first + count)) * DAY)
        iso = as_iso(pa.array([text]))[0].as_py().replace("Z", "+00:00")
        try:
            time = datetime.datetime.fromisoformat(iso)
        except ValueError:
            raise ValueError(f'{argument} has {text!r}. Write it as "2024-01-31".') from None
        offset = _BEFORE_OFFSET.sub("", iso)
        digits = sum(map(str.isdigit, iso.removesuffix(offset)))
        return cls._lasting(time, _LENGTHS.get(digits, 1))


def first_days(months: Any) -> np.ndarray:
    """The day on which each month begins. Both are counted from 1970."""
    return np.asarray(months).astype("M8[M]").astype("M8[D]").astype(np.int64)


def months_of(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[D]").astype("M8[M]").astype(np.int64)


def business_days_of(days: Any) -> Any:
    """The days from Monday to Friday that lie between 1970, which began on a Thursday, and each."""
    return (days + 3) // 7 * 5 + np.minimum((days + 3) % 7, 5) - 3


def days_of_business(numbers: Any) -> Any:
    """The inverse of `business_days_of`."""
    return (numbers + 3) // 5 * 7 + (numbers + 3) % 5 - 3
