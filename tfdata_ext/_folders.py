"""What the layout of a folder says: Hive partitions, and Hugging Face's list of files."""

import json
import os
import re
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

import pyarrow as pa

from tfdata_ext._parts import Derived, Part, reporting_damage
from tfdata_ext._paths import FoundFile, visible_entries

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


def table_entries(folder: str) -> list[str]:
    if splits := saved_splits(folder):
        raise ValueError(
            f"{folder} holds the splits {splits}. Call from_huggingface with split=, or pass the "
            "folder of one split."
        )
    listed = read_json(folder, "state.json").get("_data_files")
    if listed is None:
        return visible_entries(folder)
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
    partitions = [_partition_values(file) for file in files]
    text_keys = {
        key
        for values in partitions
        for key, value in values.items()
        if value is not None and not _is_integer(value)
    }
    for part, values in zip(parts, partitions, strict=True):
        for key, value in values.items():
            if key in text_keys:
                part.derive(key, Derived(pa.string(), value))
            else:
                part.derive(key, Derived(pa.int64(), None if value is None else int(value)))
