"""Writes what later releases must open: `python -m tests.released.stored tests/fixtures/NAME`.

A folder is written once, by the release whose formats it holds, and never changed.
"""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from tests import pipelines
from tests.helpers import elements, with_symbolic_checkpoints

# A saved graph holds absolute paths. This one is wherever its reader is working.
WORKING_FOLDER = "/proc/self/cwd"
# Fixed, since the stored checkpoints are of these alone.
KINDS = ["memory", "ipc", "parquet", "timeseries", "text", "window", "sliding_window"]
WORDS = ["the", "café", "a b", "#"]


def every_kind(**options):
    parts = {
        kind: pipelines.make(kind, WORKING_FOLDER, batch_size=5, shuffle=True, **options)
        for kind in KINDS
    }
    nested = pa.table({"c": [{"ids": [1, None], "at": 0.5}, None, {"ids": [2], "at": None}]})
    parts["nested"] = tfe.ArrowDataset(nested, fill_nulls=True, batch_size=2).repeat()
    return tf.data.Dataset.zip(parts)


def iterator(symbolic):
    dataset = every_kind().repeat(2)
    return iter(with_symbolic_checkpoints(dataset) if symbolic else dataset)


def main(folder):
    folder.mkdir(parents=True)
    os.chdir(pipelines.write_files(folder))
    expected = {}
    for name in ("explicit", "symbolic"):
        running = iterator(symbolic=name == "symbolic")
        next(running), next(running)
        tf.train.Checkpoint(it=running).write(name)
        expected[name] = elements(running)

    module = tf.Module()
    module.dataset = every_kind(seed=1)
    module.read = tf.function(lambda: module.dataset, input_signature=[])
    tf.saved_model.save(module, "saved_model")
    expected["saved_model"] = elements(module.dataset)

    tfe.Vocab(WORDS).save("vocab.txt")
    Path("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
