"""Apache Arrow's public test files, each with a declared outcome."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import outcomes
from tests.tables.oracle import expected_batches, expected_rows, is_readable, read

DATA = Path(os.environ.get("TFDATA_EXT_TEST_DATA") or "absent")
FILES = sorted(path for path in DATA.glob("*-testing/**/*") if path.is_file())

# Every other file, and every other column, must equal what pyarrow reads.
DAMAGED = {"datapage_v1-corrupt-checksum"}
UNREADABLE_COLUMNS = {
    "generated_duplicate_fieldnames": {"ints", "struct"},
    "generated_interval": {"f5", "f6"},
    "generated_interval_mdn": {"f1"},
    "generated_union": {"sparse_1", "dense_1", "sparse_2", "dense_2"},
}

pytestmark = pytest.mark.skipif(
    not FILES, reason="TFDATA_EXT_TEST_DATA names no folder with arrow-testing or parquet-testing"
)


def read_with_pyarrow(path):
    if path.suffix == ".parquet":
        options = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
        return pq.ParquetFile(path, **options).read()
    return (pa.ipc.open_stream if path.suffix == ".stream" else pa.ipc.open_file)(path).read_all()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_public_file(path):
    if path.stem in DAMAGED:
        with pytest.raises(OSError, match="CRC"):
            read_with_pyarrow(path)
        (error,) = outcomes(tfe.ArrowDataset(path))
        assert isinstance(error, tf.errors.DataLossError) and path.name in error.message
        return

    table = read_with_pyarrow(path)
    names = table.column_names
    unreadable = {
        f.name for f in table.schema if names.count(f.name) > 1 or not is_readable(f.type)
    }
    assert unreadable == UNREADABLE_COLUMNS.get(path.stem, set())
    for name in unreadable:
        with pytest.raises(ValueError, match=f'"{name}'):
            tfe.ArrowDataset(path, name)

    readable = [name for name in names if name not in unreadable]
    if not readable:
        return
    filled = {name: expected_rows(table[name], fill_nulls=True) for name in readable}
    rows = [dict(zip(filled, row, strict=True)) for row in zip(*filled.values(), strict=True)]
    singly = min(len(rows), 500) / max(len(rows), 1)
    assert (
        read(path, readable, fill_nulls=True, subset=(0, singly)) == rows[: int(singly * len(rows))]
    )
    size = max(3, len(rows) // 7)
    assert read(path, readable, fill_nulls=True, batch_size=size) == expected_batches(rows, size)
    for name in readable[:30]:
        strict = expected_rows(table[name], fill_nulls=False)
        assert read(path, name, batch_size=size) == expected_batches(strict, size), name
