"""`pad_remainder` and `keys`."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import FORMS, write


def test_added_rows_are_empty_in_every_kind_of_tensor():
    table = pa.table(
        {
            "number": [1.5],
            "text": ["a"],
            "list": [[1, 2]],
            "pairs": pa.array([[[1], [2, 3]]], pa.list_(pa.list_(pa.int64()), 2)),
        }
    )
    columns = (
        *table.column_names,
        tfe.Column("list", pad=-1),
        tfe.Stack([tfe.Scale("number", 1, 1), tfe.IsNull("number")]),
        tfe.Category("text", ["b", "a"], unknown=0),
        tfe.Observed(),
    )
    dataset = tfe.ArrowDataset(table, columns, batch_size=2, pad_remainder=True)
    assert all(spec.shape[0] == 2 for spec in dataset.element_spec)
    assert elements(dataset) == [
        (
            [1.5, 0],
            [b"a", b""],
            [[1, 2], []],
            [[[1], [2, 3]], [[], []]],
            [[1, 2], [0, 0]],
            [[0.5, 0], [0, 0]],
            [1, 0],
            [True, False],
        )
    ]
    empty = tfe.ArrowDataset(table, columns, batch_size=1, pad_remainder=True, shard=(2, 0))
    assert elements(empty) == [([0], [b""], [[]], [[[], []]], [[]], [[0, 0]], [0], [False])]


@pytest.mark.parametrize("rows", [0, 1, 8, 9, 13])
def test_shards_have_one_length_and_all_rows(rows):
    options = {"batch_size": 2, "pad_remainder": True}
    shards = [
        tfe.ArrowDataset({"x": np.arange(rows)}, ("x", tfe.Observed()), shard=(4, i), **options)
        for i in range(4)
    ]
    batches = list(map(elements, shards))
    assert {*map(len, shards), *map(len, batches)} == {-(-rows // 8)}
    kept = [x for own in batches for xs, seen in own for x in np.compress(seen, xs)]
    assert kept == list(range(rows))
    for shard, own in zip(shards, batches, strict=True):
        assert elements(shard.skip(1)) == own[1:]
        shard.seek(batch=len(own) - 1 if own else 0)
        assert elements(shard) == own[-1:]


def test_time_series():
    table, options = {"x": np.arange(1, 5)}, {"size": 1, "batch_size": 2, "pad_remainder": True}
    dataset = tfe.TimeseriesDataset(table, "x", ("x", tfe.Observed()), **options)
    assert elements(dataset)[-1] == ([[3], [0]], ([4, 0], [True, False]))
    assert dataset.keys().num_rows == 3
    with pytest.raises(ValueError, match=r"Observed\(\)"):
        tfe.TimeseriesDataset(table, "x", "x", **options)


def test_images():
    import datasets
    from PIL import Image

    file = io.BytesIO()
    Image.new("L", (1, 1), 7).save(file, "PNG")
    features = datasets.Features({"image": datasets.Image()})
    data = datasets.Dataset.from_dict({"image": [{"bytes": file.getvalue()}]}, features)
    options = {"batch_size": 2, "pad_remainder": True}
    for column in (
        tfe.Column("image", shape=[1, 1, 1], fill=9),
        tfe.Column("image", shape=[1, 1, 1]),
    ):
        assert elements(tfe.from_huggingface(data, column, **options)) == [[[[[7]]], [[[0]]]]]
    assert elements(tfe.from_huggingface(data, "image", **options)) == [[[[[7]]], []]]


@pytest.mark.parametrize(
    "columns, options, message",
    [
        (("x", "x"), {"batch_size": 2}, r"Observed\(\)"),
        ("x", {}, "batch_size is None"),
        ("x", {"batch_size": 2, "drop_remainder": True}, "conflict"),
    ],
)
def test_wrong_arguments(columns, options, message):
    with pytest.raises(ValueError, match=message):
        tfe.ArrowDataset({"x": [1]}, columns, pad_remainder=True, **options)


@pytest.mark.parametrize("form", FORMS)
def test_keys_line_up_with_the_rows(tmp_path, form):
    ids = np.arange(100) + 2**40
    table = pa.table({"id": ids, "name": list(map(str, ids)), "x": np.arange(100)})
    source = write(table, tmp_path / "table", form, 7)
    chosen = {"filter": pc.bit_wise_and(pc.field("x"), 3) > 0, "subset": (0.1, 1), "shard": (2, 1)}
    for remainder in ({}, {"drop_remainder": True}, {"pad_remainder": True}):
        dataset = tfe.ArrowDataset(source, "x", batch_size=8, **chosen, **remainder)
        rows = [x for batch in elements(dataset) for x in batch if x]
        assert dataset.keys(["id", "name"]) == table.select(["id", "name"]).take(rows)


def test_keys_of_partitions_members_and_no_rows(tmp_path):
    write({"x": [1], "who": [{"id": 5}]}, tmp_path / "day=1" / "a.parquet")
    write({"x": [2], "who": [{"id": 6}], "late": ["b"]}, tmp_path / "day=2" / "a.parquet")
    keys = tfe.ArrowDataset(tmp_path, "x").keys(["day", "who.id", "late"])
    assert keys.to_pydict() == {"day": [1, 2], "who.id": [5, 6], "late": [None, "b"]}
    none = tfe.ArrowDataset(tmp_path, "x", subset=(0, 0)).keys("x")
    assert none == pa.table({"x": pa.array([], pa.int64())})
    with pytest.raises(ValueError, match="missing"):
        tfe.ArrowDataset(tmp_path, "x").keys(["missing"])


def test_keys_of_a_selection_of_hugging_face():
    import datasets

    data = datasets.Dataset.from_dict({"x": [0, 1, 2, 3]}).select([3, 0, 3])
    assert tfe.from_huggingface(data, "x").keys(["x"])["x"].to_pylist() == [3, 0, 3]


def test_a_padded_dataset_is_made_in_a_function():
    @tf.function
    def last():
        rows = tfe.ArrowDataset({"x": [1, 2, 3]}, "x", batch_size=2, pad_remainder=True)
        return rows.reduce(tf.zeros([2], tf.int64), lambda _, batch: batch)

    assert last().numpy().tolist() == [3, 0]


def test_keys_in_any_encoding(tmp_path):
    ids = pa.array(["a", "b", "b"])
    encoded = [ids, ids.dictionary_encode(), ids.cast(pa.string_view()), pc.run_end_encode(ids)]
    for i, column in enumerate(encoded):
        table = pa.table({"id": column, "x": [1, 2, 3]})
        assert tfe.ArrowDataset(table, "x").keys(["id"])["id"].to_pylist() == ["a", "b", "b"]
        if i < 2:
            pq.write_table(table, tmp_path / f"{i}.parquet")
    assert tfe.ArrowDataset(tmp_path, "x").keys(["id"])["id"].to_pylist() == ["a", "b", "b"] * 2
