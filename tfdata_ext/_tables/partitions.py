"""Columns that are the names of Hive's `key=value` folders."""

import decimal
import os
import re
from urllib.parse import unquote, unquote_to_bytes

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.errors import warn
from tfdata_ext._storage.listing import FoundFile
from tfdata_ext._tables.parts import Derived, Part

_NULL_PARTITION = b"__HIVE_DEFAULT_PARTITION__"
# What other writers make of a null. Each may also be a word.
_NULL_WORDS = (b"NULL", b"null", b"None", b"nan", b"NaN", b"<NA>", b"NaT", b"")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*([eE][-+]?\d{1,3})?|inf(inity)?)", re.IGNORECASE)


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


def _warn_of_null_words(key: str, texts: set[bytes | None]) -> None:
    others = [text for text in texts if text is not None and text not in _NULL_WORDS]
    # Among words, "None" is likely to be one.
    doubted = _NULL_WORDS if all(re.match(rb"-?\d", text) for text in others) else _NULL_WORDS[:1]
    if word := next((f"{key}={text.decode()}" for text in doubted if text in texts), None):
        warn(
            f"The folder {word} is read as text, though its writer may have meant a null. "
            f'Rename it to {key}={_NULL_PARTITION.decode()}, or select Column("{key}", dtype=...) '
            "with a numeric type."
        )


def parsed_as(dtype: tf.DType, key: str, part: Part) -> Derived:
    """A partition's value as the type that is asked for, whatever the other folders hold."""
    value = part.derived[key].value
    text = value if value is None or isinstance(value, bytes) else str(value).encode()
    if dtype == tf.string:
        return Derived(pa.string(), text)
    if text is None or text in _NULL_WORDS:
        return Derived(pa.int64(), None)
    text = {b"true": b"1", b"false": b"0"}.get(text.lower(), text)
    if not _NUMBER.fullmatch(text):
        raise ValueError(
            f'Column "{key}" is {text.decode(errors="replace")!r} for {part}, which is no '
            f"{dtype.name}. Leave out dtype, and convert the text in a map."
        )
    number = decimal.Decimal(text.decode())
    if number.is_finite() and number == int(number) and -(2**63) <= number < 2**63:
        return Derived(pa.int64(), int(number))
    return Derived(pa.float64(), float(number))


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
    for key in sorted(text_keys):
        _warn_of_null_words(key, {values.get(key) for _, values in partitions})
    for part, values in partitions:
        for key, value in values.items():
            if key in text_keys:
                part.derive(key, Derived(pa.string(), value, is_partition=True))
            else:
                part.derive(
                    key,
                    Derived(pa.int64(), None if value is None else int(value), is_partition=True),
                )
