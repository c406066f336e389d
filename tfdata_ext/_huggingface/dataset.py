"""from_huggingface: saved and live Hugging Face datasets."""

import dataclasses
import json
import re
import sys
from typing import Any

import tensorflow as tf

from tfdata_ext._columns.planner import Planner
from tfdata_ext._huggingface.features import FeatureConventions
from tfdata_ext._huggingface.layouts import find_layout
from tfdata_ext._huggingface.picked_files import picked_layout
from tfdata_ext._huggingface.splits import (
    DEFAULT_CONFIG,
    Layout,
    Split,
    check_config,
    check_split,
    some_of,
)
from tfdata_ext._storage.folders import read_json
from tfdata_ext._storage.listing import given_locations
from tfdata_ext._storage.location import Location, is_path
from tfdata_ext._tables.dataset import ArrowDataset
from tfdata_ext._tables.live_datasets import apply_format, open_live
from tfdata_ext._tables.table import OpenTable, open_table


def _layout_of(source: Any) -> Layout:
    if not is_path(source):
        return picked_layout(given_locations("source", source))
    folder = Location.of(source)
    if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", str(folder)) and not folder.exists():
        raise FileNotFoundError(
            f"No file matches {str(folder)!r}. Check the path or, for a name on the Hub, pass "
            "datasets.load_dataset(name)."
        )
    return find_layout(folder)


def _open_stored(split: Split) -> tuple[OpenTable, dict[str, Any]]:
    table = open_table(split.files)
    if split.rows not in (None, table.rows):
        raise ValueError(
            f"The dataset says that this split has {split.rows:,} rows, but {table.rows:,} are in "
            f"{some_of(split.files)}. Check that no file is missing or left from an older version. "
            "To read them as they are, pass a list of the files."
        )
    state, info = (
        read_json(split.folder / name) if split.folder else {}
        for name in ("state.json", "dataset_info.json")
    )
    columns = state.get("_format_columns", split.columns)
    apply_format(table, state.get("_format_type"), columns, state.get("_output_all_columns"))
    # Parquet files from the Hub have the same information in their schema.
    in_schema = (table.parts[0].stored_schema.metadata or {}).get(b"huggingface", "{}")
    return table, (info or json.loads(in_schema).get("info", {})).get("features") or {}


def _open_live(dataset: Any, config: Any, split: Any) -> tuple[OpenTable, dict[str, Any]]:
    datasets = sys.modules.get("datasets")  # Whoever has a live dataset has imported it.
    if datasets is None or not isinstance(dataset, datasets.Dataset | datasets.DatasetDict):
        raise TypeError(
            "source must be a folder, a list of files, a datasets.Dataset or a DatasetDict, got "
            f"{type(dataset).__name__}. A streamed dataset has to be saved first."
        )
    if isinstance(dataset, datasets.DatasetDict):
        check_split(split, [str(name) for name in dataset])
        dataset = dataset[str(split)]
    elif split is not None:
        check_split(split, [] if dataset.split is None else [str(dataset.split)], is_single=True)
    if config is not None:
        check_config(config, [dataset.info.config_name or DEFAULT_CONFIG])
    return open_live(dataset), dataset.features.to_dict()


def open_dataset(source: Any, config: Any, split: Any) -> tuple[OpenTable, dict[str, Any]]:
    """The table of one split, and its features."""
    if is_path(source) or isinstance(source, list | tuple):
        return _open_stored(_layout_of(source).config(config).split(split))
    return _open_live(source, config, split)


class HuggingFaceDataset(ArrowDataset):
    """What from_huggingface gives, before any image is decoded."""

    def __init__(
        self, table: OpenTable, features: dict[str, Any], columns: Any, arguments: dict[str, Any]
    ) -> None:
        self._features = features
        super().__init__(table, columns, **arguments)

    def _plan_columns(self, planner: Planner, columns: Any) -> Any:
        self._conventions = FeatureConventions(self._features, planner.fill_nulls)
        self._planned = dataclasses.replace(planner, conventions=self._conventions).plan(columns)
        return self._planned

    def _with_images(self) -> tf.data.Dataset:
        conventions, planned = self._conventions, self._planned
        if not conventions.has_images:
            return self

        @tf.autograph.experimental.do_not_convert
        def decode(*parts: Any) -> Any:
            # `map` unpacks a plain tuple into arguments.
            return conventions.decode_images(planned, parts if type(planned) is tuple else parts[0])

        decoded = self.map(decode, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        decoded.seek, decoded.keys = self.seek, self.keys
        return decoded


@tf.autograph.experimental.do_not_convert
def from_huggingface(
    source: Any,
    columns: Any = None,
    *,
    split: str | None = None,
    config: str | None = None,
    **arrow_dataset_arguments: Any,
) -> tf.data.Dataset:
    """Reads a Hugging Face dataset with no Python in the loop.

    Unless a `Column` says otherwise, integers and `ClassLabel` become int64, floats float32, and an
    `Image` is decoded to uint8 `[height, width, channels]`.

    Args:
        source: A live `datasets.Dataset` or `DatasetDict`, or a folder: from `save_to_disk`,
            downloaded from the Hub, or in the cache of `load_dataset`. A folder needs no
            `datasets` package. A glob or a list of files is read as it is.
        columns: As for `ArrowDataset`. None is the columns that `set_format` chose, or else all.
        split: The split, by the name that `datasets.load_dataset` gives it.
        config: The configuration, such as a language. None is the dataset's default.
        **arrow_dataset_arguments: Such as `batch_size`, `shuffle` and `fill_nulls`.

    Example:
        >>> import datasets
        >>> data = datasets.Dataset.from_dict({"ids": [[7, 8], [9]], "label": [0, 1]})
        >>> ds = tfe.from_huggingface(data, (tfe.Column("ids", pad=0), "label"), batch_size=2)
        >>> next(iter(ds))[0].numpy().tolist()
        [[7, 8], [9, 0]]
    """
    opened = open_dataset(source, config, split)
    return HuggingFaceDataset(*opened, columns, arrow_dataset_arguments)._with_images()
