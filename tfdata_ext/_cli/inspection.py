"""Describes a source as ArrowDataset would read it."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.terminal import aligned, cut, escaped
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selectors import IsNull
from tfdata_ext._huggingface.layouts import find_layout
from tfdata_ext._huggingface.splits import Config
from tfdata_ext._storage.location import Location
from tfdata_ext._tables.blocks import read_blocks, read_columns
from tfdata_ext._tables.items import TableItems
from tfdata_ext._tables.parts import Part
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable, open_table

_LISTED_FILES = 20
_SHOWN_COLUMNS = 30
_TYPE_CHARACTERS = 200
_SCANNED_ROWS = 64 << 10


def _describe(planned: Any) -> str:
    if isinstance(planned, dict):
        return "{" + ", ".join(f"{key}: {_describe(own)}" for key, own in planned.items()) + "}"
    spec = planned.spec([])
    return f"{type(spec).__name__}({spec.shape.as_list()}, {spec.dtype.name})"


def _null_counts(table: OpenTable, names: list[str]) -> dict[str, int]:
    counts = dict.fromkeys(names, 0)
    if not names:
        return counts
    reading = Reading(batch_size=_SCANNED_ROWS)
    structure = Planner(table.schema).plan([IsNull(name) for name in names])
    items = TableItems(table, structure, Rows(table.order), reading)
    shows_progress = sys.stderr.isatty() and len(table.order) > _SCANNED_ROWS
    try:
        for index, batch in enumerate(IndexedDataset(items, reading, None).as_numpy_iterator()):
            for name in names:
                counts[name] += int(np.count_nonzero(batch[name]))
            if shows_progress:
                done = index * _SCANNED_ROWS / len(table.order)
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
        if stored is None and not hasattr(scalar, "value"):
            return "?"
        value = scalar.value if stored is None else stored.to_pybytes()
    return cut("null" if value is None else repr(value) if isinstance(value, str) else str(value))


def _live_values(part: Part, name: str, count: int) -> Iterator[pa.Array]:
    if part.declared_schema is None:
        yield from (piece.column(0) for piece in read_columns(part, [name], max(count, 1)))
        return
    live = part.live()
    for row, piece in read_blocks(part, [name], np.flatnonzero(part.block_rows).tolist()):
        yield piece.column(0).filter(live[row : row + piece.num_rows])


def _first_cells(table: OpenTable, name: str, count: int) -> list[str]:
    cells: list[str] = []
    try:
        for values in (own for part in table.parts for own in _live_values(part, name, count)):
            cells += map(_cell, values[: count - len(cells)])
            if len(cells) == count:
                break
    except tf.errors.DataLossError:
        pass  # The kernel has read only the parts of the column that it needs.
    return cells + ["?"] * (count - len(cells))


def _label(name: str) -> str:
    return cut(name if name and name == name.strip(" ") else repr(name))


def _row_count(part: Part) -> str:
    if part.live_bits is None:
        return f"{part.rows} rows"
    live = np.count_nonzero(part.live())
    return f"{live} rows, and {part.rows - live} deleted"


def _files(table: OpenTable) -> Iterator[str]:
    yield from (escaped(str(version)) for version in table.versions)
    yield f"Files: {len(table.all_parts):,}"
    yield from aligned(
        [
            [escaped(str(part)), part.format.name.lower(), _row_count(part)]
            for part in table.all_parts[:_LISTED_FILES]
        ]
    )
    if len(table.all_parts) > _LISTED_FILES:
        yield f"  and {len(table.all_parts) - _LISTED_FILES:,} more"
    yield f"Rows: {len(table.order)}"


def _columns(table: OpenTable, specs: dict[str, str], nulls: dict[str, int]) -> Iterator[str]:
    lines = [["name", "Arrow type", "tensor spec", "nulls"]]
    for name in table.schema.default_names:
        types = dict.fromkeys(v.describe(name) for v in table.schema.variants if name in v.columns)
        texts = (" or ".join(types), specs.get(name, "cannot be read"))
        shown = [cut(text, _TYPE_CHARACTERS) for text in texts]
        lines.append([_label(name), *shown, str(nulls.get(name, "-"))])
    yield "Columns:"
    yield from aligned(lines)


def _first_rows(table: OpenTable, names: list[str], count: int) -> Iterator[str]:
    shown = names[:_SHOWN_COLUMNS]
    yield "First rows:" if shown == names else f"First rows of the first {len(shown)} columns:"
    columns = [[_label(name), *_first_cells(table, name, count)] for name in shown]
    yield from aligned([list(row) for row in zip(*columns, strict=True)])


def _report(table: OpenTable, row_count: int) -> Iterator[str]:
    yield from _files(table)
    specs, problems = {}, []
    for name in table.schema.default_names:
        try:
            specs[name] = _describe(Planner(table.schema).plan(name))
        except ValueError as error:
            problems.append(escaped(str(error)))
    try:
        nulls = _null_counts(table, list(specs))
    except tf.errors.DataLossError:
        yield from _columns(table, specs, {})
        raise
    yield from _columns(table, specs, nulls)
    yield from problems
    if specs and (count := min(row_count, len(table.order))):
        yield from _first_rows(table, list(specs), count)


def _report_splits(config: Config, split: str | None, row_count: int) -> Iterator[str]:
    if split is None and config.unnamed:
        yield from _report(open_table(config.unnamed().files), row_count)
        return
    shown = []
    for name in config.splits if split is None else [split]:
        # One split may go by two names, such as dev and validation.
        if (files := config.split(name).files) not in shown:
            shown.append(files)
            yield f"Split: {escaped(name)}"
            yield from _report(open_table(files), row_count)


def report(
    paths: list[str], row_count: int, config: str | None = None, split: str | None = None
) -> Iterator[str]:
    """The lines that `inspect` prints, each as soon as it is known."""
    if len(paths) > 1:
        yield from _report(open_table(paths), row_count)
        return
    layout = find_layout(Location.of(paths[0]))
    if config is not None or layout.unnamed:
        chosen = layout.config(config)
        if not chosen.unnamed and len(set(layout.configs.values())) > 1:
            yield f"Configurations: {escaped(', '.join(layout.configs))}"
        yield from _report_splits(chosen, split, row_count)
        return
    for name in layout.configs:
        yield f"Configuration: {escaped(name)}"
        yield from _report_splits(layout.config(name), split, row_count)
