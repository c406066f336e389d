"""ListDataset."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.indexed_dataset import IndexedDataset
from tfdata_ext._base.reading import Reading
from tfdata_ext._columns.leaves import Leaf
from tfdata_ext._columns.planner import Axis, Planner
from tfdata_ext._columns.selectors.observed import check_padded_labels
from tfdata_ext._lists.items import ListForm, ListItems
from tfdata_ext._lists.lists import find_lists
from tfdata_ext._related.matching import TEXT, Compared, kind_of
from tfdata_ext._tables.dataset import rows_to_read
from tfdata_ext._tables.grouping import MAX_GROUPED_ROWS
from tfdata_ext._tables.items import DEFAULT_BUFFER_BYTES
from tfdata_ext._tables.named_tables import Tables
from tfdata_ext._tables.stored_columns import stored_columns
from tfdata_ext._tables.subsets import checked_key
from tfdata_ext._tables.table import open_table


def _checked_size(size: Any, sample: bool) -> int | None:
    size = checks.optional_integer("size", size)
    if size is None and sample:
        raise ValueError("sample=True draws size rows of a list, and size is None. Pass it.")
    if size is not None and size > MAX_GROUPED_ROWS:
        raise ValueError(f"size must be at most {MAX_GROUPED_ROWS:,}, got {size:,}.")
    return size


def _time_leaf(planner: Planner, time: Any) -> Leaf:
    if not isinstance(time, str):
        raise TypeError(f"time must be a column's name, got {time!r:.200}.")
    column = Compared.of("ListDataset", planner, time, "the source")
    if column.levels or kind_of(column.arrow) == TEXT or column.arrow == pa.bool_():
        held = "lists" if column.levels else column.arrow
        raise ValueError(
            f'time needs one time or number in each row, and "{time}" holds {held}. Name another '
            "column, or parse text first, as by pyarrow.compute.strptime or pandas.to_datetime."
        )
    return column.leaf(tf.float64 if column.is_real else tf.int64)


class ListDataset(IndexedDataset):
    """One item for each key, with all of its rows: a query's candidates, or a session's events.

    Each tensor gains a list axis after the batch's, padded at the end with 0, False, `b""` or an
    empty list (-1 for a `Category` with `unknown=0`). Keys come in order of first appearance. Where
    each key's rows are adjacent, files are read in bounded memory. Otherwise the selected columns
    are loaded.

    Args:
        source: As for `ArrowDataset`, as is each argument that is not listed here. Batches, shards
            and lanes count lists.
        columns: Any structure of selectors. `Observed()` is the mask, and `Static(selector)` is
            the first row's value, with no list axis. A `History` ends before the list's earliest
            time.
        by: The key: a name or a list of names. Null is a key too.
        size: The places of the list axis. None is the batch's longest list.
        sample: A list over `size` then gives `size` of its rows, in their order, drawn anew in each
            epoch from the seed. Otherwise it is a `ValueError`.
        min_size: Shorter lists are left out.
        time: A column that orders each list, with nulls last. Ties keep their stored order.
        subset: `(start, stop)` as fractions of the lists.
        subset_by: Columns that have one value in each list, such as `by`.

    Example:
        >>> table = pa.table({"query": ["a", "b", "a"], "item": [1, 2, 3]})
        >>> lists = tfe.ListDataset(table, ("item", tfe.Observed()), by="query", batch_size=2)
        >>> items, mask = next(iter(lists))
        >>> items.numpy().tolist(), mask.numpy().tolist()
        ([[1, 3], [2, 0]], [[True, True], [True, False]])
    """

    def __init__(
        self,
        source: Any,
        columns: Any,
        *,
        by: str | list[str],
        size: int | None = None,
        sample: bool = False,
        min_size: int = 1,
        time: str | None = None,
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
        reading = dataclasses.replace(reading, samples=checks.flag("sample", sample))
        check_padded_labels(reading, columns)
        by, size = checked_key("by", by), _checked_size(size, reading.samples)
        min_size = checks.integer("min_size", min_size)
        buffer_bytes = checks.integer("shuffle_buffer_bytes", shuffle_buffer_bytes)
        table = open_table(source, filter)
        axis = Axis(places=frozenset({"Static"}))
        planner = Planner(table.schema, fill_nulls, axis=axis, tables=Tables(tables, table))
        order = None if time is None else _time_leaf(planner, time)
        form = ListForm(planner.plan(columns), size, order)
        rows = rows_to_read(table, filter, reading, shard)
        self._lists = find_lists(table, by, rows, min_size, subset, subset_by)
        if size is not None and not reading.samples:
            self._lists.check_fit(size)
        super().__init__(ListItems(self._lists, form, reading, buffer_bytes), reading, name)

    def keys(self) -> pa.Table:
        """The key and the "length" of each of this shard's lists, unshuffled.

        A length counts rows before any are sampled. It is named "list_length" if a key has that
        name. Lists that `drop_remainder` drops, or that `pad_remainder` adds, have no row.

        Example:
            >>> table = pa.table({"query": ["a", "b", "a"], "item": [1, 2, 3]})
            >>> tfe.ListDataset(table, "item", by="query").keys().to_pydict()
            {'query': ['a', 'b'], 'length': [2, 1]}
        """
        lists, (start, stop) = self._lists, self._bounds_of_keys()
        keys = stored_columns(lists.table, lists.by, lists.first_rows(start, stop))
        name = "list_length" if "length" in lists.by else "length"
        return keys.append_column(name, pa.array(np.diff(lists.starts[start : stop + 1])))
