"""Keys and times in stock ops, by the rules of KeyNumbers and TimeSearch in the kernels."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._columns.raw_columns import RawColumn, exact_cast
from tfdata_ext._columns.time_type import TimeType
from tfdata_ext._related.matching import Compared
from tfdata_ext._tables.relations import Clock

_SECOND = 10**9
REQUEST = "the request"


def compared(raw: RawColumn, table: str) -> Compared:
    if raw.time is not None:
        return Compared.of_times(raw.name, table, raw.time)
    return Compared.of_dtype(raw.name, table, None if raw.is_all_null else raw.values.dtype)


def as_adapted(raw: RawColumn, seen: dict[str, TimeType] | None, name: str) -> RawColumn:
    """Integers count what they did in the column `name` that `adapt` saw."""
    if raw.time is None and raw.values.dtype.is_integer and seen and name in seen:
        return dataclasses.replace(raw, time=seen[name])
    return raw


def unknown_unit(reader: str, name: str) -> ValueError:
    return ValueError(
        f'{reader} got "{name}" as plain integers, and adapt has seen no unit for them. Call '
        "columns = tfe.adapt(columns, source) on the training data, or pass NumPy or Arrow times."
    )


def _number_texts(values: tf.Tensor) -> tf.Tensor:
    """The same for equal numbers of any type."""
    if not values.dtype.is_floating:
        return tf.strings.as_string(
            values if values.dtype == tf.uint64 else tf.cast(values, "int64")
        )
    reals = tf.cast(values, tf.float64) + 0.0
    is_whole = (reals == tf.floor(reals)) & (tf.abs(reals) <= 2.0**64)
    whole = tf.strings.as_string(tf.where(reals == 0, tf.zeros_like(reals), reals), precision=0)
    return tf.where(is_whole, whole, "~" + tf.strings.as_string(tf.bitcast(reals, tf.int64)))


def _value_texts(raw: RawColumn) -> tf.Tensor:
    if raw.values.dtype == tf.string:
        return raw.values
    if raw.time is None:
        return _number_texts(raw.values)
    ticks, tick = tf.cast(raw.values, tf.int64), raw.time.tick_nanoseconds
    per_second = max(_SECOND // tick, 1)
    parts = ticks // per_second * max(tick // _SECOND, 1), ticks % per_second * tick
    return tf.strings.join(list(map(tf.strings.as_string, parts)), ".")


def key_texts(key: list[RawColumn]) -> tuple[tf.Tensor, tf.Tensor]:
    """For columns of single values: a text for each key, and whether a part of it is null."""
    texts = list(map(_value_texts, key))
    sizes = [tf.strings.as_string(tf.strings.length(own)) for own in texts[:-1]]
    return tf.strings.join(sizes + texts, ":"), tf.reduce_any([own.is_null for own in key], axis=0)


def times_of(raw: RawColumn, clock: Clock) -> tf.Tensor:
    dtype = tf.float64 if clock.is_real else tf.int64
    if raw.is_all_null:
        return tf.zeros_like(raw.is_null, dtype)
    return exact_cast(raw.name, tf.where(raw.is_null, tf.zeros_like(raw.values), raw.values), dtype)


def _in_common_unit(times: tf.Tensor, tick: int) -> tf.Tensor:
    """A time that a finer unit cannot hold lies before or after all that it can."""
    limit = INT64_MAX // tick
    beyond = tf.sign(times) * INT64_MAX
    return times if tick == 1 else tf.where(tf.abs(times) > limit, beyond, times * tick)


def latest_event_times(times: tf.Tensor, clock: Clock) -> tf.Tensor:
    """In the events' unit: the latest that is at or before each time."""
    return times if clock.is_real else _in_common_unit(times, clock.row_tick) // clock.event_tick


def ages_of(times: tf.Tensor, event_times: tf.Tensor, clock: Clock) -> tf.Tensor:
    """In the unit of `max_age`, and negative for an event that is later."""
    if clock.is_real:
        return times - event_times
    own, other = (
        _in_common_unit(times, clock.row_tick),
        _in_common_unit(event_times, clock.event_tick),
    )
    ages, most = own - other, tf.constant(INT64_MAX, tf.int64)
    return tf.where((own > other) == (ages > 0), ages, tf.where(own > other, most, -most))


def is_recent(ages: tf.Tensor, clock: Clock) -> Any:
    return True if clock.max_age is None else ages <= tf.constant(clock.max_age, ages.dtype)
