"""Calendar fields, buckets and crosses on the click table. `scale` shrinks the data."""

import contextlib
import io
import multiprocessing
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import clicks, harness
from benchmarks.clicks import ADAPT_BATCH, NUMBERS, ROWS
from benchmarks.harness import Contender, Workload
from benchmarks.tables import BATCH, write_parquet

BUCKETS = [tfe.Bucket(name) for name in NUMBERS]
CROSS_SIZE = 100_000
# The places of the crossed ids among the Categories.
CROSSED = [(0, 1), (2, 3)]


def write_timed_clicks(folder: Path, scale: float) -> Path:
    table = clicks.click_table(scale)
    # A month of events, as they were logged.
    since = np.sort(np.random.default_rng(1).integers(0, 30 * 86_400_000, len(table)))
    times = pa.array(1_700_000_000_000 + since, pa.timestamp("ms", "UTC"))
    return write_parquet(table.append_column("at", times), folder / "clicks.parquet")


def _by_keras(path: Path, columns: tuple, buckets: list, reading: dict) -> tf.data.Dataset:
    """The ids and scaled numbers still come from the kernel, which is the fastest way."""
    layers = [keras.layers.Discretization(own.boundaries) for own in buckets]
    crossing = keras.layers.HashedCrossing(CROSS_SIZE - 1)

    def derive(element: tuple, raw: tuple, at: tf.Tensor) -> tuple:
        (ids, _), _ = element
        derived = [at // 3_600_000 % 24, (at // 86_400_000 + 3) % 7]
        for layer, own in zip(layers, raw, strict=True):
            derived.append(tf.cast(tf.where(tf.math.is_nan(own), 0, layer(own) + 1), tf.int64))
        derived += [crossing((ids[:, first], ids[:, second])) + 1 for first, second in CROSSED]
        return element, tf.stack(derived, axis=1)

    rows = tfe.ArrowDataset(path, (columns, tuple(NUMBERS), "at"), **reading)
    return rows.map(derive, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)


def _epoch(path: Path, scale: float, shuffle: bool) -> Workload:
    columns, buckets = tfe.adapt((clicks.COLUMNS, BUCKETS), path)
    categories = columns[0][0].names
    fields = [tfe.Calendar(field, of="at") for field in ("hour", "weekday")]
    crosses = [tfe.Cross([categories[place] for place in pair], CROSS_SIZE) for pair in CROSSED]
    derived = tfe.Stack([*fields, *buckets, *crosses], dtype=tf.int64)
    reading = {"batch_size": BATCH, "shuffle": shuffle}
    contenders = [
        Contender("tfe, derived", tfe.ArrowDataset(path, (columns, derived), **reading), "ours"),
        Contender("without them", tfe.ArrowDataset(path, columns, **reading), "limit"),
        Contender("Discretization + HashedCrossing", _by_keras(path, columns, buckets, reading)),
    ]
    return Workload("rows", int(ROWS * scale), BATCH, contenders, is_shuffled=shuffle)


def _check_epoch(workload: Workload) -> None:
    """Keras has another hash, so the crosses are left out."""
    for contender in workload.contenders:
        if contender.role != "limit":
            contender.subject = contender.subject.map(
                lambda element, derived: (element, derived[:, : -len(CROSSED)])
            )
    harness.check_agreement(workload)


def _adapt_by_keras(path: Path) -> None:
    with contextlib.redirect_stdout(io.StringIO()):  # Its progress bars would break the table.
        for name in NUMBERS:
            # It cannot skip nulls.
            values = tfe.ArrowDataset(path, name, fill_nulls=True, batch_size=ADAPT_BATCH)
            keras.layers.Discretization(num_bins=10, epsilon=0.005).adapt(values)


def _adapt_by_duckdb(path: Path) -> None:
    ranks = [rank / 10 for rank in range(1, 10)]
    terms = ", ".join(f"approx_quantile({name}, {ranks})" for name in NUMBERS)
    duckdb.connect().read_parquet(str(path)).aggregate(terms).fetchall()


def _measure_adapt(path: Path, scale: float) -> list[dict]:
    contenders = [
        Contender("tfe.adapt", lambda: tfe.adapt(BUCKETS, path), "ours"),
        Contender("DuckDB's approx_quantile", lambda: _adapt_by_duckdb(path)),
        Contender("Discretization.adapt", lambda: _adapt_by_keras(path)),
    ]
    turns = [[harness.seconds(own.subject) for own in contenders] for _ in range(harness.REPEATS)]
    speeds = [ROWS * scale / statistics.median(own) for own in zip(*turns, strict=True)]
    return harness.compare("adapt_buckets", "rows", contenders, speeds)


def measure_speed(folder: Path, scale: float, check_scale: float) -> Iterator[list[dict]]:
    _check_epoch(_epoch(write_timed_clicks(folder, check_scale), check_scale, shuffle=False))
    path = write_timed_clicks(folder, scale)
    yield harness.measure("derived", _epoch(path, scale, shuffle=False))
    yield harness.measure("shuffled_derived", _epoch(path, scale, shuffle=True))
    yield _measure_adapt(path, scale)


def _adapt_cost(paths: list[Path]) -> dict:
    harness.consume(tf.data.Dataset.range(1))  # TensorFlow's own start is not ours.
    return clicks.with_cost(lambda: tfe.adapt(BUCKETS, paths))[1]


def measure_memory(folder: Path, scale: float) -> list[dict]:
    """The cost of adapting on the table, and on ten copies of it, each in a process."""
    first = write_timed_clicks(folder, scale)
    paths = [folder / f"copy-{number}.parquet" for number in range(10)]
    for path in paths:
        path.hardlink_to(first)
    results = []
    for count in (1, 10):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cost = pool.submit(_adapt_cost, paths[:count]).result()
        results.append({"step": f"{int(ROWS * scale) * count:,} rows", **cost})
    return results
