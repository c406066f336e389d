"""ArrowDataset."""

import functools
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._base.indexed_dataset import IndexedDataset, offer_released
from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.selectors.observed import check_padded_labels
from tfdata_ext._tables.in_memory import check_can_be_sharded
from tfdata_ext._tables.items import DEFAULT_BUFFER_BYTES, TableItems
from tfdata_ext._tables.named_tables import Tables
from tfdata_ext._tables.rows import Rows, filtered_rows
from tfdata_ext._tables.stored_columns import stored_columns
from tfdata_ext._tables.subsets import subset_of
from tfdata_ext._tables.table import OpenTable, open_table


def _as_released(
    table: OpenTable, structure: Any, choice: tuple[Any, ...], buffer_bytes: int, reading: Reading
) -> TableItems:
    """Opens stored checkpoints of format 1."""
    table = table.as_released()
    condition, *subset = choice
    rows = subset_of(table, filtered_rows(table, condition), *subset)
    return TableItems(table, structure, rows, reading, buffer_bytes)


def rows_to_read(table: OpenTable, filter: Any, reading: Reading, shard: Any) -> Rows:
    """Those that pass the filter, of all shards."""
    check_can_be_sharded(table.in_memory, reading.shard_count, shard)
    rows = filtered_rows(table, filter)
    if not rows and (table.is_pruned or len(table.order)):
        count = "table's" if table.is_pruned else len(table.order)
        warn(f"filter={filter} keeps none of the {count} rows.")
    return rows


class ArrowDataset(IndexedDataset):
    """Rows of Parquet files, Arrow IPC files or a table in memory. `len()` is exact.

    Args:
        source: A path, glob or folder, a Delta or Iceberg table, a `pyarrow.dataset`, or a list of
            those; a `pyarrow.Table` or `RecordBatch`; a pandas, Polars or DuckDB table; or a dict
            of NumPy arrays. Memory is shared.
        columns: The structure of an element: a name, `Column`, `Category`, `Scale`, `Stack` or
            `IsNull`, a list (a dict by name), or tuples and dicts of those. None is all columns.
        tables: Other sources by name, for `Lookup` and `History`. What those select is loaded now.
        filter: A `pyarrow.compute.Expression`, evaluated now, that rows must meet.
        subset: `(start, stop)` as fractions of the filtered rows, before sharding and shuffling.
        subset_by: A name or a list of names. `subset` then keeps the rows whose key hashes into
            that part of [0, 1), so that all rows of a key are on one side.
        fill_nulls: Makes nulls 0, False, `b""` or an empty list. Otherwise a null float is NaN,
            and any other null is an error.
        batch_size: Rows in a batch, or None for single rows.
        drop_remainder: Drops a short last batch, and gives all shards the same number of batches.
        pad_remainder: Fills it up with zeros instead, in which `Observed()` is false.
        shuffle: Gives each epoch a new order.
        seed: Fixes those orders. By default each dataset has its own, as a random op does.
        shard: `(count, index)`: one of `count` disjoint ranges of the rows. "auto" is this
            process's share of its job.
        lanes: A shuffle deals rows in turn from so many equal ranges, which the shards divide.
        shuffle_buffer_bytes: How much decoded data of compressed files is shuffled together. Rows
            that fit are decoded once, and kept.
        name: A name for the tf.data operation.

    Example:
        >>> table = pa.table({"age": [30, 40, 50], "label": [0, 1, 1]})
        >>> ds = tfe.ArrowDataset(table, (["age"], "label"), batch_size=2)
        >>> features, labels = next(iter(ds))
        >>> len(ds), features["age"].numpy().tolist(), labels.numpy().tolist()
        (2, [30, 40], [0, 1])
    """

    def __init__(
        self,
        source: Any,
        columns: Any = None,
        *,
        tables: Mapping[str, Any] | None = None,
        filter: Any = None,
        subset: tuple[float, float] | None = None,
        subset_by: str | list[str] | None = None,
        fill_nulls: bool = False,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        pad_remainder: bool = False,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | str | None = None,
        lanes: int | None = None,
        shuffle_buffer_bytes: int = DEFAULT_BUFFER_BYTES,
        name: str | None = None,
    ) -> None:
        reading = Reading.checked(
            batch_size, drop_remainder, shuffle, seed, shard, pad_remainder, lanes
        )
        check_padded_labels(reading, columns)
        buffer_bytes = checks.integer("shuffle_buffer_bytes", shuffle_buffer_bytes)
        table = open_table(source, filter)
        planner = Planner(table.schema, fill_nulls, tables=Tables(tables, table))
        structure = self._plan_columns(planner, columns)
        rows = subset_of(table, rows_to_read(table, filter, reading, shard), subset, subset_by)
        items = TableItems(table, structure, rows, reading, buffer_bytes, has_epochs=True)
        if table.differs_from_released or (reading.shuffle and not table.is_addressable):
            choice = filter, subset, subset_by
            twin = functools.partial(_as_released, table, structure, choice, buffer_bytes)
            offer_released(items.state, reading, twin)
        self._table, self._rows = table, rows
        super().__init__(items, reading, name)

    def keys(self, names: str | list[str]) -> pa.Table:
        """Stored columns of this shard's rows, unshuffled, to join predictions back to the data.

        Rows that `drop_remainder` drops, or that `pad_remainder` adds, have none.

        Example:
            >>> table = pa.table({"id": ["a", "b", "c", "d"], "x": [1, 2, 3, 4]})
            >>> tfe.ArrowDataset(table, "x", shard=(2, 1)).keys(["id"]).to_pydict()
            {'id': ['c', 'd']}
        """
        listed = list(names) if isinstance(names, list | tuple) else [names]
        if not listed or not all(isinstance(name, str) for name in listed):
            raise TypeError(
                f"names must be a column's name or a list of names, got {names!r:.200}."
            )
        return stored_columns(self._table, listed, self._rows.slice(*self._bounds_of_keys()))

    def _plan_columns(self, planner: Planner, columns: Any) -> Any:
        return planner.plan(columns)
