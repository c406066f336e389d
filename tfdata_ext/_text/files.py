"""Finds text files, with their compression, encoding and line endings."""

import codecs
import dataclasses
import functools
import os
from typing import Any

from tfdata_ext._storage.listing import find_files
from tfdata_ext._storage.location import Location, for_each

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


@dataclasses.dataclass(frozen=True)
class TextFile:
    location: Location
    compression: str  # Empty for none.

    def signature_parts(self) -> list[Any]:
        return [self.compression, *self._identity]

    @property
    def stored_start(self) -> bytes:
        """Its first bytes as they are stored, which cost no further read."""
        _, both_ends = self._identity
        return both_ends[: len(both_ends) // 2]

    @functools.cached_property
    def _identity(self) -> list[Any]:
        return self.location.text_identity()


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


def checked_newline(newline: Any) -> str | None:
    if not isinstance(newline, str | None):
        raise TypeError(f"newline must be a string or None, got {newline!r}.")
    if newline not in (None, "", "\n"):
        raise ValueError(
            f'newline={newline!r} is not supported. Pass "\\n" to end lines at LF and CRLF, or "" '
            "to end them at CR too."
        )
    return newline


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
    all_found = find_files(name, paths)
    remote = [found.location for found in all_found if found.location.is_remote]
    for_each("Opening", Location.text_identity, remote)  # They remember it.
    for found in all_found:
        if found.location.exists() and not found.location.is_file():
            raise ValueError(
                f"{found.location} is a pipe or a device, which cannot be read again in each "
                "epoch. Save its text to a file."
            )
        by_extension = compression_by_extension(found.location)
        compression = by_extension if compression_type is None else compression_type.lower()
        files.append(TextFile(found.location, compression))
    return files
