"""The Encoder gives what the kernel gives."""

import hypothesis
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import plain
from tfdata_ext import Category, Column, IsNull, Scale, Stack

TEXTS = st.sampled_from([b"", b"a", b"a\0", b"\xff\xfe", b"\xc3", b"a longer value"]) | st.binary()
INTEGERS = st.integers(-2, 2) | st.integers(-(2**63), 2**63 - 1)
REALS = st.floats(-1e30, 1e30) | st.sampled_from([np.nan, np.inf, -np.inf])
ARROW = {
    "text": pa.binary(),
    "number": pa.int64(),
    "flag": pa.bool_(),
    "real": pa.float64(),
    "texts": pa.list_(pa.binary()),
}
ROWS = st.fixed_dictionaries(
    {
        "text": st.none() | TEXTS,
        "number": st.none() | INTEGERS,
        "flag": st.none() | st.booleans(),
        "real": st.none() | REALS,
        "texts": st.none() | st.lists(TEXTS, max_size=4),
    }
)


def categories(name, values, **more):
    known, unknown = st.lists(values, max_size=4, unique=True), st.sampled_from([1, 2, 10**9])
    return st.builds(Category, st.just(name), known, unknown=unknown, **more)


def scales(name):
    numbers = st.floats(-100, 100), st.floats(0.01, 100)
    return st.builds(Scale, st.just(name), *numbers, log=st.booleans())


IDS = categories("text", TEXTS) | categories("number", INTEGERS) | categories("flag", st.booleans())
NUMBERS = st.one_of(
    *map(scales, ["real", "number", "flag"]),
    st.sampled_from(["real", "number", "flag", Column("number", fill=3), *map(IsNull, ARROW)]),
)
COLUMNS = st.tuples(
    IDS,
    NUMBERS.filter(lambda own: own not in ("number", "flag")),
    categories("texts", TEXTS, length=st.none() | st.integers(1, 3)),
    st.builds(Stack, st.lists(IDS, min_size=1, max_size=3), dtype=st.just(tf.int64)),
    st.builds(Stack, st.lists(NUMBERS, min_size=1, max_size=5), fill=st.none() | st.just(-2)),
    st.just([Column("text", fill="?"), Column("texts", fill="", pad="-", pad_to_multiple=3)]),
)


def raw(column):
    """A pair, in which something that must not be read stands for each null."""
    values = column.to_pylist()
    is_null = np.array([value is None for value in values])
    if pa.types.is_list(column.type):
        lists = [[b"junk"] if value is None else value for value in values]
        return tf.ragged.constant(lists, tf.string, ragged_rank=1), is_null
    junk = b"junk" if column.type == pa.binary() else True
    values = [junk if value is None else value for value in values]
    return np.array(values, column.type.to_pandas_dtype()), is_null


def assert_same(encoded, expected):
    tf.nest.assert_same_structure(encoded, expected, expand_composites=True)
    pairs = (tf.nest.flatten(own, expand_composites=True) for own in (encoded, expected))
    for ours, kernels in zip(*pairs, strict=True):
        assert (ours.dtype, ours.shape) == (kernels.dtype, kernels.shape)
        if ours.dtype.is_floating:
            np.testing.assert_allclose(ours, kernels, rtol=1e-6, atol=1e-12)
        else:
            assert plain(ours) == plain(kernels)


def from_kernel(table, columns, **arguments):
    return next(iter(tfe.ArrowDataset(table, columns, batch_size=100, **arguments)))


@hypothesis.settings(max_examples=100)
@hypothesis.given(st.lists(ROWS, min_size=1, max_size=8), COLUMNS, st.booleans(), st.booleans())
def test_random_rows_and_selectors(rows, columns, fill_nulls, as_dictionary):
    table = pa.Table.from_pylist(rows, pa.schema(ARROW))
    features = {name: raw(table[name]) for name in ARROW}
    if as_dictionary:
        text = table["text"].combine_chunks().view(pa.string()).dictionary_encode()
        table = table.set_column(0, "text", text)
    expected = from_kernel(table, columns, fill_nulls=fill_nulls)
    assert_same(tfe.Encoder(columns, fill_nulls=fill_nulls)(features), expected)


NESTED = [[[1, 2], [3, 4], [5, 6]], [], [[7, 8]]]


@pytest.mark.parametrize(
    "lists, selector",
    [
        (NESTED, "c"),
        (NESTED, Column("c", dtype=tf.float32, pad=-1)),
        (NESTED, Column("c", shape=[None, 2])),
        (NESTED, Column("c", shape=[None, 1], truncate=True)),
        (NESTED, Column("c", shape=[2, None], pad=0, pad_to_multiple=3, truncate=True)),
        (NESTED, Category("c", [3, 1])),
        (NESTED, Scale("c", 1, 2)),
        ([[1, 2, 3, 4]], Column("c", shape=[2, 2])),
        ([[1, 2, 3], [4]], Column("c", shape=[2, 2], pad=9)),
        ([[1, 2, 3], [2]], Category("c", [2, 1], unknown=0, length=2)),
        (np.arange(6).reshape(2, 3), IsNull("c")),
        (np.arange(6).reshape(2, 3), Column("c", shape=[5], pad=9)),
        (np.arange(6).reshape(2, 3), Category("c", [4], length=2)),
        (np.arange(6).reshape(2, 3), Category("c", [4], length=4)),
        (np.uint64([2**64 - 1, 3]), Category("c", [3], unknown=99)),
        (np.int8([-1, 3]), Category("c", [3], unknown=99)),
    ],
)
def test_shapes_eagerly_and_in_a_graph(lists, selector):
    values = tf.ragged.constant(lists, tf.int64) if isinstance(lists, list) else tf.constant(lists)
    encode, expected = tfe.Encoder(selector), from_kernel({"c": lists}, selector)
    assert_same(encode({"c": values}), expected)
    spec = tf.type_spec_from_value(values)._unbatch()._batch(None)
    traced = tf.function(encode).get_concrete_function({"c": spec})
    assert_same(traced({"c": values}), expected)
    assert not [op for op in traced.graph.get_operations() if op.type.startswith(("Ext>", "Py"))]


def test_other_ways_to_give_a_column():
    encode = tfe.Encoder((Category("user.id", [7]), Scale("x", 10**9, 1), "user"))
    ids, scaled, user = encode({"user": {"id": [7.0, np.nan]}, "x": [10**9 + 0.5, 0], "more": 1})
    assert plain((ids, scaled[0], user)) == ([2, 0], 0.5, {"id": [7, None]})
    lists, flags = tf.ragged.constant([["a", "a"], []]), tf.ragged.constant([[True, False], []])
    assert tfe.Encoder(Category("c", ["a"]))({"c": [lists, flags]}).to_list() == [[0, 2], []]


def test_a_masked_value_is_null():
    encode = tfe.Encoder((Category("c", ["a"]), Scale("x", 1, 1), IsNull("x")))
    raw = {"c": np.ma.array(["a", "a"], mask=[1, 0]), "x": np.ma.array([3, 9], mask=[0, 1])}
    assert plain(encode(raw)) == ([0, 2], [2, 0], [False, True])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_float_that_may_be_rounded_gets_no_id(dtype):
    edge = 2 ** (np.finfo(dtype).nmant + 1)
    encode = tfe.Encoder(Category("c", [edge - 1, edge, edge + 1]))
    assert plain(encode({"c": np.array([edge - 1, np.nan], dtype)})) == [2, 0]
    for value in (edge + 1, -edge - 1):
        with pytest.raises(tf.errors.InvalidArgumentError, match="rounds large integers"):
            encode({"c": np.array([value, np.nan], dtype)})


@pytest.mark.parametrize(
    "selector, given, error, message",
    [
        (Category("c"), [1], ValueError, "adapt"),
        (Scale("c"), [1], ValueError, "adapt"),
        (tfe.Static("c"), [1], ValueError, "needs a time series"),
        (Stack([Scale("c", per_window=True)]), [1], ValueError, "needs a time series"),
        ("d", [1], ValueError, 'needs the column "d"'),
        ("c", [object()], TypeError, "cannot be a column"),
        ("c", ([1], [1]), TypeError, "must be bool"),
        ("c", ([1, 2], [True]), ValueError, "a flag for each"),
        (Category("c", ["1"]), [1], TypeError, "none of the values"),
        (Scale("c", 0, 1), ["a"], TypeError, "is string"),
        ("c", ([1], [True]), tf.errors.InvalidArgumentError, "has a null"),
        (Column("c", dtype=tf.int8), [1, 300], tf.errors.InvalidArgumentError, "300"),
        (Category("c", [1]), [1.5], tf.errors.InvalidArgumentError, "1.5"),
        (Category("c", ["a"], unknown=0), ["a", "odd"], tf.errors.InvalidArgumentError, "odd"),
        (Category("c", ["a"], unknown=0), (["a"], [True]), tf.errors.InvalidArgumentError, "null"),
        (Column("c", shape=[2], pad=0), [[1, 2, 3]], tf.errors.InvalidArgumentError, "size of 2"),
    ],
)
def test_faults(selector, given, error, message):
    for wrap in (lambda call: call, lambda call: tf.function(call, autograph=False)):
        with pytest.raises(error, match=message):
            wrap(lambda: tfe.Encoder(selector)({"c": given}))()


@pytest.mark.slow
def test_in_a_map_and_in_an_archive_of_keras(tmp_path):
    import keras

    table, columns = {"c": ["b", "x"]}, {0: Category("c", ["a", "b"])}
    encode = tfe.Encoder(columns)
    assert plain(tfe.ArrowDataset(table, batch_size=2).map(encode)) == [{0: [3, 1]}]
    model = keras.Sequential([keras.Input([], dtype="int64"), keras.layers.Embedding(4, 2)])
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.track(encode)
    signature = [{"c": tf.TensorSpec([None], tf.string)}]
    archive.add_endpoint("serve", lambda raw: model(encode(raw)[0]), signature)
    archive.write_out(str(tmp_path), verbose=False)
    loaded = tf.saved_model.load(str(tmp_path))
    assert plain(loaded.serve({"c": tf.constant(table["c"])})) == plain(model(np.array([3, 1])))
