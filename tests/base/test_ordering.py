"""Batches, shuffles, shards, filters and subsets of the sources with countable items."""

import collections

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.table_files import damage_row_group, numbers, write

COUNT = 101
ALL = list(range(COUNT))


@pytest.fixture(params=["memory", "file", "parquet", "lz4 stream", "timeseries"])
def make(request, tmp_path):
    """Makes a dataset of the numbers below COUNT."""
    if request.param == "timeseries":
        return lambda **options: tfe.TimeseriesDataset(
            numbers(COUNT + 2, -2), tfe.Static("x"), size=3, **options
        )
    source = write(numbers(COUNT), tmp_path / "a", request.param, block_rows=8)
    return lambda **options: tfe.ArrowDataset(source, "x", **options)


def joined(dataset):
    return [item for batch in elements(dataset) for item in batch]


def test_each_epoch_has_a_new_order_that_the_seed_fixes(make):
    dataset = make(shuffle=True, seed=5)
    iter(dataset)  # One that is never read takes no epoch.
    first, second, third = elements(dataset), elements(dataset.map(abs)), joined(dataset.batch(7))
    assert sorted(first) == sorted(second) == sorted(third) == ALL
    assert len({tuple(order) for order in (ALL, first, second, third)}) == 4
    assert elements(make(shuffle=True, seed=5).repeat(3)) == first + second + third
    assert joined(make(shuffle=True, seed=5, batch_size=10)) == first
    assert elements(make(shuffle=True, seed=6)) != first


def test_the_global_seed_stands_in_for_a_missing_one(make):
    assert elements(make(shuffle=True)) != elements(make(shuffle=True))
    own = elements(make(shuffle=True, seed=1))
    try:
        tf.random.set_seed(3)
        first = elements(make(shuffle=True))
        tf.random.set_seed(3)
        assert elements(make(shuffle=True)) == first != own
        assert elements(make(shuffle=True, seed=1)) == own
    finally:
        tf.random.set_seed(None)


@pytest.mark.parametrize("count", [2, 3, 5, 64, 5000])
def test_shuffles_are_uniform(count):
    epochs = 6000 if count < 5000 else 60
    dataset = tfe.ArrowDataset(numbers(count), "x", shuffle=True, seed=0, batch_size=count)
    orders = next(iter(dataset.repeat(epochs).batch(epochs))).numpy()
    if count <= 5:
        seen = np.array(list(collections.Counter(map(tuple, orders)).values()))
        assert len(seen) == np.prod(np.arange(1, count + 1))
    else:  # Neighbours in the order should be any distance apart.
        seen = np.bincount((np.diff(orders) % count).ravel())[1:]
    chi_squared = ((seen - seen.mean()) ** 2 / seen.mean()).sum()
    assert chi_squared < len(seen) + 5 * np.sqrt(2 * len(seen))


def test_compressed_rows_are_shuffled_within_the_buffer(tmp_path):
    for i in range(4):
        write(numbers(500, 500 * i), tmp_path / f"{i}.parquet", block_rows=100)

    def groups_in_first(rows, **options):
        dataset = tfe.ArrowDataset(tmp_path, "x", shuffle=True, seed=0, batch_size=rows, **options)
        assert sorted(joined(dataset)) == list(range(2000))
        return {row // 100 for row in elements(dataset)[0]}

    assert len(groups_in_first(300)) == 20
    assert len(groups_in_first(300, shuffle_buffer_bytes=3 * 800, lanes=1)) == 3
    assert len(groups_in_first(100, shuffle_buffer_bytes=1, lanes=1)) == 1


def test_the_buffer_counts_decoded_bytes_not_stored_ones(tmp_path):
    # Within a list, strings do not stay in their dictionary.
    table = pa.table({"x": np.arange(1000), "text": [["a" * 1000]] * 1000})
    path = write(table, tmp_path / "a", block_rows=100)
    options = {"shuffle": True, "batch_size": 200, "shuffle_buffer_bytes": 250_000, "lanes": 1}
    rows, _ = next(iter(tfe.ArrowDataset(path, ("x", "text"), **options)))
    assert len(set(rows.numpy() // 100)) == 2


@pytest.mark.parametrize("count", [1, 3, 200])
def test_shards_are_ranges_whatever_the_seeds(make, count):
    for index in {0, count // 2, count - 1}:
        shard = make(shard=(count, index), shuffle=True)
        expected = ALL[COUNT * index // count : COUNT * (index + 1) // count]
        assert sorted(elements(shard)) == expected and len(shard) == len(expected)


def test_shards_that_drop_the_remainder_have_equal_lengths(make):
    shards = [make(shard=(2, i), batch_size=17, drop_remainder=True) for i in range(2)]
    assert shards[0].element_spec.shape == [17]
    assert [len(shard) for shard in shards] == [len(elements(shard)) for shard in shards] == [2, 2]
    assert len(elements(make(shard=(2, 1)).batch(17, drop_remainder=True))) == 3


def test_other_shards_are_not_decoded(tmp_path):
    path = write(numbers(30), tmp_path / "a", block_rows=10)
    damage_row_group(path, 1)
    for index in (0, 2):
        assert len(elements(tfe.ArrowDataset(path, "x", shard=(3, index), shuffle=True))) == 10


@pytest.mark.parametrize("drop", [False, True])
def test_batch_is_fused(make, drop):
    fused = make().batch(8, drop_remainder=drop)
    plain = tf.data.Dataset.range(COUNT).batch(8, drop_remainder=drop)
    assert type(fused) is type(make()) and fused.element_spec == plain.element_spec
    assert elements(fused) == elements(plain) and len(fused) == len(plain)
    assert elements(make(batch_size=1).batch(2).take(1)) == [[[0], [1]]]


@pytest.mark.parametrize("skipped", [0, 3, 14, 15, 99])
def test_skip(make, skipped):
    options = {"shuffle": True, "seed": 1, "batch_size": 7}
    assert elements(make(**options).skip(skipped)) == elements(make(**options))[skipped:]


def test_skip_does_not_decode_what_lies_before(tmp_path):
    path = write(numbers(30), tmp_path / "a", block_rows=10)
    damage_row_group(path, 0)
    assert outcomes(tfe.ArrowDataset(path, "x", batch_size=5).skip(4)) == [
        list(range(20, 25)),
        list(range(25, 30)),
    ]


@pytest.mark.parametrize("form", ["memory", "parquet", "zstd file", "stream"])
def test_filter_then_subset_then_shard(tmp_path, form):
    kinds = [None if i % 7 == 0 else "ab"[i % 2] for i in range(100)]
    source = write({"x": np.arange(100), "kind": kinds}, tmp_path / "a", form, block_rows=9)
    kept = [i for i, kind in enumerate(kinds) if kind == "a"]

    def read(**options):
        dataset = tfe.ArrowDataset(source, "x", filter=pc.field("kind") == "a", **options)
        assert len(dataset) == len(elements(dataset))
        return elements(dataset)

    split = int(0.9 * len(kept))
    assert read() == kept
    assert sorted(read(subset=(0, 0.9), shuffle=True)) == kept[:split]
    assert read(subset=(0.9, 1)) == kept[split:]
    assert read(subset=(0, 0.9), shard=(2, 1)) == kept[split // 2 : split]
    with pytest.warns(UserWarning, match="keeps none of the 100 rows"):
        assert elements(tfe.ArrowDataset(source, "x", filter=pc.scalar(False))) == []


def test_filters_on_views_members_and_null_columns(tmp_path):
    frame = pl.DataFrame({"x": [0, 1], "s": ["a", "b"], "p": [{"q": 1}, {"q": 2}]})
    for condition in (pc.field("s").isin(["b"]), pc.field("p", "q") > 1, pc.field(0) == 1):
        assert elements(tfe.ArrowDataset(frame, "x", filter=condition)) == [1]
    write({"x": [0], "s": [None]}, tmp_path / "0")
    write({"s": ["b"], "x": [1]}, tmp_path / "1")
    assert elements(tfe.ArrowDataset(tmp_path, "x", filter=pc.starts_with(pc.field("s"), "b"))) == [
        1
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"batch_size": 0}, ValueError, "got 0"),
        ({"batch_size": 2.5}, TypeError, "got 2.5"),
        ({"shuffle": "yes"}, TypeError, "got 'yes'"),
        ({"shard": (2, 2)}, ValueError, r"\(2, 2\)"),
        ({"shard": 2}, TypeError, "got 2"),
        ({"subset": (0.9, 0.1)}, ValueError, "0.9"),
        ({"subset": (0, 80)}, ValueError, "80"),
        ({"filter": "x > 1"}, TypeError, "Expression"),
        ({"filter": pc.field("y") > 1}, ValueError, r"\['x'\]"),
        ({"filter": pc.field("x") + 1}, ValueError, "condition"),
    ],
)
def test_wrong_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        tfe.ArrowDataset(numbers(3), **arguments)
