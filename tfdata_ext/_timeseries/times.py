"""A time column as sortable numbers, and users' times in the same units."""

import datetime
import functools
import numbers
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base.zones import Zone, zone_named
from tfdata_ext._columns import arrow_types
from tfdata_ext._timeseries.moments import DAY, SECOND, Moment, duration_nanoseconds, is_number


def _ticks_of(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """The stored integers of times that have no nulls."""
    storage = pa.int32() if column.type.bit_width == 32 else pa.int64()
    return column.cast(storage).to_numpy().astype(np.int64, copy=False)


class Times:
    """A column of times or numbers that has no nulls.

    Attributes:
        values: Numbers that sort as the column does.
        type: What the numbers stand for.
        zone_name: For timestamps, `tz` or else their own zone.
        is_written: Whether the column holds them as text or digits.
    """

    zone_name: str | None = None
    is_written = False

    def __init__(
        self, name: str, column: pa.Array | pa.ChunkedArray, tz: str | None = None
    ) -> None:
        self.name, self.type = name, column.type
        if pa.types.is_timestamp(column.type):
            self.zone_name = tz or column.type.tz
        if pa.types.is_temporal(column.type):
            self.values = _ticks_of(column)
        elif pa.types.is_integer(column.type):
            wide = pa.uint64() if column.type == pa.uint64() else pa.int64()
            self.values = column.cast(wide).to_numpy()
        elif pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            self.values = column.cast(pa.float64()).to_numpy()
        else:
            raise ValueError(f'time="{name}" is {column.type}. Pass a column of times or numbers.')

    @property
    def has_dates(self) -> bool:
        return pa.types.is_timestamp(self.type) or pa.types.is_date(self.type)

    @property
    def tick(self) -> int:
        """The nanoseconds in a unit of `values`, if they are times."""
        return arrow_types.tick_nanoseconds(self.type)

    @property
    def has_zone(self) -> bool:
        return self.zone_name is not None

    @property
    def zone(self) -> Zone | None:
        return None if self.zone_name is None else zone_named(self.zone_name)

    def clocks(self, values: np.ndarray, tz: str | None = None) -> np.ndarray:
        """What the clock shows at such numbers, in this zone or else in their own."""
        zone = zone_named(tz) if tz and pa.types.is_timestamp(self.type) else self.zone
        return values if zone is None else zone.clocks(values, SECOND // self.tick)

    def instants(self, clocks: np.ndarray) -> np.ndarray:
        """The inverse of `clocks`."""
        return clocks if self.zone is None else self.zone.instants(clocks, SECOND // self.tick)

    @functools.cached_property
    def stored_clocks(self) -> np.ndarray:
        return self.clocks(self.values)

    def check_is_parsed(self, reader: str) -> None:
        """Raises for text that can only be sorted, which a `reader` such as "freq" cannot use."""

    def tolerance(self, step: float) -> float:
        """How far the rounding of floats may move a time that is meant to be on such steps."""
        is_float = pa.types.is_floating(self.type)
        epsilon = np.finfo(self.type.to_pandas_dtype() if is_float else np.float64).eps
        return min(max(1e-6 * step, 2 * float(epsilon) * np.abs(self.values).max()), step / 4)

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

    def gaps(self, max_gap: Any, order: np.ndarray | slice) -> np.ndarray:
        """For each of the rows in this order but the last, whether the next is too far away."""
        self.check_is_parsed("max_gap")
        is_temporal = pa.types.is_temporal(self.type)
        nanoseconds = duration_nanoseconds(max_gap)
        if nanoseconds is None if is_temporal else not is_number(max_gap):
            raise TypeError(
                f"max_gap must be a {'timedelta' if is_temporal else 'number'}, as "
                f'"{self.name}" is {self.type}, got {max_gap!r}.'
            )
        if not (max_gap if nanoseconds is None else nanoseconds) > 0:
            raise ValueError(f"max_gap must be positive, got {max_gap!r}.")
        steps = np.diff(self.values[order])
        if steps.dtype.kind == "f":
            return steps > float(max_gap) + self.tolerance(float(max_gap))
        steps = steps.view(np.uint64)  # A step between two int64 times may need all 64 bits.
        if nanoseconds is None:
            return steps > (max_gap if isinstance(max_gap, int) else float(max_gap))
        is_gap = steps > nanoseconds // self.tick
        if self.has_zone and nanoseconds % DAY == 0 and is_gap.any():  # A day may have 25 hours.
            is_gap &= np.diff(self.stored_clocks[order]) > nanoseconds // self.tick
        return is_gap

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

    def through(self, until: Any) -> float:
        """As `floor`, for the end of what `until` names, such as a day or a month."""
        floor = self.floor("until", until)
        moment = Moment.of("until", until) if self.has_dates else None
        return floor if moment is None else (self._instant(moment, moment.stop) - 1) // self.tick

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
        ticks, rest = divmod(nanoseconds, self.tick)
        return ticks + (rounds_up and rest > 0)

    def _nanoseconds(self, argument: str, value: Any) -> int | None:
        if isinstance(value, pa.Scalar):
            value = value.as_py()
        if pa.types.is_duration(self.type):
            return duration_nanoseconds(value)
        if pa.types.is_time(self.type):
            is_time = isinstance(value, datetime.time)
            return pa.scalar(value, pa.time64("ns")).value if is_time else None
        moment = Moment.of(argument, value)
        if moment and moment.offset is not None and not self.has_zone:
            raise ValueError(
                f'{argument} has {value}, with a time zone, and "{self.name}" has none. Pass a '
                "time with no zone."
            )
        return None if moment is None else self._instant(moment, moment.start)

    def _instant(self, moment: Moment, clock: int) -> int:
        """The nanoseconds since 1970 at which the moment's clock, or else ours, shows this."""
        if moment.offset is not None or self.zone is None:
            return clock - (moment.offset or 0)
        seconds, rest = divmod(clock, SECOND)
        return int(self.zone.instants(np.array([seconds]), 1)[0]) * SECOND + rest
