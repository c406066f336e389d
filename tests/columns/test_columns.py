"""Selectors, casts, nulls and shapes."""

import collections
import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.table_files import write
from tfdata_ext import Column, IsNull, Stack

LISTS = [[1], [], [2, 3]]


def batch(values, selector, **arguments):
    """One column "c", as one batch."""
    table = pa.table({"c": values})
    (result,) = elements(tfe.ArrowDataset(table, selector, batch_size=len(table), **arguments))
    return result


def spec(values, selector="c", **arguments):
    return tfe.ArrowDataset(pa.table({"c": values}), selector, **arguments).element_spec


def test_structures():
    table = pa.table({"a": [1], "b": [2.5], "y": [True]})
    pair = collections.namedtuple("Pair", "first second")
    for selector, expected in [
        (None, {"a": 1, "b": 2.5, "y": True}),
        ("b", 2.5),
        ((["b", "a"], "y"), ({"a": 1, "b": 2.5}, True)),
        ({"z": ("a", "a"), "k": [IsNull("b")]}, {"z": (1, 1), "k": {"b": False}}),
        ((Stack(["y", "b", "a"]), "y", "b"), ([1.0, 2.5, 1.0], True, 2.5)),
    ]:
        assert elements(tfe.ArrowDataset(table, selector)) == [expected]
    assert isinstance(next(iter(tfe.ArrowDataset(table, pair("a", "b")))), pair)


@pytest.mark.parametrize(
    ("selector", "error", "message"),
    [
        ("agee", ValueError, r"nearest names are \['age'"),
        ("point.z", ValueError, r"point\.x"),
        ([Stack(["age"])], ValueError, "dict or a tuple"),
        (["age", IsNull("age")], ValueError, "twice"),
        ([], ValueError, "No column"),
        (3, TypeError, "got 3"),
        (Stack(["age", "city"]), ValueError, '"city"'),
        (Column("city", dtype=tf.int32), ValueError, "not cast to int32"),
        (Column("age", fill=0.5), ValueError, "0.5"),
        (Column("age", fill="none"), TypeError, "'none'"),
        (Column("age", pad=0), ValueError, "no lists"),
        (Column("ids", shape=[]), ValueError, "does not fit"),
        (tfe.Static("age"), ValueError, "TimeseriesDataset"),
    ],
)
def test_wrong_selectors(selector, error, message):
    table = pa.table({"age": [1], "city": ["a"], "point": [{"x": 1}], "ids": [[1]]})
    with pytest.raises(error, match=message):
        tfe.ArrowDataset(table, selector)


@pytest.mark.parametrize(
    "arguments",
    [{"truncate": True}, {"pad_to_multiple": 8}, {"shape": [-1]}, {"dtype": tf.complex64}],
)
def test_contradictory_columns(arguments):
    with pytest.raises(ValueError):
        Column("c", **arguments)


def test_specs_follow_the_types():
    ragged = tf.RaggedTensorSpec
    assert spec(pa.array([1], pa.date32())) == tf.TensorSpec([], tf.int32)
    assert spec(pa.array([decimal.Decimal(1)])) == tf.TensorSpec([], tf.float64)
    assert spec(pa.nulls(1)) == tf.TensorSpec([], tf.float32)
    assert spec(LISTS) == tf.TensorSpec([None], tf.int64)
    assert spec(LISTS, batch_size=2) == ragged([None, None], tf.int64)
    assert spec([LISTS], batch_size=1, drop_remainder=True) == ragged([1, None, None], tf.int64)
    pairs = pa.array([[[1, 2]]], pa.list_(pa.list_(pa.int8(), 2)))
    assert spec(pairs) == tf.TensorSpec([None, 2], tf.int8)
    assert spec(pairs, batch_size=2) == ragged([None, None, 2], tf.int8, ragged_rank=1)
    assert spec([[{"a": 1}]]) == {"a": tf.TensorSpec([None], tf.int64)}
    assert spec(LISTS, Column("c", pad=0), batch_size=2) == tf.TensorSpec([None, None], tf.int64)


def test_struct_members_by_dotted_name(tmp_path):
    table = pa.table({"p": [{"x": 1, "y": [{"z": 2}, {"z": None}]}], "p.x": [9]})
    for source in (table, write(table, tmp_path / "a")):
        selector = ("p.x", Column("p.y.z", fill=-1), IsNull("p.y.z"), IsNull("p.y"), IsNull("p"))
        assert elements(tfe.ArrowDataset(source, selector)) == [
            (9, [2, -1], [False, True], False, False)
        ]


def test_a_null_names_its_file_column_and_row(tmp_path):
    ages = [*range(1042), None, 7]
    path = write({"age": pa.array(ages, pa.int32())}, tmp_path / "part-3.parquet", block_rows=100)
    *_, error, last = outcomes(tfe.ArrowDataset(path, "age", batch_size=149))
    assert isinstance(error, tf.errors.InvalidArgumentError) and last == [7]
    assert (
        'part-3.parquet: column "age" is null at row 1042. '
        'Pass Column("age", fill=...) or fill_nulls=True.'
    ) in error.message


def test_nulls_and_fills():
    floats = [1.0, None, np.nan]
    assert batch(floats, "c") == [1.0, None, None]
    assert batch(floats, "c", fill_nulls=True) == [1.0, 0.0, 0.0]
    assert batch(floats, Column("c", fill=-1), fill_nulls=True) == [1.0, -1.0, -1.0]
    assert batch(floats, Column("c", dtype=tf.int8, fill=7)) == [1, 7, 7]
    assert batch(floats, IsNull("c")) == [False, True, True]
    assert batch([1, None], Stack(["c"])) == [[1.0], [None]]
    assert batch(pa.nulls(2, pa.float32()), "c") == [None, None]
    assert batch(pa.nulls(1), Column("c", dtype=tf.string, fill="é")) == ["é".encode()]
    assert batch([["a", None], None], "c", fill_nulls=True) == [[b"a", b""], []]
    assert batch([[1], None], Column("c", shape=[1], fill=5)) == [[1], [5]]
    day = datetime.date(1970, 1, 3)
    assert batch(pa.array([None], pa.date32()), Column("c", fill=day)) == [2]
    in_dictionary = pa.DictionaryArray.from_arrays([0, 1, None], ["a", None])
    assert batch(in_dictionary, IsNull("c")) == [False, True, True]
    for values in ([["a", None]], [[1.0], None], in_dictionary):
        with pytest.raises(tf.errors.InvalidArgumentError, match='column "c" is null'):
            batch(values, "c")


def test_booleans_sliced_within_a_byte():
    values = [i % 3 == 0 for i in range(30)]
    assert batch(pa.array(values).slice(5, 20), "c") == values[5:25]


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32])
def test_casts_to_floats_round_as_numpy_does(dtype):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=5000) * 10.0 ** rng.integers(-9, 7, 5000)).astype(np.float32)
    values[:4] = [16777216, 65519.99, 65520, 2049]
    with np.errstate(over="ignore"):
        expected = values.astype(dtype.as_numpy_dtype).tolist()
    assert batch(values, Column("c", dtype=dtype)) == expected
    assert batch([16777217], Column("c", dtype=tf.float32)) == [16777216.0]


def test_every_half_float_widens_exactly():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    assert batch(halves, Column("c", dtype=tf.float32)) == halves.tolist()


def test_exact_casts_to_integers():
    assert batch([-128.0, 127.0], Column("c", dtype=tf.int8)) == [-128, 127]
    assert batch([0, 1], Column("c", dtype=tf.bool)) == [False, True]
    big = 2**63 - 1
    assert batch([decimal.Decimal(f"{big}.00")], Column("c", dtype=tf.int64)) == [big]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1.5, tf.int64),
        (2.0**63, tf.int64),
        (np.inf, tf.int32),
        (128, tf.int8),
        (-1, tf.uint64),
        (2, tf.bool),
        (decimal.Decimal("0.5"), tf.int64),
    ],
)
def test_inexact_casts_to_integers(value, dtype):
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"no exact {dtype.name}, at row 1"):
        batch([type(value)(0), value], Column("c", dtype=dtype))


def test_padding_and_truncation():
    assert batch(LISTS, Column("c", pad=-1)) == [[1, -1], [-1, -1], [2, 3]]
    assert batch(LISTS, Column("c", pad=0, pad_to_multiple=3)) == [[1, 0, 0], [0, 0, 0], [2, 3, 0]]
    assert batch(LISTS, Column("c", pad=0, shape=[1], truncate=True)) == [[1], [0], [2]]
    assert batch([["a"], []], Column("c", pad="-")) == [[b"a"], [b"-"]]
    assert batch([[], []], Column("c", pad=0)) == [[], []]
    assert batch([[1, None]], Column("c", shape=[1], truncate=True)) == [[1]]
    assert batch([[[1, 2], [3]], [[4]]], Column("c", pad=0)) == [[[1, 2], [3, 0]], [[4, 0], [0, 0]]]
    assert batch(np.ones((1, 2), int).tolist(), Column("c", shape=[3], pad=0)) == [[1, 1, 0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"2 items.*row 2.*truncate=True"):
        batch(LISTS, Column("c", pad=0, shape=[1]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"1 items.*row 0.*pad="):
        batch(LISTS, Column("c", shape=[2]))


def test_declared_shapes():
    assert batch([[1, 2, 3, 4]], Column("c", shape=[2, 2])) == [[[1, 2], [3, 4]]]
    rows = pa.table({"c": [[[1, 2], [3, 4]], [[1], [2, 3]]]})
    dataset = tfe.ArrowDataset(rows, Column("c", shape=[None, None]))
    assert dataset.element_spec == tf.TensorSpec([None, None], tf.int64)
    first, error = outcomes(dataset)
    assert first == [[1, 2], [3, 4]] and "different lengths" in error.message


@pytest.mark.parametrize("form", ["memory", "file", "parquet"])
@pytest.mark.parametrize("axes", [None, [1, 0, 2], [2, 0, 1]])
def test_fixed_shape_tensors(tmp_path, form, axes):
    stored = np.arange(48).reshape(2, 2, 3, 4)
    tensors = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=axes)
    column = tensors.wrap_array(pa.FixedSizeListArray.from_arrays(stored.ravel(), 24))
    source = write({"c": column}, tmp_path / "a", form)
    # Arrow's specification: logical axis i is stored axis permutation[i].
    expected = [row.transpose(axes or [0, 1, 2]).tolist() for row in stored]
    assert elements(tfe.ArrowDataset(source, "c")) == expected


def test_limits_refuse_quickly():
    deep = pa.int8()
    for _ in range(33):
        deep = pa.list_(deep)
    with pytest.raises(ValueError, match="more than 32 levels"):
        spec(pa.array([None], deep))
    assert batch(pa.array([[]], deep.value_type), "c") == [[]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="limit of 8 GiB"):
        batch(LISTS, Column("c", shape=[2**40], pad=0))
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 2**20])
    with pytest.raises(tf.errors.InvalidArgumentError, match="limit of 8 GiB"):
        batch(repeated, "c")


def test_numpy_times_keep_their_meaning():
    assert elements(tfe.ArrowDataset({"t": np.array([1, 2], "M8[10s]")}, "t")) == [10, 20]
    seconds = pa.array([None], pa.timestamp("s"))
    assert batch(seconds, Column("c", fill=np.datetime64(5 * 10**9, "ns"))) == [5]
    with pytest.raises(ValueError, match="no exact timestamp"):
        batch(seconds, Column("c", fill=np.datetime64(5, "ns")))


def test_a_stack_fills_each_column_as_pandas_does():
    frame = pd.DataFrame({"a": [1, None, 4], "b": [None, 10, 30]})
    (batch,) = tfe.ArrowDataset(frame, Stack(["a", "b"], fill=frame.median()), batch_size=3)
    np.testing.assert_array_equal(batch, frame.fillna(frame.median()))
    (batch,) = tfe.ArrowDataset(frame, Stack(["a", "b"], fill={"b": 0}), batch_size=3)
    np.testing.assert_array_equal(batch, frame.fillna({"b": 0}))
    with pytest.raises(ValueError, match=r"fill names \['c'\]"):
        Stack(["a"], fill={"c": 0})


def test_columns_are_not_selected_by_number():
    with pytest.raises(TypeError, match="by name, got the number 0"):
        tfe.ArrowDataset(pd.DataFrame(np.eye(2)), [0, 1])
