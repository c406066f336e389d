"""Tells a file's format from its bytes, and reads its footer or headers."""

import os
import warnings

import numpy as np
import pyarrow as pa

from tfdata_ext._base import bridge
from tfdata_ext._tables.parts import (
    IPC_FILE_MAGIC,
    Format,
    Part,
    ipc_reader,
    parquet_reader,
    reporting_damage,
)

_PARQUET_MAGIC = b"PAR1"
_IPC_STREAM_MARKER = b"\xff\xff\xff\xff"
# Streams from before Arrow 0.15 start with their schema's length. Read so, text is far longer.
_MAX_SCHEMA_BYTES = 64 << 20


def _open_parquet(path: str) -> Part:
    with pa.OSFile(os.fsencode(path)) as file:
        reader = parquet_reader(file)
        metadata, schema = reader.metadata, reader.schema_arrow
    rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    # Some writers leave the footer's total at 0.
    if min(rows, default=0) < 0 or metadata.num_rows not in (0, sum(rows)):
        raise ValueError(f"its footer has {metadata.num_rows} rows, its row groups {sum(rows)}")
    return Part(path, Format.PARQUET, schema, np.array(rows, np.int64), is_addressable=False)


def _open_ipc(path: str) -> Part:
    is_addressable, has_end_marker, rows = bridge.scan_ipc(path)
    part = Part(path, Format.IPC, ipc_reader(path).schema, rows, is_addressable)
    if not has_end_marker:
        warnings.warn(
            f"{path} is an IPC stream with no end marker, so it may have been cut short. "
            f"Its {part.rows} rows are read.",
            stacklevel=2,
        )
    return part


def _is_old_stream(path: str, head: bytes) -> bool:
    if not 0 < int.from_bytes(head[:4], "little") <= min(os.path.getsize(path), _MAX_SCHEMA_BYTES):
        return False
    try:
        ipc_reader(path)
    except (pa.ArrowException, OSError):
        return False
    return True


def _foreign_format_advice(path: str, head: bytes) -> str:
    name, text = os.path.basename(path).lower(), head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head:
        return "It is empty: write it again, or leave it out."
    if head.startswith(b"FEA1"):
        return "For Feather V1, pass pyarrow.feather.read_table(path)."
    if head.startswith(b"PARE"):
        return "For encrypted Parquet, pass the table that pyarrow.parquet.read_table gives."
    if text.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer: run `git lfs pull`."
    if text.startswith((b"{", b"[")) or ".json" in name:
        return "For JSON lines, pass pyarrow.json.read_json(path)."
    if b"\0" not in head or ".csv" in name or ".tsv" in name:
        return "For CSV, pass pyarrow.csv.read_csv(path). To leave it out, pass a glob."
    return "If it is an archive, unpack it. Otherwise convert it, or leave it out."


def open_part(path: str) -> Part:
    """Reads a file's footer or headers, in the format that its first bytes show."""
    with open(path, "rb") as file:
        head = file.read(256)
        file.seek(max(os.path.getsize(path) - 8, 0))
        tail = file.read()
    with reporting_damage(path):
        if head.startswith(_PARQUET_MAGIC):
            part = _open_parquet(path)
        elif head.startswith((IPC_FILE_MAGIC, _IPC_STREAM_MARKER)) or _is_old_stream(path, head):
            part = _open_ipc(path)
        elif tail.endswith((_PARQUET_MAGIC, IPC_FILE_MAGIC, _IPC_STREAM_MARKER + bytes(4))):
            raise ValueError("it ends as an Arrow or Parquet file does, but starts otherwise")
        else:
            part = None
    if part is None:
        advice = _foreign_format_advice(path, head)
        raise ValueError(f"{path} is not an Arrow IPC or Parquet file. {advice}")
    part.digest = bridge.file_digest(path)
    return part
