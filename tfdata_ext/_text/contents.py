"""Refuses files that are not lines of plain text, by their first bytes.

Nothing here changes how a file is read.
"""

import collections
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator

import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._base.errors import warn
from tfdata_ext._text.files import TextFile
from tfdata_ext._text.line_counts import NEWLINE_ADVICE

# Opening a compressed file can mean decoding a whole block, so only this many are looked into of
# those whose names differ by digits alone.
_UNPACKED_OF_A_KIND = 4

_READ_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b\x08",
    "zstd": rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18\x04\0\0\0",  # The second is pzstd's.
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
}
# With the command that undoes each.
_OTHER_COMPRESSIONS = {
    "xz": (rb"\xfd7zXZ\0", "xz -d"),
    "lzma": (rb"\x5d\0\0..(\xff{8}|.{4}\0{5})", "xz -d --format=lzma"),
    "lz4": (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "lz4 -d"),
    "lzip": (rb"LZIP\x01", "lzip -d"),
    "lzop": (rb"\x89LZO\0", "lzop -d"),
    "compress": (rb"\x1f\x9d[\x09-\x10\x89-\x90]", "gzip -d"),
    "snappy": (rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0", "snzip -d"),
}
_ARCHIVES = {
    "zip": (rb"PK(\x03\x04|\x05\x06|\x07\x08)", "unzip"),
    "7z": (rb"7z\xbc\xaf\x27\x1c", "7z x"),
    "rar": (rb"Rar!\x1a\x07", "unrar x"),
    "cpio": (rb"07070[12][0-9A-Fa-f]{104}|070707[0-7]{70}", "cpio -i"),
    "ar": (rb"!<arch>\n", "ar x"),
}
_TAR_EXTENSIONS = (".tgz", ".tbz", ".tbz2", ".tzst")
_TABLE = re.compile(rb"PAR1\x15|ARROW1\0|\xff{4}...\0", re.DOTALL)

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_JSON = re.compile(
    rf"[\s\x1e]*(?:(?:\[\s*)*\{{\s*{_STRING}\s*:|(?:\[\s*)+{_STRING}\s*(?:,\s*\"|\]+,?\s*\n))"
)
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w+)?$", re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(\?xml\s|!doctype\s|html[\s>]|mediawiki\s)", re.IGNORECASE)
_CSV_NAME = re.compile(r"\.csv(\.\w+)?$", re.IGNORECASE)
# Those that are neither white space nor a terminal's colours.
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
_LONE_CR = re.compile(r"\r[^\n]")


def text_starts(files: Iterable[TextFile], encoding: str) -> dict[TextFile, str]:
    """The first kilobyte of text in some of `files`. Refuses archives and wrong compressions."""
    return {
        file: start.decode(encoding, "replace").removeprefix("\ufeff")
        for file, start in _starts(files)
    }


def _starts(files: Iterable[TextFile]) -> Iterator[tuple[TextFile, bytes]]:
    unpacked: collections.Counter[str] = collections.Counter()
    for file in files:
        _check_stored(file)
        if not file.compression:
            yield file, file.stored_start
            continue
        kind = re.sub(r"\d+", "", file.location.name)
        unpacked[kind] += 1
        if unpacked[kind] > _UNPACKED_OF_A_KIND:
            continue
        inputs = [file.location.for_kernel, file.compression, "UTF-8"]
        try:
            start = interruptible.run_op("Ext>ReadTextStart", inputs, 1)[0].numpy()
        except tf.errors.DataLossError:
            continue  # Reading reports it, and goes on to the other files.
        _refuse_packed(file, start)
        if inner := _read_compression(start):
            raise ValueError(
                f"{file.location} is compressed twice, with {inner} and then {file.compression}. "
                "Decompress it once."
            )
        yield file, start


def _check_stored(file: TextFile) -> None:
    _refuse_packed(file, file.stored_start)
    if file.location.name.lower().endswith(_TAR_EXTENSIONS) and _read_compression(
        file.stored_start
    ):
        raise _archive_error(file, "tar", "tar -xf")
    found = _read_compression(file.stored_start)
    # One codec reads both.
    if found and found != file.compression and {found, file.compression} != {"gzip", "zlib"}:
        raise ValueError(
            f"{file.location} is compressed with {found}, but would be read as "
            f'{file.compression or "plain text"}. Pass compression_type="{found}", or give the '
            "file that format's extension."
        )


def _read_compression(start: bytes) -> str | None:
    for name, magic in _READ_COMPRESSIONS.items():
        if re.match(magic, start):
            return name
    # Its two bytes could also begin a text.
    try:
        is_zlib = re.match(rb"x[\x01\x5e\x9c\xda]", start) and zlib.decompressobj().decompress(
            start
        )
    except zlib.error:
        return None
    return "zlib" if is_zlib and _CONTROL.search(start.decode("latin-1")) else None


def _refuse_packed(file: TextFile, start: bytes) -> None:
    for name, (magic, command) in _OTHER_COMPRESSIONS.items():
        if re.match(magic, start, re.DOTALL):
            raise ValueError(
                f"{file.location} is compressed with {name}, which is not read. Run `{command}` on "
                "it, and then `zstd` or `gzip` if it should stay small."
            )
    for name, (magic, command) in _ARCHIVES.items():
        if re.match(magic, start):
            raise _archive_error(file, name, command)
    if _is_tar(start):
        raise _archive_error(file, "tar", "tar -xf")


def _archive_error(file: TextFile, name: str, command: str) -> ValueError:
    return ValueError(
        f"{file.location} is an archive ({name}), whose headers are not text. Unpack it with "
        f"`{command}`, and pass the files that it holds."
    )


def _is_tar(start: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return b"\0" in start


def warn_of_stray_cr(starts: dict[TextFile, str]) -> None:
    """Python ends a line there too, and no token is lost."""
    for file, text in starts.items():
        if "\n" in text and _LONE_CR.search(text):
            warn(f"{file.location} ends lines with LF, but a stray CR cuts one. {NEWLINE_ADVICE}")
            return


def refuse_other_formats(starts: dict[TextFile, str], delimiter: str | None) -> None:
    for file, text in starts.items():
        if problem := _not_text(file, text, delimiter):
            raise ValueError(f"{file.location} {problem}")
        if delimiter != "\n" and (problem := _structured_text(file, text, delimiter)):
            raise ValueError(
                f'{file.location} {problem} For its whole lines, pass delimiter="\\n".'
            )


def _not_text(file: TextFile, text: str, delimiter: str | None) -> str | None:
    if _TABLE.match(file.stored_start):
        return "is a table, not text. Read it with ArrowDataset."
    if text.startswith("version https://git-lfs."):
        return "is a Git LFS pointer, not the text itself. Run `git lfs pull`."
    if text.startswith("%PDF-"):
        return "is a PDF document. Extract its text first, as `pdftotext` does."
    text = text.replace(delimiter or " ", " ")
    # Control characters alone are valid, and may separate the fields of whole lines.
    if _is_wide(text, "\0" if delimiter == "\n" else _CONTROL):
        return 'looks like UTF-16 or UTF-32. Pass encoding=, such as "utf-16-le" or "utf-16-be".'
    if min(len(_CONTROL.findall(text)), text.count("\ufffd")) > 2 + len(text) // 20:
        return "does not look like text. If it is compressed, as by brotli, decompress it first."
    return None


def _is_wide(text: str, high_byte: str | re.Pattern[str]) -> bool:
    """Read a byte at a time, an alphabet's letters alternate with their high bytes."""
    halves = (text[0::2], text[1::2])
    shares = sorted(len(re.findall(high_byte, half)) / max(len(half), 1) for half in halves)
    return len(text) >= 12 and shares[0] < 0.6 and shares[1] > 0.9


def _structured_text(file: TextFile, text: str, delimiter: str | None) -> str | None:
    name = file.location.name
    if _JSON.match(text) or (_JSON_NAME.search(name) and text.lstrip().startswith(("{", "[", '"'))):
        return (
            "is JSON, so its braces, quotes and keys would become tokens. Read one field with "
            'ArrowDataset(pyarrow.json.read_json(path), "text") and map tf.strings.split over it, '
            "or write that field to a text file, as `jq -r .text` does."
        )
    if _MARKUP.match(text) or re.match(r"WARC/\d", text):
        return "is XML, HTML or a web archive, whose markup would become tokens. Extract its text."
    if delimiter is None and _CSV_NAME.search(name) and re.match(r"[^\r\n]*[,;]", text):
        return (
            "is CSV, so its fields would run together in tokens. Read one column with "
            'ArrowDataset(pyarrow.csv.read_csv(path), "text") and map tf.strings.split over it.'
        )
    return None
