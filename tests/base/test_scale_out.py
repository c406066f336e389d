"""The tf.data service and tf.distribute, with real processes on the loopback interface."""

import contextlib
import ipaddress
import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import child_environment, elements, python_command, run_python
from tests.pipelines import COUNT, SOURCES, batches
from tests.table_files import numbers, write

WORKER = """
    import sys
    import tensorflow as tf
    import tfdata_ext
    service = tf.data.experimental.service
    config = service.WorkerConfig(sys.argv[1], "localhost:%port%", heartbeat_interval_ms=100)
    worker = service.WorkerServer(config)
    print("ready", flush=True)
    sys.stdin.read()
"""


@contextlib.contextmanager
def running(code, *arguments, **variables):
    command, environment = python_command(code, *arguments), child_environment(**variables)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def distribute(service):
    dispatcher = service.DispatchServer()
    address = dispatcher.target.split("://")[1]
    with running(WORKER, address) as first, running(WORKER, address) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        yield service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target)


def test_the_servers_of_tests_listen_on_loopback_alone(service):
    dispatcher = service.DispatchServer()
    port, hosts = int(dispatcher.target.rsplit(":")[-1]), set()
    for table in Path("/proc/net").glob("tcp*"):
        for line in table.read_text().splitlines()[1:]:
            host, own_port = line.split()[1].split(":")
            if int(own_port, 16) == port:
                # The last word is the IPv4 address, also of one that is mapped into IPv6.
                hosts.add(ipaddress.ip_address(int(host[-8:], 16).to_bytes(4, sys.byteorder)))
    assert hosts == {ipaddress.ip_address("127.0.0.1")}


@pytest.mark.parametrize("shuffle", [False, True])
def test_dynamic_sharding_delivers_each_item_once(folder, distribute, shuffle):
    for kind in [*SOURCES, "pack"]:
        dataset = batches(kind, folder, batch_size=3, shuffle=shuffle).repeat(2).apply(distribute)
        assert sorted(np.concatenate(elements(dataset))) == sorted([*range(COUNT)] * 2), kind


def test_dynamic_sharding_cannot_come_between_the_rows_of_a_window(distribute):
    rows = tf.data.Dataset.range(20)
    with pytest.raises(tf.errors.FailedPreconditionError, match="rows that are not adjacent"):
        elements(rows.apply(tfe.sliding_window(3)).apply(distribute))


@pytest.mark.parametrize("form", ["memory", "parquet"])
def test_both_workers_take_part(tmp_path, distribute, form):
    source = write(numbers(100_003), tmp_path / "a", form, block_rows=999)
    dataset = tfe.ArrowDataset(source, "x", batch_size=100, shuffle=True)
    # Each worker counts its own batches from 0.
    counted = dataset.scan(0, lambda count, batch: (count + 1, (count, batch)))
    counts, rows = zip(*counted.apply(distribute).as_numpy_iterator(), strict=True)
    assert counts.count(0) == 2
    assert np.array_equal(np.sort(np.concatenate(rows)), np.arange(100_003))


def test_mirrored_strategy(folder):
    printed = run_python(
        """
        import json, sys
        import tensorflow as tf
        (cpu,) = tf.config.list_physical_devices("CPU")
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        import keras
        import numpy as np
        import tfdata_ext as tfe
        from tests.helpers import plain
        from tests.pipelines import SOURCES, make

        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        seen = {}
        for kind in SOURCES:
            dataset = make(kind, sys.argv[1], batch_size=4, drop_remainder=True, shuffle=True)
            spread = strategy.experimental_distribute_dataset(dataset)
            shares = strategy.experimental_local_results
            seen[kind] = [[plain(shares(batch)) for batch in spread] for _ in range(2)]

        x = np.linspace(-1, 1, 250, dtype=np.float32)[:, None]
        with strategy.scope():
            model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
            model.compile(keras.optimizers.SGD(0.2), "mse")
        train = tfe.ArrowDataset({"x": x, "y": 3 * x}, ("x", "y"), batch_size=16, shuffle=True)
        seen["loss"] = model.fit(train, epochs=3, shuffle=False, verbose=0).history["loss"][-1]
        print(json.dumps(seen))
        """,
        folder,
    )
    seen = json.loads(printed)
    assert seen["loss"] < 0.01
    for kind in SOURCES:
        first, second = np.reshape(seen[kind], (2, COUNT // 4, 2, 2)) - 4 * (kind == "text")
        assert sorted(first.flat) == sorted(second.flat) == list(range(COUNT))
        assert first.tolist() != second.tolist()


MULTI_WORKER = """
    import json, sys
    import tensorflow as tf
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    from tests.pipelines import SOURCES, batches

    @tf.function
    def gather(batch):
        return strategy.gather(batch, axis=0)

    seen = {}
    for kind in SOURCES:
        def own_shard(context):
            shard = (context.num_input_pipelines, context.input_pipeline_id)
            return batches(kind, sys.argv[1], 4, shard=shard, shuffle=True, drop_remainder=True)

        automatic = batches(kind, sys.argv[1], 8, shuffle=True, seed=1, drop_remainder=True)
        seen[kind] = [
            [number for batch in spread for number in gather(batch).numpy().tolist()]
            for spread in (
                strategy.distribute_datasets_from_function(own_shard),
                strategy.experimental_distribute_dataset(automatic),
            )
        ]
    print(json.dumps(seen), flush=True)
    sys.stdin.read()
"""


def test_multi_worker_strategy(folder):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    configs = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)
    ]
    with (
        running(MULTI_WORKER, folder, TF_CONFIG=configs[0]) as first,
        running(MULTI_WORKER, folder, TF_CONFIG=configs[1]) as second,
    ):
        seen = json.loads(first.stdout.readline())
        assert json.loads(second.stdout.readline()) == seen
    for kind in SOURCES:
        assert [sorted(order) for order in seen[kind]] == [list(range(COUNT))] * 2, kind
