"""Seeds and shards in a job of several processes."""

import json
import socket
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests import pipelines
from tests.helpers import child_environment, elements, python_command
from tfdata_ext._base import seeds

TABLE = {"x": np.arange(64)}


def join_job(monkeypatch, kind, index, **cluster):
    """As a new process would. Nothing listens at these addresses, and nothing calls them."""
    addresses = {name: [f"127.0.0.1:{1 + i}" for i in range(n)] for name, n in cluster.items()}
    config = {"cluster": addresses, "task": {"type": kind, "index": index}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    seeds._unseeded_in_job.cache_clear()


def auto_sharded(dataset, count, index):
    """TensorFlow's rewrite for one worker, unless the dataset's options turn it off."""
    policy = dataset.options().experimental_distribute.auto_shard_policy
    if policy == tf.data.experimental.AutoShardPolicy.OFF:
        return dataset
    variant = tf.raw_ops.AutoShardDataset(
        input_dataset=tf.data.experimental.to_variant(dataset),
        num_workers=count,
        index=index,
        output_types=[tf.int64],
        output_shapes=[dataset.element_spec.shape],
    )
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


@pytest.mark.parametrize(
    "kind, index, shard",
    [("chief", 0, (4, 0)), ("worker", 0, (4, 1)), ("worker", 2, (4, 3)), ("evaluator", 0, (1, 0))],
)
def test_auto_follows_tf_config(monkeypatch, kind, index, shard):
    expected = elements(tfe.ArrowDataset(TABLE, "x", shard=shard, shuffle=True, seed=1))
    join_job(monkeypatch, kind, index, chief=1, worker=3, ps=2, evaluator=1)
    assert elements(tfe.ArrowDataset(TABLE, "x", shard="auto", shuffle=True, seed=1)) == expected


def test_a_master_is_a_chief(monkeypatch):
    join_job(monkeypatch, "master", 0, master=1, worker=3)
    assert elements(tfe.ArrowDataset(TABLE, "x", shard="auto")) == list(range(16))


def test_a_task_that_its_cluster_lacks(monkeypatch):
    join_job(monkeypatch, "worker", 2, worker=2)
    with pytest.raises(ValueError, match="is worker 2, but its cluster has 2"):
        tfe.ArrowDataset(TABLE, shard="auto")


def test_a_tf_config_that_is_no_json(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{'cluster'")
    with pytest.raises(ValueError, match="TF_CONFIG is"):
        tfe.ArrowDataset(TABLE, shard="auto")


@pytest.mark.parametrize("kind", pipelines.SOURCES)
@pytest.mark.parametrize("shard", [None, "auto"])
@pytest.mark.parametrize("global_seeds", [None, (42, 43)])
def test_each_row_comes_once_with_no_seed(monkeypatch, folder, kind, shard, global_seeds):
    seen = []
    for index in range(2):
        join_job(monkeypatch, "worker", index, worker=2)
        if global_seeds:
            keras.utils.set_random_seed(global_seeds[index])
        own = pipelines.batches(kind, folder, batch_size=3, shuffle=True, shard=shard).prefetch(1)
        seen += np.ravel(elements(auto_sharded(own, 2, index))).tolist()
    assert sorted(seen) == list(range(pipelines.COUNT))


def test_a_dataset_of_one_process_moves_no_other_seed(monkeypatch):
    orders = []
    for index in range(2):
        join_job(monkeypatch, "worker", index, worker=2)
        if index == 0:
            tfe.ArrowDataset({"x": [1, 2]}, shuffle=True)
        orders.append([elements(tfe.ArrowDataset(TABLE, "x", shuffle=True)) for _ in range(2)])
    assert orders[0] == orders[1] and orders[0][0] != orders[0][1]


def test_setting_the_global_seed_brings_processes_into_step(monkeypatch):
    orders = []
    for index in range(2):
        join_job(monkeypatch, "worker", index, worker=2)
        if index == 0:
            tfe.ArrowDataset(TABLE, shuffle=True)
        tf.random.set_seed(1)
        orders.append(elements(tfe.ArrowDataset(TABLE, "x", shuffle=True)))
    assert orders[0] == orders[1]


@pytest.mark.parametrize("kind", pipelines.SOURCES)
def test_a_global_seed_repeats_the_program_and_tells_datasets_apart(folder, kind):
    def orders(seed):
        keras.utils.set_random_seed(seed)
        return [elements(pipelines.batches(kind, folder, shuffle=True)) for _ in range(2)]

    first, second = orders(7)
    assert first != second
    assert orders(7) == [first, second] != orders(8)


def test_a_shard_that_would_be_cut_as_keras_does_is_refused(monkeypatch):
    join_job(monkeypatch, "worker", 0, worker=2)
    own = tfe.ArrowDataset(TABLE, "x", shard="auto", batch_size=4).map(lambda x: x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="auto_shard_dataset=False"):
        elements(own.rebatch(2).shard(2, 0))


class TwoWorkers(tf.distribute.OneDeviceStrategy):
    """TensorFlow's own strategy for several workers would listen on every interface."""

    cluster_resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({"worker": ["127.0.0.1:1", "127.0.0.1:2"]}),
        task_type="worker",
        task_id=1,
    )


def test_a_strategy_of_several_workers_takes_shards_only_from_a_function():
    def make(_=None):
        return tfe.ArrowDataset(TABLE, "x", shard="auto", batch_size=32)

    with (strategy := TwoWorkers("CPU")).scope():
        with pytest.raises(ValueError, match="distribute_datasets_from_function"):
            make()
        shared = strategy.distribute_datasets_from_function(make)
    assert elements(shared) == [list(range(32, 64))]


@pytest.mark.slow
def test_two_jax_processes(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    program = (Path(__file__).parent / "jax_worker.py").read_text()
    workers = [
        subprocess.Popen(
            python_command(program, port, index, tmp_path / f"{index}.json"),
            env=child_environment(KERAS_BACKEND="jax", JAX_PLATFORMS="cpu"),
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for index in range(2):
        result = json.loads((tmp_path / f"{index}.json").read_text())
        assert result["auto"] == result["none"] == [1] * 1024
        assert result["metric"] == pytest.approx(np.mean(np.arange(1001) + 1.0))
        assert "auto_shard_dataset=False" in result["made_after"]
        assert "auto_shard_dataset=False" in result["made_before"]
