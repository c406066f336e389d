"""Workloads of wide, long and large rows, where a model waits for its input."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks.harness import Contender, Workload
from benchmarks.tables import BATCH, OURS, random_table

# Each table is larger than the buffer, so that every epoch decodes it.
WIDE_ROWS, WIDE_COLUMNS = 131_072, 1000
EMBEDDINGS, DIMENSIONS = 163_840, 768
GROUP_ROWS = 16_384
BLOBS, BLOB_GROUP_ROWS, BLOB_BATCH = 20_000, 500, 64
DOCUMENTS, DOCUMENT_BYTES = 100_000, 10_000
GROUPS = "whole row groups + rebatch"
SHUFFLED = "ours, shuffled"


def _beside_row_groups(path: Path, columns: Any, convert: Callable[[pa.Table], Any]) -> Workload:
    ours, file = tfe.ArrowDataset(path, columns, batch_size=BATCH), pq.ParquetFile(path)
    groups = tf.data.Dataset.from_generator(
        lambda: (convert(file.read_row_group(i)) for i in range(file.num_row_groups)),
        output_signature=ours.element_spec,
    )
    shuffled = tfe.ArrowDataset(path, columns, batch_size=BATCH, shuffle=True)
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(GROUPS, groups.prefetch(tf.data.AUTOTUNE).rebatch(BATCH)),
        Contender(SHUFFLED, shuffled, "ours"),
    ]
    # The peer does not shuffle, so only the rows are compared.
    return Workload("rows", file.metadata.num_rows, BATCH, contenders, is_shuffled=True)


def wide_stack(folder: Path, scale: float) -> Workload:
    table = random_table(WIDE_ROWS * scale, WIDE_COLUMNS).drop_columns("label")
    pq.write_table(table, folder / "wide.parquet", row_group_size=GROUP_ROWS)
    return _beside_row_groups(
        folder / "wide.parquet",
        tfe.Stack(table.column_names),
        lambda group: np.asarray(group.combine_chunks().to_batches()[0].to_tensor()),
    )


def embeddings(folder: Path, scale: float) -> Workload:
    rows = int(EMBEDDINGS * scale)
    values = np.random.default_rng(0).random(rows * DIMENSIONS, np.float32)
    lists = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * DIMENSIONS, values)
    pq.write_table(pa.table({"x": lists}), folder / "lists.parquet", row_group_size=GROUP_ROWS)
    return _beside_row_groups(
        folder / "lists.parquet",
        tfe.Column("x", shape=[DIMENSIONS]),
        lambda group: group["x"].combine_chunks().flatten().to_numpy().reshape(-1, DIMENSIONS),
    )


def _blobs(folder: Path, scale: float, shuffle: bool) -> Workload:
    rng = np.random.default_rng(0)
    values = [rng.bytes(size) for size in rng.integers(10_000, 50_000, int(BLOBS * scale))]
    table, path = pa.table({"x": pa.array(values, pa.binary())}), folder / "blobs.parquet"
    pq.write_table(table, path, row_group_size=BLOB_GROUP_ROWS)
    with tf.io.TFRecordWriter(str(folder / "blobs.tfrecord")) as writer:
        for value in values:
            writer.write(value)
    records = tf.data.TFRecordDataset(str(folder / "blobs.tfrecord"))
    if shuffle:
        records = records.shuffle(8192)  # As many bytes as our buffer.
    ours = tfe.ArrowDataset(path, "x", batch_size=BLOB_BATCH, shuffle=shuffle)
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender("TFRecordDataset + batch", records.batch(BLOB_BATCH).prefetch(tf.data.AUTOTUNE)),
    ]
    return Workload("rows", len(values), BLOB_BATCH, contenders, is_shuffled=shuffle)


def blobs(folder: Path, scale: float) -> Workload:
    return _blobs(folder, scale, shuffle=False)


def shuffled_blobs(folder: Path, scale: float) -> Workload:
    return _blobs(folder, scale, shuffle=True)


def write_documents(path: Path, scale: float) -> Path:
    """One row group of long strings."""
    rng, count = np.random.default_rng(0), int(DOCUMENTS * scale)
    letters = pa.py_buffer(rng.integers(97, 123, count * DOCUMENT_BYTES, np.uint8))
    texts = pa.Array.from_buffers(pa.binary(DOCUMENT_BYTES), count, [None, letters])
    pq.write_table(pa.table({"text": texts.cast(pa.string())}), path)
    return path


def one_row_group(folder: Path, scale: float) -> Workload:
    path = write_documents(folder / "documents.parquet", scale)
    ours = tfe.ArrowDataset(path, "text", batch_size=BATCH)

    def batches() -> Iterator[pa.RecordBatch]:
        return pq.ParquetFile(path).iter_batches(BATCH)

    generated = tf.data.Dataset.from_generator(
        lambda: (batch["text"].cast(pa.binary()).to_numpy(False) for batch in batches()),
        output_signature=ours.element_spec,
    )
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender("iter_batches + from_generator", generated.prefetch(1), timed_batches=30),
        Contender("iter_batches alone", lambda: sum(map(len, batches())), "limit"),
    ]
    return Workload("rows", pq.read_metadata(path).num_rows, BATCH, contenders)
