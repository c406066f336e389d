"""Columns of pandas periods, which Arrow stores as their numbers, counted from 1970."""

import dataclasses
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_ext._base.errors import warn
from tfdata_ext._columns.schema import Schema
from tfdata_ext._timeseries.moments import (
    business_days_of,
    days_of_business,
    first_days,
    is_number,
    months_of,
)
from tfdata_ext._timeseries.times import Times

_EXTENSION = "pandas.period"
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# The capitals other than Y, Q and M are the names of before pandas 2.2.
_MONTHS = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_TICKS = {
    **dict.fromkeys(("h", "H"), ("s", 3600)),
    **dict.fromkeys(("min", "T"), ("s", 60)),
    **dict.fromkeys(("s", "S"), ("s", 1)),
    **dict.fromkeys(("ms", "L"), ("ms", 1)),
    **dict.fromkeys(("us", "U"), ("us", 1)),
    **dict.fromkeys(("ns", "N"), ("ns", 1)),
}
_FREQUENCY = re.compile(
    rf"(\d*)({'|'.join([*_MONTHS, 'W', 'B', 'D', *_TICKS])})"
    rf"(?:-({'|'.join(_MONTH_NAMES + _DAY_NAMES)}))?"
)


@dataclasses.dataclass(frozen=True)
class Periods:
    """The type of a column of periods.

    Attributes:
        frequency: Such as "M", "Q-MAR" or "15min".
        extension: The Arrow type, which exists only once pandas has registered it.
    """

    frequency: str
    extension: pa.DataType | None = dataclasses.field(default=None, compare=False)

    def restore(self, table: pa.Table, name: str) -> pa.Table:
        """The table with this column of numbers as periods again, for `to_pandas` too."""
        if self.extension is not None:
            column = self.extension.wrap_array(table[name])
            return table.set_column(table.column_names.index(name), name, column)
        described = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
        dtype = {"pandas_type": "object", "numpy_type": f"period[{self.frequency}]"}
        described["columns"].append({"name": name, "field_name": name, "metadata": None, **dtype})
        return table.replace_schema_metadata({"pandas": json.dumps(described)})


def _stored_periods(schema: pa.Schema, name: str) -> Periods | None:
    field = schema.field(name)
    arrow = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if getattr(arrow, "extension_name", None) == _EXTENSION:
        return Periods(json.loads(arrow.__arrow_ext_serialize__())["freq"], arrow)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == _EXTENSION.encode():
        return Periods(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    for column in (schema.pandas_metadata or {}).get("columns", []) if arrow == pa.int64() else []:
        dtype = re.fullmatch(r"period\[(.+)\]", str(column.get("numpy_type")))
        if dtype and column.get("field_name") == name:
            return Periods(dtype[1])
    return None


def _parts(name: str, frequency: str) -> tuple[int, str, str]:
    """The multiple, the unit, and the month or weekday that ends a period."""
    parts = _FREQUENCY.fullmatch(frequency)
    if parts is None:
        raise ValueError(
            f'"{name}" holds periods of the unknown frequency {frequency!r:.100}. Store their '
            "starts, as by Series.dt.to_timestamp()."
        )
    return int(parts[1] or 1), parts[2], parts[3] or ("SUN" if parts[2] == "W" else "DEC")


def periods_of(schema: Schema, name: str) -> Periods | None:
    """None unless the column holds periods, which must then be alike in all files."""
    found: dict[Any, tuple[str, str, Periods | None]] = {}
    for variant in schema.variants:
        if name in variant.columns and variant.schema.field(name).type != pa.null():
            periods = _stored_periods(variant.schema, name)
            if periods is None:
                found[None] = ("no periods", variant.path, None)
            else:
                count, unit, end = _parts(name, periods.frequency)
                meaning = (count, _MONTHS.get(unit) or _TICKS.get(unit) or unit, end)
                found[meaning] = (f"periods of {periods.frequency}", variant.path, periods)
    if len(found) > 1:
        first, second = (f"{kind} in {path}" for kind, path, _ in list(found.values())[:2])
        raise ValueError(f'"{name}" holds {first} but {second}. Store it as one type.')
    return next((periods for _, _, periods in found.values()), None)


class PeriodTimes(Times):
    """Each period stands for the time at which it starts.

    Attributes:
        unit: The frequency without its multiple, such as "M".
        months: The length of that unit, if that is some months. Else 0.
        nanoseconds: Its length, if that is fixed. Else 0.
        mean_ticks: Its mean length in the units of `values`.
    """

    def __init__(self, name: str, column: pa.ChunkedArray, periods: Periods) -> None:
        self.name, self._frequency = name, periods.frequency
        self._count, self.unit, self._end = _parts(name, periods.frequency)
        self.type = pa.timestamp(_TICKS[self.unit][0]) if self.unit in _TICKS else pa.date32()
        self.months = _MONTHS.get(self.unit, 0)
        self.mean_ticks = float(self.starts_of(4800) - self.starts_of(0)) / 4800
        is_fixed = not self.months and self.unit != "B"
        self.nanoseconds = is_fixed * int(self.mean_ticks) * self.tick
        self._numbers = column.to_numpy()
        self.values = self.starts_of(self._numbers)

    def starts_of(self, numbers: Any) -> Any:
        if self.unit in _TICKS:
            return numbers * _TICKS[self.unit][1]
        if self.unit in _MONTHS:  # A fiscal year has the number of the year that it ends in.
            months = numbers * _MONTHS[self.unit] + _MONTH_NAMES.index(self._end) - 11
            return first_days(months)
        if self.unit == "W":
            return numbers * 7 + _DAY_NAMES.index(self._end) - 10
        if self.unit == "B":
            return days_of_business(numbers)
        return numbers

    def numbers_of(self, starts: np.ndarray) -> np.ndarray:
        if self.months:
            return (months_of(starts) - _MONTH_NAMES.index(self._end) + 11) // self.months
        if self.unit == "B":
            return business_days_of(starts)
        return (starts - self.starts_of(0)) // int(self.mean_ticks)

    def as_stored(self, values: np.ndarray) -> pa.Array:
        return pa.array(self.numbers_of(values))

    def _as_datetime(self, ticks: Any) -> np.datetime64:
        return np.datetime64(int(ticks), getattr(self.type, "unit", "D"))

    def shown(self, column: pa.ChunkedArray, row: int) -> str:
        return str(self._as_datetime(self.values[row]))

    def gaps(self, max_gap: Any, order: np.ndarray | slice) -> np.ndarray:
        if is_number(max_gap):
            return Times(self.name, pa.array(self._numbers)).gaps(max_gap, order)
        return super().gaps(max_gap, order)

    @property
    def _advice(self) -> str:
        return f'"{self.name}" holds periods of {self._frequency}. Pass a pandas.Period'

    def _number(self, argument: str, value: Any, rounds_up: bool) -> float:
        if is_number(value):
            return self._numbered(f"{argument} has the number {value}", value)
        is_fiscal = self.months and self._end != "DEC"
        if is_fiscal and isinstance(value, str) and re.fullmatch(r"\d{4}(-?Q\d)?", value):
            raise ValueError(
                f"{argument} has {value!r}, which may be of the fiscal or the calendar year: "
                f"{self._advice} or a date."
            )
        return super()._number(argument, value, rounds_up)

    def bound(self, argument: str, value: Any) -> float:
        bound = super().bound(argument, value)
        if is_number(value):
            return bound
        # Rounded up, a time within the last tick of a period would pass for the next one's start.
        floor = self.floor(argument, value)
        last = self._numbers + self._count - 1
        ends = self.starts_of(last) + 1 if self.unit == "B" else self.starts_of(last + 1)
        if len(cut := np.flatnonzero((self.values < bound) & (floor < ends))):
            start, end = (self._as_datetime(own[cut[0]]) for own in (self.values, ends))
            raise ValueError(
                f"{argument} has {value!r}, which lies inside a period: {self._advice}, or a time "
                f'at which one starts, such as "{start}" or "{end}".'
            )
        return bound

    def _numbered(self, given: str, number: Any) -> float:
        """A number is taken for a period's own only where it can be nothing else."""
        low, high = self._numbers.min(), self._numbers.max() + self._count
        first, last = (
            self._as_datetime(self.starts_of(own)).astype("M8[Y]") for own in (low, high)
        )
        is_year = first.astype(int) - 1 <= number - 1970 <= last.astype(int) + 1
        if is_year or not low <= number <= high or number != int(number):
            raise TypeError(
                f"{given}, which is ambiguous: {self._advice}, a date, or text such as "
                f'"{last}-01-01".'
            )
        start = self.starts_of(int(number))
        shown = self._as_datetime(start)
        warn(f"{given}, which is read as the period from {shown}: {self._advice}.")
        return int(start)
