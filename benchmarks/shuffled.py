"""Workloads of shuffled tables, which is how training reads them. `scale` shrinks the data."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grain
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks.harness import Contender, Workload
from benchmarks.tables import (
    BATCH,
    GENERATOR,
    OURS,
    ROWS,
    generated,
    mapped,
    random_table,
    write_ipc,
    write_parquet,
)

POOL_BYTES = 256 << 20
PEER_BATCHES = 100
FEATURES = [f"f{i}" for i in range(16)]


def _pools(file: pq.ParquetFile) -> Iterator[pa.Table]:
    """Row groups in random order, as many at a time as fit the buffer that we have."""
    group_bytes = file.metadata.row_group(0).num_rows * (4 * len(FEATURES) + 8)
    order = np.random.default_rng().permutation(file.num_row_groups).tolist()
    count = max(POOL_BYTES // group_bytes, 1)
    return (file.read_row_groups(order[i : i + count]) for i in range(0, len(order), count))


def _permuted_columns(pool: pa.Table) -> dict[str, np.ndarray]:
    order = np.random.default_rng().permutation(len(pool))
    return {name: pool[name].to_numpy().take(order) for name in pool.column_names}


def _permuted_stack(pool: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng().permutation(len(pool))
    # Whole rows are taken, which is several times faster than each column.
    parts = [np.asarray(batch.to_tensor()) for batch in pool.select(FEATURES).to_batches()]
    return np.concatenate(parts).take(order, axis=0), pool["label"].to_numpy().take(order)


def against_pools(
    path: Path, columns: Any = None, permuted: Callable[[pa.Table], Any] = _permuted_columns
) -> Workload:
    file = pq.ParquetFile(path)
    ours = tfe.ArrowDataset(path, columns, batch_size=BATCH, shuffle=True)
    pools = tf.data.Dataset.from_generator(
        lambda: map(permuted, _pools(file)), output_signature=ours.element_spec
    )
    ordered = tfe.ArrowDataset(path, columns, batch_size=BATCH)
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender("NumPy permutes row groups", pools.prefetch(1).rebatch(BATCH)),
        Contender(
            "unbatch + shuffle(10,000) + batch",
            ordered.unbatch().shuffle(10_000).batch(BATCH),
            timed_batches=100,
        ),
        Contender("ours, in order", ordered, "limit"),
    ]
    return Workload("rows", file.metadata.num_rows, BATCH, contenders, is_shuffled=True)


def shuffled_parquet(folder: Path, scale: float) -> Workload:
    return against_pools(write_parquet(random_table(ROWS * scale), folder / "table.parquet"))


def shuffled_stack(folder: Path, scale: float) -> Workload:
    path = write_parquet(random_table(ROWS * scale), folder / "table.parquet")
    return against_pools(path, (tfe.Stack(FEATURES), "label"), _permuted_stack)


def shuffled_records(folder: Path, scale: float) -> Workload:
    """The peers that read a row at a time hold fewer rows, which does not slow them."""
    table = random_table(ROWS * scale)
    ours = tfe.ArrowDataset(
        write_parquet(table, folder / "table.parquet"), batch_size=BATCH, shuffle=True
    )
    table = table.slice(0, PEER_BATCHES * BATCH)
    with tf.io.TFRecordWriter(str(folder / "table.tfrecord")) as writer:
        for row in table.to_pylist():
            example = tf.train.Example()
            for name in FEATURES:
                example.features.feature[name].float_list.value.append(row[name])
            example.features.feature["label"].int64_list.value.append(row["label"])
            writer.write(example.SerializeToString())
    features = {
        name: tf.io.FixedLenFeature([], spec.dtype) for name, spec in ours.element_spec.items()
    }
    records = (
        tf.data.TFRecordDataset(str(folder / "table.tfrecord"))
        .shuffle(10_000)
        .batch(BATCH)
        .map(lambda own: tf.io.parse_example(own, features), num_parallel_calls=tf.data.AUTOTUNE)
    )
    # Rows in memory, and no threads, which only contend for the GIL here.
    batches = grain.MapDataset.source(table.to_pylist()).shuffle(0).batch(BATCH)
    in_turn = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    by_grain = tf.data.Dataset.from_generator(
        lambda: batches.to_iter_dataset(in_turn), output_signature=ours.element_spec
    )
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(
            "TFRecord + shuffle(10,000) + parse_example",
            records.prefetch(tf.data.AUTOTUNE),
            timed_batches=PEER_BATCHES,
        ),
        Contender("Grain, from rows in memory", by_grain, timed_batches=PEER_BATCHES),
    ]
    return Workload("rows", int(ROWS * scale), BATCH, contenders, is_shuffled=True)


def shuffled_tabular(folder: Path, scale: float) -> Workload:
    path = write_ipc(random_table(ROWS * scale), folder / "table.arrow")
    table = mapped(path).combine_chunks()
    ours = tfe.ArrowDataset(path, batch_size=BATCH, shuffle=True)
    # For the peers, it is made before the clock starts.
    order = np.random.default_rng().permutation(len(table)).astype(np.int32)

    def batches() -> Iterator[pa.Table]:
        return (table.take(order[i : i + BATCH]) for i in range(0, len(order), BATCH))

    columns = {name: tf.constant(table[name].to_numpy()) for name in table.column_names}
    gathered = (
        tf.data.Dataset.from_tensors(order)
        .rebatch(BATCH)
        .map(
            lambda rows: {name: tf.gather(column, rows) for name, column in columns.items()},
            num_parallel_calls=tf.data.AUTOTUNE,
        )
    )
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(
            "parallel tf.gather from constants",
            gathered.prefetch(tf.data.AUTOTUNE),
            timed_batches=3000,
        ),
        Contender(GENERATOR, generated(batches, ours.element_spec), timed_batches=500),
    ]
    return Workload("rows", len(table), BATCH, contenders, is_shuffled=True)
