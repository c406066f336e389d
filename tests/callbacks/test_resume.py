"""A fit that restarts sees the batches of an unbroken one."""

import contextlib
import gc
import json
import signal
import subprocess
import threading
import time
import warnings

import keras
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.callbacks import fits
from tests.callbacks.fits import Recorder, fit, pairs, rows
from tests.helpers import child_environment, python_command, run_python
from tfdata_ext.callbacks import Resume


@pytest.mark.parametrize("case", fits.CASES)
def test_initial_epoch(case, tmp_path):
    unbroken, restarted = fits.after_a_restart(case, tmp_path)
    assert restarted == unbroken


@pytest.mark.parametrize("case", ["whole epochs", "steps"])
def test_it_mends_a_restart_and_changes_no_unbroken_fit(case, tmp_path):
    unbroken, restarted = fits.after_a_restart(case, tmp_path, resumes=False)
    make, steps, _ = fits.CASES[case]
    assert restarted != unbroken == fit(Recorder(), make(tmp_path), [], steps)


# One fit runs within a step of the other, so that one signal finds both in their third epoch.
KILLED = """
    import os, signal, sys
    from tests.callbacks.fits import at_step, regression

    def run(case, action):
        regression(case, f"{sys.argv[1]}/{case}", [at_step(2, 2, action)])

    run("whole epochs", lambda: run("steps", lambda: os.kill(os.getpid(), signal.SIGKILL)))
"""
RESTARTED = """
    import json, sys
    from tests.callbacks.fits import after_a_restart, keras, regression

    folder, backend, *others = sys.argv[1:]
    assert keras.backend.backend() == backend
    for case in others:
        unbroken, restarted = after_a_restart(case, folder)
        assert restarted == unbroken, case
    for case in ("whole epochs", "steps"):
        print(json.dumps([regression(case, f"{folder}/{name}") for name in (case, "unbroken")]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend, others", [("tensorflow", []), ("jax", ["rounded steps", "packed", "executions"])]
)
def test_a_killed_fit_ends_with_the_same_weights(backend, others, tmp_path):
    variables = {"KERAS_BACKEND": backend, "JAX_PLATFORMS": "cpu"}
    killed = subprocess.run(python_command(KILLED, tmp_path), env=child_environment(**variables))
    assert killed.returncode == -signal.SIGKILL
    variables["PYTHONWARNINGS"] = "error:The restored optimizer"
    whole, steps = run_python(RESTARTED, tmp_path, backend, *others, **variables).splitlines()
    for restarted, unbroken in map(json.loads, (whole, steps)):
        assert restarted == [[2, 3, 4], unbroken[1]]


@pytest.mark.slow
def test_under_a_mirrored_strategy_and_with_no_import_by_the_package(tmp_path):
    code = """
        import sys
        import tensorflow as tf
        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        import tfdata_ext
        assert "tfdata_ext.callbacks" not in sys.modules
        from tests.callbacks.fits import fit, keras, pairs, rows, Resume

        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
            model.compile(keras.optimizers.SGD(0.0), "mse")
        for initial_epoch in (0, 2):
            train = pairs(rows(drop_remainder=True)).repeat()
            history = model.fit(
                train, epochs=4, steps_per_epoch=2, initial_epoch=initial_epoch, verbose=0,
                callbacks=[Resume(train)],
            )
            print(*history.history["loss"])
    """
    unbroken, restarted = (line.split() for line in run_python(code).splitlines())
    assert len(set(unbroken)) == 4 and restarted == unbroken[2:]


def test_validation_on_the_training_source_takes_none_of_its_whole_epochs():
    model, train = Recorder(), pairs(rows())
    plain = fit(model, train, [])
    model.seen.assign(0)
    assert fit(model, train, [], validation_data=train) == plain


@pytest.mark.parametrize("case", ["steps", "packed", "text steps", "mixture", "whole epochs"])
def test_other_readers_do_not_move_the_place(case, tmp_path):
    make, steps, _ = fits.CASES[case]
    plain, train = fit(Recorder(), make(tmp_path), [], steps), make(tmp_path)
    peek = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: next(iter(train)))
    assert fit(Recorder(), train, [peek], steps, validation_data=train.take(2)) == plain


def test_a_seed_that_a_restart_derives_again_is_accepted():
    def seen(**options):
        keras.utils.set_random_seed(7)
        return fit(Recorder(), pairs(rows(seed=None)), [], **options)

    assert seen() == seen() != seen(epochs=3)


def test_a_backup_in_mid_epoch_starts_that_epoch_again_and_warns(tmp_path):
    def interrupt():
        raise InterruptedError

    def run(*others):
        model, begun = Recorder(), []
        backup = keras.callbacks.BackupAndRestore(tmp_path / "backup", save_freq=2)
        record = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, _: begun.append((epoch, int(model.seen.numpy())))
        )
        with contextlib.suppress(InterruptedError):
            fit(model, pairs(rows()).repeat(), [backup, record, *others], steps=5)
        return model, *begun[0]

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The restored optimizer")
        run(fits.at_step(2, 2, interrupt))
    with pytest.warns(UserWarning, match="taken 12 steps, but Keras goes on after 2 epochs"):
        model, epoch, seen = run(fits.at_step(2, 4, interrupt))
    other = Recorder()
    other.seen.assign(seen)
    expected = fit(other, pairs(rows()).repeat(), [], steps=5, initial_epoch=2, epochs=3)
    assert (epoch, int(model.seen.numpy())) == (2, expected)
    with pytest.warns(UserWarning, match="taken 16 steps, but Keras goes on after 0 epochs"):
        run()


def test_a_fit_that_was_interrupted_in_this_process_takes_no_more_epochs():
    is_slow = threading.Event()

    def wait(batch):
        time.sleep(0.02 * is_slow.is_set())
        return batch

    def interrupt():
        raise InterruptedError

    model, endless = Recorder(), rows(batch_size=13).repeat()
    train = pairs(endless.map(lambda x: tf.numpy_function(wait, [x], x.dtype))).prefetch(1000)
    unbroken = fit(model, train, [], steps=3)
    is_slow.set()  # The buffer is then still being filled during the next fit.
    gc.disable()
    try:
        with contextlib.suppress(InterruptedError):
            fit(model, train, [fits.at_step(0, 1, interrupt)], steps=3)
        model.seen.assign(0)
        assert fit(model, train, [], steps=3) == unbroken
    finally:
        gc.enable()


def options(**values):
    made = tf.data.Options()
    for name, value in values.items():
        setattr(made, name, value)
    return made


def interleaved(**arguments):
    mixed = sequences().repeat().interleave(tf.data.Dataset.from_tensors, 2, **arguments)
    return mixed.apply(tfe.pack(2))


def test_a_step_that_may_change_the_order_is_refused():
    unordered = options(deterministic=False)
    nested = (
        sequences()
        .repeat()
        .flat_map(lambda ids: tf.data.Dataset.from_tensors(ids).map(tf.abs, 2, False))
    )
    for dataset in (
        rows().map(tf.abs, 2, False),
        pairs(rows()).with_options(unordered),
        rows().map(tf.abs).batch(2, num_parallel_calls=2, deterministic=False),
        interleaved(num_parallel_calls=2, deterministic=False),
        interleaved(num_parallel_calls=2).with_options(unordered),
        nested.apply(tfe.pack(2)),
    ):
        with pytest.raises(ValueError, match="deterministic=False"):
            Resume(dataset)
    Resume(pairs(rows()))
    Resume(interleaved(num_parallel_calls=2))
    Resume(rows().map(tf.abs).map(tf.abs, 2, True).with_options(unordered))


def test_a_warm_start_needs_steps():
    def warm():
        return pairs(rows()).prefetch(2).with_options(options(experimental_warm_start=True))

    with pytest.raises(ValueError, match="experimental_warm_start"):
        fit(Recorder(), warm(), [])
    plain = fit(Recorder(), pairs(rows()).repeat(), [], steps=5, initial_epoch=2)
    assert fit(Recorder(), warm().repeat(), [], steps=5, initial_epoch=2) == plain


def packed_mix(source, **options):
    return tf.data.Dataset.sample_from_datasets([source(), source()], **options).apply(tfe.pack(2))


def sequences(**options):
    return tfe.ArrowDataset({"ids": [[1], [2, 3]]}, "ids", **options)


REFUSED = {
    "follow filter": lambda: rows().filter(lambda _: True).prefetch(1),
    "follow unbatch": lambda: rows().unbatch().batch(2),
    "repeat with a count": lambda: rows().repeat(2).batch(2).repeat(),
    "ends with one that does not": lambda: tf.data.Dataset.zip(rows(), rows().repeat()).repeat(),
    "read in two places": lambda: tf.data.Dataset.zip(same := rows(), same.map(tf.abs)),
    "follow shuffle": lambda: rows().shuffle(2, seed=1),
    "follow range": lambda: tf.data.Dataset.range(3).repeat(),
    "follow SlidingWindowDataset": lambda: rows().apply(tfe.sliding_window(2)),
    "ArrowDataset has no seed": lambda: pairs(rows(seed=None)),
    "has no seed": lambda: sequences(shuffle=True).repeat().apply(tfe.pack(2)),
    "shuffle has no seed": lambda: sequences().shuffle(2).repeat().apply(tfe.pack(2)),
    "sample_from_datasets or random has no": lambda: packed_mix(lambda: sequences().repeat()),
    "needs repeat": lambda: packed_mix(sequences, seed=1),
    "can vary": lambda: sequences().repeat().take(9).apply(tfe.pack(2)),
    "before pack": lambda: sequences().apply(tfe.pack(2)).batch(2),
    "none after it": lambda: sequences().apply(tfe.pack(2)).repeat(),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_followed_is_refused(message):
    tf.random.set_seed(None)  # It would seed TensorFlow's own datasets.
    with pytest.raises(ValueError, match=message):
        Resume(REFUSED[message]())


def test_anything_seeded_may_come_before_pack():
    endless = sequences(batch_size=2).repeat().unbatch().shuffle(2, seed=0)
    assert isinstance(Resume(endless.apply(tfe.pack(2))), keras.callbacks.Callback)
    Resume(packed_mix(lambda: sequences().repeat().filter(lambda _: True), seed=1))
    with pytest.raises(TypeError, match="got list"):
        Resume([1])


@pytest.mark.parametrize(
    "make, steps, message",
    [
        (lambda _: rows(), 5, "steps_per_epoch=5 the dataset may run out"),
        (lambda _: rows(), 10, "same dataset as fit"),
        (lambda folder: fits.lines(folder, pad=True), 2, "may run out"),
        (lambda _: rows().repeat(), None, "needs steps_per_epoch"),
    ],
)
def test_steps_that_do_not_fit_the_dataset_are_refused(make, steps, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fit(Recorder(), pairs(make(tmp_path)), [], steps)
