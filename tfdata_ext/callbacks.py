"""Keras callbacks. Importing `tfdata_ext` does not import this module."""

import dataclasses
import gc
from typing import Any

import keras
import tensorflow as tf

from tfdata_ext._base import checks, tf_private, workers
from tfdata_ext._base.errors import warn
from tfdata_ext._order.sources import sources_of
from tfdata_ext._order.steps import Place
from tfdata_ext._order.walk import follow
from tfdata_ext._restart import job, model_state
from tfdata_ext._restart.backup import Backup
from tfdata_ext._restart.data_state import DataState, Position
from tfdata_ext._storage.location import is_path
from tfdata_ext._storage.numbered_files import NumberedFiles

__all__ = ["Resume"]


class Resume(keras.callbacks.Callback):
    """Lets a `fit` that was killed go on exactly as an unbroken one would have.

    With a `directory`, it keeps a backup there from the end of each epoch: of the model, the
    optimizer, and the place in the data. A `fit` that finds one goes on from it, or says what
    differs. A `fit` that finishes removes it. For more backups, `repeat()` the dataset and shorten
    the epochs with `steps_per_epoch`.

    Args:
        dataset: The one that `fit` is given. It is made of this package's sources, `pack` and
            `mix`, and then any of `map`, `batch`, `zip`, `prefetch`, `repeat` and `with_options`.
            For packing, `repeat()` goes before `pack`.
        directory: A path or URL that all processes of the job see. With None, nothing is stored,
            and the epoch's number, as from `initial_epoch`, says where the data goes on.
        new_data: If the data has changed, or how it is read, a pass that was under way begins
            anew. Otherwise that is a `ValueError`, but for other data between whole epochs.

    Raises:
        ValueError: The dataset cannot be followed exactly. From `fit`: the backup is damaged, is
            from a later release, or is of another job.

    Example:
        >>> import keras
        >>> from tfdata_ext.callbacks import Resume
        >>> table = {"x": np.ones((8, 1)), "y": np.ones(8)}
        >>> train = tfe.ArrowDataset(table, ("x", "y"), batch_size=4, shuffle=True)
        >>> model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
        >>> model.compile("sgd", "mse")
        >>> callbacks = [Resume(train, "backup")]
        >>> model.fit(train, epochs=2, callbacks=callbacks, shuffle=False, verbose=0).epoch
        [0, 1]
    """

    def __init__(
        self, dataset: tf.data.Dataset, directory: Any = None, *, new_data: bool = False
    ) -> None:
        super().__init__()
        if not isinstance(dataset, tf.data.Dataset):
            raise TypeError(
                f"dataset must be a tf.data.Dataset, got {type(dataset).__name__}. Pass the "
                "dataset itself, to fit too, and let fit distribute it."
            )
        if directory is not None and not is_path(directory):
            raise TypeError(f"directory must be a path or a URL, got {directory!r:.200}.")
        self._takes_new_data = checks.flag("new_data", new_data)
        self._files = None if directory is None else NumberedFiles.at(directory, "resume", "backup")
        self._dataset, self._pipeline = dataset, follow(dataset, "Resume")
        self._sources = sources_of(self._pipeline)
        self._check_seeds()
        # These three are of the current `fit`.
        self._position: Position | None = None
        self._restored_epochs: int | None = None
        self._places: list[Place] = []

    def _check_seeds(self) -> None:
        unseeded = [
            tf_private.kind_of(part)
            for part in tf_private.ancestors(self._dataset)
            if tf_private.is_unseeded(part)
        ]
        unseeded += [
            type(source.dataset).__name__
            for source in self._sources
            if source.reading.is_random and not (self._files or source.state.is_seed_repeatable)
        ]
        for kind in unseeded:
            name = "sample_from_datasets or random" if kind == "random" else kind
            raise ValueError(
                f"Resume needs the same order in each run, but {name} has no seed. Pass it seed=."
            )

    def on_train_begin(self, logs: Any = None) -> None:
        # A fit that stopped in mid-epoch leaves its iterator in a cycle of references. While that
        # lives it goes on prefetching, and holds its buffers.
        gc.collect()
        self._position, self._restored_epochs, self._is_first_epoch = None, None, True
        self._epoch_steps = self._checked_steps()
        if self._files:
            self._restore(self._files)

    def _checked_steps(self) -> int | None:
        """The batches that each epoch takes from one lasting iterator. None for whole passes."""
        # This is steps_per_epoch or, without it, the dataset's length if that is known.
        given, length = self.params["steps"], self._pipeline.length or 0
        steps = given and given + -given % self.model.steps_per_execution
        if not self._pipeline.is_endless and (given is None or given <= length <= steps):
            if self._dataset.options().experimental_warm_start:
                raise ValueError(
                    "With experimental_warm_start, the iterators that Keras makes ahead take "
                    "epochs too. Turn it off, or use repeat() and steps_per_epoch."
                )
            return None
        if given is None:
            raise ValueError("The dataset repeats for ever, so fit needs steps_per_epoch.")
        self._pipeline.check_no_obstacle("steps_per_epoch")
        self._check_lasts(steps * self.params["epochs"])
        for table in (own for source in self._sources for own in source.versions):
            if not (table.is_pinned or self._files):
                raise ValueError(
                    f"With steps_per_epoch and no directory, Resume could not tell if the "
                    f"{table.format} table {table.place} had changed. Give Resume a directory, or "
                    f"pin the version by passing {table.how_to_pin()}."
                )
        return steps

    def _check_lasts(self, steps: int) -> None:
        if not self._pipeline.is_endless and steps > (self._pipeline.length or 0):
            raise ValueError(
                f"With steps_per_epoch={self.params['steps']} the dataset may run out, and Resume "
                "cannot follow Keras from there. Add repeat(), or leave steps_per_epoch out. Give "
                "Resume the same dataset as fit."
            )

    def _restore(self, files: NumberedFiles) -> None:
        process = workers.process()[1]
        self._writes = process == 0
        if self._writes:
            files.check_writable()
        file = files.newest()
        backup = Backup.parse(files.read(file), file) if file else None
        own = [backup.epochs if backup else 0, *(source.state.seed for source in self._sources)]
        gathered = job.gather(self.model, own)
        if len(set(epochs := [numbers[0] for numbers in gathered])) > 1:
            raise ValueError(
                f"The job's processes find backups of {epochs} epochs in {files.folder}. One "
                "process writes it, and all must see it: use a shared folder or a store's URL."
            )
        self._data = DataState(self._pipeline, [numbers[1:] for numbers in gathered], process)
        if backup:
            self._go_on_from(backup, str(file))
        elif not self.model.built:
            # A restart reads a batch to build it, and each read moves TensorFlow's shuffle on.
            next(iter(self._dataset), None)

    def _go_on_from(self, backup: Backup, place: str) -> None:
        def refuse(difference: str, advice: str) -> None:
            raise ValueError(
                f"Resume cannot go on exactly from {place}: {difference}. {advice}, or choose "
                "another directory to train from the start."
            )

        model, epochs_left = self.model, self.params["epochs"] - backup.epochs
        if epochs_left < 0:
            refuse(f"it is of epoch {backup.epochs}", f"Raise epochs={self.params['epochs']}")
        position, differences = self._data.go_on(
            backup.data, self._epoch_steps is None, self._takes_new_data
        )
        if differences:
            advice = "Undo that, or pass new_data=True to begin the current pass anew"
            refuse("; ".join(differences), advice)
        self._check_lasts(position.steps + epochs_left * (self._epoch_steps or 0))
        model_state.build_like(model, backup.model, len(backup.arrays), self._dataset)
        if difference := model_state.difference(model, backup.model, backup.arrays):
            refuse(difference, "Make the model as it was")
        model_state.assign(model, backup.arrays)
        model_state.set_first_epoch(model, backup.epochs)
        self._position, self._restored_epochs = position, backup.epochs

    # Not earlier: another callback's on_train_begin may restore the epoch, and Keras may read a
    # batch before that.
    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._is_first_epoch:
            self._begin_at(epoch)
        if self._position and (self._is_first_epoch or self._epoch_steps is None):
            self._places = self._position.places(self._pipeline)
            for place in self._places:
                place.seek()
        self._is_first_epoch = False

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Again, since a later callback's on_epoch_begin may have read the data.
        while self._places:
            self._places.pop().seek()

    def _begin_at(self, epoch: int) -> None:
        if self._restored_epochs is None:
            steps = self._epoch_steps
            passes, skipped = (epoch, 0) if steps is None else (0, epoch * steps)
            self._position = Position(passes, skipped, [0] * len(self._sources))
            return self._warn_of_repeated_steps(epoch, steps or self._pipeline.length)
        model_state.set_first_epoch(self.model, None)
        if epoch != self._restored_epochs:
            raise ValueError(
                f"Resume has restored epoch {self._restored_epochs}, but fit begins with epoch "
                f"{epoch}. With a directory, Resume is the whole backup: drop BackupAndRestore."
            )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        assert self._position
        self._position = dataclasses.replace(
            self._position,
            passes=self._position.passes + (self._epoch_steps is None),
            steps=self._position.steps + (self._epoch_steps or 0),
        )
        # An epoch that was stopped may lack steps.
        if self._files and not self.model.stop_training:
            arrays = model_state.values(self.model)  # In all processes: they may have to talk.
            if self._writes:
                data, model = self._data.at(self._position), model_state.describe(self.model)
                self._files.add(epoch + 1, Backup(epoch + 1, data, model, arrays).pieces())

    def on_train_end(self, logs: Any = None) -> None:
        if self._restored_epochs is not None:
            model_state.set_first_epoch(self.model, None)
        if self._files and self._writes:
            self._files.clear()

    def _warn_of_repeated_steps(self, epoch: int, steps: int | None) -> None:
        # That is the only sign that BackupAndRestore has restored.
        if model_state.first_epoch(self.model) is None or (steps is None and epoch > 0):
            return
        done, expected = int(self.model.optimizer.iterations), epoch * (steps or 0)
        if done > expected:
            warn(
                f"The restored optimizer has taken {done} steps, but Keras goes on after {epoch} "
                f"epochs, which is step {expected}. If the backup is from the middle of an epoch, "
                "some batches are now trained on twice. For an exact restart, give Resume a "
                "directory, and shorten the epochs with repeat() and steps_per_epoch."
            )
