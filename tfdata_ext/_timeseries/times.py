"""A time column as sortable numbers, and users' times in the same units."""

import datetime
import decimal
import numbers
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.errors import warn
from tfdata_ext._columns import arrow_types

_MICROSECOND = datetime.timedelta(microseconds=1)
# Largest unit first and padded with zeros, as in "2024-01-31 09:00", "2024Q1" or "09:00".
_SORTS_AS_TIME = r"^(\d{4}([-/.]?\d\d)*([T ]\d\d[^AaPp]*)?|\d{4}-?(Q\d|W\d\d)|\d\d:[^AaPp]*)$"


def _duration_nanoseconds(value: Any) -> int | None:
    if isinstance(value, np.timedelta64):
        if np.datetime_data(value.dtype)[0] in "YM":
            raise ValueError(
                f"{value!r} has no fixed length. Pass the longest, such as timedelta(days=31)."
            )
        return int(value.astype("m8[ns]").astype(np.int64))
    if isinstance(value, datetime.timedelta):
        return int(value // _MICROSECOND) * 1000 + getattr(value, "nanoseconds", 0)
    return None


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, numbers.Real | decimal.Decimal)
    return is_real and not isinstance(value, bool | np.timedelta64)


def _first_text(texts: pa.Array) -> str:
    return texts[0].as_buffer().to_pybytes().decode(errors="replace")


def _warn_unless_sortable(name: str, texts: pa.Array) -> None:
    odd = texts.filter(pc.invert(pc.match_substring_regex(texts, _SORTS_AS_TIME)))
    if len(odd):
        warn(
            f'time="{name}" is text such as {_first_text(odd)!r:.100}, which is '
            "sorted by its characters and may not be in time order. Parse it first, as by "
            "pandas.to_datetime or pyarrow.compute.strptime."
        )


class Times:
    """`values` sorts as the column does, which has no nulls."""

    def __init__(self, name: str, column: pa.ChunkedArray) -> None:
        self._name = name
        self._type = column.type
        self._texts = None
        if pa.types.is_temporal(column.type):
            storage = pa.int32() if column.type.bit_width == 32 else pa.int64()
            self.values = column.cast(storage).to_numpy().astype(np.int64, copy=False)
        elif pa.types.is_integer(column.type):
            self.values = column.cast(
                pa.uint64() if column.type == pa.uint64() else pa.int64()
            ).to_numpy()
        elif pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            self.values = column.cast(pa.float64()).to_numpy()
        elif arrow_types.is_string(column.type):
            texts = column.unique()
            self._texts = texts.take(pc.sort_indices(texts))
            self.values = pc.index_in(column, self._texts).to_numpy()
            _warn_unless_sortable(name, self._texts)
        else:
            raise ValueError(f'time="{name}" is {column.type}. Pass a column of times or numbers.')

    def gap(self, max_gap: Any) -> float:
        """`max_gap` in the units of `values`."""
        is_temporal = pa.types.is_temporal(self._type)
        nanoseconds = _duration_nanoseconds(max_gap)
        if self._texts is not None:
            raise ValueError(
                f'max_gap needs times or numbers, and "{self._name}" is text. Parse it first, as '
                "by pyarrow.compute.strptime."
            )
        if nanoseconds is None if is_temporal else not _is_number(max_gap):
            raise TypeError(
                f"max_gap must be a {'timedelta' if is_temporal else 'number'}, as "
                f'"{self._name}" is {self._type}, got {max_gap!r}.'
            )
        if not (max_gap if nanoseconds is None else nanoseconds) > 0:
            raise ValueError(f"max_gap must be positive, got {max_gap!r}.")
        if nanoseconds is None:
            return max_gap if isinstance(max_gap, int) else float(max_gap)
        return nanoseconds // arrow_types.tick_nanoseconds(self._type)

    def bound(self, value: Any) -> float:
        """A number that exactly the values before `value` are less than."""
        if self._texts is not None:
            return self._texts_before(value)
        if not pa.types.is_temporal(self._type) and _is_number(value):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        nanoseconds = self._nanoseconds(value) if pa.types.is_temporal(self._type) else None
        if nanoseconds is None:
            raise TypeError(
                f'label_range must hold values of "{self._name}", which is {self._type}, '
                f"got {value!r}."
            )
        return -(-nanoseconds // arrow_types.tick_nanoseconds(self._type))

    def _texts_before(self, value: Any) -> int:
        assert self._texts is not None
        example = _first_text(self._texts)
        advice = f'Write it as "{self._name}" does, such as {example!r:.100}, or parse the column.'
        if not isinstance(value, str):
            raise TypeError(f"label_range must hold text, got {value!r}. {advice}")
        form, own_form = (re.sub(r"\d", "0", text) for text in (value, example))
        if not own_form.startswith(form):
            warn(f"label_range has {value!r}, which is compared as text. {advice}")
        return pc.sum(pc.less(self._texts, value), min_count=0).as_py()

    def _nanoseconds(self, value: Any) -> int | None:
        if isinstance(value, pa.Scalar):
            value = value.as_py()
        if pa.types.is_duration(self._type):
            return _duration_nanoseconds(value)
        if pa.types.is_time(self._type):
            is_time = isinstance(value, datetime.time)
            return pa.scalar(value, pa.time64("ns")).value if is_time else None
        extra = getattr(value, "nanosecond", 0)
        if isinstance(value, np.datetime64):
            whole = value.astype("M8[us]")
            value, extra = whole.item(), _duration_nanoseconds(value - whole)
        elif isinstance(value, str):
            try:
                value = datetime.datetime.fromisoformat(value)
            except ValueError:
                raise ValueError(f'label_range has {value!r}. Write it as "2024-01-31".') from None
        if not isinstance(value, datetime.date) or value != value:  # NaT is a datetime.
            return None
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        return self._microseconds(value) * 1000 + extra

    def _microseconds(self, moment: datetime.datetime) -> int:
        zone = getattr(self._type, "tz", None)
        if moment.tzinfo is not None and zone is None:
            raise ValueError(
                f'label_range has {moment}, with a time zone, and "{self._name}" has none. '
                "Pass a time with no zone."
            )
        stamp = pa.scalar(moment, pa.timestamp("us"))
        if moment.tzinfo is None and zone is not None:
            stamp = pc.assume_timezone(stamp, zone, ambiguous="earliest", nonexistent="latest")
        return stamp.value
