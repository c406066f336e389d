"""Shuffles of a table that is sorted and larger than the buffer: mixing, speed, memory, bytes."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import growth, harness, shuffled, tables
from tests.storage.proxy import Proxy
from tests.storage.servers import ENVIRONMENT, Minio

ROWS = 16_000_000
PARTS = 16
WIDE_ROWS, WIDE_GROUP_ROWS = 200_000, 50_000
WORKERS = 4


def _sorted_table(scale: float) -> pa.Table:
    """Its label is the sixteenth of the table that a row is in."""
    table = tables.random_table(ROWS * scale // PARTS * PARTS).drop_columns("label")
    return table.append_column("label", pa.array(np.arange(len(table)) * PARTS // len(table)))


# DuckDB and Polars write with their defaults.
WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    "pyarrow": lambda table, path: pq.write_table(table, path, row_group_size=len(table) // PARTS),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
    "polars": lambda table, path: polars.from_arrow(table).write_parquet(path),
}


def _shuffled(source: Path | str, **options: object) -> tf.data.Dataset:
    return tfe.ArrowDataset(source, batch_size=tables.BATCH, shuffle=True, **options)


def _with_threads(path: Path, threads: int) -> growth.Maker:
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    options.autotune.cpu_budget = threads
    return lambda: _shuffled(path).with_options(options)


def _peak(case: str, path: Path, threads: int) -> tuple[str, str]:
    megabytes = growth.measure_apart(partial(_with_threads, path, threads))["added_peak_megabytes"]
    return f"peak memory, {case}", f"{megabytes * 2**20 / shuffled.POOL_BYTES:.2f}x the buffer"


def _shares(writer: str, path: Path) -> tuple[str, str]:
    batches = _shuffled(path, columns="label", drop_remainder=True).batch(256)
    counts = np.concatenate(
        [tf.math.bincount(tf.cast(own, tf.int32), minlength=PARTS, axis=-1) for own in batches]
    )
    shares = counts / (tables.BATCH / PARTS)
    return f"a sixteenth's share of a batch, {writer}", f"{shares.min():.2f} to {shares.max():.2f}"


def _fetched(server: Minio, key: str, epochs: int = 1, **options: object) -> int:
    """In the last of the epochs."""
    with Proxy(server.port) as proxy:
        dataset = _shuffled(server.url(key, proxy.port), **options)
        for _ in range(epochs):
            before = proxy.bytes
            harness.consume(dataset)
        return proxy.bytes - before


def _bytes(server: Minio, writer: str, path: Path) -> list[tuple[str, str]]:
    server.put(writer, path.read_bytes())
    size = path.stat().st_size
    most = max(_fetched(server, writer, shard=(WORKERS, i)) for i in range(WORKERS))
    return [
        (f"fetched by one worker, {writer}", f"{_fetched(server, writer) / size:.2f}x the file"),
        (f"by the most of {WORKERS}, {writer}", f"{most * WORKERS / size:.2f}x its share"),
    ]


def measure_lanes(folder: Path, scale: float, check_scale: float) -> tuple[list[dict], dict]:
    """The speeds, and the other figures by name."""
    speeds, figures = [], []
    paths = {writer: folder / f"{writer}.parquet" for writer in WRITERS}
    for own_scale in (check_scale, scale):
        table = _sorted_table(own_scale)
        for writer, path in paths.items():
            WRITERS[writer](table, path)
            if own_scale == check_scale:
                harness.check_agreement(shuffled.against_pools(path))
    del table
    cores = len(os.sched_getaffinity(0))
    for writer, path in paths.items():
        speeds += harness.measure(f"sorted_by_{writer}", shuffled.against_pools(path))
        figures += [_shares(writer, path), _peak(writer, path, cores)]
    figures.append(_peak("32 threads", paths["pyarrow"], 32))
    wide = tables.random_table(WIDE_ROWS * scale, floats=999)
    pq.write_table(wide, folder / "wide.parquet", row_group_size=WIDE_GROUP_ROWS)
    figures.append(_peak("1,000 columns", folder / "wide.parquet", cores))

    if Minio.program.exists():
        (folder / "store").mkdir()
        with mock.patch.dict(os.environ, ENVIRONMENT), Minio(folder / "store") as server:
            for writer, path in paths.items():
                figures += _bytes(server, writer, path)
            again = _fetched(server, "pyarrow", epochs=2, subset=(0, 1 / 8))
            figures.append(("the second epoch of rows that fit the buffer", f"{again} bytes"))
    return speeds, dict(figures)


def figures_table(figures: dict[str, str]) -> str:
    return "| case | figure |\n|---|--:|\n" + "\n".join(
        f"| {a} | {b} |" for a, b in figures.items()
    )
