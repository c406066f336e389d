"""Wrote the tiny data files under tests/fixtures/release-0.1/data, which are never written again.

A checkpoint knows a file by its bytes, and those depend on the version of the writer.
"""

import datetime
import decimal
import gzip
import io

import datasets
import deltalake
import numpy as np
import PIL.Image
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.table_files import write

ROWS = 96


def rows():
    rng = np.random.RandomState(0)  # NumPy keeps this generator's stream for ever.
    ids = np.arange(ROWS)
    # Longer in later files, so that it matters which files are sampled.
    lengths = rng.randint(1, 4, ROWS) * (1 + ids // 32)
    return pa.table(
        {
            "id": ids,
            "real": pa.array(rng.randint(0, 400, ROWS) / 4, mask=ids % 11 == 5),
            "flag": rng.rand(ROWS) < 0.5,
            "text": [chr(97 + row % 26) * length for row, length in enumerate(lengths)],
            "ids": [list(range(length)) for length in lengths],
            "city": pa.array(rng.choice(["Oslo", "Lima", "Pune", "Köln"], ROWS), mask=ids % 9 == 4),
            "at": pa.array(1_700_000_000_000 + ids * 3_600_000, pa.timestamp("ms")),
        }
    )


def sales():
    """Three shops, of which one opens late, with days missing."""
    kept = [
        (shop, day)
        for shop, first in enumerate((0, 0, 11))
        for day in range(first, 16)
        if (day + shop) % 5 != 3
    ]
    shops, days = np.array(kept).T
    start = datetime.date(2024, 2, 20)
    return pa.table(
        {
            "shop": [f"shop {shop}" for shop in shops],
            "day": [start + datetime.timedelta(int(day)) for day in days],
            "sold": (shops * 100 + days * days % 17).astype(np.float32),
            "price": (1 + days % 3).astype(np.float32),
        }
    )


def _write_tables(folder, table):
    for part in range(6):
        write(table.slice(part * 16, 16), folder / f"parquet/{part}.parquet", "parquet", 6 + part)
    for part in range(2):
        write(table.slice(part * 48, 48), folder / f"zstd/{part}.arrow", "zstd file", 12)
    write(table, folder / "plain.arrow", "stream", 40)
    for part, key in enumerate(["day=20240128/k=01", "day=20240128/k=true", "day=20240129/k=01"]):
        own = table.select(["id", "real"]).slice(part * 32, 32)
        write(own, folder / "partitions" / key / "0.parquet", "parquet", 8)
    kinds = {
        "money": [decimal.Decimal("1.50"), None, decimal.Decimal("-2.25")],
        "raw": [b"\xff", b"a", b"\xff"],
        "who": [{"name": "a", "age": 1}, None, {"name": None, "age": 3}],
        "tags": [["x", "y"], None, ["y"]],
    }
    pq.write_table(pa.table(kinds), folder / "kinds.parquet")
    pq.write_table(sales(), folder / "sales.parquet")


def _write_delta(folder, table):
    narrow = table.select(["id", "text"])
    for start in range(0, ROWS, 24):
        deltalake.write_deltalake(folder / "delta", narrow.slice(start, 24), mode="append")
    # Partitioned, with a column that came later, and a file that a deletion wrote again.
    parted = table.select(["id", "real"]).append_column("k", pc.bit_wise_and(table["id"], 1))
    options = {"mode": "append", "partition_by": ["k"]}
    changed = folder / "delta-changed"
    deltalake.write_deltalake(changed, parted.slice(0, 32).drop_columns("real"), **options)
    deltalake.write_deltalake(changed, parted.slice(32, 32), schema_mode="merge", **options)
    deltalake.DeltaTable(changed).delete("id = 4")
    deltalake.write_deltalake(changed, parted.slice(64), **options)


def _png(number):
    buffer = io.BytesIO()
    PIL.Image.new("RGB", (2, 1), (number, 0, 255)).save(buffer, "PNG")
    return {"bytes": buffer.getvalue(), "path": None}


def _write_huggingface(folder, table):
    own = table.select(["id", "text", "ids"]).slice(0, 24).to_pydict()
    own |= {"label": [n % 2 for n in own["id"]], "image": [_png(n) for n in own["id"]]}
    data = datasets.Dataset.from_dict(own).cast_column("image", datasets.Image())
    data = data.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    data.save_to_disk(folder / "saved", num_shards=2)
    for name, start in (("train-0", 0), ("train-1", 32), ("test-0", 64)):
        own = table.select(["id", "text"]).slice(start, 32)
        write(own, folder / f"hub/data/{name}.parquet", "parquet", 8)


def _write_text(folder):
    for side, word in (("text", "word"), ("other", "mot")):
        (folder / side).mkdir()
        for part, lines in enumerate(np.array_split(np.arange(60), 5)):
            text = "".join(f"{line}{f' {word}' * (line % 5)}\n" for line in lines).encode()
            if part % 2:
                (folder / side / f"{part}.txt.gz").write_bytes(gzip.compress(text, mtime=0))
            else:
                (folder / side / f"{part}.txt").write_bytes(text)


def write_all(folder):
    table = rows()
    _write_tables(folder, table)
    _write_delta(folder, table)
    _write_huggingface(folder, table)
    _write_text(folder)
