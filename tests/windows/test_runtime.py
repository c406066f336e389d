"""Windows in checkpoints, graphs and threads, and their ops called directly."""

import concurrent.futures

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, run_python, with_symbolic_checkpoints
from tests.windows.helpers import Dataset, failing_range, labelled_outcomes, windows_of
from tfdata_ext._base.native import ops


def labelled(length):
    return Dataset.from_tensor_slices((np.arange(length), [f"row {i}" for i in range(length)]))


PIPELINES = {
    "window": lambda: labelled(6).apply(tfe.window(2, 1, 2)),
    "window with gaps": lambda: Dataset.range(9).apply(tfe.window(2, 4)),
    "window of datasets": lambda: Dataset.range(3).map(Dataset.range).apply(tfe.window(2, 1)),
    "unfused": lambda: Dataset.range(5).apply(tfe.window(3, 2)).flat_map(lambda w: w.batch(2)),
    "unfused ragged": lambda: (
        Dataset.from_tensor_slices(tf.ragged.constant([[[1]], [], [[2, 3], []]]))
        .apply(tfe.window(2, 1))
        .flat_map(lambda w: w)
    ),
    "unfused sparse": lambda: (
        Dataset.from_tensor_slices(tf.sparse.eye(3)).apply(tfe.window(2)).flat_map(lambda w: w)
    ),
    "unfused datasets": lambda: (
        Dataset.range(3).map(Dataset.range).apply(tfe.window(2)).flat_map(lambda w: w)
    ),
    "fused": lambda: Dataset.range(5).apply(tfe.window(3, 1)).flat_map(lambda w: w.batch(3)),
    "sliding": lambda: labelled(9).apply(tfe.sliding_window(3, 1, 2)),
    "padded": lambda: labelled(9).apply(tfe.sliding_window(4, pad_value=(-1, ""))).batch(2),
    "blocks": lambda: labelled(23).batch(7).apply(tfe.sliding_window(2, 5, input_batched=True)),
    "varying": lambda: (
        Dataset.range(6).map(lambda i: tf.range(i % 2)).apply(tfe.sliding_window(2, stride=2))
    ),
    "prefetched": lambda: Dataset.range(5).apply(tfe.sliding_window(3)).repeat(2).prefetch(2),
}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("case", PIPELINES)
def test_checkpoints_at_every_position(case, symbolic):
    check_checkpoints(PIPELINES[case], symbolic)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    "transformation",
    [
        tfe.window(3, 1),
        tfe.sliding_window(3, drop_remainder=False),
        lambda rows: rows.apply(tfe.sliding_window(2)).batch(3),
        lambda rows: rows.apply(tfe.window(2, 1, 3)).flat_map(lambda w: w.batch(2, True)),
        lambda rows: rows.apply(tfe.window(2, 1, 2, True)).flat_map(lambda w: w.batch(2)).batch(2),
    ],
)
def test_checkpoints_keep_errors_still_to_come(tmp_path, transformation, symbolic):
    dataset = failing_range(9, 3, 5).apply(transformation)
    dataset = with_symbolic_checkpoints(dataset) if symbolic else dataset
    expected, iterator = labelled_outcomes(dataset), iter(dataset)
    saved_at = 0
    for position, outcome in enumerate(expected):
        restored = iter(dataset)
        path = tf.train.Checkpoint(it=iterator).write(str(tmp_path / str(position)))
        tf.train.Checkpoint(it=restored).read(path)
        assert labelled_outcomes(restored) == expected[saved_at:]
        if isinstance(outcome, str):
            with pytest.raises(tf.errors.InvalidArgumentError):
                next(iterator)
        else:
            next(iterator)
        # TensorFlow moves a symbolic checkpoint on with each element, but not with an error.
        if not (symbolic and isinstance(outcome, str)):
            saved_at = position + 1


@pytest.mark.parametrize(
    "saved, other",
    [
        (tfe.window(3), tfe.window(4)),
        (tfe.sliding_window(3), tfe.sliding_window(3, stride=2)),
        (tfe.sliding_window(3), tfe.window(3, 1)),
        (tfe.sliding_window(3, pad_value=0), tfe.sliding_window(3, pad_value=1)),
        (tfe.sliding_window(3), lambda rows: rows.apply(tfe.sliding_window(3)).batch(2)),
    ],
)
def test_a_checkpoint_of_other_arguments_is_refused(tmp_path, saved, other):
    path = tf.train.Checkpoint(it=iter(Dataset.range(9).apply(saved))).write(str(tmp_path / "c"))
    with pytest.raises(tf.errors.OpError, match="other arguments"):
        tf.train.Checkpoint(it=iter(Dataset.range(9).apply(other))).read(path)


@pytest.mark.parametrize("case", PIPELINES)
def test_graphs_round_trip(case):
    dataset = PIPELINES[case]()
    variant = tf.raw_ops.DatasetFromGraph(graph_def=dataset._as_serialized_graph())
    assert elements(tf.data.experimental.from_variant(variant, dataset.element_spec)) == elements(
        dataset
    )


@pytest.mark.parametrize("arguments", [(3, 2, 1, False), (2, 1, 3, True)])
def test_symbolic_arguments_in_a_function(arguments):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int64)] * 3 + [tf.TensorSpec([], tf.bool)])
    def make(size, shift, stride, drop_remainder):
        rows = Dataset.range(7)
        nested = rows.apply(tfe.window(size, shift, stride, drop_remainder))
        dense = rows.apply(tfe.sliding_window(size, shift, stride, drop_remainder))
        assert dense.element_spec.shape == [None]
        padded = rows.apply(tfe.sliding_window(size, shift, stride, pad_value=-size))
        return nested.flat_map(lambda w: w.batch(3)), dense, padded

    nested, dense, padded = make(*arguments)
    assert elements(nested) == elements(dense) == windows_of(list(range(7)), *arguments)
    assert elements(padded)[-1] == [6] + [-arguments[0]] * (arguments[0] - 1)


def test_fusion_inside_a_dataset_function():
    def windows(length):
        nested = Dataset.range(length).apply(tfe.window(2, 1, drop_remainder=True))
        batches = nested.flat_map(lambda w: w.batch(2)).batch(2)
        assert isinstance(batches, tfe.SlidingWindowDataset)
        return batches

    assert elements(Dataset.range(2, 4).flat_map(windows)) == [[[0, 1]], [[0, 1], [1, 2]]]


def test_a_saved_model_loads_in_a_new_process(tmp_path):
    model = tf.Module()
    model.dense = Dataset.range(3).apply(tfe.sliding_window(2, pad_value=-1)).batch(2)
    model.nested = Dataset.range(3).apply(tfe.window(2))
    model.held = tf.function(lambda: (model.dense.take(9), model.nested.take(9)), [])
    model.fused = tf.function(
        lambda n: Dataset.range(n).apply(tfe.window(2)).flat_map(lambda w: w.batch(2)),
        input_signature=[tf.TensorSpec([], tf.int64)],
    )
    tf.saved_model.save(model, str(tmp_path))
    code = """
        import sys
        import tensorflow as tf
        import tfdata_ext
        from tests.helpers import elements
        model = tf.saved_model.load(sys.argv[1])
        print([elements(dataset) for dataset in (*model.held(), model.fused(3))])
    """
    expected = [[[[0, 1], [1, 2]], [[2, -1]]], [[0, 1], [2]], [[0, 1], [2]]]
    assert run_python(code, tmp_path).strip() == str(expected)


def test_snapshot_cache_and_save(tmp_path):
    windows = labelled(6).apply(tfe.sliding_window(3)).batch(3)
    windows.save(str(tmp_path / "saved"))
    snapshot, cache = windows.snapshot(str(tmp_path / "snapshot")), windows.cache()
    for dataset in (Dataset.load(str(tmp_path / "saved")), snapshot, snapshot, cache, cache):
        assert elements(dataset) == elements(windows)


@pytest.mark.parametrize(
    "transformation",
    [
        tfe.window(2, name="pairs"),
        lambda rows: rows.apply(tfe.window(2)).flat_map(lambda w: w.batch(2)),
        lambda rows: rows.apply(tfe.sliding_window(2, name="pairs")).batch(2),
    ],
)
def test_upstream_options_reach_the_end(transformation):
    options = tf.data.Options()
    options.threading.private_threadpool_size = 3
    dataset = Dataset.range(4).with_options(options).apply(transformation)
    assert dataset.options().threading.private_threadpool_size == 3


def test_threads_share_an_iterator():
    iterator = iter(Dataset.range(500).apply(tfe.sliding_window(4)))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(elements, [iterator] * 4))
    assert sorted(window for part in parts for window in part) == windows_of(list(range(500)), 4)


@pytest.mark.parametrize("transformation", [tfe.window, tfe.sliding_window])
def test_dropping_an_iterator_cancels_an_endless_gap(transformation):
    iterator = iter(Dataset.range(2**62).apply(transformation(2, 2**61)).prefetch(1))
    assert elements([next(iterator)]) == [[0, 1]]
    del iterator


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"output_types": [tf.float32]}, "declared float"),
        ({"output_shapes": [[3]]}, r"declared int64 \[3\]"),
        ({"output_shapes": [[2, 1]]}, r"declared int64 \[2,1\]"),
        ({"output_shapes": [[2], [2]]}, "output_shapes has 2"),
        ({"output_types": [tf.int64] * 2, "output_shapes": [[2]] * 2}, "the input has 1"),
        ({"pad_values": [tf.constant(0.0)]}, "scalar of type int64"),
        ({"pad_values": [tf.zeros([0], tf.int64)]}, "scalar of type int64"),
        ({"pad_values": [tf.zeros([], tf.int64)] * 2}, "pad_values has 2"),
        ({"batch_size": -1}, "batch_size"),
        ({"batch_size": 2}, "do not give"),
        ({"batch_size": 2, "drop_remainder": False}, "one length"),
        ({"input_batched": True}, "got a scalar"),
        ({"input_batched": True, "errors_fail_windows": True}, "single rows"),
        ({"dropped_windows_fail": True}, "needs errors_fail_windows"),
        ({"drop_remainder": [True]}, "rank 0"),
    ],
)
def test_the_dense_op_refuses_inconsistent_attrs(changes, message):
    arguments = {"size": 2, "shift": 1, "stride": 1, "drop_remainder": True, "pad_values": []}
    arguments |= {"output_types": [tf.int64], "output_shapes": [[2]], **changes}
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        variant = ops.ext_sliding_window_dataset(Dataset.range(4)._variant_tensor, **arguments)
        elements(tf.data.experimental.from_variant(variant, tf.TensorSpec([2], tf.int64)))


@pytest.mark.parametrize(
    "types, shapes, message",
    [
        ([tf.int64], [[]], "scalar variant"),
        ([tf.variant], [[2]], "scalar variant"),
        ([tf.variant] * 2, [[]] * 2, "the input has 1"),
    ],
)
def test_the_nested_op_refuses_inconsistent_attrs(types, shapes, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ops.ext_window_dataset(Dataset.range(4)._variant_tensor, 2, 1, 1, False, types, shapes)


@pytest.mark.parametrize(
    "types, shapes, message",
    [([tf.int64], [[]], "declared int64"), ([tf.int32], [[], []], "one entry each")],
)
def test_the_op_of_one_window_refuses_inconsistent_attrs(types, shapes, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ops.ext_tensor_list_dataset([tf.constant(1)], types, shapes)
