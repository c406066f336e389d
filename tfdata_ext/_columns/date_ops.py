"""Dates and clocks in stock ops, as `core/table/dates.h` has them. All are int64 from 1970."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import zones
from tfdata_ext._columns.raw_columns import checked
from tfdata_ext._columns.written_times import REWRITES

DAY_SECONDS = 86_400
_ISO = (
    r"^(\d{4})-(0[1-9]|1[0-2])-(\d\d)"
    r"(?:[T ]([01]\d|2[0-3])(?::([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?)?"
    r"(?:Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$"
)


def _ones(condition: Any) -> tf.Tensor:
    return tf.cast(condition, tf.int64)


def first_day(year: tf.Tensor, month: Any = 1) -> tf.Tensor:
    """Of a month from 1 to 13."""
    past = year - _ones(month <= 2)  # The year whose February came last.
    leap_days = past // 4 - past // 100 + past // 400 - 477
    return 365 * (year - 1970) + leap_days + (367 * month - 362) // 12 - 2 * _ones(month > 2)


def year_of(day: tf.Tensor) -> tf.Tensor:
    year = 1970 + (day + 2) * 400 // 146_097
    return year - _ones(day < first_day(year))


def month_of(day: tf.Tensor, year: tf.Tensor) -> tf.Tensor:
    month = (day - first_day(year)) // 31 + 1
    return month + _ones(day >= first_day(year, month + 1))


def clocks_in(zone_name: str, seconds: tf.Tensor) -> tf.Tensor:
    zone = zones.zone_named(zone_name)
    folded = zones.CYCLE_START + (seconds - zones.CYCLE_START) % zones.CYCLE_SECONDS
    # With a first change that every time has reached, the list is never empty.
    changes = tf.constant(np.append(-(2**63), zone.changes))
    passed = tf.searchsorted(changes, tf.reshape(tf.minimum(seconds, folded), [-1]), side="right")
    return seconds + tf.reshape(tf.gather(zone.offsets, passed - 1), tf.shape(seconds))


def written_clocks(name: str, texts: tf.Tensor, zone_name: str | None) -> tf.Tensor:
    """What the clock shows, in the zone or else as it is written. A zone moves no mere date."""
    iso = texts
    for form, rewritten in REWRITES:
        iso = tf.strings.regex_replace(iso, form, rewritten, replace_global=False)
    message = f'Column "{name}" has a value that Calendar cannot read as a time:'
    iso = checked(iso, tf.strings.regex_full_match(iso, _ISO), message, texts)

    def number(parts: str) -> tf.Tensor:
        return tf.strings.to_number(tf.strings.regex_replace(iso, _ISO, parts), tf.int64)

    year, month, day, hour, minute, second = (number(rf"0\{group}") for group in range(1, 7))
    days = first_day(year, month) + day - 1
    days = checked(days, (day > 0) & (days < first_day(year, month + 1)), message, texts)
    clocks = days * DAY_SECONDS + hour * 3600 + minute * 60 + second
    if zone_name is None:
        return clocks
    offsets = number(r"\71") * (number(r"0\8") * 3600 + number(r"0\9") * 60)
    return tf.where(tf.strings.length(iso) > 10, clocks_in(zone_name, clocks - offsets), clocks)
