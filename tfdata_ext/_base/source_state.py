"""The state that a source shares with its iterators and copies: seed, epoch, table in memory."""

import functools
import secrets
from collections.abc import Iterable

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.eager import can_capture, eagerly
from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading


def _draw_seed(reading: Reading) -> int:
    if not reading.shuffle:
        return 0  # The same graph in every run, so that `snapshot` finds its files.
    if reading.seed is not None:
        return reading.seed
    global_seed = tf_private.global_seed()
    if global_seed is None and not tf.executing_eagerly():
        global_seed = tf.compat.v1.get_default_graph().seed
    if global_seed is not None:
        return int(global_seed) & INT64_MAX
    if tf_private.is_op_determinism_enabled():
        warn(
            "Op determinism is on, but shuffle=True has no seed, so each run has another order. "
            "Pass seed=, or call tf.random.set_seed."
        )
    return secrets.randbits(63)


class SourceState:
    """Owns the variant tensor that a source's op takes as its `state` input."""

    def __init__(
        self, reading: Reading, table_ticket: int = 0, paths: Iterable[bytes] = ()
    ) -> None:
        seed = _draw_seed(reading)
        # Made outside any trace, so that each call of a tf.function takes the next epoch.
        with eagerly():
            self._tensor = ops.ext_source_state(seed, table_ticket, list(paths), reading.shuffle)

    def tensor(self) -> tf.Tensor:
        """The state, as the graph being built can hold it."""
        if tf.executing_eagerly() or (can_capture() and not tf_private.in_save_context()):
            return self._tensor
        # A graph that leaves this process cannot capture a variant, so it gets the contents.
        with eagerly():
            contents = ops.ext_export_source_state(self._tensor).numpy()
        return tf.io.parse_tensor(contents, tf.variant)

    def seek(self, epoch: int, skipped: int) -> None:
        """Says where the next iterator that is read begins."""
        if not can_capture():
            raise ValueError("seek needs eager execution. In a TF1 graph, restore a checkpoint.")
        if epoch > INT64_MAX // 2:
            raise ValueError(f"seek reaches epoch {epoch}, and the last is 2**62 - 1.")
        with tf.device("CPU"):
            ops.ext_seek_source(self._tensor, epoch, skipped)

    def seeking(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """`dataset`, which reads and drops the elements that `seek` passes over."""
        op = functools.partial(ops.ext_seeking_dataset, state=self.tensor())
        return tf_private.Transformation(dataset, op, dataset.element_spec, name=None)
