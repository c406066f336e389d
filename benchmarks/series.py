"""Workloads of windows. `scale` shrinks the data."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks.harness import Contender, Workload, shuffled_indices

SIZE = 128
BATCH = 256


def random_rows(count: float) -> np.ndarray:
    return np.random.default_rng(0).random((int(count), 8), np.float32)


def _densified(windows: tf.data.Dataset) -> tf.data.Dataset:
    return windows.flat_map(lambda window: window.batch(SIZE)).batch(BATCH)


def _raw_sliding_window(rows: tf.data.Dataset) -> tf.data.Dataset:
    variant = tf.raw_ops.SlidingWindowDataset(
        input_dataset=tf.data.experimental.to_variant(rows),
        window_size=SIZE,
        window_shift=1,
        window_stride=1,
        output_types=[tf.float32],
        output_shapes=[[SIZE, 8]],
    )
    return tf.data.experimental.from_variant(variant, tf.TensorSpec([SIZE, 8]))


def windows(folder: Path, scale: float) -> Workload:
    data = random_rows(1_000_000 * scale)
    rows = tf.data.Dataset.from_tensor_slices(data)
    core = _densified(rows.window(SIZE, 1, drop_remainder=True))
    fused = "tfe.window + flat_map"
    contenders = [
        Contender("tfe.sliding_window", rows.apply(tfe.sliding_window(SIZE)).batch(BATCH), "ours"),
        Contender(fused, _densified(rows.apply(tfe.window(SIZE, 1, drop_remainder=True))), "ours"),
        Contender("core window + flat_map", core, timed_batches=40),
        Contender("the same, against tfe.window", core, timed_batches=40, against=fused),
        Contender(
            "raw SlidingWindowDataset op", _raw_sliding_window(rows).batch(BATCH), timed_batches=200
        ),
        Contender("the rows batched, no window", rows.batch(BATCH), "limit"),
    ]
    return Workload("windows", len(data) - SIZE + 1, BATCH, contenders)


def unfused_window(folder: Path, scale: float) -> Workload:
    data = random_rows(10_000 * scale + SIZE)
    rows = tf.data.Dataset.from_tensor_slices(data)

    def consumed(windows: tf.data.Dataset) -> tf.data.Dataset:
        return windows.flat_map(lambda window: window.take(SIZE).batch(SIZE)).batch(BATCH)

    contenders = [
        Contender(
            "tfe.window", consumed(rows.apply(tfe.window(SIZE, 1, drop_remainder=True))), "ours"
        ),
        Contender("core window", consumed(rows.window(SIZE, 1, drop_remainder=True))),
    ]
    return Workload("windows", len(data) - SIZE + 1, BATCH, contenders)


def forecast(folder: Path, scale: float) -> Workload:
    data = random_rows(1_000_000 * scale)
    count = len(data) - SIZE
    ours = tfe.TimeseriesDataset(
        data, labels=data[:, 0], size=SIZE, label_offset=SIZE, batch_size=BATCH, shuffle=True
    )
    utility = keras.utils.timeseries_dataset_from_array(
        data[:-1], data[SIZE:, 0], SIZE, batch_size=BATCH, shuffle=True
    )

    table, labels, steps = tf.constant(data), tf.constant(data[:, 0]), tf.range(SIZE)
    gathered = shuffled_indices(count, BATCH).map(
        lambda s: (tf.gather(table, s[:, None] + steps), tf.gather(labels, s + SIZE)),
        num_parallel_calls=tf.data.AUTOTUNE,
    )

    def strided_copy() -> None:
        view = np.lib.stride_tricks.sliding_window_view(data, (SIZE, 8))[:, 0]
        order = np.random.default_rng().permutation(count)
        for first in range(0, count, BATCH):
            view[order[first : first + BATCH]]

    contenders = [
        Contender("tfe.TimeseriesDataset", ours, "ours"),
        Contender("Keras timeseries_dataset_from_array", utility, timed_batches=150),
        Contender("shuffled starts + parallel tf.gather", gathered.prefetch(tf.data.AUTOTUNE)),
        Contender("NumPy strided copy", strided_copy, "limit"),
    ]
    return Workload("windows", count, BATCH, contenders, is_shuffled=True)
