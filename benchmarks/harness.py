"""Times the contenders of one workload in one run, after checking that they agree."""

import dataclasses
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

REPEATS = 3


@dataclasses.dataclass
class Contender:
    name: str
    # A dataset or, for a limit that is no dataset, a function that does one pass.
    subject: tf.data.Dataset | Callable[[], Any]
    # "ours", "peer", or "limit" for what gives other data and only bounds the speed.
    role: str = "peer"
    # A slow peer is timed over only this many batches.
    timed_batches: int | None = None
    # The contender that it is compared with, if not the first.
    against: str | None = None


@dataclasses.dataclass
class Workload:
    unit: str
    items: int
    batch_size: int
    contenders: list[Contender]
    is_shuffled: bool = False


def shuffled_indices(count: int, batch_size: int) -> tf.data.Dataset:
    """For peers. One op for the whole permutation is far faster than a shuffle buffer."""
    whole = tf.data.Dataset.from_tensors(count).map(lambda n: tf.random.shuffle(tf.range(n)))
    return whole.rebatch(batch_size)


def _rows(dataset: tf.data.Dataset) -> list[tuple]:
    rows: list[tuple] = []
    for batch in dataset.as_numpy_iterator():
        leaves = [np.atleast_1d(leaf) for leaf in tf.nest.flatten(batch)]
        # Padding follows the batch, and so the order.
        rows += zip(
            *([np.trim_zeros(np.ravel(row), "b").tolist() for row in leaf] for leaf in leaves),
            strict=True,
        )
    return rows


def check_agreement(workload: Workload) -> None:
    """Compares a whole epoch of each peer with ours."""
    arrange = sorted if workload.is_shuffled else list
    first, *others = (c for c in workload.contenders if c.role != "limit")
    expected = arrange(_rows(first.subject))
    if len(expected) != workload.items:
        raise AssertionError(f"{first.name} gives {len(expected)} items, not {workload.items}.")
    for contender in others:
        if arrange(_rows(contender.subject)) != expected:
            raise AssertionError(f"{contender.name} gives other data than {first.name}.")


def consume(dataset: tf.data.Dataset) -> float:
    """The seconds from the call of `reduce` to the last element.

    After that, TensorFlow often waits for its autotuner to wake, which can double the time of any
    dataset.
    """
    start = time.time()
    return float(dataset.reduce(np.float64(0), lambda *_: tf.timestamp())) - start


def seconds(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _speed(workload: Workload, contender: Contender) -> float:
    subject, items = contender.subject, workload.items
    if not isinstance(subject, tf.data.Dataset):
        return items / seconds(subject)
    if contender.timed_batches is not None:
        subject = subject.take(contender.timed_batches)
        items = min(items, contender.timed_batches * workload.batch_size)
    return items / consume(subject)


def compare(name: str, unit: str, contenders: list[Contender], speeds: list[float]) -> list[dict]:
    by_name = {contender.name: speed for contender, speed in zip(contenders, speeds, strict=True)}
    return [
        {
            "workload": name,
            "contender": contender.name,
            "role": contender.role,
            "unit": unit,
            "per_second": speed,
            "ratio": by_name[contender.against or contenders[0].name] / speed,
            "against": contender.against,
        }
        for contender, speed in zip(contenders, speeds, strict=True)
    ]


def measure(name: str, workload: Workload) -> list[dict]:
    # In turns, so that a slow spell of the machine falls on all alike.
    turns = [[_speed(workload, c) for c in workload.contenders] for _ in range(REPEATS)]
    speeds = [statistics.median(own) for own in zip(*turns, strict=True)]
    return compare(name, workload.unit, workload.contenders, speeds)
