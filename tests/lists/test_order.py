"""The order of lists and of their samples: epochs, checkpoints, workers and damage."""

import collections
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, outcomes, with_threads
from tests.table_files import damage_row_group, write

LISTS = 96


def ranked(lists=LISTS, longest=12, is_adjacent=True):
    rng = np.random.default_rng(0)
    keys = np.repeat(np.arange(lists), rng.integers(1, longest + 1, lists))
    keys = keys if is_adjacent else rng.permutation(keys)
    rows = np.arange(len(keys))
    return pa.table(
        {"row": rows, "key": keys, "x": rng.random(len(keys)), "name": rows.astype(str)}
    )


@pytest.fixture(params=["memory", "parquet", "zstd file", "scattered"])
def sampled(request, tmp_path):
    form = "parquet" if request.param == "scattered" else request.param
    source = write(ranked(is_adjacent=form == request.param), tmp_path / "t", form, block_rows=25)

    def make(columns="row", **options):
        options = {"size": 4, "shuffle": True, "seed": 3, "shuffle_buffer_bytes": 8000} | options
        return tfe.ListDataset(source, columns, by="key", sample=True, **options)

    return make


def test_samples_are_rows_of_their_list_in_order_and_equally_likely():
    table = {"key": np.repeat(np.arange(3000), 5), "place": np.tile(np.arange(5), 3000)}
    table["at"] = -table["place"]
    columns = "place", tfe.Static("place")
    options = {"by": "key", "size": 2, "sample": True, "seed": 0, "batch_size": 3000}
    for time, first in ((None, 0), ("at", 4)):
        ((places, firsts),) = elements(tfe.ListDataset(table, columns, time=time, **options))
        counts = collections.Counter(map(tuple, places))
        assert all((a > b) if time else (a < b) for a, b in counts)
        assert len(counts) == 10 and all(240 < count < 360 for count in counts.values())
        assert set(firsts) == {first}


@pytest.mark.parametrize("shuffle", [False, True])
def test_samples_follow_the_seed_and_the_epoch(sampled, shuffle):
    dataset = sampled(shuffle=shuffle)
    first, second = elements(dataset), elements(dataset)
    assert sorted(first) != sorted(second)
    assert elements(sampled(shuffle=shuffle).repeat(2)) == first + second
    for seed in (4, None):
        assert sorted(elements(sampled(shuffle=shuffle, seed=seed))) != sorted(first)
    again = sampled(shuffle=shuffle)
    again.seek(epoch=1, batch=40)
    assert elements(again) == second[40:]


def test_the_order_is_free_of_columns_batches_and_threads(sampled):
    wide = sampled(("name", "row", "x"), batch_size=7)
    assert [row for _, row, _ in elements(with_threads(wide, 3).unbatch())] == elements(sampled())


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_checkpoint_gives_the_same_samples(sampled, shuffle):
    check_checkpoints(lambda: sampled(batch_size=40, shuffle=shuffle).repeat(2))


@pytest.mark.parametrize("other", [{"size": 3}, {"seed": 4}, {"min_size": 2}, {"time": "x"}])
def test_a_checkpoint_of_other_lists_is_refused(other, tmp_path):
    source = write(ranked(), tmp_path / "t.parquet")

    def checkpoint(**options):
        options = {"by": "key", "size": 4, "sample": True, "seed": 3} | options
        return tf.train.Checkpoint(it=iter(tfe.ListDataset(source, "row", **options)))

    path = checkpoint().write(tmp_path / "saved")
    with pytest.raises(tf.errors.FailedPreconditionError):
        checkpoint(**other).read(path).expect_partial()


@pytest.mark.parametrize("remainder", ["drop_remainder", "pad_remainder"])
def test_a_job_goes_on_with_another_number_of_workers(sampled, remainder):
    def steps(count, first):
        options = {"batch_size": 16 // count, remainder: True, "subset": (0, 0.95)}
        shards = [sampled(shard=(count, index), **options) for index in range(count)]
        for shard in shards:
            shard.seek(epoch=2, batch=first)
        return [sorted(itertools.chain(*step)) for step in zip(*map(elements, shards), strict=True)]

    whole = steps(1, 0)
    assert len(whole) == 5 + (remainder == "pad_remainder")
    assert steps(2, 1) == whole[1:] and steps(8, 3) == whole[3:]


def test_unshuffled_shards_draw_the_samples_of_the_whole(sampled):
    shards = [elements(sampled(shuffle=False, shard=(3, index))) for index in range(3)]
    assert list(itertools.chain(*shards)) == elements(sampled(shuffle=False))


@pytest.mark.parametrize("size", [None, 2])
def test_padded_batches_on_a_shard_with_no_list(size):
    table = {"key": [1, 1], "x": [5, 6], "tags": [[1], [2, 3]]}
    columns = "x", "tags", tfe.Static(tfe.Observed())
    options = {"by": "key", "size": size, "batch_size": 2, "pad_remainder": True}
    empty, full = (
        elements(tfe.ListDataset(table, columns, shard=(2, i), **options)) for i in (0, 1)
    )
    no_tags = [[]] * (size or 0)
    assert empty == [([[0] * (size or 1)] * 2, [no_tags] * 2, [False, False])]
    assert full == [([[5, 6], [0, 0]], [[[1], [2, 3]], no_tags], [True, False])]


@pytest.mark.parametrize("form", ["parquet", "zstd file"])
@pytest.mark.parametrize("block_rows", [3000, 60_000])
@pytest.mark.parametrize("filter", [None, pc.field("x") < 0.4], ids=["all", "filtered"])
def test_lists_span_the_ranges_of_large_row_groups(form, block_rows, filter, tmp_path):
    table = ranked(lists=300, longest=1000)
    source = write(table, tmp_path / "t", form, block_rows)
    frame = (table if filter is None else table.filter(filter)).to_pandas()
    options = {"by": "key", "filter": filter, "shuffle": True, "shuffle_buffer_bytes": 1 << 20}
    columns, lists = ("row", "x", tfe.Observed()), []
    for shard in ((2, 0), (2, 1)):
        dataset = tfe.ListDataset(source, columns, batch_size=8, shard=shard, **options)
        for rows, _, masks in dataset.as_numpy_iterator():
            lists += [own[mask].tolist() for own, mask in zip(rows, masks, strict=True)]
    assert sorted(lists) == frame.groupby("key")["row"].agg(list).tolist()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("is_adjacent", [False, True])
def test_a_list_with_a_damaged_row_is_left_out_whole(shuffle, is_adjacent, tmp_path):
    table = ranked(is_adjacent=is_adjacent)
    source = write(table, tmp_path / "t.parquet", block_rows=25)
    damage_row_group(source, 2)
    columns = "row", tfe.Observed()
    seen = outcomes(tfe.ListDataset(source, columns, by="key", batch_size=5, shuffle=shuffle))
    batches = [own for own in seen if not isinstance(own, tf.errors.DataLossError)]
    lists = [rows[: sum(mask)] for own in batches for rows, mask in zip(*own, strict=True)]
    stored = table.to_pandas().groupby("key")["row"].agg(list)
    assert len(seen) == len(batches) + 1
    assert sorted(lists) == sorted(own for own in stored if not set(own) & set(range(50, 75)))
