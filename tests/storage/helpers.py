"""The bytes of small files."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def numbered(start, stop):
    return pa.table({"id": np.arange(start, stop)})


def parquet(table, rows=None, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=rows, **options)
    return sink.getvalue().to_pybytes()


def ipc(table, rows=None, new=pa.ipc.new_file, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def stream(table, rows=None, **options):
    return ipc(table, rows, pa.ipc.new_stream, **options)


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def values(batches):
    return [value for batch in batches for value in batch.numpy().tolist()]
