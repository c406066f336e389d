"""With a directory, a restart goes on exactly, or says what differs."""

import contextlib
import json
import os
import resource
import shutil

import deltalake
import keras
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import tfdata_ext as tfe
from tests.callbacks import fits, stored_backup
from tests.callbacks.jobs import ROWS, Log, rows, run, stop_at, stream
from tests.callbacks.kills import check_kills
from tests.helpers import ROOT
from tests.table_files import numbers, write
from tfdata_ext._restart.backup import Backup
from tfdata_ext.callbacks import Resume

FIXTURE = ROOT / "tests" / "fixtures" / "backup-1"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def eager_log():
    """Quicker than tracing a step, for a few steps."""
    model = Log()
    model.run_eagerly = True
    return model


def quickly(*arguments, **options):
    return run(*arguments, model=eager_log(), **options)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_a_job_that_is_killed_at_random_moments_ends_the_same(backend, tmp_path):
    check_kills(tmp_path, tmp_path / "backup", 10, backend)
    assert os.listdir(tmp_path / "backup") == []


@pytest.mark.parametrize("steps", [None, 4])
def test_the_seed_is_stored_and_a_finished_fit_leaves_no_trace(steps, tmp_path):
    def train():
        return rows(seed=None).repeat(-1 if steps else 1)

    (tmp_path / "resume-notes.backup").write_text("mine")
    (tmp_path / "resume-7.backup.unfinished").write_text("left by a kill")
    begun, model = quickly(first := train(), tmp_path, steps, stop=2), eager_log()
    assert sorted(os.listdir(tmp_path)) == ["resume-2.backup", "resume-notes.backup"]
    first._input_dataset.seek()
    seen = run(train(), tmp_path, steps, model=model)
    assert seen[: len(begun)] == begun and seen == stream(first.repeat(), 3 * (steps or 6))
    assert contents(tmp_path) == {"resume-notes.backup": b"mine"}
    assert model.fit(rows().take(1), epochs=2, shuffle=False, verbose=0).epoch == [0, 1]


def test_a_kill_after_the_last_backup_trains_no_more(tmp_path):
    def stop(epoch, logs):
        if epoch == 2:
            raise InterruptedError

    train = rows().repeat()
    last = keras.callbacks.LambdaCallback(on_epoch_end=stop)
    seen, model = (
        quickly(train, tmp_path, 2, callbacks=[Resume(train, tmp_path), last]),
        eager_log(),
    )
    with pytest.raises(ValueError, match="it is of epoch 3"):
        quickly(train, tmp_path, 2, epochs=2)
    assert run(train, tmp_path, 2, model=model) == seen and os.listdir(tmp_path) == []
    assert model.fit(rows().take(1), epochs=2, shuffle=False, verbose=0).epoch == [0, 1]


def test_a_model_that_is_not_built_yet_with_dropout_and_loss_scaling(tmp_path):
    def weights(directory, stop=None):
        keras.utils.set_random_seed(0)
        dense = keras.layers.Dense(2, dtype="bfloat16")
        model = keras.Sequential([dense, keras.layers.Dropout(0.5), keras.layers.Dense(1)])
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.1, use_ema=True))
        model.compile(optimizer, "mse", run_eagerly=True)
        run(fits.pairs(fits.rows()).repeat(), directory, 1, stop, model)
        return [variable.numpy().tolist() for variable in model.variables + optimizer.variables]

    assert weights(tmp_path, stop=2) != weights(tmp_path) == weights(None)


def test_steps_per_epoch_may_change(tmp_path):
    quickly(rows().repeat(), tmp_path, 4, stop=1)
    assert quickly(rows().repeat(), tmp_path, 2) == stream(rows().repeat(), 8)


@pytest.fixture(scope="module")
def in_mid_pass(tmp_path_factory):
    """A backup from after 8 batches, so 2 into the second pass."""
    folder = tmp_path_factory.mktemp("backup")
    return folder, quickly(rows().repeat(), folder, 4, stop=2)


def with_one_other_row():
    values = np.arange(ROWS)
    values[40] = 0
    return rows({"x": values})


DIFFERENT = {
    "had 96 rows, and has 97": lambda: rows(numbers(97)),
    "the data has changed: in its": with_one_other_row,
    "the seed was 1, and is 2": lambda: rows(seed=2),
    "batch_size was 16, and is 8": lambda: rows(batch_size=8),
    "shuffle was True, and is False": lambda: rows(shuffle=False),
    "lanes was 1, and is 4": lambda: rows(lanes=4),
    r"workers \(shards\) was 1": lambda: rows(shard=(2, 0), batch_size=8),
    r"pipeline was repeat\(table\), and is repeat\(mix": lambda: tfe.mix([rows()]),
}


@pytest.mark.parametrize("message", DIFFERENT)
def test_what_differs_is_named_and_new_data_begins_the_pass_anew(message, in_mid_pass, tmp_path):
    folder, begun = shutil.copytree(in_mid_pass[0], tmp_path / "backup"), in_mid_pass[1]
    with pytest.raises(ValueError, match=f"{message}.*new_data=True"):
        quickly(DIFFERENT[message]().repeat(), folder, 4)
    assert contents(folder) == contents(in_mid_pass[0])

    list(second_pass := DIFFERENT[message]().take(7))
    if "mix" in message:
        list((second_pass := rows()).take(1))
    quickly(DIFFERENT[message]().repeat(), folder, 1, stop=3, new_data=True, epochs=4)
    seen = quickly(DIFFERENT[message]().repeat(), folder, 1, epochs=4)
    assert seen == begun + stream(second_pass, 2)


def test_the_same_data_goes_on_exactly_in_any_layout_and_with_new_data(in_mid_pass, tmp_path):
    folder = shutil.copytree(in_mid_pass[0], tmp_path / "backup")
    chunked = pa.Table.from_batches(numbers(ROWS).append_column("y", [[1] * ROWS]).to_batches(7))
    assert quickly(rows(chunked).repeat(), folder, 4, new_data=True) == stream(rows().repeat(), 12)


@pytest.mark.parametrize("steps", [None, 6])
def test_other_data_is_no_error_between_whole_epochs(steps, tmp_path):
    begun = quickly(rows().repeat(-1 if steps else 1), tmp_path, steps, stop=2)
    (more := rows(numbers(112))).seek(epoch=2)
    seen = quickly(rows(numbers(112)).repeat(-1 if steps else 1), tmp_path, steps)
    assert seen == begun + stream(more, steps or 7)


def text(folder, words):
    (folder / "lines").write_text("".join(f"{word}\n" for word in words * 9))
    lines = tfe.TokenizedTextDataset(folder / "lines", vocab=tfe.Vocab(["a", "b"]), batch_size=2)
    return lines.map(lambda ids: (ids.flat_values,) * 2)


def series(_, last):
    table = {"x": [*range(20), last]}
    windows = tfe.TimeseriesDataset(table, "x", "x", size=1, batch_size=2)
    return windows.map(lambda x, y: (x[:, 0],) * 2)


def filtered(folder, value):
    return rows(write(numbers(ROWS), folder / "file"), filter=pc.field("x") != value)


@pytest.mark.parametrize("make, old, new", [(text, "ab", "ba"), (series, 1, 2), (filtered, 1, 2)])
def test_each_source_knows_its_data(make, old, new, tmp_path):
    quickly(make(tmp_path, old).repeat(), tmp_path / "backup", 1, stop=1)
    with pytest.raises(ValueError, match="the data has changed"):
        quickly(make(tmp_path, new).repeat(), tmp_path / "backup", 1)
    seen = quickly(make(tmp_path, old).repeat(), tmp_path / "backup", 1)
    assert seen == stream(make(tmp_path, old), 3)


def test_a_delta_table_that_is_compacted_gives_the_version_to_pin(tmp_path):
    table, folder = tmp_path / "table", tmp_path / "backup"
    for first in range(0, ROWS, 32):
        deltalake.write_deltalake(table, numbers(32, first), mode="append")
    with pytest.raises(ValueError, match=r"no directory.*version=2"):
        quickly(rows(table).repeat(), None, 2)
    unbroken = quickly(rows(deltalake.DeltaTable(table)).repeat(), None, 2)
    quickly(rows(table).repeat(), folder, 2, stop=1)
    deltalake.DeltaTable(table).optimize.compact()
    with pytest.raises(ValueError, match=r"was at version 2.*DeltaTable\(.*version=2\)"):
        quickly(rows(table).repeat(), folder, 2)
    seen = quickly(rows(deltalake.DeltaTable(table, version=2)).repeat(), folder, 2)
    assert seen == unbroken and sorted(seen) == list(range(ROWS))


def shard(count, index=0, after_map=False, **options):
    options = {"shard": (count, index), **options}
    if after_map:
        single = rows(batch_size=None, **options).map(lambda *row: row)
        return single.batch(32 // count, drop_remainder=True).repeat()
    return rows(batch_size=32 // count, **{"drop_remainder": True, **options}).repeat()


@pytest.mark.parametrize("after_map", [False, True])
def test_another_number_of_workers_goes_on_with_the_same_steps(after_map, tmp_path):
    quickly(shard(4, 0, after_map), tmp_path, 1, stop=1)
    rest = quickly(shard(1, 0, after_map), tmp_path, 1)[8:]
    begun = [row for index in range(4) for row in stream(shard(4, index, after_map), 1)]
    assert sorted(begun + rest) == list(range(ROWS))


@pytest.mark.parametrize(
    "make",
    [
        lambda count: shard(count, shuffle=False),
        lambda count: shard(count, drop_remainder=False),
        lambda count: shard(count, lanes=8 * count),
        lambda count: rows(shard=(count, 0), drop_remainder=True).repeat(),
        lambda count: tfe.mix([shard(count)]),
    ],
)
def test_another_number_of_workers_is_refused_where_the_steps_would_differ(make, tmp_path):
    quickly(make(2), tmp_path, 1, stop=1)
    with pytest.raises(ValueError, match="number of workers"):
        quickly(make(1), tmp_path, 1)


def test_another_model_is_refused(in_mid_pass):
    other_optimizer, other_layers = Log(), Log()
    other_optimizer.compile("adam", "mse")
    other_layers.extra = keras.Variable(1.0)
    for model, message in [
        (Log(room=5), r"was int32 of shape \(1024,\), and is int32 of shape \(5,\)"),
        (other_optimizer, "the optimizer was SGD, and is Adam"),
        (other_layers, "had 3 variables, and has 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            run(rows().repeat(), in_mid_pass[0], 4, model=model)
        assert model.seen() == []


def test_a_damaged_or_newer_backup_is_refused_and_kept(in_mid_pass, tmp_path):
    ((name, whole),) = contents(in_mid_pass[0]).items()
    (tmp_path / "resume-1.backup").write_bytes(whole)
    newer = whole.replace(b"backup 1\n", b"backup 2\n")
    for data, message in [(b"", "damaged"), (whole[:-9], "damaged"), (newer, "Upgrade")]:
        (tmp_path / name).write_bytes(data)
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            quickly(rows().repeat(), tmp_path, 4, new_data=True)
        assert contents(tmp_path) == {name: data, "resume-1.backup": whole}
    for place in range(len(whole)):
        flipped = bytearray(whole)
        flipped[place] ^= 4
        for data in (flipped, whole[:place]):
            with pytest.raises(ValueError, match=r"is damaged|format version"):
                Backup.parse(data, name)


def test_a_full_disk_leaves_the_last_backup(in_mid_pass, tmp_path):
    folder = shutil.copytree(in_mid_pass[0], tmp_path / "backup")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    train, limited = rows().repeat(), (2000, limits[1])
    fill = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, limited)
    )
    try:
        with pytest.raises(OSError, match="too large"):
            quickly(train, None, 4, callbacks=[fill, Resume(train, folder)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(folder) == contents(in_mid_pass[0])


def test_only_the_first_process_writes(in_mid_pass, tmp_path, monkeypatch):
    folder = shutil.copytree(in_mid_pass[0], tmp_path / "backup")
    cluster = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}
    config = {"cluster": cluster, "task": {"type": "worker", "index": 1}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert quickly(rows().repeat(), folder, 4) == stream(rows().repeat(), 12)
    assert contents(folder) == contents(in_mid_pass[0])


def test_another_callback_that_restores_another_epoch_is_refused(in_mid_pass, tmp_path):
    train = rows().repeat()
    theirs = keras.callbacks.BackupAndRestore(tmp_path)
    quickly(train, None, 1, callbacks=[theirs, stop_at(1)])
    with pytest.raises(ValueError, match="drop BackupAndRestore"):
        quickly(train, None, 4, callbacks=[Resume(train, in_mid_pass[0]), theirs])


def test_wrong_arguments(tmp_path):
    for directory in ("", "hdfs://host/backup", "s3:/bucket/backup"):
        with pytest.raises(ValueError, match="cannot be written to"):
            Resume(rows(), directory)
    with pytest.raises(TypeError, match="a path or a URL, got 3"):
        Resume(rows(), 3)
    with pytest.raises(TypeError, match="new_data must be True or False"):
        Resume(rows(), tmp_path, new_data="yes")
    unseeded = tfe.ArrowDataset({"x": [[1]]}, "x").shuffle(2).repeat().apply(tfe.pack(2))
    with pytest.raises(ValueError, match="shuffle has no seed"):
        Resume(unseeded, tmp_path)


def test_a_stored_backup_goes_on(tmp_path):
    folder = shutil.copytree(FIXTURE, tmp_path / "stored")
    expected = json.loads((folder / "expected.json").read_text())
    assert stored_backup.job(folder) == expected and len(expected) == 72
    assert os.listdir(folder / "backup") == []


def weights_after(stops, make, folder):
    """`make` takes the number of the life, and gives a model and its data."""
    for life, stop in enumerate([*stops, None]):
        keras.utils.set_random_seed(1)
        model, train = make(life)
        model.compile("sgd", "mse", run_eagerly=True)
        callbacks = [Resume(train, folder), *([stop_at(stop)] if stop else [])]
        with pytest.raises(InterruptedError) if stop else contextlib.nullcontext():
            model.fit(
                train, epochs=3, steps_per_epoch=2, shuffle=False, verbose=0, callbacks=callbacks
            )
    return [weight.tolist() for weight in model.get_weights()]


def test_a_normalization_goes_on_with_its_stored_statistics(tmp_path):
    x = np.arange(8, dtype=np.float32)

    def make(life):
        scale = keras.layers.Normalization()
        scale.adapt(x[:, None] + life)
        model = keras.Sequential([keras.Input([1]), scale, keras.layers.Dense(1)])
        return model, tfe.ArrowDataset({"x": x}, (tfe.Stack(["x"]), "x"), batch_size=4).repeat()

    assert weights_after([2], make, tmp_path) == weights_after([], make, tmp_path)


def test_building_the_model_at_a_restart_moves_no_shuffle(tmp_path):
    def make(life):
        lists = tfe.ArrowDataset({"ids": [[i, i] for i in range(20)]}, "ids").repeat()
        packed = lists.shuffle(10, seed=1).apply(tfe.pack(4)).batch(2, drop_remainder=True)
        model = keras.Sequential([keras.layers.Embedding(20, 1)])
        return model, packed.map(lambda row: (row["values"], row["values"]))

    assert weights_after([2], make, tmp_path) == weights_after([], make, tmp_path)
