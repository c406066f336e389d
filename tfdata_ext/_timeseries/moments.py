"""The times and durations that users pass, as nanoseconds."""

import datetime
import decimal
import numbers
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MICROSECOND = datetime.timedelta(microseconds=1)
# "2024", "2024-05" or "2024Q2", which stand for their first day.
_SHORT_DATE = re.compile(r"(\d{4})(?:-(\d\d)|-?Q([1-4]))?")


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


def _parse(argument: str, text: str) -> datetime.datetime:
    try:
        if short := _SHORT_DATE.fullmatch(text):
            year, month, quarter = short.groups()
            return datetime.datetime(int(year), int(month or 3 * int(quarter or 1) - 2), 1)
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f'{argument} has {text!r}. Write it as "2024-01-31".') from None


class Moment:
    """A point in time, with or without a zone."""

    def __init__(self, time: datetime.datetime, extra_nanoseconds: int) -> None:
        self.time, self._extra = time, extra_nanoseconds
        self.has_zone = time.tzinfo is not None

    @classmethod
    def of(cls, argument: str, value: Any) -> "Moment | None":
        """None for what is no time."""
        value = getattr(value, "start_time", value)  # Of a pandas.Period.
        extra = getattr(value, "nanosecond", 0)
        if isinstance(value, np.datetime64):
            whole = value.astype("M8[us]")
            value, extra = whole.item(), duration_nanoseconds(value - whole)
        elif isinstance(value, str):
            value = _parse(argument, value)
        if not isinstance(value, datetime.date) or value != value:  # NaT is a datetime.
            return None
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        return cls(value, extra or 0)

    def nanoseconds(self, zone: str | None = None) -> int:
        """Since 1970. Without a zone of its own, the moment is read in this one."""
        stamp = pa.scalar(self.time, pa.timestamp("us"))
        if not self.has_zone and zone is not None:
            stamp = pc.assume_timezone(stamp, zone, ambiguous="earliest", nonexistent="latest")
        return stamp.value * 1000 + self._extra
