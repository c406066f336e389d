"""Times that are stored as text."""

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._base.errors import warn
from tfdata_ext._timeseries.moments import Moment
from tfdata_ext._timeseries.times import Times

# Largest unit first and padded with zeros, as in "2024-01-31 09:00", "2024Q1" or "09:00".
_SORTS_AS_TIME = r"^(\d{4}([-/.]?\d\d)*([T ]\d\d[^AaPp]*)?|\d{4}-?(Q\d|W\d\d)|\d\d:[^AaPp]*)$"
# With no separator, only the digits show that the year is first, unlike in "31012024".
_COMPACT, _YEAR_AND_MONTH = r"^\d{6}", r"^(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])"
# What follows the time of day, such as "+01:00" or " CET".
_ZONE = r"(?:[T ]|^\d\d:)\d\d[\d:.,]*(?P<zone>.*)$"
_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)$"


def _first_text(texts: pa.Array) -> str:
    return texts[0].as_buffer().to_pybytes().decode(errors="replace")


def _unsortable(texts: pa.Array) -> pa.Array:
    """Those of the distinct texts that may be out of time order among the rest."""
    odd = texts.filter(pc.invert(pc.match_substring_regex(texts, _SORTS_AS_TIME)))
    if not len(odd):
        compact = texts.filter(pc.match_substring_regex(texts, _COMPACT))
        odd = compact.filter(pc.invert(pc.match_substring_regex(compact, _YEAR_AND_MONTH)))
    if len(odd):
        return odd
    zones = pc.struct_field(pc.extract_regex(texts, _ZONE), "zone").fill_null("")
    forms = pc.replace_substring_regex(texts, r"\d", "0")
    longest = max(forms.unique().to_pylist(), key=len)
    # A form that only stops early, such as a date among times, still sorts.
    beginnings = pa.array([longest[:end] for end in range(min(len(longest), 64))] + [longest])
    is_alike = pc.and_(pc.equal(zones, zones[0]), pc.is_in(forms, beginnings.cast(forms.type)))
    return texts.filter(pc.invert(is_alike))


class _SortedText(Times):
    """Text in the order of its characters."""

    def __init__(self, name: str, column: pa.ChunkedArray, texts: pa.Array) -> None:
        self._texts = texts.take(pc.sort_indices(texts))
        self.name, self.type, self.stored_type = name, column.type, column.type
        self.values = pc.index_in(column, self._texts).to_numpy()
        if len(odd := _unsortable(self._texts)):
            warn(
                f'time="{name}" is text such as {_first_text(odd)!r:.100}, which is '
                "sorted by its characters and may not be in time order. Parse it first, as by "
                "pandas.to_datetime or pyarrow.compute.strptime."
            )

    def gap(self, max_gap: Any) -> tuple[np.ndarray, float]:
        raise ValueError(
            f'max_gap needs times or numbers, and "{self.name}" is text. Parse it first, as '
            "by pyarrow.compute.strptime."
        )

    def exact(self, origin: Any) -> int | None:
        number = self.bound("origins", origin)
        return number if self._texts[number : number + 1].to_pylist() == [origin] else None

    def bound(self, argument: str, value: Any) -> int:
        example = _first_text(self._texts)
        advice = f'Write it as "{self.name}" does, such as {example!r:.100}, or parse the column.'
        if not isinstance(value, str):
            raise TypeError(f"{argument} must hold text, got {value!r}. {advice}")
        form, own_form = (re.sub(r"\d", "0", text) for text in (value, example))
        if not own_form.startswith(form):
            warn(f"{argument} has {value!r}, which is compared as text. {advice}")
        return pc.sum(pc.less(self._texts, value), min_count=0).as_py()


class _TextWithOffsets(Times):
    """ISO text whose offsets from UTC may differ from row to row."""

    def __init__(self, name: str, column: pa.ChunkedArray, instants: pa.ChunkedArray) -> None:
        super().__init__(name, instants)
        self._column, self.stored_type = column, column.type

    @functools.cached_property
    def _clocks(self) -> Times:
        """A user's time with no offset is on the clock that each row was written by."""
        clocks = pc.replace_substring_regex(self._column, _OFFSET, "")
        return Times(self.name, clocks.cast(pa.timestamp(self.type.unit)))

    def _is_on_clock(self, argument: str, value: Any) -> bool:
        moment = Moment.of(argument, value)
        return moment is not None and not moment.has_zone

    def is_before(self, value: Any) -> np.ndarray:
        is_on_clock = self._is_on_clock("label_range", value)
        return self._clocks.is_before(value) if is_on_clock else super().is_before(value)

    def is_among(self, origins: list[Any], rows: Any) -> tuple[np.ndarray, list[Any]]:
        on_clock = [own for own in origins if self._is_on_clock("origins", own)]
        is_among, absent = super().is_among([own for own in origins if own not in on_clock], rows)
        if not on_clock:
            return is_among, absent
        is_on_clock, also_absent = self._clocks.is_among(on_clock, rows)
        return is_among | is_on_clock, absent + also_absent


def text_times(name: str, column: pa.ChunkedArray) -> Times:
    texts = column.unique()
    for unit in ("us", "ns"):  # The first reaches further, and the second takes more digits.
        try:
            instants = texts.cast(pa.timestamp(unit, "UTC"))
        except pa.ArrowInvalid:
            continue
        return _TextWithOffsets(name, column, instants.take(pc.index_in(column, texts)))
    return _SortedText(name, column, texts)
