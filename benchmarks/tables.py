"""Workloads of Arrow, Parquet and Hugging Face data. `scale` shrinks the data."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks.harness import Contender, Workload

BATCH = 1024
ROWS = 8_000_000
GROUP_ROWS = 262_144
OURS = "tfe.ArrowDataset"
GENERATOR = "pyarrow + from_generator"


def random_table(rows: float, floats: int = 16) -> pa.Table:
    rng = np.random.default_rng(0)
    columns = {f"f{i}": rng.random(int(rows), np.float32) for i in range(floats)}
    return pa.table({**columns, "label": rng.integers(0, 2, int(rows))})


def write_ipc(table: pa.Table, path: Path) -> Path:
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table, GROUP_ROWS)
    return path


def write_parquet(table: pa.Table, path: Path) -> Path:
    pq.write_table(table, path, row_group_size=GROUP_ROWS)
    return path


def mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def generated(batches: Callable[[], Iterable[pa.RecordBatch]], spec: dict) -> tf.data.Dataset:
    def arrays() -> Iterator[dict]:
        for batch in batches():
            yield {
                name: column.to_numpy(zero_copy_only=False)
                for name, column in zip(batch.schema.names, batch.columns, strict=True)
            }

    return tf.data.Dataset.from_generator(arrays, output_signature=spec).prefetch(tf.data.AUTOTUNE)


def _one_batch_repeated(ours: tf.data.Dataset) -> Contender:
    repeated = tf.data.Dataset.from_tensors(next(iter(ours))).repeat(len(ours))
    return Contender("one ready batch repeated", repeated, "limit")


def tabular(folder: Path, scale: float) -> Workload:
    path = write_ipc(random_table(ROWS * scale), folder / "table.arrow")
    table, ours = mapped(path), tfe.ArrowDataset(path, batch_size=BATCH)
    spec = ours.element_spec
    theirs = datasets.Dataset(datasets.table.InMemoryTable(table), fingerprint="tabular")
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(
            GENERATOR,
            generated(lambda: table.to_batches(BATCH), spec),
            timed_batches=1500,
        ),
        Contender(
            "whole record batches + rebatch", generated(table.to_batches, spec).rebatch(BATCH)
        ),
        Contender("to_tf_dataset", theirs.to_tf_dataset(BATCH), timed_batches=60),
        _one_batch_repeated(ours),
    ]
    return Workload("rows", len(table), BATCH, contenders)


def parquet(folder: Path, scale: float) -> Workload:
    path = write_parquet(random_table(ROWS * scale), folder / "table.parquet")
    ours, file = tfe.ArrowDataset(path, batch_size=BATCH), pq.ParquetFile(path)

    def groups() -> Iterator[pa.Table]:
        return map(file.read_row_group, range(file.num_row_groups))

    def batches() -> Iterator[pa.RecordBatch]:
        return (batch for group in groups() for batch in group.to_batches(BATCH))

    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(GENERATOR, generated(batches, ours.element_spec), timed_batches=1536),
        Contender(
            "whole row groups + rebatch", generated(groups, ours.element_spec).rebatch(BATCH)
        ),
        Contender("pyarrow's decode alone", lambda: sum(map(len, groups())), "limit"),
        _one_batch_repeated(ours),
    ]
    return Workload("rows", file.metadata.num_rows, BATCH, contenders)


def save_tokens(folder: Path, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(8, 129, count))]).astype(np.int32)
    values = rng.integers(1, 30_000, offsets[-1], np.int32)
    table = pa.table({"input_ids": pa.ListArray.from_arrays(offsets, values)})
    datasets.Dataset(table, fingerprint="tokens").save_to_disk(folder)
    return values


def tokens(folder: Path, scale: float) -> Workload:
    count, size = int(1_000_000 * scale), 256
    values = save_tokens(folder, count)
    ours = tfe.from_huggingface(
        folder, tfe.Column("input_ids", pad=0), batch_size=size, shuffle=True
    )

    def pad(rows: list[dict]) -> dict:
        padded = np.zeros((len(rows), max(len(row["input_ids"]) for row in rows)), np.int64)
        for out, row in zip(padded, rows, strict=True):
            out[: len(row["input_ids"])] = row["input_ids"]
        return {"input_ids": padded}

    saved = datasets.load_from_disk(folder)
    theirs = saved.with_format("numpy").to_tf_dataset(size, "input_ids", True, pad)
    lists = saved.data.table["input_ids"].combine_chunks()

    def batches() -> Iterator[np.ndarray]:
        order = np.random.default_rng().permutation(count)
        for first in range(0, count, size):
            taken = lists.take(order[first : first + size])
            lengths = taken.value_lengths().to_numpy()
            padded = np.zeros((len(taken), lengths.max()), np.int64)
            padded[np.arange(lengths.max()) < lengths[:, None]] = taken.flatten()
            yield padded

    peer = tf.data.Dataset.from_generator(batches, output_signature=ours.element_spec)
    contenders = [
        Contender("tfe.from_huggingface", ours, "ours"),
        Contender("to_tf_dataset", theirs, timed_batches=150),
        Contender(
            "pyarrow take + from_generator",
            peer.prefetch(tf.data.AUTOTUNE),
            timed_batches=1500,
        ),
        Contender("a plain copy of the ids", values.copy, "limit"),
    ]
    return Workload("lists", count, size, contenders, is_shuffled=True)


def _beside_generator(table: pa.Table, folder: Path, timed_batches: int) -> Workload:
    path = write_ipc(table, folder / "table.arrow")
    ours, rows = tfe.ArrowDataset(path, batch_size=BATCH), mapped(path)
    peer = generated(lambda: rows.to_batches(BATCH), ours.element_spec)
    contenders = [
        Contender(OURS, ours, "ours"),
        Contender(GENERATOR, peer, timed_batches=timed_batches),
    ]
    return Workload("rows", len(table), BATCH, contenders)


def _categories(rows: float) -> dict[str, pa.DictionaryArray]:
    rng, names = np.random.default_rng(0), [f"category {i}" for i in range(1000)]
    return {
        f"s{i}": pa.DictionaryArray.from_arrays(rng.integers(0, 1000, int(rows), np.int32), names)
        for i in range(4)
    }


def strings(folder: Path, scale: float) -> Workload:
    columns = {name: c.dictionary_decode() for name, c in _categories(4_000_000 * scale).items()}
    return _beside_generator(pa.table(columns), folder, 1000)


def dictionaries(folder: Path, scale: float) -> Workload:
    return _beside_generator(pa.table(_categories(4_000_000 * scale)), folder, 1000)


def wide(folder: Path, scale: float) -> Workload:
    return _beside_generator(random_table(200_000 * scale, floats=999), folder, 40)


def small_files(folder: Path, scale: float) -> Workload:
    table = random_table(1_000_000 * scale)
    for i in range(0, len(table), 1000):
        write_parquet(table.slice(i, 1000), folder / f"{i:08}.parquet")
    ours, scanned = tfe.ArrowDataset(folder, batch_size=1000), pyarrow.dataset.dataset(folder)
    peer = generated(scanned.to_batches, ours.element_spec)
    return Workload(
        "rows", len(table), 1000, [Contender(OURS, ours, "ours"), Contender(GENERATOR, peer)]
    )


def unbatched(folder: Path, scale: float) -> Workload:
    table = random_table(300_000 * scale)
    arrays = {name: table[name].to_numpy() for name in table.column_names}
    # `take` stands between the rows and `batch`, so that nothing is fused.
    contenders = [
        Contender(OURS, tfe.ArrowDataset(table).take(-1).batch(BATCH), "ours"),
        Contender(
            "from_tensor_slices", tf.data.Dataset.from_tensor_slices(arrays).take(-1).batch(BATCH)
        ),
    ]
    return Workload("rows", len(table), BATCH, contenders)
