"""A job that `Resume` backs up, whose model notes each row that it trains on."""

import contextlib

import keras
import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tfdata_ext.callbacks import Resume

ROWS = 96


class Log(keras.Model):
    """Its weights are the rows that it has seen, in order."""

    def __init__(self, room=1024):
        super().__init__()
        counter = {"initializer": "zeros", "dtype": "int32", "trainable": False}
        self.count = self.add_weight(shape=(), **counter)
        self.log = self.add_weight(shape=(room,), **counter)
        self.scale = self.add_weight(shape=(), initializer="ones")
        self.compile(keras.optimizers.SGD(0.0), "mse", jit_compile=keras.backend.backend() == "jax")
        self.built = True

    def call(self, x, training=False):
        if training:
            places = self.count + keras.ops.arange(keras.ops.shape(x)[0])
            numbers = keras.ops.cast(x, "int32")
            self.log.assign(keras.ops.scatter_update(self.log, places[:, None], numbers))
            self.count.assign(self.count + keras.ops.shape(x)[0])
        return keras.ops.cast(x, "float32") * self.scale

    def seen(self):
        return self.log.numpy()[: int(self.count.numpy())].tolist()


def rows(source=None, **options):
    source = {"x": np.arange(ROWS)} if source is None else source
    options = {"batch_size": 16, "shuffle": True, "seed": 1, **options}
    return tfe.ArrowDataset(source, ("x", "x"), **options)


def stop_at(epoch):
    def stop(number, logs):
        if number == epoch:
            raise InterruptedError

    return keras.callbacks.LambdaCallback(on_epoch_begin=stop)


def run(train, directory, steps=None, stop=None, model=None, new_data=False, **options):
    """What a model has seen after three epochs, or when the epoch `stop` begins."""
    model = model or Log()
    callbacks = [Resume(train, directory, new_data=new_data), stop_at(stop)]
    options = {"epochs": 3, "callbacks": callbacks, "shuffle": False, "verbose": 0, **options}
    with contextlib.suppress(InterruptedError):
        model.fit(train, steps_per_epoch=steps, **options)
    return model.seen() if isinstance(model, Log) else model


def stream(dataset, batches):
    """The rows of so many batches."""
    return [int(x) for batch, _ in dataset.take(batches) for x in tf.reshape(batch, [-1])]
