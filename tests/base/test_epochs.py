"""Which epoch is read: after a restore, a dispatcher's restart, and under each kind of seed."""

import collections
import gc
import threading
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism

import tfdata_ext as tfe
from tests.helpers import elements, plain, with_symbolic_checkpoints
from tests.pipelines import COUNT, SOURCES, batches, make
from tests.table_files import numbers, write

Dataset = tf.data.Dataset
USES = {
    "zip": lambda s: Dataset.zip(s.repeat().batch(2), s.repeat()),
    "zip, the other way": lambda s: Dataset.zip(s.repeat(), s.repeat().batch(3), s.repeat()),
    "choose": lambda s: Dataset.choose_from_datasets(
        [s.repeat(), s.repeat()], Dataset.from_tensor_slices(np.array([0, 0, 0, 1])).repeat()
    ),
}


@pytest.mark.parametrize("kind", ["memory", "text"])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("wrap", [lambda dataset: dataset, with_symbolic_checkpoints])
def test_a_source_that_is_used_twice(folder, tmp_path, kind, use, wrap):
    def new_iterator():
        return iter(wrap(USES[use](batches(kind, folder, 8, shuffle=True, seed=1)).take(16)))

    running, restored, expected, paths = new_iterator(), new_iterator(), [], []
    for step in range(16):
        paths.append(tf.train.Checkpoint(it=running).write(tmp_path / str(step)))
        expected.append(plain(next(running)))
    for step in (7, 2, 5, 4, 0):  # Into one iterator, so that it must also go back.
        for path in (paths[-1], paths[step]):
            tf.train.Checkpoint(it=restored).read(path)
        assert elements(restored) == expected[step:], step


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["memory", "parquet", "text"])
def test_a_dispatcher_restarts_in_the_second_epoch(tmp_path, kind, service):
    count, options = 4000, {"batch_size": 10, "shuffle": True, "seed": 1}
    if kind == "text":
        for part, lines in enumerate(np.array_split(np.arange(count), 40)):
            (tmp_path / f"{part}.txt").write_text("".join(f"{line}\n" for line in lines))
        lines = tfe.TokenizedTextDataset(
            tmp_path / "*.txt", shuffle_buffer_size=5, pad=True, **options
        )
        rows = lines.map(lambda batch: tf.strings.to_number(batch[:, 0], tf.int64))
    else:
        rows = tfe.ArrowDataset(write(numbers(count), tmp_path / "a", kind, 100), "x", **options)
    config = service.DispatcherConfig(work_dir=str(tmp_path / "journal"), fault_tolerant_mode=True)
    dispatcher = service.DispatchServer(config)
    address = dispatcher.target.split("://")[1]
    worker = service.WorkerServer(
        service.WorkerConfig(address, "localhost:%port%", heartbeat_interval_ms=100)
    )
    distribute = service.distribute(
        service.ShardingPolicy.DYNAMIC, dispatcher.target, max_outstanding_requests=1
    )
    iterator = rows.repeat(3).apply(distribute).as_numpy_iterator()
    seen = [next(iterator) for _ in range(550)]
    dispatcher._stop()
    dispatcher = service.DispatchServer(config._replace(port=int(address.split(":")[1])))
    first, second, third = np.split(np.concatenate([*seen, *iterator]), 3)
    worker._stop()
    for epoch in (first, second, third):
        assert collections.Counter(epoch.tolist()) == collections.Counter(range(count))
    assert first.tolist() != second.tolist() != third.tolist()


@pytest.mark.parametrize("kind", ["memory", "timeseries", "text"])
def test_a_graphs_seed_fixes_the_order(folder, kind):
    def order(seed):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.compat.v1.set_random_seed(seed)
            return session.run(
                batches(kind, folder, COUNT, shuffle=True).get_single_element()
            ).tolist()

    assert order(1) == order(1) != order(2)


@pytest.mark.parametrize("kind", ["memory", "timeseries", "text"])
def test_op_determinism_asks_for_a_seed(folder, request, kind):
    request.addfinalizer(disable_op_determinism)
    tf.config.experimental.enable_op_determinism()
    with pytest.raises(ValueError, match="Pass seed="):
        make(kind, folder, batch_size=2, shuffle=True)
    make(kind, folder, batch_size=2, shuffle=True, seed=1)
    make(kind, folder, batch_size=2)


@pytest.mark.parametrize("kind", [*SOURCES, "fused"])
def test_keras_splits_a_batched_source_by_rows(folder, kind):
    dataset = (
        make("memory", folder).batch(5) if kind == "fused" else make(kind, folder, batch_size=5)
    )
    left, right = keras.utils.split_dataset(dataset, left_size=0.75)
    assert [len(batch) for batch in left] == [5, 5, 5, 3] and [len(batch) for batch in right] == [
        5,
        1,
    ]


def test_tables_are_released_while_the_main_thread_is_blocked():
    released, outcome = threading.Event(), []

    def read_and_drop():
        values = np.arange(1000)
        weakref.finalize(values, released.set)
        assert len(list(tfe.ArrowDataset({"x": values}, batch_size=500))) == 2
        del values
        gc.collect()
        outcome.append(released.wait(10))

    thread = threading.Thread(target=read_and_drop)
    thread.start()
    thread.join()
    assert outcome == [True]
