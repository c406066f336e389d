"""The same dataset on one core and on two, each in a process that is bound to them."""

import multiprocessing
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import tables, text
from benchmarks.harness import REPEATS, Contender, compare, consume


def _seconds(name: str, folder: Path) -> float:
    dataset: tf.data.Dataset
    if name == "shuffled Parquet":
        dataset = tfe.ArrowDataset(folder / "table.parquet", batch_size=tables.BATCH, shuffle=True)
    else:
        dataset = tfe.TokenizedTextDataset(
            folder / "corpus.txt",
            vocab=folder / "vocab.txt",
            batch_size=text.BATCH,
            pad=True,
            shuffle=True,
        )
    return consume(dataset)


def _bound_to(cores: list[int]) -> ProcessPoolExecutor:
    """As `taskset` does, before the process starts any thread."""
    own = os.sched_getaffinity(0)
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    os.sched_setaffinity(0, cores)
    try:
        pool.submit(int).result()
    finally:
        os.sched_setaffinity(0, own)
    return pool


def measure_cores(folder: Path, scale: float) -> list[list[dict]]:
    rows, lines = int(tables.ROWS * scale), int(600_000 * scale)
    tables.write_parquet(tables.random_table(rows), folder / "table.parquet")
    tfe.Vocab(text.write_corpus(folder / "corpus.txt", lines)).save(folder / "vocab.txt")
    cores = sorted(os.sched_getaffinity(0))[:2]
    contenders = [Contender(f"{len(cores)} cores", int, "ours"), Contender("1 core", int, "limit")]
    results = []
    with _bound_to(cores) as several, _bound_to(cores[:1]) as single:
        for name, unit, count in (
            ("shuffled Parquet", "rows", rows),
            ("shuffled text", "lines", lines),
        ):
            turns = [
                [pool.submit(_seconds, name, folder).result() for pool in (several, single)]
                for _ in range(REPEATS)
            ]
            speeds = [count / statistics.median(own) for own in zip(*turns, strict=True)]
            results.append(compare(f"cores: {name}", unit, contenders, speeds))
    return results
