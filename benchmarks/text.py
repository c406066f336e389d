"""Workloads of text. `scale` shrinks the data."""

import gzip
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks.harness import Contender, Workload

BATCH = 256
BUFFER = 100_000
VOCABULARY = 30_000
WORDS = 50_000


def _words() -> list[str]:
    rng, words = np.random.default_rng(0), {}
    while len(words) < WORDS:
        words[bytes(rng.integers(97, 123, rng.integers(2, 11), np.uint8)).decode()] = None
    return list(words)


def write_corpus(path: Path, lines: int) -> list[str]:
    """Writes lines of 3 to 40 Zipf-distributed words, and returns the most frequent words."""
    rng, words = np.random.default_rng(0), _words()
    ends = np.cumsum(rng.integers(3, 41, lines))
    weights = 1 / np.arange(1, WORDS + 1)
    drawn = np.array([f"{word} " for word in words], object)[
        rng.choice(WORDS, ends[-1], p=weights / weights.sum())
    ]
    drawn[ends - 1] = [word[:-1] + "\n" for word in drawn[ends - 1]]
    contents = "".join(drawn).encode()
    path.write_bytes(gzip.compress(contents, 1) if path.suffix == ".gz" else contents)
    return words[:VOCABULARY]


def _workload(path: Path, scale: float, shuffle: bool = False) -> Workload:
    lines = int(600_000 * scale)
    words = write_corpus(path, lines)
    ours = tfe.TokenizedTextDataset(
        path,
        vocab=tfe.Vocab(words),
        batch_size=BATCH,
        pad=True,
        shuffle=shuffle,
        shuffle_buffer_size=BUFFER,
    )
    ids = tf.lookup.KeyValueTensorInitializer(words, tf.range(4, 4 + len(words), dtype=tf.int64))
    table = tf.lookup.StaticHashTable(ids, default_value=3)

    def encode(batch: tf.Tensor) -> tf.Tensor:
        return tf.ragged.map_flat_values(table.lookup, tf.strings.split(batch)).to_tensor()

    core = tf.data.TextLineDataset(str(path), "GZIP" if path.suffix == ".gz" else None)
    core = (core.shuffle(BUFFER) if shuffle else core).batch(BATCH)
    core = core.map(encode, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)

    def scan() -> int:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))

    contenders = [
        Contender("tfe.TokenizedTextDataset", ours, "ours"),
        Contender("core split and look-up", core),
        Contender("a newline scan of the file", scan, "limit"),
    ]
    return Workload("lines", lines, BATCH, contenders, is_shuffled=shuffle)


def text(folder: Path, scale: float) -> Workload:
    return _workload(folder / "corpus.txt", scale)


def shuffled_text(folder: Path, scale: float) -> Workload:
    return _workload(folder / "corpus.txt", scale, shuffle=True)


def gzip_text(folder: Path, scale: float) -> Workload:
    return _workload(folder / "corpus.txt.gz", scale)
