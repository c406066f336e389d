"""One pass over rows, for a call that works on them at once."""

from collections.abc import Iterator
from typing import Any

from tfdata_ext._base import interruptible
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._tables.items import TableItems
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import OpenTable


def scan(table: OpenTable, structure: Any, rows: Rows, batch_size: int) -> Iterator[Any]:
    """Eager batches in order, each read while the one before is in use. Ctrl-C stops it."""
    reading = Reading(batch_size=batch_size)
    with eagerly():
        batches = IndexedDataset(TableItems(table, structure, rows, reading), reading, name=None)
        return interruptible.elements(batches.prefetch(1))
