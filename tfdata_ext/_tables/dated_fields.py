"""Lets a filter compare a date with text or integers, such as the partition `day=2024-01-28`."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator

import pyarrow as pa

from tfdata_ext._columns.written_times import checked_times, may_be_written_times
from tfdata_ext._tables.parts import Derived, Part

# pyarrow compares either with a date, and only one of them with a datetime.
_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
_MAX_DATED = 3


def _readings(fields: list[pa.Field], text: str) -> Iterator[list[pa.Field]]:
    names = [own.name for own in fields if may_be_written_times(own.type) and own.name in text]
    # Only here does pyarrow let integers meet timestamps, as which they would match nothing.
    listed = {name for name in names if f"is_in({name}, {{value_set=timestamp" in text}
    for count in range(_MAX_DATED + 1):
        for dated in map(listed.union, itertools.combinations(names, count)):
            for arrow in _TYPES if dated else _TYPES[:1]:
                yield [own.with_type(arrow) if own.name in dated else own for own in fields]


def with_dates(
    fields: list[pa.Field], text: str, fits: Callable[[list[pa.Field]], bool]
) -> list[pa.Field]:
    """The fields, with the fewest read as times that make the condition `text` fit, if any do."""
    return next(filter(fits, _readings(fields, text)), fields)


def is_dated(field: pa.Field, stored: pa.DataType) -> bool:
    return field.type in _TYPES and may_be_written_times(stored)


def as_dated(field: pa.Field, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return checked_times("The filter", field.name, column).cast(field.type, safe=False)


@dataclasses.dataclass(frozen=True)
class _Time(Derived):
    def array(self, first_row: int, rows: int) -> pa.Array:
        return pa.repeat(pa.scalar(self.value, self.type), rows)


def with_dated_partitions(parts: list[Part], fields: list[pa.Field]) -> list[Part]:
    """For settling the condition by folders' names, so that other days' files are not read."""
    parts = [copy.copy(part) for part in parts]
    for field in fields:
        found = [(part, part.derived.get(field.name)) for part in parts]
        written = [
            (part, own.array(0, 1))
            for part, own in found
            if own and own.is_partition and is_dated(field, own.type)
        ]
        if written:
            texts = pa.chunked_array([own.cast(pa.string()) for _, own in written])
            for (part, _), time in zip(written, as_dated(field, texts), strict=True):
                dated = _Time(field.type, time.value, is_partition=True)
                part.derived = part.derived | {field.name: dated}
    return parts
