"""Which columns of two tables are compared, and in what types."""

import dataclasses
import datetime
import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.arrow_types import Level
from tfdata_ext._columns.leaves import Leaf, zero_of
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._tables.named_tables import SideRows
from tfdata_ext._tables.relations import Clock, KeyColumn, Probe, Relation
from tfdata_ext._tables.subsets import HASHING

TEXT, NUMBER = "text", "a number"
_UNITS = {10**9: "s", 10**6: "ms", 10**3: "us", 1: "ns"}
Names = str | list[str] | dict[str, str]


def checked_names(argument: str, names: Any, takes_several: bool) -> Any:
    """A name, a dict from this table's names to the side table's, or a list of names."""
    if isinstance(names, Mapping):
        names = dict(names)
    elif isinstance(names, list | tuple):
        names = list(names)
    given = [*names, *names.values()] if isinstance(names, dict) else names
    if not all(isinstance(own, str) for own in (given if isinstance(given, list) else [given])):
        raise TypeError(
            f"{argument} must be a column's name{', a list of names' * takes_several} or a dict "
            f"from this table's name to the side table's, got {names!r:.200}."
        )
    if not isinstance(names, str) and (not names or (len(names) > 1 and not takes_several)):
        wanted = "at least one column" if takes_several else "one column"
        raise ValueError(f"{argument} must name {wanted}, got {names!r:.200}.")
    if isinstance(names, list) and len(set(names)) < len(names):
        raise ValueError(f"{argument} must name each column once, got {names!r:.200}.")
    return names


def pairs_of(names: Names | None) -> list[tuple[str, str]]:
    """This table's name and the side table's."""
    if isinstance(names, dict):
        return list(names.items())
    return [(own, own) for own in ([names] if isinstance(names, str) else names or [])]


def _nanoseconds(span: Any) -> int | None:
    """None for what is no span of time."""
    if hasattr(span, "to_timedelta64"):  # Of pandas, and finer than Python's.
        span = span.to_timedelta64()
    if isinstance(span, datetime.timedelta):
        return span // datetime.timedelta(microseconds=1) * 1000
    if not isinstance(span, np.timedelta64):
        return None
    unit, step = np.datetime_data(span.dtype)
    if np.isnat(span) or unit not in ("W", "D", "h", "m", "s", "ms", "us", "ns"):
        raise ValueError(f"max_age must be of a fixed length, such as days, got {span!r}.")
    tick = int(np.array(1, f"m8[{unit}]").astype("m8[ns]").astype(np.int64))
    return int(span.astype(np.int64)) * step * tick


def checked_max_age(max_age: Any) -> Any:
    if max_age is None:
        return None
    size: Any = _nanoseconds(max_age)
    if size is None:
        if isinstance(max_age, bool) or not isinstance(max_age, numbers.Real):
            raise TypeError(f"max_age must be a timedelta or a number, got {max_age!r:.200}.")
        size = max_age = max_age.item() if isinstance(max_age, np.generic) else max_age
    if not 0 <= size < math.inf:
        raise ValueError(f"max_age must be finite and at least 0, got {max_age!r}.")
    return max_age


def kind_of(arrow: pa.DataType) -> str | None:
    """Only values of one kind compare. None for a column of nothing but nulls."""
    if pa.types.is_timestamp(arrow):
        return "a time with a zone" if arrow.tz else "a time with no zone"
    kinds = {
        pa.types.is_null: None,
        pa.types.is_date: "a date",
        pa.types.is_time: "a time of day",
        pa.types.is_duration: "a duration",
        arrow_types.is_string: TEXT,
        arrow_types.is_binary: TEXT,
    }
    return next((kind for is_kind, kind in kinds.items() if is_kind(arrow)), NUMBER)


def tick_of(arrow: pa.DataType) -> int | None:
    return arrow_types.tick_nanoseconds(arrow) if pa.types.is_temporal(arrow) else None


@dataclasses.dataclass(frozen=True)
class Compared:
    """A column of one side. `table` says which, for messages."""

    name: str
    table: str
    arrow: pa.DataType
    path: ColumnPath = ()
    levels: tuple[Level, ...] = ()
    is_uuid: bool = False

    @classmethod
    def of(cls, reader: str, planner: Planner, name: str, table: str) -> "Compared":
        try:
            path, scalar, levels = planner.values_of("The key or time", name)
        except ValueError as error:
            raise ValueError(f'{reader} needs "{name}" in {table}. {error}') from None
        stored = (own.describe(name) for own in planner.schema.variants if name in own.columns)
        is_uuid = any("uuid" in own or own == "fixed_size_binary[16]" for own in stored)
        return cls(name, table, scalar.arrow, path, levels, is_uuid)

    @classmethod
    def of_times(cls, name: str, table: str, times: TimeType) -> "Compared":
        """Of a request, as is the next."""
        unit = _UNITS.get(times.tick_nanoseconds, "s")
        if times.kind == "date":
            return cls(name, table, pa.date64() if unit == "ms" else pa.date32())
        if times.kind == "time":
            return cls(name, table, (pa.time32 if unit in ("s", "ms") else pa.time64)(unit))
        is_span = times.kind == "duration"
        return cls(name, table, pa.duration(unit) if is_span else pa.timestamp(unit, times.zone))

    @classmethod
    def of_dtype(cls, name: str, table: str, dtype: tf.DType | None) -> "Compared":
        if dtype is None:
            return cls(name, table, pa.null())
        others = {tf.string: pa.binary(), tf.bfloat16: pa.float32()}
        return cls(name, table, others.get(dtype) or pa.from_numpy_dtype(dtype.as_numpy_dtype))

    def __str__(self) -> str:
        return f'"{self.name}" of {self.table} is {"a UUID" if self.is_uuid else self.arrow}'

    @property
    def is_real(self) -> bool:
        return pa.types.is_floating(self.arrow) or pa.types.is_decimal(self.arrow)

    def leaf(self, dtype: tf.DType) -> Leaf:
        return Leaf(self.name, self.path, dtype, self.levels, fill=zero_of(dtype))


def common_kind(reader: str, own: Compared, side: Compared) -> str | None:
    kinds = {kind_of(own.arrow), kind_of(side.arrow)} - {None}
    is_spelled = (own.is_uuid or side.is_uuid) and pa.string() in (own.arrow, side.arrow)
    if len(kinds) > 1 or is_spelled:
        guess = ", and a guess could leak the future" * (not kinds & {TEXT, NUMBER})
        raise ValueError(
            f"{reader} cannot compare its columns: {own}, but {side}{guess}. "
            "Store both as one type."
        )
    return kinds.pop() if kinds else None


def _key_columns(column: Compared, kind: str | None, has_decimals: bool) -> list[KeyColumn]:
    dtype = tf.uint64 if column.arrow == pa.uint64() else tf.float64 if column.is_real else tf.int64
    if not has_decimals:
        return [KeyColumn(column.leaf(tf.string if kind == TEXT else dtype), tick_of(column.arrow))]
    # A decimal may have more digits than a float64. The hash of them all tells such apart.
    digits = dataclasses.replace(column.leaf(tf.int64), coding=HASHING)
    return [KeyColumn(column.leaf(tf.float64)), KeyColumn(digits)]


def clock_of(reader: str, own: Compared, side: Compared, max_age: Any) -> Clock:
    kind = common_kind(reader, own, side)
    if kind == TEXT or pa.bool_() in (own.arrow, side.arrow):
        raise ValueError(
            f"{reader} needs times or numbers as its time, but {own} and {side}. Parse text first, "
            "as by pyarrow.compute.strptime or pandas.to_datetime."
        )
    span = _nanoseconds(max_age)
    if kind and max_age is not None and (span is None) != (kind == NUMBER):
        wanted = "a number in their units" if kind == NUMBER else "a datetime.timedelta"
        raise ValueError(f"{reader} has max_age={max_age!r}, but {own} and {side}. Pass {wanted}.")
    if max_age is not None and span is not None:
        max_age = span
    if own.is_real or side.is_real:
        return Clock(is_real=True, max_age=None if max_age is None else float(max_age))
    ticks = tick_of(own.arrow), tick_of(side.arrow)
    row_tick, event_tick = ticks[0] or ticks[1] or 1, ticks[1] or ticks[0] or 1
    unit = math.gcd(row_tick, event_tick)
    return Clock(
        row_tick=row_tick // unit,
        event_tick=event_tick // unit,
        age_unit=unit / 10**9 if any(ticks) else 1.0,
        max_age=None if max_age is None else min(int(max_age // unit), INT64_MAX),
    )


def check_single(reader: str, columns: list[Compared]) -> None:
    for column in columns:
        if column.levels:
            raise ValueError(
                f'{reader} needs single values, and "{column.name}" of {column.table} holds lists. '
                "Store a row for each item."
            )


def _check_lists(reader: str, own: list[Compared], side: list[Compared], size: int | None) -> None:
    check_single(reader, side if size is None else own + side)
    if len({column.levels for column in own} - {()}) > 1:
        raise ValueError(
            f"{reader} pairs the items of {[column.name for column in own if column.levels]}, "
            "which are lists of other shapes. Store them as one list of structs."
        )


def relation_of(
    reader: str,
    planner: Planner,
    side: SideRows,
    *,
    key: Names,
    time: Names | None,
    max_age: Any,
    size: int | None = None,
) -> Relation:
    """How the rows of the planner's table find theirs in `side`."""
    here = getattr(planner.axis, "table", "the source")
    pairs = [
        (
            Compared.of(reader, planner, own, here),
            Compared.of(reader, Planner(side.table.schema), other, str(side)),
        )
        for own, other in pairs_of(key) + pairs_of(time)
    ]
    _check_lists(reader, [own for own, _ in pairs], [other for _, other in pairs], size)
    clock = None
    times: list[Leaf | None] = [None, None]
    if time is not None:
        own, other = pairs.pop()
        clock = clock_of(reader, own, other, max_age)
        times = [column.leaf(tf.float64 if clock.is_real else tf.int64) for column in (own, other)]
    keys: list[list[KeyColumn]] = [[], []]
    for pair in pairs:
        kind = common_kind(reader, *pair)
        has_decimals = any(pa.types.is_decimal(column.arrow) for column in pair)
        for columns, column in zip(keys, pair, strict=True):
            columns += _key_columns(column, kind, has_decimals)
    own_probe, side_probe = (Probe(tuple(key), time) for key, time in zip(keys, times, strict=True))
    return Relation(reader, side, own_probe, side_probe, clock, size)
