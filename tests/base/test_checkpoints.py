"""Iterator checkpoints of every dataset."""

import json
import shutil
import signal
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import (
    check_checkpoints,
    child_environment,
    elements,
    outcomes,
    python_command,
    with_symbolic_checkpoints,
)
from tests.pipelines import COUNT, KINDS, SOURCES, batches, make
from tests.table_files import damage_row_group, numbers, write


def save(iterator, path):
    return tf.train.Checkpoint(it=iterator).write(str(path))


def restore(dataset, path):
    iterator = iter(dataset)
    tf.train.Checkpoint(it=iterator).read(path).assert_consumed()
    return iterator


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_position(folder, kind, shuffle, symbolic):
    check_checkpoints(lambda: make(kind, folder, batch_size=7, shuffle=shuffle).repeat(2), symbolic)


@pytest.mark.parametrize("kind", SOURCES)
def test_symbolic_checkpoints_after_skip_and_prefetch(folder, kind):
    check_checkpoints(
        lambda: make(kind, folder, batch_size=5, shuffle=True).skip(2).prefetch(2), symbolic=True
    )


@pytest.mark.parametrize("kind", SOURCES)
def test_later_epochs_follow_on(folder, tmp_path, kind):
    first, second = (batches(kind, folder, shuffle=True) for _ in range(2))
    elements(first)
    iterator = iter(first)
    next(iterator)
    restored = restore(second, save(iterator, tmp_path / "c"))
    assert elements(restored) == elements(iterator)
    assert elements(second) == elements(first)


def test_a_checkpoint_is_a_few_numbers_and_restores_without_decoding(tmp_path):
    path = write(numbers(300_000), tmp_path / "a", block_rows=100_000)
    damage_row_group(path, 0)
    dataset = tfe.ArrowDataset(path, "x", batch_size=50_000)
    iterator = iter(with_symbolic_checkpoints(dataset.skip(4)))
    next(iterator)
    saved = save(iterator, tmp_path / "c")
    assert sum(file.stat().st_size for file in tmp_path.glob("c.*")) < 10_000
    restored = restore(with_symbolic_checkpoints(dataset.skip(4)), saved)
    assert outcomes(restored) == [list(range(250_000, 300_000))]


def test_damage_is_not_reported_again_after_a_restore(tmp_path):
    path = write(numbers(30), tmp_path / "a", block_rows=10)
    damage_row_group(path, 1)
    dataset = tfe.ArrowDataset(path, "x", batch_size=15)
    iterator = iter(dataset)
    with pytest.raises(tf.errors.DataLossError):
        next(iterator)
    assert outcomes(restore(dataset, save(iterator, tmp_path / "c"))) == outcomes(iterator) != []


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize(
    "change", [{"batch_size": 6}, {"shuffle": False}, {"seed": 2}, {"shard": (2, 0)}], ids=str
)
def test_other_arguments_are_refused(folder, tmp_path, kind, change):
    options = {"batch_size": 5, "shuffle": True, "seed": 1}
    saved = save(iter(make(kind, folder, **options)), tmp_path / "c")
    with pytest.raises(tf.errors.FailedPreconditionError, match="other data or other arguments"):
        restore(make(kind, folder, **{**options, **change}), saved)


def test_other_data_is_refused(tmp_path):
    for make_dataset in (
        lambda first: tfe.ArrowDataset(numbers(1000, first)),
        lambda first: tfe.ArrowDataset(write(numbers(1000, first), tmp_path / str(first))),
        lambda first: tfe.TimeseriesDataset(numbers(1000, first), size=3),
    ):
        saved = save(iter(make_dataset(0)), tmp_path / "c")
        with pytest.raises(tf.errors.FailedPreconditionError, match="other data"):
            restore(make_dataset(1), saved)


@pytest.mark.parametrize("kind", ["ipc", "parquet", "text"])
def test_moved_files_are_the_same_data(folder, tmp_path, kind):
    iterator = iter(batches(kind, folder, shuffle=True))
    next(iterator)
    moved = shutil.copytree(folder, tmp_path / "moved", copy_function=shutil.copy)
    restored = restore(batches(kind, moved, shuffle=True), save(iterator, tmp_path / "c"))
    assert elements(restored) == elements(iterator)


TRAINING = """
    import json, sys
    import tensorflow as tf
    from tests.pipelines import SOURCES, batches

    folder, checkpoints, stop_at = sys.argv[1], sys.argv[2], int(sys.argv[3])
    parts = {kind: batches(kind, folder, batch_size=4, shuffle=True) for kind in SOURCES}
    iterator = iter(tf.data.Dataset.zip(parts).repeat(2).prefetch(2))
    weight = tf.Variable(0.0)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(it=iterator, w=weight), checkpoints, 1)
    manager.restore_or_initialize()
    for step, batch in enumerate(iterator):
        weight.assign_add(tf.cast(tf.reduce_sum(batch["parquet"]), tf.float32))
        manager.save()
        numbers = {kind: values.numpy().tolist() for kind, values in batch.items()}
        print(json.dumps({**numbers, "weight": float(weight)}), flush=True)
        if step == stop_at:
            input()
"""


def test_a_killed_run_resumes_with_exactly_the_remaining_batches(folder, tmp_path):
    def start(stop_at):
        command = python_command(TRAINING, folder, tmp_path, stop_at)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, env=child_environment(), **pipes)

    with start(stop_at=2) as killed:
        steps = [json.loads(killed.stdout.readline()) for _ in range(3)]
        killed.kill()
    with start(stop_at=-1) as resumed:
        steps += map(json.loads, resumed.stdout)
    assert (killed.returncode, resumed.returncode) == (-signal.SIGKILL, 0)
    assert steps[-1]["weight"] == 2 * sum(range(COUNT))
    for kind in SOURCES:
        first, second = np.reshape([step[kind] for step in steps], (2, COUNT)).tolist()
        assert sorted(first) == sorted(second) == list(range(COUNT)) and first != second
