"""The programs whose checkpoints, graphs and columns are in tests/fixtures/release-0.1.

What was stored is of exactly these arguments, so none may change. Add no case either: a later
release stores its own, in a folder of its own.
"""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tensorflow as tf

import tfdata_ext as tfe

# A saved graph holds absolute paths. This one is wherever its reader is working.
DATA = "/proc/self/cwd/data"
SHUFFLED = {"shuffle": True, "seed": 7}
POOLED = {**SHUFFLED, "shuffle_buffer_bytes": 400}
LEARNED = {
    "id": "id",
    "city": tfe.Category("city", ["Oslo", "Köln"], unknown=3),
    "real": tfe.Scale("real", 50, 8),
    "both": tfe.Stack([tfe.Scale("id", 1, 2), tfe.IsNull("real"), "flag"]),
}
DAILY = {"by": "shop", "time": "day", "freq": "day", "fill_nulls": True}


def _table(source, columns="id", **options):
    return tfe.ArrowDataset(f"{DATA}/{source}", columns, **{"batch_size": 7} | options)


def _memory(columns="id", **options):
    table = pq.read_table(f"{DATA}/parquet").combine_chunks()
    return tfe.ArrowDataset(table, columns, **{"batch_size": 7} | options)


def _series(inputs, labels="sold", **options):
    options = {"size": 3, "batch_size": 4} | options
    return tfe.TimeseriesDataset(f"{DATA}/sales.parquet", inputs, labels, **options)


def _hub(source, columns, **options):
    return tfe.from_huggingface(f"{DATA}/{source}", columns, batch_size=5, **options)


def vocab():
    return tfe.Vocab([*map(str, range(60)), "word", "mot"])


def _text(source=f"{DATA}/text", **options):
    options = {"vocab": vocab(), "batch_size": 4, "shuffle_buffer_size": 8} | options
    return tfe.TokenizedTextDataset(source, **options)


def _under_global_seed(make):
    tf.random.set_seed(11)
    try:
        return make()
    finally:
        tf.random.set_seed(None)


DATASETS = {
    "memory": lambda: _memory(["id", "text"]),
    "memory-shuffled": lambda: _memory(LEARNED, **SHUFFLED),
    "memory-sharded": lambda: _memory(shard=(3, 1), **SHUFFLED),
    "memory-no-seed": lambda: _memory(shuffle=True),
    "memory-global-seed": lambda: _under_global_seed(lambda: _memory(shuffle=True)),
    "ipc-shuffled": lambda: _table("plain.arrow", ["id", "ids"], **SHUFFLED),
    "ipc-sharded": lambda: _table("plain.arrow", shard=(2, 0), drop_remainder=True, **SHUFFLED),
    "zstd-pools": lambda: _table("zstd", ["id", "text"], **POOLED),
    "parquet": lambda: _table("parquet", ["id", "text", "ids", "at"]),
    "parquet-in-shards": lambda: _table("parquet", shard=(5, 2)),
    "parquet-one-pool": lambda: _table("parquet", ["id", "text"], **SHUFFLED),
    "parquet-one-pool-sharded": lambda: _table("parquet", shard=(2, 1), **SHUFFLED),
    "parquet-pools": lambda: _table("parquet", ["id", "real"], **POOLED),
    # The selected column fits the buffer, and the whole table does not.
    "parquet-pool-of-selected": lambda: _table("parquet", shuffle_buffer_bytes=800, **SHUFFLED),
    "parquet-pools-no-seed": lambda: _table("parquet", shuffle=True, shuffle_buffer_bytes=200),
    "parquet-pools-strings": lambda: _table("parquet", ["id", "text"], **POOLED),
    "parquet-pools-lists": lambda: _table("parquet", ("id", tfe.Column("ids", pad=-1)), **POOLED),
    "parquet-pools-sharded": lambda: _table(
        "parquet", ["id", "ids"], shard=(2, 1), drop_remainder=True, **POOLED
    ),
    "parquet-pools-single-rows": lambda: _table(
        "parquet", ["id", "real"], batch_size=None, **POOLED
    ),
    "parquet-pools-fused": lambda: _table(
        "parquet", ["id", "real"], batch_size=None, **POOLED
    ).batch(9),
    "parquet-learned": lambda: _table("parquet", LEARNED, **POOLED),
    "filtered": lambda: _table("parquet", filter=pc.field("flag") & (pc.field("id") > 20)),
    "filtered-pools": lambda: _table(
        "parquet",
        ["id", "text"],
        filter=pc.field("real") < 90,
        subset=(0.1, 1),
        shard=(2, 0),
        **POOLED,
    ),
    "subset-by": lambda: _table("parquet", subset=(0, 0.6), subset_by=["text", "at"], **POOLED),
    "partitions": lambda: _table("partitions", None),
    "partitions-pools": lambda: _table(
        "partitions",
        ["id", "day", tfe.Category("k", [], unknown=50)],
        filter=pc.field("day") == 20240128,
        **POOLED,
    ),
    "partitions-subset-by": lambda: _table("partitions", subset=(0, 0.5), subset_by=["day", "id"]),
    "delta": lambda: _table("delta", None),
    "delta-subset": lambda: _table("delta", subset=(0.2, 0.9), shard=(2, 1)),
    "delta-filtered": lambda: _table("delta", filter=pc.field("text") > "f"),
    "delta-shuffled": lambda: _table("delta", **SHUFFLED),
    "delta-pools": lambda: _table("delta", None, **SHUFFLED, shuffle_buffer_bytes=900),
    "delta-changed": lambda: _table("delta-changed", None),
    "delta-changed-pools": lambda: _table("delta-changed", None, shard=(2, 0), **POOLED),
    "delta-series": lambda: tfe.TimeseriesDataset(f"{DATA}/delta", "id", size=3, batch_size=9),
    "series": lambda: _series("sold", by="shop", time="day"),
    "series-array": lambda: tfe.TimeseriesDataset(
        np.arange(40).reshape(20, 2), size=3, shift=2, batch_size=2, **SHUFFLED
    ),
    "series-freq": lambda: _series(
        {
            "past": tfe.Stack(["sold", tfe.Observed(), tfe.Calendar("weekday")]),
            "shop": tfe.Static(tfe.Category("shop", ["shop 0", "shop 2"])),
            "plan": tfe.Future(tfe.Calendar("day")),
        },
        label_size=2,
        **DAILY,
        **SHUFFLED,
    ),
    "series-min-size-sharded": lambda: _series(
        {"sold": "sold", "seen": tfe.Observed()}, min_size=1, shard=(2, 1), **DAILY, **SHUFFLED
    ),
    "series-per-window": lambda: _series(
        tfe.Scale("sold", per_window=True),
        tfe.Scale("sold", per_window=True),
        by="shop",
        time="day",
        **SHUFFLED,
    ),
    "series-ffill": lambda: _series(["sold", "price"], ffill=True, **DAILY),
    "series-latest": lambda: _series("sold", batch_size=1, **DAILY).latest(),
    "huggingface": lambda: _hub("saved", ["id", "ids", "label"], **SHUFFLED),
    "huggingface-images": lambda: _hub("saved", ("image", "label"), shard=(2, 1), **SHUFFLED),
    "huggingface-pools": lambda: _hub("hub", None, split="train", **POOLED),
    "text": lambda: _text(vocab=None),
    "text-shuffled": lambda: _text(pad=True, add_eos=True, **SHUFFLED),
    "text-no-seed": lambda: _text(shuffle=True),
    "text-in-shards": lambda: _text(shard=(3, 1)),
    "text-sharded": lambda: _text(shard=(2, 1), **SHUFFLED),
    "text-buckets-sharded": lambda: _text(bucket_boundaries=[3], shard=(2, 0), **SHUFFLED),
    "text-parallel-sharded": lambda: _text(
        {"a": f"{DATA}/text", "b": f"{DATA}/other"}, shard=(2, 1), **SHUFFLED
    ),
    "pack": lambda: _text(**SHUFFLED).apply(tfe.pack(16)),
    "pack-whole": lambda: _text(shard=(2, 0), **SHUFFLED).apply(
        tfe.pack(8, split=False, open_rows=3)
    ),
    "pack-pools": lambda: _table("parquet", "ids", **POOLED).apply(tfe.pack(16)).batch(2),
}

# For each source, the columns to adapt, save and pickle, with the arguments that read them.
COLUMNS = {
    "parquet": (
        {
            "cast": tfe.Column("id", dtype=tf.int16),
            "cut": tfe.Column("ids", shape=[2], pad=-1, truncate=True),
            "padded": tfe.Column("ids", pad=0, pad_to_multiple=4),
            "filled": tfe.Column("real", fill=-1.5),
            "city": tfe.Category("city", max_size=2, unknown=5),
            "text": tfe.Category("text", min_count=2),
            "hashed": tfe.Category("id", [], unknown=1000),
            "label": tfe.Category("flag", unknown=0),
            "items": tfe.Category("ids", length=3),
            "real": tfe.Scale("real"),
            "log": tfe.Scale("real", log=True),
            "at": tfe.Scale("at"),
            "stack": tfe.Stack(["flag", tfe.Scale("real"), tfe.IsNull("real")], fill={"real": 3}),
            "keys": tfe.Stack([tfe.Category("city"), "id"], dtype=tf.int64),
        },
        {},
    ),
    "partitions": (
        (tfe.Category("day", unknown=9), tfe.Category("k", max_size=1, unknown=50)),
        {},
    ),
    "kinds.parquet": (
        [tfe.Scale("money"), tfe.Category("raw"), tfe.Category("tags"), tfe.IsNull("who.name")],
        {},
    ),
    "sales.parquet": (
        {
            "past": tfe.Stack([tfe.Scale("price"), tfe.Observed(), tfe.Calendar("month")]),
            "own": tfe.Scale("sold", per_window=True),
            "shop": tfe.Static(tfe.Category("shop")),
            "plan": tfe.Future(tfe.Calendar("weekday", cyclic=True)),
        },
        {"labels": "sold", "size": 3, **DAILY},
    ),
}


def read_columns(source, columns):
    """All that these columns give, as one batch."""
    options = COLUMNS[source][1]
    kind = tfe.TimeseriesDataset if options else tfe.ArrowDataset
    return kind(f"{DATA}/{source}", columns, batch_size=1000, **options).get_single_element()
