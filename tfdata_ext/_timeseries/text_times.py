"""Text that is not read as times, but sorts as they do, such as "2024Q1" or "09:00"."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._columns.written_times import checked_times
from tfdata_ext._timeseries.times import Times

# Largest unit first and padded with zeros, or a name with one short number, as in "day_007".
_SORTS_AS_TIME = (
    r"^(\d{4}([-/.]?\d\d)*([T ]\d\d[^AaPp]*)?|\d{4}-?(Q\d|W\d\d)|\d\d:[^AaPp]*"
    r"|\d{4}-\d\d-\d\d/[-\d]*|[A-Za-z_]*\d{1,5})$"
)
# With no separator, only the digits show that the year is first, unlike in "31012024".
_COMPACT, _YEAR_AND_MONTH = r"^\d{6}", r"^(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])"
# What follows the time of day, such as "+01:00" or " CET".
_ZONE = r"(?:[T ]|^\d\d:)\d\d[\d:.,]*(?P<zone>.*)$"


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
    ends = [own.start() for own in re.finditer("(?<=0)[^0]", longest[:64])]
    beginnings = pa.array([longest[:end] for end in ends] + [longest])
    is_alike = pc.and_(pc.equal(zones, zones[0]), pc.is_in(forms, beginnings.cast(forms.type)))
    return texts.filter(pc.invert(is_alike))


class SortedText(Times):
    """Text in the order of its characters."""

    def __init__(self, name: str, column: pa.ChunkedArray) -> None:
        texts = column.unique()
        self._texts = texts.take(pc.sort_indices(texts))
        self.name, self.type = name, column.type
        if len(odd := _unsortable(self._texts)):
            raise ValueError(
                f'time="{name}" is text such as {_first_text(odd)!r:.100}, whose characters do '
                "not tell the time order. Parse it first, as by pandas.to_datetime(column, "
                'format="%m/%d/%Y") or pyarrow.compute.strptime, with the format that it has.'
            )
        self.values = pc.index_in(column, self._texts).to_numpy()

    def check_is_parsed(self, reader: str) -> None:
        checked_times(reader, self.name, self._texts)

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
            raise ValueError(f"{argument} has {value!r}, which is compared as text. {advice}")
        return pc.sum(pc.less(self._texts, value), min_count=0).as_py()
