"""Reads and writes files of one token a line."""

import codecs
import os
import zlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.errors import fault_of
from tfdata_ext._storage.location import Location
from tfdata_ext._text.files import compression_by_extension, find_text_files, iconv_name
from tfdata_ext._text.kernel import Batching, Side, TextKernelDataset, TextPlan


def read_lines(path: Any, encoding: str | None) -> tuple[str, list[bytes]]:
    files = find_text_files("path", path, None)
    if len(files) > 1:
        raise ValueError(f"A vocabulary is one file, but {path!r} stands for {len(files)}.")
    # No line holds this delimiter, so each is one token.
    plan = TextPlan([Side(files)], encoding=iconv_name(encoding), delimiter=b"\n")
    with eagerly():
        batches = TextKernelDataset(plan, Batching(sizes=(1 << 16,)))
        try:
            return str(files[0].location), [
                line for batch in batches for line in batch.values.numpy()
            ]
        except tf.errors.InvalidArgumentError as error:
            raise ValueError(
                f"{files[0].location}: {fault_of(error).cause}. Save the vocabulary as UTF-8, one "
                "token a line, or pass encoding= to Vocab.from_file."
            ) from None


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
