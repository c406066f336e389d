"""ArrowDataset."""

from typing import Any

from tfdata_ext._base import checks
from tfdata_ext._base.errors import warn
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.planner import Planner
from tfdata_ext._columns.schema import Schema
from tfdata_ext._tables.items import DEFAULT_BUFFER_BYTES, TableItems
from tfdata_ext._tables.rows import filtered_rows
from tfdata_ext._tables.subsets import subset_of
from tfdata_ext._tables.table import open_table


class ArrowDataset(IndexedDataset):
    """Rows of Parquet files, Arrow IPC files or a table in memory. `len()` is exact.

    Args:
        source: A path, glob or folder, a Delta or Iceberg table, a `pyarrow.dataset`, or a list of
            those; a `pyarrow.Table` or `RecordBatch`; a pandas, Polars or DuckDB table; or a dict
            of NumPy arrays. Memory is shared.
        columns: The structure of an element: a name, `Column`, `Category`, `Scale`, `Stack` or
            `IsNull`, a list (a dict by name), or tuples and dicts of those. None is all columns.
        filter: A `pyarrow.compute.Expression`, evaluated now, that rows must meet.
        subset: `(start, stop)` as fractions of the filtered rows, before sharding and shuffling.
        subset_by: A name or a list of names. `subset` then keeps the rows whose key hashes into
            that part of [0, 1), so that all rows of a key are on one side.
        fill_nulls: Makes nulls 0, False, `b""` or an empty list. Otherwise a null float is NaN,
            and any other null is an error.
        batch_size: Rows in a batch, or None for single rows.
        drop_remainder: Drops a short last batch, and gives all shards the same number of batches.
        shuffle: Gives each epoch a new order.
        seed: Fixes those orders. It defaults to that of `tf.random.set_seed`, else is random.
        shard: `(count, index)`: one of `count` disjoint ranges of the rows.
        shuffle_buffer_bytes: How much decoded data of compressed files is shuffled together.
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
        filter: Any = None,
        subset: tuple[float, float] | None = None,
        subset_by: str | list[str] | None = None,
        fill_nulls: bool = False,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        shuffle_buffer_bytes: int = DEFAULT_BUFFER_BYTES,
        name: str | None = None,
    ) -> None:
        reading = Reading.checked(batch_size, drop_remainder, shuffle, seed, shard)
        buffer_bytes = checks.integer("shuffle_buffer_bytes", shuffle_buffer_bytes)
        table = open_table(source, filter)
        structure = self._plan_columns(table.schema, columns, fill_nulls)
        rows = filtered_rows(table, filter)
        if not rows and (table.is_pruned or len(table.order)):
            count = "table's" if table.is_pruned else len(table.order)
            warn(f"filter={filter} keeps none of the {count} rows.")
        rows = subset_of(table, rows, subset, subset_by)
        items = TableItems(table, structure, rows, reading, buffer_bytes)
        super().__init__(items, reading, name)

    def _plan_columns(self, schema: Schema, columns: Any, fill_nulls: bool) -> Any:
        return Planner(schema, fill_nulls).plan(columns)
