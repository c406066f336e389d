"""Fused or not, `window` gives TensorFlow's elements and TensorFlow's errors."""

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.windows.helpers import Dataset, failing_range, labelled_outcomes


def ours_and_core(rows, arguments, function):
    ours = rows.apply(tfe.window(*arguments)).flat_map(function)
    return ours, rows.window(*arguments).flat_map(function)


@pytest.mark.parametrize(
    "length, bad, arguments, inner_drop, expected",
    [
        pytest.param(5, (1, 3), (2, 2, 2, True), False, [[0, 2], [2, 4]], id="within a stride"),
        pytest.param(7, (2,), (2, 3), False, [[0, 1], [3, 4], [6]], id="between windows"),
        pytest.param(5, (4,), (2, 2, 1, True), False, [[0, 1], [2, 3]], id="in the remainder"),
        pytest.param(5, (4,), (2, 2), True, [[0, 1], [2, 3], "bad4"], id="dropped by batch"),
        pytest.param(4, (1,), (2, 1), False, ["bad1", "bad1", [2, 3], [3]], id="in two windows"),
        pytest.param(4, (0, 1), (2, 2), False, ["bad0", [2, 3]], id="two in a window"),
    ],
)
def test_an_error_fails_the_windows_that_select_it(length, bad, arguments, inner_drop, expected):
    rows = failing_range(length, *bad)
    ours, core = ours_and_core(rows, arguments, lambda w: w.batch(2, inner_drop))
    assert isinstance(ours, tfe.SlidingWindowDataset)
    assert labelled_outcomes(ours) == labelled_outcomes(core) == expected


@settings(max_examples=80)
@given(
    length=st.integers(0, 16),
    bad=st.sets(st.integers(0, 15), max_size=4),
    arguments=st.tuples(st.integers(1, 3), st.integers(1, 6), st.integers(1, 3), st.booleans()),
    inner=st.tuples(st.sampled_from([0, 0, 0, 1, -1]), st.booleans()),
    outer=st.tuples(st.integers(1, 3), st.booleans()),
)
def test_errors_at_random_places(length, bad, arguments, inner, outer):
    inner = (max(1, arguments[0] + inner[0]), inner[1])
    ours, core = ours_and_core(failing_range(length, *bad), arguments, lambda w: w.batch(*inner))
    assert labelled_outcomes(ours) == labelled_outcomes(core)
    if inner[1] or (arguments[3] and inner[0] >= arguments[0]):
        assert labelled_outcomes(ours.batch(*outer)) == labelled_outcomes(core.batch(*outer))


def test_several_leaves_keep_in_step_under_ignore_errors():
    rows = failing_range(12, 0, 5).map(lambda i: (tf.strings.as_string(i), [[i, -i]]))
    ours, core = ours_and_core(rows, (2, 1, 2, True), lambda x, y: Dataset.zip(x, y).batch(2))
    assert isinstance(ours, tfe.SlidingWindowDataset)
    assert elements(ours.batch(2).ignore_errors()) == elements(core.batch(2).ignore_errors()) != []


def test_an_error_keeps_its_type():
    def rows():
        yield from range(2)
        raise tf.errors.UnavailableError(None, None, "gone")

    source = Dataset.from_generator(rows, output_signature=tf.TensorSpec([], tf.int32))
    ours, core = ours_and_core(source.take(3), (2, 1), lambda w: w.batch(2))
    assert list(map(type, outcomes(ours))) == list(map(type, outcomes(core)))
    assert isinstance(outcomes(ours)[-1], tf.errors.OpError)


def test_sliding_window_refuses_a_checkpoint_that_holds_a_failed_row(tmp_path):
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False  # It would read past the row.
    rows = failing_range(6, 1).with_options(options)
    iterator = iter(rows.apply(tfe.window(2, 1, 2, True)).flat_map(lambda w: w.batch(2)))
    next(iterator)
    path = tf.train.Checkpoint(it=iterator).write(str(tmp_path / "c"))
    with pytest.raises(tf.errors.OpError, match="failed_rows"):
        tf.train.Checkpoint(it=iter(rows.apply(tfe.sliding_window(2, 1, 2)))).read(path)
