"""Events with their item's features and their user's history. `scale` shrinks the data.

The peers join and copy all that into a file first, which our own reader then reads.
"""

import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness
from benchmarks.clicks import with_cost
from benchmarks.harness import Contender, Workload
from benchmarks.tables import BATCH, write_parquet

EVENTS, ITEMS, EVENTS_PER_USER, SIZE = 10_000_000, 100_000, 100, 50
FEATURES = [f"f{i}" for i in range(8)]


def write_tables(folder: Path, scale: float) -> int:
    """A log in the order of time. Returns the number of events.

    No two events share a time. Ties would cost the peers a second window.
    """
    rng, events = np.random.default_rng(0), int(EVENTS * scale)
    zipf = np.cumsum(1 / np.arange(1, ITEMS + 1))
    log = {
        "user": rng.integers(events // EVENTS_PER_USER, size=events),
        "item": 1 + np.searchsorted(zipf, rng.random(events) * zipf[-1]),
        "at": pa.array(1_700_000_000_000 + 10 * np.arange(events), pa.timestamp("ms")),
        "label": rng.random(events) < 0.1,
    }
    write_parquet(pa.table(log), folder / "events.parquet")
    features = {name: rng.random(ITEMS, np.float32) for name in FEATURES}
    write_parquet(pa.table({"item": 1 + np.arange(ITEMS), **features}), folder / "items.parquet")
    return events


def from_raw_tables(folder: Path, size: int = SIZE) -> tf.data.Dataset:
    past = tfe.History("item", size, by="user", time="at")
    about = tfe.Lookup("items", tfe.Stack(FEATURES), on="item")
    return tfe.ArrowDataset(
        folder / "events.parquet",
        (("item", past, about), "label"),
        tables={"items": folder / "items.parquet"},
        batch_size=BATCH,
        shuffle=True,
    )


def _from_copy(path: Path) -> tf.data.Dataset:
    past = tfe.Column("past", shape=[SIZE], pad=0, fill=0)
    columns = (("item", past, tfe.Stack(FEATURES)), "label")
    return tfe.ArrowDataset(path, columns, batch_size=BATCH, shuffle=True)


def by_duckdb(folder: Path) -> tf.data.Dataset:
    with duckdb.connect() as database:
        # Within this, it spills to the folder.
        database.execute(f"SET memory_limit = '5GB'; SET temp_directory = '{folder}/spilled'")
        database.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
        database.execute(f"""
            COPY (
                SELECT item, label, past, {", ".join(FEATURES)}
                FROM (
                    SELECT item, label, list(item) OVER (
                        PARTITION BY "user" ORDER BY "at"
                        ROWS BETWEEN {SIZE} PRECEDING AND 1 PRECEDING
                    ) AS past
                    FROM '{folder}/events.parquet'
                ) LEFT JOIN '{folder}/items.parquet' USING (item)
            ) TO '{folder}/duckdb.parquet'
        """)
    return _from_copy(folder / "duckdb.parquet")


def by_polars(folder: Path) -> tf.data.Dataset:
    events = pl.read_parquet(folder / "events.parquet").sort("user", "at")
    items = pl.read_parquet(folder / "items.parquet")
    (folder / "polars").mkdir(exist_ok=True)
    # A part of the users at a time, since all the lists at once would not fit in memory.
    parts = events.with_columns(part=pl.col("user") // 5000).partition_by("part")
    for number, part in enumerate(parts):
        # Each user's rows are numbered far from the next user's, so that one window serves all.
        numbered = part.with_columns(row=pl.int_range(pl.len()) + pl.col("user") * SIZE)
        windows = numbered.rolling("row", period=f"{SIZE}i", closed="left").agg(past="item")
        joined = part.with_columns(windows["past"]).join(items, on="item", how="left")
        joined.select("item", "label", "past", *FEATURES).write_parquet(
            folder / "polars" / f"{number}.parquet", compression="snappy"
        )
    return _from_copy(folder / "polars")


WAYS: dict[str, Callable[[Path], tf.data.Dataset]] = {
    "tfe.Lookup and tfe.History": from_raw_tables,
    "DuckDB to Parquet, then our reader": by_duckdb,
    "Polars to Parquet, then our reader": by_polars,
}


def _contenders(subjects: list) -> list[Contender]:
    roles = ["ours", *["peer"] * (len(WAYS) - 1)]
    return list(map(Contender, WAYS, subjects, roles))


def _time_epochs(name: str, folder: Path) -> tuple[float, float]:
    """The seconds from the raw tables to the end of the first epoch, and those of a later one."""
    harness.consume(tf.data.Dataset.range(1))  # TensorFlow's own start is not ours.
    made: list[tf.data.Dataset] = []
    first = harness.seconds(lambda: made.append(WAYS[name](folder))) + harness.consume(made[0])
    return first, statistics.median(harness.consume(made[0]) for _ in range(harness.REPEATS))


def apart(function: Callable, *arguments: object) -> object:
    """In a process of its own, so that no memory of another contender counts or helps."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def check_agreement(folder: Path, scale: float) -> None:
    events = write_tables(folder, scale)
    contenders = _contenders([make(folder) for make in WAYS.values()])
    harness.check_agreement(Workload("events", events, BATCH, contenders, is_shuffled=True))


def measure_speed(folder: Path, scale: float) -> list[dict]:
    events = write_tables(folder, scale)
    firsts, laters = zip(*(apart(_time_epochs, name, folder) for name in WAYS), strict=True)
    contenders = _contenders(list(WAYS.values()))
    return [
        result
        for name, seconds in (("related, first epoch", firsts), ("related, later epoch", laters))
        for result in harness.compare(name, "events", contenders, [events / own for own in seconds])
    ]


def _cost(folder: Path, size: int | None) -> dict:
    harness.consume(tf.data.Dataset.range(1))

    def read() -> None:
        if size is None:
            events = tfe.ArrowDataset(folder / "events.parquet", batch_size=BATCH, shuffle=True)
        harness.consume(events if size is None else from_raw_tables(folder, size))

    return with_cost(read)[1]


def measure_memory(folder: Path, scale: float) -> list[dict]:
    """To the end of an epoch. The events alone show what the shuffle's buffer takes."""
    results = []
    for times, sizes in ((1, (None, SIZE, 10 * SIZE)), (10, (None, SIZE))):
        events = write_tables(folder, scale * times)
        results += [{"events": events, "size": own, **apart(_cost, folder, own)} for own in sizes]
    return results


def memory_table(results: list[dict]) -> str:
    header = "| events | history | time | added peak memory | beyond the events alone |\n"
    alone = {r["events"]: r["added_peak_megabytes"] for r in results if r["size"] is None}
    lines = []
    for result in results:
        events, size, peak = result["events"], result["size"], result["added_peak_megabytes"]
        beyond = f"{(peak - alone[events]) * 2**20 / events:.0f} bytes an event" if size else ""
        cells = (
            f"{events:,}",
            size or "none",
            f"{result['seconds']:.1f} s",
            f"{peak:.0f} MB",
            beyond,
        )
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return header + "|--:|--:|--:|--:|--:|\n" + "\n".join(lines)
