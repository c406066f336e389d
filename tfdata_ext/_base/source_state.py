"""The state that a source shares with its iterators and copies: seed, epoch, table in memory."""

import secrets
from collections.abc import Iterable

import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.eager import can_capture, eagerly
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading


def _draw_seed(reading: Reading) -> int:
    if not reading.shuffle:
        return 0  # The same graph in every run, so that `snapshot` finds its files.
    if reading.seed is not None:
        return reading.seed
    global_seed = tf_private.global_seed()
    return secrets.randbits(63) if global_seed is None else int(global_seed) & INT64_MAX


class SourceState:
    """Owns the variant tensor that a source's op takes as its `state` input."""

    def __init__(
        self, reading: Reading, table_ticket: int = 0, paths: Iterable[bytes] = ()
    ) -> None:
        # Made outside any trace, so that each call of a tf.function takes the next epoch.
        with eagerly():
            self._tensor = ops.ext_source_state(
                _draw_seed(reading), table_ticket, list(paths), reading.shuffle
            )

    def tensor(self) -> tf.Tensor:
        """The state, as the graph being built can hold it."""
        if tf.executing_eagerly() or (can_capture() and not tf_private.in_save_context()):
            return self._tensor
        # A graph that leaves this process cannot capture a variant, so it gets the contents.
        with eagerly():
            contents = ops.ext_export_source_state(self._tensor).numpy()
        return tf.io.parse_tensor(contents, tf.variant)
