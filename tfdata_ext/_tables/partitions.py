"""Columns that are the names of Hive's `key=value` folders."""

import os
import re
from urllib.parse import unquote, unquote_to_bytes

import pyarrow as pa

from tfdata_ext._storage.listing import FoundFile
from tfdata_ext._tables.parts import Derived, Part

_NULL_PARTITION = b"__HIVE_DEFAULT_PARTITION__"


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
