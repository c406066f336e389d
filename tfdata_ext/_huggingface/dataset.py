"""from_huggingface: saved and live Hugging Face datasets."""

import json
import os
import re
import sys
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._huggingface.features import FeaturePlanner
from tfdata_ext._storage import folders, listing
from tfdata_ext._tables.dataset import ArrowDataset
from tfdata_ext._tables.rows import Rows
from tfdata_ext._tables.table import TableSource


def _check_split(split: Any, splits: list[str]) -> None:
    if split is None or str(split) not in splits:
        problem = "no split was given" if split is None else f"there is no split {split!r}"
        raise ValueError(f"The dataset has the splits {splits}, and {problem}. Pass one as split=.")


def _check_only_split(split: Any, own: Any) -> None:
    if split is not None and str(split) != str(own):
        splits = [] if own is None else [str(own)]
        raise ValueError(
            f"There is no split {split!r}: this is a single dataset, with the splits {splits}. "
            "Leave out split=."
        )


def _apply_format(source: TableSource, kind: str | None, columns: Any, all_columns: Any) -> None:
    if kind == "custom":
        raise ValueError(
            "The dataset has a Python transform (set_transform or with_transform), which cannot "
            "run in a kernel. Apply it with the dataset's map(), or remove it by with_format(None)."
        )
    if columns is not None and not all_columns:
        source.default_names = list(columns)


def _open_saved(folder: str, split: Any) -> tuple[TableSource, dict[str, Any], Rows]:
    if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", folder) and not os.path.exists(folder):
        raise FileNotFoundError(
            f"No file matches {folder!r}. Check the path or, for a name on the Hub, pass "
            "datasets.load_dataset(name)."
        )
    splits = folders.saved_splits(folder)
    if splits is not None:
        _check_split(split, splits)
        folder = os.path.join(folder, str(split))
    state = folders.read_json(folder, "state.json")
    if not state and (files := folders.hub_splits(folder)):
        _check_split(split, list(files))
        source = TableSource.open(files[str(split)])
    else:
        source = TableSource.open(folder)
        if splits is None:
            _check_only_split(split, state.get("_split"))
    keys = ("_format_type", "_format_columns", "_output_all_columns")
    _apply_format(source, *(state.get(key) for key in keys))
    # Parquet files from the Hub have the same information in their schema.
    in_schema = (source.parts[0].stored_schema.metadata or {}).get(b"huggingface", "{}")
    info = folders.read_json(folder, "dataset_info.json") or json.loads(in_schema).get("info", {})
    return source, info.get("features") or {}, Rows(range(source.rows))


def _open_live(dataset: Any, split: Any) -> tuple[TableSource, dict[str, Any], Rows]:
    datasets = sys.modules.get("datasets")  # Whoever has a live dataset has imported it.
    if datasets is None or not isinstance(dataset, datasets.Dataset | datasets.DatasetDict):
        raise TypeError(
            "source must be a folder from save_to_disk, a datasets.Dataset or a DatasetDict, got "
            f"{type(dataset).__name__}. A streamed dataset has to be saved first."
        )
    if isinstance(dataset, datasets.DatasetDict):
        _check_split(split, [str(name) for name in dataset])
        dataset = dataset[str(split)]
    else:
        _check_only_split(split, dataset.split)
    source = TableSource.open(dataset.data.table)
    _apply_format(
        source, *(dataset.format[key] for key in ("type", "columns", "output_all_columns"))
    )
    # `select`, `filter` and `shuffle` leave the table as it is, and keep row numbers here.
    indices = dataset._indices
    numbers = range(source.rows) if indices is None else np.asarray(indices.column(0), np.int64)
    return source, dataset.features.to_dict(), Rows(numbers)


class HuggingFaceDataset(ArrowDataset):
    """What from_huggingface gives, before any image is decoded."""

    def _select(self, source: Any, columns: Any, fill_nulls: bool) -> tuple[TableSource, Any, Rows]:
        dataset, split = source
        if listing.is_path(dataset):
            table, features, rows = _open_saved(os.fsdecode(dataset), split)
        else:
            table, features, rows = _open_live(dataset, split)
        self._planner = FeaturePlanner(table, features, fill_nulls)
        self._planned = self._planner.plan(columns)
        return table, self._planned, rows

    def _with_images(self) -> tf.data.Dataset:
        planner, planned = self._planner, self._planned
        if not planner.has_images:
            return self

        @tf.autograph.experimental.do_not_convert
        def decode(*parts: Any) -> Any:
            # `map` unpacks a plain tuple into arguments.
            return planner.decode_images(planned, parts if type(planned) is tuple else parts[0])

        return self.map(decode, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


@tf.autograph.experimental.do_not_convert
def from_huggingface(
    source: Any, columns: Any = None, *, split: str | None = None, **arrow_dataset_arguments: Any
) -> tf.data.Dataset:
    """Reads a Hugging Face dataset with no Python in the loop.

    Unless a `Column` says otherwise, integers and `ClassLabel` become int64, floats float32, and an
    `Image` is decoded to uint8 `[height, width, channels]`.

    Args:
        source: A `save_to_disk` folder, which needs no `datasets` package, or a live
            `datasets.Dataset` or `DatasetDict`.
        columns: As for `ArrowDataset`. None is the columns that `set_format` chose, or else all.
        split: The split of a `DatasetDict`.
        **arrow_dataset_arguments: Such as `batch_size`, `shuffle` and `fill_nulls`.

    Example:
        >>> import datasets
        >>> data = datasets.Dataset.from_dict({"ids": [[7, 8], [9]], "label": [0, 1]})
        >>> ds = tfe.from_huggingface(data, (tfe.Column("ids", pad=0), "label"), batch_size=2)
        >>> next(iter(ds))[0].numpy().tolist()
        [[7, 8], [9, 0]]
    """
    return HuggingFaceDataset((source, split), columns, **arrow_dataset_arguments)._with_images()
