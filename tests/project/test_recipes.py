"""The recipes of docs/migrating.md, against the readers that they replace.

tensorflow-io's binaries need TensorFlow 2.16 and Texar needs PyTorch, so neither is installed.
Their recipes are tested against pandas, and against the rules in their source.
"""

import gzip
import itertools
import re

import datasets
import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT, elements


def recipe(name):
    """A function as the page defines it."""
    page = (ROOT / "docs" / "migrating.md").read_text()
    names = {"tfe": tfe}
    exec(re.search(rf"^def {name}\(.*?\n(?=\n\n|```)", page, re.MULTILINE | re.DOTALL)[0], names)
    return names[name]


def grid(**values):
    return [dict(zip(values, own, strict=True)) for own in itertools.product(*values.values())]


@pytest.mark.parametrize(
    "targets, bounds",
    [
        own
        for own in itertools.product(
            [None, 20, 17, 25], [(None, None), (4, 12), (5, None), (None, 11)]
        )
        if own != (17, (5, None))  # Keras itself reads past the end of the targets.
    ],
    ids=str,
)
def test_keras_windows(targets, bounds):
    data = np.arange(40).reshape(20, 2)
    targets = targets and np.arange(targets) + 100
    windows = recipe("keras_windows")
    for length, shift, rate in [(3, 3, 1), (1, 1, 1), (4, 1, 2), (4, 2, 1), (2, 5, 3)]:
        arguments = {"sequence_stride": shift, "sampling_rate": rate, "batch_size": shift}
        arguments |= {"start_index": bounds[0], "end_index": bounds[1]}
        theirs = keras.utils.timeseries_dataset_from_array(data, targets, length, **arguments)
        assert elements(windows(data, targets, length, **arguments)) == elements(theirs), arguments


@pytest.mark.parametrize("size, ahead", [(3, 3), (3, 5), (1, 1), (4, 2)])
def test_keras_targets_shifted_or_not(size, ahead):
    data = np.arange(10)
    theirs = keras.utils.timeseries_dataset_from_array(data, data[ahead:], size, batch_size=None)
    for labels, offset in ((data[ahead:], 0), (data, ahead)):
        ours = tfe.TimeseriesDataset(data, labels=labels, size=size, label_offset=offset)
        assert elements(ours) == elements(theirs)


def test_keras_edges():
    data = np.arange(5)
    keras_windows = keras.utils.timeseries_dataset_from_array
    assert elements(keras_windows(data, None, 0, batch_size=None)) == [[]] * 6
    assert elements(keras_windows(data, None, 6)) == []
    for size, message in ((0, "size"), (6, "no window")):
        with pytest.raises(ValueError, match=message):
            tfe.TimeseriesDataset(data, size=size)


REVIEWS = {"ids": [[4, 5], [6], [7, 8, 9], [1], [2]], "age": [3, 4, 5, 6, 7], "y": [0.5] * 5}


@pytest.mark.parametrize(
    "theirs, ours",
    [
        ({"columns": ["age", "y"]}, ["age", "y"]),
        ({"columns": "age", "label_cols": "y"}, ("age", "y")),
        ({"columns": ["age"], "label_cols": ["y"]}, ("age", "y")),
        ({"columns": ["age", "name"], "label_cols": "y"}, (["age", "name"], "y")),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_to_tf_dataset(theirs, ours):
    data = datasets.Dataset.from_dict({**REVIEWS, "name": list("abcde")})
    for options in [{}, *grid(batch_size=[2, 5], drop_remainder=[False, True])]:
        old = data.to_tf_dataset(**theirs, **options)
        new = tfe.from_huggingface(data, ours, **options)
        assert elements(new) == elements(old) and new.element_spec == old.element_spec


@pytest.mark.parametrize("options", grid(pad=[0, -100], pad_to_multiple=[1, 8]), ids=str)
def test_to_tf_dataset_with_a_padding_collator(options):
    def collate(rows, pad, pad_to_multiple):
        ids = [row["ids"] for row in rows]
        length = -(-max(map(len, ids)) // pad_to_multiple) * pad_to_multiple
        return {"ids": keras.utils.pad_sequences(ids, length, "int64", "post", value=pad)}

    data = datasets.Dataset.from_dict(REVIEWS)
    old = data.to_tf_dataset(2, "ids", collate_fn=collate, collate_fn_args=options)
    new = tfe.from_huggingface(data, tfe.Column("ids", **options), batch_size=2)
    assert elements(new) == elements(old)


@pytest.mark.parametrize("form", ["pandas", "feather", "parquet"])
def test_tensorflow_io(form, tmp_path):
    source = frame = pd.DataFrame(REVIEWS)
    if form != "pandas":
        getattr(frame, f"to_{form}")(source := tmp_path / "rows")
    assert list(tfe.ArrowDataset(source).element_spec) == ["ids", "age", "y"]
    for options in grid(batch_size=[1, 2], drop_remainder=[False, True]):
        slices = tf.data.Dataset.from_tensor_slices((frame.iloc[:, 1], frame.iloc[:, 2]))
        ours = tfe.ArrowDataset(source, ("age", "y"), **options)
        assert elements(ours) == elements(slices.batch(**options))


@pytest.mark.parametrize("options", grid(delimiter=[None, ","], max_length=[None, 2]), ids=str)
def test_texar_lines(options, tmp_path):
    lines = ["a b,c", "", " a  b c ", "a,,b"]
    (tmp_path / "lines").write_bytes(gzip.compress("\n".join(lines).encode()))
    split = [line.encode().split(options["delimiter"] and b",") for line in lines]
    kept = [tokens for tokens in split if len(tokens) <= (options["max_length"] or 9)]
    ours = tfe.TokenizedTextDataset(tmp_path / "lines", "gzip", "utf-8", *options.values())
    assert elements(ours) == kept


@pytest.mark.parametrize("batching", [{}, {"batch_size": 2, "pad": True}], ids=str)
def test_texar_pairs_have_no_bos_in_the_source(batching, tmp_path):
    paths = {"source": tmp_path / "en", "target": tmp_path / "fr"}
    paths["source"].write_text("a b\nb c\n")
    paths["target"].write_text("b\na\n")
    pairs = tfe.TokenizedTextDataset(
        paths, vocab=tfe.Vocab(["a", "b"]), add_bos=True, add_eos=True, **batching
    )
    expected = {"source": [[4, 5, 2], [5, 3, 2]], "target": [[1, 5, 2], [1, 4, 2]]}
    changed = pairs.map(recipe("without_source_bos"))
    assert elements(changed if batching else changed.batch(2)) == [expected]
    assert all(np.all(pair["source"][..., 0] == 1) for pair in pairs)
