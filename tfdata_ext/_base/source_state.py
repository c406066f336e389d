"""The state that a source shares with its iterators and copies: seed, epoch, table in memory."""

import functools
from collections.abc import Iterable

import tensorflow as tf

from tfdata_ext._base import released_twin, tf_private, workers
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.eager import can_capture, eagerly
from tfdata_ext._base.native import ops
from tfdata_ext._base.reading import Reading
from tfdata_ext._base.seeds import draw_seed


class SourceState:
    """Owns the variant tensor that a source's op takes as its `state` input.

    Attributes:
        seed: The one in use.
        is_seed_repeatable: Whether it was given, or a restart derives it again.
    """

    def __init__(
        self, reading: Reading, table_ticket: int = 0, paths: Iterable[bytes] = (), size: int = 0
    ) -> None:
        paths = list(paths)
        self.seed, self.is_seed_repeatable = draw_seed(reading, size or len(paths))
        is_share_of_job = reading.has_shard and workers.process()[0] > 1
        # Made outside any trace, so that each call of a tf.function takes the next epoch.
        with eagerly():
            self._tensor = ops.ext_source_state(
                self.seed, table_ticket, paths, reading.is_random, is_share_of_job
            )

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

    def reseed(self, seed: int) -> None:
        """Says which seed the iterators that have not begun use."""
        self.seed = seed
        with eagerly():
            ops.ext_reseed_source(self._tensor, seed)

    def offer_released(self, make_twin: released_twin.TwinMaker) -> None:
        released_twin.offer(self._tensor, make_twin)

    def seeking(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """`dataset`, which reads and drops the elements that `seek` passes over."""
        op = functools.partial(ops.ext_seeking_dataset, state=self.tensor())
        return tf_private.Transformation(dataset, op, dataset.element_spec, name=None)
