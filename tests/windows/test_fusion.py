"""What moves into the dense kernel gives what TensorFlow gives, and the rest stays out."""

import itertools

import keras
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements
from tests.windows.helpers import Dataset, dataset_ops

FUSED = "Ext>SlidingWindowDataset"


def pairs():
    return Dataset.range(7).map(lambda i: (i, 10 * i))


def check_flat_map(rows, arguments, function, fuses):
    ours = rows.apply(tfe.window(*arguments)).flat_map(function)
    core = rows.window(*arguments).flat_map(function)
    assert dataset_ops(ours)[-1] == (FUSED if fuses else "FlatMapDataset")
    assert ours.element_spec == core.element_spec
    expected = elements(core)
    assert elements(ours) == expected
    if fuses:
        assert len(ours) == len(expected)


@pytest.mark.parametrize(
    "batch, fuses",
    [((3,), True), ((3, True), True), ((5,), True), ((2,), False), ((5, True), False)],
)
def test_flat_map_equals_core_over_a_grid(batch, fuses):
    for length, *arguments in itertools.product([2, 9], [1, 4], [1, 2], [False, True]):
        check_flat_map(Dataset.range(length), (3, *arguments), lambda w: w.batch(*batch), fuses)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: Dataset.zip((x.batch(3), y.batch(3))),
        lambda x, y: Dataset.zip(x.batch(3, True), y.batch(3, True)),
        lambda x, y: Dataset.zip({"a": x.batch(3), "b": y.batch(3)}),
        lambda x, y: Dataset.zip((x, y)).batch(3),
    ],
)
def test_a_zip_of_batches_fuses(function):
    check_flat_map(pairs(), (3, 2), function, fuses=True)


def test_nested_dicts_fuse():
    def batch_all(features, label):
        zipped = Dataset.zip({key: window.batch(3) for key, window in features.items()})
        return Dataset.zip((zipped, label.batch(3)))

    rows = Dataset.range(7).map(lambda i: ({"z": [i, i], "a": tf.strings.as_string(i)}, -i))
    check_flat_map(rows, (3, 1), batch_all, fuses=True)


def test_eager_tensors_are_constants():
    size = tf.constant(3, tf.int64)
    check_flat_map(Dataset.range(7), (size, size), lambda w: w.batch(size), fuses=True)


NOT_FUSED = {
    "swapped": lambda x, y: Dataset.zip((y.batch(3), x.batch(3))),
    "swapped by keys": lambda x, y: Dataset.zip({"b": x.batch(3), "a": y.batch(3)}),
    "one leaf twice": lambda x, y: Dataset.zip((x.batch(3), x.batch(3))),
    "a leaf left out": lambda x, y: x.batch(3),
    "a leaf more": lambda x, y: Dataset.zip((x.batch(3), y.batch(3), y.batch(3))),
    "a leaf not batched": lambda x, y: Dataset.zip((x.batch(3), y)),
    "nothing batched": lambda x, y: Dataset.zip((x, y)),
    "two sizes": lambda x, y: Dataset.zip((x.batch(3), y.batch(4))),
    "two remainders": lambda x, y: Dataset.zip((x.batch(3), y.batch(3, True))),
    "batched twice": lambda x, y: Dataset.zip((x.batch(3), y.batch(3))).batch(3),
    "skipped": lambda x, y: Dataset.zip((x.skip(1).batch(3), y.batch(3))),
    "mapped": lambda x, y: Dataset.zip((x.batch(3).map(tf.negative), y.batch(3))),
    "padded": lambda x, y: Dataset.zip((x.padded_batch(3), y.padded_batch(3))),
    "computed size": lambda x, y: Dataset.zip((x, y)).batch(x.cardinality()),
}


@pytest.mark.parametrize("case", NOT_FUSED)
def test_other_functions_take_the_usual_path(case):
    check_flat_map(pairs(), (3, 2), NOT_FUSED[case], fuses=False)


def test_a_captured_dataset_is_not_taken_for_the_window():
    other = Dataset.range(100, 103)
    check_flat_map(Dataset.range(7), (3,), lambda w: other.batch(3), fuses=False)


def test_a_variable_size_is_read_when_iterating():
    size = tf.Variable(3, dtype=tf.int64)
    windows = Dataset.range(3).apply(tfe.window(3)).flat_map(lambda w: w.batch(size))
    size.assign(2)
    assert elements(windows) == [[0, 1], [2]]


def test_side_effects_are_kept():
    calls = tf.Variable(0)

    def count_and_batch(window):
        calls.assign_add(1)
        return window.batch(2)

    windows = Dataset.range(4).apply(tfe.window(2)).flat_map(count_and_batch)
    assert elements(windows) == [[0, 1], [2, 3]]
    assert calls == 2


@pytest.mark.parametrize(
    "leaf",
    [lambda i: tf.range(i // 3), lambda i: tf.SparseTensor([[0]], [i], [2])],
    ids=["varying", "sparse"],
)
def test_only_static_dense_leaves_fuse(leaf):
    check_flat_map(Dataset.range(7).map(leaf), (3,), lambda w: w.batch(3), fuses=False)


def test_a_huge_fused_window_takes_only_the_room_of_its_rows():
    windows = Dataset.range(3).apply(tfe.window(2**40, 1)).flat_map(lambda w: w.batch(2**40))
    assert elements(windows) == [[0, 1, 2], [1, 2], [2]]


WHOLE_WINDOWS = {
    "sliding": lambda rows: rows.apply(tfe.sliding_window(3)),
    "padded": lambda rows: rows.apply(tfe.sliding_window(3, pad_value=0)),
    "outer drop": lambda rows: rows.apply(tfe.window(3, 1, 1, True)).flat_map(lambda w: w.batch(3)),
    "inner drop": lambda rows: rows.apply(tfe.window(3, 1)).flat_map(lambda w: w.batch(3, True)),
}


@pytest.mark.parametrize("case", WHOLE_WINDOWS)
@pytest.mark.parametrize("drop_remainder", [False, True])
def test_batch_fuses_and_equals_core(case, drop_remainder):
    windows = WHOLE_WINDOWS[case](Dataset.range(9))
    ours, core = windows.batch(2, drop_remainder), Dataset.batch(windows, 2, drop_remainder)
    assert dataset_ops(ours) == ["RangeDataset", FUSED]
    assert ours.element_spec == core.element_spec
    assert elements(ours) == elements(core)
    assert len(ours) == len(core)
    assert elements(ours.batch(1)) == elements(core.batch(1))


def test_windows_that_may_differ_in_shape_are_batched_by_core():
    short = Dataset.range(4).apply(tfe.sliding_window(2, 2, drop_remainder=False)).batch(2)
    varying = Dataset.range(4).map(tf.range).apply(tfe.sliding_window(1)).batch(1)
    assert dataset_ops(short)[-1] == dataset_ops(varying)[-1] == "BatchDatasetV2"
    assert elements(short) == [[[0, 1], [2, 3]]]


@pytest.mark.parametrize("case", WHOLE_WINDOWS)
@pytest.mark.parametrize("batch_size", [None, 5])
def test_keras_splits_by_windows_and_batches_again(case, batch_size):
    windows = WHOLE_WINDOWS[case](Dataset.range(14))
    ours, core = windows, windows.take(99)
    if batch_size:
        ours, core = ours.batch(batch_size), core.batch(batch_size)
    left, right = map(elements, keras.utils.split_dataset(ours, left_size=7))
    assert [left, right] == list(map(elements, keras.utils.split_dataset(core, left_size=7)))
    assert len(left) == (2 if batch_size else 7)
