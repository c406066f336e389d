"""Tells a file's format from its bytes, and reads its footer or headers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

from tfdata_ext._base import bridge
from tfdata_ext._base.errors import OUTAGES, reporting_damage
from tfdata_ext._columns.arrow_types import MAX_NESTING, UNREADABLE_KEY
from tfdata_ext._storage.location import Location, for_each
from tfdata_ext._storage.outages import retried
from tfdata_ext._tables.blocks import encoded_bytes
from tfdata_ext._tables.parts import Format, Part

_DECRYPT = "Pass the table that pyarrow.parquet.read_table gives with decryption_properties"
_LARGE_BLOCK_BYTES = 8 << 20
_IPC_FILE_MAGIC = b"ARROW1"
_PARQUET_MAGIC = b"PAR1"
_IPC_STREAM_MARKER = b"\xff\xff\xff\xff"
# Streams from before Arrow 0.15 start with their schema's length. Read so, text is far longer.
_MAX_SCHEMA_BYTES = 64 << 20


def _with_encrypted_columns_marked(part: Part) -> Part:
    for index, field in enumerate(part.stored_schema):
        try:
            encoded_bytes(part, [field.name])
        except pa.ArrowInvalid:
            marked = field.with_metadata({UNREADABLE_KEY: f"is encrypted in {part}. {_DECRYPT}"})
            part.stored_schema = part.stored_schema.set(index, marked)
    return part


def _open_parquet(location: Location, tail: bytes) -> Part:
    with location.open() as file:
        try:
            reader = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
        except OSError as error:
            if "too deeply nested" not in str(error):  # Arrow has no other sign of it.
                raise
            raise pa.ArrowNotImplementedError(
                f"a column nested more than {MAX_NESTING} levels deep"
            ) from None
        metadata, schema = reader.metadata, reader.schema_arrow
    groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    rows = [group.num_rows for group in groups]
    # Some writers leave the footer's total at 0.
    if min(rows, default=0) < 0 or metadata.num_rows not in (0, sum(rows)):
        raise pa.ArrowInvalid(
            f"its footer has {metadata.num_rows} rows, its row groups {sum(rows)}"
        )
    part = Part(location, Format.PARQUET, schema, np.array(rows, np.int64), is_addressable=False)
    part.has_large_blocks = any(group.total_byte_size > _LARGE_BLOCK_BYTES for group in groups)
    # Only a file with encrypted columns has a signature after its footer.
    is_signed = int.from_bytes(tail[-8:-4], "little") > metadata.serialized_size
    return _with_encrypted_columns_marked(part) if is_signed else part


def _ipc_schema(location: Location) -> pa.Schema:
    with location.open() as file:
        is_file = file.read_at(len(_IPC_FILE_MAGIC), 0) == _IPC_FILE_MAGIC
        file.seek(0)
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file).schema


def _open_ipc(location: Location) -> Part:
    numbers = bridge.call("scan_ipc", location.for_kernel)
    is_addressable, has_end_marker = map(bool, numbers[:2])
    rows, least_bytes = numbers[2::2], numbers[3::2]
    if not has_end_marker:
        message = (
            f"{location} is an IPC stream with no end marker, as when its writer is killed or has "
            f"not finished. Write it again and close the writer. If its {rows.sum()} rows are all, "
            "pass pyarrow.ipc.open_stream(path).read_all()."
        )
        raise tf.errors.DataLossError(None, None, message)
    part = Part(location, Format.IPC, _ipc_schema(location), rows, is_addressable)
    part.least_block_bytes = least_bytes
    return part


def _is_old_stream(location: Location, head: bytes) -> bool:
    if not 0 < int.from_bytes(head[:4], "little") <= min(location.size(), _MAX_SCHEMA_BYTES):
        return False
    try:
        _ipc_schema(location)
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) in OUTAGES:
            raise
        return False
    return True


def _foreign_format_advice(location: Location, head: bytes) -> str:
    name, text = location.name.lower(), head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not head:
        return "It is empty: write it again, or leave it out."
    if head.startswith(b"FEA1"):
        return "For Feather V1, pass pyarrow.feather.read_table(path)."
    if head.startswith(b"PARE"):
        return f"It is encrypted Parquet. {_DECRYPT}."
    if text.startswith(b"version https://git-lfs"):
        return "It is a Git LFS pointer: run `git lfs pull`."
    if text.startswith((b"{", b"[")) or ".json" in name:
        return "For JSON lines, pass pyarrow.json.read_json(path)."
    if b"\0" not in head or ".csv" in name or ".tsv" in name:
        return "For CSV, pass pyarrow.csv.read_csv(path). To leave it out, pass a glob."
    return "If it is an archive, unpack it. Otherwise convert it, or leave it out."


@retried
def _open_part(location: Location) -> Part:
    """Reads a file's footer or headers, in the format that its first bytes show."""
    head, tail = location.ends(256)
    with reporting_damage(location):
        if head.startswith(_PARQUET_MAGIC):
            part = _open_parquet(location, tail)
        elif head.startswith((_IPC_FILE_MAGIC, _IPC_STREAM_MARKER)) or _is_old_stream(
            location, head
        ):
            part = _open_ipc(location)
        elif tail.endswith((_PARQUET_MAGIC, _IPC_FILE_MAGIC, _IPC_STREAM_MARKER + bytes(4))):
            raise pa.ArrowInvalid("it ends as an Arrow or Parquet file does, but starts otherwise")
        else:
            part = None
    if part is None:
        advice = _foreign_format_advice(location, head)
        raise ValueError(f"{location} is not an Arrow IPC or Parquet file. {advice}")
    part.digest = location.table_identity()
    return part


def open_parts(locations: list[Location]) -> list[Part]:
    return for_each("Opening", _open_part, locations)
