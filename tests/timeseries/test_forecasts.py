"""Padding, scaling, origins and `latest`, and what they combine with."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, with_threads
from tests.table_files import write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SOLD = tfe.Scale("sold", per_window=True)
SALES = pa.table(
    {
        "shop": ["a"] * 5 + ["b"] * 4,
        "day": [1, 2, 4, 5, 6, 2, 3, 5, 6],
        "sold": [1, 3, 8, 2, None, 10, 30, 20, None],
        "price": [9, 9, 8, 8, 7, 5, 5, 4, 3],
        "kind": ["x", None, "y", "y", "y", "y", "x", "x", "x"],
    }
)


def sales(inputs, labels="sold", source=SALES, **options):
    defaults = {"size": 2, "by": "shop", "time": "day", "freq": 1, "fill_nulls": True}
    return tfe.TimeseriesDataset(source, inputs, labels, **{**defaults, **options})


def windows(values, inputs=SOLD, labels=None, **options):
    return tfe.TimeseriesDataset({"sold": np.array(values)}, inputs, labels, **options)


def test_padding_is_zero_in_every_type():
    table = pa.table({"s": ["a"], "b": [True], "v": [[1, 2, 3]], "h": np.ones(1, "f2")})
    inputs = ("s", "b", tfe.Column("v", shape=[3]), "h", tfe.Scale("h", 5, 2))
    assert elements(tfe.TimeseriesDataset(table, inputs, size=2, min_size=1)) == [
        ([b"", b"a"], [False, True], [[0, 0, 0], [1, 2, 3]], [0, 1], [0, -2])
    ]


def test_a_window_far_longer_than_the_table_takes_no_memory_until_it_is_read():
    dataset = windows([1.0, 3.0], size=10**15, min_size=1)
    assert dataset.keys().to_pydict() == {
        "row": [0, 1],
        "sold_center": [1, 2],
        "sold_scale": [1, 1],
    }


@pytest.mark.parametrize("level, dtype", [(1e9, "f8"), (10**9, "i8"), (1e15, "f8"), (1e6, "f4")])
def test_statistics_of_large_values_that_vary_by_one(level, dtype):
    steps = np.random.default_rng(0).integers(0, 2, 600)
    dataset = windows((level + steps).astype(dtype), size=501, batch_size=100)
    small = np.lib.stride_tricks.sliding_window_view(steps, 501)
    np.testing.assert_allclose(dataset.keys()["sold_scale"], small.std(axis=1), rtol=1e-12)
    np.testing.assert_allclose(dataset.keys()["sold_center"], level + small.mean(1), rtol=1e-15)
    if level < 1e15:
        expected = (small - small.mean(1, keepdims=True)) / small.std(1, keepdims=True)
        np.testing.assert_allclose(next(iter(dataset)), expected, atol=1e-6)


def test_values_that_differ_by_rounding_alone_have_the_scale_one():
    dataset = windows([0.1 + 0.2, 0.3, 0.3, 0.4], labels=SOLD, size=3)
    ((window, label),) = dataset
    np.testing.assert_allclose([*window, label], [0, 0, 0, 0.1], atol=1e-7)
    assert dataset.keys()["sold_scale"].to_pylist() == [1]


def test_labels_reach_no_input_center_or_scale():
    def first(sold):
        table = SALES.set_column(2, "sold", pa.array(sold + SALES["sold"].to_pylist()[4:]))[:5]
        inputs = (SOLD, tfe.Static(SOLD), tfe.Observed())
        dataset = sales(inputs, SOLD, table, size=3, label_size=2, ffill=True)
        return elements(dataset)[0], dataset.keys().to_pylist()[0]

    (inputs, labels), keys = first([1, 3, 8, 2])
    (other_inputs, other_labels), other_keys = first([1, 3, 800, 200])
    assert (inputs, keys) == (other_inputs, other_keys) and labels != other_labels
    np.testing.assert_allclose(np.array(labels) * keys["sold_scale"] + keys["sold_center"], [8, 2])


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
def test_a_stack_of_scaled_columns(dtype):
    table = {"sold": np.array([1, np.nan, 4, 7]), "price": np.expm1([1, 1, 3, 5])}
    price = tfe.Scale("price", per_window=True, log=True)
    inputs = tfe.Stack([SOLD, price], dtype=dtype, fill={"sold": 0})
    dataset = tfe.TimeseriesDataset(table, inputs, SOLD, size=2, shift=1, label_range=(3, None))
    ((window, label),) = dataset
    assert window.dtype == dtype and tf.cast(window, tf.float32).numpy().T.tolist() == [[-1, 1]] * 2
    assert label == 2.5  # By the pair of the inputs, whose null is filled.
    assert dataset.keys().to_pylist() == [
        pytest.approx(
            {"row": 3, "sold_center": 2, "sold_scale": 2, "price_center": 2, "price_scale": 1}
        )
    ]


def test_fills_come_before_ids_and_scaling_and_a_null_that_remains_is_zero():
    def shop_a(**options):
        inputs = (tfe.Category("kind", ["x", "y"]), tfe.Scale("sold", 1, 2))
        options = {"size": 1, "fill_nulls": False, "filter": pc.field("shop") == "a", **options}
        return [(kind, sold) for [kind], [sold] in elements(sales(inputs, None, **options))]

    assert shop_a() == [(2, 0), (0, 1), (0, 0), (3, 3.5), (3, 0.5), (3, 0)]
    assert shop_a(ffill=True) == [(2, 0), (2, 1), (2, 1), (3, 3.5), (3, 0.5), (3, 0.5)]
    assert shop_a(skip_nulls=True) == [(2, 0), (3, 3.5), (3, 0.5)]
    filled = [(2, 0), (0, 1), (0, -0.5), (3, 3.5), (3, 0.5), (3, -0.5)]
    assert shop_a(fill_nulls=True) == shop_a(fill_nulls=True, skip_nulls=True) == filled


def test_static_takes_the_last_stored_row_and_future_does_not():
    kind = tfe.Category("kind", ["x", "y"])
    inputs = (tfe.Static(("price", kind, tfe.Observed())), tfe.Future(kind), "shop")
    assert elements(sales(inputs, None, size=1, filter=pc.field("shop") == "b"))[1:3] == [
        ((5, 2, True), 0, [b"b"]),
        ((5, 2, False), 2, [b"b"]),
    ]


def test_lists_in_added_rows():
    table = pa.table({"day": [1, 3], "v": [[1.0, 2], [3, 4]], "tags": [["x"], ["y", "x"]]})
    inputs = (tfe.Column("v", shape=[2]), tfe.Category("tags", ["x", "y"], length=2))
    dataset = tfe.TimeseriesDataset(table, inputs, size=3, time="day", freq=1)
    assert elements(dataset) == [([[1, 2], [None, None], [3, 4]], [[2, 0], [0, 0], [3, 2]])]
    dataset = tfe.TimeseriesDataset(table, inputs, size=3, time="day", freq=1, ffill=True)
    assert elements(dataset) == [([[1, 2], [1, 2], [3, 4]], [[2, 0], [2, 0], [3, 2]])]


@pytest.mark.parametrize("inputs", ["price", tfe.Category("price", range(10), unknown=0)])
def test_an_added_row_that_nothing_fills_is_an_error(inputs):
    message = "\"price\" is null in a row that freq adds to the series shop='a', after 2 at row 1"
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        sales(inputs, None, fill_nulls=False)


def test_plans_need_no_label_and_are_never_one():
    table = SALES.filter((pc.field("day") > 3) & (pc.field("shop") == "a"))
    dataset = sales(("sold", tfe.Future("price")), source=table, size=1, fill_nulls=False)
    assert elements(dataset) == [(([8], 8), 2)]
    assert elements(dataset.latest()) == [([2], 7)]


def test_latest_says_what_it_had_to_fill_or_leave_out():
    inputs = ("sold", tfe.Future(["price", "shop"]))
    with pytest.warns(UserWarning, match='Future of "price" in 2 of the 4 rows') as seen:
        latest = sales(inputs, label_size=2, ffill=True).latest()
    assert [own.filename for own in seen] == [__file__]
    assert [ahead["price"] for _, ahead in elements(latest)] == [[7, 7], [3, 3]]

    with pytest.warns(UserWarning, match="1 of 2 series"):
        dataset = sales("sold", size=5, label_offset=0)
    with pytest.warns(UserWarning, match="Too short a history for the 5 .*: shop='b'"):
        assert len(dataset.latest()) == 1

    table = SALES.slice(2, 3)
    dataset = sales(tfe.Future("price"), source=table, size=1, stride=1, fill_nulls=False, until=5)
    assert elements(dataset.latest()) == [7]
    dataset = sales(tfe.Future("price"), source=table[:2], size=1, fill_nulls=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match='"price" is null in a row that freq'):
        dataset.latest()


def test_latest_without_freq():
    assert sales("sold", freq=None).latest().keys()["day"].to_pylist() == [6, 6]
    latest = sales("sold", source=SALES[:8], freq=None).latest()
    with pytest.warns(UserWarning, match="Pass freq="):
        assert latest.keys()["day"].to_pylist() == [6, None]
    with pytest.warns(UserWarning, match="rows after the last label for Future: shop='b'"):
        assert elements(sales(tfe.Future("price"), source=SALES[:8], freq=None).latest()) == [7]
    rows = windows([1, 2, 3], "sold", "sold", size=2).latest()
    assert elements(rows) == [[2, 3]] and rows.keys().to_pydict() == {"row": [3]}


def test_latest_keeps_batches_and_shards_and_drops_nothing():
    options = {"shuffle": True, "origins": [4], "label_range": (None, 5)}
    for dataset in (
        sales("sold", batch_size=3, drop_remainder=True, **options),
        sales("sold", **options).batch(3, drop_remainder=True),
    ):
        assert elements(dataset.latest()) == [[[8, 2], [0, 20]]]
        assert dataset.latest().keys().to_pydict() == {"shop": ["a", "b"], "day": [6, 6]}
    assert elements(sales("sold", shard=(2, 1)).latest()) == [[0, 20]]


@pytest.mark.parametrize(
    "times, origins",
    [
        (None, np.array([3, 1])),
        (np.arange(5, dtype="f4") / 10, [0.1, 0.3]),
        (np.arange(5).astype("M8[D]"), pa.array(np.array([1, 3, 3], "M8[D]"))),
        (np.array([f"2024-0{month}" for month in range(1, 6)]), ("2024-02", "2024-04")),
        (
            np.array([f"2024-01-01T0{hour}:00+01:00" for hour in range(5)]),
            ["2024-01-01T00:00Z", "2024-01-01T03:00"],
        ),
    ],
)
def test_origins_in_each_kind_of_time(times, origins):
    table = {"x": np.arange(5), **({} if times is None else {"t": times})}
    time = None if times is None else "t"
    dataset = tfe.TimeseriesDataset(table, "x", "x", size=1, shift=9, time=time, origins=origins)
    assert elements(dataset) == [([0], 1), ([2], 3)]


@pytest.mark.parametrize("freq", [None, 1])
def test_an_origin_that_no_series_has_is_pointed_out(freq):
    with pytest.warns(UserWarning, match=r"origins has \[4.5, 99\]"):
        assert len(sales("sold", origins=[4.5, 5, 99], freq=freq)) == 2


@pytest.mark.parametrize(
    "options, origins, missed",
    [
        ({}, [2, 4, 6], "6"),
        ({"freq": None}, [1, 5, 6], "1, 6"),
        ({"freq": None, "time": None}, [0, 2, 4], "0, 4"),
    ],
)
def test_an_origin_with_rows_but_no_window_is_pointed_out(options, origins, missed):
    options = {"size": 1, "label_size": 2, "by": None, **options}
    source = SALES[:5] if "time" in options else SALES.take([4, 2, 0, 3, 1])
    with pytest.warns(UserWarning, match=rf"origins has \[{missed}\], at"):
        sales("sold", source=source, origins=origins, **options)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"min_size": 0}, ValueError, "got 0"),
        ({"min_size": 3}, ValueError, "at most size, which is 2, got 3"),
        ({"min_size": 1, "size": 2**62}, ValueError, "smaller size"),
        ({"origins": 4}, TypeError, "list of times, got 4"),
        ({"origins": "2024-01-01"}, TypeError, "list of times"),
        ({"origins": []}, ValueError, "at least one"),
        ({"origins": ["2024"]}, TypeError, "origins must hold"),
        ({"origins": [1]}, ValueError, r"no window at origins=\[1\]"),
        ({"time": None}, ValueError, "freq=1 needs a column of times"),
        ({"time": None, "freq": None, "labels": tfe.Calendar("day")}, ValueError, "time="),
        ({"labels": tfe.Scale("sold", per_window=True, log=True)}, ValueError, "log=True"),
        ({"labels": tfe.Scale("kind", per_window=True)}, ValueError, "takes numbers"),
        ({"filter": pc.field("day") == 6}, ValueError, "no row stores a label"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        sales(SOLD, **arguments)


def everything(source=SALES, **options):
    inputs = {
        "past": tfe.Stack([SOLD, tfe.Observed()]),
        "shop": tfe.Static(tfe.Category("shop", ["a", "b"])),
        "price": tfe.Future(tfe.Column("price", fill=0)),
    }
    return sales(inputs, SOLD, source, **{"size": 3, "min_size": 1, "until": 5, **options})


def test_shards_and_files_give_the_same_windows_and_keys(tmp_path):
    write(SALES[:4], tmp_path / "a", block_rows=3)
    write(SALES[4:], tmp_path / "b", block_rows=3)
    shards = [everything(tmp_path, shard=(3, index)) for index in range(3)]
    assert [own for shard in shards for own in elements(shard)] == elements(everything())
    assert pa.concat_tables(shard.keys() for shard in shards) == everything().keys()


def test_several_threads_give_the_same_batches():
    dataset = windows(np.sin(np.arange(20_000)), size=64, min_size=1, batch_size=500)
    one, several = (np.concatenate(list(with_threads(dataset, count))) for count in (1, 4))
    np.testing.assert_array_equal(one, several)


def test_checkpoints(tmp_path):
    def restore(path, **options):
        iterator = iter(everything(shuffle=True, seed=1, **options))
        tf.train.Checkpoint(iterator=iterator).read(path).assert_consumed()

    check_checkpoints(lambda: everything(shuffle=True, seed=1, batch_size=2))
    check_checkpoints(lambda: everything().latest())
    iterator = iter(everything(shuffle=True, seed=1))
    next(iterator)
    path = tf.train.Checkpoint(iterator=iterator).write(str(tmp_path / "saved"))
    restore(path)
    for other in ({"min_size": 2}, {"ffill": True}):
        with pytest.raises(tf.errors.OpError, match="checkpoint"):
            restore(path, **other)


def test_made_in_a_function_and_exported(tmp_path):
    def total(dataset):
        return dataset.reduce(0.0, lambda own, x: own + tf.reduce_sum(tf.abs(x["past"])))

    def totals():
        return total(everything().map(lambda inputs, _: inputs)), total(everything().latest())

    module = tf.Module()
    module.totals = tf.function(totals, input_signature=[], autograph=False)
    tf.saved_model.save(module, str(tmp_path))
    assert module.totals() == tf.saved_model.load(str(tmp_path)).totals() == totals()

    # As the tf.data service sends a dataset to its workers.
    dataset = everything()
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(dataset))
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    assert elements(tf.data.experimental.from_variant(variant, dataset.element_spec)) == elements(
        dataset
    )
