"""Reading from MinIO through a proxy that delays each request, as a store in a cloud does."""

import contextlib
import dataclasses
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness, tables
from benchmarks.harness import Contender, Workload
from tests.storage.helpers import parquet
from tests.storage.proxy import Proxy
from tests.storage.servers import BUCKET, ENVIRONMENT, Minio

DELAY_SECONDS = 0.03
ROWS = 4_000_000
EPOCH_FILES = 4
OPENED_FILES = 1000
# Opening one by one takes the same time for each file, so only this many are timed.
FILES_OPENED_IN_TURN = 50
# About what a pool of ours holds.
PEER_POOL_GROUPS = 12


@contextlib.contextmanager
def delaying_proxy(server: Minio, delay: float) -> Iterator[int]:
    """Gives its port. It has its own process, or it would take the GIL from the peers."""
    command = [sys.executable, "-m", Proxy.__module__, str(server.port), str(delay)]
    root = Path(__file__).parent.parent
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as own:
        yield int(own.stdout.readline())


def _put_table(server: Minio, folder: str, rows: float) -> int:
    table = tables.random_table(rows // EPOCH_FILES * EPOCH_FILES)
    size = len(table) // EPOCH_FILES
    for i in range(EPOCH_FILES):
        server.put(f"{folder}/{i}.parquet", parquet(table.slice(i * size, size), tables.GROUP_ROWS))
    return len(table)


def _shuffled(dataset: pyarrow.dataset.Dataset) -> Iterator[pa.RecordBatch]:
    """Row groups in random order, and rows mixed within pools of them."""
    groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
    order = tf.random.shuffle(tf.range(len(groups))).numpy()
    chosen = pyarrow.dataset.FileSystemDataset(
        [groups[i] for i in order], dataset.schema, dataset.format, dataset.filesystem
    )
    batches = chosen.to_batches(batch_size=tables.GROUP_ROWS, fragment_readahead=8)
    while pool := [batch for _, batch in zip(range(PEER_POOL_GROUPS), batches, strict=False)]:
        rows = pa.concat_batches(pool)
        yield rows.take(tf.random.shuffle(tf.range(len(rows))).numpy())


def _epoch(
    server: Minio, ports: tuple[int, int], folder: str, rows: int, shuffle: bool
) -> Workload:
    ours, undelayed = (
        tfe.ArrowDataset(server.url(folder, port), batch_size=tables.BATCH, shuffle=shuffle)
        for port in ports
    )
    theirs = pyarrow.dataset.dataset(f"{BUCKET}/{folder}", filesystem=server.file_system(ports[0]))

    def large() -> Iterator[pa.RecordBatch]:
        return _shuffled(theirs) if shuffle else theirs.to_batches(batch_size=tables.GROUP_ROWS)

    def batches() -> Iterator[pa.RecordBatch]:
        for own in large():
            yield from (own.slice(at, tables.BATCH) for at in range(0, len(own), tables.BATCH))

    spec = ours.element_spec
    contenders = [
        Contender(tables.OURS, ours, "ours"),
        Contender("pyarrow.dataset + from_generator", tables.generated(batches, spec)),
        Contender(
            "whole row groups + rebatch", tables.generated(large, spec).rebatch(tables.BATCH)
        ),
        Contender("ours with no delay", undelayed, "limit"),
    ]
    return Workload("rows", rows, tables.BATCH, contenders, is_shuffled=shuffle)


def _opening(server: Minio, port: int, count: int) -> list[dict]:
    """Timed once, since footers are kept from one dataset to the next."""
    data = parquet(tables.random_table(1000))
    files = server.file_system(port)
    in_turn = min(count, FILES_OPENED_IN_TURN)
    for i in range(count):
        server.put(f"many/{i}.parquet", data)
    contenders = [
        Contender(tables.OURS, lambda: tfe.ArrowDataset(server.url("many", port)), "ours"),
        Contender(
            "pyarrow, one by one",
            lambda: [
                pq.read_metadata(f"{BUCKET}/many/{i}.parquet", filesystem=files)
                for i in range(in_turn)
            ],
        ),
    ]
    speeds = [
        opened / harness.seconds(contender.subject)
        for contender, opened in zip(contenders, (count, in_turn), strict=True)
    ]
    return harness.compare("store_opening", "files", contenders, speeds)


def _fetched_bytes(server: Minio, folder: str) -> list[dict]:
    footers = [
        pq.read_metadata(f"{BUCKET}/{folder}/{i}.parquet", filesystem=server.file_system())
        for i in range(EPOCH_FILES)
    ]
    cases = {
        "2 columns of 17": ({"columns": ["f3", "label"]}, footers, [3, 16]),
        "one shard of 4": ({"shard": (EPOCH_FILES, 1)}, footers[1:2], range(17)),
    }
    results = []
    for case, (options, files, columns) in cases.items():
        needed = sum(
            footer.row_group(group).column(column).total_compressed_size
            for footer in files
            for group in range(footer.num_row_groups)
            for column in columns
        )
        with Proxy(server.port) as proxy:
            url = server.url(folder, proxy.port)
            dataset = tfe.ArrowDataset(url, batch_size=tables.BATCH, **options)
            footer_bytes = proxy.bytes
            harness.consume(dataset)
            results.append({"case": case, "needed": needed, "fetched": proxy.bytes - footer_bytes})
    return results


def bytes_table(results: list[dict]) -> str:
    header = "| case | its column chunks | fetched, as a multiple |\n|---|--:|--:|\n"
    return header + "\n".join(
        f"| {own['case']} | {own['needed'] / 1e6:.1f} MB | {own['fetched'] / own['needed']:.2f}x |"
        for own in results
    )


@dataclasses.dataclass
class Results:
    speed: list[dict]
    fetched: list[dict]


def measure_stores(folder: Path, scale: float, check_scale: float) -> Results | None:
    """None where MinIO is not installed."""
    if not Minio.program.exists():
        return None
    with (
        mock.patch.dict(os.environ, ENVIRONMENT),
        Minio(folder) as server,
        delaying_proxy(server, DELAY_SECONDS) as delayed,
        delaying_proxy(server, 0) as prompt,
    ):
        small, full = (
            (server, (delayed, prompt), name, _put_table(server, name, ROWS * own))
            for name, own in (("small", check_scale), ("full", scale))
        )
        speed = []
        for name, shuffle in (("store_epoch", False), ("store_shuffled", True)):
            harness.check_agreement(_epoch(*small, shuffle))
            speed += harness.measure(name, _epoch(*full, shuffle))
        speed += _opening(server, delayed, max(int(OPENED_FILES * scale), 2))
        return Results(speed, _fetched_bytes(server, "full"))
