"""The values of `Calendar`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._timeseries.moments import first_days
from tfdata_ext._timeseries.planner import CalendarLeaf
from tfdata_ext._timeseries.times import Times

# The function for each field, and its first value.
_FIELDS = {
    "minute": (pc.minute, 0),
    "hour": (pc.hour, 0),
    "weekday": (pc.day_of_week, 0),
    "day": (pc.day, 1),
    "day_of_year": (pc.day_of_year, 1),
    "week": (pc.iso_week, 1),
    "month": (pc.month, 1),
    "quarter": (pc.quarter, 1),
    "year": (pc.year, 0),
}
_CYCLES = {"minute": 60, "hour": 24, "weekday": 7, "month": 12, "quarter": 4}


def _cycle(field: str, times: pa.Array) -> np.ndarray | int:
    """How many values the field takes in the month or year of each time."""
    if field in _CYCLES:
        return _CYCLES[field]
    januaries = ((pc.iso_year if field == "week" else pc.year)(times).to_numpy() - 1970) * 12
    if field == "week":  # December 28 is always in the last week.
        days = (first_days(januaries + 11) + 27).astype(np.int32)
        return pc.iso_week(pa.array(days, pa.date32())).to_numpy()
    if field == "day_of_year":
        return first_days(januaries + 12) - first_days(januaries)
    months = januaries + pc.month(times).to_numpy()
    return first_days(months) - first_days(months - 1)


def check_has_calendar(leaf: CalendarLeaf, times: Times) -> None:
    times.check_is_parsed(leaf.label)
    is_on_clock = pa.types.is_time(times.type) and leaf.field in ("minute", "hour")
    if not (is_on_clock or times.has_dates):
        raise ValueError(
            f'{leaf.label} needs dates or timestamps, and "{times.name}" is {times.type}. Convert '
            "it first, as by pyarrow.compute.cast or strptime."
        )


def calendar_values(leaf: CalendarLeaf, column: Times, clocks: np.ndarray) -> np.ndarray:
    times = column.as_times(clocks)
    if column.has_dates:
        times = times.cast(pa.timestamp(getattr(times.type, "unit", "s")))
    function, first = _FIELDS[leaf.field]
    values = function(times).to_numpy()
    if leaf.wave is not None:
        angles = 2 * np.pi * (values - first) / _cycle(leaf.field, times)
        values = np.sin(angles) if leaf.wave == "sin" else np.cos(angles)
    elif leaf.dtype.is_integer and values.max() > leaf.dtype.max:
        raise ValueError(
            f"{leaf.label} reaches {values.max()}, which a Stack of {leaf.dtype.name} cannot hold. "
            "Pass dtype=tf.int64."
        )
    return values.astype(leaf.dtype.as_numpy_dtype)
