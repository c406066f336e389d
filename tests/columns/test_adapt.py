"""adapt against pandas."""

import collections
import gc
import io
import os
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import damage_row_group, write
from tfdata_ext import Category, Scale, Stack


@pytest.fixture(autouse=True)
def many_batches(monkeypatch):
    monkeypatch.setattr("tfdata_ext._preprocessing.adapt._MAX_BATCH_ROWS", 900)


def random_table(rows=5000):
    rng = np.random.default_rng(0)

    def with_nulls(values):
        return pa.array(values, mask=rng.random(rows) < 0.1)

    words = with_nulls([f"a common prefix {own % 7} and more {own}" for own in rng.zipf(1.2, rows)])
    price = rng.lognormal(3, 2, rows) * rng.choice([1, 1, 1, -1, np.nan, np.inf], rows)
    return pa.table(
        {
            "row": np.arange(rows),
            "word": words,
            "coded": words.dictionary_encode(),
            "number": with_nulls(rng.integers(-300, 300, rows)),
            "price": with_nulls(price),
            "close": 1e9 + rng.integers(0, 2, rows),
        }
    )


def ranked(series, min_count=1, max_size=None):
    counts = series.dropna().astype(object).value_counts().rename("n").rename_axis("value")
    counts = counts[counts >= min_count].reset_index()
    return counts.sort_values(["n", "value"], ascending=[False, True])["value"][:max_size].tolist()


@pytest.mark.parametrize("form", ["memory", "file", "parquet"])
@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"filter": pc.field("number") > -200, "subset": (0.1, 0.9)},
        {"subset": (0, 0.5), "subset_by": "word"},
    ],
    ids=["all", "filtered", "by key"],
)
def test_values_ids_and_statistics_equal_those_of_pandas(form, choice, tmp_path):
    table = random_table()
    source = write(table, tmp_path / "table", form, block_rows=1300)
    rows = np.concatenate(list(tfe.ArrowDataset(source, "row", batch_size=5000, **choice)))
    frame = table.take(rows).to_pandas(integer_object_nulls=True)
    limits = [{}, {"min_count": 3}, {"max_size": 40}]
    categories = tuple(Category(n, **own) for n in ("word", "coded", "number") for own in limits)
    scales = (Scale("price"), Scale("price", log=True), Scale("close"), Scale("number"))
    categories, scales = tfe.adapt((categories, scales), source, **choice)

    (ids,) = tfe.ArrowDataset(source, categories, batch_size=5000, **choice)
    for category, own in zip(categories, ids, strict=True):
        series = frame[category.name]
        assert category.values == ranked(series, category.min_count, category.max_size)
        places = pd.Index(category.values).get_indexer(series.astype(object))
        np.testing.assert_array_equal(own, np.where(series.isna(), 0, places + 2))
    for scale in scales:
        series = frame[scale.name].astype(float).replace([np.inf, -np.inf], np.nan)
        series = np.sign(series) * np.log1p(series.abs()) if scale.log else series
        assert scale.center == pytest.approx(series.mean(), rel=1e-12)
        assert scale.scale == pytest.approx(series.std(ddof=0), rel=1e-7)


def test_the_structure_is_copied_and_what_was_given_stays():
    pair = collections.namedtuple("Pair", "inputs labels")

    def columns(a, b, x):
        inputs = {
            "stack": Stack([x, tfe.Observed(), Scale("x", per_window=True)], fill=1),
            "list": [tfe.Static(a), tfe.Future("x"), Category("b", ["given"])],
        }
        return pair(inputs, (b, None))

    before = columns(Category("a", unknown=3), Category("b", unknown=0), Scale("x", 0))
    after = tfe.adapt(before, {"a": ["p", "q", "q"], "b": ["n"] * 3, "x": [1, 1, 4]})
    given = Category("a", ["q", "p"], unknown=3), Category("b", ["n"], unknown=0)
    assert after == columns(*given, Scale("x", 0, 2**0.5)) and type(after) is pair
    assert before == columns(Category("a", unknown=3), Category("b", unknown=0), Scale("x", 0))


def test_columns_with_nothing_to_learn():
    table = {"same": np.full(5000, 0.1), "null": pa.nulls(5000)}
    assert tfe.adapt(Scale("same"), table) == Scale("same", 0.1, 1)
    with pytest.warns(UserWarning, match='"null" has no finite value'):
        columns = tfe.adapt((Scale("null"), Category("null")), table)
    assert columns == (Scale("null", 0, 1), Category("null", []))
    assert elements(tfe.ArrowDataset(table, columns).take(1)) == [(0, 0)]


def test_faults(tmp_path):
    with pytest.raises(ValueError, match="no row to adapt to"):
        tfe.adapt(Scale("x"), {"x": [1]}, filter=pc.field("x") > 1)
    with pytest.raises(ValueError, match='no column "y"'):
        tfe.adapt(Category("y"), {"x": [1]})
    with pytest.raises(ValueError, match="log=True"):
        tfe.adapt(Scale("x"), {"x": [1e308, -1e308]})
    with pytest.raises(TypeError, match="got 3"):
        tfe.adapt((3,), {"x": [1]})
    damage_row_group(write({"x": np.arange(9)}, tmp_path / "t", block_rows=3), 1)
    with pytest.raises(tf.errors.DataLossError, match="row group 1"):
        tfe.adapt(Category("x"), tmp_path / "t")


def test_past_the_limit_the_error_points_to_hashing(monkeypatch):
    monkeypatch.setattr("tfdata_ext._columns.category_values.MAX_VALUES", 1000)
    assert tfe.adapt(Category("x"), {"x": np.arange(1000)}).size == 1002
    with pytest.raises(ValueError, match=r'at least 1,800 .* Category\("x", \[\], unknown='):
        tfe.adapt(Category("x"), {"x": np.arange(100_000)})
    with pytest.raises(ValueError, match="Hash them"):
        Category("x", range(1001))


def test_only_a_terminal_shows_progress(monkeypatch, capsys):
    tfe.adapt(Scale("x"), {"x": np.arange(1800)})
    assert "adapt" not in capsys.readouterr().err
    controller, terminal = os.openpty()
    with open(terminal, "w") as stream, open(controller, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", stream)
        tfe.adapt(Scale("x"), {"x": np.arange(1800)})
        assert b"adapt: 50% of 1,800 rows" in screen.read(io.DEFAULT_BUFFER_SIZE)


def test_ctrl_c_stops_it():
    billion = pa.table({"x": pa.chunked_array([np.arange(10**6)] * 1000)})
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # JAX has a callback there, in which Python would drop the exception.
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            tfe.adapt(Category("x"), billion)
    finally:
        gc.enable()
        signal.signal(signal.SIGINT, handler)
    assert tfe.adapt(Category("x"), {"x": [1]}).values == [1]


def test_rows_that_hugging_face_has_put_in_another_order():
    import datasets

    numbers = np.arange(1_500_000)
    live = datasets.Dataset(pa.table({"c": numbers % 3, "x": numbers}), fingerprint="numbers")
    chosen = live.select(numbers[:5000][::-1] * 300 + 1, keep_in_memory=True)
    category, scale, _ = tfe.adapt((Category("c"), Scale("x"), Scale("c")), chosen)
    assert (category.values, scale.center) == ([1], pytest.approx(2499.5 * 300 + 1))


def test_train_and_test_files_together_are_named(tmp_path):
    for split in ("train", "test"):
        write({"city": [split]}, tmp_path / "data" / f"{split}-00000-of-00001.parquet")
    with pytest.raises(ValueError, match="no split was given"):
        tfe.adapt(Category("city"), tmp_path)
    with pytest.warns(UserWarning, match="To learn from one, pass split="):
        listed = sorted(tmp_path.glob("data/*"))
        assert tfe.adapt(Category("city"), listed).values == ["test", "train"]
    assert tfe.adapt(Category("city"), tmp_path, split="train").values == ["train"]
