"""Bucket against NumPy."""

import datetime

import hypothesis
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.columns.test_calendar import both, whole
from tests.helpers import plain
from tests.table_files import write
from tfdata_ext import Bucket, Stack

# TensorFlow takes a subnormal number for 0.
NUMBERS = st.integers(-3, 3).map(float) | st.floats(allow_nan=False, allow_subnormal=False)


def shares(values, bucket):
    ids = whole({"x": values}, bucket).numpy()
    return np.bincount(ids, minlength=bucket.size)[1:] / np.count_nonzero(ids)


@hypothesis.settings(max_examples=30)
@hypothesis.given(
    st.lists(st.none() | st.just(np.nan) | NUMBERS, min_size=1, max_size=20),
    st.lists(NUMBERS, max_size=20, unique=True).map(sorted),
    st.booleans(),
)
def test_ids_equal_searchsorted(values, boundaries, fill_nulls):
    table, numbers = pa.table({"x": pa.array(values, pa.float64())}), np.array(values, float)
    expected = np.where(np.isnan(numbers), 0, 1 + np.searchsorted(boundaries, numbers, "right"))
    bucket = Bucket("x", boundaries)
    ids, stacked = both(table, (bucket, Stack([bucket], fill=7)), fill_nulls=fill_nulls)
    assert ids == expected.tolist() == np.ravel(stacked).tolist()
    assert bucket.size == len(boundaries) + 2


def test_lists_booleans_and_partitions(tmp_path):
    table = pa.table({"list": [[1, None, 5], None], "flag": [True, False]})
    assert both(table, (Bucket("list", [2]), Bucket("flag", [1]))) == ([[1, 0, 2], []], [2, 1])
    for name in ("0.5", "2.5"):
        write({"x": [1]}, tmp_path / f"k={name}" / "0.parquet")
    assert plain(whole(tmp_path, tfe.adapt(Bucket("k"), tmp_path))) == [1, 2]


@pytest.mark.parametrize("order", ["random", "sorted", "periodic"])
def test_adapt_fills_buckets_equally_whatever_the_order_and_the_batches(order, monkeypatch):
    values = 1e9 + np.random.default_rng(0).lognormal(0, 2, 1_000_000)
    ranked = np.sort(values)
    values = {"random": values, "sorted": ranked, "periodic": ranked.reshape(8, -1).T.ravel()}[
        order
    ]
    bucket = tfe.adapt(Bucket("x", count=16), {"x": values})
    ranks = np.searchsorted(ranked, bucket.boundaries) / len(values)
    np.testing.assert_allclose(ranks, np.arange(1, 16) / 16, atol=0.003)
    monkeypatch.setattr("tfdata_ext._preprocessing.adapt._MAX_BATCH_ROWS", 77_777)
    assert tfe.adapt(Bucket("x", count=16), {"x": values}) == bucket


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("rows, below", [(4000, 0), (600_000, 0), (600_000, 0.1)])
def test_a_full_value_is_alone_and_the_rest_is_divided_anew(rows, below, dtype):
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 0, 1], rows, p=[below, 0.6, 0.4 - below])
    values = (signs * rng.uniform(1, 1e6, rows)).astype(dtype)
    bucket = tfe.adapt(Bucket("x", count=9), {"x": values})
    ids, (zero,) = whole({"x": values}, bucket).numpy(), whole({"x": [0]}, bucket).numpy()
    np.testing.assert_array_equal(ids == zero, values == 0)
    others = np.delete(shares(values, bucket), zero - 1)
    np.testing.assert_allclose(others, [0.05] * 8, atol=0.005)
    assert plain(tfe.Encoder(bucket)({"x": [0.0]})) == [zero]


@hypothesis.settings(max_examples=30)
@hypothesis.given(st.lists(NUMBERS, min_size=1, max_size=40), st.integers(1, 12))
def test_no_bucket_is_empty_and_there_are_never_more_than_count(values, count):
    bucket = tfe.adapt(Bucket("x", count=count), {"x": values})
    assert bucket.size <= count + 1 and shares(values, bucket).min() > 0
    if len(set(values)) <= count:
        assert bucket.size == len(set(values)) + 1


def test_nulls_take_no_part_in_the_ranks():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(1_000_000) < 0.4, np.nan, np.arange(1_000_000))
    bucket = tfe.adapt(Bucket("x", count=4), {"x": values})
    np.testing.assert_allclose(shares(values, bucket), [0.25] * 4, atol=0.005)


def test_a_rare_value_beside_a_full_one():
    values = np.zeros(1_000_000)
    values[12345] = 1
    assert tfe.adapt(Bucket("x"), {"x": values}).size == 3


def test_a_float32_gets_its_bucket_from_a_request_in_float64():
    prices = [0.1, 0.2, 0.3, 9.99]
    bucket = tfe.adapt(Bucket("x"), {"x": np.float32(prices)})
    assert plain(whole({"x": np.float32(prices)}, bucket)) == [1, 2, 3, 4]
    assert plain(tfe.Encoder(bucket)({"x": prices})) == [1, 2, 3, 4]


def test_times_keep_their_buckets_in_any_unit():
    times = [datetime.datetime(2024, 1, day) for day in (1, 2, 3)]
    tables = [pa.table({"x": pa.array(times, pa.timestamp(unit))}) for unit in ("ms", "s", "ns")]
    bucket = tfe.adapt(Bucket("x"), tables[0])
    assert [both(table, bucket) for table in tables] == [[1, 2, 3]] * 3


def test_a_column_with_no_value():
    with pytest.warns(UserWarning, match='"x" has no value'):
        assert tfe.adapt(Bucket("x"), {"x": [np.nan]}).boundaries == []


@pytest.mark.parametrize(
    "make, error",
    [
        (lambda: Bucket("x", [1, 1]), ValueError),
        (lambda: Bucket("x", [2, 1]), ValueError),
        (lambda: Bucket("x", [np.nan]), ValueError),
        (lambda: Bucket("x", count=0), ValueError),
        (lambda: Bucket("x", 10), TypeError),
        (lambda: Bucket("x", ["1"]), TypeError),
        (lambda: Bucket("x").size, ValueError),
        (lambda: tfe.ArrowDataset({"x": [1]}, Bucket("x")), ValueError),
        (lambda: tfe.ArrowDataset({"x": ["a"]}, Bucket("x", [1])), ValueError),
        (lambda: tfe.adapt(Bucket("x"), {"x": ["a"]}), ValueError),
        (lambda: Stack([Bucket("x", range(200))], dtype=tf.int8), ValueError),
    ],
)
def test_faults_name_the_column(make, error):
    with pytest.raises(error, match='"x"'):
        make()


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]", "M8[us]"])
def test_times_are_no_boundaries(dtype):
    with pytest.raises(TypeError, match="in the column's unit"):
        tfe.Bucket("at", np.array([1, 2], dtype))
