"""Cross against the hash as the manual gives it."""

import hypothesis
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.columns.test_calendar import both, whole
from tests.helpers import elements, plain
from tests.table_files import FORMS, write
from tfdata_ext import Bucket, Calendar, Category, Cross, Stack


def splitmix64(x):
    x = (x + 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def crossed(ids, size):
    if None in ids:
        return 0
    hashed = 0
    for own in ids:
        hashed = splitmix64(hashed + own)
    return 1 + hashed % (size - 1)


def id_of_value(value):
    return 1 + int(tf.strings.to_hash_bucket_fast(str(value), 2**62))


ROWS = st.tuples(
    st.none() | st.text("abc", max_size=2),
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.sampled_from(["no", "yes"]),
    st.none() | st.integers(-5, 5),
    st.none() | st.integers(-(10**9), 10**9),
)
SCHEMA = pa.schema(
    {
        "text": pa.string(),
        "number": pa.int64(),
        "class": pa.string(),
        "x": pa.int8(),
        "at": pa.timestamp("s"),
    }
)


@hypothesis.settings(max_examples=40)
@hypothesis.given(
    st.lists(ROWS, min_size=1, max_size=8), st.sampled_from([2, 1000, 2**63 - 1]), st.booleans()
)
def test_the_kernel_and_the_encoder_give_the_documented_hash(rows, size, fill_nulls):
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA)
    members = [
        Category("class", ["no", "yes"], unknown=0),
        Bucket("x", [0]),
        Calendar("hour", of="at"),
    ]
    rules = [id_of_value] * 2 + [
        ["no", "yes"].index,
        lambda x: 1 + (x >= 0),
        lambda s: s // 3600 % 24,
    ]
    ids = [
        [None if value is None else rule(value) for rule, value in zip(rules, row, strict=True)]
        for row in rows
    ]
    crosses = Cross(["text", "number"], size), Stack([Cross(members, size)], dtype=tf.int64, fill=5)
    assert both(table, crosses, fill_nulls=fill_nulls) == (
        [crossed(own[:2], size) for own in ids],
        [[crossed(own[2:], size)] for own in ids],
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("batch_size", [None, 700])
def test_shuffled_rows_keep_their_ids(form, batch_size, tmp_path):
    rows = np.arange(200 if batch_size is None else 3000)
    table = {"row": rows, "a": rows % 7, "b": pa.array(rows % 5, mask=rows % 11 == 0), "pad": rows}
    cross = Cross([Category("a", range(7)), Bucket("b", range(1, 5))], 10**6)
    source = write(table, tmp_path / "t", form, block_rows=900)
    options = {"batch_size": batch_size, "shuffle": True, "shuffle_buffer_bytes": 80_000}
    dataset = tfe.ArrowDataset(source, ("row", cross), **options)
    assert sorted(elements(dataset.unbatch() if batch_size else dataset)) == [
        (row, crossed([row % 7 + 2, row % 5 + 1 if row % 11 else None], 10**6))
        for row in rows.tolist()
    ]


@pytest.mark.parametrize("ffill", [False, True])
def test_in_the_rows_that_freq_adds(ffill):
    table = {"at": pd.to_datetime(["2024-01-01", "2024-01-03"]), "shop": ["a", "a"], "x": [1, 9]}
    crosses = [Cross(["shop", Calendar("day")], 99), Cross([Bucket("x", [5]), "shop"], 99)]
    stack = Stack([*crosses, Bucket("x", [5])])
    options = {"size": 3, "time": "at", "by": "shop", "freq": "day", "ffill": ffill}
    shop, buckets = id_of_value("a"), [1, 1 if ffill else None, 2]
    assert elements(tfe.TimeseriesDataset(table, stack, **options)) == [
        [
            [crossed([shop, day], 99), crossed([bucket, shop], 99), bucket or 0]
            for day, bucket in enumerate(buckets, start=1)
        ]
    ]


def test_adapt_reaches_its_members_and_a_list_names_it():
    table = {"a": ["p", "q", "q"], "b": [1, 2, 2]}
    (cross,) = tfe.adapt([Cross([Category("a"), Bucket("b")], 50)], table)
    assert cross == Cross([Category("a", ["q", "p"]), Bucket("b", [2])], 50)
    ids = [crossed(own, 50) for own in ([3, 1], [2, 2], [2, 2])]
    assert plain(whole(table, [cross])) == {"a_x_b": ids}


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda: Cross(["a"], 9), ValueError, "at least two"),
        (lambda: Cross("ab", 9), TypeError, "a list"),
        (lambda: Cross(["a", "b"], 1), ValueError, "at least 2, got 1"),
        (lambda: Cross(["a", tfe.Scale("b")], 9), TypeError, "got Scale"),
        (lambda: Cross(["a", Calendar("day", cyclic=True)], 9), ValueError, "cyclic"),
        (lambda: Stack([Cross(["a", "b"], 2**25)]), ValueError, "float32 cannot hold"),
        (
            lambda: whole({"a": [1], "b": [[1]]}, Cross(["a", "b"], 9)),
            ValueError,
            '"b" holds lists',
        ),
    ],
)
def test_faults(make, error, message):
    with pytest.raises(error, match=message):
        make()
