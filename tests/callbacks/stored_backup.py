"""Writes a backup that later releases must go on from.

    python -m tests.callbacks.stored_backup tests/fixtures/NAME

A folder is written once, by the release whose format it holds, and never changed. Nor is `job`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tests.callbacks.jobs import run
from tests.pipelines import write_files


def job(folder, stop=None):
    """A mixture of every kind of source, with no seeds but those in the backup."""
    vocab, table = tfe.Vocab([str(number) for number in range(24)]), {"x": np.arange(100, 110)}
    text = tfe.TokenizedTextDataset(folder / "numbers-*.txt.gz", vocab=vocab, shuffle=True)
    lists = tfe.ArrowDataset({"ids": [[201], [202, 203]]}, "ids", shuffle=True)
    inputs = [
        tfe.ArrowDataset(folder / "numbers.parquet", "x", shuffle=True, shuffle_buffer_bytes=80),
        tfe.ArrowDataset(table, "x", shuffle=True, shard=(2, 1)),
        tfe.TimeseriesDataset(table, "x", size=2, shuffle=True).map(tf.reduce_sum),
        text.map(tf.reduce_sum),
        lists.repeat().apply(tfe.pack(2)).map(lambda row: tf.reduce_sum(row["values"])),
    ]
    inputs = [own.map(lambda x: tf.cast(x, tf.int64)) for own in inputs]
    train = tfe.mix(inputs, [5, 4, 3, 2, 1], batch_size=8).map(lambda x: (x, x))
    return run(train, folder / "backup", steps=3, stop=stop)


def main(folder):
    folder.mkdir(parents=True)
    job(write_files(folder), stop=1)
    (folder / "numbers.arrow").unlink()
    with tempfile.TemporaryDirectory() as other:
        seen = job(Path(shutil.copytree(folder, other, dirs_exist_ok=True)))
    (folder / "expected.json").write_text(json.dumps(seen) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
