"""Describes a source as ArrowDataset would read it."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._arguments import Reading
from tfdata_ext._indexed import IndexedDataset
from tfdata_ext._plan import Planner
from tfdata_ext._rows import Rows
from tfdata_ext._selectors import IsNull
from tfdata_ext._sources import TableSource
from tfdata_ext._table_items import TableItems

_LISTED_FILES = 20
_CELL_CHARACTERS = 60
_SCANNED_ROWS = 64 << 10


def escaped(text: str) -> str:
    """Text that cannot move the cursor or start a line, whatever a file holds."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _cut(text: str) -> str:
    text = escaped(text[: _CELL_CHARACTERS + 1])
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 3] + "..."


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _describe(planned: Any) -> str:
    if isinstance(planned, dict):
        return "{" + ", ".join(f"{key}: {_describe(own)}" for key, own in planned.items()) + "}"
    spec = planned.spec([])
    return f"{type(spec).__name__}({spec.shape.as_list()}, {spec.dtype.name})"


def _null_counts(source: TableSource, names: list[str]) -> dict[str, int]:
    counts = dict.fromkeys(names, 0)
    if not names:
        return counts
    reading = Reading(batch_size=_SCANNED_ROWS)
    structure = Planner(source).plan([IsNull(name) for name in names])
    items = TableItems(source, structure, Rows(range(source.rows)), reading)
    shows_progress = sys.stderr.isatty() and source.rows > _SCANNED_ROWS
    try:
        for index, batch in enumerate(IndexedDataset(items, reading, None).as_numpy_iterator()):
            for name in names:
                counts[name] += int(np.count_nonzero(batch[name]))
            if shows_progress:
                done = index * _SCANNED_ROWS / source.rows
                print(f"\rCounting nulls: {done:.0%}", end="", file=sys.stderr, flush=True)
    finally:
        if shows_progress:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    return counts


def _cell(scalar: pa.Scalar) -> str:
    try:
        value = scalar.as_py()
    except (ValueError, OverflowError, KeyError, pa.ArrowException):
        # Python has no such date, or the text is not UTF-8.
        stored = scalar.as_buffer() if hasattr(scalar, "as_buffer") else None
        value = getattr(scalar, "value", "?") if stored is None else stored.to_pybytes()
    return _cut("null" if value is None else repr(value) if isinstance(value, str) else str(value))


def _first_cells(source: TableSource, name: str, count: int) -> list[str]:
    cells: list[str] = []
    try:
        for batch in (batch for part in source.parts for batch in part.read([name], max(count, 1))):
            cells += map(_cell, batch.column(0)[: count - len(cells)])
            if len(cells) == count:
                break
    except tf.errors.DataLossError:
        pass  # pyarrow refuses some values that the kernel, which has read them all, accepts.
    return cells + ["?"] * (count - len(cells))


def report(source_argument: Any, row_count: int) -> Iterator[str]:
    """The lines that `inspect` prints, each as soon as it is known."""
    source = TableSource.open(source_argument)
    yield f"Files: {len(source.all_parts):,}"
    yield from _aligned(
        [
            [escaped(part.path), part.format.name.lower(), f"{part.rows} rows"]
            for part in source.all_parts[:_LISTED_FILES]
        ]
    )
    if len(source.all_parts) > _LISTED_FILES:
        yield f"  and {len(source.all_parts) - _LISTED_FILES:,} more"
    yield f"Rows: {source.rows}"

    specs, problems = {}, []
    for name in source.default_names:
        try:
            specs[name] = _describe(Planner(source).plan(name))
        except ValueError as error:
            problems.append(escaped(str(error)))
    nulls = _null_counts(source, list(specs))
    table = [["name", "Arrow type", "tensor spec", "nulls"]]
    for name in source.default_names:
        types = dict.fromkeys(v.describe(name) for v in source.variants if name in v.columns)
        spec = specs.get(name, "cannot be read")
        table.append([*map(escaped, (name, " or ".join(types), spec)), str(nulls.get(name, "-"))])
    yield "Columns:"
    yield from _aligned(table)
    yield from problems

    count = min(row_count, source.rows)
    if count and specs:
        yield "First rows:"
        columns = [[_cut(name), *_first_cells(source, name, count)] for name in specs]
        yield from _aligned([list(row) for row in zip(*columns, strict=True)])
