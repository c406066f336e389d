"""A filter that skips blocks by their statistics keeps the rows that pyarrow keeps in memory."""

import datetime
import re
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import damage_row_group, write

ROWS = 400
DAY = datetime.datetime(2024, 1, 1)


@pytest.fixture(scope="module")
def sorted_rows(tmp_path_factory):
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    level = row // 25

    def holed(values, arrow=None):
        return pa.array(values, arrow, mask=(rng.random(ROWS) < 0.03) | (level == 3))

    table = pa.table(
        {
            "row": row,
            "whole": level,
            "holed": holed(level),
            "unsigned": pa.array(level.astype(np.uint32) + 2**31 - 8),
            "real": np.where(rng.random(ROWS) < 0.1, np.nan, level),
            "text": holed([f"é{n:02}" for n in level]),
            "kind": pa.array([f"é{n:02}" for n in level]).dictionary_encode(),
            "time": holed(np.datetime64(DAY, "ns") + level * np.timedelta64(1, "D")),
            "part": pa.array(level // 4, mask=level // 4 == 2),
        }
    )
    folder = tmp_path_factory.mktemp("sorted")
    for part in range(4):
        name = "__HIVE_DEFAULT_PARTITION__" if part == 2 else part
        write(
            table.slice(100 * part, 100).drop_columns("part"),
            folder / str(part) / f"part={name}" / "a",
            block_rows=20,
        )
    return table, folder


VALUES = {
    "unsigned": lambda n: 2**31 - 8 + n,
    "text": "é{:02}".format,
    "kind": "é{:02}".format,
    "time": lambda n: DAY + datetime.timedelta(n),
}


@st.composite
def comparisons(draw):
    name = draw(st.sampled_from(["whole", "holed", "real", "part", *VALUES]))
    column, value = pc.field(name), VALUES.get(name, int)(draw(st.integers(0, 16)))
    options = [
        column == value,
        column != value,
        column < value,
        column >= value,
        column.isin([value]),
        column.isin([value, None]),
        column.is_null(nan_is_null=True),
        column.is_valid(),
    ]
    return draw(st.sampled_from(options))


CONDITIONS = st.recursive(
    comparisons(),
    lambda inner: (
        inner.map(lambda own: ~own)
        | st.builds(lambda a, b: a & b, inner, inner)
        | st.builds(lambda a, b: a | b, inner, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=100)
@given(CONDITIONS, st.sampled_from([(1, 0), (3, 1)]), st.booleans())
@pytest.mark.filterwarnings("ignore:filter=")
def test_equals_pyarrow(sorted_rows, condition, shard, shuffle):
    table, folder = sorted_rows
    kept = table.filter(condition)["row"].to_pylist()
    expected = kept[len(kept) * shard[1] // shard[0] : len(kept) * (shard[1] + 1) // shard[0]]
    dataset = tfe.ArrowDataset(
        folder, "row", filter=condition, shard=shard, shuffle=shuffle, batch_size=70
    )
    rows = [row for batch in elements(dataset) for row in batch]
    assert (sorted(rows) if shuffle else rows) == expected


@pytest.mark.parametrize(
    "days", [np.arange(100), [f"2024-{n:03}" for n in range(100)], np.arange(100).astype("M8[D]")]
)
def test_row_groups_that_statistics_settle_are_not_read(tmp_path, days):
    days = pa.array(days)
    path = write(
        {"day": days.take(np.arange(1000) // 10), "x": np.arange(1000)},
        tmp_path / "a",
        block_rows=20,
    )
    for group in set(range(50)) - {20}:
        damage_row_group(path, group)
    day = pc.field("day")
    kept = tfe.ArrowDataset(path, "x", filter=(day >= days[41]) & (day < days[44]))
    assert elements(kept) == list(range(410, 440))
    with pytest.raises(tf.errors.DataLossError):
        tfe.ArrowDataset(path, "x", filter=day == days[7])


def test_kept_rows_take_a_bit_each():
    rows = 1 << 20
    kept = tfe.ArrowDataset({"x": np.arange(rows) % 3}, "x", filter=pc.field("x") > 0)
    assert len(kept) == rows * 2 // 3 and kept._items._row_map.numpy().nbytes <= rows // 8


@pytest.mark.parametrize("layout", ["numbers", "text", "partitions"])
def test_a_shuffle_that_cannot_mix_sorted_files_says_what_would(tmp_path, layout):
    labels = np.arange(4000) // 400
    table = pa.table(
        {
            "noise": np.random.default_rng(0).random(4000),
            "label": labels.astype(str) if layout == "text" else labels,
        }
    )
    pq.write_to_dataset(
        table, tmp_path, ["label"] if layout == "partitions" else None, row_group_size=100
    )

    def make(columns, buffer_bytes):
        return tfe.ArrowDataset(
            tmp_path,
            columns,
            batch_size=200,
            shuffle=True,
            seed=1,
            shuffle_buffer_bytes=buffer_bytes,
        )

    with pytest.warns(UserWarning, match=r"sorted by \['label'\], and only \d of 40") as doubts:
        assert len(set(elements(make(None, 6400))[0]["label"])) <= 4
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        advised = int(re.search(r"shuffle_buffer_bytes=(\d+)", str(doubts[0].message))[1])
        assert len(set(elements(make(None, advised))[0]["label"])) == 10
        make("noise", 3200)
