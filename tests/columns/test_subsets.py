"""subset_by keeps each key on one side."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import write

KEYS = [*range(40), None]


def kept(source, by="key", subset=(0, 0.5), **arguments):
    dataset = tfe.ArrowDataset(
        source, "row", subset=subset, subset_by=by, batch_size=999, **arguments
    )
    return [row for batch in elements(dataset) for row in batch]


def table_of(keys):
    return pa.table({"row": np.arange(len(keys)), "key": keys})


def place_of(*values):
    """The hash, in Python's integers."""
    word = 0
    for value in values:
        if value is not None:
            word += 1 + int(tf.strings.to_hash_bucket_fast(str(value), 2**62))
        word = (word + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        word ^= word >> 31
    return word / 2**64


def test_the_hash_never_changes():
    assert kept(table_of(KEYS)) == [row for row, key in enumerate(KEYS) if place_of(key) < 0.5]
    pairs = table_of(KEYS).append_column("other", pa.array(["a", None] * 20 + ["b"]))
    expected = [r["row"] for r in pairs.to_pylist() if place_of(r["key"], r["other"]) < 0.5]
    assert kept(pairs, ["key", "other"]) == expected
    assert kept(table_of(pa.array(KEYS[:16], pa.timestamp("ms")))) == [1, 2, 5, 7, 11, 14]


def test_the_stored_type_does_not_matter():
    column, expected = pa.array(KEYS), kept(table_of(KEYS))
    types = [pa.int8(), pa.uint64(), pa.float32(), pa.float64(), pa.string(), pa.decimal128(25, 2)]
    others = [
        *map(column.cast, types),
        column.dictionary_encode(),
        column.cast(pa.string()).dictionary_encode(),
        np.array(KEYS, float),
    ]
    for keys in others:
        assert kept(table_of(keys), ["key"]) == expected
    assert kept(table_of(pa.StructArray.from_arrays([column], ["id"])), "key.id") == expected
    halves = [decimal.Decimal(key) / 2 for key in range(40)]
    assert kept(table_of(halves)) == kept(table_of(np.arange(40) / 2))


def test_the_unit_of_time_does_not_matter():
    days = pa.array([datetime.date(1969, 12, day) for day in range(1, 32)] + [None])
    expected = kept(table_of(days))
    assert 8 < len(expected) < 24
    for arrow in (pa.date64(), pa.timestamp("s"), pa.timestamp("ns")):
        assert kept(table_of(days.cast(arrow))) == expected
    fine = pa.array(range(-20, 20), pa.duration("ms"))
    assert kept(table_of(fine)) == kept(table_of(fine.cast(pa.duration("us"))))


def test_parts_are_disjoint_fair_and_stable(tmp_path, monkeypatch):
    monkeypatch.setattr("tfdata_ext._tables.subsets._BATCH_ROWS", 1000)
    rng = np.random.default_rng(0)
    keys = rng.integers(0, 3000, 9000)
    table = table_of(keys)
    parts = [kept(table, subset=own) for own in [(0, 0.8), (0.8, 0.9), (0.9, 1)]]
    assert sorted(np.concatenate(parts)) == list(range(9000))
    assert sum(len(set(keys[part])) for part in parts) == len(set(keys))
    assert [len(part) / 9000 for part in parts] == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert kept(table, subset=(0.5, 0.5)) == []

    path = write(table.take(rng.permutation(9000)), tmp_path / "moved", block_rows=700)
    assert sorted(kept(path, subset=(0.9, 1), shuffle=True)) == parts[2]
    early = [row for row in parts[2] if row < 100]
    assert kept(table[:100], subset=(0.9, 1)) == early
    assert kept(table, subset=(0.9, 1), filter=pc.field("row") < 100) == early
    assert [r for i in (0, 1) for r in kept(table, subset=(0.9, 1), shard=(2, i))] == parts[2]


def test_partitions_and_hugging_face(tmp_path):
    import datasets

    table, expected = table_of(KEYS), kept(table_of(KEYS))
    pq.write_to_dataset(table, tmp_path, partition_cols=["key"])
    assert sorted(kept(tmp_path)) == expected
    live = datasets.Dataset(table).select(range(40, -1, -1))
    assert (
        elements(tfe.from_huggingface(live, "row", subset=(0, 0.5), subset_by="key"))
        == expected[::-1]
    )


def test_in_a_function():
    made = tf.function(
        lambda: tfe.ArrowDataset(table_of(KEYS), "row", subset=(0, 0.5), subset_by="key")
    )
    assert elements(made()) == kept(table_of(KEYS))


@pytest.mark.parametrize(
    "by, subset, error, message",
    [
        ("key", None, ValueError, "Add subset="),
        ("key", (0, 2), ValueError, r"got \(0, 2\)"),
        ("kye", (0, 1), ValueError, 'no column "kye"'),
        ("list", (0, 1), ValueError, "single values"),
        ([], (0, 1), ValueError, "at least one"),
        (3, (0, 1), TypeError, "got 3"),
    ],
)
def test_wrong_arguments(by, subset, error, message):
    with pytest.raises(error, match=message):
        kept({"row": [0], "key": [0], "list": [[0]]}, by, subset)
