"""A column gives the same numbers however it is stored: in a dataset, saved, and served."""

import datetime
import decimal
import pickle
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.columns import reference
from tests.columns.test_calendar import whole
from tests.columns.test_encoder import assert_same
from tests.helpers import elements, plain
from tests.table_files import write
from tfdata_ext import Category, IsNull, Scale

DAYS = [datetime.date(2024, 1, 28), datetime.date(1970, 1, 1), None, datetime.date(1960, 5, 5)]
UUIDS = [uuid.UUID(int=own * 0x0123456789ABCDEF_FEDCBA9876543210 % 2**128) for own in (99, 7, 201)]


@pytest.fixture
def adapt(tmp_path):
    """What a server has: columns that were adapted, saved and loaded."""

    def restored(columns, source):
        adapted = tfe.adapt(columns, source)
        tfe.save_columns(adapted, tmp_path / "columns.json")
        loaded = pickle.loads(pickle.dumps(tfe.load_columns(tmp_path / "columns.json")))
        assert loaded == adapted
        return loaded

    return restored


def encoded(selector, column):
    """The dataset's tensor, which the Encoder has to give too."""
    tensor = whole(pa.table({"c": column}), selector)
    assert_same(tfe.Encoder(selector)({"c": column}), tensor)
    return plain(tensor)


def in_graph(selector, values):
    tensor = values if isinstance(values, tf.RaggedTensor) else tf.constant(values)
    spec = tf.type_spec_from_value(tensor)._unbatch()._batch(None)
    encode = tf.function(tfe.Encoder(selector).__call__, input_signature=[{"c": spec}])
    return plain(encode({"c": tensor}))


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("kind", [pa.timestamp, pa.duration])
@pytest.mark.parametrize("unit, ticks", [("s", 1), ("us", 10**6)])
def test_times_are_scaled_alike_in_any_unit(kind, log, unit, ticks, adapt):
    seconds = [1_700_000_000, 1_700_086_400, None, 1_600_000_000]
    column = pa.array(seconds, kind("s"))
    scale = adapt(Scale("c", log=log), {"c": column.cast(kind(unit))})
    raw = np.array([own * ticks for own in seconds if own], float)
    known = np.log1p(raw) if log else raw
    expected = np.insert((known - known.mean()) / known.std(), 2, 0)
    for other in ("s", "ms", "us", "ns"):
        np.testing.assert_allclose(encoded(scale, column.cast(kind(other))), expected, 1e-6)
    np.testing.assert_allclose(in_graph(scale, np.int64(raw)), np.delete(expected, 2), 1e-6)


def test_scaled_times_in_copies_fills_and_time_series(adapt, tmp_path):
    import deltalake

    table = pa.table({"c": pa.array([0, 86_400, None, 172_800], pa.timestamp("s"))})
    scale = adapt(Scale("c", scale=86_400), table)
    pq.write_table(table, tmp_path / "copy.parquet")
    deltalake.write_deltalake(tmp_path / "delta", table)
    for copy in (tmp_path / "copy.parquet", tmp_path / "delta", {"c": table["c"].cast("date32")}):
        assert plain(whole(copy, scale)) == [-1, 0, 0, 1]
        assert elements(tfe.TimeseriesDataset(copy, scale, size=4)) == [[-1, 0, 0, 1]]
        for fill in (259_200, datetime.datetime(1970, 1, 4)):
            assert plain(whole(copy, tfe.Stack([scale], fill=fill)))[2] == [2]
    with pytest.raises(ValueError, match="holds a duration in each row, where adapt saw a times"):
        whole({"c": pa.array([1], pa.duration("s"))}, scale)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_what_varies_only_by_rounding_has_a_scale_of_one(dtype, log):
    x = np.random.default_rng(0).uniform(1, 1000, 5000).astype(dtype)
    table = {"rate": x * dtype(0.19) / x, "step": np.diff(np.arange(5001) * 0.1 + 1e6)}
    assert all(own.std() > 0 for own in table.values())
    assert [own.scale for own in tfe.adapt([Scale(own, log=log) for own in table], table)] == [1, 1]


def test_a_small_deviation_is_kept():
    noise = np.random.default_rng(0).normal(size=3000)
    for values in (
        noise * 1e-30,
        1 + noise * 1e-6,
        1e12 + (noise > 0),
        np.float32(59 + noise / 999),
    ):
        scale = tfe.adapt(Scale("c"), {"c": values}).scale
        assert scale == pytest.approx(np.std(np.float64(values) - values[0]), rel=1e-5, abs=0)


@pytest.mark.parametrize("shape", [(3, 2), (2500, 7), (9, 4, 3), (5, 700), (6, 1)])
def test_each_position_is_scaled_as_keras_does(shape, adapt, tmp_path):
    import keras

    array = np.random.default_rng(0).normal(5, 1, shape) * np.arange(1, shape[-1] + 1) ** 2
    layer = keras.layers.Normalization()
    layer.adapt(array)
    source = {"c": array}
    if shape[0] > 5:
        source = write({"c": pa.FixedShapeTensorArray.from_numpy_ndarray(array)}, tmp_path / "t")
    scale, expected = adapt(Scale("c"), source), np.asarray(layer(array))
    for result in (whole(source, scale), in_graph(scale, array)):
        np.testing.assert_allclose(result, expected, atol=1e-3)
    np.testing.assert_allclose(scale.invert(whole(source, scale)), array, 1e-5)


def test_positions_with_nulls_and_in_lists_of_any_length(adapt, tmp_path):
    rows = [[1, 1000], [3, None], None, [None, 3000]]
    dense = pa.array(rows, pa.list_(pa.int64(), 2))
    scale = adapt(Scale("c"), {"c": dense})
    assert scale == Scale("c", np.array([2, 2000]), (1, 1000))
    expected = [[-1, -1], [1, 0], [0, 0], [0, 1]]
    assert encoded(scale, dense) == encoded(scale, pa.array(rows)) == expected
    assert elements(tfe.TimeseriesDataset({"c": dense}, scale, size=4)) == [expected]
    filled = Scale("c", [2, 2000], 2)
    for result in (
        whole({"c": dense}, filled, fill_nulls=True),
        tfe.Encoder(filled, fill_nulls=True)({"c": dense}),
    ):
        assert plain(result)[2] == [-1, -1000]
    nested = pa.array([rows[:2], []], pa.list_(dense.type))
    assert encoded(scale, nested) == [expected[:2], []]

    for read in (lambda given: whole(given, scale), tfe.Encoder(scale)):
        with pytest.raises(ValueError, match="statistics for 2 positions"):
            read({"c": np.ones((2, 3))})
        with pytest.raises(tf.errors.InvalidArgumentError, match="list"):
            read({"c": pa.array([[1, 2], [3]])})
    path = tf.train.Checkpoint(it=iter(tfe.ArrowDataset({"c": dense}, scale))).write(tmp_path / "c")
    with pytest.raises(tf.errors.FailedPreconditionError):
        tf.train.Checkpoint(it=iter(tfe.ArrowDataset({"c": dense}, filled))).read(path)


def test_integers_have_their_ids_in_any_type_of_number(adapt):
    numbers = [7, None, -3, 7, 0, 1000]
    category = adapt(Category("c", max_size=2, unknown=1000), pd.DataFrame({"c": numbers}))
    assert repr(category.values) == "[7, -3]" and category.counts[0] == 1
    floats = np.array(numbers, float)
    columns = [pa.array(floats.astype(own)) for own in (np.float16, np.float32, np.float64)]
    for column in (*columns, pa.array(numbers), pa.array(numbers, pa.decimal128(9, 2))):
        # pyarrow 24 cannot encode float16 itself.
        coded = column.cast(pa.float32() if column.type == pa.float16() else column.type)
        coded = coded.dictionary_encode()
        entries = coded.dictionary.cast(column.type)
        for own in (column, pa.DictionaryArray.from_arrays(coded.indices, entries)):
            assert encoded(category, own) == reference.ids(numbers, [7, -3], 1000)


def test_fractions_have_ids(adapt):
    ratings = [4.5, 0.1, None, 3.0, -0.25, 1e-5, 0.5]
    category = adapt(Category("c"), {"c": ratings})
    assert category.values == [-0.25, 1e-5, 0.1, 0.5, 3, 4.5]
    assert category == Category("c", category.values)
    exact = [own and decimal.Decimal(str(own)) for own in ratings]
    for column in (pa.array(ratings), pa.array(ratings, pa.float32()), pa.array(exact)):
        assert encoded(category, column) == [7, 4, 0, 6, 2, 3, 5]
    assert in_graph(category, np.float32([0.1, 0.2])) == [4, 1]
    rng = np.random.default_rng(0)
    wide = rng.normal(size=500) * 10.0 ** rng.integers(-30, 6, 500)
    for column in (wide, np.float32(wide), np.append(wide, np.nextafter(wide, 9))):
        assert len(set(encoded(Category("c", [], unknown=2**62), column))) == len(column)
    assert adapt(Category("c"), {"c": wide}).values == sorted(wide)


@pytest.mark.parametrize("value", [np.float32(2**24), 2.0**53, np.inf])
def test_a_float_that_may_be_rounded_is_refused(value):
    for read in (tfe.adapt, lambda _, table: whole(table, Category("c", [1]))):
        with pytest.raises(tf.errors.InvalidArgumentError, match="rounds large integers"):
            read(Category("c"), {"c": np.array([value])})


def test_dates_have_their_ids_in_any_unit(adapt, tmp_path):
    column = pa.array(DAYS)
    category = adapt(Category("c", max_size=2, unknown=1000), {"c": column})
    assert category.values == [DAYS[3], DAYS[1]] == list(category.invert([1001, 1002]))
    expected = [reference.ids([19_750 * 86_400 * 10**9], [], 1000)[0], 1002, 0, 1001]
    types = (pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns"))
    for number, arrow in enumerate(types):
        assert encoded(category, column.cast(arrow)) == expected
        write({"c": column.cast(arrow)}, tmp_path / str(number // 2) / f"{number}.arrow", "file")
    for folder in "01":
        assert plain(whole(tmp_path / folder, category)) == expected * 2
    assert in_graph(category, [19_750, 0]) == expected[:2]
    for given in (
        category.values,
        np.array(category.values, "M8[ns]"),
        pd.to_datetime(category.values),
    ):
        assert encoded(Category("c", given, unknown=1000), column) == expected
    with pytest.raises(ValueError, match="does not know the unit"):
        in_graph(Category("c", DAYS[:1]), [19_750])
    with pytest.raises(TypeError, match=r"is string, so it has none of the values \['1960-05-05'"):
        in_graph(category, ["1960-05-05"])
    with pytest.raises(ValueError, match="is int64, so it has none"):
        whole({"c": [0]}, category)


@pytest.mark.parametrize(
    "values",
    [
        [datetime.date(1, 1, 1), datetime.date(1500, 1, 1), datetime.date(9999, 12, 31)],
        [datetime.time(9), datetime.time(9, 0, 1), datetime.time(23)],
        [datetime.timedelta(own) for own in (-1, 0, 0.5)],
        pd.to_datetime([1, 2, 10**18], utc=True).tz_convert("Europe/Oslo").tolist(),
    ],
)
def test_every_kind_of_time_has_ids(values, adapt):
    column = pa.array(pd.Series(values[::-1]))
    category = adapt(Category("c"), {"c": column})
    assert category.values == values
    assert encoded(category, column) == encoded(Category("c", values), column) == [4, 3, 2]


@pytest.mark.parametrize("hashed", [False, True])
@pytest.mark.parametrize("adapted_on", ["uuid", "text"])
def test_uuids_and_their_text_have_the_same_ids(adapted_on, hashed, adapt, tmp_path):
    raw, texts = [own.bytes for own in UUIDS], list(map(str, UUIDS))
    columns = {"uuid": pa.array([*raw, None], pa.uuid()), "text": pa.array([*texts, None])}
    for name, column in columns.items():
        pq.write_table(pa.table({"c": column}), tmp_path / name, store_schema=False)
    selector = Category("c", [] if hashed else None, max_size=2, unknown=1000)
    category = adapt(selector, tmp_path / adapted_on)
    keys = raw if adapted_on == "uuid" else texts
    expected = reference.ids([*keys, None], [] if hashed else sorted(keys)[:2], 1000)
    for name, column in columns.items():
        assert plain(whole(tmp_path / name, category)) == encoded(category, column) == expected
    assert in_graph(category, [texts, raw]) == [expected[:3]] * 2
    others = ["", "sixteen letters!", "g" + texts[0][1:], texts[0].replace("-", "+")]
    assert encoded(category, pa.array(others)) == reference.ids(others, [], 1000)


def test_given_uuids_match_text_in_either_case_and_in_lists():
    texts = [str(UUIDS[0]).upper(), str(UUIDS[1])]
    for values in (UUIDS, [own.bytes for own in UUIDS]):
        assert encoded(Category("c", values), pa.array([texts, []])) == [[2, 3], []]
    listed = pa.array([[UUIDS[1].bytes]], pa.list_(pa.binary(16)))
    assert encoded(Category("c", list(map(str, UUIDS)), length=2), listed) == [[3, 0]]


@pytest.mark.parametrize("text, value", [("true", True), ("01", 1), ("1.50", 1.5)])
def test_a_hashed_partition_is_not_served_in_another_type(text, value, adapt, tmp_path):
    write({"x": [0]}, tmp_path / "t" / f"c={text}" / "0.parquet")
    category = adapt(Category("c", [], unknown=1000), tmp_path / "t")
    expected = reference.ids([text], [], 1000)
    assert plain(whole(tmp_path / "t", category)) == in_graph(category, [text]) == expected
    with pytest.raises(TypeError, match="adapted on string values"):
        in_graph(category, [value])
    with pytest.raises(ValueError, match="adapted on string values"):
        whole({"c": [value]}, category)


@pytest.mark.parametrize("text, value", [("true", True), ("01", 1)])
def test_a_partition_is_hashed_in_the_type_that_adapt_saw(text, value, adapt, tmp_path):
    write({"x": [0]}, tmp_path / "t" / f"c={text}" / "0.parquet")
    category = adapt(Category("c", [], unknown=1000), {"c": [value]})
    assert plain(whole(tmp_path / "t", category)) == reference.ids([value], [], 1000)


def test_is_null_of_a_member_of_a_list_of_structs(adapt):
    items = [[{"price": 1.0, "tags": [1]}, {"price": None, "tags": None}, None], None, []]
    table = pa.table({"items": items, "user": [{"tags": [None, 1]}, {"tags": None}, None]})
    columns = (IsNull("items.price"), IsNull("items.tags"), IsNull("user.tags"))
    expected = ([[False, True, True], [], []],) * 2 + ([False, True, True],)
    assert plain(whole(table, columns)) == expected
    for request in (table, table.to_pydict()):
        assert_same(tfe.Encoder(columns)(request), whole(table, columns))
    prices = tf.ragged.constant([[1.0, np.nan, np.nan], [], []])
    for request in ({"items.price": prices}, {"items": {"price": prices}}):
        assert plain(tfe.Encoder(columns[0])(request)) == expected[0]
    request = {
        "items.price": (prices, [False, True, False]),
        "items.tags": tf.ragged.constant([[[1], []], [], []]),
        "user.tags": prices,
    }
    served = tfe.Encoder(adapt(columns, table))(request)
    assert plain(served) == (expected[0], [[False, False], [], []], [False] * 3)


def test_a_cross_keeps_the_types_of_plain_names(adapt):
    table = {"at": pa.array([1, 2], pa.timestamp("s")), "id": pa.array(UUIDS[:2], pa.uuid())}
    cross = adapt(tfe.Cross(["at", "id"], 10**9), table)
    request = {"at": tf.constant([1, 2]), "id": list(map(str, UUIDS[:2]))}
    assert_same(tfe.Encoder(cross)(request), whole(table, cross))


def test_a_side_table_has_the_same_ids_and_numbers():
    side = {
        "id": [1, 2],
        "day": DAYS[:2],
        "size": np.array([[1, 1000], [3, 3000]]),
        "parts": [[{"x": None}, {"x": 1}], []],
    }
    columns = tfe.Lookup("side", (Category("day"), Scale("size"), IsNull("parts.x")), on="id")
    rows, tables = {"id": [2, 1, 9]}, {"side": side}
    columns = tfe.adapt(columns, rows, tables=tables)
    tensors = whole(rows, columns, tables=tables)
    assert plain(tensors) == ([2, 3, 0], [[1, 1], [-1, -1], [0, 0]], [[], [True, False], []])
    assert_same(tfe.Encoder(columns, tables=tables)(rows), tensors)
