"""Outages, objects that change, and leaving with requests under way."""

import itertools
import re
import signal
import subprocess
import threading
import time

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.base.test_scale_out import running
from tests.helpers import child_environment, elements, python_command
from tests.storage.helpers import (
    PATIENCE,
    SOON,
    ipc,
    numbered,
    parquet,
    stream,
    unbuffered,
    until_raises,
    values,
)
from tests.storage.proxy import Proxy

pytestmark = pytest.mark.slow

ROWS, BLOCK_ROWS, BUFFER_BYTES = 4000, 100, 30_000


def lines(count=ROWS, filler="x"):
    return "".join(f"{i} {filler * 500}\n" for i in range(count)).encode()


def numbers_in(place, kind):
    """A dataset of the numbers up to ROWS, which takes many requests to read."""
    if kind == "text":
        dataset = tfe.TokenizedTextDataset(place.put("a", lines()), batch_size=50, pad=True)
        return dataset.map(lambda rows: tf.strings.to_number(rows[:, 0], tf.int64))
    write_bytes = {"parquet": parquet, "ipc": ipc, "stream": stream}[kind]
    url = place.put("a", write_bytes(numbered(0, ROWS), BLOCK_ROWS))
    # Rows that fit the buffer would be kept, and a later epoch would ask for nothing.
    return tfe.ArrowDataset(url, "id", batch_size=50, shuffle_buffer_bytes=BUFFER_BYTES)


def fail_every(proxy, period, faults=(503, "cut", "drop", 500)):
    counter, faults = itertools.count(1), itertools.cycle(faults)
    proxy.fault = lambda request: None if next(counter) % period else next(faults)


def test_a_model_trains_while_one_request_in_ten_fails(s3):
    for i in range(8):
        s3.put(f"{i}.parquet", parquet(numbered(500 * i, 500 * i + 500), BLOCK_ROWS))
    fail_every(s3.proxy, 10)
    counts, epochs = tf.Variable(np.zeros(ROWS, np.int64)), []

    class Counting(keras.Model):
        def call(self, ids):
            counts.scatter_nd_add(ids[:, None], tf.ones_like(ids))
            return self.dense(tf.cast(ids[:, None], tf.float32) / ROWS)

    def end_epoch(epoch, logs):
        epochs.append(counts.numpy())
        counts.assign(tf.zeros_like(counts))

    model = Counting()
    model.dense = keras.layers.Dense(1)
    model(tf.zeros([1], tf.int64))
    counts.assign(tf.zeros_like(counts))
    model.compile("sgd", "mse", jit_compile=False)
    dataset = tfe.ArrowDataset(
        s3.url(), "id", batch_size=100, shuffle=True, shuffle_buffer_bytes=BUFFER_BYTES
    )
    losses = model.fit(
        dataset.map(lambda ids: (ids, ids / ROWS + 3)),
        epochs=3,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)],
    ).history["loss"]
    assert np.array_equal(epochs, np.ones((3, ROWS))) and losses[-1] < losses[0]
    assert len(s3.proxy.requests) > 250


@pytest.mark.parametrize("kind", ["parquet", "text"])
def test_failed_requests_are_retried(place, kind):
    fail_every(place.proxy, 7 if kind == "text" else 29)
    assert values(numbers_in(place, kind)) == list(range(ROWS))


def test_requests_that_hang_are_retried_and_time_out_together(place):
    table = pa.table({f"f{i}": np.arange(ROWS) for i in range(12)})
    dataset = tfe.ArrowDataset(place.put("a", parquet(table)), table.column_names[::2])
    place.proxy.fault = lambda request: "stall" if time.monotonic() < start + 2 else None
    start = time.monotonic()
    assert elements(dataset.map(lambda row: row["f10"])) == list(range(ROWS))
    # One after another, the six would take over a minute.
    assert time.monotonic() - start < 3 * SOON


def test_the_server_stops_and_starts_in_mid_epoch(minio, monkeypatch):
    monkeypatch.setenv(PATIENCE, "0.3")
    minio.put("restart/a.parquet", parquet(numbered(0, ROWS), BLOCK_ROWS))
    table = tfe.ArrowDataset(minio.url("restart/a.parquet"), "id", batch_size=70)
    iterator = iter(unbuffered(table))
    seen = next(iterator).numpy().tolist()
    minio.stop()
    try:
        for _ in range(2):
            seen += until_raises(
                iterator, tf.errors.UnavailableError, "restart/a.*Check the network"
            )
        monkeypatch.delenv(PATIENCE)
    finally:
        minio.start()
    assert seen + values(iterator) == list(range(ROWS))


def fail_all_but_the_start(proxy, fault):
    """For text, all of which would soon be read ahead. Gives an event that a failure sets."""
    failed = threading.Event()

    def answer(request):
        if request.method == "GET" and not re.search(rb"bytes=[04]-", request.head):
            failed.set()
            return fault

    proxy.fault = answer
    return failed


@pytest.mark.parametrize("kind", ["parquet", "ipc", "stream", "text"])
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (503, tf.errors.UnavailableError),
        ("cut", tf.errors.UnavailableError),
        (400, tf.errors.PermissionDeniedError),
        (403, tf.errors.PermissionDeniedError),
    ],
)
def test_a_checkpoint_in_an_outage_loses_no_row(s3, monkeypatch, tmp_path, kind, fault, error):
    monkeypatch.setenv(PATIENCE, "0")
    dataset = unbuffered(numbers_in(s3, kind))
    if kind == "text":
        fail_all_but_the_start(s3.proxy, fault)
    iterator = iter(dataset)
    seen = next(iterator).numpy().tolist()
    s3.proxy.fault = lambda request: fault
    seen += until_raises(iterator, error)
    path = tf.train.Checkpoint(it=iterator).write(tmp_path / "checkpoint")
    monkeypatch.delenv(PATIENCE)
    s3.proxy.fault = lambda request: None
    restored = iter(dataset)
    tf.train.Checkpoint(it=restored).read(path)
    assert seen + values(iterator) == seen + values(restored) == list(range(ROWS))


def test_credentials_that_expire(place):
    iterator = iter(unbuffered(numbers_in(place, "parquet")))
    seen = next(iterator).numpy().tolist()
    place.proxy.fault = lambda request: 403
    seen += until_raises(iterator, tf.errors.PermissionDeniedError, "access is denied")
    place.proxy.fault = lambda request: None
    assert seen + values(iterator) == list(range(ROWS))


# At an error, TensorFlow's steps drop the rows that they hold, or lose count.
LATER_STEPS = {
    "none": lambda numbers: numbers,
    "batch": lambda numbers: numbers.unbatch().batch(64),
    "enumerate": lambda numbers: numbers.enumerate(),
    "skip": lambda numbers: numbers.unbatch().skip(ROWS - 99).batch(99),
}


@pytest.mark.parametrize("kind", ["parquet", "text"])
@pytest.mark.parametrize("step", LATER_STEPS)
def test_ignore_errors_waits(s3, monkeypatch, capfd, kind, step):
    monkeypatch.setenv(PATIENCE, "0")
    dataset = LATER_STEPS[step](numbers_in(s3, kind))
    expected, faults = elements(dataset), iter([503] * 150)

    def fail_after_the_start(request):
        asked = re.search(rb"bytes=(\d+)-", request.head)
        return next(faults, None) if asked and int(asked[1]) > 9000 else None

    s3.proxy.fault = fail_after_the_start
    assert elements(dataset.ignore_errors()) == expected
    assert "ignore_errors() is waiting: s3://" in capfd.readouterr().err


@pytest.mark.parametrize("status", [302, 400])
def test_no_odd_reply_in_mid_epoch_costs_a_block(place, monkeypatch, status):
    monkeypatch.setenv(PATIENCE, "0")
    dataset, faults = numbers_in(place, "parquet").ignore_errors(), iter([status] * 60)
    place.proxy.fault = lambda request: next(faults, None)
    assert values(dataset) == list(range(ROWS))


@pytest.mark.parametrize("change", ["same size", "shorter", "deleted"])
def test_rows_of_two_versions_are_never_mixed(place, change):
    def version(mark):
        # Both ends are the same, so only the store's own version tells them apart.
        marks = np.r_[np.zeros(1000), np.full(38_000, mark), np.zeros(1000)]
        options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
        return parquet(pa.table({"mark": marks}), 1000, **options)

    url = place.put("a", version(1))
    dataset = tfe.ArrowDataset(url, "mark", batch_size=1000)
    iterator = iter(dataset)
    next(iterator)
    if change == "deleted":
        place.delete("a")
        until_raises(iterator, tf.errors.NotFoundError, "no such object")
        return
    place.put("a", version(2) if change == "same size" else parquet(pa.table({"mark": [2.0]})))
    assert 2 not in until_raises(iterator, tf.errors.FailedPreconditionError, "has changed")
    assert 2 in values(tfe.ArrowDataset(url, "mark", batch_size=1000))
    assert not until_raises(dataset, tf.errors.FailedPreconditionError, "has changed")


def test_text_that_is_replaced(s3):
    dataset = tfe.TokenizedTextDataset(s3.put("a", lines()), batch_size=50, pad=True)
    fail_all_but_the_start(s3.proxy, 503)
    iterator = iter(dataset.map(lambda rows: rows[:, 1]))
    next(iterator)
    s3.put("a", lines(filler="y"))
    s3.proxy.fault = lambda request: None
    assert b"y" * 500 not in until_raises(iterator, tf.errors.FailedPreconditionError)


@pytest.mark.parametrize("kind", ["parquet", "text"])
@pytest.mark.parametrize(
    "with_thread",
    [
        lambda own: own.prefetch(1000),
        lambda own: own.map(abs, 64),
        lambda own: own.prefetch(1000).ignore_errors(),
    ],
)
def test_dropping_an_iterator_does_not_wait_for_retries(s3, kind, with_thread):
    dataset = numbers_in(s3, kind)
    failed = fail_all_but_the_start(s3.proxy, 503)
    iterator = iter(with_thread(dataset))
    next(iterator)
    assert failed.wait(SOON)
    start = time.monotonic()
    del iterator
    assert time.monotonic() - start < SOON


GRAPH_RUNNER = """
    import sys
    import tensorflow as tf
    import tfdata_ext

    for line in sys.stdin:
        variant = tf.raw_ops.DatasetFromGraph(graph_def=bytes.fromhex(line))
        dataset = tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.int64))
        print(*dataset.as_numpy_iterator(), flush=True)
"""


def test_a_process_that_gets_only_graphs_reads_each_object_as_it_then_is(s3):
    """As a worker of the tf.data service does, from one job to the next."""
    with running(GRAPH_RUNNER) as worker:
        for rows in (range(300), range(300, 500)):
            url = s3.put("a", parquet(numbered(rows.start, rows.stop), BLOCK_ROWS))
            graph = tfe.ArrowDataset(url, "id")._as_serialized_graph().numpy()
            print(graph.hex(), file=worker.stdin, flush=True)
            assert list(map(int, worker.stdout.readline().split())) == list(rows)


LIVE_ITERATORS = """
    import signal, sys
    import tensorflow as tf
    import tfdata_ext as tfe

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    ending, urls = sys.argv[1], sys.argv[2:]
    datasets = [tfe.ArrowDataset(url, "id", batch_size=50) for url in urls[::2]]
    datasets += [tfe.TokenizedTextDataset(url, batch_size=50) for url in urls[1::2]]
    # On a busy CPU its thread may miss being cancelled, and sleep on, whatever the dataset.
    options = tf.data.Options()
    options.autotune.enabled = False
    datasets = [own.with_options(options) for own in datasets]
    iterators = [iter(own.repeat().prefetch(10**4)) for own in datasets] + [*map(iter, datasets)]
    for iterator in iterators:
        next(iterator)
    print("ready", flush=True)
    input()
    if ending == "interrupt":
        try:
            tfe.ArrowDataset(urls[0])
        except KeyboardInterrupt:
            sys.exit(3)
"""


@pytest.mark.parametrize(
    ("fault", "ending", "status"), [(None, "end", 0), ("stall", "end", 0), (503, "interrupt", 3)]
)
def test_a_process_with_live_iterators_exits(minio, azurite, gcs, fault, ending, status):
    with Proxy(minio.port, 0.03) as a, Proxy(azurite.port, 0.03) as b, Proxy(gcs.port, 0.03) as c:
        urls = []
        for server, proxy in ((minio, a), (azurite, b), (gcs, c)):
            for key, data in (("a", parquet(numbered(0, ROWS), BLOCK_ROWS)), ("b", lines(600))):
                server.put(f"live/{key}", data)
                urls.append(server.url(f"live/{key}", proxy.port))
        with subprocess.Popen(
            python_command(LIVE_ITERATORS, ending, *urls),
            env=child_environment(),
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as child:
            try:
                assert child.stdout.readline() == "ready\n"
                a.fault = b.fault = c.fault = lambda request: fault
                time.sleep(0.5)
                print(file=child.stdin, flush=True)
                if ending == "interrupt":
                    time.sleep(1)
                    child.send_signal(signal.SIGINT)
                assert child.wait(2 * SOON) == status
            finally:
                child.kill()
