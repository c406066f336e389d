"""Finds text files, their compression and encoding, and how parallel ones line up."""

import codecs
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import ops
from tfdata_ext._storage.listing import find_files
from tfdata_ext._storage.location import Location

_COMPRESSIONS = {".gz": "gzip", ".zlib": "zlib", ".zst": "zstd", ".bz2": "bz2"}
# From Python's canonical name to iconv's.
_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "utf-32": "UTF-32",
    "utf-32-le": "UTF-32LE",
    "utf-32-be": "UTF-32BE",
    "ascii": "ASCII",
    "iso8859-1": "ISO-8859-1",
    "iso8859-2": "ISO-8859-2",
    "iso8859-15": "ISO-8859-15",
    "cp1250": "CP1250",
    "cp1251": "CP1251",
    "cp1252": "CP1252",
    "koi8-r": "KOI8-R",
    "gb2312": "GB2312",
    "gbk": "GBK",
    "gb18030": "GB18030",
    "big5": "BIG5",
    "cp932": "CP932",
    "shift_jis": "CP932",
    "euc_jp": "EUC-JP",
    "euc_kr": "EUC-KR",
    "cp949": "CP949",
}
_TABLE_EXTENSIONS = (".parquet", ".arrow", ".feather")


@dataclasses.dataclass(frozen=True)
class TextFile:
    location: Location
    compression: str  # Empty for none.

    def signature_parts(self) -> list[Any]:
        return [self.compression, *self.location.text_identity()]


def compression_by_extension(location: Location) -> str:
    return _COMPRESSIONS.get(os.path.splitext(location.name)[1].lower(), "")


def iconv_name(encoding: Any) -> str:
    if encoding is None:
        return "UTF-8"
    if not isinstance(encoding, str):
        raise TypeError(f'encoding must be a name such as "cp1252", got {encoding!r}.')
    try:
        return _ENCODINGS[codecs.lookup(encoding).name]
    except LookupError:
        raise ValueError(
            f"encoding={encoding!r} is not supported. Pass one of {', '.join(_ENCODINGS)}, "
            "or convert the files to UTF-8."
        ) from None


def find_text_files(name: str, paths: Any, compression_type: Any) -> list[TextFile]:
    if compression_type is not None:
        if not isinstance(compression_type, str):
            raise TypeError(f"compression_type must be a string, got {compression_type!r}.")
        if compression_type.lower() not in ("", *_COMPRESSIONS.values()):
            raise ValueError(
                f"compression_type={compression_type!r} is not supported. Pass one of "
                f'{", ".join(_COMPRESSIONS.values())}, "" for plain text, or None to go by the '
                "file's extension."
            )
    files = []
    for found in find_files(name, paths):
        if found.location.exists() and not found.location.is_file():
            raise ValueError(
                f"{found.location} is a pipe or a device, which cannot be read again in each "
                "epoch. Save its text to a file."
            )
        if found.location.name.lower().endswith(_TABLE_EXTENSIONS):
            warn(f"{found.location} is read as text. For a table, use ArrowDataset.")
        by_extension = compression_by_extension(found.location)
        compression = by_extension if compression_type is None else compression_type.lower()
        files.append(TextFile(found.location, compression))
    return files


def _count_lines(file: TextFile, encoding: str, damage: list[Exception]) -> int | None:
    try:
        with eagerly():
            return int(ops.ext_count_lines(file.location.for_kernel, file.compression, encoding))
    except tf.errors.DataLossError as error:
        damage.append(error)
        return None


def _unequal(sizes: Sequence[str]) -> ValueError:
    return ValueError(
        f"Parallel text needs as many lines on every side, but {', and '.join(sizes)}. "
        "Look for a missing line, a blank one at the end, or a stray line break (CR is one)."
    )


def check_parallel(sides: Mapping[Any, Sequence[TextFile]], encoding: str) -> bool:
    """Refuses unequal sides, and says whether their files pair off one to one.

    It reads all the text, because one missing line would spoil every pair after it for a whole
    epoch before an iterator could notice.
    """
    damage: list[Exception] = []
    counts = [[_count_lines(file, encoding, damage) for file in files] for files in sides.values()]
    paired = len({len(side) for side in counts}) == 1
    uneven = [i for i, row in enumerate(zip(*counts, strict=False)) if len(set(row) - {None}) > 1]
    # With one count unknown, equal totals prove the pairing, and iteration reports the damage.
    if paired and (len(damage) > 1 or (damage and uneven)):
        raise damage[0]
    if paired and not uneven:
        return True
    totals = [None if None in side else sum(filter(None, side)) for side in counts]
    if paired and len(set(totals)) > 1:
        first = uneven[0]
        raise _unequal(
            [
                f"{files[first].location} has {side[first]}"
                for files, side in zip(sides.values(), counts, strict=True)
            ]
        )
    if len(set(totals) - {None}) > 1:
        raise _unequal(
            [
                f"{key!r} has {total} in {files[0].location}"
                + (f" and {len(files) - 1} more" if len(files) > 1 else "")
                for (key, files), total in zip(sides.items(), totals, strict=True)
                if total is not None
            ]
        )
    return False
