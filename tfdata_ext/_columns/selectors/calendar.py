"""Calendar: the hour, the weekday and other fields of a time."""

import dataclasses
import functools
import math
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import checks, zones
from tfdata_ext._columns import arrow_types, date_ops
from tfdata_ext._columns.date_ops import DAY_SECONDS, first_day, month_of, year_of
from tfdata_ext._columns.leaves import Derivation, Leaf, Output
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.raw_columns import RawColumn, checked, filled
from tfdata_ext._columns.requests import Request
from tfdata_ext._columns.selector import Selector, Slot, check_holds_fractions, checked_name
from tfdata_ext._columns.selectors.column import Column
from tfdata_ext._columns.serving import Server, Step, constant, reading
from tfdata_ext._columns.survey import Survey
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._columns.written_times import checked_times, may_be_written_times

# The least and the greatest value of each.
_FIELDS = {
    "minute": (0, 59),
    "hour": (0, 23),
    "weekday": (0, 6),
    "day": (1, 31),
    "day_of_year": (1, 366),
    "week": (1, 53),
    "month": (1, 12),
    "quarter": (1, 4),
    "year": (0, 9999),
}
_WRITTEN = TimeType("written")
_BILLION = 10**9


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalendarLeaf(Leaf):
    """Of a time series' own time, which the rows that `freq` adds have too."""

    field: str
    # "sin" or "cos" for a place in the field's cycle.
    wave: str | None
    tz: str | None

    def of_clocks(self, arrow: pa.DataType) -> Leaf:
        """A leaf that the kernels compute from times with no zone, in its widest dtype."""
        tick = arrow_types.tick_nanoseconds(arrow)
        derivation = _Reckoning(self.field, self.wave, tick, is_text=False, zone=None)
        dtype = tf.float64 if self.wave else tf.int64
        return Leaf(self.label, (self.label,), dtype, derivation=derivation)


@dataclasses.dataclass(frozen=True)
class _Reckoning(Derivation):
    kind = "calendar"
    field: str
    wave: str | None
    tick_nanoseconds: int
    is_text: bool
    zone: str | None

    def message(self) -> dict[str, Any]:
        message = super().message() | {"zone": None}
        if self.zone is None:
            return message
        zone = zones.zone_named(self.zone)
        return message | {"changes": zone.changes.tolist(), "offsets": zone.offsets.tolist()}


@dataclasses.dataclass
class Calendar(Selector):
    """A field of each row's time, by the clock of its zone, as `int64`.

    Args:
        field: "minute", "hour", "weekday" (Monday is 0), "day", "day_of_year", "week" (ISO),
            "month", "quarter" or "year".
        cyclic: Gives a sine and a cosine, `float32 [..., 2]`, which take two places in a `Stack`.
        of: A column of timestamps, dates or ISO text. In a time series it defaults to `time`.
        tz: A zone such as "Europe/Oslo", in place of the column's. With it, a timestamp that has
            no zone is taken as UTC.

    Example:
        >>> table = pa.table({"at": ["2024-01-31 09:00Z", "2024-07-31 09:00Z"]})
        >>> hour = tfe.Calendar("hour", of="at", tz="Europe/Oslo")
        >>> [int(own) for own in tfe.ArrowDataset(table, hour)]
        [10, 11]
    """

    field: str
    _: dataclasses.KW_ONLY
    cyclic: bool = False
    of: str | None = None
    tz: Any = None

    _learned = ("_time",)
    _time = None  # type: TimeType | None

    def __post_init__(self) -> None:
        if not isinstance(self.field, str) or self.field not in _FIELDS:
            raise ValueError(f"field must be one of {tuple(_FIELDS)}, got {self.field!r:.200}.")
        self.cyclic = checks.flag("cyclic", self.cyclic)
        if self.cyclic and self.field == "year":
            raise ValueError('"year" has no cycle. Leave out cyclic=True, or pass "day_of_year".')
        self.of = None if self.of is None else checked_name(self.of)
        self.tz = self._checked_zone(self.tz)

    def _label(self) -> str:
        of = "" if self.of is None else f', of="{self.of}"'
        return f'Calendar("{self.field}"{of})'

    def _checked_zone(self, tz: Any) -> str | None:
        try:
            return zones.checked_zone(tz)
        except ValueError as error:
            raise ValueError(f"{self._label()}: {error}") from None

    def _column(self) -> str:
        if self.of is None:
            raise ValueError(
                f"{self._label()} needs a column of times: pass of=, or in a TimeseriesDataset "
                "pass time=."
            )
        return self.of

    def _key(self) -> str:
        return self.field

    def _filled_column(self) -> str | None:
        return self.of

    def _check_stacked(self, dtype: tf.DType) -> None:
        if self.cyclic:
            check_holds_fractions(self, dtype)

    def _slot(self, slot: Slot | None) -> Slot:
        slot = slot or Slot(tf.float32 if self.cyclic else tf.int64)
        greatest = _FIELDS[self.field][1]
        if slot.dtype.is_bool or (slot.dtype.is_integer and slot.dtype.max < greatest):
            raise ValueError(
                f"{self._label()} reaches {greatest}, which a Stack of {slot.dtype.name} cannot "
                "hold. Pass dtype=tf.int64."
            )
        return slot if slot.null_id is None else Slot(slot.dtype, fill=slot.null_id)

    def _checked_type(self, time: TimeType | None, stored: Any) -> TimeType:
        is_on_clock = self.field in ("minute", "hour")
        if time is None or time.kind == "duration" or (time.kind == "time" and not is_on_clock):
            raise ValueError(
                f'{self._label()} needs dates or timestamps, and "{self.of}" is {stored}. '
                "Convert it first, as by pyarrow.compute.cast or strptime."
            )
        return time

    def _stored_type(self, planner: Planner) -> TimeType:
        path, scalar, _ = planner.values_of("Calendar", self._column())
        if scalar == arrow_types.NULL:
            return _WRITTEN
        if not may_be_written_times(scalar.arrow):
            return self._checked_type(TimeType.of(scalar.arrow), scalar.arrow)
        if len(first := planner.schema.first_value(path)):
            checked_times("Calendar", self._column(), first)
        return _WRITTEN

    def _zone_of(self, time: TimeType, seen_zone: str | None = None) -> str | None:
        if time.kind in ("date", "time"):
            return None
        return self._checked_zone(self.tz or seen_zone or time.zone)

    def _plan(self, planner: Planner, slot: Slot | None) -> Output:
        waves, axis = ("sin", "cos") if self.cyclic else (None,), planner.axis
        if axis.time is not None and self.of in (None, axis.time):
            dtype = slot.dtype if slot else self._slot(None).dtype
            label, tz = f'Calendar("{self.field}")', self.tz
            series = (
                CalendarLeaf(label, (), dtype, field=self.field, wave=w, tz=tz) for w in waves
            )
            return Output(tuple(series), is_stack=self.cyclic)
        slot, time = self._slot(slot), self._stored_type(planner)
        path, scalar, levels = planner.values_of("Calendar", self._column())
        if self.cyclic and levels:
            raise ValueError(
                f'cyclic=True takes one time a row, and "{self.of}" holds lists. Leave it out.'
            )
        column = Column(self._column(), dtype=slot.dtype, fill=slot.fill)
        leaf = column._leaf(planner, path, arrow_types.NULL, levels)
        how = time.tick_nanoseconds, scalar.arrow == pa.string(), self._zone_of(time)
        leaves = (
            dataclasses.replace(leaf, derivation=_Reckoning(self.field, w, *how)) for w in waves
        )
        return Output(tuple(leaves), is_stack=self.cyclic)

    def _adapted(self, survey: Survey) -> "Calendar":
        adapted = dataclasses.replace(self)
        adapted._time = self._time or (self._stored_type(survey.planner) if self.of else None)
        return adapted

    def _serve(self, server: Server, slot: Slot | None) -> Step:
        name, own = self._column(), self._slot(slot)
        fill = 0 if own.fill is None and server.fill_nulls else own.fill

        def convert(time: TimeType, part: Any, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
            result = part(*_place(self.field, self._clocks(time, values, is_null)))
            if fill is None and not own.dtype.is_floating:
                message = f'Column "{name}" has a null. Pass fill_nulls=True.'
                return checked(tf.cast(result, own.dtype), ~is_null, message)
            null = constant(f'The fill of "{name}"', fill, own.dtype)
            return filled(name, own.dtype, null, result, is_null)

        def encode(raw: RawColumn) -> list[Any]:
            time, first = self._given_type(raw), _FIELDS[self.field][0]
            parts = (_sine, _cosine) if self.cyclic else (lambda index, _: first + index,)
            return [
                raw.converted(functools.partial(convert, time, p), fill is not None) for p in parts
            ]

        step = reading(name, slot or (own if self.cyclic else None), encode)

        def serve(request: Request) -> Any:
            places = step(request)
            return places[0] if not self.cyclic else places if slot else tf.stack(places, axis=-1)

        return serve

    def _given_type(self, raw: RawColumn) -> TimeType:
        dtype = raw.values.dtype
        if raw.time is None and (dtype == tf.string or raw.is_all_null):
            return _WRITTEN
        if raw.time is None and dtype.is_integer and self._time is None:
            raise ValueError(
                f'Column "{raw.name}" is {dtype.name}, and {self._label()} does not know its unit '
                "or zone. Call columns = tfe.adapt(columns, source), and use what it returns."
            )
        return self._checked_type(
            raw.time or (self._time if dtype.is_integer else None), dtype.name
        )

    def _clocks(self, time: TimeType, values: tf.Tensor, is_null: tf.Tensor) -> tf.Tensor:
        """Seconds by the clock that the model was trained on, whatever zone a request is in."""
        zone = self._zone_of(time, self._time.zone if self._time else None)
        if time.kind == "written":
            texts = values if values.dtype == tf.string else tf.strings.as_string(values)
            return date_ops.written_clocks(self._column(), tf.where(is_null, "1970", texts), zone)
        ticks, tick = tf.cast(values, tf.int64), time.tick_nanoseconds
        seconds = ticks * (tick // _BILLION) if tick > _BILLION else ticks // (_BILLION // tick)
        return seconds if zone is None else date_ops.clocks_in(zone, seconds)


def _place(field: str, clocks: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """The field's index from 0, and how many values it takes in that day, month or year."""
    day = clocks // DAY_SECONDS
    if field == "minute":
        return clocks // 60 % 60, 60
    if field == "hour":
        return clocks // 3600 % 24, 24
    if field == "weekday":
        return (day + 3) % 7, 7
    if field == "week":  # It is in the year of its Thursday.
        thursday = day - (day + 3) % 7 + 3
        year = year_of(thursday)
        earlier = (thursday - first_day(year)) // 7
        return earlier, earlier + 1 + (first_day(year + 1) - 1 - thursday) // 7
    year = year_of(day)
    if field == "year":
        return year, 1
    if field == "day_of_year":
        return day - first_day(year), first_day(year + 1) - first_day(year)
    month = month_of(day, year)
    if field == "day":
        return day - first_day(year, month), first_day(year, month + 1) - first_day(year, month)
    return (month - 1, 12) if field == "month" else ((month - 1) // 3, 4)


def _angle(index: tf.Tensor, cycle: Any) -> tf.Tensor:
    return 2 * math.pi * tf.cast(index, tf.float64) / tf.cast(cycle, tf.float64)


def _sine(index: tf.Tensor, cycle: Any) -> tf.Tensor:
    return tf.sin(_angle(index, cycle))


def _cosine(index: tf.Tensor, cycle: Any) -> tf.Tensor:
    return tf.cos(_angle(index, cycle))
