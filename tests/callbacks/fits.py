"""Fits that a test can run in its own process, or in one with another back end."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tfdata_ext.callbacks import Resume

ROWS = 26
TABLE = {"x": np.arange(ROWS, dtype=np.float32)}
SHUFFLED = {"shuffle": True, "seed": 3}


class Recorder(keras.Model):
    """Each step adds its batch to a hash, so that the weights tell what was seen in what order."""

    def __init__(self, steps_per_execution=1):
        super().__init__()
        self.seen = self.add_weight(shape=(), initializer="zeros", dtype="int32", trainable=False)
        self.scale = self.add_weight(shape=(), initializer="ones")
        self.compile("sgd", "mse", steps_per_execution=steps_per_execution)
        self.built = True

    def call(self, x, training=False):
        if training:
            numbers = keras.ops.cast(x, "int32")
            batch = keras.ops.sum(keras.ops.cumsum(numbers * numbers + 1))
            self.seen.assign((self.seen * 31 + batch) % 1_000_003)
        return x * self.scale


def pairs(dataset):
    def pair(batch):
        x = tf.reshape(tf.cast(batch, tf.float32), [-1, 1])
        return x, x

    return dataset.map(pair, num_parallel_calls=2)


def rows(**options):
    return tfe.ArrowDataset(TABLE, "x", **{"batch_size": 4, **SHUFFLED, **options})


def lines(folder, **options):
    paths = [Path(folder, f"{part}.txt") for part in range(2)]
    for part, path in enumerate(paths):
        path.write_text("".join(f"{i} " * (1 + i % 3) + "\n" for i in range(part, ROWS, 2)))
    vocab = tfe.Vocab([str(i) for i in range(ROWS)])
    return tfe.TokenizedTextDataset(paths, vocab=vocab, **{"batch_size": 4, **SHUFFLED, **options})


def packed(folder):
    batches = lines(folder).repeat().apply(tfe.pack(5, split=False, open_rows=2)).batch(2, True)
    return pairs(batches.map(lambda batch: batch["values"]))


def series():
    return tfe.TimeseriesDataset(TABLE, "x", size=3, **SHUFFLED).batch(5)


def mapped(dataset):
    return dataset.map(lambda x: tf.cast([tf.reshape(x, [-1])[0]], tf.float32))


def zipped(*datasets):
    return pairs(tf.data.Dataset.zip(*datasets).map(lambda *parts: tf.concat(parts, 0)))


def mixture(folder):
    inputs = [mapped(rows(batch_size=None)), mapped(lines(folder, batch_size=None))]
    return pairs(tfe.mix(inputs, [3, 2], batch_size=4)).prefetch(3)


# A dataset from a folder, steps_per_epoch, and steps_per_execution.
CASES = {
    "whole epochs": (lambda _: pairs(rows()).prefetch(3), None, 1),
    "steps": (lambda _: pairs(rows()).repeat().prefetch(20), 5, 1),
    "rounded steps": (lambda _: pairs(rows(drop_remainder=True).repeat()), 5, 3),
    "packed": (packed, 7, 2),
    "executions": (lambda _: pairs(rows()), None, 3),
    "text": (lambda folder: pairs(lines(folder, pad=True)), None, 1),
    "text steps": (lambda folder: pairs(lines(folder, pad=True)).repeat(), 5, 1),
    "buckets": (lambda f: pairs(lines(f, pad=True, bucket_boundaries=[2], shard=(2, 0))), None, 1),
    "two passes": (lambda _: pairs(series()).repeat(2).with_options(tf.data.Options()), None, 1),
    "a shard": (lambda _: pairs(rows(shard=(2, 1))).repeat(), 3, 1),
    "enough passes": (lambda _: pairs(rows()).repeat(3), 5, 1),
    "steps of one pass": (lambda _: pairs(rows()).prefetch(2), 7, 1),
    "mixture": (mixture, 9, 1),
    "batch after map": (lambda _: pairs(mapped(rows(batch_size=None)).batch(4)).repeat(), 5, 1),
    "batch of text": (lambda f: pairs(lines(f, batch_size=None).padded_batch(4)).repeat(), 5, 1),
    "batch of passes": (lambda _: pairs(mapped(rows()).repeat(2).batch(3)), None, 1),
    "zip": (lambda _: zipped(rows(), rows(seed=4, batch_size=3)).repeat(), 5, 1),
    "zip with an endless one": (lambda _: zipped(rows(), rows(batch_size=3).repeat()), None, 1),
}


def fit(model, dataset, callbacks, steps=None, resumes=True, **options):
    model.fit(
        dataset,
        steps_per_epoch=steps,
        callbacks=[Resume(dataset), *callbacks] if resumes else callbacks,
        **{"epochs": 4, "shuffle": False, "verbose": 0, **options},
    )
    return int(model.seen.numpy())


def after_a_restart(case, folder, resumes=True):
    """What a model has seen at the end: of an unbroken fit, and of one from the third epoch on."""
    make, steps, steps_per_execution = CASES[case]
    model, hashes = Recorder(steps_per_execution), []
    record = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: hashes.append(int(model.seen.numpy()))
    )
    unbroken = fit(model, make(folder), [record], steps, resumes)
    assert len(set(hashes)) == 4
    model.seen.assign(hashes[1])
    return unbroken, fit(model, make(folder), [], steps, resumes, initial_epoch=2)


def at_step(epoch, step, action):
    """A callback that calls `action` after that step of that epoch."""
    begun = []
    return keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda number, _: begun.append(number),
        on_train_batch_end=lambda number, logs: (begun[-1], number) == (epoch, step) and action(),
    )


def regression(case, backup, callbacks=()):
    """The epochs that a real model trains, and its weights after them."""
    make, steps, _ = CASES[case]
    train = make(None)
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(3, "tanh"), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input([1]), *layers])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    history = model.fit(
        train,
        epochs=5,
        steps_per_epoch=steps,
        validation_data=pairs(rows(shuffle=False)),
        callbacks=[keras.callbacks.BackupAndRestore(backup), Resume(train), *callbacks],
        shuffle=False,
        verbose=0,
    )
    return history.epoch, [weight.tolist() for weight in model.get_weights()]
