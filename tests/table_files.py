"""Writes tables in every form that ArrowDataset reads."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FORMS = ["memory", "file", "stream", "zstd file", "lz4 stream", "parquet"]


def write(table, path, form="parquet", block_rows=None):
    """The source for this table: `path`, once written, or the table itself."""
    table = pa.table(table)
    if form == "memory":
        return pa.Table.from_batches(table.to_batches(block_rows), table.schema)
    path.parent.mkdir(parents=True, exist_ok=True)
    if form == "parquet":
        pq.write_table(table, path, row_group_size=block_rows, write_page_checksum=True)
        return path
    codec, _, kind = form.rpartition(" ")
    new_writer = pa.ipc.new_file if kind == "file" else pa.ipc.new_stream
    options = pa.ipc.IpcWriteOptions(compression=codec or None)
    with new_writer(str(path), table.schema, options=options) as writer:
        writer.write_table(table, block_rows)
    return path


def numbers(count, first=0):
    return pa.table({"x": np.arange(first, first + count)})


def damage_row_group(path, group):
    """Flips a byte in a Parquet row group's data, which its checksum reveals."""
    column = pq.read_metadata(path).row_group(group).column(0)
    start = column.dictionary_page_offset or column.data_page_offset
    contents = bytearray(path.read_bytes())
    contents[start + column.total_compressed_size - 1] ^= 0xFF
    path.write_bytes(contents)
