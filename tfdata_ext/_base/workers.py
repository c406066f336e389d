"""The job that this process is part of, and its share of the data."""

import json
import os
import sys
from typing import Any

import tensorflow as tf

from tfdata_ext._base import tf_private

Share = tuple[int, int]
# "master" is an older name of the chief.
_TRAINERS = ("chief", "master", "worker")


def _keras_distribution() -> Any:
    keras: Any = sys.modules.get("keras")  # Whoever has set one has imported it.
    return keras.distribution.distribution() if hasattr(keras, "distribution") else None


def _jax_process() -> Share | None:
    jax = sys.modules.get("jax")
    # Counting processes before they have joined would start JAX without them.
    if jax is None or not jax.distributed.is_initialized():
        return None
    return jax.process_count(), jax.process_index()


def _cluster_process(cluster: dict[str, Any], kind: str | None, index: int | None) -> Share | None:
    trainers = [(own, i) for own in _TRAINERS for i in range(len(cluster.get(own, ())))]
    if kind not in _TRAINERS or not cluster:
        return None  # Such as an evaluator, which reads everything.
    if (kind, index or 0) not in trainers:
        raise ValueError(
            f"This process is {kind} {index}, but its cluster has {len(cluster.get(kind, ()))} of "
            "those, numbered from 0. Mend TF_CONFIG, or the strategy's cluster resolver."
        )
    return len(trainers), trainers.index((kind, index or 0))


def _configured_process() -> Share | None:
    text = os.environ.get("TF_CONFIG") or "{}"
    try:
        config = json.loads(text)
        task = config.get("task", {})
        cluster = {kind: list(hosts) for kind, hosts in config.get("cluster", {}).items()}
        kind, index = task.get("type"), int(task.get("index", 0))
    except (ValueError, TypeError, AttributeError):
        raise ValueError(
            f'TF_CONFIG is {text!r:.300}, which is no JSON object with "cluster" and "task". '
            "Mend it, or unset it."
        ) from None
    return _cluster_process(cluster, kind, index)


def _strategy_process() -> Share | None:
    resolver = tf.distribute.get_strategy().cluster_resolver
    if resolver is None:
        return None
    return _cluster_process(resolver.cluster_spec().as_dict(), resolver.task_type, resolver.task_id)


def process() -> Share:
    """How many processes the job has, and which of them this is."""
    return _jax_process() or _strategy_process() or _configured_process() or (1, 0)


def job_share() -> Share:
    """What `shard="auto"` stands for. Processes that hold one model between them have one share."""
    distribution = _keras_distribution()
    if distribution is None or _jax_process() is None:
        return process()
    if not hasattr(distribution, "num_data_shards"):
        raise ValueError(
            'shard="auto" under a Keras distribution needs Keras 3.16 or later. Upgrade it, or '
            "pass shard=(count, index)."
        )
    return distribution.num_data_shards, distribution.data_shard_id


def check_keras_leaves_it_whole(shard: Any) -> None:
    distribution = _keras_distribution()
    if distribution and process()[0] > 1 and distribution.auto_shard_dataset:
        raise ValueError(
            f"The dataset has shard={shard!r}, and Keras would shard it again, which loses rows. "
            f"Pass auto_shard_dataset=False to {type(distribution).__name__}, or leave out shard."
        )


def check_is_not_sharded_again(shard: Any) -> None:
    """For a dataset that has `shard`, where Keras or TensorFlow would divide it further."""
    check_keras_leaves_it_whole(shard)
    has_workers = (_strategy_process() or (1, 0))[0] > 1 or (
        tf_private.has_collective_workers() and process()[0] > 1
    )
    if has_workers and not tf_private.is_making_a_workers_dataset():
        raise ValueError(
            f"The dataset has shard={shard!r}, and the strategy would cut its batches again, so "
            "that fit stops early. Make it in the function that you pass to "
            "strategy.distribute_datasets_from_function, or leave out shard."
        )
