"""Lists against pandas' groupby."""

import tempfile
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import FORMS, write

KEYS = {
    "integer": lambda keys: pa.array(keys, pa.int64()),
    "real": lambda keys: pa.array(keys, pa.float32()),
    "text": lambda keys: pa.array([own and f"key {own}" for own in keys], pa.string()),
    "dictionary": lambda keys: KEYS["text"](keys).dictionary_encode(),
    "date": lambda keys: pa.array(keys, pa.int32()).cast(pa.date32()),
}
COLUMNS = ("row", tfe.Observed(), tfe.Static("row"), tfe.Stack(["row", "half"]), "name", "tags")


@st.composite
def tables(draw):
    runs = draw(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 9)), min_size=1, max_size=14))
    if draw(st.booleans()):
        runs = list(dict(runs).items())
    keys = [key or None for key, length in runs for _ in range(length)]
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    rows = np.arange(len(keys))
    return pa.table(
        {
            "key": KEYS[draw(st.sampled_from(list(KEYS)))](keys),
            "side": rows // 7 % 2,
            "row": rows,
            "half": rows / 2,
            "name": [f"row {row}" for row in rows],
            "tags": pa.array([[row] * (row % 3) for row in rows], pa.list_(pa.int64())),
            "at": pa.array(rng.integers(-3, 4, len(rows)), mask=rng.random(len(rows)) < 0.1),
            "chance": rng.random(len(rows)),
        }
    )


def grouped(table, by, time):
    """The rows of each list."""
    frame = table.set_column(0, "key", pa.array(table["key"].to_pylist())).to_pandas()
    numbers = frame.groupby(by, sort=False, dropna=False).ngroup()
    groups = sorted((own for _, own in frame.groupby(numbers)), key=lambda own: own.index[0])
    return [list((own.sort_values(time, kind="stable") if time else own)["row"]) for own in groups]


def element(rows, size):
    added = size - len(rows)
    return (
        rows + [0] * added,
        [True] * len(rows) + [False] * added,
        rows[0],
        [[row, row / 2] for row in rows] + [[0, 0]] * added,
        [b"row %d" % row for row in rows] + [b""] * added,
        [[row] * (row % 3) for row in rows] + [[]] * added,
    )


def files_of(table, folder, form, block_rows, file_rows):
    if form == "memory":
        return write(table, None, form, block_rows)
    starts = range(0, len(table), file_rows)
    return [write(table.slice(at, file_rows), folder / f"{at}", form, block_rows) for at in starts]


@pytest.mark.filterwarnings("ignore:.*keeps none", "ignore:keys")
@hypothesis.settings(max_examples=100)
@hypothesis.given(
    table=tables(),
    form=st.sampled_from([*FORMS, "parquet", "parquet"]),
    block_rows=st.integers(2, 20),
    file_rows=st.integers(15, 80),
    by=st.sampled_from([["key"], ["key"], ["key", "side"]]),
    time=st.sampled_from([None, "at"]),
    least_chance=st.sampled_from([0, 0, 0.3, 0.7]),
    subset=st.sampled_from([None, None, (0, 0.6), (0.3, 1)]),
    is_by_hash=st.booleans(),
    shards=st.sampled_from([1, 1, 2, 3]),
    min_size=st.sampled_from([1, 1, 2, 4]),
    has_size=st.booleans(),
    batch_size=st.sampled_from([None, 1, 3, 50]),
    shuffle=st.booleans(),
    buffer_bytes=st.sampled_from([1, 2000, 1 << 20]),
)
def test_lists_are_those_of_groupby(table, by, time, subset, shards, batch_size, **drawn):
    choice = {"filter": pc.field("chance") >= drawn["least_chance"], "subset": subset}
    lists = grouped(table.filter(choice["filter"]), by, time)
    lists = [own for own in lists if len(own) >= drawn["min_size"]]
    if subset and drawn["is_by_hash"]:
        choice["subset_by"] = "key"
        inside = set(elements(tfe.ArrowDataset(table, "row", **choice)))
        lists = [own for own in lists if own[0] in inside]
    elif subset:
        lists = lists[int(subset[0] * len(lists)) : int(subset[1] * len(lists))]
    size = max(map(len, lists), default=1) if drawn["has_size"] else None

    with tempfile.TemporaryDirectory() as folder:
        layout = (drawn[name] for name in ("form", "block_rows", "file_rows"))
        source = files_of(table, Path(folder), *layout)
        for shard in range(shards):
            dataset = tfe.ListDataset(
                source,
                COLUMNS,
                by=by,
                time=time,
                size=size,
                min_size=drawn["min_size"],
                batch_size=batch_size,
                shard=(shards, shard),
                shuffle=drawn["shuffle"],
                seed=1,
                shuffle_buffer_bytes=drawn["buffer_bytes"],
                **choice,
            )
            own = lists[len(lists) * shard // shards : len(lists) * (shard + 1) // shards]
            by_first, firsts, given = {rows[0]: rows for rows in own}, [], elements(dataset)
            assert len(given) == len(dataset)
            for batch in given:
                batch = list(zip(*batch, strict=True)) if batch_size else [batch]
                expected = [by_first[one[2]] for one in batch]
                assert batch == [element(one, size or max(map(len, expected))) for one in expected]
                firsts += [rows[0] for rows in expected]
            arrange = sorted if drawn["shuffle"] else list
            assert arrange(firsts) == arrange(by_first)
            keys = table.select(by).to_pylist()
            assert dataset.keys().to_pylist() == [
                keys[min(rows)] | {"length": len(rows)} for rows in own
            ]
