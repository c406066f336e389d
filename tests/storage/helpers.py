"""The bytes of small files, and reading up to a fault."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.storage import servers

PATIENCE = "TFDATA_EXT_RETRY_SECONDS"
# Far below the patience, and far above what a busy machine needs.
SOON = 15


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


def unbuffered(dataset):
    """The buffers that tf.data adds by itself hold on to errors as they do to elements."""
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return dataset.with_options(options)


def until_raises(iterator, error, match=None):
    seen = []
    with pytest.raises(error, match=match) as raised:
        for batch in iterator:
            seen += batch.numpy().tolist()
    assert_no_secret(raised.value)
    return seen


def assert_no_secret(error):
    secrets = [
        servers.ENVIRONMENT[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    ]
    for secret in (*secrets, servers.ENVIRONMENT["AZURE_STORAGE_SAS_TOKEN"].split("sig=")[1][:12]):
        assert secret not in str(error)


def ids(source, **options):
    return values(tfe.ArrowDataset(source, "id", batch_size=1000, **options))


def assert_same_rows(source, expected, conditions=None):
    """In any order, by their ids. With a random generator, a filter on each column is tried."""

    def by_id(own):
        rows = elements(tfe.ArrowDataset(own, fill_nulls=True, shuffle=True))
        return sorted(rows, key=lambda row: row["id"])

    assert by_id(source) == by_id(expected)
    for name in expected.column_names if conditions and len(expected) else ():
        column, value = pc.field(name), expected[name][conditions.integers(len(expected))]
        if isinstance(value, pa.StructScalar) and not value.type[0].type.num_fields:
            column, value = pc.field(name, value.type[0].name), pc.struct_field(value, 0)
        is_single = value.is_valid and not value.type.num_fields
        condition = column >= value if is_single else column.is_null()
        kept = expected.filter(condition)["id"].to_pylist()
        assert sorted(ids(source, filter=condition)) == sorted(kept), condition


def with_seeds(local, remote):
    """Gives a test a `seed`, and `where`, which is "local" or "s3"."""
    slow = [pytest.param(local + i, "s3", marks=pytest.mark.slow) for i in range(remote)]
    return pytest.mark.parametrize(("seed", "where"), [(i, "local") for i in range(local)] + slow)
