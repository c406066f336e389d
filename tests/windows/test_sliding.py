"""`sliding_window` against the definition of windows."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, plain
from tests.windows.helpers import Dataset, failing_range, labelled_outcomes, windows_of


def blocks_of(values, lengths):
    rows = tf.RaggedTensor.from_row_lengths(values, tf.constant(lengths, tf.int64))
    return Dataset.range(len(lengths)).map(lambda i: rows[i])


def batches_of(windows, size, drop_remainder=False):
    return windows_of(windows, size, size, drop_remainder=drop_remainder)


@pytest.mark.parametrize("length", [0, 1, 7, 12])
def test_follows_the_definition_over_a_grid(length):
    for arguments in itertools.product([1, 3, 8], [1, 2, 5], [1, 3], [False, True]):
        windows = Dataset.range(length).apply(tfe.sliding_window(*arguments))
        expected = windows_of(list(range(length)), *arguments)
        assert elements(windows) == expected, arguments
        assert len(windows) == len(expected)
        assert windows.element_spec.shape == [arguments[0] if arguments[3] else None]


@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(0, 12), min_size=1, max_size=6),
    arguments=st.tuples(st.integers(1, 5), st.integers(1, 8), st.integers(1, 3)),
    pad=st.booleans(),
    batch=st.tuples(st.integers(1, 5), st.booleans()),
)
def test_blocks_padding_and_batches(lengths, arguments, pad, batch):
    values = np.arange(2 * sum(lengths)).reshape(-1, 2)
    windows = windows_of(values.tolist(), *arguments, drop_remainder=not pad)
    windows = [window + [[-1, -1]] * (arguments[0] - len(window)) for window in windows]
    expected = batches_of(windows, *batch)
    pad_value = -1 if pad else None

    of_rows = tfe.sliding_window(*arguments, pad_value=pad_value)
    from_rows = Dataset.from_tensor_slices(values).apply(of_rows).batch(*batch)
    assert elements(from_rows) == expected
    assert len(from_rows) == len(expected)
    of_blocks = tfe.sliding_window(*arguments, pad_value=pad_value, input_batched=True)
    from_blocks = blocks_of(values, lengths).apply(of_blocks).batch(*batch)
    assert elements(from_blocks) == expected
    assert from_blocks.element_spec == from_rows.element_spec
    assert from_blocks.cardinality() == tf.data.UNKNOWN_CARDINALITY


@pytest.mark.parametrize("width, block", [(8, None), (8, 100), (8, 3000), (9000, None)])
@pytest.mark.parametrize("shift, stride", [(1, 1), (7, 3), (90, 1)])
def test_long_inputs_and_wide_rows(width, block, shift, stride):
    values = np.arange(400_000 // width * width, dtype=np.float32).reshape(-1, width)[:5000]
    rows = Dataset.from_tensor_slices(values)
    sliding = tfe.sliding_window(10, shift, stride, input_batched=bool(block))
    batches = (rows.batch(block) if block else rows).apply(sliding).batch(500)
    starts = np.arange(0, len(values) - 9 * stride, shift)
    expected = values[starts[:, None] + stride * np.arange(10)]
    np.testing.assert_array_equal(np.concatenate(list(batches)), expected)


def test_every_width_of_value_and_strings():
    numbers = tf.reshape(tf.range(18) % 5, [9, 2])
    names = ["bool", "uint8", "float16", "bfloat16", "int32", "float64", "complex128"]
    columns = {name: tf.cast(numbers, name) for name in names}
    columns["string"] = tf.strings.as_string(numbers, width=40)
    columns["empty"] = tf.zeros([9, 0])
    pads = {**dict.fromkeys(columns, 1), "string": b"\0"}
    windows = Dataset.from_tensor_slices(columns).apply(tfe.sliding_window(3, 2, 2, pad_value=pads))
    (batch,) = windows.batch(5)
    for name, column in columns.items():
        pad_row = [pads[name]] * column.shape[1]
        expected = windows_of(plain(column), 3, 2, 2, drop_remainder=False)
        assert batch[name].dtype == column.dtype
        assert plain(batch[name]) == [rows + [pad_row] * (3 - len(rows)) for rows in expected]


def test_variant_tensors():
    rows = Dataset.range(5).map(lambda i: tf.data.experimental.to_variant(Dataset.range(i)))
    lengths = rows.apply(tfe.sliding_window(2)).map(
        lambda pair: tf.raw_ops.DatasetCardinality(input_dataset=pair[1])
    )
    assert elements(lengths) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "length, arguments, expected",
    [
        (7, (8, 3), []),
        (10, (2, 4), [[0, 1], [4, 5], [8, 9]]),
        (3, (2**32 + 1, 1, 2**32), []),
        (10, (2**40, 1, 1, False), [list(range(start, 10)) for start in range(10)]),
        (3, (2**63 - 1, 2**63 - 1, 2**63 - 1, False), [[0]]),
    ],
)
def test_edges_and_huge_arguments(length, arguments, expected):
    windows = Dataset.range(length).apply(tfe.sliding_window(*arguments))
    assert elements(windows) == expected
    assert len(windows) == len(expected)


def test_a_huge_batch_takes_only_the_room_of_its_windows():
    windows = Dataset.range(4).apply(tfe.sliding_window(3)).batch(2**62)
    assert elements(windows) == [[[0, 1, 2], [1, 2, 3]]]


def test_padding_beyond_the_limit_fails_each_window_and_ends():
    seen = outcomes(Dataset.range(2).apply(tfe.sliding_window(2**40, pad_value=0)))
    assert ["over the limit" in error.message for error in seen] == [True, True]


def test_the_end_is_final():
    iterator = iter(Dataset.range(5).apply(tfe.sliding_window(3)).batch(2, drop_remainder=True))
    assert len(elements(iterator)) == 1
    assert elements(iterator) == elements(iterator) == []


def test_an_error_that_no_window_holds_is_raised():
    windows = failing_range(10, 9).apply(tfe.sliding_window(3, 3))
    assert labelled_outcomes(windows) == [[0, 1, 2], [3, 4, 5], [6, 7, 8], "bad9"]


@settings(max_examples=30)
@given(
    st.sets(st.integers(0, 15), max_size=5),
    st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 2), st.booleans()),
)
def test_each_error_is_raised_once_and_windows_start_afresh(bad, arguments):
    expected = []
    for before, stop in itertools.pairwise([-1, *sorted(bad), 16]):
        expected += [*windows_of(list(range(before + 1, stop)), *arguments), f"bad{stop}"]
    windows = failing_range(16, *bad).apply(tfe.sliding_window(*arguments))
    assert labelled_outcomes(windows) == expected[:-1]


def test_an_error_costs_a_batch_none_of_its_windows():
    batches = failing_range(11, 3, 5).apply(tfe.sliding_window(2)).batch(3)
    expected = [[[0, 1], [1, 2], [6, 7]], [[7, 8], [8, 9], [9, 10]]]
    assert labelled_outcomes(batches) == ["bad3", "bad5", *expected]
    assert elements(batches.ignore_errors()) == expected


def test_rows_need_one_shape_only_within_a_window():
    rows = Dataset.from_tensor_slices([1, 1, 2, 2]).map(tf.range)
    windows = rows.apply(tfe.sliding_window(2))
    assert windows.element_spec.shape == [2, None]
    first, error, last = outcomes(windows)
    assert (first, last) == ([[0], [0]], [[0, 1], [0, 1]])
    assert isinstance(error, tf.errors.InvalidArgumentError)
    assert "shapes [1] and [2]" in error.message

    alternating = Dataset.from_tensor_slices([1, 2, 1, 2]).map(tf.range)
    assert elements(alternating.apply(tfe.sliding_window(2, stride=2))) == [first, last]


def test_blocks_must_be_blocks():
    sliding = tfe.sliding_window(2, input_batched=True)
    with pytest.raises(ValueError, match="needs blocks of rows"):
        Dataset.range(3).apply(sliding)

    unknown_rank = tf.TensorSpec(None, tf.int32)
    scalar = Dataset.from_generator(lambda: [7, [1, 2]], output_signature=unknown_rank)
    error, window = outcomes(scalar.apply(sliding))
    assert "got a scalar" in error.message and window == [1, 2]

    (error,) = outcomes(Dataset.from_tensors((tf.range(3), tf.range(4))).apply(sliding))
    assert "got 3 and 4" in error.message


def test_leaves_must_be_dense():
    rows = Dataset.from_tensors(tf.ragged.constant([[1], []]))
    with pytest.raises(TypeError, match=r"RaggedTensorSpec.*use window\(\)"):
        rows.apply(tfe.sliding_window(2))


@pytest.mark.parametrize(
    "pad_value, a, b, label",
    [
        (0, 0, 0, False),
        ((-1.0, True), -1, -1, True),
        (({"b": tf.constant(7), "a": np.nan}, np.False_), None, 7, False),
    ],
)
def test_pad_values_are_one_value_or_a_nest(pad_value, a, b, label):
    rows = Dataset.from_tensors(({"a": 0.5, "b": np.int8(2)}, True))
    windows = rows.apply(tfe.sliding_window(2, pad_value=pad_value))
    assert elements(windows) == [({"a": [0.5, a], "b": [2, b]}, [True, label])]


@pytest.mark.parametrize(
    "row, pad_value, error, message",
    [
        (1, 0.5, ValueError, "no exact int32"),
        (1, np.nan, ValueError, "no exact int32"),
        (np.uint8(1), -1, ValueError, "no exact uint8"),
        (True, 2, ValueError, "no exact bool"),
        ((1, "a"), 0, TypeError, "is 0, which is no string"),
        (1.0, "", TypeError, "is '', which is no float32"),
        ((1, 2), (0, None), TypeError, "is None, which is no int32"),
        (1, [0, 0], ValueError, "not a scalar"),
        ((1, 2), (0, 0, 0), ValueError, "structure"),
        ({"a": 1}, {"b": 0}, ValueError, "structure"),
        (1, (0,), ValueError, "structure"),
    ],
)
def test_bad_pad_values(row, pad_value, error, message):
    with pytest.raises(error, match=message):
        Dataset.from_tensors(row).apply(tfe.sliding_window(2, pad_value=pad_value))


@pytest.mark.parametrize("function", [tfe.window, tfe.sliding_window])
def test_a_dataset_in_place_of_the_size_is_refused(function):
    with pytest.raises(TypeError, match=rf"dataset.apply\({function.__name__}\("):
        function(Dataset.range(5), 3)
