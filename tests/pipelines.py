"""One small dataset of each kind, each giving the numbers below COUNT in some form.

Checkpoints and graphs of these are kept in tests/fixtures, so their arguments must not change.
"""

import gzip

import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tests.table_files import numbers, write

COUNT = 24
SOURCES = ["memory", "ipc", "parquet", "lists", "timeseries", "text"]
KINDS = [*SOURCES, "window", "sliding_window", "pack"]


def write_files(folder):
    write(numbers(COUNT), folder / "numbers.arrow", "stream", block_rows=5)
    write(numbers(COUNT), folder / "numbers.parquet", "parquet", block_rows=5)
    write({"x": np.arange(COUNT).repeat(2)}, folder / "pairs.parquet", "parquet", block_rows=5)
    for part, lines in enumerate(np.array_split(np.arange(COUNT), 4)):
        text = "".join(f"{number}\n" for number in lines)
        (folder / f"numbers-{part}.txt.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    return folder


def make(kind, folder, **options):
    """The dataset itself. `options` are those that the sources share."""
    if kind == "memory":
        return tfe.ArrowDataset(numbers(COUNT), "x", **options)
    if kind == "ipc":
        return tfe.ArrowDataset(f"{folder}/numbers.arrow", "x", **options)
    if kind == "parquet":
        return tfe.ArrowDataset(
            f"{folder}/numbers.parquet", "x", shuffle_buffer_bytes=80, **options
        )
    if kind == "lists":
        options |= {"by": "x", "shuffle_buffer_bytes": 160}
        return tfe.ListDataset(f"{folder}/pairs.parquet", tfe.Static("x"), **options)
    if kind == "timeseries":
        table = {"key": np.arange(COUNT + 2) % 2, "x": np.arange(-2, COUNT)}
        return tfe.TimeseriesDataset(table, tfe.Static("x"), size=2, by="key", **options)
    if kind == "text":
        vocab = tfe.Vocab([str(number) for number in range(COUNT)])
        return tfe.TokenizedTextDataset(
            f"{folder}/numbers-*.txt.gz", vocab=vocab, pad=True, shuffle_buffer_size=8, **options
        )
    size = options.pop("batch_size", None) or 1
    rows = make("memory", folder, **options)
    if kind == "window":
        return rows.apply(tfe.window(size)).flat_map(lambda window: window.take(size).batch(size))
    if kind == "pack":
        packed = rows.batch(1).apply(tfe.pack(size))
        return packed.map(lambda row: row["values"][row["segment_ids"] > 0])
    assert kind == "sliding_window", f"Add a branch for {kind}."
    return rows.apply(tfe.sliding_window(size, size, drop_remainder=False))


def to_numbers(kind, dataset):
    """The batches of a dataset from `make`, as int64 vectors."""
    return dataset.map(lambda batch: tf.reshape(batch, [-1]) - (4 if kind == "text" else 0))


def batches(kind, folder, batch_size=5, **options):
    return to_numbers(kind, make(kind, folder, batch_size=batch_size, **options))
