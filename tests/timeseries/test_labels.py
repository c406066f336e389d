"""No made-up value reaches a model as a label, or tells it one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Day 3 has no row, and day 6 is a plan.
SALES = pa.table({"day": [1, 2, 4, 5, 6], "sold": [1, 3, 8, 2, None], "price": [9, 7, 8, 0, 6]})
SCALES = [tfe.Scale("sold", 0, 1), tfe.Scale("sold", per_window=True)]


def sales(inputs, labels="sold", source=SALES, **options):
    defaults = {"size": 1, "time": "day", "freq": 1, "fill_nulls": True}
    return tfe.TimeseriesDataset(source, inputs, labels, **defaults | options)


@pytest.mark.parametrize("fill_nulls", [True, False])
@pytest.mark.parametrize(
    "price",
    [
        tfe.Column("price", dtype=tf.float32),
        tfe.Stack([tfe.Observed(), "price"]),
        tfe.Scale("price", per_window=True),
        tfe.Category("price", range(10)),
    ],
)
def test_a_future_that_gives_the_missing_labels_away_is_refused(price, fill_nulls):
    def make(**options):
        label = tfe.Column("sold", dtype=tf.float32)
        return sales(tfe.Future(price), label, **{"fill_nulls": fill_nulls} | options)

    for ffill in (False, ["sold"]):
        with pytest.raises(ValueError, match=r"after 2 at row 1.*Pass ffill=\['price'\]"):
            make(ffill=ffill)
    assert len(make(ffill=["price"])) == len(make(ffill=True)) == 4
    assert len(make(skip_nulls=True, fill_nulls=False)) == 2
    assert len(make(filter=pc.field("day") < 4)) == 1
    assert len(make(label_range=(4, None))) == len(make(shift=2)) == 2


@pytest.mark.parametrize(
    "price, options, prices",
    [
        ("price", {"ffill": ["price"]}, [7, 7, 8, 0]),
        (tfe.Column("price", fill=0), {}, [7, 0, 8, 0]),
        (tfe.Stack(["price", "day"], fill={"price": 5}), {}, [[7, 2], [5, 3], [8, 4], [0, 5]]),
    ],
)
def test_a_future_whose_fill_is_said(price, options, prices):
    expected = list(zip(prices, [3, 0, 8, 2], strict=True))
    assert elements(sales(tfe.Future(price), **options)) == expected


def test_ffill_takes_only_the_columns_that_it_names():
    table = SALES.append_column("about", pa.array([{"size": n} for n in range(5)]))
    inputs = tfe.Static(tfe.Observed()), tfe.Stack(["sold", "price", "about.size"])
    dataset = sales(inputs, None, table, ffill=["price", "about"])
    assert elements(dataset)[2] == (False, [[0, 7, 1]])
    with pytest.raises(ValueError, match='no column "prize"'):
        sales("sold", ffill=["prize"])
    with pytest.raises(TypeError, match=r"list of columns' names, got \[1\]"):
        sales("sold", ffill=[1])


def test_latest_does_not_forecast_from_a_made_up_plan():
    unplanned = SALES.slice(2, 2)
    with pytest.raises(ValueError, match=r"Future of \['price'\].*latest\(\)"):
        sales(tfe.Future("price"), source=unplanned).latest()
    with pytest.warns(UserWarning, match='Future of "price" in 1 of the 1 rows'):
        latest = sales(tfe.Future(tfe.Column("price", fill=4)), source=unplanned).latest()
    assert elements(latest) == [4]


@pytest.mark.parametrize("scale", SCALES)
def test_a_scaled_label_is_never_the_mean_for_want_of_a_value(scale):
    def make(labels=scale, **options):
        return sales(scale, labels, **{"fill_nulls": False} | options)

    for labels in (scale, tfe.Stack([scale, "day"])):
        with pytest.raises(ValueError, match=r'Scale\("sold"\) is missing in .*after 2 at row 1'):
            make(labels)
    with pytest.raises(ValueError, match=r"is missing in the series, at 6 at row 4"):
        make(freq=None)
    with pytest.raises(ValueError, match=r"is missing in the series, at row 1"):
        make(source={"sold": [None, None, 1]}, time=None, freq=None, ffill=True)
    assert [seen for _, (_, seen) in elements(make((scale, tfe.Observed())))] == [1, 0, 1, 1]
    assert [null for _, (_, null) in elements(make((scale, tfe.IsNull("sold"))))] == [0, 1, 0, 0]
    assert len(make(fill_nulls=True)) == len(make(ffill=["sold"])) == 4
    assert len(make(skip_nulls=True)) == len(make(label_range=(4, None))) == 2


def test_padding_is_no_class():
    table = pa.table({"k": ["a", "b"], "tags": [["b"], ["a", "b"]]})
    closed, tags = (
        tfe.Category(name, ["a", "b"], unknown=0, length=length)
        for name, length in (("k", None), ("tags", 2))
    )
    inputs = (
        closed,
        tags,
        tfe.Stack([tfe.Observed(), closed], dtype=tf.int32),
        tfe.Category("k", ["a", "b"]),
    )
    dataset = tfe.TimeseriesDataset(table, inputs, size=2, min_size=1)
    expected = [
        ([-1, 0], [[-1, -1], [1, -1]], [[0, -1], [1, 0]], [0, 2]),
        ([0, 1], [[1, -1], [0, 1]], [[1, 0], [1, 1]], [2, 3]),
    ]
    assert elements(dataset) == elements(dataset.batch(2).unbatch()) == expected
    assert elements(tfe.TimeseriesDataset(table, closed, size=3, stride=2, min_size=1)) == [
        [-1, -1, 0],
        [-1, -1, 1],
    ]


def differences(start, step, dtype="f8"):
    return np.diff((start + step * np.arange(100)).astype(dtype))


@pytest.mark.parametrize(
    "values",
    [
        *(differences(start, 0.1) for start in (0, 1000.3, 2**20 - 4, 1e9)),
        differences(123_456.7, 12.7),
        differences(1000.3, 0.1) * 3.6,
        differences(500.3, 0.1, "f4"),
        np.diff(differences(1000.3, 0.1)),
        np.arange(1, 100) * 0.19 / np.arange(1, 100),
    ],
)
def test_a_window_that_is_constant_but_for_rounding_has_the_scale_one(values):
    assert len(set(values)) > 1
    scale = tfe.Scale("x", per_window=True)
    table = {"x": np.append(values, values[-1] + 0.25)}
    dataset = tfe.TimeseriesDataset(table, scale, scale, size=24)
    assert set(dataset.keys()["x_scale"].to_pylist()) == {1}
    assert elements(dataset)[-1][1] == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize(
    "level, step", [(0, 1e-12), (1, 1e-7), (59.9, 1e-5), (110, 1 / 64), (1.7e9, 1e-3), (0, 2**-15)]
)
def test_small_differences_that_are_real_keep_their_scale(level, step):
    values = level + step * np.random.default_rng(0).integers(0, 3, 24)
    dataset = tfe.TimeseriesDataset({"x": values}, tfe.Scale("x", per_window=True), size=24)
    assert dataset.keys()["x_scale"].to_pylist() == [pytest.approx(values.std(), rel=1e-6, abs=0)]
