"""Keras callbacks. Importing `tfdata_ext` does not import this module."""

import gc
import math
from typing import Any

import keras
import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.errors import warn
from tfdata_ext._windows.pack import PackDataset

__all__ = ["Resume"]

# Each gives one element for each of its input's, in order.
_FOLLOWED = {"map", "prefetch", "repeat", "with_options"}


def _seekable_under(dataset: tf.data.Dataset) -> tuple[Any, list[int]]:
    """The dataset that can seek, and the count of each `repeat` after it."""
    repeats = []
    while not hasattr(dataset, "seek"):
        kind = tf_private.kind_of(dataset)
        if kind not in _FOLLOWED:
            raise ValueError(
                f"Resume cannot follow {kind}. It looks back through map, prefetch, repeat and "
                "with_options to an ArrowDataset, TimeseriesDataset, TokenizedTextDataset or "
                "PackDataset. Use the source's own batch_size, shuffle, shard and filter arguments."
            )
        if kind == "repeat":
            repeats.append(tf_private.repeat_count(dataset))
        (dataset,) = tf_private.inputs_of(dataset)
    return dataset, repeats


def _check_seeds(dataset: tf.data.Dataset) -> None:
    for part in (dataset, *tf_private.ancestors(dataset)):
        reading = getattr(part, "_reading", None)
        is_random = reading is not None and reading.shuffle and reading.seed is None
        if is_random or tf_private.is_unseeded(part):
            kind = tf_private.kind_of(part)
            name = "sample_from_datasets or random" if kind == "random" else kind
            raise ValueError(
                f"Resume needs the same order in each run, but {name} has no seed. Pass it seed=."
            )


def _warn_of_unordered_maps(dataset: tf.data.Dataset) -> None:
    by_default = dataset.options().deterministic is False
    parts = (dataset, *tf_private.ancestors(dataset))
    if any(tf_private.is_unordered_map(part, by_default) for part in parts):
        warn(
            "A parallel map with deterministic=False gives another order in each run, so after a "
            "restart some batches may be missed or seen twice. Pass it deterministic=True."
        )


def _is_endless(dataset: tf.data.Dataset) -> bool:
    """Also where a step such as `filter` hides that from TensorFlow."""
    length = dataset.cardinality()
    if length != tf.data.UNKNOWN_CARDINALITY:
        return bool(length == tf.data.INFINITE_CARDINALITY)
    kind, inputs = tf_private.kind_of(dataset), tf_private.inputs_of(dataset)
    if kind in ("take", "take_while"):
        return False
    if kind == "directed_interleave":
        inputs = inputs[1:]  # The first only chooses among the others.
    return (all if kind == "zip" else any)(map(_is_endless, inputs))


def _check_packing(packed: PackDataset, repeats: list[int]) -> None:
    if repeats or not _is_endless(packed):
        raise ValueError(
            "The number of packed rows can vary from epoch to epoch, so Resume needs repeat() "
            "before pack, and none after it. Then give fit steps_per_epoch."
        )


class Resume(keras.callbacks.Callback):
    """Gives a `fit` that restarts the batches that an unbroken one would have seen from there on.

    It stores nothing: the epoch's number, from `BackupAndRestore` or `initial_epoch`, says where
    the data goes on. Pass it in the first run too. It follows whole epochs, or `repeat()` with
    `steps_per_epoch`. A backup from the middle of an epoch starts that epoch again.

    Args:
        dataset: The one that `fit` is given. It is one of this package's sources or a
            `PackDataset`, and then any of `map`, `prefetch`, `repeat` and `with_options`. For
            packing, `repeat()` goes before `pack`.

    Raises:
        ValueError: The dataset has another transformation, or is shuffled with no seed.

    Example:
        >>> import keras
        >>> from tfdata_ext.callbacks import Resume
        >>> table = {"x": np.ones((8, 1)), "y": np.ones(8)}
        >>> train = tfe.ArrowDataset(table, ("x", "y"), batch_size=4, shuffle=True, seed=1)
        >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
        >>> model.compile("sgd", "mse")
        >>> callbacks = [keras.callbacks.BackupAndRestore("backup"), Resume(train)]
        >>> model.fit(train, epochs=2, callbacks=callbacks, shuffle=False, verbose=0).epoch
        [0, 1]
    """

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__()
        if not isinstance(dataset, tf.data.Dataset):
            raise TypeError(
                f"dataset must be a tf.data.Dataset, got {type(dataset).__name__}. Pass the "
                "dataset itself, to fit too, and let fit distribute it."
            )
        self._seekable, self._repeats = _seekable_under(dataset)
        _check_seeds(self._seekable)
        _warn_of_unordered_maps(dataset)
        self._starts_warm = bool(dataset.options().experimental_warm_start)
        is_packed = isinstance(self._seekable, PackDataset)
        if is_packed:
            _check_packing(self._seekable, self._repeats)
        self._is_endless = is_packed or any(count < 0 for count in self._repeats)
        length = int(dataset.cardinality())
        self._length = length if length >= 0 else None
        self._is_first_epoch = True

    def on_train_begin(self, logs: Any = None) -> None:
        # A fit that stopped in mid-epoch leaves its iterator in a cycle of references. While that
        # lives it may go on prefetching, and so take epochs that are meant for this fit.
        gc.collect()
        self._is_first_epoch = True

    # Not earlier: the epoch is restored in another callback's on_train_begin, and Keras may read
    # a batch before that. The iterator that trains is first read after this.
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._reads_whole_epochs():
            if self._starts_warm:
                raise ValueError(
                    "With experimental_warm_start, the iterators that Keras makes ahead take "
                    "epochs too. Turn it off, or use repeat() and steps_per_epoch."
                )
            steps = self._length
            self._seekable.seek(epoch=epoch * math.prod(self._repeats))
        else:
            steps = self._steps_of_one_iterator()
            if self._is_first_epoch:
                self._seekable.seek(batch=epoch * steps)
        if self._is_first_epoch:
            self._warn_of_repeated_steps(epoch, steps)
        self._is_first_epoch = False

    def _reads_whole_epochs(self) -> bool:
        # This is steps_per_epoch or, without it, the dataset's length if that is known.
        steps = self.params["steps"]
        if self._is_endless:
            return False
        return steps is None or steps <= (self._length or 0) <= self._rounded(steps)

    def _rounded(self, steps: int) -> int:
        return steps + -steps % self.model.steps_per_execution

    def _steps_of_one_iterator(self) -> int:
        """The batches that each epoch takes from an iterator that lasts for the whole `fit`."""
        if self.params["steps"] is None:
            raise ValueError("The dataset repeats for ever, so fit needs steps_per_epoch.")
        steps = self._rounded(self.params["steps"])
        if not self._is_endless and steps * self.params["epochs"] > (self._length or 0):
            raise ValueError(
                f"With steps_per_epoch={self.params['steps']} the dataset may run out, and Resume "
                "cannot follow Keras from there. Add repeat(), or leave steps_per_epoch out. Give "
                "Resume the same dataset as fit."
            )
        return steps

    def _warn_of_repeated_steps(self, epoch: int, steps: int | None) -> None:
        # BackupAndRestore sets this attribute, and leaves no public sign of having restored.
        is_restored = getattr(self.model, "_initial_epoch", None) is not None
        if not is_restored or (steps is None and epoch > 0):
            return
        done, expected = int(self.model.optimizer.iterations), epoch * (steps or 0)
        if done > expected:
            warn(
                f"The restored optimizer has taken {done} steps, but Keras goes on after {epoch} "
                f"epochs, which is step {expected}. If the backup is from the middle of an epoch, "
                "some batches are now trained on twice. For an exact restart, use "
                "save_freq='epoch', and shorten the epochs with repeat() and steps_per_epoch."
            )
