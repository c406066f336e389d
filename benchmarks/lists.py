"""A ranker's lists of 5 to 200 rows, shuffled and padded. `scale` shrinks the data."""

import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness
from benchmarks.clicks import with_cost
from benchmarks.harness import Contender, Workload
from benchmarks.related import apart
from benchmarks.tables import write_parquet

ROWS, SHORTEST, SIZE, BATCH = 10_000_000, 5, 200, 128
FEATURES = [f"f{i}" for i in range(32)]
COLUMNS = tfe.Stack(FEATURES), "label", tfe.Observed()
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


def write_lists(path: Path, scale: float) -> int:
    """Each query's rows are adjacent, and the queries in no order. Returns their number."""
    rng = np.random.default_rng(0)
    count = int(ROWS * scale * 2 / (SHORTEST + SIZE))
    queries = np.repeat(rng.permutation(count), rng.integers(SHORTEST, SIZE + 1, count))
    features = {name: rng.random(len(queries), np.float32) for name in FEATURES}
    labels = rng.integers(5, size=len(queries)).astype(np.float32)
    write_parquet(pa.table({"query": queries, "label": labels, **features}), path)
    return count


def ours(path: Path, by: str | list[str] = "query") -> tf.data.Dataset:
    return tfe.ListDataset(path, COLUMNS, by=by, size=SIZE, batch_size=BATCH, shuffle=True)


def _generated(count: int, batch_of: Callable[[np.ndarray], Batch]) -> tf.data.Dataset:
    def batches() -> Iterator[Batch]:
        return map(batch_of, np.split(np.random.permutation(count), range(BATCH, count, BATCH)))

    spec = (
        tf.TensorSpec([None, SIZE, len(FEATURES)], tf.float32),
        tf.TensorSpec([None, SIZE], tf.float32),
        tf.TensorSpec([None, SIZE], tf.bool),
    )
    return tf.data.Dataset.from_generator(batches, output_signature=spec).prefetch(2)


def by_numpy(path: Path) -> tf.data.Dataset:
    """It takes for granted that each query's rows are adjacent, and so sorts nothing."""
    with pq.ParquetFile(path) as file:
        rows = file.metadata.num_rows
        # The row after the last is the padding.
        features = np.zeros((rows + 1, len(FEATURES)), np.float32)
        labels, queries, at = np.zeros(rows + 1, np.float32), np.empty(rows, np.int64), 0
        for piece in file.iter_batches():
            own = slice(at, at := at + len(piece))
            features[own] = piece.select(FEATURES).to_tensor().to_numpy()
            labels[own], queries[own] = piece["label"], piece["query"]
    starts = np.flatnonzero(np.diff(queries, prepend=-1, append=-1))
    lengths = np.diff(starts)

    def batch_of(lists: np.ndarray) -> Batch:
        mask = np.arange(SIZE) < lengths[lists, None]
        places = np.where(mask, starts[lists, None] + np.arange(SIZE), rows)
        return features.take(places, axis=0), labels.take(places), mask

    return _generated(len(lengths), batch_of)


def by_polars(path: Path) -> tf.data.Dataset:
    rows = pl.scan_parquet(path).select("query", "label", features=pl.concat_arr(FEATURES))
    grouped = rows.group_by("query").agg("features", "label", pl.len()).collect().rechunk()

    def batch_of(lists: np.ndarray) -> Batch:
        chosen = grouped[lists]
        mask = np.arange(SIZE) < chosen["len"].to_numpy()[:, None]
        features = np.zeros((*mask.shape, len(FEATURES)), np.float32)
        labels = np.zeros(mask.shape, np.float32)
        features[mask] = chosen["features"].explode().to_numpy()
        labels[mask] = chosen["label"].explode().to_numpy()
        return features, labels, mask

    return _generated(len(grouped), batch_of)


WAYS: dict[str, Callable[[Path], tf.data.Dataset]] = {
    "tfe.ListDataset": ours,
    "NumPy gathers, from_generator": by_numpy,
    "Polars group_by, from_generator": by_polars,
}


def _contenders(subjects: list) -> list[Contender]:
    return list(map(Contender, WAYS, subjects, ["ours", "peer", "peer"]))


def check_agreement(folder: Path, scale: float) -> None:
    count = write_lists(path := folder / "few.parquet", scale)
    contenders = _contenders([make(path) for make in WAYS.values()])
    harness.check_agreement(Workload("lists", count, BATCH, contenders, is_shuffled=True))


def _time_epochs(name: str, path: Path) -> tuple[float, float]:
    """The seconds from the raw file to the end of the first epoch, and those of the second."""
    harness.consume(tf.data.Dataset.range(1))  # TensorFlow's own start is not ours.
    made: list[tf.data.Dataset] = []
    first = harness.seconds(lambda: made.append(WAYS[name](path))) + harness.consume(made[0])
    return first, harness.consume(made[0])


def measure_speed(path: Path, count: int, repeats: int = harness.REPEATS) -> list[dict]:
    turns = [[apart(_time_epochs, name, path) for name in WAYS] for _ in range(repeats)]
    results = []
    for epoch, name in enumerate(["lists, first epoch", "lists, later epoch"]):
        seconds = [statistics.median(own[epoch] for own in way) for way in zip(*turns, strict=True)]
        speeds = [count / own for own in seconds]
        results += harness.compare(name, "lists", _contenders(list(WAYS)), speeds)
    return results


def _cost(folder: Path, is_listed: bool) -> dict:
    harness.consume(tf.data.Dataset.range(1))

    def read() -> None:
        if is_listed:
            harness.consume(ours(folder, by=["day", "query"]))
        else:
            harness.consume(
                tfe.ArrowDataset(folder, COLUMNS, batch_size=BATCH * SIZE, shuffle=True)
            )

    return with_cost(read)[1]


def measure_memory(path: Path, count: int) -> list[dict]:
    """To the end of an epoch, beside a shuffled table whose batches are as large."""
    results = []
    for days in (1, 10):
        folder = path.with_name(f"{days} days")
        for day in range(days):
            (folder / f"day={day}").mkdir(parents=True)
            (folder / f"day={day}" / path.name).hardlink_to(path)
        table, lists = (apart(_cost, folder, own)["added_peak_megabytes"] for own in (False, True))
        results.append({"lists": days * count, "table_megabytes": table, "megabytes": lists})
    return results


def measure_lists(folder: Path, scale: float, check_scale: float) -> tuple[list[dict], list[dict]]:
    check_agreement(folder, check_scale)
    count = write_lists(path := folder / "lists.parquet", scale)
    return measure_speed(path, count), measure_memory(path, count)


def memory_table(results: list[dict]) -> str:
    lines = (
        f"| {own['lists']:,} | {own['megabytes']:.0f} MB | {own['table_megabytes']:.0f} MB |"
        for own in results
    )
    header = "| lists | added peak memory | that of a shuffled table |\n|--:|--:|--:|\n"
    return header + "\n".join(lines)
