"""A time column as sortable numbers, and users' times in the same units."""

import datetime
import numbers
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._columns import arrow_types
from tfdata_ext._timeseries.moments import Moment, duration_nanoseconds, is_number


def ticks_of(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The stored integers of times that have no nulls."""
    storage = pa.int32() if column.type.bit_width == 32 else pa.int64()
    return column.cast(storage).to_numpy().astype(np.int64, copy=False)


class Times:
    """A column of times or numbers that has no nulls.

    Attributes:
        values: Numbers that sort as the column does.
        type: What the numbers stand for.
        stored_type: The same, unless the column is text.
    """

    def __init__(self, name: str, column: pa.Array | pa.ChunkedArray) -> None:
        self.name, self.type, self.stored_type = name, column.type, column.type
        if pa.types.is_temporal(column.type):
            self.values = ticks_of(column)
        elif pa.types.is_integer(column.type):
            wide = pa.uint64() if column.type == pa.uint64() else pa.int64()
            self.values = column.cast(wide).to_numpy()
        elif pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            self.values = column.cast(pa.float64()).to_numpy()
        else:
            raise ValueError(f'time="{name}" is {column.type}. Pass a column of times or numbers.')

    def as_times(self, values: np.ndarray) -> pa.Array:
        """Such numbers as an array of `type`."""
        if pa.types.is_temporal(self.type):
            return pa.array(values.astype(f"i{self.type.bit_width // 8}", copy=False), self.type)
        try:
            return pa.array(values).cast(self.type)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f'freq makes times that "{self.name}", which is {self.type}, cannot hold: {error}. '
                "Store it in a wider type."
            ) from None

    def as_stored(self, values: np.ndarray) -> pa.Array:
        """Such numbers as the column stores them."""
        return self.as_times(values)

    def shown(self, column: pa.ChunkedArray, row: int) -> str:
        """A row of the column that these times were made from, for a message."""
        return str(column[row])

    def gap(self, max_gap: Any) -> tuple[np.ndarray, float]:
        """A number for each row, and the largest step between two that `max_gap` allows."""
        is_temporal = pa.types.is_temporal(self.type)
        nanoseconds = duration_nanoseconds(max_gap)
        if nanoseconds is None if is_temporal else not is_number(max_gap):
            raise TypeError(
                f"max_gap must be a {'timedelta' if is_temporal else 'number'}, as "
                f'"{self.name}" is {self.type}, got {max_gap!r}.'
            )
        if not (max_gap if nanoseconds is None else nanoseconds) > 0:
            raise ValueError(f"max_gap must be positive, got {max_gap!r}.")
        if nanoseconds is None:
            return self.values, max_gap if isinstance(max_gap, int) else float(max_gap)
        return self.values, nanoseconds // arrow_types.tick_nanoseconds(self.type)

    def is_before(self, value: Any) -> np.ndarray:
        """For each row, whether it lies before this end of a `label_range`."""
        return self.values < self.bound("label_range", value)

    def is_among(self, origins: list[Any], rows: Any) -> tuple[np.ndarray, list[Any]]:
        """For each of the rows whether it is at one of these times, and the times that none is."""
        values, wanted = self.values[rows], [self.exact(origin) for origin in origins]
        low, high = values.min().item(), values.max().item()
        possible = [own for own in wanted if own is not None and low <= own <= high]
        is_among = np.isin(values, np.array(possible, values.dtype))
        found = set(np.unique(values[is_among]).tolist())
        return is_among, [own for own, n in zip(origins, wanted, strict=True) if n not in found]

    def exact(self, origin: Any) -> float | None:
        """The number for one of `origins`, or None if no value can equal it."""
        number = self.bound("origins", origin)
        if pa.types.is_floating(self.type):  # Rounded as the column's own values are.
            return float(self.type.to_pandas_dtype()(number))
        is_fraction = self.values.dtype.kind != "f" and number % 1 != 0
        return None if is_fraction or number != self.floor("origins", origin) else number

    def bound(self, argument: str, value: Any) -> float:
        """A number that exactly the values before `value` are less than."""
        return self._number(argument, value, rounds_up=True)

    def floor(self, argument: str, value: Any) -> float:
        """A number that exactly the values after `value` are greater than."""
        return self._number(argument, value, rounds_up=False)

    def _number(self, argument: str, value: Any, rounds_up: bool) -> float:
        if not pa.types.is_temporal(self.type) and is_number(value):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        is_temporal = pa.types.is_temporal(self.type)
        nanoseconds = self._nanoseconds(argument, value) if is_temporal else None
        if nanoseconds is None:
            raise TypeError(
                f'{argument} must hold values of "{self.name}", which is {self.type}, '
                f"got {value!r}."
            )
        ticks, rest = divmod(nanoseconds, arrow_types.tick_nanoseconds(self.type))
        return ticks + (rounds_up and rest > 0)

    def _nanoseconds(self, argument: str, value: Any) -> int | None:
        if isinstance(value, pa.Scalar):
            value = value.as_py()
        if pa.types.is_duration(self.type):
            return duration_nanoseconds(value)
        if pa.types.is_time(self.type):
            is_time = isinstance(value, datetime.time)
            return pa.scalar(value, pa.time64("ns")).value if is_time else None
        moment, zone = Moment.of(argument, value), getattr(self.type, "tz", None)
        if moment and moment.has_zone and zone is None:
            raise ValueError(
                f'{argument} has {moment.time}, with a time zone, and "{self.name}" has none. '
                "Pass a time with no zone."
            )
        return None if moment is None else moment.nanoseconds(zone)
