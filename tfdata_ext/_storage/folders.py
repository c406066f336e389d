"""What the layout of a folder says: Hive partitions, and Hugging Face's list of files."""

import json
import os
import re
import warnings
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import pyarrow as pa

from tfdata_ext._storage.listing import FoundFile, visible_entries
from tfdata_ext._tables.parts import Derived, Part, reporting_damage

_NULL_PARTITION = b"__HIVE_DEFAULT_PARTITION__"


def read_json(folder: str, name: str) -> dict[str, Any]:
    """Empty if there is no such file."""
    path = os.path.join(folder, name)
    if not os.path.isfile(path):
        return {}
    with open(path, "rb") as file, reporting_damage(path):
        return dict(json.load(file))


def saved_splits(folder: str) -> list[str] | None:
    """The splits of a saved DatasetDict."""
    return read_json(folder, "dataset_dict.json").get("splits")


def hub_splits(folder: str) -> dict[str, list[str]]:
    """Each split's files, named as on the Hub: data/train-00000-of-00002.parquet."""
    splits: dict[str, list[str]] = {}
    for place in (folder, os.path.join(folder, "data")):
        for path in visible_entries(place) if os.path.isdir(place) else ():
            if match := re.match(
                r"(.+)-\d{5}-of-\d{5}\b.*\.(parquet|arrow)$", os.path.basename(path)
            ):
                splits.setdefault(match[1], []).append(path)
    return splits


def split_files(folder: str) -> dict[str, list[str]]:
    """Each split's folder or files, if this is a saved DatasetDict or a download from the Hub."""
    saved = {split: [os.path.join(folder, split)] for split in saved_splits(folder) or ()}
    return saved or ({} if read_json(folder, "state.json") else hub_splits(folder))


def table_entries(folder: str) -> list[str]:
    if splits := saved_splits(folder):
        raise ValueError(
            f"{folder} holds the splits {splits}. Call from_huggingface with split=, or pass the "
            "folder of one split."
        )
    listed = read_json(folder, "state.json").get("_data_files")
    if os.path.isdir(os.path.join(folder, "_delta_log")):
        warnings.warn(
            f"{folder} is a Delta Lake table, whose log is not read, so deleted and replaced rows "
            "come back. Pass the list of its current files instead.",
            stacklevel=2,
        )
    if listed is None:
        return visible_entries(folder)
    if not listed:
        raise ValueError(f"{folder} was saved with no rows, so it has no schema. Leave it out.")
    return [os.path.join(folder, entry["filename"]) for entry in listed]


def _partition_values(file: FoundFile) -> dict[str, bytes | None]:
    values = {}
    for folder in file.folders:
        key, separator, text = folder.partition("=")
        if key and separator:
            value = unquote_to_bytes(os.fsencode(text))
            values[unquote(key)] = None if value == _NULL_PARTITION else value
    return values


def _is_integer(text: bytes) -> bool:
    return bool(re.fullmatch(b"0|-?[1-9][0-9]{0,18}", text)) and -(2**63) <= int(text) < 2**63


def add_partition_columns(files: list[FoundFile], parts: list[Part]) -> None:
    counted = [pair for pair in zip(files, parts, strict=True) if pair[1].rows]
    partitions = [
        (part, _partition_values(file)) for file, part in counted or [(files[0], parts[0])]
    ]
    text_keys = {
        key
        for _, values in partitions
        for key, value in values.items()
        if value is not None and not _is_integer(value)
    }
    for part, values in partitions:
        for key, value in values.items():
            if key in text_keys:
                part.derive(key, Derived(pa.string(), value))
            else:
                part.derive(key, Derived(pa.int64(), None if value is None else int(value)))
