"""Scale, and a Stack of selectors."""

import decimal

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.columns import reference
from tests.helpers import elements
from tfdata_ext import Calendar, Column, IsNull, Scale, Stack


def batch(table, selector, **arguments):
    return tfe.ArrowDataset(table, selector, batch_size=10_000, **arguments).get_single_element()


@pytest.mark.parametrize("log", [False, True])
def test_numbers_of_every_type(log):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=1500) * 10.0 ** rng.integers(-20, 20, 1500)
    columns = [
        pa.array([*wide, None, np.nan, np.inf, -np.inf, 0]),
        pa.array([-3, None, 100], pa.int8()),
        pa.array([2**64 - 1, 0], pa.uint64()),
        pa.array(np.float16([0.5, np.nan])),
        pa.array([True, None, False]),
        pa.array([decimal.Decimal("-1.25"), None]),
        pa.array([7, None, 7, 9]).dictionary_encode(),
        pa.nulls(2),
    ]
    for column in columns:
        for center, scale in [(0, 1), (1.5, 0.25)]:
            result = batch({"c": column}, Scale("c", center, scale, log=log))
            expected = reference.scaled(column.to_pylist(), center, scale, log)
            np.testing.assert_allclose(result, expected, rtol=2e-7, strict=True)


def test_large_values_keep_their_digits():
    table = {"c": 10**12 + np.arange(3)}
    assert batch(table, Scale("c", 10**12, 2)).numpy().tolist() == [0, 0.5, 1]


def test_fills_come_first():
    table, scale = {"c": [None, np.nan, 14.0]}, Scale("c", 10, 2)
    assert batch(table, scale).numpy().tolist() == [0, 0, 2]
    assert batch(table, scale, fill_nulls=True).numpy().tolist() == [-5, -5, 2]
    assert batch(table, Stack([scale], fill={"c": 12})).numpy().tolist() == [[1], [1], [2]]


def test_lists_are_scaled_item_by_item():
    table = {"c": [[12, None], None, list(range(1000))]}
    expected = [[1, 0], [], [(own - 10) / 2 for own in range(1000)]]
    assert batch(table, Scale("c", 10, 2)).to_list() == expected
    assert tfe.adapt(Scale("c"), table).center == pytest.approx((12 + 499_500) / 1001)


@pytest.mark.parametrize("log", [False, True])
def test_invert_gives_the_column_back(log):
    values, scale = np.array([-1000, -0.5, 0, 3, 1e6]), Scale("c", 2, 3, log=log)
    np.testing.assert_allclose(scale.invert(batch({"c": values}, scale)), values, 1e-5, 1e-6)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
def test_a_stack_of_selectors(dtype):
    table = {"a": [4, None], "b": [np.nan, 1.5], "s": [None, "x"]}
    members = [Scale("a", 2, 4), IsNull("a"), IsNull("b"), IsNull("s"), Column("a", fill=7), "b"]
    dataset = tfe.ArrowDataset(table, Stack(members, dtype=dtype, fill={"b": -1}))
    assert dataset.element_spec == tf.TensorSpec([6], dtype)
    assert elements(dataset) == [[0.5, 0, 1, 1, 4, -1], [0, 1, 0, 0, 7, 1.5]]


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda: Scale("c"), ValueError, "no center and scale yet. Call .*adapt"),
        (lambda: Scale("c", 0), ValueError, "no scale yet"),
        (lambda: Scale("c").invert([1]), ValueError, "adapt"),
        (lambda: Scale("c", 0, 0), ValueError, "above 0, got 0"),
        (lambda: Scale("c", np.nan, 1), ValueError, "finite, got nan"),
        (lambda: Scale("c", "1", 1), TypeError, "number, got '1'"),
        (lambda: Scale("s", 0, 1), ValueError, '"s" is string. Pass Category'),
        (lambda: Scale("c", 0, per_window=True), ValueError, "Leave out center=0"),
        (lambda: Scale("c", per_window=True).invert([1]), ValueError, "c_center"),
        (lambda: Stack([Scale("c", 0, 1)], dtype=tf.int64), ValueError, "fractions"),
        (lambda: Stack([Stack(["c"])]), TypeError, "one number a row"),
        (lambda: Calendar("second"), ValueError, "got 'second'"),
        (lambda: Scale("c", per_window=True), ValueError, "belongs in a TimeseriesDataset"),
        (lambda: Stack(["c", Calendar("day")]), ValueError, "pass of="),
    ],
)
def test_wrong_arguments(make, error, message):
    with pytest.raises(error, match=message):
        tfe.ArrowDataset({"c": [1], "s": ["a"]}, make())
