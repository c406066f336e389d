"""Wrong addresses and credentials, outages, and objects that change."""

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
from tests.storage import servers
from tests.storage.helpers import ipc, numbered, parquet, stream, values
from tests.storage.proxy import Proxy

pytestmark = pytest.mark.slow

ROWS, BLOCK_ROWS = 4000, 100
PATIENCE = "TFDATA_EXT_RETRY_SECONDS"
# Far below the patience, and far above what a busy machine needs.
SOON = 15


def lines(count=ROWS, filler="x"):
    return "".join(f"{i} {filler * 500}\n" for i in range(count)).encode()


def numbers_in(place, kind):
    """A dataset of the numbers up to ROWS, which takes many requests to read."""
    if kind == "text":
        dataset = tfe.TokenizedTextDataset(place.put("a", lines()), batch_size=50, pad=True)
        return dataset.map(lambda rows: tf.strings.to_number(rows[:, 0], tf.int64))
    write_bytes = {"parquet": parquet, "ipc": ipc, "stream": stream}[kind]
    url = place.put("a", write_bytes(numbered(0, ROWS), BLOCK_ROWS))
    return tfe.ArrowDataset(url, "id", batch_size=50)


def unbuffered(dataset):
    """The buffers that tf.data adds by itself hold on to errors as they do to elements."""
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return dataset.with_options(options)


def until_raises(iterator, error, match=None):
    seen = []
    with pytest.raises(error, match=match) as raised:
        for batch in iterator:
            seen += batch.numpy().tolist()
    assert_no_secret(raised.value)
    return seen


def assert_no_secret(error):
    secrets = [
        servers.ENVIRONMENT[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    ]
    for secret in (*secrets, servers.ENVIRONMENT["AZURE_STORAGE_SAS_TOKEN"].split("sig=")[1][:12]):
        assert secret not in str(error)


def test_a_wrong_key_or_bucket(place):
    place.put("a.parquet", parquet(numbered(0, 1)))
    for read in (tfe.ArrowDataset, tfe.TokenizedTextDataset):
        for key in ("b.parquet", "*.arrow", "b/*/c", "b/"):
            with pytest.raises(FileNotFoundError, match=f"No file matches.*{place.prefix}"):
                read(place.url(key))
        with pytest.raises(FileNotFoundError, match=r"(bucket|container) does not exist"):
            read(place.server.url("a.parquet", bucket="other"))


def test_a_wrong_endpoint(place):
    start = time.monotonic()
    with pytest.raises(tf.errors.UnavailableError, match="Check the endpoint") as raised:
        tfe.ArrowDataset(place.server.url("a.parquet", servers.free_port()))
    assert time.monotonic() - start < SOON
    assert_no_secret(raised.value)


def test_a_wrong_option_or_patience(s3, monkeypatch):
    with pytest.raises(ValueError, match=r"Unexpected query parameter.*colour"):
        tfe.ArrowDataset(s3.url("a") + "&colour=red")
    monkeypatch.setenv(PATIENCE, "long")
    with pytest.raises(ValueError, match=f"{PATIENCE} must be a number"):
        tfe.ArrowDataset(s3.url("a"))


@pytest.mark.parametrize(
    ("server", "name"),
    [
        ("minio", "AWS_SECRET_ACCESS_KEY"),
        ("minio", "AWS_ACCESS_KEY_ID"),
        ("azurite", "AZURE_STORAGE_SAS_TOKEN"),
    ],
)
def test_wrong_credentials(request, monkeypatch, server, name):
    server = request.getfixturevalue(server)
    server.put("guarded/a.parquet", parquet(numbered(0, 1)))
    with monkeypatch.context() as patch:
        patch.setenv(name, servers.ENVIRONMENT[name][:-6] + "AAA%3D")
        for key in ("guarded/a.parquet", "guarded", "guarded/*"):
            with pytest.raises(PermissionError, match=name) as raised:
                tfe.ArrowDataset(server.url(key))
            assert_no_secret(raised.value)
    assert elements(tfe.ArrowDataset(server.url("guarded"), "id")) == [0]


def test_a_public_container_needs_no_token(azurite, monkeypatch):
    azurite.make_bucket("public", x_ms_blob_public_access="container")
    azurite.put("t/a.parquet", parquet(numbered(0, 2)), "public")
    monkeypatch.delenv("AZURE_STORAGE_SAS_TOKEN")
    url = azurite.url("t", bucket="public") + "&credential_kind=anonymous"
    assert elements(tfe.ArrowDataset(url, "id")) == [0, 1]


def test_an_object_is_read_without_the_right_to_list(s3):
    url = s3.put("a.parquet", parquet(numbered(0, 2)))
    s3.proxy.fault = lambda request: None if "a.parquet" in request.target else 403
    assert elements(tfe.ArrowDataset(url, "id")) == [0, 1]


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
    dataset = tfe.ArrowDataset(s3.url(), "id", batch_size=100, shuffle=True)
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


def test_a_request_that_hangs_is_retried(s3):
    dataset, faults = numbers_in(s3, "parquet"), iter(["stall"])
    s3.proxy.fault = lambda request: next(faults, None)
    assert values(dataset) == list(range(ROWS))


def test_the_server_stops_and_starts_in_mid_epoch(minio, monkeypatch):
    monkeypatch.setenv(PATIENCE, "0.3")
    minio.put("restart/a.parquet", parquet(numbered(0, ROWS), BLOCK_ROWS))
    table = tfe.ArrowDataset(minio.url("restart/a.parquet"), "id", batch_size=70)
    iterator = iter(unbuffered(table))
    seen = next(iterator).numpy().tolist()
    minio.stop()
    try:
        for _ in range(2):
            seen += until_raises(iterator, tf.errors.UnavailableError, "restart/a")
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


@pytest.mark.parametrize("kind", ["parquet", "text"])
def test_ignore_errors_waits(s3, monkeypatch, kind):
    monkeypatch.setenv(PATIENCE, "0.05")
    dataset, end = numbers_in(s3, kind).ignore_errors(), time.monotonic() + 1
    s3.proxy.fault = lambda request: 503 if time.monotonic() < end else None
    assert values(dataset) == list(range(ROWS))
    assert time.monotonic() > end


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
@pytest.mark.parametrize("prefetches", [False, True])
def test_dropping_an_iterator_does_not_wait_for_retries(s3, kind, prefetches):
    dataset = numbers_in(s3, kind)
    failed = fail_all_but_the_start(s3.proxy, 503)
    # Both leave a thread that is retrying.
    iterator = iter(dataset.prefetch(1000) if prefetches else dataset.map(abs, 64))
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
    import sys, time
    import tensorflow as tf
    import tfdata_ext as tfe

    ending, urls = sys.argv[1], sys.argv[2:]
    datasets = [tfe.ArrowDataset(url, "id", batch_size=50) for url in urls[::2]]
    datasets += [tfe.TokenizedTextDataset(url, batch_size=50) for url in urls[1::2]]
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
