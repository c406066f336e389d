"""Kills a job again and again, and lets it finish.

Each life is forked from a process that has only imported the libraries, and so holds none of
their threads. That saves most of the time that a start takes.
"""

import hashlib
import json
import os
import random
import signal
import time
import traceback

import keras
import numpy as np

import tfdata_ext as tfe
from tests.helpers import run_python
from tests.table_files import write
from tfdata_ext.callbacks import Resume

STEPS = 5


def job(folder, backup, epochs, report):
    def source(name, **options):
        return tfe.ArrowDataset(folder / name, (tfe.Stack(["x"]), "y"), shuffle=True, **options)

    train = tfe.mix([source("a", seed=1), source("b", seed=2)], [0.7, 0.3], batch_size=8).prefetch(
        2
    )
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(0.3), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input([1]), *layers])
    # So that a backup takes long enough to be hit.
    model.add_weight(shape=(1 << 20,), initializer="zeros", trainable=False)
    model.compile(keras.optimizers.SGD(0.05, momentum=0.9), "mse", jit_compile=False)
    before = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_, **__: report("step"),
        on_epoch_end=lambda *_, **__: report("backup"),
    )
    after = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_, **__: report("stored"))
    callbacks = [before, Resume(train, backup), after]
    history = model.fit(
        train, epochs=epochs, steps_per_epoch=STEPS, callbacks=callbacks, shuffle=False, verbose=0
    )
    weights = hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights()))
    report(json.dumps({"weights": weights.hexdigest(), "epochs": len(history.epoch)}))


def life(*arguments, kill_after=None, delay=0):
    """Whether it was killed, and its last report. `kill_after` is a report and its count."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            job(*arguments, lambda line: os.write(writing, f"{line}\n".encode()))
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    lines = []
    with open(reading) as reports:
        for line in reports:
            lines.append(line.strip())
            if (lines[-1], lines.count(lines[-1])) == kill_after:
                time.sleep(delay)
                os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), status
    return status != 0, lines[-1]


def main(folder, backup, kills):
    rng, epochs = random.Random(kills), 3 * kills + 20
    unbroken = json.loads(life(folder, folder / "unbroken", epochs)[1])
    moments = []
    while len(moments) < kills or moments.count("backup") < 2:
        moment = ("backup", rng.randint(1, 3)) if len(moments) % 2 else ("step", rng.randint(1, 14))
        delay = rng.uniform(0, 0.012)
        was_killed, last = life(folder, backup, epochs, kill_after=moment, delay=delay)
        moments += [last] * was_killed
    print(json.dumps([unbroken, json.loads(life(folder, backup, epochs)[1]), moments]))


def check_kills(folder, backup, kills, backend):
    for name, rows in (("a", 100), ("b", 17)):
        x = np.random.default_rng(rows).random(rows)
        write({"x": x, "y": x * rows / 100}, folder / name, block_rows=30)
    code = """
        import pathlib, sys
        from tests.callbacks import kills
        kills.main(pathlib.Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    """
    printed = run_python(code, folder, backup, kills, KERAS_BACKEND=backend, JAX_PLATFORMS="cpu")
    unbroken, restarted, moments = json.loads(printed)
    assert restarted["weights"] == unbroken["weights"]
    assert restarted["epochs"] < unbroken["epochs"], moments
