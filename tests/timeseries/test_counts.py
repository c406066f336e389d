"""Every series, key and label is accounted for."""

import itertools

import keras
import numpy as np
import pyarrow as pa
import pytest

import tfdata_ext as tfe
from tests.helpers import elements

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def panel(**times):
    rows = [{"k": key, "t": abs(t), "x": None if t < 0 else t} for key in times for t in times[key]]
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize(
    "lost, options, reason",
    [
        ([1, 2], {}, "Too short for the 3"),
        ([1, 2, 4, 5], {"max_gap": 1}, "Too short"),
        ([1, 2, -3, 4, 5], {"skip_nulls": True}, "Too short"),
        ([-1, -2, -3], {"skip_nulls": True}, "Too short"),
        ([1, 2, 3], {"label_range": (4, None)}, "label_range"),
        ([5, 6, 7], {"label_range": (None, 6)}, "label_range"),
        ([1, 2, 3, 4], {"label_range": (4, None), "shift": 2}, "label_range"),
    ],
)
def test_a_series_with_no_window_is_named(lost, options, reason):
    table = panel(a=range(1, 8), lost=lost, b=range(1, 8))
    with pytest.warns(UserWarning, match=f"1 of 3 series gave no window.*{reason}.*k='lost'") as w:
        dataset = tfe.TimeseriesDataset(table, "x", "x", size=2, by="k", time="t", **options)
    assert [own.filename for own in w] == [__file__]
    assert set(dataset.keys()["k"].to_pylist()) == {"a", "b"}


def test_many_lost_series_are_counted_and_a_few_named():
    table = pa.table({"k": [*range(1000), 0], "x": range(1001)})
    with pytest.warns(UserWarning, match="999 of 1000 series.*k=1; k=2; k=3 and 996 more"):
        tfe.TimeseriesDataset(table, "x", size=2, by="k")


def test_a_key_that_keeps_a_window_is_not_pointed_out():
    table = panel(a=[1, 2, 3, 9], b=[1, 2, 3])
    dataset = tfe.TimeseriesDataset(table, "x", size=3, by="k", time="t", max_gap=1, shard=(2, 0))
    assert len(dataset) == 1


@pytest.mark.parametrize("shard", [None, (2, 0), (2, 1), (3, 2)])
@pytest.mark.parametrize("batch_size", [1, 3, 4, 20])
def test_keys_are_those_of_the_windows_that_batching_keeps(shard, batch_size):
    def make(**options):
        table = panel(a=range(6), b=range(10, 17))
        return tfe.TimeseriesDataset(
            table, "x", "x", size=1, by="k", time="t", shard=shard, **options
        )

    for drops in (False, True):
        for dataset in (
            make(batch_size=batch_size, drop_remainder=drops),
            make().batch(batch_size, drops),
        ):
            labels = [label for _, batch in elements(dataset) for label in batch]
            assert dataset.keys()["t"].to_pylist() == labels


@pytest.mark.parametrize(
    "count, shift, stride", [(7, 1, 1), *itertools.product([1, 6, 14], [1, 3], [1, 2])]
)
def test_labels_of_another_length_give_the_pairs_of_keras(count, shift, stride):
    data, targets = np.arange(10), np.arange(3, 3 + count)
    if shift > 1:
        targets = np.column_stack([targets, -targets])
    theirs = keras.utils.timeseries_dataset_from_array(data, targets, 3, shift, stride, 4)
    ours = tfe.TimeseriesDataset(
        data, labels=targets, size=3, shift=shift, stride=stride, label_offset=0, batch_size=4
    )
    assert elements(ours) == elements(theirs)


def test_short_labels_with_a_time_axis_end_where_they_do():
    def pairs(label_size):
        options = {"size": 2, "label_offset": 0, "label_size": label_size}
        return elements(tfe.TimeseriesDataset(np.arange(9), labels=np.arange(2, 5), **options))

    assert pairs(2) == [([0, 1], [2, 3]), ([1, 2], [3, 4])]
    with pytest.raises(ValueError, match="labels has 3 rows"):
        pairs(4)


@pytest.mark.parametrize("label_range", [(None, 889_000_000), (20240131, None), (0, 51)])
def test_a_bound_that_is_no_row_number_is_refused(label_range):
    table = panel(a=range(50))
    with pytest.raises(ValueError, match=r"no row number in a table of 50\. Pass time="):
        tfe.TimeseriesDataset(table, "x", "x", size=2, label_range=label_range)
    assert len(tfe.TimeseriesDataset(table, "x", "x", size=2, label_range=(0, 50))) == 48


def test_shift_is_named_where_it_is_the_cause():
    options = {"size": 4, "min_size": 1, "shift": 4, "by": "k"}
    with pytest.warns(UserWarning, match=r"no window\. With shift=4, .*k='new'. Pass a smaller"):
        tfe.TimeseriesDataset(panel(a=range(9), new=range(3)), "x", "x", **options)
    with pytest.raises(ValueError, match=r"no window\. With shift=4"):
        tfe.TimeseriesDataset(panel(new=range(3)), "x", "x", **options)
    with pytest.raises(ValueError, match=r"With shift=4, .* in label_range"):
        tfe.TimeseriesDataset(panel(a=range(9)), "x", "x", label_range=(5, 8), **options)
