"""Mixtures of tables: two sources, a balance of classes, and seeking. `scale` shrinks the data."""

import statistics
from collections.abc import Iterator
from pathlib import Path

import grain
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness
from benchmarks.harness import Contender, Workload
from benchmarks.tables import BATCH, ROWS, random_table, write_parquet

OURS = "tfe.mix"
WEIGHTS = (0.7, 0.3)
BALANCED_ROWS, RARE_SHARE = 20_000_000, 0.001


def _check_shares(contenders: list[Contender], share: float) -> None:
    """Mixtures differ in their order, so they are compared by how many rows have the label 1."""
    for contender in (own for own in contenders if own.role != "limit"):
        labels = np.concatenate([batch["label"] for batch in contender.subject.take(8)])
        if abs(labels.mean() - share) > 0.03:
            raise AssertionError(f"{contender.name} gives a share of {labels.mean()}, not {share}.")


class _Rows:
    """A table in memory, as Grain reads a source."""

    def __init__(self, path: Path) -> None:
        table = pq.read_table(path)
        self._columns = {name: table[name].to_numpy() for name in table.column_names}

    def __len__(self) -> int:
        return len(self._columns["label"])

    def __getitem__(self, row: int) -> dict:
        return {name: column[row] for name, column in self._columns.items()}


def _grain(paths: list[Path], spec: dict) -> tf.data.Dataset:
    """Its tables are loaded before the clock starts, and threads would only slow it."""
    sources = [grain.MapDataset.source(_Rows(path)).shuffle(1).repeat() for path in paths]
    batches = grain.MapDataset.mix(sources, WEIGHTS).batch(BATCH)
    options = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    return tf.data.Dataset.from_generator(
        lambda: iter(batches.to_iter_dataset(options)), output_signature=spec
    )


def _labelled(table: pa.Table, labels: np.ndarray) -> pa.Table:
    return table.drop_columns("label").append_column("label", pa.array(labels.astype(np.int64)))


def two_sources(paths: list[Path]) -> Workload:
    def sources(**options: int) -> list[tf.data.Dataset]:
        return [tfe.ArrowDataset(path, shuffle=True, **options) for path in paths]

    alone = sources(batch_size=BATCH, drop_remainder=True)[0]
    ours = tfe.mix(sources(), WEIGHTS, batch_size=BATCH)
    sampled = tf.data.Dataset.sample_from_datasets([own.repeat() for own in sources()], WEIGHTS)
    # One epoch of the larger share, so that the work of filling a buffer counts in full.
    batches = int(len(alone) / WEIGHTS[0])
    contenders = [
        Contender(OURS, ours, "ours", timed_batches=batches),
        Contender("sample_from_datasets + batch", sampled.batch(BATCH), timed_batches=200),
        Contender("Grain's mix, from memory", _grain(paths, ours.element_spec), timed_batches=20),
        Contender("one source alone", alone, "limit", timed_batches=len(alone)),
    ]
    _check_shares(contenders, WEIGHTS[1])
    return Workload("rows", 2**62, BATCH, contenders)


def rare_class(folder: Path, scale: float) -> Workload:
    table = random_table(max(BALANCED_ROWS * scale, 10 / RARE_SHARE))
    is_rare = np.random.default_rng(1).random(len(table)) < RARE_SHARE
    path = write_parquet(_labelled(table, is_rare), folder / "rare.parquet")
    classes = [tfe.ArrowDataset(path, filter=pc.field("label") == i, shuffle=True) for i in (0, 1)]
    unbalanced = tfe.ArrowDataset(path, shuffle=True, batch_size=BATCH, drop_remainder=True)
    batches = len(unbalanced)
    contenders = [
        Contender(OURS, tfe.mix(classes, batch_size=BATCH), "ours", timed_batches=batches),
        Contender("unbalanced", unbalanced, "limit", timed_batches=batches),
    ]
    _check_shares(contenders, 0.5)
    return Workload("rows", 2**62, BATCH, contenders)


def _seeking(paths: list[Path]) -> list[dict]:
    def seconds(batch: int) -> float:
        sources = [tfe.ArrowDataset(path, shuffle=True) for path in paths]
        mixture = tfe.mix(sources, WEIGHTS, batch_size=BATCH)
        return harness.seconds(lambda: (mixture.seek(batch), next(iter(mixture))))

    turns = [[seconds(10**12), seconds(0)] for _ in range(harness.REPEATS)]
    contenders = [
        Contender("seek to batch 10^12, and read it", seconds, "ours"),
        Contender("the same for batch 0", seconds, "limit"),
    ]
    speeds = [1 / statistics.median(own) for own in zip(*turns, strict=True)]
    return harness.compare("mixture_seek", "starts", contenders, speeds)


def measure_mixtures(folder: Path, scale: float) -> Iterator[list[dict]]:
    table = random_table(max(ROWS * scale, BATCH))
    paths = [
        write_parquet(_labelled(table, np.full(len(table), label)), folder / f"{label}.parquet")
        for label in (0, 1)
    ]
    del table
    yield harness.measure("mixture", two_sources(paths))
    yield _seeking(paths)
    yield harness.measure("balance", rare_class(folder, scale))
