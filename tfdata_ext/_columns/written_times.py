"""Times that are written out, as a CSV file or a folder's name has them: 2024-01-28, 20240128.

Only forms that begin with the year are read, since in any other the order is a guess.
"""

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._columns import arrow_types

OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)$"
# Without separators, only a likely year tells 20120112 from the 20th of December.
_YEAR = r"(1[6-9]\d\d|2[0-2]\d\d)"
# Each rewrites one form towards the one that Arrow parses.
REWRITES = (
    (r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3"),
    (rf"^{_YEAR}(\d\d)(\d\d)($|[T ])", r"\1-\2-\3\4"),
    (rf"^{_YEAR}-?(\d\d)$", r"\1-\2-01"),
    (rf"^{_YEAR}$", r"\1-01-01"),
    (r"^(.{10}[T ]\d\d)(\d\d)", r"\1:\2"),
    (r"^(.{10}[T ]\d\d:\d\d)(\d\d)", r"\1:\2"),
    (r" UTC$", "Z"),
    (r" ([+-]\d\d:?\d\d)$", r"\1"),
)
# Microseconds reach further, and nanoseconds take more digits.
_TYPES = (pa.date32(), *(pa.timestamp(unit, tz) for tz in (None, "UTC") for unit in ("us", "ns")))


def may_be_written_times(arrow: pa.DataType) -> bool:
    arrow = arrow.value_type if pa.types.is_dictionary(arrow) else arrow
    return arrow_types.is_string(arrow) or pa.types.is_integer(arrow)


def as_iso(texts: pa.Array) -> pa.Array:
    """Each text or integer in the extended form of ISO 8601, if it is in one that is read."""
    texts = texts.cast(pa.large_string())
    for form, rewritten in REWRITES:
        texts = pc.replace_substring_regex(texts, form, rewritten, max_replacements=1)
    return texts


def _parsed(texts: pa.Array) -> pa.Array | None:
    for arrow in _TYPES:
        try:
            texts[:1].cast(arrow)  # A cast goes on after a failure, and slowly.
            return texts.cast(arrow)
        except pa.ArrowInvalid:
            continue
    return None


def written_times(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray | None:
    """The times that text or integers spell, or None unless all do. Nulls stay.

    They are dates if none has a time of day, with a month or a year as its first day. Otherwise
    they are timestamps, which are in UTC if all have an offset.
    """
    if not may_be_written_times(column.type):
        return None
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    column = column.cast(arrow_types.without_views(column.type))
    if _parsed(as_iso(column[:1])) is None:
        return None
    distinct = column.unique()
    times = _parsed(as_iso(distinct))
    return None if times is None else times.take(pc.index_in(column, distinct))


def checked_times(
    reader: str, name: str, column: pa.Array | pa.ChunkedArray
) -> pa.Array | pa.ChunkedArray:
    """As `written_times`, for a `reader` such as "freq" that cannot do without them."""
    if (times := written_times(column)) is not None:
        return times
    odd = column.unique().drop_null()
    while len(odd) > 1:
        halves = (odd[: len(odd) // 2], odd[len(odd) // 2 :])
        if (half := next((own for own in halves if written_times(own) is None), None)) is None:
            odd = odd.take([0, len(odd) // 2])  # Each half is of one kind.
            break
        odd = half
    shown = " beside ".join(f"{own!r:.100}" for own in odd.to_pylist())
    raise ValueError(
        f'{reader} needs dates or times, and "{name}" has {shown}. Write all as "2024-01-31" or '
        '"2024-01-31 09:00", or parse the column first, as by pandas.to_datetime(column, '
        "format=...) or pyarrow.compute.strptime."
    )
