"""Shuffles over many pools: `python -m tests.released.pinned_orders FOLDER` stores them.

The data is too large to keep, so it is written again from a seed. Nothing here may change, since
the stored digests and checkpoints are of exactly these files and arguments.
"""

import hashlib
import itertools
import json
import pickle
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import plain
from tests.table_files import write

ROWS = 6000
FILES = 6
# Of the 120 or more batches in two epochs, so in the middle of a later pool of the second.
SAVED_AT = 97
COLUMNS = {
    "numbers": ["id", "real", "flag"],
    "strings": ["id", "text"],
    "large_strings": ["id", "large", "view"],
    "not_utf8": ["id", "raw"],
    "lists": ["id", "ids", "pair"],
    "dictionaries": ["id", "city"],
    "members": ["id", "who.name"],
}
FORMS = {"parquet": "parquet", "ipc": "zstd file", "stream": "lz4 stream"}
NAMES = [*map("-".join, itertools.product(FORMS, COLUMNS)), "filtered", "series", "text", "buckets"]
PICKLED = {
    "Vocab": tfe.Vocab(["the", "café", b"\xff"]),
    "Column": tfe.Column(
        "a", dtype=tf.int32, fill=1, shape=[4], pad=0, pad_to_multiple=2, truncate=True
    ),
    "Stack": tfe.Stack(["a", "b"], dtype=tf.float64, fill={"a": 1}),
    "IsNull": tfe.IsNull("a"),
    "Static": tfe.Static(tfe.Column("a", fill=0)),
    "Future": tfe.Future("b"),
}


def _table():
    rng = np.random.RandomState(0)  # NumPy keeps this generator's stream for ever.
    # Longer in later files, so that it matters which files are sampled.
    lengths = rng.randint(1, 12, ROWS) * (1 + np.arange(ROWS) // 1500)
    texts = [f"{row:x}"[-1] * length for row, length in enumerate(lengths)]
    raw = [text.encode() + b"\xff" * (row < 1000) for row, text in enumerate(texts)]
    return pa.table(
        {
            "id": np.arange(ROWS),
            "real": rng.rand(ROWS).astype(np.float32),
            "flag": rng.rand(ROWS) < 0.5,
            "text": texts,
            "large": pa.array(texts, pa.large_string()),
            "view": pa.array(texts, pa.string_view()),
            "raw": pa.array(raw, pa.large_binary()).view(pa.large_string()),
            "ids": [list(range(length)) for length in lengths],
            "pair": pa.array(rng.rand(ROWS, 2).tolist(), pa.list_(pa.float64(), 2)),
            "city": pa.array(
                [f"city {n}" * n for n in rng.randint(1, 9, ROWS)]
            ).dictionary_encode(),
            "who": [{"name": text, "age": len(text)} for text in texts],
        }
    )


def write_files(folder):
    """Returns a digest of what it wrote."""
    table, rows = _table(), ROWS // FILES
    for (name, form), part in itertools.product(FORMS.items(), range(FILES)):
        own = table.slice(part * rows, rows)
        path = write(own, folder / name / f"{part}.data", form, block_rows=60 + 17 * part)
        # A checkpoint knows a file by its ends, where Parquet names its writer's version.
        path.write_bytes(re.sub(rb"(?<=-arrow version )\d\d\.\d\.\d", b"27.0.0", path.read_bytes()))
    (folder / "text").mkdir()
    for part, lines in enumerate(np.array_split(np.arange(ROWS), FILES)):
        text = "".join(f"{line} {'word ' * (line % 9)}\n" for line in lines)
        (folder / "text" / f"{part}.txt").write_text(text)
    contents = (path.read_bytes() for path in sorted(folder.glob("*/*")))
    return hashlib.sha256(b"".join(contents)).hexdigest()


def make(name, folder):
    """Two epochs."""
    options = {"batch_size": 100, "shuffle": True, "seed": 7}
    pooled = {"shuffle_buffer_bytes": 12_000, **options}
    text = {"shuffle_buffer_size": 500, **options}
    if name == "filtered":
        kept = {"filter": pa.compute.field("real") < 0.9, "subset": (0.1, 1), "shard": (2, 1)}
        dataset = tfe.ArrowDataset(
            folder / "parquet", "text", **kept, **pooled | {"batch_size": 40}
        )
    elif name == "series":
        inputs = ["real", tfe.Static("id")]
        dataset = tfe.TimeseriesDataset(
            folder / "parquet", inputs, "real", size=4, by="city", time="id", **options
        )
    elif name == "text":
        vocab = tfe.Vocab([*map(str, range(ROWS)), "word"])
        dataset = tfe.TokenizedTextDataset(folder / "text", vocab=vocab, pad=True, **text)
    elif name == "buckets":
        dataset = tfe.TokenizedTextDataset(folder / "text", bucket_boundaries=[3, 6], **text)
    else:
        form, columns = name.split("-")
        dataset = tfe.ArrowDataset(folder / form, COLUMNS[columns], **pooled)
    return dataset.repeat(2)


def digest(batches):
    return hashlib.sha256(repr([plain(batch) for batch in batches]).encode()).hexdigest()[:16]


def main(fixtures):
    (fixtures / "pools").mkdir()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = {"pyarrow": pa.__version__, "files": write_files(folder)}
        iterators = {name: iter(make(name, folder)) for name in NAMES}
        before = {name: list(itertools.islice(own, SAVED_AT)) for name, own in iterators.items()}
        tf.train.Checkpoint(**iterators).write(fixtures / "pools" / "checkpoint")
        for name, iterator in iterators.items():
            rest = list(iterator)
            assert rest, name
            expected[name] = {"whole": digest(before[name] + rest), "rest": digest(rest)}
    (fixtures / "pools" / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    (fixtures / "objects.pickle").write_bytes(pickle.dumps(PICKLED, protocol=4))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
