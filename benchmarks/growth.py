"""Time to the first batch, time and peak memory, at the usual size and at ten times that."""

import dataclasses
import multiprocessing
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import heavy, panels, series, tables, text
from benchmarks.harness import consume, seconds


@dataclasses.dataclass
class Passes:
    """Batches that are no dataset."""

    begin: Callable[[], Iterator]

    def __iter__(self) -> Iterator:
        return self.begin()


Maker = Callable[[], tf.data.Dataset | Passes]


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _parquet(folder: Path, scale: float, times: int) -> Maker:
    paths = [folder / "table.parquet"] * times
    return lambda: tfe.ArrowDataset(paths, batch_size=tables.BATCH, shuffle=True)


def _sought(folder: Path, scale: float) -> Maker:
    def make() -> tf.data.Dataset:
        dataset = _parquet(folder, scale, times=10)()
        dataset.seek(epoch=3, batch=len(dataset) - 1)
        return dataset

    return make


def _one_group(folder: Path, scale: float, name: str) -> Maker:
    return lambda: tfe.ArrowDataset(folder / name, batch_size=tables.BATCH)


def _one_group_by_pyarrow(folder: Path, scale: float, name: str) -> Maker:
    return lambda: Passes(lambda: pq.ParquetFile(folder / name).iter_batches(tables.BATCH))


def _days(folder: Path, scale: float, kept: int) -> Maker:
    condition = (pc.field("day") < kept) & (pc.field("f0") < 0.5)
    tfe.ArrowDataset({"day": [0], "f0": [0]}, filter=condition)  # Imports pyarrow.dataset.
    return lambda: tfe.ArrowDataset(
        folder / "days.parquet", filter=condition, batch_size=tables.BATCH
    )


def _addressable(folder: Path, scale: float, times: int) -> Maker:
    rows = {"x": np.arange(int(5_000_000 * scale) * times)}
    return lambda: tfe.ArrowDataset(rows, batch_size=tables.BATCH, shuffle=True)


def _forecast(folder: Path, scale: float, rows: int, size: int) -> Maker:
    data = series.random_rows(1_000_000 * scale * rows)
    return lambda: tfe.TimeseriesDataset(
        data, size=series.SIZE * size, batch_size=256, shuffle=True
    )


def _windows(folder: Path, scale: float, rows: int, size: int) -> Maker:
    upstream = tf.data.Dataset.from_tensor_slices(series.random_rows(200_000 * scale * rows + 2000))
    return lambda: upstream.apply(tfe.sliding_window(series.SIZE * size)).batch(256)


def _many_series(folder: Path, scale: float, times: int) -> Maker:
    rows = np.random.default_rng(0).permutation(int(1_000_000 * scale) * times)
    keys = len(rows) // 100
    table = pa.table({"key": rows % keys, "time": rows // keys, "x": rows.astype(np.float32)})
    return lambda: tfe.TimeseriesDataset(
        table, "x", "x", size=24, by="key", time="time", batch_size=256, shuffle=True
    )


def _panel(folder: Path, scale: float, times: int) -> Maker:
    table = panels.sales(panels.SERIES / 2 * scale * times)
    return lambda: panels.with_calendar(table, shuffle=True)


def _text(folder: Path, scale: float, times: int) -> Maker:
    paths, vocab = [folder / "corpus.txt"] * times, folder / "vocab.txt"
    return lambda: tfe.TokenizedTextDataset(
        paths, vocab=vocab, batch_size=256, pad=True, shuffle=True
    )


CASES = {
    "shuffled Parquet, 8M rows": partial(_parquet, times=1),
    "shuffled Parquet, 80M rows": partial(_parquet, times=10),
    "the same, sought to its last batch": _sought,
    "one row group, 20M rows of 4 floats": partial(_one_group, name="floats.parquet"),
    "the same by pyarrow's iter_batches": partial(_one_group_by_pyarrow, name="floats.parquet"),
    "one row group, 100,000 strings of 10 KB": partial(_one_group, name="strings.parquet"),
    "the same strings by iter_batches": partial(_one_group_by_pyarrow, name="strings.parquet"),
    "a filter that keeps 100 days of 100": partial(_days, kept=100),
    "a filter that keeps 1 day of 100": partial(_days, kept=1),
    "shuffled array, 5M rows": partial(_addressable, times=1),
    "shuffled array, 50M rows": partial(_addressable, times=10),
    "forecast, 1M rows, size 128": partial(_forecast, rows=1, size=1),
    "forecast, 10M rows, size 128": partial(_forecast, rows=10, size=1),
    "forecast, 1M rows, size 1280": partial(_forecast, rows=1, size=10),
    "10,000 unsorted series, 1M rows": partial(_many_series, times=1),
    "100,000 unsorted series, 10M rows": partial(_many_series, times=10),
    "15,000 daily series with missing days": partial(_panel, times=1),
    "150,000 daily series with missing days": partial(_panel, times=10),
    "sliding_window, 200K rows, size 128": partial(_windows, rows=1, size=1),
    "sliding_window, 2M rows, size 128": partial(_windows, rows=10, size=1),
    "sliding_window, 200K rows, size 1280": partial(_windows, rows=1, size=10),
    "shuffled text, 600K lines": partial(_text, times=1),
    "shuffled text, 6M lines": partial(_text, times=10),
}


def _measure_here(prepare: Callable[[], Maker]) -> dict:
    make = prepare()
    consume(tf.data.Dataset.range(1))  # TensorFlow's own start is not ours.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _megabytes("VmRSS"), time.perf_counter()
    dataset = make()
    next(iter(dataset))
    result = {"first_batch_seconds": time.perf_counter() - start}
    if isinstance(dataset, Passes):
        result["epoch_seconds"] = seconds(partial(sum, map(len, dataset)))
    else:
        result["epoch_seconds"] = consume(dataset)
    result["added_peak_megabytes"] = _megabytes("VmHWM") - before
    del dataset
    return {**result, "kept_megabytes": _megabytes("VmRSS") - before}


def measure_apart(prepare: Callable[[], Maker]) -> dict:
    """In a process of its own, since memory that one case has freed would hide the next's peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_here, prepare).result()


def _write_other_tables(folder: Path, scale: float) -> None:
    floats = tables.random_table(20_000_000 * scale, floats=4).drop_columns("label")
    pq.write_table(floats, folder / "floats.parquet", row_group_size=len(floats))
    days = floats.append_column("day", pa.array(np.arange(len(floats)) * 100 // len(floats)))
    pq.write_table(days, folder / "days.parquet", row_group_size=-(-len(days) // 100))
    heavy.write_documents(folder / "strings.parquet", scale)


def measure_growth(folder: Path, scale: float) -> list[dict]:
    _write_other_tables(folder, scale)
    tables.write_parquet(tables.random_table(tables.ROWS * scale), folder / "table.parquet")
    words = text.write_corpus(folder / "corpus.txt", int(600_000 * scale))
    tfe.Vocab(words).save(folder / "vocab.txt")
    return [
        {"case": name, **measure_apart(partial(case, folder, scale))}
        for name, case in CASES.items()
    ]
