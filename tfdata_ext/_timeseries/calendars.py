"""The values of `Calendar`."""

import numpy as np
import pyarrow as pa

from tfdata_ext._columns.leaves import Output
from tfdata_ext._columns.selectors.calendar import CalendarLeaf
from tfdata_ext._timeseries.stored import convert
from tfdata_ext._timeseries.times import Times


def check_has_calendar(leaf: CalendarLeaf, times: Times) -> None:
    times.check_is_parsed(leaf.label)
    is_on_clock = pa.types.is_time(times.type) and leaf.field in ("minute", "hour")
    if not (is_on_clock or times.has_dates):
        raise ValueError(
            f'{leaf.label} needs dates or timestamps, and "{times.name}" is {times.type}. Convert '
            "it first, as by pyarrow.compute.cast or strptime."
        )


def calendar_values(leaf: CalendarLeaf, column: Times, clocks: np.ndarray) -> np.ndarray:
    values = convert(Output((leaf.of_clocks(column.type),)), column.as_times(clocks))
    if leaf.dtype.is_integer and values.max() > leaf.dtype.max:
        raise ValueError(
            f"{leaf.label} reaches {values.max()}, which a Stack of {leaf.dtype.name} cannot hold. "
            "Pass dtype=tf.int64."
        )
    return values.astype(leaf.dtype.as_numpy_dtype)
