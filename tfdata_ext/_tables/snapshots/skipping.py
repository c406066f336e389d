"""Settles a `filter` for whole files, from what their table records of them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from tfdata_ext._tables import pruning
from tfdata_ext._tables.dated_fields import as_dated, with_dates
from tfdata_ext._tables.expressions import fits

_File = TypeVar("_File")
# A bound may have been written as the shortest text of a float32.
_FLOAT_SLACK = 2**-22


class Bounds(NamedTuple):
    """Of one column's values in a file. An end that is not known is None."""

    least: Any = None
    greatest: Any = None
    has_nulls: bool = True
    has_values: bool = True
    # A partition's value, which all rows have.
    is_constant: bool = False

    @classmethod
    def of_constant(cls, value: pa.Scalar) -> "Bounds":
        return cls(value, value, not value.is_valid, value.is_valid, is_constant=True)


def _cases(field: pa.Field, bounds: Bounds) -> pruning.Cases | None:
    column, (least, greatest) = pc.field(field.name), bounds[:2]
    if not bounds.has_values:
        return [column.is_null()]
    if bounds.is_constant:
        return [column == least]
    if least is None or greatest is None or not least <= greatest:
        return None
    if pa.types.is_floating(field.type):
        least, greatest = least - abs(least) * _FLOAT_SLACK, greatest + abs(greatest) * _FLOAT_SLACK
        others = [column == pa.scalar(math.nan, field.type)]  # Bounds say nothing of it.
    elif pruning.has_exact_order(field.type):
        others = []
    else:
        return None
    low, high = pa.scalar(least, field.type), pa.scalar(greatest, field.type)
    if least == greatest and not others:
        inside = column == low
    elif least <= greatest:
        inside = (column >= low) & (column <= high)
    else:
        return None
    return [inside, *others, *([column.is_null()] if bounds.has_nulls else [])]


def settle_files(
    condition: Any,
    schema: pa.Schema,
    files: Sequence[_File],
    bounds_of: Callable[[_File, pa.Field], Iterable[Bounds]],
) -> list[bool | None]:
    """For each file, whether all its rows meet the condition or none, if that is sure."""
    if not isinstance(condition, pc.Expression):
        return [None] * len(files)
    text = str(condition)
    declared = [field for field in schema if field.name in text or "FieldPath" in text]
    fields = with_dates(declared, text, lambda own: fits(condition, own, rows=1))
    is_misled = pruning.MISLEADS.search(text)
    known: list[list[pruning.Cases]] = [[] for _ in files]
    for stored, field in zip(declared, fields, strict=True):
        found = [
            (place, bounds)
            for place, file in enumerate(files if not field.type.num_fields else ())
            for bounds in bounds_of(file, stored)
            if bounds.is_constant or not (is_misled or field != stored)
        ]
        if found and field != stored:
            times = as_dated(field, pa.array([own.least.as_py() for _, own in found], stored.type))
            found = [(own[0], Bounds.of_constant(at)) for own, at in zip(found, times, strict=True)]
        for place, bounds in found:
            known[place] += filter(None, [_cases(field, bounds)])
    return pruning.verdicts_of(condition, pa.schema(fields), known)


def not_ruled_out(
    condition: Any,
    schema: pa.Schema,
    files: Sequence[_File],
    bounds_of: Callable[[_File, pa.Field], Iterable[Bounds]],
) -> list[_File]:
    verdicts = settle_files(condition, schema, files, bounds_of)
    return [file for file, verdict in zip(files, verdicts, strict=True) if verdict is not False]
