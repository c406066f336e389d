"""from_huggingface and TFFormatter, against the real `datasets`."""

import datetime
import decimal
import io

import datasets
import numpy as np
import PIL.Image
import pyarrow as pa
import pytest
import tensorflow as tf
from datasets.formatting.tf_formatter import TFFormatter as TheirFormatter

import tfdata_ext as tfe
from tests.helpers import elements, plain, run_python
from tests.table_files import numbers, write


def tokens(count=50):
    features = datasets.Features(
        ids=datasets.List(datasets.Value("int32")),
        score=datasets.Value("float64"),
        label=datasets.ClassLabel(names=["bad", "good"]),
    )
    rows = [{"ids": [i] * (i % 4), "score": i / 2, "label": i % 2} for i in range(count)]
    return datasets.Dataset.from_list(rows, features)


def pixels(height, width=4, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def images(*arrays, **more):
    pictures = [None if array is None else PIL.Image.fromarray(array) for array in arrays]
    data = datasets.Dataset.from_dict({"image": pictures, **more})
    return data.cast_column("image", datasets.Image())


def test_live_dataset_keeps_its_selections():
    data = tokens().filter(lambda row: row["score"] != 3).shuffle(seed=1).select([5, 2, 2, 40, 0])
    data = data.rename_column("score", "s").cast_column("s", datasets.Value("float32"))
    dataset = tfe.from_huggingface(data)
    assert elements(dataset) == list(data) and len(dataset) == 5
    assert dataset.element_spec == {
        "ids": tf.TensorSpec([None], tf.int64),
        "s": tf.TensorSpec([], tf.float32),
        "label": tf.TensorSpec([], tf.int64),
    }
    scores = list(data["s"])
    assert sorted(elements(tfe.from_huggingface(data, "s", shuffle=True))) == sorted(scores)
    assert elements(tfe.from_huggingface(data, "s", shard=(2, 1))) == scores[2:]
    good = tfe.from_huggingface(data, "s", filter=pa.compute.field("label") == 1)
    assert elements(good) == [row["s"] for row in data if row["label"]]
    both = datasets.concatenate_datasets([data, data])
    assert elements(tfe.from_huggingface(both)) == list(both)
    assert elements(tfe.from_huggingface(data.select([]))) == []


def test_formats():
    data = tokens(3)
    assert elements(tfe.from_huggingface(data.with_format("numpy", ["label"])))[1] == {"label": 1}
    everything = data.with_format("numpy", ["label"], output_all_columns=True)
    assert elements(tfe.from_huggingface(everything)) == list(data)
    with pytest.raises(ValueError, match="Python transform"):
        tfe.from_huggingface(data.with_transform(dict))
    with pytest.raises(TypeError, match="IterableDataset"):
        tfe.from_huggingface(data.to_iterable_dataset())
    with pytest.raises(TypeError, match="from_huggingface"):
        tfe.ArrowDataset(data)


def test_splits_live_and_saved(tmp_path):
    data = datasets.DatasetDict(train=tokens().shuffle(seed=0), test=tokens(4))
    data.save_to_disk(tmp_path, num_shards={"train": 12, "test": 1})
    (tmp_path / "train" / "cache-stale.arrow").write_text("left by map()")
    for source in (data, tmp_path):
        assert elements(tfe.from_huggingface(source, split="train")) == list(data["train"])
        for split in (None, "validation"):
            with pytest.raises(ValueError, match=r"\['train', 'test'\]"):
                tfe.from_huggingface(source, split=split)
    assert elements(tfe.ArrowDataset(tmp_path / "test")) == list(data["test"])
    with pytest.raises(ValueError, match="splits"):
        tfe.ArrowDataset(tmp_path)


@pytest.mark.parametrize(
    "feature", [datasets.Array2D, datasets.Array3D, datasets.Array4D, datasets.Array5D]
)
def test_arrays_are_dense(feature):
    shape = (2, 3, 1, 2, 2)[: int(feature.__name__[5])]
    values = np.arange(3 * np.prod(shape)).reshape(3, *shape)
    data = datasets.Dataset.from_dict({"a": values}, datasets.Features(a=feature(shape, "int16")))
    dataset = tfe.from_huggingface(data, "a", batch_size=3)
    assert dataset.element_spec == tf.TensorSpec([None, *shape], tf.int64)
    assert elements(dataset) == [values.tolist()]


def test_saved_folder_needs_no_datasets_package(tmp_path):
    data = images(pixels(2), grid=[[[1, 2]]]).cast_column("grid", datasets.Array2D((1, 2), "int8"))
    data.save_to_disk(tmp_path)
    printed = run_python(
        """
        import sys
        sys.modules["datasets"] = None
        import tfdata_ext as tfe
        dataset = tfe.from_huggingface(sys.argv[1])
        print(dataset.element_spec["grid"].shape, next(iter(dataset))["image"].numpy().tolist())
        """,
        tmp_path,
    )
    assert printed.strip() == f"(1, 2) {pixels(2).tolist()}"


def test_images():
    arrays = [pixels(2), pixels(3, 5)]
    data = images(*arrays, y=[0, 1])
    dataset = tfe.from_huggingface(data, ("image", "y"))
    assert dataset.element_spec[0] == tf.TensorSpec([None, None, None], tf.uint8)
    assert elements(dataset) == [(array.tolist(), y) for y, array in enumerate(arrays)]
    for column in ("image", tfe.Column("image", shape=[None, None, 3])):
        ragged = tfe.from_huggingface(data, column, batch_size=2)
        assert elements(ragged) == [[array.tolist() for array in arrays]] and len(ragged) == 1

    column = tfe.Column("image", shape=[2, 4, 3], dtype=tf.float32)
    dense = tfe.from_huggingface(images(pixels(2), pixels(2, seed=1)), [column], batch_size=2)
    assert dense.element_spec == {"image": tf.TensorSpec([None, 2, 4, 3], tf.float32)}
    assert elements(dense) == [{"image": [pixels(2).tolist(), pixels(2, seed=1).tolist()]}]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
        elements(tfe.from_huggingface(data, column))


def test_null_images():
    data, column = images(None, pixels(1, 1)), tfe.Column("image", shape=[1, 1, 3])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"row 0.*`image` has a null"):
        elements(tfe.from_huggingface(data, column))
    filled = tfe.from_huggingface(data, column, fill_nulls=True)
    assert elements(filled) == [[[[0, 0, 0]]], pixels(1, 1).tolist()]


def test_lists_of_images_and_jpeg_paths(tmp_path):
    PIL.Image.fromarray(pixels(16, 16)).save(tmp_path / "a.jpg")
    features = datasets.Features(views=datasets.List(datasets.Image()))
    data = datasets.Dataset.from_dict({"views": [[str(tmp_path / "a.jpg")] * 2, []]}, features)
    expected = [[np.asarray(view).tolist() for view in row["views"]] for row in data]
    assert elements(tfe.from_huggingface(data, "views")) == expected
    assert elements(tfe.from_huggingface(data, "views", batch_size=2)) == [expected]


def described(result):
    return tf.nest.map_structure(lambda t: (type(t).__name__, t.dtype, t.shape, plain(t)), result)


@pytest.mark.parametrize(
    "values",
    [
        pa.array([1, 2], pa.int8()),
        pa.array([1, None], pa.uint16()),
        pa.array([0.5, None]),
        [True, False],
        ["é", ""],
        [[1, 2], [3, 4]],
        [[1.5], [2.5, 3.5], []],
        [[1, None], [3, 4]],
        [["a"], ["b", "c"]],
        [[True], [False]],
        [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
        pa.array([[1, 2], [3, 4]], pa.list_(pa.int32(), 2)),
    ],
    ids=str,
)
def test_formatter_equals_that_of_datasets(values):
    table = pa.table({"c": values, "other": list(range(len(values)))})
    for method in ("format_row", "format_column", "format_batch"):
        ours, theirs = (
            getattr(kind(), method)(table) for kind in (tfe.TFFormatter, TheirFormatter)
        )
        assert described(ours) == described(theirs), method


def test_formatter_with_images_and_a_dtype():
    data = images(pixels(2), pixels(2, seed=1), y=[0, 1])
    for method in ("format_row", "format_column", "format_batch"):
        ours, theirs = (
            getattr(kind(data.features), method)(data.data.table)
            for kind in (tfe.TFFormatter, TheirFormatter)
        )
        assert described(ours) == described(theirs), method
    table = pa.table({"n": [1, 2], "f": [[0.5], [1.5]]})
    ours, theirs = (
        kind(dtype=tf.float16)(table, "batch") for kind in (tfe.TFFormatter, TheirFormatter)
    )
    assert described(ours) == described(theirs)


def test_formatter_where_that_of_datasets_gives_no_tensor():
    table = pa.table(
        {
            "time": pa.array([datetime.datetime(1970, 1, 1, 0, 0, 2)] * 2, pa.timestamp("s")),
            "price": [decimal.Decimal("1.25")] * 2,
            "point": [{"x": 1}, {"x": 2}],
            "uneven": [[[1], [2, 3]], [[4]]],
        }
    )
    formatter = tfe.TFFormatter()
    assert plain(formatter.format_batch(table)) == {
        "time": [2, 2],
        "price": [1.25, 1.25],
        "point": {"x": [1, 2]},
        "uneven": [[[1], [2, 3]], [[4]]],
    }
    row = {"time": 2, "price": 1.25, "point": {"x": 1}, "uneven": [[1], [2, 3]]}
    assert plain(formatter.format_row(table)) == row
    assert plain(formatter.format_column(table.slice(0, 0))) == []


def test_formatter_advice_names_no_argument_that_it_lacks():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r'"s" is null at row 1\. Fill'):
        tfe.TFFormatter({"s": datasets.Value("string")}).format_batch(pa.table({"s": ["a", None]}))


def test_splits_of_a_hub_download_stay_apart(tmp_path):
    write(numbers(2), tmp_path / "data" / "train-00000-of-00001.parquet")
    write(numbers(1, 99), tmp_path / "data" / "test-00000-of-00001-0a1b.parquet")
    (tmp_path / "README.md").write_text("A card.")
    for folder in (tmp_path, tmp_path / "data"):
        assert elements(tfe.from_huggingface(folder, "x", split="train")) == [0, 1]
        with pytest.raises(ValueError, match=r"\['test', 'train'\]"):
            tfe.from_huggingface(folder)


def encoded_images(*files):
    data = datasets.Dataset.from_dict({"image": [{"bytes": b, "path": "cat.img"} for b in files]})
    return data.cast_column("image", datasets.Image())


def encode(array, kind):
    file = io.BytesIO()
    PIL.Image.fromarray(array).save(file, kind)
    return file.getvalue()


def test_sixteen_bit_images_keep_their_values_or_are_refused():
    depth = np.array([[1, 200], [300, 4000]], np.uint16)
    data = encoded_images(encode(depth, "PNG"))
    wide = tfe.from_huggingface(data, tfe.Column("image", dtype=tf.int32))
    assert elements(wide) == [depth[..., None].tolist()]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"16-bit.*uint16"):
        elements(tfe.from_huggingface(data))


@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (3, "RGB"), (4, "RGBA")])
def test_channels_are_converted_as_pillow_does(channels, mode):
    colour = pixels(2)
    files = [encode(colour, "BMP"), encode(colour, "JPEG"), encode(colour[..., 0], "PNG")]
    files.append(encode(colour[..., [0, 1, 2, 0]], "PNG"))
    column = tfe.Column("image", shape=[2, 4, channels])
    (batch,) = elements(tfe.from_huggingface(encoded_images(*files), column, batch_size=4))
    expected = [np.atleast_3d(PIL.Image.open(io.BytesIO(file)).convert(mode)) for file in files]
    np.testing.assert_allclose(batch, expected, atol=channels == 1)


def test_a_foreign_image_is_named_with_its_file_and_row(tmp_path):
    encoded_images(encode(pixels(1), "PNG"), b"junk").save_to_disk(tmp_path)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\.arrow, row 1 cat\.img.*no JPEG"):
        elements(tfe.from_huggingface(tmp_path))
    for options in ({"dtype": tf.int8}, {"fill": -1}):
        with pytest.raises(ValueError, match='"image"'):
            tfe.from_huggingface(tmp_path, tfe.Column("image", **options))


def test_a_name_on_the_hub_is_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match="load_dataset"):
        tfe.from_huggingface("someone/reviews", split="train")
