"""What `adapt` takes, as the columns of a request: the kernels convert it, as for a dataset."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._tables.in_memory import as_table, is_array
from tfdata_ext._tables.raw_loading import raw_columns
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import open_table


def as_features(given: Any) -> Mapping[str, Any]:
    """A table becomes a table for each column, so that only those that are used are converted."""
    if isinstance(given, Mapping):
        return given
    if not hasattr(given, "__arrow_c_stream__") or is_array(given):
        raise TypeError(
            f"An Encoder takes a dict of tensors by column, or a table, got {given!r:.200}."
        )
    table = as_table(given)
    assert table is not None
    names = table.column_names
    return {name: table.select([i for i, own in enumerate(names) if own == name]) for name in names}


def converted(name: str, values: Any) -> Any:
    """A RawColumn or, for a struct, dicts of them."""
    table = values if isinstance(values, pa.Table) else as_table({name: values})
    assert table is not None
    columns = raw_columns(open_table(table), name, Rows(range(table.num_rows)))
    if table.num_rows:
        return columns
    with eagerly():
        return tf.nest.map_structure(lambda raw: raw.taken(tf.zeros([0], tf.int64)), columns)
