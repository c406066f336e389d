"""The seed of a shuffle that was given none."""

import collections
import functools
import secrets
from typing import NamedTuple

import tensorflow as tf

from tfdata_ext._base import tf_private, workers
from tfdata_ext._base.eager import eagerly
from tfdata_ext._base.reading import RELEASED_LANES, Reading
from tfdata_ext._base.signature import signature


@functools.lru_cache(maxsize=1)
def _unseeded_in_job(seeding: object) -> collections.Counter[int]:
    """How many there are since the global seed was set, by the size of their data.

    So a dataset which only one process makes moves no other's seed.
    """
    return collections.Counter()


class Seed(NamedTuple):
    value: int
    # Whether the same program gets it again.
    is_repeatable: bool = True


def _seeds_of_an_op() -> tuple[int, int] | None:
    if tf_private.global_seed() is not None:
        with eagerly():  # Each traced function would count its ops from 0.
            return tf.compat.v1.random.get_seed(None)
    if not tf.executing_eagerly() and tf.compat.v1.get_default_graph().seed is not None:
        return tf.compat.v1.random.get_seed(None)
    return None


def draw_seed(reading: Reading, size: int) -> Seed:
    """`size` is any count of the data that all workers agree on."""
    if not reading.is_random or reading.lanes == RELEASED_LANES:
        return Seed(0)  # The same graph in every run, so that `snapshot` finds its files.
    if reading.seed is not None:
        return Seed(reading.seed)
    is_in_job = workers.process()[0] > 1
    # Automatic sharding needs one order in all processes, and each may have its own global seed.
    if (reading.has_shard or not is_in_job) and (seeds := _seeds_of_an_op()):
        return Seed(signature(*map(int, seeds)))
    if is_in_job:
        counts = _unseeded_in_job(tf_private.seeding())
        counts[size] += 1
        return Seed(signature(size, counts[size]))
    if tf_private.is_op_determinism_enabled():
        argument = "shuffle" if reading.shuffle else "sample"
        raise ValueError(
            f"Op determinism is on, but {argument}=True has no seed, so each run would have "
            "another order. Pass seed=, or call tf.random.set_seed."
        )
    return Seed(secrets.randbits(63), is_repeatable=False)
