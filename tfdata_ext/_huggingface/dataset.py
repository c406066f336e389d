"""from_huggingface: saved and live Hugging Face datasets."""

import json
import re
import sys
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._columns.schema import Schema
from tfdata_ext._huggingface.features import FeaturePlanner
from tfdata_ext._huggingface.layouts import hub_splits
from tfdata_ext._storage.folders import read_json, saved_splits
from tfdata_ext._storage.location import Location, is_path
from tfdata_ext._tables.dataset import ArrowDataset
from tfdata_ext._tables.table import OpenTable, open_table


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


def _apply_format(table: OpenTable, kind: str | None, columns: Any, all_columns: Any) -> None:
    if kind == "custom":
        raise ValueError(
            "The dataset has a Python transform (set_transform or with_transform), which cannot "
            "run in a kernel. Apply it with the dataset's map(), or remove it by with_format(None)."
        )
    if columns is not None and not all_columns:
        table.schema.default_names = list(columns)


def _open_saved(folder: Location, split: Any) -> tuple[OpenTable, dict[str, Any]]:
    if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", str(folder)) and not folder.exists():
        raise FileNotFoundError(
            f"No file matches {str(folder)!r}. Check the path or, for a name on the Hub, pass "
            "datasets.load_dataset(name)."
        )
    splits = saved_splits(folder)
    if splits is not None:
        _check_split(split, splits)
        folder = folder / str(split)
    state = read_json(folder / "state.json")
    if not state and (files := hub_splits(folder)):
        _check_split(split, list(files))
        table = open_table(files[str(split)])
    else:
        table = open_table(folder)
        if splits is None:
            _check_only_split(split, state.get("_split"))
    keys = ("_format_type", "_format_columns", "_output_all_columns")
    _apply_format(table, *(state.get(key) for key in keys))
    # Parquet files from the Hub have the same information in their schema.
    in_schema = (table.parts[0].stored_schema.metadata or {}).get(b"huggingface", "{}")
    info = read_json(folder / "dataset_info.json") or json.loads(in_schema).get("info", {})
    return table, info.get("features") or {}


def _open_live(dataset: Any, split: Any) -> tuple[OpenTable, dict[str, Any]]:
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
    table = open_table(dataset.data.table)
    _apply_format(
        table, *(dataset.format[key] for key in ("type", "columns", "output_all_columns"))
    )
    # `select`, `filter` and `shuffle` leave the table as it is, and keep row numbers here.
    if dataset._indices is not None:
        table.order = np.asarray(dataset._indices.column(0), np.int64)
    return table, dataset.features.to_dict()


class HuggingFaceDataset(ArrowDataset):
    """What from_huggingface gives, before any image is decoded."""

    def __init__(
        self, table: OpenTable, features: dict[str, Any], columns: Any, arguments: dict[str, Any]
    ) -> None:
        self._features = features
        super().__init__(table, columns, **arguments)

    def _plan_columns(self, schema: Schema, columns: Any, fill_nulls: bool) -> Any:
        self._planner = FeaturePlanner(schema, self._features, fill_nulls)
        self._planned = self._planner.plan(columns)
        return self._planned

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
    opened = (
        _open_saved(Location.of(source), split) if is_path(source) else _open_live(source, split)
    )
    return HuggingFaceDataset(*opened, columns, arrow_dataset_arguments)._with_images()
