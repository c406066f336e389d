"""A filter that skips blocks by their statistics keeps the rows that pyarrow keeps in memory."""

import datetime
import re

import fastparquet
import numpy as np
import pandas as pd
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


@pytest.mark.parametrize(
    "condition",
    [
        pc.field("h") < np.nan,
        pc.field("h") <= -np.nan,
        pc.field("h").cast(pa.int8(), safe=False) > 0,
        pc.field("h") + 100 > pc.scalar(pa.scalar(120, pa.uint8())),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:filter=")
def test_conditions_that_statistics_would_get_wrong(tmp_path, condition):
    table = pa.table({"h": np.arange(0, 240, 10, np.uint8)})
    path = write(table, tmp_path / "a", block_rows=4)
    for own in (condition, ~condition):
        assert (
            elements(tfe.ArrowDataset(path, "h", filter=own)) == table.filter(own)["h"].to_pylist()
        )


def test_kept_rows_take_a_bit_each():
    rows = 1 << 20
    kept = tfe.ArrowDataset({"x": np.arange(rows) % 3}, "x", filter=pc.field("x") > 0)
    assert len(kept) == rows * 2 // 3 and kept._items._fields["row_map"].numpy().nbytes <= rows // 8


@pytest.mark.parametrize("layout", ["numbers", "text", "partitions"])
def test_a_shuffle_mixes_sorted_files(tmp_path, layout):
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

    options = {"batch_size": 200, "shuffle": True, "seed": 1, "shuffle_buffer_bytes": 6400}
    batches = elements(tfe.ArrowDataset(tmp_path, **options))
    assert min(len(set(batch["label"])) for batch in batches) >= 9


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("categories", [[3, 2, 1], [1, 3, 2], [2, 1, 3], ["low", "mid", "high"]])
def test_fastparquet_ranks_a_categorical_by_its_categories(tmp_path, categories, ordered):
    values = pd.Categorical(categories * 1000, categories, ordered)
    frame = pd.DataFrame({"k": values, "row": np.arange(3000)})
    fastparquet.write(str(tmp_path / "a"), frame, stats=True)
    table, column = pa.table({"k": categories * 1000, "row": frame["row"]}), pc.field("k")
    for value in categories:
        for condition in (column != value, column == value, column >= value, column <= value):
            kept = tfe.ArrowDataset(tmp_path / "a", "row", filter=condition, batch_size=3000)
            assert elements(kept) == [table.filter(condition)["row"].to_pylist()], condition


def test_statistics_whose_minimum_is_above_their_maximum(tmp_path):
    low, high = (np.int64(own).tobytes() for own in (1001, 3003))
    options = {"use_dictionary": False, "store_schema": False}
    pq.write_table(pa.table({"k": [1001, 2002, 3003] * 1000}), path := tmp_path / "a", **options)
    contents = path.read_bytes()
    start = len(contents) - 8 - pq.read_metadata(path).serialized_size
    footer = re.sub(
        b"|".join(map(re.escape, (low, high))),
        lambda match: low if match[0] == high else high,
        contents[start:],
    )
    path.write_bytes(contents[:start] + footer)
    assert pq.read_metadata(path).row_group(0).column(0).statistics.min == 3003
    assert len(tfe.ArrowDataset(path, filter=pc.field("k") != 1001)) == 2000
    assert len(tfe.ArrowDataset(path, filter=pc.field("k") == 2002)) == 1000


@pytest.mark.parametrize("form", ["parquet", "file", "lz4 stream"])
@pytest.mark.parametrize(
    "condition",
    [
        pc.field("n") > 1,
        ~(pc.field("n") > 1),
        pc.field("n").is_null(),
        pc.field("n").is_null() | (pc.field("row") == 3),
        pc.field("s").isin(["a", None]),
        pc.field("who", "rank") == 2,
        pc.field("who", "rank").is_null() & (pc.field("who", "age") > 3),
        pc.field("k").is_null(),
        pc.field("size") / 2 == 1.5,
        pc.field("at").cast(pa.int64()) == 1_000_000,
    ],
    ids=str,
)
def test_a_filter_sees_files_that_differ_as_one_table(tmp_path, form, condition):
    old = {"row": [0, 1], "who": [{"age": 3}, {"age": 4}], "size": [3, 4]}
    old["at"] = pa.array([1000, 2], pa.timestamp("ms"))
    new = {"row": [2, 3], "who": [{"age": 5, "rank": 2}, None], "size": [3.0, 0.5]}
    new |= {"at": pa.array([1000, 10**6], pa.timestamp("us")), "n": [1, 5], "s": ["a", "b"]}
    write(old, tmp_path / "0", form)
    write(new, tmp_path / "k=7" / "1", form)
    tables = [pa.table(old), pa.table({**new, "k": [7, 7]})]
    expected = pa.concat_tables(tables, promote_options="permissive").filter(condition)["row"]
    assert elements(tfe.ArrowDataset(tmp_path, "row", filter=condition)) == expected.to_pylist()
