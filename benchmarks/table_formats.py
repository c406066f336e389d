"""Delta and Iceberg tables in MinIO, behind the delay of a store in a cloud."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from unittest import mock

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tfdata_ext as tfe
from benchmarks import harness, stores, tables
from benchmarks.harness import Contender, Workload
from tests.storage.delta_writer import DeltaWriter
from tests.storage.iceberg_writer import catalog
from tests.storage.proxy import Proxy
from tests.storage.servers import BUCKET, ENVIRONMENT, Minio

DELETED_SHARE = 0.01
DAYS, ROWS_PER_DAY = 1000, 100


def _workload(
    source: object, plain: str, peer: str, read: Callable[[], Iterable[pa.RecordBatch]], rows: int
) -> Workload:
    ours, folder = (tfe.ArrowDataset(own, batch_size=tables.BATCH) for own in (source, plain))

    def batches() -> Iterable[pa.RecordBatch]:
        for own in read():
            yield from (own.slice(at, tables.BATCH) for at in range(0, len(own), tables.BATCH))

    whole = tables.generated(read, ours.element_spec).rebatch(tables.BATCH)
    contenders = [
        Contender(tables.OURS, ours, "ours"),
        Contender(f"{peer} + from_generator", tables.generated(batches, ours.element_spec)),
        Contender(f"{peer}, whole batches + rebatch", whole),
        Contender("the same files as a plain folder", folder, "limit", timed_batches=len(ours)),
    ]
    # Neither library promises an order.
    return Workload("rows", rows, tables.BATCH, contenders, is_shuffled=True)


def _epochs(server: Minio, port: int, folder: Path, rows: float) -> dict[str, Workload]:
    name, rng = folder.name, np.random.default_rng(0)
    table = tables.random_table(rows // stores.EPOCH_FILES * stores.EPOCH_FILES)
    size = len(table) // stores.EPOCH_FILES
    deleted = int(size * DELETED_SHARE)
    writer = DeltaWriter(folder, table.schema)
    for i in range(stores.EPOCH_FILES):
        path = writer.append(table.slice(i * size, size), f"{i}.parquet", tables.GROUP_ROWS)
        writer.delete(path, rng.choice(size, deleted, replace=False))
        server.put(f"{name}/plain/{path}", (folder / path).read_bytes())
    server.upload(folder, f"{name}/delta")
    options = {
        "aws_endpoint_url": f"http://127.0.0.1:{port}",
        "aws_region": "us-east-1",
        "allow_http": "true",
    }
    delta = deltalake.DeltaTable(f"s3://{BUCKET}/{name}/delta", storage_options=options)
    iceberg = catalog(folder, server, port).create_table("shop.rows", table.schema)
    iceberg.add_files([f"s3://{BUCKET}/{name}/plain/{path}" for path in writer.files])

    plain, live = server.url(f"{name}/plain", port), len(table) - deleted * stores.EPOCH_FILES
    return {
        "delta_vectors": _workload(
            delta, plain, "deltalake", lambda: pa.RecordBatchReader.from_stream(delta.scan()), live
        ),
        "iceberg": _workload(
            iceberg, plain, "pyiceberg", iceberg.scan().to_arrow_batch_reader, len(table)
        ),
    }


def _one_day(server: Minio, folder: Path, days: int) -> list[dict]:
    """Making the dataset, and one epoch."""
    rows = tables.random_table(days * ROWS_PER_DAY, floats=2)
    rows = rows.append_column("day", pa.array(np.arange(len(rows)) // ROWS_PER_DAY))
    deltalake.write_deltalake(folder / "delta", rows, partition_by="day")
    pq.write_to_dataset(rows, folder / "plain", ["day"])
    server.upload(folder, "days")
    iceberg = catalog(folder, server).create_table("shop.days", rows.schema)
    iceberg.update_spec().add_identity("day").commit()
    iceberg.append(rows)
    keys = {
        "Delta": "days/delta",
        "Iceberg": iceberg.metadata_location.removeprefix(f"s3://{BUCKET}/"),
        "a plain folder": "days/plain",
    }
    results = []
    for case, key in keys.items():
        with Proxy(server.port, stores.DELAY_SECONDS) as proxy:

            def read(url: str = server.url(key, proxy.port)) -> None:
                batches = list(tfe.ArrowDataset(url, "day", filter=pc.field("day") == 1))
                if [int(day) for day in batches] != [1] * ROWS_PER_DAY:
                    raise AssertionError(f"{url} gives other rows than that day's.")

            seconds = harness.seconds(read)
        files = {own.target for own in proxy.requests if own.target.endswith(".parquet")}
        counts = {"days": days, "files": len(files), "requests": len(proxy.requests)}
        results.append({"case": case, **counts, "seconds": seconds})
    return results


def one_day_table(results: list[dict]) -> str:
    header = f"| 1 day of {results[0]['days']:,} | data files asked for | requests | seconds |\n"
    line = "| {case} | {files:,} | {requests:,} | {seconds:.2f} |"
    return header + "|---|--:|--:|--:|\n" + "\n".join(line.format(**own) for own in results)


def measure_table_formats(folder: Path, scale: float, check_scale: float) -> stores.Results | None:
    """None where MinIO is not installed."""
    if not Minio.program.exists():
        return None
    with (
        mock.patch.dict(os.environ, ENVIRONMENT),
        Minio(folder) as server,
        stores.delaying_proxy(server, stores.DELAY_SECONDS) as port,
    ):
        for workload in _epochs(server, port, folder / "small", stores.ROWS * check_scale).values():
            harness.check_agreement(workload)
        epochs = _epochs(server, port, folder / "full", stores.ROWS * scale)
        speed = [own for name, each in epochs.items() for own in harness.measure(name, each)]
        return stores.Results(speed, _one_day(server, folder / "days", max(int(DAYS * scale), 2)))
