"""`tables=`: the tables that a Lookup or a History may name."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base.reading import Reading
from tfdata_ext._columns import arrow_types
from tfdata_ext._columns.leaves import Leaf, Output, zero_of
from tfdata_ext._columns.schema import ColumnPath, Schema
from tfdata_ext._tables.items import TableItems
from tfdata_ext._tables.live_datasets import is_live, open_live
from tfdata_ext._tables.rows import Rows, filtered_rows
from tfdata_ext._tables.scan import scan
from tfdata_ext._tables.subsets import HASHING
from tfdata_ext._tables.table import OpenTable, open_table

_DIGESTED_ROWS = 16 << 10


def stored_leaf(schema: Schema, path: ColumnPath) -> Leaf:
    """The values at a path as they are stored, with 0 for a null. Of a struct, only marks."""
    logical, levels = schema.type_at(path, may_be_absent=True), []
    while isinstance(logical, arrow_types.ListOf):
        levels.append(logical.level)
        logical = logical.item
    if not isinstance(logical, arrow_types.Scalar):
        return Leaf(".".join(path), path, tf.bool, tuple(levels), marks_nulls=True)
    return Leaf(".".join(path), path, logical.dtype, tuple(levels), fill=zero_of(logical.dtype))


@dataclasses.dataclass(frozen=True, eq=False)
class SideRows:
    """The rows of a side table that pass a filter. `name` is None for the source itself."""

    name: str | None
    table: OpenTable
    filter: Any = None

    def __str__(self) -> str:
        return "the source" if self.name is None else f'tables["{self.name}"]'

    @functools.cached_property
    def rows(self) -> Rows:
        return filtered_rows(self.table, self.filter)

    def items(self, outputs: Iterable[Output], is_unlimited: bool) -> TableItems:
        return TableItems(
            self.table, tuple(outputs), self.rows, Reading(), loads_whole_table=is_unlimited
        )

    def digest(self, paths: Iterable[ColumnPath]) -> Any:
        """Tells these columns from other data: by their files or, in memory, by every value."""
        if self.table.in_memory is None:
            return [[part.digest for part in self.table.parts], self.rows.signature_parts()]
        outputs = []
        for leaf in (stored_leaf(self.table.schema, path) for path in sorted(set(paths))):
            if leaf.dtype == tf.string:
                leaf = dataclasses.replace(leaf, dtype=tf.int64, fill=None, coding=HASHING)
            outputs += [Output((leaf,)), Output((leaf.null_marks(),))]
        digest = hashlib.sha256()
        for batch in scan(self.table, tuple(outputs), self.rows, _DIGESTED_ROWS):
            for tensor in tf.nest.flatten(batch, expand_composites=True):
                digest.update(np.asarray(tensor).tobytes())
        return digest.hexdigest()


class Tables:
    """Each table is opened when a selector first names it."""

    def __init__(self, sources: Any, source: OpenTable | None = None) -> None:
        sources = {} if sources is None else sources
        if not isinstance(sources, Mapping) or not all(isinstance(own, str) for own in sources):
            raise TypeError(
                'tables must be a dict of sources by name, such as {"items": "items.parquet"}, '
                f"got {sources!r:.200}."
            )
        self._sources = dict(sources)
        self._source = source
        self._open: dict[str, OpenTable] = {}
        self._sides: list[SideRows] = []

    def side(self, reader: str, name: str | None, filter: Any = None) -> SideRows:
        """For a `reader` such as 'Lookup on "item"'. Equal arguments give the same object."""
        for side in self._sides:
            if side.name == name and is_same_filter(side.filter, filter):
                return side
        self._sides.append(SideRows(name, self._table(reader, name), filter))
        return self._sides[-1]

    def _table(self, reader: str, name: str | None) -> OpenTable:
        if name is None:
            assert self._source is not None
            return self._source.unpruned()
        if name not in self._open:
            if name not in self._sources:
                given = (
                    f"tables has only {list(self._sources)}" if self._sources else "none is given"
                )
                raise ValueError(
                    f'{reader} needs the table "{name}", and {given}. Pass '
                    f'tables={{"{name}": source}}.'
                )
            source = self._sources[name]
            self._open[name] = open_live(source) if is_live(source) else open_table(source)
        return self._open[name]


def is_same_filter(first: Any, second: Any) -> bool:
    return first is second or (first is not None and second is not None and first.equals(second))
