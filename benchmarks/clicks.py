"""A table shaped like click logs, as ids and scaled numbers. `scale` shrinks the data."""

import contextlib
import io
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import duckdb
import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import growth, harness
from benchmarks.harness import Contender, Workload
from benchmarks.tables import BATCH, write_parquet

ROWS = 4_000_000
DISTINCT = {f"c{i}": int(size) for i, size in enumerate(np.geomspace(100, 1_000_000, 8).round())}
NUMBERS = [f"n{i}" for i in range(8)]
COLUMNS = (
    (
        tfe.Stack([tfe.Category(name) for name in DISTINCT], dtype=tf.int64),
        tfe.Stack([tfe.Scale(name, log=i % 2 == 0) for i, name in enumerate(NUMBERS)]),
    ),
    "label",
)
# Keras adapts fastest on large batches.
ADAPT_BATCH = 65_536


def _hashes(count: int) -> pa.Array:
    """Distinct strings of 8 hexadecimal digits, as public click logs have."""
    words = (np.arange(count, dtype=np.uint32) * np.uint32(2654435761)).tobytes().hex().encode()
    fixed = pa.Array.from_buffers(pa.binary(8), count, [None, pa.py_buffer(words)])
    return fixed.cast(pa.binary()).cast(pa.string())


def click_table(scale: float) -> pa.Table:
    rng, rows, columns = np.random.default_rng(0), int(ROWS * scale), {}
    for name, size in DISTINCT.items():
        zipf = np.cumsum(1 / np.arange(1, size + 1))
        columns[name] = _hashes(size).take(np.searchsorted(zipf, rng.random(rows) * zipf[-1]))
    for name in NUMBERS:
        values = rng.lognormal(2, 1.5, rows).round().astype(np.float32)
        columns[name] = pa.array(values, mask=rng.random(rows) < 0.1)
    return pa.table({**columns, "label": rng.random(rows) < 0.03})


def write_clicks(folder: Path, scale: float) -> Path:
    return write_parquet(click_table(scale), folder / "clicks.parquet")


def _epoch(folder: Path, scale: float, shuffle: bool) -> Workload:
    path = write_clicks(folder, scale)
    columns = tfe.adapt(COLUMNS, path)
    (categories, numbers), label = columns
    tables = [
        tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(own.values, np.arange(2, own.size)), 1
        )
        for own in categories.names
    ]

    def look_up(strings: tuple, numbers: tf.Tensor, label: tf.Tensor) -> tuple:
        ids = [table.lookup(own) for table, own in zip(tables, strings, strict=True)]
        return (tf.stack(ids, axis=1), numbers), label

    # The peer's numbers are scaled by the kernel too, which is its fastest way.
    reading = {"batch_size": BATCH, "shuffle": shuffle}
    strings = tfe.ArrowDataset(path, (tuple(DISTINCT), numbers, label), **reading)
    mapped = strings.map(look_up, num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    contenders = [
        Contender("tfe.Category", tfe.ArrowDataset(path, columns, **reading), "ours"),
        Contender("our strings + StaticHashTable", mapped),
    ]
    return Workload("rows", int(ROWS * scale), BATCH, contenders, is_shuffled=shuffle)


def clicks(folder: Path, scale: float) -> Workload:
    return _epoch(folder, scale, shuffle=False)


def shuffled_clicks(folder: Path, scale: float) -> Workload:
    return _epoch(folder, scale, shuffle=True)


def _adapt_by_tfe(path: Path) -> list[tfe.Category]:
    return tfe.adapt(COLUMNS, path)[0][0].names


def _adapt_by_keras(path: Path) -> list[keras.layers.StringLookup]:
    layers = [keras.layers.StringLookup() for _ in DISTINCT]
    with contextlib.redirect_stdout(io.StringIO()):  # Its progress bars would break the table.
        for name, layer in zip(DISTINCT, layers, strict=True):
            layer.adapt(tfe.ArrowDataset(path, name, batch_size=ADAPT_BATCH))
        # It cannot skip nulls, and is spared the logarithms.
        filled = tfe.Stack(NUMBERS, fill=0)
        keras.layers.Normalization().adapt(tfe.ArrowDataset(path, filled, batch_size=ADAPT_BATCH))
    return layers


def _adapt_by_duckdb(path: Path) -> list[pa.ChunkedArray]:
    table = duckdb.connect().read_parquet(str(path))
    terms = [f"ln(1 + {own.name})" if own.log else own.name for own in COLUMNS[0][1].names]
    table.aggregate(", ".join(f"avg({term}), stddev_pop({term})" for term in terms)).fetchall()
    ranking = "SELECT {0} FROM clicks GROUP BY {0} ORDER BY count(*) DESC, {0}"
    return [table.query("clicks", ranking.format(name)).to_arrow_table()[0] for name in DISTINCT]


def check_adapt(path: Path) -> None:
    ours = [own.values for own in _adapt_by_tfe(path)]
    if [own.to_pylist() for own in _adapt_by_duckdb(path)] != ours:
        raise AssertionError("DuckDB ranks other values than adapt.")
    # Keras breaks ties in another way.
    if [set(own.get_vocabulary(False)) for own in _adapt_by_keras(path)] != list(map(set, ours)):
        raise AssertionError("Keras finds other values than adapt.")


def measure_adapt(folder: Path, scale: float) -> list[dict]:
    check_adapt(write_clicks(folder, min(scale, 0.002)))
    path = write_clicks(folder, scale)
    contenders = [
        Contender("tfe.adapt", lambda: _adapt_by_tfe(path), "ours"),
        Contender("DuckDB's GROUP BY", lambda: _adapt_by_duckdb(path)),
        Contender("StringLookup and Normalization", lambda: _adapt_by_keras(path)),
    ]
    *quick, slow = (contender.subject for contender in contenders)
    turns = [list(map(harness.seconds, quick)) for _ in range(harness.REPEATS)]
    seconds = [*map(statistics.median, zip(*turns, strict=True)), harness.seconds(slow)]
    return harness.compare("adapt", "rows", contenders, [ROWS * scale / own for own in seconds])


def with_cost(action: Callable[[], Any]) -> tuple[Any, dict]:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = growth._megabytes("VmRSS"), time.perf_counter()
    result = action()
    seconds, added = time.perf_counter() - start, growth._megabytes("VmHWM") - before
    return result, {"seconds": seconds, "added_peak_megabytes": added}


def _measure_step(step: str, folder: Path) -> dict:
    source, saved = folder / "distinct.parquet", folder / "distinct.json"
    harness.consume(tf.data.Dataset.range(1))  # TensorFlow's own start is not ours.
    if step == "adapt":
        category, cost = with_cost(lambda: tfe.adapt(tfe.Category("c"), source))
        tfe.save_columns(category, saved)
    elif step == "load_columns":
        _, cost = with_cost(lambda: tfe.load_columns(saved))
    else:
        category = tfe.load_columns(saved)
        _, cost = with_cost(
            lambda: harness.consume(tfe.ArrowDataset(source, category, batch_size=BATCH))
        )
    return {"step": step, **cost}


def measure_distinct(folder: Path, scale: float) -> list[dict]:
    """Seconds and added peak memory for a column of 10M distinct values, each step in a process."""
    write_parquet(pa.table({"c": _hashes(int(10_000_000 * scale))}), folder / "distinct.parquet")
    results = []
    for step in ("adapt", "load_columns", "a dataset and its epoch"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(_measure_step, step, folder).result())
    return results


def distinct_table(results: list[dict]) -> str:
    return cost_table("10M distinct values", results)


def cost_table(title: str, results: list[dict]) -> str:
    header = f"| {title} | time | added peak memory |\n|---|--:|--:|\n"
    return header + "\n".join(
        f"| {r['step']} | {r['seconds']:.1f} s | {r['added_peak_megabytes']:.0f} MB |"
        for r in results
    )
