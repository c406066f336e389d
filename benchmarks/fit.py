"""What a user gains: a whole Keras `fit` of a small model, fed by each contender."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

from benchmarks import heavy, series, tables, text
from benchmarks.harness import REPEATS, Contender, Workload, compare

STEPS = 200
_SCALE = 0.2
_READY = "one ready batch repeated"


def _tabular_model() -> keras.Model:
    inputs = {f"f{i}": keras.Input((), name=f"f{i}") for i in range(16)}
    hidden = layers.Dense(64, activation="relu")(keras.ops.stack(list(inputs.values()), axis=1))
    return keras.Model(inputs, layers.Dense(1)(hidden))


def _window_model() -> keras.Model:
    return keras.Sequential(
        [layers.Flatten(), layers.Dense(16, activation="relu"), layers.Dense(1)]
    )


def _wide_model() -> keras.Model:
    return keras.Sequential([layers.Dense(16, activation="relu"), layers.Dense(1)])


def _wide_rows(folder: Path, scale: float) -> Workload:
    # At full size, or the table would fit the buffer and be decoded only once.
    workload = heavy.wide_stack(folder, scale / _SCALE)
    ready = tf.data.Dataset.from_tensors(next(iter(workload.contenders[0].subject)))
    workload.contenders.append(Contender(_READY, ready, "limit"))
    return workload


def _token_model() -> keras.Model:
    pooled = [layers.Embedding(30_004, 8), layers.GlobalAveragePooling1D()]
    return keras.Sequential([*pooled, layers.Dense(1)])


def _split_label(row: dict) -> tuple:
    return {name: value for name, value in row.items() if name != "label"}, row["label"]


def _predict_parity(ids: tf.Tensor) -> tuple:
    return ids, ids[:, 0] % 2


# For each workload: its data, its model, and how a batch becomes (inputs, labels).
FITS: dict[str, tuple[Callable[[Path, float], Workload], Callable[[], keras.Model], Callable]] = {
    "forecast": (series.forecast, _window_model, lambda *pair: pair),
    "tabular": (tables.tabular, _tabular_model, _split_label),
    "wide": (_wide_rows, _wide_model, lambda rows: (rows, rows[:, 0])),
    "tokens": (tables.tokens, _token_model, _predict_parity),
    "text": (text.text, _token_model, _predict_parity),
}


def _timed_fit(model: keras.Model, pairs: tf.data.Dataset, steps: int) -> Callable[[], float]:
    """The result gives the seconds from the call of `fit` to its last step, as `consume` does."""
    pairs, ends = pairs.prefetch(tf.data.AUTOTUNE).repeat(), []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))

    def fit(steps: int = steps) -> float:
        start = time.perf_counter()
        model.fit(pairs, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[clock])
        return ends[-1] - start

    model.compile("adam", "mse")
    fit(1)  # Traces the model.
    return fit


def measure_fit(name: str, folder: Path, scale: float) -> list[dict]:
    make_workload, make_model, to_pair = FITS[name]
    workload = make_workload(folder, scale * _SCALE)
    contenders = [own for own in workload.contenders if own.role != "limit" or own.name == _READY]
    steps = min(STEPS, workload.items // workload.batch_size)
    fits = [_timed_fit(make_model(), own.subject.map(to_pair), steps) for own in contenders]
    turns = [[fit() for fit in fits] for _ in range(REPEATS)]
    items = steps * workload.batch_size
    speeds = [items / statistics.median(own) for own in zip(*turns, strict=True)]
    return compare(f"fit: {name}", workload.unit, contenders, speeds)
