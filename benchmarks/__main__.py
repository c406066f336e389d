"""Runs the benchmarks, prints their tables, and writes JSON and a chart."""

import argparse
import json
import os
import platform
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import datasets
import keras
import pyarrow
import tensorflow as tf
from absl import app, logging
from absl.flags import argparse_flags

from benchmarks import (
    clicks,
    cores,
    derived,
    fit,
    growth,
    harness,
    heavy,
    lanes,
    lists,
    mixtures,
    packing,
    panels,
    related,
    report,
    series,
    shuffled,
    stores,
    table_formats,
    tables,
    text,
)

HEADLINE = [
    shuffled.shuffled_parquet,
    heavy.wide_stack,
    heavy.embeddings,
    heavy.blobs,
    series.windows,
    series.forecast,
    tables.tabular,
    tables.parquet,
    tables.tokens,
    text.text,
]
OTHERS = [
    shuffled.shuffled_stack,
    shuffled.shuffled_tabular,
    shuffled.shuffled_records,
    heavy.shuffled_blobs,
    heavy.one_row_group,
    series.unfused_window,
    tables.strings,
    tables.dictionaries,
    tables.wide,
    tables.small_files,
    tables.unbatched,
    text.shuffled_text,
    text.gzip_text,
    clicks.clicks,
    clicks.shuffled_clicks,
]
WORKLOADS = {make.__name__: make for make in HEADLINE + OTHERS}
# Peers are compared with ours over a whole epoch, so of less data.
CHECK_SCALE = 0.002


def machine() -> dict:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": processor[1] if processor else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        **{module.__name__: module.__version__ for module in (tf, pyarrow, keras, datasets)},
    }


def parse_flags(arguments: list[str] | None) -> argparse.Namespace:
    parts = [
        *WORKLOADS,
        "lanes",
        "mixtures",
        "packing",
        "adapt",
        "derived",
        "panels",
        "fit",
        "cores",
        "stores",
        "table_formats",
        "growth",
        "distinct",
        "related",
        "histories",
        "lists",
    ]
    parser = argparse_flags.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the data")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the results")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(parts)}")
    options.parts = options.parts or parts
    return options


def run(options: argparse.Namespace) -> None:
    chosen = options.parts
    datasets.disable_progress_bars()

    results = {"machine": machine(), "scale": options.scale, "speed": [], "growth": []}
    print(results["machine"], report.SPEED_HEADER, sep="\n\n")

    def record(speeds: list[dict]) -> None:
        results["speed"] += speeds
        print(report.speed_rows(speeds), flush=True)

    def record_from_minio(what: str, measure: Callable, key: str, as_table: Callable) -> None:
        with tempfile.TemporaryDirectory() as folder:
            measured = measure(Path(folder), options.scale, CHECK_SCALE)
        if measured is None:
            logging.warning("MinIO is not installed, so %s are left out: run `make servers`.", what)
        else:
            record(measured.speed)
            results[key] = measured.fetched
            print("\n" + as_table(measured.fetched))

    for name in filter(WORKLOADS.__contains__, chosen):
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as full:
            harness.check_agreement(WORKLOADS[name](Path(small), CHECK_SCALE))
            record(harness.measure(name, WORKLOADS[name](Path(full), options.scale)))
    if "packing" in chosen:
        record(packing.measure_speed(options.scale))
    if "adapt" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            record(clicks.measure_adapt(Path(folder), options.scale))
    if "derived" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            for speeds in derived.measure_speed(Path(folder), options.scale, CHECK_SCALE):
                record(speeds)
            results["buckets"] = derived.measure_memory(Path(folder), options.scale)
    for measure in panels.MEASURES if "panels" in chosen else ():
        record(measure(options.scale))
    for name in fit.FITS if "fit" in chosen else ():
        with tempfile.TemporaryDirectory() as folder:
            record(fit.measure_fit(name, Path(folder), options.scale))
    if "cores" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            for speeds in cores.measure_cores(Path(folder), options.scale):
                record(speeds)
    if "mixtures" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            for speeds in mixtures.measure_mixtures(Path(folder), options.scale):
                record(speeds)
    if "related" in chosen:
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as full:
            related.check_agreement(Path(small), CHECK_SCALE)
            record(related.measure_speed(Path(full), options.scale))
    if "packing" in chosen:
        results["padding"] = packing.measure_padding(options.scale)
        print("\n" + packing.padding_table(results["padding"]))
    if "stores" in chosen:
        record_from_minio("stores", stores.measure_stores, "fetched", stores.bytes_table)
    if "lanes" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            speeds, results["lanes"] = lanes.measure_lanes(Path(folder), options.scale, CHECK_SCALE)
        record(speeds)
        print("\n" + lanes.figures_table(results["lanes"]))
    if "table_formats" in chosen:
        record_from_minio(
            "tables", table_formats.measure_table_formats, "one_day", table_formats.one_day_table
        )
    if "lists" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            speeds, results["lists"] = lists.measure_lists(Path(folder), options.scale, CHECK_SCALE)
        record(speeds)
        print("\n" + lists.memory_table(results["lists"]))
    if "growth" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            results["growth"] = growth.measure_growth(Path(folder), options.scale)
        print("\n" + report.growth_table(results["growth"]))
    if "derived" in chosen:
        print("\n" + clicks.cost_table("adapt of 8 buckets", results["buckets"]))
    if "distinct" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            results["distinct"] = clicks.measure_distinct(Path(folder), options.scale)
        print("\n" + clicks.distinct_table(results["distinct"]))
    if "histories" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            results["histories"] = related.measure_memory(Path(folder), options.scale)
        print("\n" + related.memory_table(results["histories"]))

    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "benchmarks.json").write_text(json.dumps(results, indent=1))
    names = [make.__name__ for make in HEADLINE]
    if headline := [result for result in results["speed"] if result["workload"] in names]:
        report.draw_chart(headline, options.out / "benchmarks.png")
    logging.info("The results are in %s/.", options.out)


def main(arguments: list[str] | None = None) -> None:
    run(parse_flags(arguments))


if __name__ == "__main__":
    app.run(run, flags_parser=lambda argv: parse_flags(argv[1:]))
