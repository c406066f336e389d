"""TimeseriesDataset, against a plain loop and Keras's utility."""

import datetime
import itertools
import random

import keras
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import numbers, write

HOUR = datetime.timedelta(hours=1)
START = datetime.datetime(2024, 1, 1)


def series_by_loop(rows, by, time, max_gap, ffill, fill_nulls, skip_nulls):
    keyed = {}
    for row in rows:
        keyed.setdefault(tuple(row[name] for name in by), []).append(dict(row))
    for key_rows in keyed.values():
        if time:
            key_rows.sort(key=lambda row: row["t"])
        piece, previous = [], None
        for number, row in enumerate(key_rows):
            row["row"] = number
            if max_gap and previous and row["t"] - previous["t"] > max_gap:
                yield piece
                piece, previous = [], None
            for name in "ab":
                if row[name] is None and ffill and previous:
                    row[name] = previous[name]
                if row[name] is None and fill_nulls:
                    row[name] = 0
            previous = row
            if skip_nulls and None in (row["a"], row["b"]):
                yield piece
                piece = []
            else:
                piece.append(row)
        yield piece


def windows_by_loop(pieces, size, shift, stride, label_size, label_offset):
    offset = size if label_offset is None else label_offset
    for piece in pieces:
        for start in range(0, len(piece), shift):
            inputs = [start + j * stride for j in range(size)]
            labels = [start + (offset + j) * stride for j in range(label_size or 1)]
            yield piece, inputs, labels


@pytest.mark.filterwarnings("ignore:keys.. is in unshuffled order", "ignore:.* gave no window")
@settings(max_examples=100)
@given(
    seed=st.integers(0, 2**32),
    by=st.sampled_from([[], ["k"], ["k", "j"]]),
    time_and_gap=st.sampled_from([(None, None), ("t", None), ("t", 3), ("t", 6)]),
    nulls=st.fixed_dictionaries(
        dict.fromkeys(["ffill", "fill_nulls", "skip_nulls"], st.booleans())
    ),
    geometry=st.fixed_dictionaries(
        {
            "size": st.integers(1, 4),
            "shift": st.integers(1, 3),
            "stride": st.integers(1, 2),
            "label_size": st.none() | st.integers(1, 3),
            "label_offset": st.none() | st.integers(0, 5),
        }
    ),
    has_labels=st.booleans(),
    label_range=st.tuples(st.none() | st.integers(0, 20), st.none() | st.integers(10, 70)),
)
def test_equals_a_plain_loop(seed, by, time_and_gap, nulls, geometry, has_labels, label_range):
    rng, (time, max_gap) = random.Random(seed), time_and_gap
    rows = [
        {
            "k": rng.choice(["x", "y", None]),
            "j": rng.randrange(2),
            "t": t,
            "a": None if rng.random() < 0.1 else float(t),
            "b": None if rng.random() < 0.1 else float(-t),
        }
        for t in rng.sample(range(80), 70)
    ]
    clock = "t" if time else "row"
    expected, keys = [], []
    pieces = series_by_loop(rows, by, time, max_gap, **nulls)
    for piece, inputs, labels in windows_by_loop(pieces, **geometry):
        if max(inputs + labels if has_labels else inputs) >= len(piece):
            continue
        window, targets = [piece[i] for i in inputs], [piece[i] for i in labels if has_labels]
        low, high = label_range[0] or 0, label_range[1] or 999
        if not all(low <= row[clock] < high for row in targets or window):
            continue
        element = {"both": [[row["a"], row["b"]] for row in window], "last": window[-1]["t"]}
        if has_labels:
            axis = slice(None) if geometry["label_size"] else 0
            element["next"] = [row["t"] for row in targets][axis]
            element = (element, [row["b"] for row in targets][axis])
        expected.append(element)
        keys.append({name: (targets[:1] or window)[-1][name] for name in [*by, clock]})

    def make(**options):
        inputs = {"both": tfe.Stack(["a", "b"]), "last": tfe.Static("t")}
        return tfe.TimeseriesDataset(
            pa.Table.from_batches(pa.Table.from_pylist(rows).to_batches(17)),
            {**inputs, "next": tfe.Future("t")} if has_labels else inputs,
            "b" if has_labels else None,
            by=by,
            time=time,
            max_gap=max_gap,
            label_range=label_range,
            **nulls,
            **geometry,
            **options,
        )

    if not expected:
        with pytest.raises(ValueError, match="no window"):
            make()
        return
    dataset = make()
    assert elements(dataset) == expected and len(dataset) == len(expected)
    assert dataset.keys().to_pylist() == keys
    shard = make(shard=(2, 1), shuffle=True, batch_size=3)
    half = len(expected) // 2
    assert sorted(map(repr, elements(shard.unbatch()))) == sorted(
        map(repr, elements(dataset)[half:])
    )
    assert shard.keys().to_pylist() == keys[half:]


@pytest.mark.parametrize(("size", "shift", "stride"), [*itertools.product([1, 5], [1, 3], [1, 2])])
def test_equals_keras(size, shift, stride):
    data = np.arange(120, dtype=np.float32).reshape(20, 2, 3)
    targets = np.arange(20) * 10
    theirs = keras.utils.timeseries_dataset_from_array(data, targets, size, shift, stride, 4)
    ours = tfe.TimeseriesDataset(
        data, labels=targets, size=size, shift=shift, stride=stride, label_offset=0, batch_size=4
    )
    assert elements(ours) == elements(theirs)


def test_counts_at_the_edge():
    one = tfe.TimeseriesDataset(np.arange(99), size=50, stride=2)
    assert elements(one) == [list(range(0, 99, 2))]
    pairs = tfe.TimeseriesDataset(numbers(10), "x", "x", size=3)
    assert elements(pairs) == [([i, i + 1, i + 2], i + 3) for i in range(7)]
    assert elements(tfe.TimeseriesDataset(np.arange(3), size=1, shift=2**63 - 1, stride=2**62)) == [
        [0]
    ]


@pytest.mark.parametrize("form", ["pandas", "polars", "parquet"])
def test_interleaved_stations_with_a_missing_hour(tmp_path, form):
    rows = [("b", 2), ("a", 4), ("a", 0), ("b", 0), ("a", 3), ("b", 1), ("a", 1)]
    data = {
        "station": [station for station, _ in rows],
        "hour": [START + hour * HOUR for _, hour in rows],
        "name": [f"{station}{hour}" for station, hour in rows],
    }
    source = {
        "pandas": lambda: pd.DataFrame(data).astype({"station": "category"}).set_index("hour"),
        "polars": lambda: pl.DataFrame(data),
        "parquet": lambda: write(data, tmp_path / "a", block_rows=2),
    }[form]()
    dataset = tfe.TimeseriesDataset(source, "name", size=2, by="station", time="hour", max_gap=HOUR)
    assert elements(dataset) == [[b"b0", b"b1"], [b"b1", b"b2"], [b"a0", b"a1"], [b"a3", b"a4"]]
    assert dataset.batch(2).keys().to_pydict() == {
        "station": ["b", "b", "a", "a"],
        "hour": [START + hour * HOUR for hour in (1, 2, 1, 4)],
    }


def test_series_from_partition_folders_and_a_filter(tmp_path):
    write(numbers(4), tmp_path / "shop=1" / "a")
    write(numbers(4, 10), tmp_path / "shop=2" / "a")
    inputs = ("x", tfe.Static("shop"))
    dataset = tfe.TimeseriesDataset(tmp_path, inputs, size=3, by="shop", filter=pc.field("x") != 11)
    assert elements(dataset) == [([0, 1, 2], 1), ([1, 2, 3], 1), ([10, 12, 13], 2)]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize(
    "bound",
    [
        "2024-01-02",
        datetime.date(2024, 1, 2),
        datetime.datetime(2024, 1, 1, 23, 0, 0, 1),
        np.datetime64("2024-01-02"),
        pd.Timestamp("2024-01-01 23:00:00.000000001"),
    ],
    ids=repr,
)
def test_a_split_by_date_loses_no_window(zone, bound):
    frame = pd.DataFrame({"t": pd.date_range(START, periods=30, freq="h", tz=zone), "x": range(30)})
    before, after = (
        tfe.TimeseriesDataset(frame, "x", "x", size=4, time="t", label_range=label_range)
        for label_range in ((None, bound), (bound, None))
    )
    assert [label for _, label in elements(before)] == list(range(4, 24))
    assert [label for _, label in elements(after)] == list(range(24, 30))
    assert after.keys().schema.field("t").type == pa.table(frame).schema.field("t").type


def test_dates_text_and_floats_as_times():
    for times, options in [
        ([datetime.date(2024, 1, day) for day in (2, 1, 5, 4)], {"max_gap": 24 * HOUR}),
        ([0.5, 0.0, 2.5, 2.0], {"max_gap": 0.5}),
        (["2024-02", "2024-01", "2024-04", "2024-03"], {"shift": 2, "label_range": ("2024", None)}),
    ]:
        table = pa.table({"t": times, "x": [1, 0, 3, 2]})
        assert elements(tfe.TimeseriesDataset(table, "x", size=2, time="t", **options)) == [
            [0, 1],
            [2, 3],
        ]


def test_null_rules_in_order():
    table = pa.table({"n": [None, 1, None, 3], "s": ["a", None, None, "b"]})

    def rows(inputs, **options):
        return elements(tfe.TimeseriesDataset(table, tfe.Static(inputs), size=1, **options))

    assert rows(tfe.Column("n", fill=-1), ffill=True) == [-1, 1, 1, 3]
    assert rows(("n", "s"), ffill=True, skip_nulls=True) == [(1, b"a"), (1, b"a"), (3, b"b")]
    assert rows(("s", tfe.IsNull("s")), ffill=True)[:2] == [(b"a", False), (b"a", True)]
    for options in ({}, {"ffill": True}):
        with pytest.raises(tf.errors.InvalidArgumentError, match='"n" is null at row 0'):
            tfe.TimeseriesDataset(table, "n", size=1, **options)


def test_ffill_of_an_array_keeps_the_values_beside_a_nan():
    array = np.array([[1, np.nan], [np.nan, 2], [3, np.nan]])
    assert elements(tfe.TimeseriesDataset(array, size=3, ffill=True)) == [
        [[1, None], [1, 2], [3, 2]]
    ]
    assert np.isnan(array).sum() == 3


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"time": "t", "by": "k"}, ValueError, "time 2 in the series k='b', at row 1 and row 3"),
        ({"time": "holes", "by": "k"}, ValueError, "null at row 2, in the series k='a'"),
        (
            {"size": 4, "by": "k"},
            ValueError,
            r"spans 5 rows.*longest series has 3 \(the series k='b'",
        ),
        ({"size": 2**62, "stride": 2**62}, ValueError, "no window"),
        ({"filter": pc.field("x") > 9}, ValueError, "longest series has 0"),
        ({"label_range": (9, None)}, ValueError, r"label_range=\(9, None\)"),
        ({"by": "kk"}, ValueError, r"nearest names are \['k'"),
        ({"by": "ids"}, ValueError, "plain columns"),
        ({"inputs": "ids"}, ValueError, "shape="),
        ({"labels": tfe.Static("x")}, ValueError, "inputs"),
        ({"max_gap": 1}, ValueError, "time="),
        ({"time": "x", "max_gap": HOUR}, TypeError, "must be a number"),
        ({"size": 0}, ValueError, "got 0"),
        ({"label_offset": -1}, ValueError, "got -1"),
        ({"source": np.zeros(5)}, ValueError, "inputs must be None"),
        (
            {"source": np.zeros(5), "inputs": None, "labels": np.zeros(5)},
            ValueError,
            "label_offset",
        ),
        (
            {"source": np.zeros(5), "inputs": None, "labels": np.zeros(4), "label_offset": 1},
            ValueError,
            "one length",
        ),
    ],
)
def test_errors(arguments, error, message):
    table = {"k": list("ababb"), "t": [1, 2, 3, 2, 5], "holes": [1, 2, None, 4, 5]}
    table = pa.table({**table, "x": range(5), "ids": [[1]] * 5})
    with pytest.raises(error, match=message):
        tfe.TimeseriesDataset(
            **{"source": table, "inputs": "x", "labels": "x", "size": 1, **arguments}
        )


def test_times_of_doubtful_meaning_are_refused():
    table = {"t": np.array(["2023-12", "2024-01", "2024-02"], "M8[M]"), "x": np.arange(3)}
    for bound in (2024, pd.NaT):
        with pytest.raises(TypeError, match="label_range must hold"):
            tfe.TimeseriesDataset(table, size=1, time="t", label_range=(bound, None))
    with pytest.raises(ValueError, match="no fixed length"):
        tfe.TimeseriesDataset(table, size=1, time="t", max_gap=np.timedelta64(1, "M"))


def test_one_column_of_any_library_is_a_source():
    for values in (pd.Series([1, 2, 3]), pl.Series([1, 2, 3]), tf.constant([1, 2, 3])):
        assert elements(tfe.TimeseriesDataset(values, size=2)) == [[1, 2], [2, 3]]


def test_row_numbers_of_a_label_range_may_be_tensors():
    dataset = tfe.TimeseriesDataset(
        {"x": np.arange(5)}, "x", "x", size=1, label_range=(tf.constant(3), None)
    )
    assert elements(dataset.map(lambda _, label: label)) == [3, 4]


def test_keys_of_a_shuffled_dataset_warn_that_they_do_not_line_up():
    with pytest.warns(UserWarning, match="shuffle=False"):
        keys = tfe.TimeseriesDataset(numbers(3), size=1, shuffle=True).keys()
    assert keys["row"].to_pylist() == [0, 1, 2]


def test_only_the_columns_of_a_stack_that_have_no_fill_skip_rows():
    table = pa.table({"a": [None, 2, 3], "b": [4, None, 6]})
    inputs = tfe.Stack(["a", "b"], fill={"a": 9})
    assert elements(tfe.TimeseriesDataset(table, inputs, size=1, skip_nulls=True)) == [
        [[9, 4]],
        [[3, 6]],
    ]


def test_a_label_among_the_future_inputs_is_pointed_out():
    table = {"price": np.arange(3), "sold": np.arange(3)}
    with pytest.warns(UserWarning, match=r"its labels \['sold'\]"):
        tfe.TimeseriesDataset(table, tfe.Future(tfe.Stack(["price", "sold"])), "sold", size=1)


def test_a_hugging_face_dataset_is_a_source(tmp_path):
    import datasets

    data = datasets.Dataset.from_dict({"k": list("aaabb"), "t": [1, 2, 3, 1, 2], "x": range(5)})
    data.save_to_disk(tmp_path)
    for source in (data, data.shuffle(seed=1), datasets.load_from_disk(tmp_path), tmp_path):
        dataset = tfe.TimeseriesDataset(source, "x", size=2, by="k", time="t")
        assert sorted(elements(dataset)) == [[0, 1], [1, 2], [3, 4]]
    chosen = data.select([4, 0, 2, 1]).with_format("numpy", ["x"])
    dataset = tfe.TimeseriesDataset(chosen, size=2, filter=pc.field("x") != 2)
    assert elements(dataset) == [{"x": [4, 0]}, {"x": [0, 1]}]
    for source in (datasets.DatasetDict(train=data), data.to_iterable_dataset()):
        with pytest.raises(TypeError, match="Pass a split"):
            tfe.TimeseriesDataset(source, "x", size=2)
