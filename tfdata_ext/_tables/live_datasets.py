"""A `datasets.Dataset` of Hugging Face as a table, with its order and its choice of columns."""

from typing import Any

import numpy as np

from tfdata_ext._tables.table import OpenTable, open_table


def is_live(source: Any) -> bool:
    return any(kind.__module__.startswith("datasets.") for kind in type(source).__mro__)


def apply_format(table: OpenTable, kind: str | None, columns: Any, all_columns: Any) -> None:
    if kind == "custom":
        raise ValueError(
            "The dataset has a Python transform (set_transform or with_transform), which cannot "
            "run in a kernel. Apply it with the dataset's map(), or remove it by with_format(None)."
        )
    if columns is not None and not all_columns:
        table.schema.default_names = list(columns)


def open_live(dataset: Any) -> OpenTable:
    if not hasattr(dataset, "_indices"):
        raise TypeError(
            f"source must be one datasets.Dataset, got {type(dataset).__name__}. Pass a split, "
            'such as source["train"]. A streamed dataset has to be saved first.'
        )
    table = open_table(dataset.data.table)
    apply_format(table, *(dataset.format[key] for key in ("type", "columns", "output_all_columns")))
    # `select`, `filter` and `shuffle` leave the table as it is, and keep row numbers here.
    if dataset._indices is not None:
        table.order = np.asarray(dataset._indices.column(0), np.int64)
    return table
