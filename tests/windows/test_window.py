"""`window` against TensorFlow's own."""

import collections
import itertools

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements
from tests.windows.helpers import Dataset, failing_range, labelled_outcomes, windows_of

Pair = collections.namedtuple("Pair", ["first", "second"])
INT64_MAX = 2**63 - 1


def sparse(i):
    return tf.SparseTensor([[0]], [i], [i + 1])


def ragged(i):
    return tf.RaggedTensor.from_row_lengths(tf.range(i + 1), [i, 1])


LEAVES = {
    "dense": lambda i: tf.fill([2], tf.cast(i, tf.float32)),
    "varying": tf.range,
    "string": tf.strings.as_string,
    "sparse": sparse,
    "ragged": ragged,
    "dataset": Dataset.range,
    "nest": lambda i: (i, {"b": ragged(i), "a": Pair(sparse(i), Dataset.range(i))}),
}


def check_equals_core(rows, *arguments):
    ours, core = rows.apply(tfe.window(*arguments)), rows.window(*arguments)
    assert isinstance(ours, tfe.WindowDataset)
    assert ours.element_spec == core.element_spec
    assert ours.cardinality() == core.cardinality(), arguments
    assert elements(ours) == elements(core), arguments


@pytest.mark.parametrize("length", [0, 1, 7])
def test_equals_core_over_a_grid(length):
    for arguments in itertools.product([1, 3, 8], [None, 1, 2, 5], [1, 3], [False, True]):
        check_equals_core(Dataset.range(length), *arguments)


@pytest.mark.parametrize("kind", LEAVES)
def test_equals_core_for_every_kind_of_leaf(kind):
    rows = Dataset.range(5).map(LEAVES[kind])
    for arguments in itertools.product([2], [1, 4], [1, 2], [False, True]):
        check_equals_core(rows, *arguments)


@settings(max_examples=30)
@given(st.sets(st.integers(0, 9)), st.integers(1, 3), st.integers(1, 5), st.integers(1, 3))
def test_errors_fail_the_same_windows_as_in_core(bad, size, shift, stride):
    rows = failing_range(10, *bad)
    ours = rows.apply(tfe.window(size, shift, stride))
    assert labelled_outcomes(ours) == labelled_outcomes(rows.window(size, shift, stride))


def test_an_error_that_no_window_selects_is_not_seen():
    windows = failing_range(6, 2, 4).apply(tfe.window(2, shift=3))
    assert labelled_outcomes(windows) == [[0, 1], "bad4"]


@pytest.mark.parametrize(
    "length, arguments, expected",
    [
        (7, (8, 3, 1, True), []),
        (10, (2, 4), [[0, 1], [4, 5], [8, 9]]),
        (3, (2**32 + 1, 1, 2**32, True), []),
        (3, (2**32 + 1, 1, 2**32, False), [[0], [1], [2]]),
        (4, (2**40, 1), windows_of([0, 1, 2, 3], 4, drop_remainder=False)),
        (3, (INT64_MAX, INT64_MAX, INT64_MAX), [[0]]),
    ],
)
def test_edges_and_huge_arguments(length, arguments, expected):
    windows = Dataset.range(length).apply(tfe.window(*arguments))
    assert elements(windows) == expected
    assert len(windows) == len(expected)


def test_a_window_comes_before_the_gap_after_it_is_read():
    windows = Dataset.counter().apply(tfe.window(2, shift=2**62))
    assert elements(windows.take(1)) == [[0, 1]]


def test_infinite_and_unknown_cardinality_pass_through():
    for rows in (Dataset.range(3).repeat(), Dataset.range(3).filter(lambda i: i > 0)):
        assert rows.apply(tfe.window(2)).cardinality() == rows.cardinality()


def test_a_named_spec_loses_its_name_as_in_core():
    spec = tf.TensorSpec([], tf.int32, name="x")
    check_equals_core(Dataset.from_generator(lambda: range(3), output_signature=spec), 2)


@pytest.mark.parametrize(
    "name, value",
    [
        ("size", 0),
        ("size", -1),
        ("shift", 0),
        ("stride", -3),
        ("size", [2, 3]),
        ("size", 1.5),
        ("size", "2"),
        ("size", None),
        ("size", 2**64),
        ("stride", tf.constant(1, tf.int32)),
        ("drop_remainder", "yes"),
    ],
)
@pytest.mark.parametrize("transformation", [tfe.window, tfe.sliding_window])
def test_bad_arguments_raise_what_core_raises_and_are_named(transformation, name, value):
    arguments = {"size": 2, name: value}
    with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError)) as core:
        Dataset.range(3).window(**arguments)
    with pytest.raises(core.type, match=f"{name} must"):
        Dataset.range(3).apply(transformation(**arguments))


@pytest.mark.parametrize("dataset_type", [tfe.WindowDataset, tfe.SlidingWindowDataset])
def test_the_input_must_be_a_dataset(dataset_type):
    with pytest.raises(TypeError, match="from_tensor_slices"):
        dataset_type([1, 2, 3], 2)
