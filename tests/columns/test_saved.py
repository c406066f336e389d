"""save_columns and load_columns."""

import collections
import datetime
import hashlib
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT, elements
from tfdata_ext import Category, Column, Scale, Stack

# Written once, by save_columns(STORED, VERSION_1), and never changed.
VERSION_1 = ROOT / "tests" / "fixtures" / "columns" / "version-1.json"
FILLS = [
    *(True, -(2**63), 0.1, float("inf"), "é", b"\xff\0"),
    datetime.date(2020, 2, 29),
    datetime.datetime(2020, 1, 1, 2, 3, 4, 5, datetime.timezone.utc),
    datetime.time(1, 2),
    datetime.timedelta(-1, 2, 3),
    np.datetime64(5, "ns"),
    np.timedelta64(5, "m"),
]
STORED = (
    {
        "ids": Stack(
            [
                Category("text", ["b", "", b"\xff\xfe", "a\0", '"\n', "東京"], unknown=3),
                Category("bytes", [b"b", b"\x80"], min_count=2, max_size=9),
                Category("number", [-(2**63), 7, 2**64 - 1], unknown=0),
                Category("flag", [True, False]),
                Category("hashed", [], unknown=1000),
            ],
            dtype=tf.int64,
        ),
        "numbers": Stack(
            ["a", Scale("b", 0.1, 1 / 3, log=True), tfe.IsNull("a"), Column("c", fill=2)],
            fill={"a": -1.5},
        ),
        1: [Category("later", length=4), Scale("later too"), tfe.Static("shop")],
    },
    collections.namedtuple("Series", "past future")(
        Stack([Scale("sales", per_window=True), tfe.Observed()]),
        tfe.Future(tfe.Calendar("weekday", cyclic=True)),
    ),
    Column("list", dtype=tf.int32, shape=[None, 2], pad=0, pad_to_multiple=8, truncate=True),
    tuple(Column("c", fill=fill) for fill in FILLS),
    None,
)


def through_a_file(columns, folder):
    tfe.save_columns(columns, folder / "columns.json")
    return tfe.load_columns(str(folder / "columns.json"))


def test_everything_comes_back(tmp_path):
    for loaded in (through_a_file(STORED, tmp_path), tfe.load_columns(VERSION_1)):
        assert loaded == STORED and repr(loaded) == repr(STORED)


def test_version_1_gives_the_ids_that_it_gave():
    text = tfe.load_columns(VERSION_1)[0]["ids"].names[0]
    table = {"text": [b"b", b"\xff\xfe", b"a\0", None, b"a", b"other"]}
    assert elements(tfe.ArrowDataset(table, text)) == [4, 6, 7, 0, 1, 3]


def test_any_bytes_survive(tmp_path):
    rng = np.random.default_rng(0)
    values = {bytes([byte]) for byte in range(256)} | {rng.bytes(own % 9) for own in range(500)}
    column = pa.array([*values, b"\xed\xa0\x80", b"\xef\xbb\xbf"])
    for table in ({"c": column}, {"c": column.view(pa.string())}):
        category = tfe.adapt(Category("c"), table)
        loaded = through_a_file(category, tmp_path)
        assert loaded == category and loaded.values == category.values
        assert sorted(map(tf.compat.as_bytes, loaded.values)) == sorted(column.to_pylist())
        json.loads((tmp_path / "columns.json").read_text("utf-8"))


def test_values_of_numpy_pandas_and_tensorflow(tmp_path):
    frame = pd.DataFrame({"a": [1.0], "b": [2]})
    fills = [np.float32(0.5), tf.constant(3), pd.Timestamp(5, unit="ns"), float("nan")]
    columns = (frame.columns, Stack(frame.columns, fill=frame.median()))
    assert through_a_file(columns, tmp_path) == (
        ["a", "b"],
        Stack(["a", "b"], fill={"a": 1, "b": 2}),
    )
    loaded = through_a_file([Column("c", fill=fill) for fill in fills], tmp_path)
    np.testing.assert_equal([own.fill for own in loaded], [0.5, 3, np.datetime64(5, "ns"), np.nan])


def test_a_file_that_is_cut_or_changed_anywhere_is_refused(tmp_path):
    data, path = VERSION_1.read_bytes().rstrip(), tmp_path / "damaged.json"
    for place in range(0, len(data), 13):
        flipped = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        for damaged in (data[:place], flipped):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged\.json"):
                tfe.load_columns(path)
    path.write_text(json.dumps(json.loads(data), indent=2))
    assert tfe.load_columns(path) == STORED


@pytest.mark.parametrize(
    "columns",
    [
        3,
        ["a"],
        {"os.system": {"command": "true"}},
        {"Scale": {"name": "a", "scale": 0}},
        {"Category": {"name": "a", "values": {"values": ["integer", ["a"]]}}},
        {"Category": {"name": "a", "values": {"values": ["string", ["a", "a"]]}}},
        {"namedtuple": ["a; b", [], []]},
    ],
)
def test_wrong_contents_are_refused_even_with_the_right_digest(columns, tmp_path):
    digest = hashlib.sha256(json.dumps(columns, separators=(",", ":")).encode()).hexdigest()
    document = {**json.loads(VERSION_1.read_bytes()), "sha256": digest, "columns": columns}
    (tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"it is damaged \("):
        tfe.load_columns(tmp_path / "c.json")


def test_other_faults(tmp_path):
    path = tmp_path / "c.json"
    with pytest.raises(FileNotFoundError):
        tfe.load_columns(path)
    with pytest.raises(TypeError, match="cannot be saved"):
        tfe.save_columns(Column("c", fill=object()), path)
    with pytest.raises(TypeError, match="path must be"):
        tfe.save_columns(path, ["c"])
    assert not path.exists()
    path.write_text(json.dumps({**json.loads(VERSION_1.read_bytes()), "version": 3}))
    with pytest.raises(ValueError, match=r"version 3.*newer tfdata_ext"):
        tfe.load_columns(path)
    path.write_text("[" * 100_000)
    with pytest.raises(ValueError, match="not JSON"):
        tfe.load_columns(path)
