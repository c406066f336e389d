"""Reads and writes files of one token a line."""

import codecs
import json
import os
import zlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base import interruptible
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.errors import fault_of
from tfdata_ext._storage.location import Location
from tfdata_ext._text.contents import refuse_other_formats, text_starts
from tfdata_ext._text.files import (
    TextFile,
    checked_newline,
    compression_by_extension,
    find_text_files,
    iconv_name,
)
from tfdata_ext._text.kernel import Batching, Side, TextKernelDataset, TextPlan
from tfdata_ext._text.line_counts import count_lines, refuse_stray_crs
from tfdata_ext._text.subwords import RECIPE


def read_lines(path: Any, encoding: str | None, newline: str | None) -> tuple[str, list[bytes]]:
    files = find_text_files("path", path, None)
    if len(files) > 1:
        raise ValueError(f"A vocabulary is one file, but {path!r} stands for {len(files)}.")
    (file,) = files
    # No line holds this delimiter, so each is one token.
    plan = TextPlan(
        [Side(files)],
        encoding=iconv_name(encoding),
        newline=checked_newline(newline) or "",
        delimiter=b"\n",
    )
    _check_contents(file, plan.encoding)
    if newline is None:
        refuse_stray_crs([count_lines(file, plan.encoding, None)], "later ids are in doubt")
    with eagerly():
        batches = interruptible.elements(TextKernelDataset(plan, Batching(sizes=(1 << 16,))))
        try:
            lines = [line for batch in batches for line in batch.values.numpy()]
        except tf.errors.InvalidArgumentError as error:
            raise ValueError(
                f"{file.location}: {fault_of(error).cause}. Save the vocabulary as UTF-8, one "
                "token a line, or pass encoding= to Vocab.from_file."
            ) from None
    if _is_json(lines):
        raise ValueError(
            f"{file.location} is JSON, and not one token a line. For a list of words, pass "
            f"Vocab(json.load(file)). {RECIPE}"
        )
    return str(file.location), lines


def _is_json(lines: list[bytes]) -> bool:
    """By all of it, since a token may well start with a brace."""
    if not lines or not lines[0].lstrip().startswith((b"{", b"[")):
        return False
    try:
        return bool(json.loads(b"\n".join(lines)))
    except (ValueError, RecursionError):
        return False


def _check_contents(file: TextFile, encoding: str) -> None:
    starts = text_starts([file], encoding)
    start = starts.get(file, "")
    if start.startswith("\n") and "<unk>" in start and "\0" in start:
        raise ValueError(f"{file.location} is a SentencePiece model, not a list of words. {RECIPE}")
    refuse_other_formats(starts, delimiter="\n")


def write_lines(path: str | os.PathLike[str], lines: Iterable[bytes]) -> None:
    data = b"".join(line + b"\n" for line in lines)
    if data.startswith(codecs.BOM_UTF8):
        data = codecs.BOM_UTF8 + data  # Reading drops one.
    location = Location.of(path)
    compression = compression_by_extension(location)
    if compression == "zlib":
        data, compression = zlib.compress(data), ""
    sink = pa.BufferOutputStream()
    with pa.output_stream(sink, compression or None) as stream:
        stream.write(data)
    location.write(sink.getvalue().to_pybytes())
